/* Problem files: the columns, finding the header, and reading and writing rows. */
#include "bench/problem_file.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text_file.h"
#include "bench/cell.h"
#include "bench/csv.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { HEADER_WITHIN_LINES = 100, USUAL_COLUMNS = 10, MOST_COLUMNS = 8 * sizeof(tb_columns) };

static const char *const answers[] = {"no false 0 none", "yes true 1", NULL};
static const char *const biases[] = {"no false 0 none", "tensor", "row", "column", "yes true 1", NULL};

#define FIELD(name) .offset = offsetof(tb_benchmark, name), .bytes = sizeof(((tb_benchmark *)0)->name)

/* A column's first title is our own, and the rest are other tools'. Those up to `timing` are always written.
 */
static tb_column columns[MOST_COLUMNS] = {
    {"class", TB_CELL_TEXT, FIELD(class_name)},
    {"input dtype type data_type precision in_dtype in_type input_dtype input_type a_type a_dtype type_a "
     "dtype_a a",
     TB_CELL_TYPE, FIELD(problem.types.a)},
    {"output out_dtype out_type output_dtype output_type d_dtype dtype_d type_d d c_type c_dtype dtype_c "
     "type_c c",
     TB_CELL_TYPE, FIELD(problem.types.d)},
    {"accumulator acc accum acc_type acc_dtype accum_dtype compute_type", TB_CELL_TYPE,
     FIELD(problem.types.accumulator)},
    {"layout trans transpose", TB_CELL_LETTERS, FIELD(layout)},
    {"m", TB_CELL_EXTENT, FIELD(problem.m)},
    {"n", TB_CELL_EXTENT, FIELD(problem.n)},
    {"k", TB_CELL_EXTENT, FIELD(problem.k)},
    {"batch batch_count batch_size batches num_batches b l", TB_CELL_EXTENT, FIELD(problem.count)},
    {"timing", TB_CELL_WORD, FIELD(timing), .words = tb_timing_words},
    {"batching", TB_CELL_WORD, FIELD(problem.batching), .words = tb_batching_names},
    {"operation", TB_CELL_WORD, FIELD(problem.op), .words = tb_op_names},
    {"math", TB_CELL_WORD, FIELD(problem.math), .words = tb_math_names},
    {"input_b b_type b_dtype type_b dtype_b b", TB_CELL_TYPE, FIELD(problem.types.b)},
    {"output_layout", TB_CELL_LETTERS, FIELD(output_layout)},
    {"alpha", TB_CELL_REAL, FIELD(problem.alpha)},
    {"beta", TB_CELL_REAL, FIELD(problem.beta)},
    {"bias has_bias use_bias", TB_CELL_WORD, FIELD(problem.bias), .words = biases},
    {"activation activation_type act", TB_CELL_WORD, FIELD(problem.activation), .words = tb_activation_words},
    {"tiling", TB_CELL_WORD, FIELD(problem.tiling), .words = tb_tiling_names},
    {"split_k", TB_CELL_SIZE, FIELD(problem.split_k)},
    {"stream_k", TB_CELL_SWITCH, FIELD(problem.stream_k), .words = answers},
    {"kernel", TB_CELL_TEXT, FIELD(kernel)},
    {"trans_a a_t t_a a_trans transpose_a a_transpose op_a layout_a a_layout a", TB_CELL_LETTER,
     FIELD(layout[0])},
    {"trans_b b_t t_b b_trans transpose_b b_transpose op_b layout_b b_layout b", TB_CELL_LETTER,
     FIELD(layout[1])},
    {"layout_d d_layout d layout_c c_layout c", TB_CELL_LETTER, FIELD(output_layout[0])},
};
static int column_count;

__attribute__((constructor)) static void add_the_operations_sizes(void) {
  while (columns[column_count].titles) column_count++;
  for (const tb_op_module *const *op = tb_op_modules + 1; *op; op++) {
    if (!(*op)->step || (*op)->fields == op[-1]->fields) continue;
    for (const tb_field *field = (*op)->fields; field->name; field++) {
      if (!tb_field_is_size(field)) continue;
      assert(column_count < MOST_COLUMNS);
      columns[column_count++] =
          (tb_column){field->name, TB_CELL_SIZE, offsetof(tb_benchmark, problem) + field->offset,
                      sizeof(int64_t), .op = *op};
    }
  }
}

/* These titles often mean something else, so they count only if the first row's value makes sense. */
static const char vague_titles[] = "type precision trans transpose a b c d l batch_size act";

typedef struct {
  tb_csv_record titles;
  int cells[MOST_COLUMNS]; /* the cell that holds each column, or -1 */
} header;

static int cells_naming(const tb_csv_record *record, const char *name) {
  int count = 0;
  for (int cell = 0; cell < record->count; cell++) count += tb_spells(record->cells[cell], name);
  return count;
}

static bool names_sizes(const tb_csv_record *record) {
  return (cells_naming(record, "m") && cells_naming(record, "n") && cells_naming(record, "k")) ||
         (cells_naming(record, "operation") && cells_naming(record, "channels"));
}

/* The header is the first line that names the sizes under some separator. Titles may come before it. */
static tilebed_status find_header(tb_csv_reader *reader, tb_csv_record *record) {
  while (*reader->next && reader->line <= HEADER_WITHIN_LINES) {
    for (const char *separator = ",;\t|"; *separator; separator++) {
      tb_csv_reader trial = {reader->next, reader->line, *separator};
      if (tb_csv_read(&trial, record) == TILEBED_OK && names_sizes(record)) {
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

/* CUTLASS's profiler gives an operand's type and layout in one cell, as in f16:column. */
static tilebed_status read_cell(const tb_column *column, const char *text, tb_benchmark *benchmark) {
  const char *colon = strchr(text, ':');
  if (!colon || column->kind == TB_CELL_TEXT) return tb_cell_read(column, text, benchmark);
  if (column->kind == TB_CELL_LETTER) return tb_cell_read(column, colon + 1, benchmark);
  char type[32];
  snprintf(type, sizeof type, "%.*s", (int)(colon - text), text);
  return tb_cell_read(column, column->kind == TB_CELL_TYPE ? type : text, benchmark);
}

/* Two titles are read as their tools mean them. rocBLAS's d_type is D's type, not a dtype; the Operation of
 * CUTLASS's profiler is one of its kernels. */
static const char *title_of(const tb_csv_record *titles, int cell) {
  const char *title = titles->cells[cell];
  if (strcasecmp(title, "d_type") == 0) return "d_dtype";
  return tb_spells(title, "operation") && cells_naming(titles, "operation_kind") ? "" : title;
}

/* Finds the cell under the column's earliest spelling, so our own title always wins. */
static tilebed_status find_column(const tb_csv_record *titles, const tb_csv_record *first_row,
                                  const tb_column *column, int *found) {
  char spellings[256], *rest = spellings;
  snprintf(spellings, sizeof spellings, "%s", column->titles);
  for (*found = -1; rest && *found < 0;) {
    const char *spelling = strsep(&rest, " ");
    for (int cell = 0; cell < titles->count; cell++) {
      if (!tb_spells(title_of(titles, cell), spelling)) continue;
      const char *value = cell < first_row->count ? first_row->cells[cell] : "";
      if (tb_spells(spelling, vague_titles) && read_cell(column, value, &(tb_benchmark){0})) continue;
      /* Under the title B, f16:row gives a layout, but 1 is a batch count, not a transpose flag. */
      if (column->kind == TB_CELL_LETTER && !spelling[1] && !strchr(value, ':')) continue;
      TB_REQUIRE(*found < 0, "the header names the column %s twice", spelling);
      *found = cell;
    }
  }
  return TILEBED_OK;
}

/* `reader` is at the first row. */
static tilebed_status read_header(tb_csv_reader reader, header *head) {
  tb_csv_record first_row = {0};
  while (*reader.next && !first_row.count) tb_csv_read(&reader, &first_row); /* errors are reported later */
  for (int at = 0; at < column_count; at++) {
    TB_TRY(find_column(&head->titles, &first_row, &columns[at], &head->cells[at]));
    /* Where `layout` or `output_layout` is there, no flag overrides it. */
    for (int other = 0; columns[at].kind == TB_CELL_LETTER && other < at; other++)
      if (head->cells[other] >= 0 && columns[at].offset - columns[other].offset < columns[other].bytes)
        head->cells[at] = -1;
  }
  return TILEBED_OK;
}

static bool is_read(const header *head, int cell) {
  for (int at = 0; at < column_count; at++)
    if (head->cells[at] == cell) return true;
  return false;
}

static void note_ignored(const char *origin, const header *head, FILE *notes) {
  int count = 0;
  for (int cell = 0; notes && cell < head->titles.count; cell++) {
    if (is_read(head, cell) || !*head->titles.cells[cell]) continue;
    if (count++ == 0) fprintf(notes, "%s: these columns are ignored:", origin);
    fputs(count > 1 ? ", " : " ", notes);
    for (const char *letter = head->titles.cells[cell]; *letter; letter++)
      fputc(iscntrl((unsigned char)*letter) ? ' ' : *letter, notes);
  }
  if (count) fputc('\n', notes);
}

static bool is_digits(const char *text, size_t fewest, size_t most) {
  const size_t length = strlen(text);
  return length >= fewest && length <= most && strspn(text, "0123456789") == length;
}

/* Catches a thousands separator. Counting cells is not enough, because a row may leave out its last ones; but
 * the leading zero gives 4,096 away. */
static tilebed_status check_commas(const tb_csv_record *row, const header *head, char separator) {
  TB_REQUIRE(row->count <= head->titles.count,
             "the row has %d cells, but the header names %d; is a number written with a comma?", row->count,
             head->titles.count);
  for (int cell = 1; separator == ',' && cell < row->count; cell++) {
    const char *left = row->cells[cell - 1], *right = row->cells[cell];
    TB_REQUIRE(!(is_read(head, cell - 1) && is_digits(left, 1, 3) && *left != '0' && is_digits(right, 3, 3) &&
                 *right == '0'),
               "%s,%s looks like one number; write it with no thousands separator", left, right);
  }
  return TILEBED_OK;
}

static tilebed_status read_row(const tb_csv_record *row, const header *head, tb_benchmarks *list) {
  tb_benchmark benchmark = tb_benchmark_of_size(0, 0, 0);
  for (int at = 0; at < column_count; at++) {
    const int cell = head->cells[at];
    if (cell < 0 || cell >= row->count || !*row->cells[cell]) continue;
    /* Another tool's file of GEMMs may well have a width or a depth. */
    if (!tb_has_column(&benchmark.problem, &columns[at]) && columns[at].op->derive) continue;
    TB_REQUIRE(!read_cell(&columns[at], row->cells[cell], &benchmark), "%s is \"%.80s\", but must be %s",
               head->titles.cells[cell], row->cells[cell], tilebed_last_error());
  }
  char *layout = benchmark.layout; /* one operand's flag leaves the other not transposed */
  if (!layout[0] != !layout[1]) layout[layout[0] ? 1 : 0] = 'n';
  tb_problem_derive(&benchmark.problem);
  TB_REQUIRE(!tb_op_of(&benchmark.problem)->derive ||
                 (benchmark.problem.m && benchmark.problem.n && benchmark.problem.k),
             "the sizes of this %s problem leave nothing to multiply; docs/bench.md lists its columns",
             tb_op_names[benchmark.problem.op]);
  const int64_t sizes[] = {benchmark.problem.m, benchmark.problem.n, benchmark.problem.k};
  for (int at = 0; at < 3; at++)
    TB_REQUIRE(sizes[at], "%c is empty, but every row needs m, n and k", "mnk"[at]);
  tb_benchmark completed = benchmark;
  TB_TRY(tb_benchmark_complete(&completed));
  return tb_benchmarks_add(list, &benchmark);
}

/* After a failure, row->line says where it was. */
static tilebed_status read_table(tb_csv_reader *reader, header *head, tb_csv_record *row,
                                 tb_benchmarks *list) {
  row->line = head->titles.line;
  TB_TRY(read_header(*reader, head));
  while (*reader->next) {
    TB_TRY(tb_csv_read(reader, row));
    if (!row->count || tb_spells(row->cells[0], "total")) continue;
    TB_TRY(check_commas(row, head, reader->separator));
    TB_TRY(read_row(row, head, list));
  }
  return TILEBED_OK;
}

tilebed_status tb_problem_file_parse(const char *origin, const char *text, FILE *notes, tb_benchmarks *list) {
  tb_csv_reader reader = {.next = text, .line = 1};
  header head;
  tb_csv_record row;
  const size_t before = list->count;
  TB_REQUIRE(!find_header(&reader, &head.titles), "%s: %s", origin, tilebed_last_error());
  TB_REQUIRE(!read_table(&reader, &head, &row, list), "%s:%d: %s", origin, row.line, tilebed_last_error());
  TB_REQUIRE(list->count != before, "%s: there is no problem under the header", origin);
  note_ignored(origin, &head, notes);
  return TILEBED_OK;
}

tilebed_status tb_problem_file_read(const char *path, FILE *notes, tb_benchmarks *list) {
  char *text;
  TB_TRY(tb_read_text_file(path, TB_MAX_PROBLEM_FILE_BYTES, &text));
  const tilebed_status status = tb_problem_file_parse(path, text, notes, list);
  free(text);
  return status;
}

tilebed_status tb_benchmarks_set(tb_benchmarks *list, const char *assignment) {
  char title[32];
  const int length = (int)strcspn(assignment, "=");
  snprintf(title, sizeof title, "%.*s", length, assignment);
  const tb_column *column = columns;
  while (column->titles && !tb_spells(title, column->titles)) column++;
  TB_REQUIRE(assignment[length] && column->titles && column->kind != TB_CELL_LETTER,
             "--set takes COLUMN=VALUE, such as input=bf16, not '%s'", assignment);
  for (size_t at = 0; at < list->count; at++)
    TB_REQUIRE(!tb_cell_read(column, assignment + length + 1, &list->items[at]), "--set %s must be %s", title,
               tilebed_last_error());
  return TILEBED_OK;
}

tb_columns tb_columns_for(const tb_benchmarks *list) {
  tb_columns chosen = (UINT64_C(1) << USUAL_COLUMNS) - 1;
  for (const tb_benchmark *benchmark = list->items; benchmark < list->items + list->count; benchmark++) {
    tb_benchmark usual = tb_benchmark_of_size(1, 1, 1);
    usual.problem.types.a = benchmark->problem.types.a;
    usual.problem.count = benchmark->problem.count;
    tb_benchmark_complete(&usual);
    for (int at = USUAL_COLUMNS; at < column_count; at++) {
      const tb_column *column = &columns[at];
      if (column->kind == TB_CELL_LETTER || column->kind == TB_CELL_TEXT ||
          !tb_has_column(&benchmark->problem, column))
        continue;
      if (memcmp((const char *)benchmark + column->offset, (const char *)&usual + column->offset,
                 column->bytes) != 0)
        chosen |= UINT64_C(1) << at;
    }
  }
  return chosen;
}

void tb_columns_write_header(FILE *file, tb_columns chosen) {
  for (int at = 0; at < column_count; at++) {
    if (!(chosen >> at & 1)) continue;
    if (at) fputc(',', file);
    tb_write_spelling(columns[at].titles, file);
  }
}

void tb_columns_write_row(FILE *file, tb_columns chosen, const tb_benchmark *benchmark) {
  for (int at = 0; at < column_count; at++) {
    if (!(chosen >> at & 1)) continue;
    if (at) fputc(',', file);
    tb_cell_write(&columns[at], benchmark, file);
  }
}
