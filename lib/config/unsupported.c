#include "config/unsupported.h"

#include "base/arithmetic.h"

#include <fnmatch.h>
#include <stddef.h>

/* Extended shell patterns on the whole name, in any letter case. */
static const struct {
  const char *pattern, *feature;
} features[] = {
    {"*_@(Depthwise|Conv2d_Group)_*",
     "kernels of their own for grouped convolutions, which run as strided batches"},
    {"*ImplicitGemm_@(*ncxhwx|[cq]f32|fe[45]m|s4)*",
     "convolution of interleaved, complex, 8-bit float or 4-bit tensors"},
    {"*_@(Gemv|Gett)_*", "separate GEMV or tensor-contraction kernels"},
    {"*@(Blockscale|Blockwise)*", "block scales but in its Linear kernels, which docs/linear.md describes"},
    {"*_qgemm_*", "quaternions"},
    {"@(SM1[0-9][0-9]|cutlass3x_sm1[0-9][0-9])*",
     "kernels of Blackwell's own; those GPUs run the SM80 to SM90 mma.sync names"},
    {"*_@([su]2|e2m1|e2m3|e3m2)[nt]_*", "plain products of 2-bit integers, or of 4-bit and 6-bit floats"},
    {"*_@([su]4|b1)n_@([su]4|b1)t_*",
     "4-bit or 1-bit operands that are not K-major, such as interleaved ones"},
    {"*_@(cf16|q@(f16|f32|tf32|f64))[ntch]_*", "quaternions, or interleaved complex numbers in f16"},
    {"*_@(f32a[nt]|f64a[nt]|affin?(e)2)_*", "affine layouts"},
    {"*_mixed_input*", TB_MIXED_INPUTS},
    {"*@(With?(_)@(Broadcast|Reduction|Residual)|Reduce|Aux|VoidD|dReLU|dGELU|dBias|bGrad|EVT|Broadcast)*",
     "epilogue trees, reductions or second outputs; an elementwise step can be an epilogue of your own"},
    {"*Scheduler*", "separate tests of tile schedulers"}};

const char *tb_unsupported_feature(const char *name) {
  for (size_t i = 0; i < TB_COUNT(features); i++)
    if (fnmatch(features[i].pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0) return features[i].feature;
  return NULL;
}
