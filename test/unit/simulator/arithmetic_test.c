/* One thread's arithmetic, through our wrappers: against known values, and against a GPU. */
#include "common/random.h"
#include "common/shim.h"
#include "unit/simulator/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 256, BLOCKS = 64, COUNT = THREADS * BLOCKS };

static arithmetic_inputs inputs[COUNT];

static const struct {
  float value;
  u16 f16, bf16;
  s32 s32;
} roundings[] = {
    {0x1.002p0f, 0x3c00, 0x3f80, 1}, /* f16 ties go to even, */
    {0x1.006p0f, 0x3c02, 0x3f80, 1},
    {0x1.01p0f, 0x3c04, 0x3f80, 1}, /* as do bf16 ties */
    {0x1.03p0f, 0x3c0c, 0x3f82, 1},
    {2.5f, 0x4100, 0x4020, 2}, /* and integer ones */
    {-3.5f, 0xc300, 0xc060, -4},
    {0x1p-25f, 0x0000, 0x3300, 0},
    {0x1.8p-24f, 0x0002, 0x33c0, 0},
    {0x1.ffep-15f, 0x0400, 0x3880, 0},
    {-0x1p-133f, 0x8000, 0x8001, 0},
    {65519, 0x7bff, 0x4780, 65519},
    {65520, 0x7c00, 0x4780, 65520},
    {0x1p31f, 0x7c00, 0x4f00, INT32_MAX},
    {-0x1.fffffep127f, 0xfc00, 0xff80, INT32_MIN},
    {INFINITY, 0x7c00, 0x7f80, INT32_MAX},
    {NAN, 0x7fff, 0x7fff, 0},
};

static const arithmetic_inputs known = {{0x3c01ff02, 0x3c01fe03, 0xbc020000, 0x7140},
                                        {1 + 0x1p-30, 1 - 0x1p-30, -1}};

/* Half have any bits. The rest lie around f16's range, with low bits cleared so that many are ties. */
static u32 random_word(tb_random *random) {
  const u32 bits = (u32)tb_random_bits(random), exponent = (u32)tb_random_between(random, 100, 160);
  return tb_random_chance(random, 50)
             ? bits
             : (bits & 0x807fffff & ~0u << tb_random_between(random, 0, 20)) | exponent << 23;
}

static tb_probe probe_of(const char *name, size_t result_bytes) {
  tb_random random = tb_random_from(2, 0);
  for (int i = 0; i < COUNT; i++) {
    for (int j = 0; j < 4; j++) inputs[i].words[j] = random_word(&random);
    for (int j = 0; j < 3; j++) inputs[i].wide[j] = (double)(int64_t)tb_random_bits(&random) * 0x1p-60;
  }
  for (size_t i = 0; i < TB_COUNT(roundings); i++)
    memcpy(inputs[i].words, &roundings[i].value, sizeof(float));
  inputs[COUNT - 1] = known;
  return (tb_probe){.file = "arithmetic.c",
                    .name = name,
                    .threads = THREADS,
                    .blocks = BLOCKS,
                    .input = inputs,
                    .input_bytes = sizeof inputs,
                    .output_bytes = COUNT * result_bytes};
}

static void exact_on_simulator(const void *context) {
  const tb_probe probe = probe_of(context, sizeof(exact_results));
  exact_results *results = tb_probe_simulate(&probe);
  for (size_t i = 0; i < TB_COUNT(roundings); i++) {
    EXPECT_EQ(results[i].pack_f16 & 0xffff, roundings[i].f16);
    EXPECT_EQ(results[i].pack_bf16 & 0xffff, roundings[i].bf16);
    EXPECT_EQ(results[i].round_to_s32, roundings[i].s32);
  }
  const exact_results last = results[COUNT - 1];
  EXPECT(last.fma_f64 == -0x1p-60);
  EXPECT(last.f16_to_f32 == 0x1.004p0f);
  EXPECT_EQ(last.fma_f16, 0x0010); /* (1 + 2^-10)^2 - (1 + 2^-9), which a rounded product would lose */
  EXPECT_EQ(last.prmt, 0x3cff0302);
  const s32 common = (s32)known.words[2] + 60 * 60 + 1 + 2 * 3;
  const s32 differing[] = {255 * 254, 255 * -2, -1 * 254, -1 * -2};
  for (int i = 0; i < 4; i++) EXPECT_EQ(last.dp4a[i], common + differing[i]);
  free(results);
}

static void exact_on_gpu(const void *context) {
  const tb_probe probe = probe_of(context, sizeof(exact_results));
  tb_expect_gpu_agrees(&probe);
}

static bool is_near(double actual, double expected, double unit) {
  return fabs(actual - expected) <= 4 * unit * fabs(expected);
}

/* These promise a few units in the last place, so both sides are held to the true values. */
static void expect_true_values(approximate_results *results) {
  int wrong = 0;
  for (int i = 0; i < COUNT; i++) {
    const double x = inputs[i].wide[0], narrow = (float)x;
    const approximate_results r = results[i];
    wrong += !is_near(r.exp_f32, exp(narrow), 0x1p-23) || !is_near(r.erf_f32, erf(narrow), 0x1p-23) ||
             !is_near(r.divide_f32, narrow / (float)inputs[i].wide[1], 0x1p-23) ||
             !is_near(r.exp_f64, exp(x), 0x1p-52) || !is_near(r.erf_f64, erf(x), 0x1p-52);
  }
  EXPECT_EQ(wrong, 0);
  free(results);
}

static void approximate_on_simulator(const void *context) {
  const tb_probe probe = probe_of(context, sizeof(approximate_results));
  expect_true_values(tb_probe_simulate(&probe));
}

static void approximate_on_gpu(const void *context) {
  const tb_probe probe = probe_of(context, sizeof(approximate_results));
  expect_true_values(tb_probe_on_gpu(&probe));
}

TEST_GENERATOR(probe_arithmetic) {
  tb_register_probe_tests("exact_arithmetic", exact_on_simulator, exact_on_gpu, "exact");
  tb_register_probe_tests("approximate_arithmetic", approximate_on_simulator, approximate_on_gpu,
                          "approximate");
}
