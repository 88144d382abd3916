/* Compiling before a call needs it: on request, and beside a call that has to wait anyway. */
#include "common/scratch.h"
#include "common/shim.h"
#include "unit/dispatch/fake_handle.h"

#include <tilebed/linear.h>

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Single f64 products have small programs, and a few sizes reach several of them. */
static tilebed_problem f64_problem(int64_t m) {
  tilebed_problem p = tb_fake_problem(m, 512, 64);
  p.a.type = TILEBED_F64;
  return p;
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  ASSERT(tasks);
  int entries = 0;
  while (readdir(tasks)) entries++;
  closedir(tasks);
  return entries - 2;
}

TEST(Prepare, leaves_the_calls_of_its_range_nothing_to_load) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const tilebed_range tokens = {.first = 0, .last = 2000, .step = 250};
  tilebed_problem unbound = f64_problem(0);
  unbound.a.data = unbound.b.data = unbound.d.data = NULL;
  ASSERT_OK(tilebed_prepare(handle, &unbound, &(tilebed_shapes){.m = tokens, .threads = 2}));
  const int loaded = fake->modules_loaded;
  EXPECT_THAT(loaded >= 2, "the range needs only %d kernel", loaded);
  EXPECT_EQ(fake->launches, 0);
  for (int64_t m = tokens.first; m <= tokens.last; m += tokens.step) {
    const tilebed_problem p = f64_problem(m);
    EXPECT_OK(tilebed_gemm(handle, &p));
  }
  EXPECT_EQ(fake->modules_loaded, loaded);
  EXPECT_EQ(fake->violations, 0);
  tilebed_destroy(handle);
}

TEST(Prepare, names_what_is_wrong) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  tilebed_problem p = f64_problem(16);
#define EXPECT_REFUSED(words, ...) \
  EXPECT_ERROR(tilebed_prepare(handle, &p, &(tilebed_shapes){__VA_ARGS__}), TILEBED_INVALID_ARGUMENT, words)
  EXPECT_ERROR(tilebed_prepare(handle, &p, NULL), TILEBED_INVALID_ARGUMENT, "shapes is NULL");
  EXPECT_REFUSED("shapes.n runs from 9 to 8", .n = {9, 8, 0});
  EXPECT_REFUSED("shapes.k runs from -1", .k = {-1, 8, 0});
  EXPECT_REFUSED("steps of -2", .m = {1, 8, -2});
  EXPECT_REFUSED("larger steps", .m = {0, INT64_MAX, 0});
  EXPECT_REFUSED("larger steps", .m = {1, 2048, 0}, .n = {1, 2048, 0});
  EXPECT_REFUSED("shapes.threads", .threads = -1);
  EXPECT_REFUSED("batch.kind is TILEBED_SINGLE", .count = {1, 2, 0});
  p.a.ld = 64;
  EXPECT_REFUSED("contiguous rows or columns, in the shape 16x512x128", .k = {64, 128, 64});
  EXPECT_EQ(fake->modules_loaded, 0);
  tilebed_destroy(handle);
}

/* Plans a growing problem until the second kernel is needed, and returns how many are loaded by then. */
static int loaded_after_two_stalls(const char *threads_ahead, char kernel[TB_NAME_BYTES]) {
  ASSERT(setenv("TILEBED_COMPILE_AHEAD", threads_ahead, 1) == 0);
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const int threads = count_threads();
  for (int64_t m = 16; fake->modules_loaded < 2; m *= 4) {
    const tilebed_problem p = f64_problem(m);
    tilebed_plan *plan;
    ASSERT_OK(tilebed_plan_create(handle, &p, &plan));
    snprintf(kernel, TB_NAME_BYTES, "%s", tilebed_plan_describe(plan).kernel);
    tilebed_plan_destroy(plan);
    EXPECT_THAT(m > 16 || fake->modules_loaded == 1, "a lone call compiled more than its own kernel");
  }
  /* A thread that has been joined may stay listed for a moment. */
  for (int tries = 0; tries < 1000 && count_threads() > threads; tries++) usleep(1000);
  EXPECT_EQ(count_threads(), threads);
  const int loaded = fake->modules_loaded;
  tilebed_destroy(handle);
  return loaded;
}

TEST(Prepare, compiles_other_programs_beside_a_second_stall_and_chooses_the_same) {
  char cold[TB_NAME_BYTES], warm[TB_NAME_BYTES];
  ASSERT(setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1) == 0);
  EXPECT_EQ(loaded_after_two_stalls("1", cold), 5);
  /* What is in the cache already makes no call wait, so nothing more is loaded. */
  EXPECT_EQ(loaded_after_two_stalls("1", warm), 2);
  EXPECT_THAT(strcmp(cold, warm) == 0, "the cache changed the choice from %s to %s", cold, warm);

  tilebed_handle *handle;
  ASSERT(setenv("TILEBED_COMPILE_AHEAD", "all", 1) == 0);
  EXPECT_ERROR(tilebed_create(&handle, &(tilebed_options){.device = "sim"}), TILEBED_INVALID_ARGUMENT,
               "TILEBED_COMPILE_AHEAD is \"all\"");
  setenv("TILEBED_COMPILE_AHEAD", "0", 1);
}

static tilebed_linear_problem layer_of(int64_t tokens) {
  const tilebed_problem p = tb_fake_problem(tokens, 4096, 256);
  return (tilebed_linear_problem){p.m, p.n, p.k, .x.data = p.a.data, .w.data = p.b.data, .y.data = p.d.data};
}

TEST(Prepare, leaves_a_layer_nothing_to_load) {
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  const tilebed_shapes shapes = {.m = {.first = 0, .last = 24, .step = 4}};
  ASSERT_OK(tilebed_linear_prepare(handle, &(tilebed_linear_problem){.n = 4096, .k = 256}, &shapes));
  const int loaded = fake->modules_loaded;
  EXPECT_THAT(loaded >= 2, "the range needs only %d kernel", loaded);
  EXPECT_EQ(fake->launches, 0);
  for (int64_t m = shapes.m.first; m <= shapes.m.last; m += shapes.m.step) {
    const tilebed_linear_problem p = layer_of(m);
    EXPECT_OK(tilebed_linear(handle, &p));
  }
  EXPECT_EQ(fake->modules_loaded, loaded);
  const tilebed_linear_problem padded = {.n = 8, .k = 8, .experts = {8, .counts = &(int32_t){0}}};
  EXPECT_ERROR(tilebed_linear_prepare(handle, &padded, &shapes), TILEBED_INVALID_ARGUMENT,
               "multiple of experts.count, 8, in the shape 4x8x8");
  tilebed_destroy(handle);
}

TEST(Prepare, compiles_other_layers_beside_a_second_stall) {
  ASSERT(setenv("TILEBED_CACHE_DIR", tb_scratch_folder(), 1) == 0 &&
         setenv("TILEBED_COMPILE_AHEAD", "1", 1) == 0);
  tb_fake_state *fake;
  tilebed_handle *handle = tb_fake_handle(&fake);
  setenv("TILEBED_COMPILE_AHEAD", "0", 1);
  const tilebed_linear_problem few = layer_of(1), more = layer_of(64);
  EXPECT_OK(tilebed_linear(handle, &few));
  EXPECT_EQ(fake->modules_loaded, 1);
  EXPECT_OK(tilebed_linear(handle, &more));
  EXPECT_EQ(fake->modules_loaded, 5);
  tilebed_destroy(handle);
}
