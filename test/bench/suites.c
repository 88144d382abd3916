/* Finding a suite, and generating the sweep. */
#include "bench/suites.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "bench/problem_file.h"

#include <string.h>
#include <strings.h>

extern const tb_sources tb_suite_files;

typedef struct {
  const char *name;
  tb_types types;
} routine;

static const routine routines[] = {
    {"hgemm", {.a = TILEBED_F16, .d = TILEBED_F16, .accumulator = TILEBED_F16}},
    {"wgemm", {.a = TILEBED_F16, .d = TILEBED_F32, .accumulator = TILEBED_F32}},
    {"sgemm", {.a = TILEBED_F32, .d = TILEBED_F32, .accumulator = TILEBED_F32}},
    {"dgemm", {.a = TILEBED_F64, .d = TILEBED_F64, .accumulator = TILEBED_F64}},
    {"i8gemm", {.a = TILEBED_S8, .d = TILEBED_S32, .accumulator = TILEBED_S32}},
    {"i32gemm", {.a = TILEBED_S32, .d = TILEBED_S32, .accumulator = TILEBED_S32}},
};

static const struct {
  tilebed_tiling tiling;
  int first, last, step;
} cubes[] = {
    {TILEBED_TILING_SMALL, 16, 64, 16},      {TILEBED_TILING_SMALL, 96, 128, 32},
    {TILEBED_TILING_SMALL, 192, 256, 64},    {TILEBED_TILING_SMALL, 512, 512, 1},
    {TILEBED_TILING_MEDIUM, 768, 1024, 256}, {TILEBED_TILING_MEDIUM, 1536, 2048, 512},
    {TILEBED_TILING_LARGE, 2560, 3584, 512}, {TILEBED_TILING_HUGE, 4096, 9216, 1024},
    {TILEBED_TILING_HUGE, 9728, 28160, 512},
};

static const struct {
  tilebed_tiling tiling;
  tb_shape size;
} oblongs[] = {
    {TILEBED_TILING_WIDE, {128, 169, 1728}},  {TILEBED_TILING_WIDE, {128, 729, 1200}},
    {TILEBED_TILING_WIDE, {192, 169, 1728}},  {TILEBED_TILING_TALL, {512, 1, 500000}},
    {TILEBED_TILING_TALL, {1024, 1, 500000}}, {TILEBED_TILING_TALL, {512, 2, 500000}},
    {TILEBED_TILING_TALL, {1024, 4, 500000}},
};

/* Once under the preset, and once under the dispatcher's own choice. */
static tilebed_status add_both(tb_benchmarks *list, const routine *of, tilebed_tiling preset, tb_shape size) {
  tb_benchmark benchmark = tb_benchmark_of_size(size.m, size.n, size.k);
  benchmark.problem.types = of->types;
  benchmark.problem.beta = 1;
  memcpy(benchmark.layout, "tt", sizeof "tt");
  for (int automatic = 0; automatic < 2; automatic++) {
    benchmark.problem.tiling = automatic ? TILEBED_TILING_AUTOMATIC : preset;
    snprintf(benchmark.class_name, sizeof benchmark.class_name, "%s-%s-%s", of->name, tb_tiling_names[preset],
             automatic ? "auto" : "preset");
    TB_TRY(tb_benchmarks_add(list, &benchmark));
  }
  return TILEBED_OK;
}

static tilebed_status add_sweep(tb_benchmarks *list) {
  for (const routine *of = routines; of < routines + TB_COUNT(routines); of++) {
    for (size_t at = 0; at < TB_COUNT(cubes); at++)
      for (int side = cubes[at].first; side <= cubes[at].last; side += cubes[at].step)
        TB_TRY(add_both(list, of, cubes[at].tiling, (tb_shape){side, side, side}));
    for (size_t at = 0; at < TB_COUNT(oblongs); at++)
      TB_TRY(add_both(list, of, oblongs[at].tiling, oblongs[at].size));
  }
  return TILEBED_OK;
}

tilebed_status tb_suite_read(const char *name, tb_benchmarks *list) {
  if (strcasecmp(name, "sweep") == 0) return add_sweep(list);
  char known[256] = "sweep";
  for (const tb_source *file = tb_suite_files.files; file < tb_suite_files.files + tb_suite_files.count;
       file++) {
    const size_t length = strcspn(file->name, ".");
    if (strlen(name) == length && strncasecmp(name, file->name, length) == 0)
      return tb_problem_file_parse(file->name, file->text, NULL, list);
    snprintf(known + strlen(known), sizeof known - strlen(known), ", %.*s", (int)length, file->name);
  }
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "there is no suite '%s'; the suites are %s", name, known);
}
