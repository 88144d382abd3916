/* Loading and launching kernels on a GPU. These are members of tb_device_calls, which describes them. */
#ifndef TB_DEVICE_KERNEL_H
#define TB_DEVICE_KERNEL_H

#include "device/context.h"

tilebed_status tb_gpu_load(tb_device *device, const tb_program *program, tb_block_shape shape,
                           const tb_kernel **result);
bool tb_gpu_needs_compiling(tb_device *device, const tb_program *program, tb_block_shape shape);
tilebed_status tb_gpu_resident_blocks(tb_device *device, const tb_launch *launch, int *blocks);
bool tb_gpu_overlaps(tb_device *device, void *stream);
tilebed_status tb_gpu_launch(tb_device *device, const tb_launch *launch);

/* Unloads every kernel from every context. */
void tb_gpu_unload_all(tb_gpu *gpu);

#endif
