/* What the tests of the driver's rules share. They need a GPU, and each has one handle. */
#ifndef TB_UNIT_DEVICE_REAL_GPU_H
#define TB_UNIT_DEVICE_REAL_GPU_H

#include "cli/command.h"
#include "common/shim.h"
#include "device/gpu.h"

extern tilebed_handle *tb_real_handle;
extern tb_driver tb_real_driver;

#define MUST(call, ...) ASSERT_OK(TB_CUDA(&tb_real_driver, call, __VA_ARGS__))
/* The same for a call that tb_driver lacks. */
#define MUST_ALSO(call, ...) \
  ASSERT_EQ(((__typeof__(call) *)tb_real_symbol(TB_SYMBOL_QUOTE(call)))(__VA_ARGS__), CUDA_SUCCESS)
/* Skips the test if the driver is too old to have it. */
void *tb_real_symbol(const char *name);

/* Skips the test without a GPU. Leaves the primary context current. */
void tb_real_open(tilebed_options options);
CUstream tb_real_stream(void);

/* An f32 product whose A holds `value` and whose B holds 1, so that all of D becomes value * k. */
tilebed_problem tb_real_problem(int side, int k, float value, int split_k);
void tb_real_fill(const void *memory, int64_t count, float value);
bool tb_real_d_is(const tilebed_problem *problem, float value);
/* Frees the operands. */
void tb_real_free(const tilebed_problem *problem);

/* Queues a kernel that spins until `*gate`, in pinned memory, is not 0 or until the time is up, and then
 * fills the problem's A with `value`. It runs in the stream's context. */
void tb_real_fill_late(CUstream stream, const tilebed_problem *problem, float value, const volatile int *gate,
                       int milliseconds);

#endif
