/* Runs a cuBLAS call with tilebed, in the handle's stream and modes. Until its first launch, any failure only
 * means that the call goes to cuBLAS. */
#include "api/handle.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "cublas/call.h"
#include "device/driver.h"
#include "ops/level3/level3.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define LEAVE_UNLESS(condition, ...) TB_REQUIRE(condition, __VA_ARGS__)

enum { MOST_GPUS = 64 };

static struct {
  bool logs, splits, takes_all;
  bool forbids_tf32, emulates; /* by cuBLAS's own variables */
  bool has_driver;
  tb_driver driver;
} settings;

static bool is_on(const char *variable) {
  const char *value = getenv(variable);
  return value && *value && strcmp(value, "0") != 0;
}

static void read_settings(void) {
  settings.logs = is_on("TILEBED_CUBLAS_LOG");
  settings.splits = is_on("TILEBED_CUBLAS_SPLIT");
  settings.takes_all = is_on("TILEBED_CUBLAS_ALL");
  settings.forbids_tf32 = getenv("NVIDIA_TF32_OVERRIDE") != NULL;
  settings.emulates = is_on("CUBLAS_EMULATE_SINGLE_PRECISION") || is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
  settings.has_driver = tb_driver_load(TB_DRIVER_LIBRARY, &settings.driver) == TILEBED_OK;
}

/* One for each GPU, which lasts as long as the process. */
static tilebed_status handle_of_current_gpu(tilebed_handle **handle) {
  static _Atomic(tilebed_handle *) handles[MOST_GPUS];
  static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
  CUdevice gpu;
  LEAVE_UNLESS(settings.has_driver, "there is no driver");
  TB_TRY(TB_CUDA(&settings.driver, cuCtxGetDevice, &gpu));
  LEAVE_UNLESS(gpu >= 0 && gpu < MOST_GPUS, "its GPU has the number %d", gpu);
  if ((*handle = atomic_load(&handles[gpu]))) return TILEBED_OK;
  pthread_mutex_lock(&creating);
  tilebed_status status = TILEBED_OK;
  if (!(*handle = atomic_load(&handles[gpu])))
    status = tilebed_create(handle, &(tilebed_options){.device = "gpu"});
  atomic_store(&handles[gpu], *handle);
  pthread_mutex_unlock(&creating);
  return status;
}

/* ---- The handle's modes, and the types ---- */

typedef struct {
  cudaStream_t stream;
  cublasPointerMode_t pointer_mode;
  cublasMath_t math;
} modes;

static tilebed_status read_modes(cublasHandle_t handle, modes *m) {
  int multiprocessors;
  LEAVE_UNLESS(handle && !TB_CUBLAS_NEXT(cublasGetStream_v2, handle, &m->stream) &&
                   !TB_CUBLAS_NEXT(cublasGetPointerMode_v2, handle, &m->pointer_mode) &&
                   !TB_CUBLAS_NEXT(cublasGetMathMode, handle, &m->math) &&
                   !TB_CUBLAS_NEXT(cublasGetSmCountTarget, handle, &multiprocessors),
               "its handle is not valid");
  /* tilebed never adds partial sums in a narrower type. */
  m->math &= ~(unsigned)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  LEAVE_UNLESS(!settings.emulates &&
                   (m->math == CUBLAS_DEFAULT_MATH || m->math == CUBLAS_TF32_TENSOR_OP_MATH),
               "its math mode asks for arithmetic of cuBLAS's own");
  LEAVE_UNLESS(!multiprocessors, "its handle is limited to %d multiprocessors", multiprocessors);
  return TILEBED_OK;
}

/* The combinations that cuBLAS documents. f16 sums get f32 accumulators, which are no slower. */
static const struct {
  cudaDataType input, output;
  cublasComputeType_t compute;
  tilebed_type a, d;
} type_table[] = {
    {CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, TILEBED_BF16, TILEBED_BF16},
    {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, TILEBED_BF16, TILEBED_F32},
    {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, TILEBED_F16, TILEBED_F16},
    {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, TILEBED_F16, TILEBED_F32},
    {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, TILEBED_F16, TILEBED_F16},
    {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, TILEBED_S8, TILEBED_S32},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, TILEBED_F32, TILEBED_F32},
    {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, TILEBED_F32, TILEBED_F32},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, TILEBED_TF32, TILEBED_F32},
    {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F_FAST_TF32, TILEBED_TF32, TILEBED_F32},
    {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, TILEBED_F64, TILEBED_F64},
    {CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, TILEBED_F64, TILEBED_F64},
};

static tilebed_status find_types(tb_cublas_call *call, cublasMath_t math, tilebed_type *d) {
  size_t row = 0;
  while (row < TB_COUNT(type_table) &&
         (type_table[row].input != call->a_type || type_table[row].output != call->c_type ||
          type_table[row].compute != call->compute))
    row++;
  LEAVE_UNLESS(row < TB_COUNT(type_table) && call->b_type == call->a_type, "tilebed lacks its types");
  tb_blas_call *blas = &call->blas;
  blas->type = type_table[row].a, *d = type_table[row].d;
  blas->is_complex = call->a_type == CUDA_C_32F || call->a_type == CUDA_C_64F;
  if (blas->type == TILEBED_F32 && math == CUBLAS_TF32_TENSOR_OP_MATH) blas->type = TILEBED_TF32;
  /* Only for a real GEMM is it sure that cuBLAS would round to tf32 too. */
  LEAVE_UNLESS(blas->type != TILEBED_TF32 ||
                   (blas->routine == TILEBED_GEMM && !blas->is_complex && !settings.forbids_tf32),
               "cuBLAS decides whether it runs in tf32");
  LEAVE_UNLESS(call->algorithm == CUBLAS_GEMM_DEFAULT || call->algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP,
               "it names an algorithm");
  const uint64_t bits = (uintptr_t)blas->a.data | (uintptr_t)blas->b.data |
                        (uint64_t)(blas->a.ld | blas->b.ld | blas->a.batch_stride | blas->b.batch_stride);
  LEAVE_UNLESS(blas->type != TILEBED_S8 || bits % 4 == 0,
               "cuBLAS refuses 8-bit operands that are not aligned");
  return TILEBED_OK;
}

/* ---- The arguments ---- */

static double value_of_f16(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double finite = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  return (bits >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NAN : INFINITY);
}

static tilebed_complex host_scalar(const tb_cublas_call *call, bool is_beta) {
  const void *scalar = is_beta ? call->blas.beta : call->blas.alpha;
  if (call->compute == CUBLAS_COMPUTE_16F)
    return (tilebed_complex){value_of_f16(*(const uint16_t *)scalar), 0};
  if (call->compute == CUBLAS_COMPUTE_32I) return (tilebed_complex){*(const int32_t *)scalar, 0};
  return tb_blas_scalar(&call->blas, is_beta);
}

static tilebed_status make_args(tb_cublas_call *call, tb_op_args *args) {
  const tb_blas_call *blas = &call->blas;
  modes m;
  tilebed_type d;
  TB_TRY(read_modes(call->handle, &m));
  TB_TRY(find_types(call, m.math, &d));
  LEAVE_UNLESS(tb_blas_call_is_legal(blas) && blas->alpha && (blas->beta || blas->routine == TILEBED_TRMM),
               "an argument is not valid");
  const bool on_device = m.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  LEAVE_UNLESS(!on_device || call->compute != CUBLAS_COMPUTE_16F, "its scalars are in f16 on the device");

  tilebed_level3_problem p = tb_blas_problem(blas);
  tilebed_complex alpha, beta;
  if (on_device) {
    p.device_alpha = blas->alpha, p.device_beta = blas->beta;
  } else {
    alpha = host_scalar(call, false), beta = host_scalar(call, true);
    p.alpha = &alpha, p.beta = &beta;
  }
  p.batch = call->batch, p.stream = m.stream;
  p.math = settings.splits ? TILEBED_MATH_SPLIT : TILEBED_MATH_PLAIN;
  if (p.routine != TILEBED_GEMM || p.is_complex) return tb_level3_make_args(&p, args);
  tilebed_problem plain = tb_real_parts_of(&p);
  plain.d.type = d;
  return tb_plain_args(&plain, args);
}

/* The handle's workspace serves where it is large enough. */
static void use_workspace(cublasHandle_t handle, tb_op_plan *plan) {
  size_t bytes;
  void *memory = tb_cublas_workspace(handle, &bytes);
  tilebed_problem *p = &plan->args.products->problem;
  if (bytes >= plan->workspace_bytes) p->workspace = memory, p->workspace_bytes = bytes;
}

static tilebed_status make_plan(tb_cublas_call *call, tb_op_plan *plan) {
  tilebed_handle *handle;
  TB_TRY(make_args(call, &plan->args));
  LEAVE_UNLESS(!plan->args.products->empty, "it is empty");
  TB_TRY(handle_of_current_gpu(&handle));
  const char *reason =
      settings.takes_all ? NULL : tb_cublas_reason_to_leave(&plan->args, &tb_handle_device(handle)->info);
  LEAVE_UNLESS(!reason, "%s", reason);
  TB_TRY(tb_op_plan_make(handle, plan));
  if (plan->workspace_bytes) use_workspace(call->handle, plan);
  return TILEBED_OK;
}

static void log_call(const tb_cublas_call *call, const char *outcome, const char *detail) {
  const tb_blas_call *blas = &call->blas;
  fprintf(stderr, "tilebed: %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64 ": %s%s\n",
          call->function, blas->m, blas->n, blas->k, call->batch.kind ? call->batch.count : 1, outcome,
          detail);
}

bool tb_cublas_take(tb_cublas_call *call, cublasStatus_t *result) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_settings);
  tb_op_plan plan;
  const tilebed_status planned = make_plan(call, &plan);
  const tilebed_status status = planned == TILEBED_OK ? tb_op_plan_run(&plan) : planned;
  /* Only the driver's failure can come after a launch. */
  const bool taken = planned == TILEBED_OK && (status == TILEBED_OK || status == TILEBED_DEVICE_ERROR);
  *result = status == TILEBED_OK ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  if (settings.logs && status != TILEBED_OK) {
    log_call(call, taken ? "failed: " : "left to cuBLAS: ", tilebed_last_error());
  } else if (settings.logs) {
    char kernel[TB_NAME_BYTES];
    tb_config_name(&plan.plans[plan.plan_count - 1].plan.decision.config, kernel);
    log_call(call, "ran ", kernel);
  }
  return taken;
}
