/* What cuBLAS's documentation promises of cublasGemmEx and its batched forms. */
#include "testbed/cublas/subject.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "testbed/cublas/cublas.h"

static const struct {
  const char *name;
  tilebed_type input, output;
} kinds[] = {
    {"cublas_f32", TILEBED_F32, TILEBED_F32},    {"cublas_f64", TILEBED_F64, TILEBED_F64},
    {"cublas_f16", TILEBED_F16, TILEBED_F16},    {"cublas_f16_f32", TILEBED_F16, TILEBED_F32},
    {"cublas_bf16", TILEBED_BF16, TILEBED_BF16}, {"cublas_bf16_f32", TILEBED_BF16, TILEBED_F32},
};

static tilebed_status run(const tilebed_problem *problem, void *context) {
  (void)context;
  static tb_peer *cublas; /* one for the life of the process, as programs keep theirs */
  if (!cublas) TB_TRY(tb_cublas_open(&(tb_cublas_options){.wide_reductions = true}, &cublas));
  return cublas->standard.run(problem, cublas->standard.context);
}

tilebed_status tb_cublas_subject(int index, tilebed_subject *declared) {
  if ((size_t)index >= TB_COUNT(kinds))
    return TB_FAIL(TILEBED_UNSUPPORTED, "cuBLAS has %zu subjects", TB_COUNT(kinds));
  *declared = (tilebed_subject){
      .version = TILEBED_SUBJECT_VERSION,
      .name = kinds[index].name,
      .run = run,
      .cuda = true,
      .a = kinds[index].input,
      .d = kinds[index].output,
      .features = TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_DEVICE_SCALARS,
      .max_size = INT32_MAX,
  };
  return tb_cublas_available();
}
