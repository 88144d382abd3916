/* The kinds of value that a problem file's cells hold: how each is read into a field, and written back. */
#ifndef TB_BENCH_CELL_H
#define TB_BENCH_CELL_H

#include "bench/benchmark.h"

#include <stdio.h>

typedef enum {
  TB_CELL_TEXT,    /* char[] */
  TB_CELL_TYPE,    /* tilebed_type */
  TB_CELL_LETTERS, /* char[], full of layouts' letters */
  TB_CELL_LETTER,  /* char: one operand's layout, from a transpose flag */
  TB_CELL_EXTENT,  /* int64_t, 1 or more */
  TB_CELL_SIZE,    /* int64_t, 0 or more */
  TB_CELL_REAL,    /* double */
  TB_CELL_WORD,    /* an enumeration: an index into `words` */
  TB_CELL_SWITCH   /* bool: `words` has false and then true */
} tb_cell_kind;

typedef struct {
  const char *titles; /* a list of spellings */
  tb_cell_kind kind;
  size_t offset, bytes;     /* of its field in tb_benchmark */
  const char *const *words; /* each a list of spellings; ends in NULL */
  const tb_op_module *op;   /* only operations with this one's fields have the column; NULL for all */
} tb_column;

static inline bool tb_has_column(const tb_problem *problem, const tb_column *column) {
  return !column->op || column->op->fields == tb_op_of(problem)->fields;
}

/* A list of spellings is separated by spaces, and starts with the one that we write. Letter case, spaces,
 * underscores and hyphens make no difference: "Split K" and "splitK" both spell split_k. */
bool tb_spells(const char *text, const char *spellings);
void tb_write_spelling(const char *spellings, FILE *file);

/* Fails with the rule that the text breaks. */
tilebed_status tb_cell_read(const tb_column *column, const char *text, tb_benchmark *benchmark);
void tb_cell_write(const tb_column *column, const tb_benchmark *benchmark, FILE *file);

#endif
