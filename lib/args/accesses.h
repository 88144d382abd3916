/* The memory that a call reads and writes: present, aligned, of a sane size, and with no output on top of
 * anything else. */
#ifndef TB_ARGS_ACCESSES_H
#define TB_ARGS_ACCESSES_H

#include "args/gemm_args.h"
#include "args/region.h"

typedef struct {
  const char *part, *name; /* "first." and "a.data" */
  tb_region region;
} tb_access;

enum { TB_MOST_ACCESSES = 24 };

/* Start with a count of 0. `part` goes before the names of whatever is added next. */
typedef struct {
  tb_access list[TB_MOST_ACCESSES];
  int count;
  const char *part;
  bool is_complex; /* each element of a matrix is a pair of its type */
} tb_accesses;

/* Also fills in the product's default strides, and its vectors' types and axes. */
tilebed_status tb_accesses_add_gemm(tb_accesses *all, tb_gemm_args *args);
tilebed_status tb_accesses_add_array(tb_accesses *all, const char *name, const void *data, int bytes,
                                     int64_t count);
/* Checks the workspace of `problem`, and every D whose address the host knows. */
tilebed_status tb_accesses_check_writes(tb_accesses *all, const tilebed_problem *problem);

#endif
