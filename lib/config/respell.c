#include "config/respell.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#define PAIR "[0-9]+x[0-9]+"
#define SHAPE PAIR "x[0-9]+"
/* sgemm_nt.128x64x8_32x32x1_8x4_4x8_4x2 ends with a thread's tile, a warp's lanes and a block's warps. */
#define SIMT(letter, type, sum)                                                             \
  {                                                                                         \
    letter "gemm_", "_" letter "gemm_([nt])([nt])[._](" SHAPE "_" SHAPE ")(_" PAIR "){3}$", \
        "_Gemm_" type "\\1_" type "\\2_" type "t_simt_" sum "_\\3", "the thread's tile"     \
  }

/* One kernel serves 1 to 3 dimensions, and any stride and count of channels. */
#define CONV_OPERANDS "_ImplicitGemm_([a-z]+[0-9]+)nd?h?wc_([a-z]+[0-9]+)nd?h?wc_([a-z]+[0-9]+)nd?h?wc_"
#define CONV_ITERATOR "(_Analytic|_Optimized|_Precomputed|_Few_Channels|_Fixed_Channels)?"
#define CONV(key, words, pass, a, b, d)                                                           \
  {                                                                                               \
    key, "_(" words ")" CONV_ITERATOR CONV_OPERANDS, "_Conv" pass "_\\3" a "_\\4" b "_\\5" d "_", \
        "the rank and iterator"                                                                   \
  }

/* Each rule in turn replaces the first match of `pattern`, an extended regular expression, in any letter
 * case. It is tried only on names that contain `key`, since compiling a pattern takes far longer than
 * parsing. */
static const struct {
  const char *key, *pattern, *replacement, *ignored;
} rules[] = {
    /* The oldest GPU that tilebed runs on is SM70, whose SIMT kernels have the same design. */
    {"SM50_", "^SM50_", "SM70_", "SM50"},
    {"SM6", "^SM6[01]_", "SM70_", "SM60 or SM61"},
    SIMT("s", "f32", "f32"),
    SIMT("d", "f64", "f64"),
    SIMT("h", "f16", "f16"),
    SIMT("i", "s32", "s32"),
    SIMT("c", "cf32", "f32"),
    SIMT("z", "cf64", "f64"),
    {"_dp4a", "_simt_op_dp4a(_perf|_sliced_k)?[._](" SHAPE "_" PAIR ")x[48]$", "_s8t_simt_s32_\\2x1", NULL},
    CONV("_Fprop_", "Conv[123]d_Fprop", "Fprop", "t", "n", "t"),
    CONV("_Dgrad_", "Conv[123]d_Dgrad|Conv[23]d_Strided_Dgrad", "Dgrad", "t", "t", "t"),
    CONV("_Deconv", "Deconv[23]d|Deconv2d_Fprop", "Dgrad", "t", "t", "t"),
    CONV("_Wgrad_", "Conv[123]d_Wgrad", "Wgrad", "n", "t", "n"),
    {"_Sparse_", "_Sparse_Gemm_([a-z0-9]+)n_", "_Sparse_Gemm_\\1t_", "A's layout"},
    {"_Sparse_", "_Sparse_Gemm_f32t_f32([nt])_", "_Sparse_Gemm_tf32t_tf32\\1_", NULL},
    {"SM90_Device_Sparse_", "_tensorop_", "_tensor_op_gmma_", NULL},
    {"_Gemm_XOR_", "_Gemm_XOR_", "_GemmXor_", NULL},
    /* SM75's only product of bits is by exclusive or, and wmma on fewer than 8 bits compiles to mma.sync. */
    {"SM75_Device_Gemm_b1", "_Gemm_", "_GemmXor_", NULL},
    {"_wmma_", "_((b1|[su]4)n_s32[nt])_wmma_", "_\\1_", "wmma"},
    /* 128x128_32x3_64x64x32 has the tile's k and the stages in the middle. */
    {"_Conv",
     "(_unity_stride|_channels_[1248]|_swizzle4)?(_align[1248])?[._](" PAIR ")_([0-9]+)x([0-9]+)_(" SHAPE
     ")$",
     "\\2_\\3x\\4_\\6_stages\\5", NULL},
    {"SM90_device_Conv", "_tensor_op_([fs][0-9]+[._]" SHAPE "_[1248]x[1248]x1)$",
     "_tensor_op_gmma_\\1_im2col", NULL},
};

enum { GROUPS = 10 };

/* Leaves the name alone if the result would be too long, so that the parser refuses it. */
static bool replace(char name[TB_NAME_BYTES], const regmatch_t groups[GROUPS], const char *replacement) {
  char result[8 * TB_NAME_BYTES];
  int length = snprintf(result, sizeof result, "%.*s", (int)groups[0].rm_so, name);
  for (const char *at = replacement; *at; at++) {
    if (*at != '\\') {
      result[length++] = *at;
      continue;
    }
    const regmatch_t group = groups[*++at - '0'];
    for (regoff_t i = group.rm_so; i < group.rm_eo; i++) result[length++] = name[i];
  }
  length += snprintf(result + length, sizeof result - (size_t)length, "%s", name + groups[0].rm_eo);
  if (length < TB_NAME_BYTES) memcpy(name, result, (size_t)length + 1);
  return length < TB_NAME_BYTES;
}

const char *tb_respell(const char *name, char buffer[TB_NAME_BYTES], char ignored[TB_NAME_BYTES]) {
  const char *spelled = name;
  snprintf(buffer, TB_NAME_BYTES, "%s", name);
  for (size_t i = 0; i < TB_COUNT(rules); i++) {
    regex_t pattern;
    regmatch_t groups[GROUPS];
    if (!strcasestr(buffer, rules[i].key) || regcomp(&pattern, rules[i].pattern, REG_EXTENDED | REG_ICASE))
      continue;
    if (regexec(&pattern, buffer, GROUPS, groups, 0) == 0 && replace(buffer, groups, rules[i].replacement)) {
      if (rules[i].ignored) tb_append(ignored, TB_NAME_BYTES, "%s%s", *ignored ? ", " : "", rules[i].ignored);
      spelled = buffer;
    }
    regfree(&pattern);
  }
  return spelled;
}
