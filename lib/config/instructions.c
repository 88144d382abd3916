#include "config/instructions.h"

#include "base/arithmetic.h"

const int tb_archs[TB_ARCHS] = {70, 75, 80, 86, 89, 90};

int tb_arch_shared_bytes(int arch) {
  static const int kibibytes[TB_ARCHS] = {96, 64, 163, 99, 99, 227};
  for (int i = 0; i < TB_ARCHS; i++)
    if (tb_archs[i] == arch) return kibibytes[i] * 1024;
  return 0;
}

/* s8 and s4 stand for the unsigned integers too, and e4m3 for both 8-bit floats. */
static const struct {
  tb_class kind;
  tilebed_type input;
  int since;
  tb_shape shape;
} instructions[] = {
    {TB_WMMA, TILEBED_F16, 70, {16, 16, 16}}, {TB_WMMA, TILEBED_F16, 70, {32, 8, 16}},
    {TB_WMMA, TILEBED_F16, 70, {8, 32, 16}},  {TB_WMMA, TILEBED_S8, 75, {16, 16, 16}},
    {TB_WMMA, TILEBED_S8, 75, {32, 8, 16}},   {TB_WMMA, TILEBED_S8, 75, {8, 32, 16}},
    {TB_MMA, TILEBED_F16, 80, {16, 8, 16}},   {TB_MMA, TILEBED_F16, 75, {16, 8, 8}},
    {TB_MMA, TILEBED_BF16, 80, {16, 8, 16}},  {TB_MMA, TILEBED_BF16, 80, {16, 8, 8}},
    {TB_MMA, TILEBED_TF32, 80, {16, 8, 8}},   {TB_MMA, TILEBED_TF32, 80, {16, 8, 4}},
    {TB_MMA, TILEBED_S8, 80, {16, 8, 32}},    {TB_MMA, TILEBED_S8, 80, {16, 8, 16}},
    {TB_MMA, TILEBED_S8, 75, {8, 8, 16}},     {TB_MMA, TILEBED_E4M3, 89, {16, 8, 32}},
    {TB_MMA, TILEBED_F64, 90, {16, 8, 4}},    {TB_MMA, TILEBED_F64, 90, {16, 8, 8}},
    {TB_MMA, TILEBED_F64, 90, {16, 8, 16}},   {TB_MMA, TILEBED_F64, 80, {8, 8, 4}},
    {TB_MMA, TILEBED_S4, 80, {16, 8, 64}},    {TB_MMA, TILEBED_S4, 75, {8, 8, 32}},
    {TB_MMA, TILEBED_B1, 80, {16, 8, 256}},   {TB_MMA, TILEBED_B1, 75, {8, 8, 128}},
};

/* Of mma.sp's shapes we use those that take 32 bytes of each row of A, and so twice that of B. */
static bool has_sparse_form(tb_shape shape, tilebed_type input) {
  return shape.m == 16 && shape.k * tb_type_bits(input) == 256;
}

bool tb_instruction_shape(const tb_config *config, int index, tb_shape *shape) {
  const bool sparse = config->operation->has_sparse_a;
  const tilebed_type input = tb_widens_to_f64(config) ? TILEBED_F64 : tb_type_family(config->types.a);
  for (size_t i = 0; i < TB_COUNT(instructions); i++) {
    if (instructions[i].kind != config->kind || instructions[i].since > config->arch ||
        instructions[i].input != input || (sparse && !has_sparse_form(instructions[i].shape, input)) ||
        index-- > 0)
      continue;
    *shape = instructions[i].shape;
    shape->k <<= sparse;
    return true;
  }
  return false;
}
