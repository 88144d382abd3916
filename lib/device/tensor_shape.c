#include "device/device.h"

tb_tensor_dimensions tb_dimensions_of(const tb_tensor_shape *shape) {
  tb_tensor_dimensions d = {
      .rank = shape->axes->extent ? 5 : 3,
      .box = {(uint32_t)(shape->swizzle_bytes / shape->element_bytes), (uint32_t)shape->box_lines, 1},
      .steps = {1, 1, 1, 1, 1},
      .extents = {(uint64_t)shape->line_length, (uint64_t)shape->lines},
      .stride_bytes = {(uint64_t)shape->line_stride_bytes}};
  for (int i = 0; i < 3 && shape->axes->extent; i++) {
    const tb_im2col_axis axis = shape->axes[i];
    d.extents[i + 1] = (uint64_t)axis.extent;
    d.stride_bytes[i + 1] = d.stride_bytes[i] * (uint64_t)axis.extent;
    d.steps[i + 1] = (uint32_t)axis.step;
    d.lower_corner[i] = axis.first;
    d.upper_corner[i] = tb_im2col_upper_corner(axis);
  }
  d.extents[d.rank - 1] = (uint64_t)shape->matrices;
  d.stride_bytes[d.rank - 2] = (uint64_t)shape->matrix_stride_bytes;
  return d;
}
