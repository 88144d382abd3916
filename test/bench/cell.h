/* The kinds of value that a problem file's cells hold: how each is read into a field, and written back. */
#ifndef TB_TESTBED_BENCH_CELL_H
#define TB_TESTBED_BENCH_CELL_H

#include "bench/workload.h"

#include <stdio.h>

typedef enum {
  TB_CELL_TEXT,    /* char[] */
  TB_CELL_TYPE,    /* tilebed_type */
  TB_CELL_LETTERS, /* char[], full of layouts' letters */
  TB_CELL_EXTENT,  /* int64_t, 1 or more */
  TB_CELL_SIZE,    /* int64_t, 0 or more */
  TB_CELL_COUNT,   /* int32_t, 0 or more */
  TB_CELL_REAL,    /* double */
  TB_CELL_WORD,    /* an enumeration: an index into `words` */
  TB_CELL_SWITCH   /* bool: `words` alternate between false and true */
} tb_cell_kind;

typedef struct {
  const char *name;
  tb_cell_kind kind;
  size_t offset, bytes;     /* of its field in tb_workload */
  const char *const *words; /* ends in NULL */
} tb_column;

/* Fails with the column's name, the value and the rule. */
tilebed_status tb_cell_read(const tb_column *column, const char *text, tb_workload *workload);
void tb_cell_write(const tb_column *column, const tb_workload *workload, FILE *file);

#endif
