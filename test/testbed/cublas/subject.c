/* What cublasGemmEx and its batched forms promise. Its pointer arrays must be aligned, so they are subjects
 * of their own. test/subjects/cublas_departures.c shows why each limit is needed. */
#include "testbed/cublas/subject.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "testbed/cublas/cublas.h"

static const struct {
  const char *name;
  tilebed_type input, output;
  bool arrays;
} kinds[] = {
    {"cublas_f32", TILEBED_F32, TILEBED_F32, false},
    {"cublas_f64", TILEBED_F64, TILEBED_F64, false},
    {"cublas_f16", TILEBED_F16, TILEBED_F16, false},
    {"cublas_f16_f32", TILEBED_F16, TILEBED_F32, false},
    {"cublas_bf16", TILEBED_BF16, TILEBED_BF16, false},
    {"cublas_bf16_f32", TILEBED_BF16, TILEBED_F32, false},
    {"cublas_f32_arrays", TILEBED_F32, TILEBED_F32, true},
    {"cublas_f16_arrays", TILEBED_F16, TILEBED_F16, true},
};

static tilebed_status run(const tilebed_problem *problem, void *context) {
  (void)context;
  static tb_peer *cublas; /* one for the life of the process, as programs keep theirs */
  if (!cublas) TB_TRY(tb_cublas_open(&(tb_cublas_options){.wide_reductions = true}, &cublas));
  return cublas->standard.run(problem, cublas->standard.context);
}

tilebed_status tb_cublas_subject(int index, tilebed_subject *declared) {
  if ((size_t)index >= TB_COUNT(kinds))
    return tb_cublas_routine_subject(index - (int)TB_COUNT(kinds), declared);
  *declared = (tilebed_subject){
      .version = TILEBED_SUBJECT_VERSION,
      .name = kinds[index].name,
      .run = run,
      .cuda = true,
      .a = kinds[index].input,
      .d = kinds[index].output,
      .limits = TILEBED_ONLY_NONZERO_ALPHA | TILEBED_ONLY_POSITIVE_ZERO | TILEBED_ONLY_SMALL_OFFSETS |
                (tb_type_bytes(kinds[index].output) == 2 ? TILEBED_ROUNDS_TWICE : 0),
      .features =
          (kinds[index].arrays ? TILEBED_HAS_ARRAY : TILEBED_HAS_STRIDED) | TILEBED_HAS_DEVICE_SCALARS,
      .alignment = kinds[index].arrays ? 16 : 0,
      .max_size = INT32_MAX,
  };
  return tb_cublas_available();
}
