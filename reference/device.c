#include "reference/device.h"

#include "base/error.h"
#include "compile/user_epilogue.h"
#include "reference/kernels/reference_parameters.h"
#include "reference/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const tb_sources tb_reference_sources;
_Static_assert(REFERENCE_INTERLEAVE == TB_INTERLEAVE, "both references interleave alike");

reference_view tb_device_view(tb_view view) {
  const int bits = tb_format_of(view.type)->bits;
  return (reference_view){8 * (long long)view.data + view.first_bit,
                          view.row_stride * bits,
                          view.column_stride * bits,
                          view.batch_stride * bits,
                          view.row_jump * bits,
                          view.column_jump * bits,
                          (int)view.type};
}

tilebed_status tb_host_status(bool done) {
  return done ? TILEBED_OK : TB_FAIL(TILEBED_OUT_OF_MEMORY, "the reference is out of memory");
}

/* A thread for each element, up to as many as fill a GPU. The simulator pays for each thread that it starts.
 */
static tilebed_status launch(tb_device *device, const tb_kernel *kernel, reference_output output,
                             const void *parameters, size_t bytes) {
  const int64_t elements = output.count * output.rows * output.columns;
  const int64_t wanted = (elements + REFERENCE_THREADS - 1) / REFERENCE_THREADS;
  const int64_t most = device->info.simulated ? 2 : 16 * device->info.multiprocessors;
  if (elements == 0) return TILEBED_OK;
  return device->calls->launch(device, &(tb_launch){.kernel = kernel,
                                                    .blocks = wanted < most ? wanted : most,
                                                    .parameters = parameters,
                                                    .parameter_bytes = bytes});
}

tilebed_status tb_reference_launch(tb_device_reference *reference, const char *name, const void *parameters,
                                   size_t bytes) {
  tb_device *device = reference->device;
  size_t slot = 0;
  while (reference->loaded[slot].name && strcmp(reference->loaded[slot].name, name) != 0) slot++;
  const tb_kernel **kernel = &reference->loaded[slot].kernel;
  if (!*kernel) {
    char file[64];
    snprintf(file, sizeof file, "%s.c", name);
    const tb_program program = {.file = file, .entry = name, .overlay = tb_reference_sources};
    TB_TRY(device->calls->load(device, &program, (tb_block_shape){.threads = REFERENCE_THREADS}, kernel));
    reference->loaded[slot].name = name;
  }
  return launch(device, *kernel, *(const reference_output *)parameters, parameters, bytes);
}

tilebed_status tb_device_gemm_batched(tb_device_reference *reference, const tb_reference_problem *problem,
                                      int64_t count) {
  if (!reference->device) return tb_host_status(tb_host_gemm_batched(problem, count));
  const reference_gemm_parameters parameters = {
      .d = {tb_device_view(problem->d), problem->m, problem->n, count},
      .a = tb_device_view(problem->a),
      .b = tb_device_view(problem->b),
      .c = tb_device_view(problem->c),
      .k = problem->alpha == 0 ? 0 : problem->k,
      .alpha = problem->alpha,
      .beta = problem->beta,
      .initial_accumulator = problem->initial_accumulator,
      .relu = problem->relu};
  return tb_reference_launch(reference, "reference_gemm", &parameters, sizeof parameters);
}

tilebed_status tb_device_gemm(tb_device_reference *reference, const tb_reference_problem *problem) {
  return tb_device_gemm_batched(reference, problem, 1);
}

static tilebed_status load_epilogue(tb_device *device, const char *source, tilebed_type scalar,
                                    const tb_kernel **kernel) {
  tb_program program = {
      .file = "reference_epilogue.c", .entry = "reference_epilogue", .overlay = tb_reference_sources};
  void *memory;
  TB_TRY(tb_program_add_epilogue(&program, source, scalar, &memory));
  const tilebed_status status =
      device->calls->load(device, &program, (tb_block_shape){.threads = REFERENCE_THREADS}, kernel);
  free(memory);
  return status;
}

tilebed_status tb_device_epilogue(tb_device_reference *reference, tilebed_epilogue epilogue,
                                  tilebed_type scalar, double *values, int64_t rows, int64_t columns,
                                  int64_t batch) {
  const reference_epilogue_parameters parameters = {
      {tb_device_view(tb_view_of_doubles(values, columns)), rows, columns, 1}, batch, epilogue.data};
  const tb_kernel **kernel = &reference->epilogue[scalar];
  if (!*kernel) TB_TRY(load_epilogue(reference->device, epilogue.source, scalar, kernel));
  return launch(reference->device, *kernel, parameters.values, &parameters, sizeof parameters);
}

tilebed_status tb_device_fill(tb_device_reference *reference, tb_view view, int64_t rows, int64_t columns,
                              int64_t count, tb_device_pattern pattern) {
  if (!reference->device) {
    tb_host_fill(view, rows, columns, count, pattern);
    return TILEBED_OK;
  }
  const reference_fill_parameters parameters = {.to = {tb_device_view(view), rows, columns, count},
                                                .seed = pattern.seed,
                                                .lowest = pattern.lowest,
                                                .choices = (uint64_t)pattern.choices,
                                                .period = (uint64_t)pattern.period};
  return tb_reference_launch(reference, "reference_fill", &parameters, sizeof parameters);
}
