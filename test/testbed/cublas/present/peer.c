/* cuBLAS's default (cublasGemmEx and its batched forms), and the algorithms that cuBLASLt suggests. */
#include "testbed/cublas/cublas.h"

#include "base/error.h"
#include "reference/numbers.h"
#include "testbed/cublas/blas_form.h"
#include "testbed/cublas/present/library.h"

#include <math.h>
#include <stdlib.h>

typedef struct cublas cublas;

typedef struct description description;

typedef struct {
  cublas *owner;
  const description *described;
  cublasLtMatmulAlgo_t algorithm;
} suggestion;

/* A search's problem, described once so that a timed call only launches. */
struct description {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, d;
  suggestion suggestions[TB_PEER_ALGORITHMS];
};

/* alpha or beta in the type that cuBLAS wants. It is kept, so that no timed call pays for converting it. */
typedef struct {
  tilebed_type type;
  double value;
  uint64_t bits;
} scalar;

struct cublas {
  tb_peer peer;
  tb_cublas_library library;
  tb_cublas_options options;
  scalar alpha, beta;

  cublasHandle_t handle;
  void *stream; /* the handle's settings, which are changed only when they must be */
  bool device_scalars;

  cublasLtHandle_t lt;
  cublasLtMatmulPreference_t preference;
  description searches[TB_MOST_STEPS];
};

#define CALL(self, name, ...) tb_cublas_status(&(self)->library, #name, (self)->library.name(__VA_ARGS__))

static const cudaDataType data_types[] = {
    [TILEBED_F32] = CUDA_R_32F,      [TILEBED_F64] = CUDA_R_64F,  [TILEBED_F16] = CUDA_R_16F,
    [TILEBED_BF16] = CUDA_R_16BF,    [TILEBED_TF32] = CUDA_R_32F, [TILEBED_E4M3] = CUDA_R_8F_E4M3,
    [TILEBED_E5M2] = CUDA_R_8F_E5M2, [TILEBED_S8] = CUDA_R_8I,    [TILEBED_U8] = CUDA_R_8U,
    [TILEBED_S32] = CUDA_R_32I};

static bool has_known_types(const tilebed_problem *p) {
  return TB_MAX(TB_MAX(p->a.type, p->b.type), p->d.type) < TB_COUNT(data_types);
}

static cublasComputeType_t compute_type(const tilebed_problem *problem) {
  switch (problem->accumulator) {
  case TILEBED_F16: return CUBLAS_COMPUTE_16F;
  case TILEBED_F64: return CUBLAS_COMPUTE_64F;
  case TILEBED_S32: return CUBLAS_COMPUTE_32I;
  default: return problem->a.type == TILEBED_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }
}

static tilebed_type scalar_type(const tilebed_problem *problem) {
  return problem->accumulator == TILEBED_S32 && problem->d.type != TILEBED_S32 ? TILEBED_F32
                                                                               : problem->accumulator;
}

static const void *convert(scalar *latest, const tilebed_problem *problem, double value) {
  const tilebed_type type = scalar_type(problem);
  if (latest->type != type || latest->value != value || !signbit(latest->value) != !signbit(value)) {
    *latest = (scalar){.type = type, .value = value};
    tb_write_matrix((tb_view){.data = &latest->bits, .type = type, .row_stride = 1, .column_stride = 1}, 1, 1,
                    &value);
  }
  return &latest->bits;
}

static cublasOperation_t operation_on(tb_blas_operand matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* ---- The default ---- */

static tilebed_status use_stream(cublas *self, void *stream) {
  self->stream = stream;
  TB_TRY(CALL(self, cublasSetStream_v2, self->handle, stream)); /* which forgets the workspace */
  if (!self->options.workspace) return TILEBED_OK;
  return CALL(self, cublasSetWorkspace_v2, self->handle, self->options.workspace,
              self->options.workspace_bytes);
}

static tilebed_status call_gemm(const cublas *self, const tilebed_problem *problem, const void *alpha,
                                const void *beta) {
  const tb_blas_form form = tb_blas_form_of(problem);
  const tb_blas_operand a = form.a, b = form.b, d = form.d;
  const int m = (int)form.m, n = (int)form.n, k = (int)form.k, count = (int)problem->batch.count;
  const cublasComputeType_t compute = compute_type(problem);
  switch (problem->batch.kind) {
  case TILEBED_SINGLE:
    return CALL(self, cublasGemmEx, self->handle, operation_on(a), operation_on(b), m, n, k, alpha, a.data,
                data_types[a.type], (int)a.ld, b.data, data_types[b.type], (int)b.ld, beta, problem->d.data,
                data_types[d.type], (int)d.ld, compute, CUBLAS_GEMM_DEFAULT);
  case TILEBED_STRIDED:
    return CALL(self, cublasGemmStridedBatchedEx, self->handle, operation_on(a), operation_on(b), m, n, k,
                alpha, a.data, data_types[a.type], (int)a.ld, a.batch_stride, b.data, data_types[b.type],
                (int)b.ld, b.batch_stride, beta, problem->d.data, data_types[d.type], (int)d.ld,
                d.batch_stride, count, compute, CUBLAS_GEMM_DEFAULT);
  case TILEBED_ARRAY:
    return CALL(self, cublasGemmBatchedEx, self->handle, operation_on(a), operation_on(b), m, n, k, alpha,
                a.data, data_types[a.type], (int)a.ld, b.data, data_types[b.type], (int)b.ld, beta,
                problem->d.data, data_types[d.type], (int)d.ld, count, compute, CUBLAS_GEMM_DEFAULT);
  default: return TB_FAIL(TILEBED_UNSUPPORTED, "cuBLAS takes no group sizes from device memory");
  }
}

static tilebed_status run_default(const tilebed_problem *problem, void *context) {
  cublas *self = context;
  if (problem->activation || problem->bias.data || problem->d.layout == TILEBED_INTERLEAVED_32)
    return TB_FAIL(TILEBED_UNSUPPORTED, "cublasGemmEx has no bias, activation or interleaved layout");
  if (!has_known_types(problem))
    return TB_FAIL(TILEBED_UNSUPPORTED, "cuBLAS has no types of less than a byte");
  if (problem->stream != self->stream) TB_TRY(use_stream(self, problem->stream));
  if ((problem->device_alpha != NULL) != self->device_scalars) {
    self->device_scalars = !self->device_scalars;
    TB_TRY(CALL(self, cublasSetPointerMode_v2, self->handle,
                self->device_scalars ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST));
  }
  if (self->device_scalars) return call_gemm(self, problem, problem->device_alpha, problem->device_beta);
  return call_gemm(self, problem, convert(&self->alpha, problem, *problem->alpha),
                   convert(&self->beta, problem, *problem->beta));
}

/* ---- cuBLASLt's algorithms ---- */

static tilebed_status run_suggestion(const tilebed_problem *problem, void *context) {
  const suggestion *chosen = context;
  cublas *self = chosen->owner;
  const description *as = chosen->described;
  const tb_blas_form form = tb_blas_form_of(problem);
  const void *alpha = convert(&self->alpha, problem, *problem->alpha),
             *beta = convert(&self->beta, problem, *problem->beta);
  void *d = problem->d.data;
  return CALL(self, cublasLtMatmul, self->lt, as->operation, alpha, form.a.data, as->a, form.b.data, as->b,
              beta, as->c == as->d ? d : NULL, as->c, d, as->d, &chosen->algorithm, self->options.workspace,
              self->options.workspace_bytes, problem->stream);
}

static void forget_search(const cublas *self, description *as) {
  if (as->c != as->d && as->c) self->library.cublasLtMatrixLayoutDestroy(as->c);
  if (as->a) self->library.cublasLtMatrixLayoutDestroy(as->a);
  if (as->b) self->library.cublasLtMatrixLayoutDestroy(as->b);
  if (as->d) self->library.cublasLtMatrixLayoutDestroy(as->d);
  if (as->operation) self->library.cublasLtMatmulDescDestroy(as->operation);
  *as = (description){0};
}

static tilebed_status describe_matrix(const cublas *self, tb_blas_operand matrix, tilebed_batch batch,
                                      cublasLtMatrixLayout_t *layout) {
  TB_TRY(CALL(self, cublasLtMatrixLayoutCreate, layout, data_types[matrix.type], (uint64_t)matrix.rows,
              (uint64_t)matrix.columns, matrix.ld));
  if (batch.kind == TILEBED_SINGLE) return TILEBED_OK;
  const int32_t count = (int32_t)batch.count;
  TB_TRY(CALL(self, cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
              sizeof count));
  return CALL(self, cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
              &matrix.batch_stride, sizeof matrix.batch_stride);
}

static tilebed_status describe_problem(const cublas *self, const tilebed_problem *problem, description *as) {
  tb_blas_form form = tb_blas_form_of(problem);
  const int32_t on_a = (int32_t)operation_on(form.a), on_b = (int32_t)operation_on(form.b);
  TB_TRY(CALL(self, cublasLtMatmulDescCreate, &as->operation, compute_type(problem),
              data_types[scalar_type(problem)]));
  TB_TRY(CALL(self, cublasLtMatmulDescSetAttribute, as->operation, CUBLASLT_MATMUL_DESC_TRANSA, &on_a,
              sizeof on_a));
  TB_TRY(CALL(self, cublasLtMatmulDescSetAttribute, as->operation, CUBLASLT_MATMUL_DESC_TRANSB, &on_b,
              sizeof on_b));
  TB_TRY(describe_matrix(self, form.a, problem->batch, &as->a));
  TB_TRY(describe_matrix(self, form.b, problem->batch, &as->b));
  TB_TRY(describe_matrix(self, form.d, problem->batch, &as->d));
  if (problem->bias.data && problem->bias.axis != (problem->d.layout ? TILEBED_PER_ROW : TILEBED_PER_COLUMN))
    return TB_FAIL(TILEBED_UNSUPPORTED, "cuBLASLt's bias runs along D's contiguous dimension");
  if (problem->bias.data)
    TB_TRY(CALL(self, cublasLtMatmulDescSetAttribute, as->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                &problem->bias.data, sizeof problem->bias.data));
  const int32_t bias_type = (int32_t)data_types[form.d.type]; /* the default, but for 8-bit inputs */
  if (problem->bias.data && tb_type_bytes(form.a.type) == 1)
    TB_TRY(CALL(self, cublasLtMatmulDescSetAttribute, as->operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
                &bias_type, sizeof bias_type));
  as->c = as->d;
  if (!tb_type_is_fp8(form.d.type) || *problem->beta != 0) return TILEBED_OK;
  form.d.type = TILEBED_BF16; /* cuBLASLt wants a 16-bit C beside an 8-bit D, even one that it never reads */
  return describe_matrix(self, form.d, problem->batch, &as->c);
}

static tilebed_status describe_memory(const cublas *self, uint32_t alignment) {
  const uint64_t bytes = self->options.workspace_bytes;
  for (int operand = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
       operand <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; operand++)
    TB_TRY(CALL(self, cublasLtMatmulPreferenceSetAttribute, self->preference,
                (cublasLtMatmulPreferenceAttributes_t)operand, &alignment, sizeof alignment));
  return CALL(self, cublasLtMatmulPreferenceSetAttribute, self->preference,
              CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes);
}

static int suggest(const cublas *self, const description *as, bool bias, tilebed_activation activation,
                   cublasLtMatmulHeuristicResult_t results[TB_PEER_ALGORITHMS]) {
  if (activation == TILEBED_SILU) return 0;
  /* cuBLASLt's GELU is the tanh form. It stands in for the erf form too, which costs more. */
  uint32_t epilogue = bias ? CUBLASLT_EPILOGUE_BIAS : 0;
  if (activation) epilogue |= activation == TILEBED_RELU ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_GELU;
  if (!epilogue) epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  int count = 0;
  if (CALL(self, cublasLtMatmulDescSetAttribute, as->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
           sizeof epilogue) ||
      CALL(self, cublasLtMatmulAlgoGetHeuristic, self->lt, as->operation, as->a, as->b, as->c, as->d,
           self->preference, TB_PEER_ALGORITHMS, results, &count))
    return 0;
  return count;
}

/* Where cuBLASLt cannot fuse the activation, it is timed without it, and a star in the name says so. */
static int search(tb_peer *peer, int step, const tilebed_problem *problem, uint32_t alignment,
                  tb_peer_gemm found[TB_PEER_ALGORITHMS]) {
  cublas *self = (cublas *)peer;
  description *as = &self->searches[step];
  forget_search(self, as);
  if (problem->batch.kind > TILEBED_STRIDED || problem->d.layout == TILEBED_INTERLEAVED_32 ||
      !has_known_types(problem) || describe_problem(self, problem, as) || describe_memory(self, alignment))
    return 0;
  cublasLtMatmulHeuristicResult_t results[TB_PEER_ALGORITHMS];
  int count = suggest(self, as, problem->bias.data, problem->activation, results);
  const bool skips = !count && problem->activation;
  if (skips) count = suggest(self, as, problem->bias.data, TILEBED_IDENTITY, results);
  for (int rank = 0; rank < count; rank++) {
    as->suggestions[rank] = (suggestion){self, as, results[rank].algo};
    found[rank] =
        (tb_peer_gemm){.run = run_suggestion, .context = &as->suggestions[rank], .skips_activation = skips};
    snprintf(found[rank].name, sizeof found[rank].name, "Lt%d%s", rank + 1, skips ? "*" : "");
  }
  return count;
}

/* ---- Opening and closing ---- */

static void close_peer(tb_peer *peer) {
  cublas *self = (cublas *)peer;
  for (int step = 0; step < TB_MOST_STEPS; step++) forget_search(self, &self->searches[step]);
  if (self->preference) self->library.cublasLtMatmulPreferenceDestroy(self->preference);
  if (self->lt) self->library.cublasLtDestroy(self->lt);
  if (self->handle) self->library.cublasDestroy_v2(self->handle);
  free(self);
}

static tilebed_status start(cublas *self) {
  TB_TRY(tb_cublas_library_load(&self->library));
  const size_t version = self->library.cublasLtGetVersion();
  snprintf(self->peer.name, sizeof self->peer.name, "cuBLAS %zu.%zu.%zu", version / 10000,
           version / 100 % 100, version % 100);
  TB_TRY(CALL(self, cublasCreate_v2, &self->handle));
  if (self->options.wide_reductions)
    TB_TRY(CALL(self, cublasSetMathMode, self->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  TB_TRY(use_stream(self, NULL));
  TB_TRY(CALL(self, cublasLtCreate, &self->lt));
  return CALL(self, cublasLtMatmulPreferenceCreate, &self->preference);
}

tilebed_status tb_cublas_open(const tb_cublas_options *options, tb_peer **peer) {
  *peer = NULL;
  cublas *self = calloc(1, sizeof *self);
  if (!self) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for cuBLAS");
  self->peer = (tb_peer){.standard = {.name = "default", .run = run_default, .context = self},
                         .search = search,
                         .close = close_peer};
  self->options = *options;
  const tilebed_status status = start(self);
  if (status == TILEBED_OK)
    *peer = &self->peer;
  else
    close_peer(&self->peer);
  return status;
}
