#include "reference/device.h"

#include "base/error.h"
#include "reference/kernels/reference_parameters.h"
#include "reference/numbers.h"

extern const tb_sources tb_reference_sources;

static reference_view in_bytes(tb_view view) {
  const int bytes = tb_format_of(view.type)->bytes;
  return (reference_view){view.data, view.row_stride * bytes, view.column_stride * bytes,
                          view.batch_stride * bytes, (int)view.type};
}

static tilebed_status load_once(tb_device *device, const char *file, const char *entry,
                                const tb_kernel **kernel) {
  if (*kernel) return TILEBED_OK;
  const tb_program program = {.file = file, .entry = entry, .overlay = tb_reference_sources};
  return device->calls->load(device, &program, (tb_block_shape){.threads = REFERENCE_THREADS}, kernel);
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

tilebed_status tb_device_gemm_batched(tb_device_reference *reference, const tb_reference_problem *problem,
                                      int64_t count) {
  const reference_gemm_parameters parameters = {.d = {in_bytes(problem->d), problem->m, problem->n, count},
                                                .a = in_bytes(problem->a),
                                                .b = in_bytes(problem->b),
                                                .c = in_bytes(problem->c),
                                                .k = problem->alpha == 0 ? 0 : problem->k,
                                                .alpha = problem->alpha,
                                                .beta = problem->beta,
                                                .initial_accumulator = problem->initial_accumulator};
  TB_TRY(load_once(reference->device, "reference_gemm.c", "reference_gemm", &reference->gemm));
  return launch(reference->device, reference->gemm, parameters.d, &parameters, sizeof parameters);
}

tilebed_status tb_device_gemm(tb_device_reference *reference, const tb_reference_problem *problem) {
  return tb_device_gemm_batched(reference, problem, 1);
}

tilebed_status tb_device_fill(tb_device_reference *reference, tb_view view, int64_t rows, int64_t columns,
                              int64_t count, tb_device_pattern pattern) {
  const reference_fill_parameters parameters = {.to = {in_bytes(view), rows, columns, count},
                                                .seed = pattern.seed,
                                                .lowest = pattern.lowest,
                                                .choices = (uint64_t)pattern.choices,
                                                .period = (uint64_t)pattern.period};
  TB_TRY(load_once(reference->device, "reference_fill.c", "reference_fill", &reference->fill));
  return launch(reference->device, reference->fill, parameters.to, &parameters, sizeof parameters);
}
