/* The values that a problem's operands hold. Each kind of data in problem.h is scaled to the problem's types,
 * k and scalars, so that it is as demanding as it can be while its result stays exact. */
#ifndef TB_TESTBED_CORE_DATA_H
#define TB_TESTBED_CORE_DATA_H

#include "testbed/core/subject.h"

typedef struct {
  tb_range a, b, c, bias, scale;
  int64_t period;   /* only one in this many of A's elements along k is not zero */
  int64_t b_period; /* the same for B */
  /* Scaled data: row i of A and column j of B each gain a power of two from `outer`, and C both. Each value
   * of k moves a power of two from `inner` from B to A. */
  struct {
    int low, high;
  } outer, inner;
  double alpha, beta, alpha_i, beta_i; /* rounded to the scalar type */
  bool exact_sums;                     /* every sum of products is exact, in any order */
  bool exact; /* and so is the epilogue, up to the activation and the final rounding */
} tb_data_plan;

tb_data_plan tb_plan_data(const tb_subject *subject, const tb_problem *problem);
/* For a main part whose A is an intermediate matrix: whole numbers up to `a.high`, times 2^a.exponent. */
tb_data_plan tb_plan_given_a(const tb_subject *subject, const tb_problem *problem, tb_range a);
/* A user's epilogue may be any function, so it can be judged only where its argument has one right value. */
bool tb_suits_epilogue(const tb_subject *subject, const tb_problem *problem);

/* The value of a number's lowest set bit; infinite for 0, NaN and infinity. */
double tb_lowest_bit(double value);

/* Fills one matrix of A, B or C, row by row; but B as its transpose, so that A and B both have k columns. */
tilebed_status tb_make_data(const tb_problem *problem, const tb_data_plan *plan, tb_operand operand,
                            tb_random *random, int64_t rows, int64_t columns, double *values);
tilebed_status tb_make_bias(const tb_problem *problem, const tb_data_plan *plan, tb_random *random,
                            int64_t count, double *values);

#endif
