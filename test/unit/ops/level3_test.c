/* Interleaved complex products and the level-3 routines: the public call, the names, split complex f32, and
 * mutants. The cases of level3.cases check the results. */
#include "base/arithmetic.h"
#include "common/shell.h"
#include "config/instructions.h"
#include "dispatch/choose.h"
#include "ops/level3/level3.h"
#include "unit/api/fixture.h"
#include "unit/mutants/kernel_mutant.h"

#include <string.h>
#include <tilebed/level3.h>

/* ---- The call ---- */

TEST(Level3, updates_one_triangle) {
  fixture f = start("sim");
  tilebed_level3_problem p = {TILEBED_SYRK,  .n = SIDE,     .k = SIDE,
                              .a.data = f.b, .d.data = f.d, .triangle = TILEBED_UPPER};
  ASSERT_OK(tilebed_level3(f.handle, &p));
  for (int i = 0; i < AREA; i++) EXPECT_EQ(f.d[i], i / SIDE <= i % SIDE ? 4 * SIDE : UNTOUCHED);
  finish(&f);
}

TEST(Level3, multiplies_by_a_triangle_in_place) {
  fixture f = start("sim");
  const tilebed_level3_problem p = {
      TILEBED_TRMM, .m = SIDE, .n = SIDE, .a.data = f.a, .b.data = f.b, .d.data = f.b, .side = TILEBED_RIGHT};
  tilebed_plan *plan;
  ASSERT_OK(tilebed_level3_plan_create(f.handle, &p, &plan));
  EXPECT_CONTAINS(tilebed_plan_describe(plan).reason, "B is copied first");
  ASSERT_OK(tilebed_plan_run(plan, NULL));
  for (int i = 0; i < AREA; i++) EXPECT_EQ(f.b[i], 2 * (SIDE - i % SIDE));
  tilebed_plan_destroy(plan);
  finish(&f);
}

TEST(Level3, an_array_of_pointers_need_not_be_aligned_as_its_matrices_are) {
  fixture f = start("sim");
  char *pointers = (char *)f.spare + sizeof(void *);
  const tilebed_level3_problem p = {TILEBED_GEMM,
                                    TILEBED_F64,
                                    true,
                                    1,
                                    1,
                                    1,
                                    .a.data = pointers,
                                    .b.data = pointers,
                                    .d.data = pointers,
                                    .batch = {TILEBED_ARRAY, 1, NULL}};
  EXPECT_OK(tb_level3_make_args(&p, &(tb_op_args){0}));
  finish(&f);
}

TEST(Level3, names_the_field_that_is_wrong) {
  fixture f = start("sim");
  const tilebed_complex i = {0, 1};
  const tilebed_level3_input a = {.data = f.a}, b = {.data = f.b};
  const tilebed_level3_output d = {.data = f.d};
  const struct {
    tilebed_level3_problem problem;
    const char *message;
  } cases[] = {
      {{(tilebed_routine)8, .n = 4}, "routine is 8"},
      {{TILEBED_SYRK, TILEBED_F16, .n = 4}, "type is f16"},
      {{TILEBED_SYRK, .m = 3, .n = 4}, "m must be 0 or n"},
      {{TILEBED_SYRK, .n = 4, .k = 4, .a = a, .b = b, .d = d}, "Syrk has no B"},
      {{TILEBED_SYRK, .n = 4, .k = 4, .a = a, .d = d, .alpha = &i}, "alpha must be real"},
      {{TILEBED_HERK, .is_complex = true, .n = 4, .k = 4, .a = a, .d = d, .beta = &i}, "beta must be real"},
      {{TILEBED_SYRK, .n = 4, .side = TILEBED_RIGHT}, "has no side"},
      {{TILEBED_SYR2K, .n = 4, .k = 4, .a = a, .b = {f.b, TILEBED_COLUMN_MAJOR, false, 0, 0}, .d = d},
       "b.layout"},
      {{TILEBED_SYMM, .m = 4, .n = 2, .k = 2}, "k must be 0 or m"},
      {{TILEBED_SYMM, .m = 4, .n = 4, .unit_diagonal = true}, "only for Trmm"},
      {{TILEBED_SYMM, .m = 4, .n = 4, .batch = {TILEBED_ARRAY, 1, NULL}}, "takes no pointer arrays"},
      {{TILEBED_SYMM, .m = 4, .n = 4, .a = a, .b.data = f.d, .d = d}, "d.data overlaps b.data"},
      {{TILEBED_HEMM, .is_complex = true, .m = 4, .n = 4, .a.conjugate = true}, "a.conjugate"},
      {{TILEBED_TRMM, .m = 4, .n = 4, .a = a, .b = {f.d, .ld = 5}, .d = d}, "the same layout, ld"},
      {{TILEBED_GEMM, .is_complex = true, 2, 2, 2, {.data = f.a + 1}, b, .d = d}, "multiple of 8 bytes"},
      /* A real B of this size would end where D starts. */
      {{TILEBED_GEMM, .is_complex = true, 1, SIDE, SIDE, a, b, .d = d}, "d.data overlaps b.data"}};
  for (size_t at = 0; at < TB_COUNT(cases); at++)
    EXPECT_ERROR(tilebed_level3(f.handle, &cases[at].problem), TILEBED_INVALID_ARGUMENT, cases[at].message);
  EXPECT_ERROR(tilebed_level3(f.handle, NULL), TILEBED_INVALID_ARGUMENT, "problem is NULL");
  expect_all(f.d, UNTOUCHED);
  finish(&f);
}

TEST(Level3, has_a_kernel_for_every_routine_on_every_architecture) {
  static const int archs[] = {70, 75, 80, 86, 89, 90, 100, 120};
  static const tilebed_type types[] = {TILEBED_F32, TILEBED_F64, TILEBED_TF32};
  char *far = (char *)(INT64_C(1) << 40);
  for (unsigned i = 0; i < TB_COUNT(archs) * TB_COUNT(types) << 7; i++) {
    const tilebed_routine routine = i % 8;
    const tilebed_layout a = i >> 3 & 1, b = tb_is_rank_update(routine) ? a : i >> 4 & 1, d = i >> 5 & 1;
    const tilebed_level3_problem p = {routine,
                                      types[(i >> 7) % 3],
                                      i >> 6 & 1,
                                      300,
                                      300,
                                      300,
                                      .a = {far, a, .ld = 0},
                                      .b = {tb_is_rank_k(routine) ? NULL : far, b, .ld = 0},
                                      .d = {far + (1 << 30), d, .ld = 0}};
    const int arch = archs[(i >> 7) / 3];
    const tb_device_info device = {.arch = arch,
                                   .multiprocessors = 80,
                                   TB_H100_RATES,
                                   .l2_bytes = 1 << 22,
                                   .shared_bytes_per_block = tb_arch_shared_bytes(arch > 90 ? 89 : arch)};
    tb_op_args args;
    ASSERT_OK(tb_level3_make_args(&p, &args));
    const tb_problem_key key = tb_key_of(&args);
    ASSERT_OK(tb_choose(&key, NULL, &device, NULL, &(tb_winner){0}));
  }
}

/* ---- Names ---- */

TEST(Level3, reads_cutlass_names) {
  static const char *const cases[][2] = {
      {"SM80_Device_GemmUniversal_cf64n_cf64h_cf64n_tensor_op_f64_gaussian.64x64x32_32x32x32",
       "SM80_Device_Gemm_cf64n_cf64h_cf64n_tensor_op_f64_64x64x32_32x32x32"},
      {"SM80_Device_Gemm_cf32n_cf32t_cf32t_tensor_op_tf32_f32.32x32x16_16x16x16",
       "SM80_Device_Gemm_ctf32n_ctf32t_cf32t_tensor_op_f32_32x32x16_16x16x16"},
      {"SM80_Device_Her2KGrouped_cf64h_cf64n_u_tensor_op_f64.32x64x16_32x32x16",
       "SM80_Device_Her2kGrouped_cf64h_cf64n_tensor_op_f64_32x64x16_32x32x16"},
      {"SM80_Device_Hemm_cf64h_cf64n_ls_l_tensor_op_f64.32x32x16_16x16x16",
       "SM80_Device_Hemm_cf64n_cf64n_cf64n_tensor_op_f64_32x32x16_16x16x16"},
      {"SM80_Device_Trmm_f64t_f64t_f64n_rs_l_nu_tensor_op_f64.64x128x16_32x64x16",
       "SM80_Device_Trmm_f64n_f64n_f64t_tensor_op_f64_128x64x16_64x32x16"},
      {"SM80_Device_Syrk_f32n_f32t_u_tensor_op_fast_f32.256x128x32_64x64x32",
       "SM80_Device_Syrk_f32n_f32t_simt_f32_256x128x32_64x64x1"}};
  tb_config config;
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    char name[TB_NAME_BYTES];
    ASSERT_OK(tb_config_parse(cases[i][0], &config));
    tb_config_name(&config, name);
    EXPECT_STREQ(name, cases[i][1]);
  }
  EXPECT_ERROR(tb_config_parse("SM80_Device_Herk_f64n_f64n_l_tensor_op_f64_32x32x16", &config),
               TILEBED_INVALID_ARGUMENT, "takes complex types");
  EXPECT_ERROR(tb_config_parse("SM80_Device_Syrk_f64n_f64n_tensor_op_f64_48x32x16", &config),
               TILEBED_INVALID_ARGUMENT, "a multiple of the other");
}

/* ---- Split complex f32, whose problems are larger than a sweep's ---- */

static void check_split(const char *device, int64_t m, int64_t n, int64_t k, const char *fields) {
  tilebed_handle *handle;
  tilebed_plan *plan;
  if (tilebed_create(&handle, &(tilebed_options){.device = device}) == TILEBED_NO_DEVICE)
    SKIP("%s", tilebed_last_error());
  char *never_read = (char *)(INT64_C(1) << 40);
  const tilebed_level3_problem p = {TILEBED_GEMM,
                                    .is_complex = true,
                                    m,
                                    n,
                                    k,
                                    .a.data = never_read,
                                    .b.data = never_read,
                                    .d.data = never_read + (1 << 30),
                                    .math = TILEBED_MATH_SPLIT};
  ASSERT_OK(tilebed_level3_plan_create(handle, &p, &plan));
  const bool splits = strstr(tilebed_plan_describe(plan).reason, "as a real product");
  tilebed_plan_destroy(plan);
  tilebed_destroy(handle);
  if (!splits && strcmp(device, "gpu") == 0) SKIP("this GPU does not split f32");
  EXPECT(splits);
  EXPECT_EXIT(
      tb_shell(
          TILEBED
          "check --dispatcher --device %s --replay operation=complex,types=f32,math=split,m=%d,n=%d,k=%d,%s",
          device, (int)m, (int)n, (int)k, fields),
      0, "1 passed");
}

TEST(Level3, splits_complex_f32) {
  check_split("sim:90", 515, 509, 520,
              "layouts=ntt,conjugate_a=1,data=uniform,alpha_i=0.3,beta=0.5,beta_i=-2,d.pad=3");
}

TEST(Level3OnGpu, splits_complex_f32) {
  static const char *const variants[] = {
      "layouts=ttt,data=uniform,beta=1,workspace=1",
      "layouts=tnt,data=positive,conjugate_b=1,alpha_i=2,a.offset=1,graph=1",
      "layouts=nnn,data=spread,conjugate_a=1,conjugate_b=1,b.pad=1",
      "layouts=tnn,data=special,conjugate_a=1,beta=2,beta_i=1,separate_c=1"};
  for (size_t i = 0; i < TB_COUNT(variants); i++) check_split("gpu", 1030, 1100, 520, variants[i]);
}

/* ---- Mutants ---- */

#define GEMM "SM90_Device_Gemm_cf32n_cf32h_cf32t_tensor_op_f32_32x32x16_16x16x8"
#define SYRK "SM90_Device_Syrk_f64n_f64t_tensor_op_f64_32x64x16_32x32x16"
#define HER2K "SM90_Device_Her2k_cf64c_cf64n_tensor_op_f64_32x32x16_16x16x16"
#define HEMM "SM90_Device_Hemm_cf64n_cf64n_tensor_op_f64_32x32x16_16x16x16"
#define TRMM "SM90_Device_Trmm_f64n_f64t_f64t_tensor_op_f64_32x32x16_16x16x16"

static const tb_kernel_mutant kernel_mutants[] = {
    {"imaginary_alpha_taken_for_zero", "exact", GEMM, "scheduler/scheduler.h",
     "(!INTERLEAVED_COMPLEX || scalar_value(&own.alpha_i) == 0)", "true"},
    {"imaginary_plane_not_reduced", "exact", GEMM, "epilogue/on_chip_reduction.h", "ACCESSES = PLANES *",
     "ACCESSES ="},
    {"other_triangle_written", "exact", SYRK, "epilogue/fragment.h", "c.triangle * off_diagonal(c, s) >= 0",
     "c.triangle * off_diagonal(c, s) >= -1"},
    {"triangle_folded_wrongly", "unwritten", SYRK, "scheduler/triangle.h", "- (squares & 1)", ""},
    {"hermitian_diagonal_left_complex", "poison", HER2K, "epilogue/complex.h",
     "values[value_index(i, 1)] = 0;", ";"},
    {"second_alpha_not_conjugated", "exact", HER2K, "epilogue/output_tile.h", "to->alpha_i = -to->alpha_i;",
     ";"},
    {"other_triangle_read", "poison", HEMM, "multistage/structured.h", "is_stored_tile(s, s->k);",
     "!is_mirrored;"},
    {"hermitian_diagonal_read_whole", "poison", HEMM, "multistage/structured.h", "valid /= 2;", ";"},
    {"mirrored_elements_not_conjugated", "exact", HEMM, "multistage/structured.h", "& 0x80000000u;", "& 0;"},
    {"unit_diagonal_read", "poison", TRMM, "multistage/structured.h", "is_unit && strided == contiguous",
     "false"},
    {"paired_rows_overlap", "unwritten", TRMM, "scheduler/triangle.h", "rows - 1 - (turn - half)",
     "rows - 1"},
    {"mirrored_tile_read_untransposed", "exact", HEMM, "multistage/gemm.c", "k += TILE_K;", ";"},
    {"triangle_cut_short", "exact", TRMM, "scheduler/triangle.h", "tiles_across(row + tile_m, tile_k)",
     "tiles_across(row + 1, tile_k)"},
};

TEST_GENERATOR(level3_mutants) { tb_register_kernel_mutants(kernel_mutants, TB_COUNT(kernel_mutants)); }
