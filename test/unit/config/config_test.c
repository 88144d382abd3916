/* Names, the rules on configurations, and the catalogue. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "config/rules.h"
#include "dispatch/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SGEMM "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_"
#define HOPPER "SM90_Device_Gemm_f16t_f16n_f16t_tensor_op_gmma_f32_"

static tb_config parsed(const char *name) {
  tb_config config;
  ASSERT_OK(tb_config_parse(name, &config));
  return config;
}

static void expect_round_trip(const tb_config *config) {
  char name[TB_NAME_BYTES];
  tb_config_name(config, name);
  const tb_config again = parsed(name);
  EXPECT_THAT(memcmp(&again, config, sizeof again) == 0, "%s parses to another configuration", name);
}

TEST(Config, reads_every_part_of_a_name) {
  const tb_config c =
      parsed("SM90_Device_GemmArray_f64t_f64n_f32n_tensor_op_f64_128x64x16_32x64x8_16x8x4_stages5");
  EXPECT(c.arch == 90 && c.batching == TILEBED_ARRAY && c.kind == TB_MMA && c.stages == 5);
  EXPECT(c.types.a == TILEBED_F64 && c.types.d == TILEBED_F32 && c.types.accumulator == TILEBED_F64);
  EXPECT(c.a_layout == TILEBED_ROW_MAJOR && c.b_layout == TILEBED_COLUMN_MAJOR &&
         c.d_layout == TILEBED_COLUMN_MAJOR);
  EXPECT(tb_same_shape(c.tile, (tb_shape){128, 64, 16}) && tb_same_shape(c.warp, (tb_shape){32, 64, 8}));
  EXPECT(tb_same_shape(c.instruction, (tb_shape){16, 8, 4}));
  EXPECT(tb_same_shape(parsed(HOPPER "128x128x64_2x4x1").cluster, (tb_shape){2, 4, 1}));
}

TEST(Config, gives_the_main_cases_their_stages) {
  EXPECT_EQ(parsed(SGEMM "32x64x8_32x64x1").stages, 4);
  const char *const others[] = {SGEMM "64x64x8_32x64x1",   SGEMM "128x128x8_32x64x1",
                                SGEMM "64x128x8_32x64x1",  SGEMM "128x64x8_64x32x1",
                                SGEMM "128x128x8_64x64x1", SGEMM "128x256x8_64x64x1"};
  for (size_t i = 0; i < TB_COUNT(others); i++) EXPECT_EQ(parsed(others[i]).stages, 3);
}

TEST(Config, takes_other_spellings) {
  const char *const pairs[][2] = {
      {"sm80_device_gemm_F32N_F32T_F32T_SIMT_F32.128X128X8", SGEMM "128x128x8_64x64x1"},
      {"SM90_Device_Gemm_f16t_f16n_f16t_align8_tensor_op_gmma_f32_cooperative_epilogue.128x128x64",
       HOPPER "128x128x64_1x1x1"},
      {"SM90_Device_Gemm_f16t_f16n_f16t_tensor_op_gmma_rs_ws_f32.128x128x64_1x1x1_BiasF32_ReLU",
       HOPPER "128x128x64_1x1x1"},
      {"SM90_Device_Gemm_f16t_f16n_f16t_tensor_op_gmma_f32_ptr_array.128x128x64",
       "SM90_Device_GemmArray_f16t_f16n_f16t_tensor_op_gmma_f32_128x128x64_1x1x1"},
      {"SM89_Device_GemmUniversal_fe4m3t_fe5m2n_f32t_tensor_op_f32.64x64x64_32x32x64",
       "SM89_Device_Gemm_e4m3t_e5m2n_f32t_tensor_op_f32_64x64x64_32x32x64"},
      {"SM70_Device_GemmSplitK_f16n_f16t_f16t_tensor_op_f32.64x64x32_32x32x32_brief",
       "SM70_Device_Gemm_f16n_f16t_f16t_wmma_tensor_op_f32_64x64x32_32x32x32"},
      {"SM90_Device_Gemm_f8t_f8n_f32t_tensor_op_gmma_f32_ptr_array.64x64x128_2x2x1_fp8_fast_accum",
       "SM90_Device_GemmArray_e4m3t_e4m3n_f32t_tensor_op_gmma_f32_64x64x128_1x1x1"},
      {"SM70_Device_Gemm_f16n_f16n_f32t_volta_tensor_op_f32.64x64x32_32x32x32",
       "SM70_Device_Gemm_f16n_f16n_f32t_wmma_tensor_op_f32_64x64x32_32x32x32"}};
  for (size_t i = 0; i < TB_COUNT(pairs); i++) {
    const tb_config config = parsed(pairs[i][0]);
    char name[TB_NAME_BYTES];
    tb_config_name(&config, name);
    EXPECT_STREQ(name, pairs[i][1]);
  }
}

/* Returns the name that the latest error offered, which must itself be legal. */
static const char *expect_legal_suggestion(char name[TB_NAME_BYTES]) {
  const char *offer = strstr(tilebed_last_error(), "legal name is ");
  ASSERT_THAT(offer, "no name is offered in: %s", tilebed_last_error());
  snprintf(name, TB_NAME_BYTES, "%s", offer + strlen("legal name is "));
  parsed(name);
  return name;
}

TEST(Config, names_the_rule_and_the_nearest_legal_name) {
  const char *const cases[][3] = {
      {SGEMM "128x128x8_48x64x1", "must divide the block's tile", SGEMM "128x128x8_64x64x1"},
      {SGEMM "128x128x8_8x16x1", "128 warps", SGEMM "128x128x8_64x64x1"},
      {SGEMM "128x128x8_32x64x1_stages1", "2 to 32 stages", SGEMM "128x128x8_32x64x1"},
      {SGEMM "128x128x8_32x64x1_stages30", "shared memory", SGEMM "128x128x8_32x64x1"},
      {HOPPER "100x128x64_1x1x1", "64, 128, 192 or 256", HOPPER "128x128x64_1x1x1"},
      {HOPPER "128x128x64_8x4x1", "at most 16 blocks", HOPPER "128x128x64_1x1x1"},
      {"SM80_Device_Gemm_f16t_f16n_f16t_tensor_op_gmma_f32_128x128x64", "only SM90",
       HOPPER "128x128x64_1x1x1"},
      {"SM75_Device_Gemm_f32n_f32t_f32t_tensor_op_f32_64x64x16_32x32x16", "never means tf32",
       "SM80_Device_Gemm_f32n_f32t_f32t_tensor_op_f32_64x64x16_32x32x16"},
      {"SM80_Device_Gemm_f32n_f32t_f32t_simt_f16_64x64x8_32x32x1", "summed in f32", SGEMM "64x64x8_32x32x1"}};
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    tb_config config;
    char offered[TB_NAME_BYTES];
    EXPECT_ERROR(tb_config_parse(cases[i][0], &config), TILEBED_INVALID_ARGUMENT, cases[i][1]);
    EXPECT_STREQ(expect_legal_suggestion(offered), cases[i][2]);
  }
}

TEST(Config, says_where_a_name_stops_making_sense) {
  tb_config config;
  EXPECT_ERROR(tb_config_parse("", &config), TILEBED_INVALID_ARGUMENT, "an architecture");
  EXPECT_ERROR(tb_config_parse("SM80_Device_Gemm_f31n", &config), TILEBED_INVALID_ARGUMENT, "at \"f31n\"");
  EXPECT_ERROR(tb_config_parse(SGEMM "128x0x8", &config), TILEBED_INVALID_ARGUMENT, "expected a tile");
  EXPECT_ERROR(tb_config_parse(SGEMM "64x64x8_fast", &config), TILEBED_INVALID_ARGUMENT, "at \"fast\"");
  char endless[2 * TB_NAME_BYTES] = "";
  memset(endless, 'x', sizeof endless - 1);
  EXPECT_ERROR(tb_config_parse(endless, &config), TILEBED_INVALID_ARGUMENT, "at most 191 characters");
}

TEST(Config, calls_a_missing_feature_unsupported_and_offers_no_other_name) {
  const char *const cases[][2] = {
      {"SM90_Device_Gemm_f16t_s8n_f16t_tensor_op_gmma_f32.128x128x64_1x1x1", "different types"},
      {"SM100_Device_Gemm_f16t_f16n_f32t_tensor_op_f32.128x128x64", "Blackwell"}};
  for (size_t i = 0; i < TB_COUNT(cases); i++) {
    tb_config config;
    EXPECT_ERROR(tb_config_parse(cases[i][0], &config), TILEBED_UNSUPPORTED, cases[i][1]);
    EXPECT(!strstr(tilebed_last_error(), "legal name"));
  }
}

TEST(Config, lists_the_words_that_select_nothing) {
  char words[TB_NAME_BYTES];
  tb_config_ignored_words(HOPPER "128x128x64_2x1x1_stages4", words);
  EXPECT_STREQ(words, "");
  tb_config_ignored_words(
      "SM90_Device_Gemm_f8t_f8n_f32t_tensor_op_gmma_f32_ptr_array.64x64x128_2x2x1_fp8_fast_accum", words);
  EXPECT_STREQ(words, "the cluster, fp8_fast_accum");
}

TEST(Config, survives_damaged_names) {
  const char *const seeds[] = {
      SGEMM "128x128x8_32x64x1_stages4", HOPPER "128x256x64_2x1x1",
      "SM75_Device_GemmGrouped_s8n_u8t_s8n_wmma_tensor_op_s32_64x64x32_32x32x32_16x16x16"};
  const char letters[] = "0123456789012345678901234567890123456789xnt_.f\xff";
  unsigned state = 1;
  int legal = 0;
  for (int round = 0; round < 3000; round++) {
    char name[TB_NAME_BYTES];
    snprintf(name, sizeof name, "%s", seeds[round % 3]);
    for (int edits = 1 + rand_r(&state) % 3; edits > 0; edits--) {
      char *at = name + (size_t)rand_r(&state) % strlen(name);
      const int kind = rand_r(&state) % 4;
      if (kind == 0) memmove(at, at + 1, strlen(at));
      if (kind == 1) memmove(at + 1, at, strlen(at) + 1);
      if (kind > 0) *at = letters[(size_t)rand_r(&state) % strlen(letters)];
    }
    tb_config config;
    const tilebed_status status = tb_config_parse(name, &config);
    if (status == TILEBED_OK) {
      expect_round_trip(&config);
      legal++;
    } else if (status == TILEBED_UNSUPPORTED) {
      EXPECT_CONTAINS(tilebed_last_error(), "tilebed has no");
    } else {
      expect_legal_suggestion(name);
    }
  }
  EXPECT_THAT(legal > 20, "only %d damaged names were legal", legal);
}

static void expect_shipped(const char *name, void *count) {
  const tb_config config = parsed(name);
  EXPECT_THAT(tb_catalogue_contains(&config), "%s is listed but not contained", name);
  ++*(int *)count;
}

TEST(Catalogue, contains_what_it_lists_and_nothing_else) {
  int all = 0, cover = 0;
  tb_catalogue_visit(0, TB_CATALOGUE_ALL, expect_shipped, &all);
  tb_catalogue_visit(0, TB_CATALOGUE_COVER, expect_shipped, &cover);
  EXPECT_THAT(cover > 100 && all > 10 * cover, "the catalogue has %d kernels and its cover %d", all, cover);
  const tb_config odd = parsed(SGEMM "96x24x8_48x24x1");
  EXPECT(!tb_catalogue_contains(&odd));
}

TEST(Config, selects_the_pingpong_schedule_by_its_word_where_the_rules_allow) {
  const char *names[] = {"SM90_Device_Gemm_f16t_f16n_f16n_tensor_op_gmma_f32_tma_pingpong.128x128x64_2x1x1",
                         "SM90_Device_Gemm_s8t_s8n_s32n_tensor_op_gmma_s32_tma_pingpong.128x128x64_2x1x1"};
  for (int is_integer = 0; is_integer < 2; is_integer++) {
    tb_config config;
    char name[TB_NAME_BYTES], ignored[TB_NAME_BYTES];
    ASSERT_OK(tb_config_parse(names[is_integer], &config));
    tb_config_name(&config, name);
    tb_config_ignored_words(names[is_integer], ignored);
    EXPECT_EQ(strstr(name, "_dynamic_pingpong") == NULL, is_integer);
    EXPECT_STREQ(ignored, is_integer ? "tma, pingpong" : "tma");
  }
}
