/* Reading and writing comma-separated text. */
#include "bench/csv.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <ctype.h>
#include <string.h>

/* Takes one character, and turns each of the three line endings into \n. */
static char take(tb_csv_reader *reader) {
  const char character = *reader->next++;
  if (character != '\r' && character != '\n') return character;
  if (character == '\r' && *reader->next == '\n') reader->next++;
  reader->line++;
  return '\n';
}

static bool at_cell_end(const tb_csv_reader *reader) {
  return *reader->next == reader->separator || strchr("\r\n", *reader->next);
}

/* Copies a cell to `*end`, which moves past its terminator. */
static tilebed_status read_cell(tb_csv_reader *reader, char **end, const char *limit) {
  char *const start = *end;
  char *to = start;
  while (*reader->next == ' ') reader->next++;
  bool quoted = *reader->next == '"';
  reader->next += quoted;
  while (to < limit && (quoted ? *reader->next != '\0' : !at_cell_end(reader))) {
    const char character = take(reader);
    if (quoted && character == '"') {
      quoted = *reader->next == '"';
      if (quoted) *to++ = take(reader);
    } else if (to > start || !isspace((unsigned char)character)) {
      *to++ = character;
    }
  }
  TB_REQUIRE(to != limit, "the row is longer than %d bytes", TB_CSV_MAX_RECORD_BYTES);
  TB_REQUIRE(!quoted, "a quotation mark is never closed");
  while (to > start && isspace((unsigned char)to[-1])) to--;
  *to = '\0';
  *end = to + 1;
  return TILEBED_OK;
}

/* A spreadsheet's error value also starts with #, and its row must not vanish. */
static bool is_comment(const char *line) {
  static const char *const errors[] = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  for (size_t i = 0; i < TB_COUNT(errors); i++)
    if (strncmp(line, errors[i], strlen(errors[i])) == 0) return false;
  return *line == '#';
}

tilebed_status tb_csv_read(tb_csv_reader *reader, tb_csv_record *record) {
  record->line = reader->line;
  record->count = 0;
  if (is_comment(reader->next)) reader->next += strcspn(reader->next, "\r\n");
  char *end = record->text;
  for (int cell = 0; cell < TB_CSV_MAX_CELLS; cell++) {
    record->cells[cell] = end;
    TB_TRY(read_cell(reader, &end, record->text + sizeof record->text));
    if (*record->cells[cell]) record->count = cell + 1;
    if (!*reader->next || take(reader) == '\n') return TILEBED_OK;
  }
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the row has more than %d columns", TB_CSV_MAX_CELLS);
}

void tb_csv_write_text(FILE *file, const char *text) {
  /* Where a locale splits on semicolons or tabs, those would start a cell too. A # would start a comment. */
  const bool quoted = strpbrk(text, ",;\t\"\r\n#");
  if (quoted) fputc('"', file);
  if (*text && strchr("=+-@\t\r ", *text)) fputc('\'', file);
  for (; *text; text++) {
    if (*text == '"') fputc('"', file);
    fputc(*text, file);
  }
  if (quoted) fputc('"', file);
}
