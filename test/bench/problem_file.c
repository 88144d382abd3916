/* Problem files: the columns, finding the header, and reading and writing rows. */
#include "bench/problem_file.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text_file.h"
#include "bench/cell.h"
#include "bench/csv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_WITHIN_LINES = 100 };

static const char *const timings[] = {"graph", "eager", NULL};
static const char *const answers[] = {"no", "yes", "false", "true", "0", "1", NULL};

#define FIELD(name) offsetof(tb_workload, name), sizeof(((tb_workload *)0)->name)

/* Those up to `timing` are always written. */
static const tb_column columns[] = {
    {"class", TB_CELL_TEXT, FIELD(class_name), NULL},
    {"input", TB_CELL_TYPE, FIELD(types.a), NULL},
    {"output", TB_CELL_TYPE, FIELD(types.d), NULL},
    {"accumulator", TB_CELL_TYPE, FIELD(types.accumulator), NULL},
    {"layout", TB_CELL_LETTERS, FIELD(layout), NULL},
    {"m", TB_CELL_EXTENT, FIELD(m), NULL},
    {"n", TB_CELL_EXTENT, FIELD(n), NULL},
    {"k", TB_CELL_EXTENT, FIELD(k), NULL},
    {"batch", TB_CELL_EXTENT, FIELD(batch), NULL},
    {"timing", TB_CELL_SWITCH, FIELD(eager), timings},
    {"batching", TB_CELL_WORD, FIELD(batching), tb_batching_names},
    {"operation", TB_CELL_WORD, FIELD(family), tb_family_names},
    {"middle", TB_CELL_SIZE, FIELD(middle), NULL},
    {"math", TB_CELL_WORD, FIELD(math), tb_math_names},
    {"input_b", TB_CELL_TYPE, FIELD(types.b), NULL},
    {"output_layout", TB_CELL_LETTERS, FIELD(output_layout), NULL},
    {"alpha", TB_CELL_REAL, FIELD(alpha), NULL},
    {"beta", TB_CELL_REAL, FIELD(beta), NULL},
    {"tiling", TB_CELL_WORD, FIELD(tiling), tb_tiling_names},
    {"split_k", TB_CELL_COUNT, FIELD(split_k), NULL},
    {"stream_k", TB_CELL_SWITCH, FIELD(stream_k), answers},
    {"kernel", TB_CELL_TEXT, FIELD(kernel), NULL},
};
enum { USUAL_COLUMNS = 10, COLUMNS = TB_COUNT(columns) };

typedef struct {
  int count;
  const tb_column *columns[TB_CSV_MAX_CELLS]; /* NULL for one that means nothing to us */
} header;

/* "Split K", "split-k" and "splitK" all name split_k. */
static bool names(const char *title, const char *name) {
  for (;; title++, name++) {
    title += strspn(title, " _-");
    name += *name == '_';
    if (tolower((unsigned char)*title) != *name) return false;
    if (!*name) return true;
  }
}

static int cells_naming(const tb_csv_record *record, const char *name) {
  int count = 0;
  for (int cell = 0; cell < record->count; cell++) count += names(record->cells[cell], name);
  return count;
}

/* The header is the first line that names m, n and k under some separator. Titles may come before it. */
static tilebed_status find_header(tb_csv_reader *reader, tb_csv_record *record) {
  while (*reader->next && reader->line <= HEADER_WITHIN_LINES) {
    for (const char *separator = ",;\t|"; *separator; separator++) {
      tb_csv_reader trial = {reader->next, reader->line, *separator};
      if (tb_csv_read(&trial, record) == TILEBED_OK && cells_naming(record, "m") &&
          cells_naming(record, "n") && cells_naming(record, "k")) {
        *reader = trial;
        return TILEBED_OK;
      }
    }
    reader->next += strcspn(reader->next, "\r\n");
    reader->next += *reader->next == '\r';
    reader->next += *reader->next == '\n';
    reader->line++;
  }
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "none of the first %d lines is a header that names the columns m, n and k, separated by "
                 "commas, semicolons, tabs or bars",
                 HEADER_WITHIN_LINES);
}

static tilebed_status read_header(const tb_csv_record *record, header *head) {
  *head = (header){.count = record->count};
  for (const tb_column *column = columns; column < columns + COLUMNS; column++) {
    TB_REQUIRE(cells_naming(record, column->name) <= 1, "the header names the column %s twice", column->name);
    for (int cell = 0; cell < record->count; cell++)
      if (names(record->cells[cell], column->name)) head->columns[cell] = column;
  }
  return TILEBED_OK;
}

static tilebed_status read_row(const tb_csv_record *record, const header *head, tb_workloads *list) {
  TB_REQUIRE(record->count <= head->count,
             "the row has %d cells, but the header names %d; is a number written with a comma?",
             record->count, head->count);
  tb_workload workload = tb_workload_of_size(0, 0, 0);
  for (int cell = 0; cell < record->count; cell++)
    if (head->columns[cell] && *record->cells[cell])
      TB_TRY(tb_cell_read(head->columns[cell], record->cells[cell], &workload));
  if (!workload.m || !workload.n || !workload.k)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s is empty, but every row needs m, n and k",
                   !workload.m   ? "m"
                   : !workload.n ? "n"
                                 : "k");
  tb_workload completed = workload;
  TB_TRY(tb_workload_complete(&completed));
  return tb_workloads_add(list, &workload);
}

static tilebed_status read_table(tb_csv_reader *reader, tb_csv_record *record, tb_workloads *list) {
  header head;
  TB_TRY(read_header(record, &head));
  while (*reader->next) {
    TB_TRY(tb_csv_read(reader, record));
    if (record->count && !names(record->cells[0], "total")) TB_TRY(read_row(record, &head, list));
  }
  return TILEBED_OK;
}

tilebed_status tb_problem_file_parse(const char *origin, const char *text, tb_workloads *list) {
  tb_csv_reader reader = {.next = text, .line = 1};
  tb_csv_record record;
  const size_t before = list->count;
  TB_REQUIRE(!find_header(&reader, &record), "%s: %s", origin, tilebed_last_error());
  TB_REQUIRE(!read_table(&reader, &record, list), "%s:%d: %s", origin, record.line, tilebed_last_error());
  TB_REQUIRE(list->count != before, "%s: there is no problem under the header", origin);
  return TILEBED_OK;
}

tilebed_status tb_problem_file_read(const char *path, tb_workloads *list) {
  char *text;
  TB_TRY(tb_read_text_file(path, TB_MAX_PROBLEM_FILE_BYTES, &text));
  const tilebed_status status = tb_problem_file_parse(path, text, list);
  free(text);
  return status;
}

tb_columns tb_columns_for(const tb_workloads *list) {
  tb_columns chosen = (1U << USUAL_COLUMNS) - 1;
  for (const tb_workload *workload = list->items; workload < list->items + list->count; workload++) {
    tb_workload usual = tb_workload_of_size(1, 1, 1);
    usual.types.a = workload->types.a;
    usual.batch = workload->batch;
    tb_workload_complete(&usual);
    for (int at = USUAL_COLUMNS; at < COLUMNS - 1; at++)
      if (memcmp((const char *)workload + columns[at].offset, (const char *)&usual + columns[at].offset,
                 columns[at].bytes) != 0)
        chosen |= 1U << at;
  }
  return chosen;
}

void tb_columns_write_header(FILE *file, tb_columns chosen) {
  for (int at = 0; at < COLUMNS; at++)
    if (chosen >> at & 1) fprintf(file, "%s%s", at ? "," : "", columns[at].name);
}

void tb_columns_write_row(FILE *file, tb_columns chosen, const tb_workload *workload) {
  for (int at = 0; at < COLUMNS; at++) {
    if (!(chosen >> at & 1)) continue;
    if (at) fputc(',', file);
    tb_cell_write(&columns[at], workload, file);
  }
}
