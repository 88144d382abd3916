/* The simulator's matrix instructions: against closed forms, and bit for bit against an H100. */
#include "base/types.h"
#include "common/random.h"
#include "common/shim.h"
#include "unit/simulator/probe.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *kind;
  int m, n, k;
  tilebed_type a, b, sum;
  bool a_k_major, b_k_major;
  int width; /* of wgmma's swizzle */
  bool sparse, xors;
} instruction;

#define TYPES(a, b, sum) TILEBED_##a, TILEBED_##b, TILEBED_##sum
#define MMA(m, k, a, b, sum) \
  { "MMA", m, 8, k, TYPES(a, b, sum), true, true, .width = 0 }
#define SPARSE_MMA(k, a, b, sum) \
  { "MMA", 16, 8, k, TYPES(a, b, sum), true, true, .sparse = true }
#define WMMA(m, n, type, sum, a_k_major, b_k_major) \
  { "WMMA", m, n, 16, TYPES(type, type, sum), a_k_major, b_k_major, .width = 0 }
#define WGMMA(n, k, a, b, sum, a_k_major, b_k_major, swizzle) \
  { "WGMMA", 64, n, k, TYPES(a, b, sum), a_k_major, b_k_major, .width = (swizzle) }
#define SPARSE_WGMMA(n, k, a, b, sum, b_k_major, swizzle) \
  { "WGMMA", 64, n, k, TYPES(a, b, sum), true, b_k_major, swizzle, .sparse = true }

static const instruction instructions[] = {
    MMA(16, 8, F16, F16, F32),
    MMA(16, 16, F16, F16, F32),
    MMA(16, 16, F16, F16, F16),
    MMA(16, 16, BF16, BF16, F32),
    MMA(16, 4, TF32, TF32, F32),
    MMA(16, 8, TF32, TF32, F32),
    MMA(8, 16, S8, U8, S32),
    MMA(16, 16, U8, S8, S32),
    MMA(16, 32, S8, S8, S32),
    MMA(16, 32, E4M3, E5M2, F32),
    MMA(8, 32, S4, U4, S32),
    MMA(16, 64, S4, S4, S32),
    MMA(16, 256, B1, B1, S32),
    {"MMA", 8, 8, 128, TYPES(B1, B1, S32), true, true, .xors = true},
    SPARSE_MMA(32, F16, F16, F32),
    SPARSE_MMA(32, F16, F16, F16),
    SPARSE_MMA(32, BF16, BF16, F32),
    SPARSE_MMA(16, TF32, TF32, F32),
    SPARSE_MMA(64, S8, U8, S32),
    SPARSE_MMA(64, E4M3, E5M2, F32),
    SPARSE_MMA(128, U4, S4, S32),
    MMA(8, 4, F64, F64, F64),
    MMA(16, 4, F64, F64, F64),
    MMA(16, 8, F64, F64, F64),
    MMA(16, 16, F64, F64, F64),
    WMMA(16, 16, F16, F32, true, true),
    WMMA(32, 8, F16, F16, false, true),
    WMMA(8, 32, F16, F32, true, false),
    WMMA(16, 16, S8, S32, false, false),
    WMMA(8, 32, U8, S32, true, true),
    WGMMA(256, 16, F16, F16, F32, true, true, 128),
    WGMMA(128, 16, BF16, BF16, F32, false, false, 128),
    WGMMA(96, 16, F16, F16, F16, false, true, 64),
    WGMMA(48, 16, BF16, BF16, F32, true, false, 32),
    WGMMA(24, 16, F16, F16, F32, true, false, 16),
    WGMMA(8, 8, TF32, TF32, F32, true, true, 64),
    WGMMA(32, 32, E4M3, E4M3, F32, true, true, 128),
    WGMMA(32, 32, E5M2, E4M3, F32, true, true, 32),
    WGMMA(48, 32, U8, S8, S32, true, true, 128),
    SPARSE_WGMMA(24, 32, F16, F16, F32, true, 128),
    SPARSE_WGMMA(128, 32, BF16, BF16, F32, false, 128),
    SPARSE_WGMMA(8, 16, TF32, TF32, F32, true, 64),
    SPARSE_WGMMA(16, 64, E4M3, E5M2, F32, true, 128),
    SPARSE_WGMMA(16, 64, S8, U8, S32, true, 64),
};

/* Each block of the probe gets one kind of data. */
enum { WHOLE, LOPSIDED, ORDINARY, POSITIVE, WIDE, TINY, SPECIAL, KINDS };
static const char *const kind_names[] = {"whole", "lopsided", "ordinary", "positive",
                                         "wide",  "tiny",     "special"};

static const struct {
  int exponent_bits, fraction_bits;
} formats[TB_LAST_TYPE + 1] = {
    [TILEBED_F32] = {8, 23},  [TILEBED_F64] = {11, 52}, [TILEBED_F16] = {5, 10}, [TILEBED_BF16] = {8, 7},
    [TILEBED_TF32] = {8, 23}, [TILEBED_E4M3] = {4, 3},  [TILEBED_E5M2] = {5, 2}};

static int bias(tilebed_type type) { return (1 << (formats[type].exponent_bits - 1)) - 1; }

static u64 from_fields(tilebed_type type, bool negative, int64_t exponent, u64 fraction) {
  const int bits = formats[type].fraction_bits;
  return ((u64)negative << formats[type].exponent_bits | (u64)exponent) << bits |
         (fraction & ((1ull << bits) - 1));
}

/* `value` must fit the type exactly. */
static u64 from_whole(tilebed_type type, int value) {
  if (tb_type_is_integer(type) || value == 0) return (u64)value;
  const int exponent = ilogb(value);
  return from_fields(type, value < 0, bias(type) + exponent,
                     (u64)ldexp(abs(value), formats[type].fraction_bits - exponent));
}

static int whole_element(tilebed_type type, int row, int k) {
  const int value = (row * row + 3 * k + row * k / 5) % 7;
  return type == TILEBED_B1 ? value % 2 : type == TILEBED_U8 || type == TILEBED_U4 ? value : value - 3;
}

static bool is_kept(const instruction *i, int row, int k) {
  const int bits = tb_type_bits(i->a), unit = k * bits / (bits > 8 ? 16 : 8);
  const unsigned indices = PROBE_INDICES(row, unit / 4, bits == 32);
  return !i->sparse || (int)(indices & 3) == unit % 4 || (int)(indices >> 2) == unit % 4;
}

static u64 element(tilebed_type type, int kind, int row, int k, tb_random *random) {
  if (kind == WHOLE) return from_whole(type, whole_element(type, row, k));
  const u64 bits = tb_random_bits(random);
  if (tb_type_is_integer(type)) return bits;
  if (kind == LOPSIDED) return from_whole(type, k == 0 ? 256 : 1);
  const int one = bias(type), top = 2 * one + 1;
  const bool negative = kind != POSITIVE && bits >> 63;
  if (kind == WIDE) return from_fields(type, negative, tb_random_between(random, 0, one + one / 2), bits);
  if (kind == TINY)
    return from_fields(type, negative, tb_random_between(random, 0, 3) + (row < 4 ? one : 0), bits);
  if (kind == SPECIAL && tb_random_chance(random, 1) && type != TILEBED_F64)
    return from_fields(type, negative, top, row % 4 ? 0 : ~0ull);
  if (kind == SPECIAL && (row % 4 == 1 || tb_random_chance(random, 30)))
    return from_fields(type, negative, 0, 0);
  return from_fields(type, negative, one + tb_random_between(random, -3, 2), bits);
}

static size_t block_output_bytes(const instruction *i) {
  return (size_t)i->m * (size_t)i->n * (size_t)tb_type_bytes(i->sum);
}

static tb_probe probe_of(const instruction *i) {
  static char defines[TB_DEFINES_BYTES / 2];
  static u8 input[KINDS * (64 + 256) * PRODUCT_STEPS * 64];
  snprintf(defines, sizeof defines,
           "MATRIX_%s=1 INSTRUCTION_M=%d INSTRUCTION_N=%d INSTRUCTION_K=%d A_TYPE=%s B_TYPE=%s "
           "ACCUMULATOR_TYPE=%s "
           "A_K_MAJOR=%d B_K_MAJOR=%d D_ROW_MAJOR=%d WIDTH=%d SPARSE_A=%d XOR_POPCOUNT=%d",
           i->kind, i->m, i->n, i->k, tb_type_name(i->a), tb_type_name(i->b), tb_type_name(i->sum),
           i->a_k_major, i->b_k_major, i->b_k_major, i->width, i->sparse, i->xors);

  tb_random random = tb_random_from(3, 0);
  const size_t bits = (size_t)tb_type_bits(i->a);
  size_t filled = 0; /* bits */
  for (int kind = 0; kind < KINDS; kind++)
    for (int row = 0; row < i->m + i->n; row++)
      for (int k = 0; k < PRODUCT_STEPS * i->k; k++, filled += bits) {
        u64 value = element(row < i->m ? i->a : i->b, kind, row, k, &random);
        if (filled % 8) value = value << filled % 8 | (input[filled / 8] & ((1u << filled % 8) - 1));
        memcpy(input + filled / 8, &value, (bits + 7) / 8);
      }
  return (tb_probe){.file = "matrix.c",
                    .name = "product",
                    .defines = defines,
                    .threads = i->width ? 128 : 32,
                    .shared_bytes = 8192 + 32768,
                    .blocks = KINDS,
                    .input = input,
                    .input_bytes = filled / 8,
                    .output_bytes = KINDS * block_output_bytes(i)};
}

static void matches_closed_form(const void *context) {
  const instruction *i = context;
  const tb_probe probe = probe_of(i);
  u8 *output = tb_probe_simulate(&probe), *expected = malloc(block_output_bytes(i));
  ASSERT(expected);
  const size_t bytes = (size_t)tb_type_bytes(i->sum);
  for (int at = 0; at < i->m * i->n; at++) {
    int sum = 0;
    for (int k = 0; k < PRODUCT_STEPS * i->k; k++) {
      const int a = whole_element(i->a, at / i->n, k), b = whole_element(i->b, i->m + at % i->n, k);
      if (is_kept(i, at / i->n, k)) sum += i->xors ? a ^ b : a * b;
    }
    memcpy(expected + (size_t)at * bytes, &(u64){from_whole(i->sum, sum)}, bytes);
  }
  tb_expect_same_bytes("the product of whole numbers", output, expected, block_output_bytes(i));

  /* Beside a product of 65536, fp8 wgmma loses every product of 1. */
  if (i->sum == TILEBED_F32) {
    const bool loses = i->width && tb_type_is_fp8(i->a);
    float sum;
    memcpy(&sum, output + LOPSIDED * block_output_bytes(i), sizeof sum);
    EXPECT_EQ(sum, 65536 + (loses ? 0 : (PRODUCT_STEPS * i->k >> i->sparse) - 1));
  }
  free(output);
  free(expected);
}

static void matches_gpu(const void *context) {
  const tb_probe probe = probe_of(context);
  u8 *real = tb_probe_on_gpu(&probe), *simulated = tb_probe_simulate(&probe);
  const size_t bytes = block_output_bytes(context);
  for (size_t kind = 0; kind < KINDS; kind++)
    tb_expect_same_bytes(kind_names[kind], simulated + kind * bytes, real + kind * bytes, bytes);
  free(real);
  free(simulated);
}

TEST_GENERATOR(probe_matrix) {
  for (const instruction *i = instructions; i < instructions + TB_COUNT(instructions); i++) {
    char name[64];
    snprintf(name, sizeof name, "%s%s_m%dn%dk%d_%s_%s_%s", i->kind, i->sparse ? "_SP" : "", i->m, i->n, i->k,
             tb_type_name(i->a), tb_type_name(i->b), tb_type_name(i->sum));
    tb_register_probe_tests(name, matches_closed_form, matches_gpu, i);
  }
}
