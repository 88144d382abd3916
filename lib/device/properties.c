#include "device/properties.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <string.h>

enum { SLOW_F64_RATIO = 64, MULTIPROCESSORS_PER_TPC = 2 };

/* The H800 and H20 are the H100's chip with f64 held to about 1 TFLOP/s, and the driver's ratio may be the
 * chip's. They are sold under several names, so an SM90 counts as slow unless it is known to be fast. Wrongly
 * taking f64 for fast costs a factor of 50, and the opposite mistake less than 2. */
static int real_f64_ratio(const tb_device_info *info, int reported) {
  const bool trusted = info->arch != 90 || strstr(info->name, "H100") || strstr(info->name, "H200");
  return trusted ? reported : TB_MAX(reported, SLOW_F64_RATIO);
}

tilebed_status tb_describe_gpu(const tb_driver *driver, CUdevice id, tb_device_info *info) {
  int major = 0, minor = 0, l2_bytes = 0, f64_ratio = 0, clock_khz = 0, memory_khz = 0, bus_bits = 0;
  *info = (tb_device_info){0};
  const struct {
    CUdevice_attribute name;
    int *value;
  } attributes[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
                    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->multiprocessors},
                    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info->shared_bytes_per_block},
                    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes},
                    {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, &f64_ratio},
                    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &clock_khz},
                    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &memory_khz},
                    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &bus_bits}};
  TB_TRY(TB_CUDA(driver, cuDeviceGetName, info->name, (int)sizeof info->name, id));
  for (size_t i = 0; i < TB_COUNT(attributes); i++)
    TB_TRY(TB_CUDA(driver, cuDeviceGetAttribute, attributes[i].value, attributes[i].name, id));
  info->arch = 10 * major + minor;
  info->l2_bytes = l2_bytes;
  info->f64_ratio = real_f64_ratio(info, f64_ratio);
  /* Memory moves data on both edges of its clock. Integrated and virtual GPUs may report zeros. */
  const tb_device_info h100 = {TB_H100_RATES};
  info->clock_hz = clock_khz ? 1e3 * clock_khz : h100.clock_hz;
  info->memory_bytes_per_s =
      memory_khz && bus_bits ? 2e3 * memory_khz * bus_bits / 8 : h100.memory_bytes_per_s;
  return TILEBED_OK;
}

void tb_describe_context(const tb_driver *driver, CUcontext context, tb_device_info *info) {
  tb_sm_resource resource = {0};
  if (!driver->cuCtxGetDevResource ||
      driver->cuCtxGetDevResource(context, &resource, TB_SM_RESOURCE_TYPE) != CUDA_SUCCESS ||
      resource.count == 0 || (int)resource.count >= info->multiprocessors)
    return;
  info->multiprocessors = (int)resource.count;
  /* A cluster must lie within one GPC. Drivers before CUDA 13 do not say how many of the partition's
   * multiprocessors are sure to share one, but the two of a TPC always do. */
  info->max_cluster_blocks =
      TB_MIN(TB_MAX((int)resource.coscheduled, MULTIPROCESSORS_PER_TPC), info->multiprocessors);
}
