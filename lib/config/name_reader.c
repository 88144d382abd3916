#include "config/name_reader.h"

#include "base/text.h"
#include "config/remarks.h"
#include "config/rules.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Numbered by tilebed_layout, and then the conjugates of the first two. */
static const char layout_letters[] = "tnihc";
enum { FIRST_CONJUGATE = 3 };

static bool ends_word(char c) { return c == '\0' || c == '_' || c == '.'; }

static bool take_up_to(const char **at, const char *end) {
  if (!ends_word(*end) || (*end && !end[1])) return false;
  *at = *end ? end + 1 : end;
  return true;
}

bool tb_take_word(const char **at, const char *word) {
  return strncasecmp(*at, word, strlen(word)) == 0 && take_up_to(at, *at + strlen(word));
}

bool tb_ignore_word(const char **at, const char *word, char ignored[TB_NAME_BYTES]) {
  if (!tb_take_word(at, word)) return false;
  tb_append(ignored, TB_NAME_BYTES, "%s%s", *ignored ? ", " : "", word);
  return true;
}

void tb_take_remarks(const char **at, char ignored[TB_NAME_BYTES]) {
  for (size_t i = 0; i < tb_remark_count;) i = tb_ignore_word(at, tb_remarks[i], ignored) ? 0 : i + 1;
}

/* Reads `prefix` and a number from 1 to 9999; returns where it ends, or NULL. */
static const char *read_number(const char *text, const char *prefix, int *number) {
  if (!text || strncasecmp(text, prefix, strlen(prefix)) != 0) return NULL;
  text += strlen(prefix);
  int value = 0;
  for (int digits = 0; digits < 4 && isdigit((unsigned char)*text); digits++)
    value = value * 10 + *text++ - '0';
  *number = value;
  return value ? text : NULL;
}

bool tb_take_number(const char **at, const char *prefix, int *number) {
  int value;
  const char *end = read_number(*at, prefix, &value);
  if (!end || !take_up_to(at, end)) return false;
  *number = value;
  return true;
}

bool tb_take_shape(const char **at, tb_shape *shape) {
  tb_shape s;
  const char *end = read_number(read_number(read_number(*at, "", &s.m), "x", &s.n), "x", &s.k);
  if (!end || !take_up_to(at, end)) return false;
  *shape = s;
  return true;
}

/* CUTLASS spells the 8-bit floats both e4m3 and fe4m3,
 * and that one f8 too.
 */
bool tb_take_element_type(const char **at, tilebed_type *type, size_t spare) {
  const char *word = *at + (strncasecmp(*at, "fe", 2) == 0);
  const size_t length = strcspn(word, "_.");
  *type = length > spare ? tb_type_from_name(word, length - spare) : TILEBED_DEFAULT_TYPE;
  if (length == 2 + spare && strncasecmp(word, "f8", 2) == 0) *type = TILEBED_E4M3;
  return *type && take_up_to(at, word + length);
}

bool tb_take_matrix(const char **at, tilebed_type *type, tilebed_layout *layout, int *conjugate) {
  const size_t length = strcspn(*at, "_.");
  const char *letter = length ? strchr(layout_letters, tolower((unsigned char)(*at)[length - 1])) : NULL;
  if (!letter || (letter - layout_letters >= FIRST_CONJUGATE && !conjugate)) return false;
  *layout = (tilebed_layout)((letter - layout_letters) % FIRST_CONJUGATE);
  if (conjugate) *conjugate = letter - layout_letters >= FIRST_CONJUGATE;
  return tb_take_element_type(at, type, 1);
}

/* Longest first, because one class's name begins with another's. On SM70, wmma compiles to the instruction
 * that CUTLASS calls volta_tensor_op, or just tensor_op. */
bool tb_take_class(const char **at, tb_class *kind) {
  for (int i = TB_CLASSES - 1; i >= 0; i--) {
    *kind = (tb_class)i;
    if (tb_take_word(at, tb_class_name(*kind))) return true;
  }
  *kind = TB_WMMA;
  return tb_take_word(at, "volta_tensor_op");
}

char tb_layout_letter(tilebed_layout layout, int conjugate) {
  return layout_letters[layout + (conjugate ? FIRST_CONJUGATE : 0)];
}
