/* A user's epilogue and our kernel source, compiled together by NVRTC, must not affect each other. */
#include "base/error.h"
#include "common/shell.h"
#include "common/shim.h"
#include "compile/compile.h"
#include "compile/user_epilogue.h"

#include <stdlib.h>
#include <string.h>

static const tb_source kernel = {
    "probe.c",
    "#include \"isa/scalars.h\"\n"
    "#define OUR_MACRO 4\n"
    "enum { COMB = 8 };\n"
    "struct parameters { char tag; f64 value; };\n"
    "static_assert(COMB == 8 && TILE_M == 64 && sizeof(parameters) == 16, \"the user changed our code\");\n"
    "extern \"C\" __global__ void probe(scalar *x) { *x = user_epilogue(*x, 1, 2, 3, x) + INFINITY; }\n"};

static tilebed_status compile(const char *source) {
  tb_program program = {.file = "probe.c", .entry = "probe", .defines = "TILE_M=64", .overlay = {&kernel, 1}};
  void *memory;
  char *ptx;
  TB_TRY(tb_program_add_epilogue(&program, source, TILEBED_F32, &memory));
  const tilebed_status status = tb_compile_ptx(&program, 90, &ptx);
  free(ptx);
  free(memory);
  return status;
}

static void expect_error(const char *source, const char *start, const char *words) {
  EXPECT_ERROR(compile(source), TILEBED_COMPILE_ERROR, words);
  EXPECT_THAT(strncmp(tilebed_last_error(), start, strlen(start)) == 0, "%s gave %s", source,
              tilebed_last_error());
}

TEST(UserEpilogue, must_return_a_value_on_every_path) {
  expect_error("x = x * 2;", "epilogue(2)", "missing return");
  expect_error("if (x > 0) return x;\n", "epilogue(3)", "missing return");
  expect_error("return;", "epilogue(1)", "return a value");
  EXPECT_OK(compile("if (x > 0) return x; else return 0; // no new line follows"));
  EXPECT_OK(compile("switch (row) { case 0: return x; default: return 0; }"));
}

TEST(UserEpilogue, keeps_its_macros_and_pragmas_to_itself) {
  EXPECT_OK(compile("#define COMB 2\n#define TILE_M 1\n#define OUR_MACRO 0\nreturn x * COMB * TILE_M;"));
  EXPECT_OK(compile(
      "  # /* spaced */ define CO\\\r\nMB 2\r\n%:define parameters int\r\n#undef INFINITY\r\nreturn x;"));
  EXPECT_OK(compile(
      "#if defined(__CUDA_ARCH__) && __LINE__ == 1\n#define f64 float\n#pragma pack(1)\nreturn x;\n#endif"));
}

TEST(UserEpilogue, sees_none_of_our_names) {
  EXPECT_OK(
      compile("const float TILE_M = 1, TARGET_ARCH = 2, USER_EPILOGUE = 3, OUR_MACRO = 4, STRING = 5;\n"
              "return data == NULL ? NAN : TILE_M + TARGET_ARCH + USER_EPILOGUE + OUR_MACRO + STRING;"));
  expect_error("return x * TILE_M;", "epilogue(1)", "\"TILE_M\" is undefined");
  expect_error("return x * COMB;", "epilogue(1)", "\"COMB\" is undefined");
}

TEST(UserEpilogue, has_the_users_line_first_in_an_error) {
  expect_error("\xef\xbb\xbfint unused = 1 / 0;\r\nconst float *p = data;\r\nreturn x * p[0];", "epilogue(2)",
               "const float *p = data;");
  expect_error("if (x > 0) {\nreturn x;", "epilogue(", "leaves a brace");
  EXPECT(!strstr(tilebed_last_error(), "probe.c"));
  expect_error("return x; /* open", "epilogue(", "a comment open");
  expect_error("#include <math.h>\nreturn x;", "epilogue(1)", "math.h");
}

TEST(UserEpilogue, is_held_to_the_same_rules_by_check_on_the_simulator) {
  const char *command = TILEBED
      "check SM80_Device_Gemm_f32t_f32t_f32n_simt_f32_32x32x8_16x32x1 --device sim --level quick --epilogue";
  tb_shell_write("only_c.c", "const float *p = data; return x * p[0];");
  EXPECT_EXIT(tb_shell("%s only_c.c", command), 1, "epilogue(1): error");
  tb_shell_write("no_return.c", "x = x * 2;");
  EXPECT_EXIT(tb_shell("%s no_return.c", command), 1, "missing return");
  tb_shell_write("macros.c", "#define TILE_M 2\n#define position 1\nreturn x * TILE_M + position;");
  EXPECT_EXIT(tb_shell("%s macros.c", command), 0, "1 passed");
}
