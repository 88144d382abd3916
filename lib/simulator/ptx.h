/* Runs anyone's PTX on a simulated device (simulator.h), much as the CUDA driver's module API would.
 *
 * Device memory is host memory: what the device's `allocate` returned or tb_simulator_expose was given. The
 * host reads and writes it directly. Every call is safe from many threads, and a launch is over when it
 * returns. */
#ifndef TB_SIMULATOR_PTX_H
#define TB_SIMULATOR_PTX_H

#include "device/device.h"

typedef struct tb_ptx_module tb_ptx_module;

typedef struct {
  uint32_t x, y, z;
} tb_dim3;

typedef struct {
  uint32_t offset, bytes;
} tb_ptx_parameter;

/* An .entry of a module. It lasts as long as the module. */
typedef struct {
  const char *name;
  const tb_ptx_parameter *parameters;
  uint32_t parameter_count, parameter_bytes;
  uint32_t static_shared_bytes, local_bytes;
  int target_arch; /* of the module's .target: 90 for sm_90 and sm_90a */
  /* The kernel's directives, each zero where absent: .maxntid (the product), .minnctapersm, .maxnreg,
   * .reqntid and .reqnctapercluster. */
  uint32_t max_threads, min_blocks, max_registers;
  tb_dim3 required_block, required_cluster;
} tb_ptx_kernel;

/* Copies `text`, reads its declarations, and allocates and initialises its variables. The module lasts until
 * it is unloaded or the device is closed. Faulty text gives TILEBED_COMPILE_ERROR and names the line. */
tilebed_status tb_ptx_load(tb_device *device, const char *text, size_t bytes, tb_ptx_module **result);
void tb_ptx_unload(tb_ptx_module *module);

/* Decodes the kernel and the functions that it calls, the first time that it is asked for. Gives
 * TILEBED_INVALID_ARGUMENT if there is none of that name, and TILEBED_UNSUPPORTED, with the instruction and
 * its line, if the simulator lacks one that it uses or the device's architecture cannot run its .target. */
tilebed_status tb_ptx_find_kernel(tb_ptx_module *module, const char *name, const tb_ptx_kernel **kernel);
/* A .global or .const variable. TILEBED_INVALID_ARGUMENT if there is none of that name. */
tilebed_status tb_ptx_find_variable(tb_ptx_module *module, const char *name, void **address, size_t *bytes);

typedef struct {
  const tb_ptx_kernel *kernel;
  tb_dim3 grid, block;
  tb_dim3 cluster; /* zeros for the kernel's .reqnctapercluster, or else for no cluster */
  uint32_t dynamic_shared_bytes;
  bool programmatic;      /* a programmatic dependent launch (PDL): it may start before the previous ends */
  bool cooperative;       /* which cooperative groups need for a barrier of the grid */
  const void *parameters; /* kernel->parameter_bytes of them, laid out as kernel->parameters says */
} tb_ptx_launch;

/* TILEBED_INVALID_ARGUMENT for a launch that the driver would refuse; the caller enforces the opt-in to more
 * than 48 KiB of dynamic shared memory. TILEBED_DEVICE_ERROR, and "simulator: RULE: FILE:LINE: ...", for a
 * kernel that breaks a rule. The device stays usable. Device printf writes to stdout. */
tilebed_status tb_ptx_run(tb_device *device, const tb_ptx_launch *launch);

/* The arguments of cuTensorMapEncodeTiled. Enumerations have the driver's numbers. */
typedef struct {
  const void *base;
  uint32_t type; /* CUtensorMapDataType */
  uint32_t rank;
  uint64_t extents[5];
  uint64_t stride_bytes[4]; /* of dimensions 1 and up */
  uint32_t box[5], element_strides[5];
  uint32_t interleave, swizzle, fill; /* CUtensorMapInterleave, -Swizzle and -FloatOOBfill */
  /* An im2col map has `pixels` above 0. Its box[0] counts channels, and the rest of `box` is not used. */
  uint32_t pixels;
  int lower_corner[3], upper_corner[3];
} tb_ptx_tensor;

/* Writes the 128 bytes of a map at `memory`, which may then be copied. TILEBED_INVALID_ARGUMENT, naming the
 * field, for what the driver would refuse; TILEBED_UNSUPPORTED for what the simulator lacks. */
tilebed_status tb_ptx_encode_tensor_map(const tb_ptx_tensor *tensor, void *memory);

/* Whether kernels may touch `address`, and if so the buffer that holds it. `start` and `bytes` may be NULL.
 */
bool tb_ptx_find_buffer(tb_device *device, const void *address, void **start, size_t *bytes);

#endif
