/* From a plain problem, or a part of another, to sizes, leading dimensions and positions. */
#ifndef TB_TESTBED_CORE_GEOMETRY_H
#define TB_TESTBED_CORE_GEOMETRY_H

#include "testbed/core/subject.h"

typedef struct {
  int64_t m, n, k;
} tb_size;

/* How many products the problem has: 1 unless it is a batch. */
int64_t tb_product_count(const tb_problem *problem);
tb_size tb_product_size(const tb_problem *problem, int64_t index);

/* An operand's storage; in a grouped batch, that of the first and largest group. */
typedef struct {
  tilebed_type type;
  tilebed_layout layout;
  int64_t rows, columns;
  int64_t lines, length; /* as in tb_lines */
  int64_t ld, batch_stride;
  int64_t count; /* of distinct matrices; at least 1, so that an empty batch has an address */
  int64_t span;  /* no element lies this far past the first */
} tb_storage;

/* The operand whose memory this one uses: D for a C in place, A where B is A, and otherwise itself. */
tb_operand tb_owner_of(const tb_problem *problem, tb_operand operand);
tb_storage tb_storage_of(const tb_problem *problem, tb_operand operand);
/* Where the operands are blocks of one matrix, how many elements into it this one starts; otherwise 0. */
int64_t tb_block_start(const tb_problem *problem, tb_operand operand);
/* Fills in the operand's `count` matrices. */
void tb_place_matrices(const tb_problem *problem, tb_operand operand, tb_matrix *matrices);

/* How much of m or n the data and the reference cover: all of it, or one period. */
static inline int64_t tb_corner(const tb_problem *problem, int64_t size) {
  return problem->periodic ? TB_MIN(size, TB_PERIOD) : size;
}

/* 0, 1 or 2 as m, n or k runs along the operand's contiguous dimension, or along its strided one. */
int tb_contiguous_axis(const tb_problem *problem, tb_operand operand);
int tb_strided_axis(const tb_problem *problem, tb_operand operand);

/* The values of m, n or k that a subject takes in the problem's layouts: the multiples of `multiple`, up to
 * `most`. The alignment restricts only a size that is some operand's contiguous dimension. */
typedef struct {
  int64_t multiple, most;
} tb_size_rule;

tb_size_rule tb_size_rule_of(const tb_subject *subject, const tb_problem *problem, int axis);

#endif
