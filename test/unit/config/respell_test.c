/* Names of CUTLASS's tests that are rewritten before they are parsed. */
#include "common/shim.h"
#include "config/config.h"

#include <string.h>

TEST(Respell, a_name_of_cutlass_selects_our_kernel) {
  static const char *const names[][2] = {
      {"SM80_Device_Conv2d_Fprop_Few_Channels_ImplicitGemm_f16nhwc_f16nhwc_f16nhwc_tensor_op_f32_channels_2."
       "64x64_32x3_32x32x32",
       "SM80_Device_ConvFprop_f16t_f16n_f16t_tensor_op_f32_64x64x32_32x32x32"},
      {"SM90_device_conv3d_dgrad_implicitgemm_f16ndhwc_f16ndhwc_f32ndhwc_tensor_op_f32.64x64x64_2x2x1",
       "SM90_Device_ConvDgrad_f16t_f16t_f32t_tensor_op_gmma_f32_64x64x64_2x2x1_im2col"},
      {"SM80_Device_Sparse_Gemm_f32n_f32t_f32t_tensor_op_f32.64x64x64_32x32x32",
       "SM80_Device_Sparse_Gemm_tf32t_tf32t_f32t_tensor_op_f32_64x64x64_32x32x32"},
      {"SM80_Device_Gemm_XOR_b1t_b1n_s32n_tensor_op_s32.64x64x1024_32x32x1024",
       "SM80_Device_GemmXor_b1t_b1n_s32n_tensor_op_s32_64x64x1024_32x32x1024"},
      {"SM50_device_sgemm_nt.128x64x8_32x32x1_8x4_4x8_4x2",
       "SM70_Device_Gemm_f32n_f32t_f32t_simt_f32_128x64x8_32x32x1"},
  };
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    tb_config config;
    char name[TB_NAME_BYTES];
    ASSERT_OK(tb_config_parse(names[i][0], &config));
    tb_config_name(&config, name);
    ASSERT_THAT(strcmp(name, names[i][1]) == 0, "%s selects %s", names[i][0], name);
  }
}
