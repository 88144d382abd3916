/* Fused and planar products on the host, into which one fault can be planted. */
#ifndef TB_UNIT_HOST_MUTANT_JOBS_H
#define TB_UNIT_HOST_MUTANT_JOBS_H

#include "testbed/core/subject.h"

/* Each fault, the subject that has it, and the check that must reject it. */
// clang-format off
#define TB_JOB_MUTANTS(X)                                                                                    \
  X(skips_the_middle_rounding, fused_f16, BOUND) X(keeps_a_wide_middle, fused_bf16, EXACT)                   \
  X(keeps_fractions_of_the_middle, fused_s8, BOUND) X(truncates_the_middle, fused_f16, BOUND)                \
  X(wraps_the_middle, fused_s8, EXACT) X(forgets_the_first_relu, fused_f16, EXACT)                           \
  X(loses_nan_in_the_first_relu, fused_bf16, SPECIAL) X(drops_the_last_of_a_wide_middle, fused_f16, EXACT)   \
  X(takes_the_second_bias_for_the_first, fused_f16, EXACT) X(spreads_nan_through_a_padded_middle, fused_f16, SPECIAL) \
  X(fills_the_holes_of_the_last_group, interleaved, GUARD) X(takes_interleaved_b_for_packed, interleaved, EXACT) \
  X(flips_the_conjugate_of_a, planar_f16, EXACT) X(flips_the_conjugate_of_b, planar_array, EXACT)            \
  X(conjugates_beta, planar_f16, EXACT) X(takes_an_imaginary_beta_for_zero, planar_f16, EXACT)               \
  X(takes_the_real_ld_for_the_imaginary, planar_array, POISON) X(reads_c_after_writing_a_plane, planar_f16, EXACT) \
  X(ignores_own_sizes, planar_array, GUARD) X(takes_own_sizes_as_32_bits, planar_array, UNWRITTEN)           \
  X(skips_a_product_without_k, planar_array, UNWRITTEN)
// clang-format on

typedef enum {
  fused_f16,
  fused_bf16,
  fused_s8,
  interleaved,
  planar_f16,
  planar_array,
  TB_JOB_SUBJECTS
} tb_job_subject;

typedef enum {
  faultless,
#define AS_JOB_ENUMERATOR(fault, subject, check) fault,
  TB_JOB_MUTANTS(AS_JOB_ENUMERATOR)
} tb_job_mutation;

tilebed_status tb_job_mutant(tb_job_subject which, tb_job_mutation mutation, tb_subject *subject);

#endif
