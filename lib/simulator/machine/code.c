#include "simulator/machine/code.h"

const tb_scalar_info tb_scalars[TB_SCALAR_COUNT] = {
    [TB_PRED] = {"pred", 1, TB_PRED},   [TB_B8] = {"b8", 8, TB_B8},
    [TB_B16] = {"b16", 16, TB_B16},     [TB_B32] = {"b32", 32, TB_B32},
    [TB_B64] = {"b64", 64, TB_B64},     [TB_B128] = {"b128", 128, TB_B128},
    [TB_U4] = {"u4", 4, TB_U4},         [TB_U8] = {"u8", 8, TB_U8},
    [TB_U16] = {"u16", 16, TB_U16},     [TB_U16X2] = {"u16x2", 32, TB_U16},
    [TB_U32] = {"u32", 32, TB_U32},     [TB_U64] = {"u64", 64, TB_U64},
    [TB_S4] = {"s4", 4, TB_S4},         [TB_S8] = {"s8", 8, TB_S8},
    [TB_S16] = {"s16", 16, TB_S16},     [TB_S16X2] = {"s16x2", 32, TB_S16},
    [TB_S32] = {"s32", 32, TB_S32},     [TB_S64] = {"s64", 64, TB_S64},
    [TB_E4M3] = {"e4m3", 8, TB_E4M3},   [TB_E4M3X2] = {"e4m3x2", 16, TB_E4M3},
    [TB_E5M2] = {"e5m2", 8, TB_E5M2},   [TB_E5M2X2] = {"e5m2x2", 16, TB_E5M2},
    [TB_F16] = {"f16", 16, TB_F16},     [TB_F16X2] = {"f16x2", 32, TB_F16},
    [TB_BF16] = {"bf16", 16, TB_BF16},  [TB_BF16X2] = {"bf16x2", 32, TB_BF16},
    [TB_TF32] = {"tf32", 32, TB_TF32},  [TB_F32] = {"f32", 32, TB_F32},
    [TB_F32X2] = {"f32x2", 64, TB_F32}, [TB_F64] = {"f64", 64, TB_F64},
    [TB_B1] = {"b1", 1, TB_B1},
};
