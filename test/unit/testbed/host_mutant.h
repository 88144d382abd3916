/* A host SGEMM into which one fault can be planted. */
#ifndef TB_UNIT_HOST_MUTANT_H
#define TB_UNIT_HOST_MUTANT_H

#include <tilebed/subject.h>

/* Each fault, and the check that must reject it. */
// clang-format off
#define TB_HOST_MUTANTS(X)                                                                                   \
  /* Rare paths and size thresholds */                                                                       \
  X(drops_k_remainder, EXACT) X(drops_last_block_when_k_is_a_multiple, EXACT)                                \
  X(skips_one_remainder_of_one_layout, UNWRITTEN) X(applies_beta_in_every_block_of_k, EXACT)                 \
  X(forgets_alpha_in_a_later_block_of_n_and_k, EXACT) X(counts_rows_in_16_bits, UNWRITTEN)                   \
  X(counts_k_in_16_bits, EXACT) X(loses_a_row_between_threads, UNWRITTEN)                                    \
  X(square_fast_path_ignores_beta, EXACT) X(vector_path_ignores_ld, POISON) X(takes_lda_for_ldb, POISON)     \
  X(takes_one_pointer_for_a_transpose, EXACT) X(rounds_a_pointer_down, POISON)                               \
  X(refuses_odd_ld, REFUSAL) X(divides_by_an_empty_size, CRASH)                                              \
  /* Scalars */                                                                                              \
  X(multiplies_c_by_zero, POISON) X(clears_only_nan_from_c, POISON) X(multiplies_a_by_zero, POISON)          \
  X(returns_early_when_k_is_zero, UNWRITTEN) X(returns_early_when_alpha_is_zero, UNWRITTEN)                  \
  X(takes_tiny_beta_for_zero, EXACT) X(takes_nearly_one_for_one, BOUND) X(takes_minus_one_for_one, EXACT)    \
  /* Values */                                                                                               \
  X(skips_zeros, SPECIAL) X(clamps_infinity, SPECIAL) X(flushes_inputs, EXACT) X(flushes_results, EXACT)     \
  X(drops_tiny_inputs, EXACT) X(saturates_huge_inputs, EXACT) X(skips_beta_for_a_row_of_zeros, UNWRITTEN)    \
  /* Precision */                                                                                            \
  X(rounds_inputs_to_tf32, EXACT) X(loses_last_bit_of_b, EXACT) X(narrows_c, BOUND)                          \
  X(keeps_22_bits_of_sums, EXACT) X(rounds_sums_toward_zero, RMS) X(narrows_sums_between_blocks, EXACT)      \
  X(uses_tf32_when_large, BOUND)                                                                             \
  /* Memory */                                                                                               \
  X(writes_past_a_row, GUARD) X(writes_before_d, GUARD) X(adds_zero_to_padding, GUARD)                       \
  X(multiplies_padding_by_zero, POISON) X(reads_past_a, CRASH) X(reads_before_b, CRASH)                      \
  X(scales_b_in_place, INPUT) X(changes_a_and_changes_it_back, CRASH)                                        \
  X(offsets_are_signed_32_bits, CRASH) X(offsets_into_d_are_unsigned_32_bits, CRASH)                         \
  /* State */                                                                                                \
  X(caches_b_by_address, POISON) X(varies_the_order_of_sums, REPEAT) X(flips_a_bit_now_and_then, EXACT)      \
  X(shares_a_buffer_between_threads, EXACT) X(leaves_rounding_upward, ENVIRONMENT)                           \
  /* Batches */                                                                                              \
  X(stops_at_65535_products, UNWRITTEN) X(batch_strides_are_32_bits, CRASH) X(takes_ldd_for_ldc, POISON)
// clang-format on

typedef enum {
  /* These are right, and differ in the order of their arithmetic. */
  in_order,
  in_blocks_from_the_end,
  scalars_first,
#define AS_ENUMERATOR(fault, check) fault,
  TB_HOST_MUTANTS(AS_ENUMERATOR)
} tb_mutation;

tilebed_subject tb_host_mutant(tb_mutation mutation);

#endif
