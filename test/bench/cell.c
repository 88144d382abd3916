/* Reading and writing the cells of a problem file. */
#include "bench/cell.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "bench/csv.h"

#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { RULE_BYTES = 256 };

#define MUST_BE(...) TB_FAIL(TILEBED_INVALID_ARGUMENT, __VA_ARGS__)

/* As PyTorch, NumPy, CUDA and rocBLAS write them too, by tilebed_type from TB_FIRST_TYPE. */
static const char *const type_words[] = {"f32 fp32 float32 float single s f32_r 32f",
                                         "f64 fp64 float64 double d f64_r 64f",
                                         "f16 fp16 float16 half h f16_r 16f",
                                         "bf16 bfloat16 bf16_r 16bf",
                                         "tf32 tfloat32",
                                         "e4m3 fp8 f8 fp8_e4m3 float8_e4m3 float8_e4m3fn f8_r 8f_e4m3",
                                         "e5m2 bf8 fp8_e5m2 float8_e5m2 bf8_r 8f_e5m2",
                                         "s8 int8 i8 i8_r 8i",
                                         "u8 uint8 u8_r 8u",
                                         "s32 int32 i32 int i32_r 32i",
                                         "s4 int4 i4 4i",
                                         "u4 uint4 4u",
                                         "b1",
                                         NULL};

static bool spells_one(const char *text, const char *spelling) {
  for (;; text++, spelling++) {
    text += strspn(text, " _-");
    spelling += *spelling == '_';
    if (*spelling == ' ' || !*spelling) return !*text;
    if (tolower((unsigned char)*text) != *spelling) return false;
  }
}

bool tb_spells(const char *text, const char *spellings) {
  for (; *spellings; spellings += strcspn(spellings, " "), spellings += *spellings == ' ')
    if (spells_one(text, spellings)) return true;
  return false;
}

void tb_write_spelling(const char *spellings, FILE *file) {
  fwrite(spellings, 1, strcspn(spellings, " "), file);
}

/* The text reaches terminals, JSON and HTML, so it is one line of valid UTF-8. */
static tilebed_status read_text(const char *text, char *field, size_t bytes) {
  size_t unread = strlen(text) + 1;
  if (unread > bytes) return MUST_BE("at most %zu bytes long", bytes - 1);
  char *from = (char *)text, *to = field;
  iconv_t utf8 = iconv_open("UTF-8", "UTF-8");
  iconv(utf8, &from, &unread, &to, &bytes);
  iconv_close(utf8);
  if (unread) return MUST_BE("UTF-8; save the file in that encoding");
  char *end = field;
  for (; *end; end++)
    if (iscntrl((unsigned char)*end)) *end = ' ';
  while (end > field && end[-1] == ' ') *--end = '\0';
  return TILEBED_OK;
}

static tilebed_status read_word(const char *text, const char *const *words, int64_t *index) {
  for (*index = 0; words[*index]; ++*index)
    if (tb_spells(text, words[*index])) return TILEBED_OK;
  char rule[RULE_BYTES] = "";
  for (const char *const *word = words; *word; word++) {
    const char *joint = word[1] ? ", " : " or ";
    snprintf(rule + strlen(rule), sizeof rule - strlen(rule), "%s%.*s", *rule ? joint : "",
             (int)strcspn(*word, " "), *word);
  }
  return MUST_BE("%s", rule);
}

static tilebed_status read_type(const char *text, tilebed_type *field) {
  static const char *const prefixes[] = {"torch.", "np.", "numpy.", "cuda_r_", "cublas_compute_", "c_", NULL};
  for (const char *const *prefix = prefixes; *prefix; prefix++)
    if (strncasecmp(text, *prefix, strlen(*prefix)) == 0) text += strlen(*prefix);
  int64_t index;
  TB_TRY(read_word(text, type_words, &index));
  *field = (tilebed_type)(TB_FIRST_TYPE + index);
  return TILEBED_OK;
}

/* A flag has its meaning in BLAS: an operand that is not transposed is column-major. */
static tilebed_status read_letter(const char *text, char *field) {
  static const char *const flags[] = {"n no false 0 column col column_major col_major cublas_op_n",
                                      "t yes true 1 row row_major cublas_op_t", NULL};
  int64_t index;
  TB_TRY(read_word(text, flags, &index));
  *field = *flags[index];
  return TILEBED_OK;
}

static tilebed_status read_letters(const char *text, char *field, size_t count) {
  if (strlen(text) != count || strspn(text, "ntchiNTCHI") != count)
    return MUST_BE("%s of n (column-major), t (row-major), their conjugates c and h, and i (interleaved)",
                   count == 1 ? "one" : "two letters, A's and B's, out");
  for (size_t at = 0; at < count; at++) field[at] = (char)tolower((unsigned char)text[at]);
  return TILEBED_OK;
}

static tilebed_status read_real(const char *text, double *field) {
  char *end;
  *field = strtod(text, &end);
  if (*end || !isfinite(*field)) return MUST_BE("a number such as -1.5, with a decimal point and no comma");
  return TILEBED_OK;
}

/* Spreadsheets write 4096.0 and 1E+06. But 500.000 is half a million in many countries. */
static tilebed_status read_integer(const char *text, int least, int64_t *field) {
  const char *point = strchr(text, '.');
  const bool ambiguous = point && strlen(point) == 4 && strspn(point + 1, "0123456789") == 3;
  double value;
  if (read_real(text, &value) || ambiguous || value != floor(value) || value < least || value > TB_MAX_EXTENT)
    return MUST_BE("a whole number from %d to %d, with no thousands separator", least, TB_MAX_EXTENT);
  *field = (int64_t)value;
  return TILEBED_OK;
}

tilebed_status tb_cell_read(const tb_column *column, const char *text, tb_benchmark *benchmark) {
  void *field = (char *)benchmark + column->offset;
  int64_t value = 0;
  switch (column->kind) {
  case TB_CELL_TEXT: return read_text(text, field, column->bytes);
  case TB_CELL_TYPE: return read_type(text, field);
  case TB_CELL_LETTERS: return read_letters(text, field, column->bytes - 1);
  case TB_CELL_LETTER: return read_letter(text, field);
  case TB_CELL_EXTENT: return read_integer(text, 1, field);
  case TB_CELL_SIZE: return read_integer(text, 0, field);
  case TB_CELL_REAL: return read_real(text, field);
  case TB_CELL_WORD:
  case TB_CELL_SWITCH: TB_TRY(read_word(text, column->words, &value)); break;
  }
  if (column->kind == TB_CELL_SWITCH)
    *(bool *)field = value;
  else
    *(int32_t *)field = (int32_t)value;
  return TILEBED_OK;
}

void tb_cell_write(const tb_column *column, const tb_benchmark *benchmark, FILE *file) {
  const void *field = (const char *)benchmark + column->offset;
  if (!tb_has_column(&benchmark->problem, column)) return;
  switch (column->kind) {
  case TB_CELL_TEXT:
  case TB_CELL_LETTERS: tb_csv_write_text(file, field); break;
  case TB_CELL_TYPE: fputs(tb_type_name(*(const tilebed_type *)field), file); break;
  case TB_CELL_SIZE: fprintf(file, "%" PRId64, *(const int64_t *)field); break;
  case TB_CELL_EXTENT: fprintf(file, "%" PRId64, TB_MAX(*(const int64_t *)field, 1)); break;
  case TB_CELL_REAL: fprintf(file, "%.15g", *(const double *)field); break;
  case TB_CELL_WORD: tb_write_spelling(column->words[*(const int32_t *)field], file); break;
  case TB_CELL_SWITCH: tb_write_spelling(column->words[*(const bool *)field], file); break;
  case TB_CELL_LETTER: break; /* written as part of `layout` */
  }
}
