/* Sweeps, problems as text, and subjects' declarations. No GEMM runs here. */
#include "api/handle.h"
#include "common/random.h"
#include "common/shim.h"
#include "testbed/core/geometry.h"
#include "testbed/sweep/sweep.h"

#include <string.h>

static tilebed_status refuse(const tilebed_problem *args, void *context) {
  (void)args, (void)context;
  return TILEBED_UNSUPPORTED;
}

static const tilebed_subject blas = {.version = TILEBED_SUBJECT_VERSION, .run = refuse};

/* The problem is inside the subject's domain, and its text gives it back. */
static void expect_sound(const tb_subject *subject, const tb_problem *problem) {
  char text[TB_PROBLEM_TEXT_BYTES], again[TB_PROBLEM_TEXT_BYTES];
  tb_problem parsed;
  tb_problem_format(problem, text);
  ASSERT_THAT(tb_problem_parse(subject, text, &parsed) == TILEBED_OK, "%s: %s", text, tilebed_last_error());
  tb_problem_format(&parsed, again);
  EXPECT_STREQ(again, text);
  EXPECT(memcmp(&parsed.types, &problem->types, sizeof parsed.types) == 0);
  EXPECT(strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789=,.:_+-") == strlen(text));
}

static void expect_sound_sweep(const tb_subject *subject, tb_level level, uint64_t seed, int64_t step) {
  for (int64_t i = 0; i < tb_sweep_length(subject, level) + tb_ladder_of(subject, level).steps; i += step) {
    const tb_problem problem = tb_sweep_problem(subject, level, seed, i);
    expect_sound(subject, &problem);
  }
}

TEST(Sweep, stays_inside_any_declared_domain) {
  static const int32_t multiples[] = {0, 0, 3, 8, 128, 2048}, alignments[] = {0, 0, 2, 16, 256},
                       tiles[] = {0, 1, 48, 256};
  static const int64_t limits[] = {0, 0, INT32_MAX, 65535, 9000};
  static const tilebed_type types[] = {TILEBED_F32, TILEBED_F64, TILEBED_F16,
                                       TILEBED_U8,  TILEBED_S32, TILEBED_E4M3};
  tb_random random = tb_random_from(1, 0);
  for (uint64_t round = 0; round < 120; round++) {
    tb_device device = {.info = {.simulated = round % 3 == 1}};
    tilebed_subject declared = blas;
    declared.cuda = round % 3 != 0;
    declared.a = TB_RANDOM_PICK(&random, types);
    declared.layouts = (uint32_t)tb_random_between(&random, 0, 255);
    declared.limits = (uint32_t)tb_random_between(&random, 0, 65535);
    declared.limits &= (uint32_t)tb_random_between(&random, 0, 65535);
    declared.features = (uint32_t)tb_random_between(&random, 0, 1023);
    declared.m_multiple = TB_RANDOM_PICK(&random, multiples);
    declared.n_multiple = TB_RANDOM_PICK(&random, multiples);
    declared.k_multiple = TB_RANDOM_PICK(&random, multiples);
    declared.alignment = TB_RANDOM_PICK(&random, alignments);
    declared.max_size = TB_RANDOM_PICK(&random, limits);
    declared.tile_m = TB_RANDOM_PICK(&random, tiles);
    declared.tile_k = TB_RANDOM_PICK(&random, tiles);
    tb_subject subject;
    ASSERT_OK(tb_subject_foreign(&declared, &device, &subject));
    expect_sound_sweep(&subject, round % 2 ? TB_GATE : TB_FULL, round, declared.cuda ? 1 : 23);
  }
}

/* What a problem has of each factor, as a number below 16. */
enum { SIZE, REMAINDER, LAYOUTS, SCALARS, DATA, BATCHING, FEATURE, FACTORS };

static int scalar_class(double x) { return x == 0 ? 0 : x == 1 ? 1 : x == -1 ? 2 : 3; }

static void classify(const tb_problem *p, int values[FACTORS]) {
  const double products = (double)p->m * (double)p->n * (double)p->k;
  values[SIZE] = products > 0x1p28 ? 3 : products >= 0x1p27 ? 2 : products > 0x1p24 ? 1 : 0;
  values[REMAINDER] = (p->m | p->n | p->k) % 64 == 0 ? 8 : (int)(p->m % 2 + p->n % 2 * 2 + p->k % 2 * 4);
  values[LAYOUTS] = (int)(p->a_layout * 4 + p->b_layout * 2 + p->d_layout);
  values[SCALARS] = p->beta == 0 ? p->alpha != 1 : p->beta == 1 ? 1 + scalar_class(p->alpha) : 5;
  values[DATA] = (int)p->data;
  values[BATCHING] = (int)p->batching;
  values[FEATURE] = p->bias ? 1 : p->scale_a ? 2 : p->activation ? 3 : 0;
}

/* Some pairs cannot be had: a size with the
 * remainders that it rules out, and scaled or subnormal data with a bias or a scale. */
static void expect_pairs_met(const tb_subject *subject, uint64_t seed, int64_t first, int64_t count,
                             bool large) {
  static const int levels[FACTORS] = {4, 9, 8, 6, TB_DATA_KINDS, 4, 4};
  bool met[FACTORS][16][FACTORS][16] = {0};
  for (int64_t i = first; i < first + count; i++) {
    const tb_problem problem = tb_sweep_problem(subject, TB_GATE, seed, i);
    int values[FACTORS];
    classify(&problem, values);
    for (int x = 0; x < FACTORS * FACTORS; x++)
      met[x / FACTORS][values[x / FACTORS]][x % FACTORS][values[x % FACTORS]] = true;
  }
  for (int x = large ? SIZE : LAYOUTS; x < FACTORS; x++)
    for (int y = x + 1; y < FACTORS; y++)
      for (int i = 0; i < levels[x] * levels[y]; i++) {
        const int u = i / levels[y], v = i % levels[y];
        const bool exponents = (x == DATA && (u == TB_DATA_SCALED || u == TB_DATA_SUBNORMAL));
        if ((x == SIZE && y == REMAINDER) || (exponents && y == FEATURE && (v == 1 || v == 2))) continue;
        ASSERT_THAT(met[x][u][y][v], "seed %d never meets value %d of factor %d with %d of %d", (int)seed, u,
                    x, v, y);
      }
}

TEST(Sweep, meets_every_pair_at_every_seed) {
  tilebed_subject declared = blas;
  declared.features = 2 * TILEBED_HAS_THREAD_SAFETY - 1;
  declared.cuda = true;
  tb_subject subject;
  ASSERT_OK(tb_subject_foreign(&declared, &(tb_device){.info.arch = 90}, &subject));
  const int64_t length = tb_sweep_length(&subject, TB_GATE);
  for (uint64_t seed = 0; seed < 100; seed++) {
    expect_pairs_met(&subject, seed, 1, 195, false);
    expect_pairs_met(&subject, seed, length, tb_ladder_of(&subject, TB_GATE).required, true);
  }
}

TEST(Sweep, reaches_the_edges_of_a_declared_domain) {
  tilebed_subject declared = blas;
  declared.layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR);
  declared.limits = TILEBED_ONLY_PACKED;
  declared.features = TILEBED_HAS_STRIDED;
  declared.alignment = 16;
  declared.max_size = 64;
  tb_subject subject;
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
  unsigned reached = 0;
  for (int64_t i = 0; i < tb_sweep_length(&subject, TB_QUICK); i++) {
    const tb_problem p = tb_sweep_problem(&subject, TB_QUICK, 1, i);
    const bool edges[] = {p.m % 4 == 1, p.m % 4 == 2, p.m % 4 == 3,         p.m == 64,
                          p.n == 64,    p.k == 64,    p.place[TB_A].gap > 0};
    for (size_t edge = 0; edge < TB_COUNT(edges); edge++) reached |= (unsigned)edges[edge] << edge;
  }
  EXPECT_EQ(reached, 0x7f);
}

/* A sweep asks a device for nothing but its description, so the simulator's can stand in for a GPU. */
static tb_subject own_subject(tilebed_handle *handle, const char *name, tb_device *device) {
  tb_subject subject;
  tb_config config;
  if (name) {
    ASSERT_OK(tb_config_parse(name, &config));
    tb_subject_kernel(handle, &config, &subject);
  } else {
    tb_subject_dispatcher(handle, &subject);
  }
  subject.device = device;
  return subject;
}

#define HOPPER "SM90_Device_Gemm_bf16t_bf16n_bf16t_tensor_op_gmma_f32_128x256x64"

TEST(Sweep, of_our_own_subjects_is_sound) {
  static const char *const names[] = {NULL, HOPPER,
                                      "SM80_Device_GemmBatched_s8t_s8n_s32n_tensor_op_s32_128x64x64",
                                      "SM80_Device_GemmArray_f64n_f64t_f64t_simt_f64_64x64x8",
                                      "SM80_Device_GemmGrouped_f16n_f16t_f16t_tensor_op_f16_128x128x32"};
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  for (size_t i = 0; i < 2 * TB_COUNT(names); i++) {
    tb_device device = {.info = {.simulated = i % 2}};
    const tb_subject subject = own_subject(handle, names[i / 2], &device);
    for (tb_level level = TB_QUICK; level <= TB_FULL; level++) expect_sound_sweep(&subject, level, i, 1);
    EXPECT(tb_sweep_length(&subject, TB_GATE) >= 300);
  }
  tilebed_destroy(handle);
}

static bool takes_bulk_stores(const tb_problem *t) {
  bool aligned = t->n % 8 == 0;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    aligned &=
        operand == TB_C || (tb_storage_of(t, operand).ld % 8 == 0 && t->place[operand].offset % 8 == 0);
  return aligned && t->alpha != 0 && t->beta == 0 && !t->bias && !t->scale_a && !t->scale_b && !t->activation;
}

TEST(Sweep, even_quick_reaches_every_path_of_a_kernel) {
  tilebed_handle *handle;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  const tb_subject subject = own_subject(handle, HOPPER, tb_handle_device(handle));
  for (uint64_t seed = 0; seed < 200; seed++) {
    unsigned reached = 0, all = 0;
    for (int64_t i = 0; i < tb_sweep_length(&subject, TB_QUICK); i++) {
      const tb_problem t = tb_sweep_problem(&subject, TB_QUICK, seed, i);
      const bool paths[] = {t.k == 0,
                            t.alpha == 0,
                            t.m == 0 || t.n == 0 || (t.batching && !t.count),
                            t.beta != 0,
                            takes_bulk_stores(&t) && t.m > 128 && t.n > 256,
                            tb_divide_up(t.m, 128) * tb_divide_up(t.n, 256) > 4,
                            t.k > 64 * subject.declared.stages,
                            t.split_k == 2,
                            t.split_k > 8,
                            t.stream_k,
                            t.count > 4,
                            t.bias == TILEBED_PER_ROW,
                            t.bias == TILEBED_PER_COLUMN,
                            t.activation == TILEBED_RELU,
                            t.activation == TILEBED_GELU,
                            t.activation == TILEBED_SILU,
                            t.activation == TILEBED_GELU_TANH,
                            t.device_scalars,
                            t.data == TB_DATA_UNIFORM,
                            tb_storage_of(&t, TB_D).span > INT64_C(1) << 32};
      for (size_t path = 0; path < TB_COUNT(paths); path++) reached |= (unsigned)paths[path] << path;
      all = (1u << TB_COUNT(paths)) - 1;
    }
    ASSERT_THAT(reached == all, "seed %d misses paths %#x", (int)seed, all & ~reached);
  }
  tilebed_destroy(handle);
}

TEST(Problem, text_is_read_as_people_type_it) {
  tb_subject subject;
  tb_problem problem;
  ASSERT_OK(tb_subject_foreign(&blas, NULL, &subject));
  ASSERT_OK(
      tb_problem_parse(&subject, " M=3, n=4 k=5,Layouts=NTn,beta=-0.25,a.pad=2,data=Ramp\r\n", &problem));
  EXPECT(problem.m == 3 && problem.n == 4 && problem.k == 5 && problem.alpha == 1 && problem.beta == -0.25);
  EXPECT(problem.a_layout == TILEBED_COLUMN_MAJOR && problem.b_layout == TILEBED_ROW_MAJOR);
  EXPECT(problem.data == TB_DATA_RAMP && tb_storage_of(&problem, TB_A).ld == 5);
}

TEST(Problem, bad_text_is_refused_with_its_cause) {
  static const char *const cases[][2] = {
      {"", "needs m, n and k"},
      {"m=1,n=1,k", "field=value"},
      {"m=1,n=1,k=-1", "k is \"-1\""},
      {"m=1,n=1,k=99999999999999999999", "whole number"},
      {"m=1,n=1,k=1,lda=4", "no field \"lda\""},
      {"m=1,n=1,k=1,data=normal", "one of integers, ones"},
      {"m=1,n=1,k=1,layouts=nt", "n or t"},
      {"m=1,n=1,k=1,types=f31", "A:B:D"},
      {"m=1,n=1,k=1,types=f64", "does not take these types"},
      {"m=1,n=1,k=1,bias=row", "does not take a bias"},
      {"m=1,n=1,k=1,alpha=inf", "alpha and beta"},
      {"m=1,n=1,k=1,count=2", "needs a batching"},
      {"m=1,n=1,k=1,alpha=0.3,data=subnormal", "whole alpha"},
      {"m=2,n=3,k=4,b_is_a=1", "b_is_a"},
      {"m=90000,n=90000,k=1", "the host checks up to"},
      {"m=9223372036854775807,n=9223372036854775807,k=1", "2^35 elements"},
      {"m=9,n=1,k=1,a.pad=9223372036854775807", "spans more"},
      {"m=9,n=1,k=1,a.align=9223372036854775807", "a.align"},
  };
  tb_subject subject;
  tb_problem problem;
  ASSERT_OK(tb_subject_foreign(&blas, NULL, &subject));
  for (size_t i = 0; i < TB_COUNT(cases); i++)
    EXPECT_ERROR(tb_problem_parse(&subject, cases[i][0], &problem), TILEBED_INVALID_ARGUMENT, cases[i][1]);
}

TEST(Subject, an_unsound_declaration_is_refused_with_its_field) {
  enum { VERSION = TILEBED_SUBJECT_VERSION };
  const struct {
    tilebed_subject declared;
    const char *cause;
  } cases[] = {
      {{.run = refuse}, "version is 0"},
      {{.version = VERSION}, "run is NULL"},
      {{VERSION, .run = refuse, .a = (tilebed_type)77}, "a is 77"},
      {{VERSION, .run = refuse, .b = TILEBED_S8}, "b.type is s8"},
      {{VERSION, .run = refuse, .k_multiple = -8}, "k_multiple is -8"},
      {{VERSION, .run = refuse, .alignment = 24}, "power of two"},
      {{VERSION, .run = refuse, .m_multiple = 64, .max_size = 32}, "max_size is 32"},
  };
  tb_subject subject;
  for (size_t i = 0; i < TB_COUNT(cases); i++)
    EXPECT_ERROR(tb_subject_foreign(&cases[i].declared, NULL, &subject), TILEBED_INVALID_ARGUMENT,
                 cases[i].cause);
}
