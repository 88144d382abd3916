/* What every probe kernel is given. This file is compiled on both sides, after isa/scalars.h. */
#ifndef TB_UNIT_KERNELS_PROBE_H
#define TB_UNIT_KERNELS_PROBE_H

typedef struct {
  tensor_map map;
  const u8 *in;
  u8 *out;
  int arguments[4];
} probe_parameters;

/* Each thread of arithmetic.c reads one of these, and writes one of each of the next two. */
typedef struct {
  u32 words[4];
  f64 wide[3];
} arithmetic_inputs;

typedef struct {
  f64 fma_f64;
  f32 fma_f32, f16_to_f32;
  u32 fma_f16, pack_f16, pack_bf16, prmt;
  s32 round_to_s32, dp4a[4];
  u32 pack_bytes;
} exact_results;

typedef struct {
  f64 exp_f32, erf_f32, divide_f32, exp_f64, erf_f64;
} approximate_results;

/* The metadata of a sparse probe's group of four units. tf32 has only the first two of these six. */
#define PROBE_INDICES(row, group, is_tf32) \
  (0xdc98e4u >> ((row) * (row) + (row) / 8 + (group) * (group) / 3 + (group)) % ((is_tf32) ? 2 : 6) * 4 & 15)

enum { PRODUCT_STEPS = 4 /* instructions that matrix.c chains */ };

#endif
