/* What the library needs of a device. The CUDA driver and the simulator each implement it.
 * Every call is safe from many threads, and leaves the thread's current CUDA context as it was. */
#ifndef TB_DEVICE_DEVICE_H
#define TB_DEVICE_DEVICE_H

#include "compile/program.h"

#include <tilebed/tilebed.h>

typedef struct tb_device tb_device;
typedef struct tb_kernel tb_kernel; /* a loaded program; it lasts until its device is closed */

typedef struct {
  char name[128];
  bool simulated;
  int arch; /* compute capability: 90 */
  int multiprocessors;
  int shared_bytes_per_block; /* the most that one block may opt into */
  int64_t l2_bytes;
} tb_device_info;

typedef struct {
  int threads;
  int shared_bytes;
} tb_block_shape;

typedef struct {
  const tb_kernel *kernel;
  int64_t blocks; /* 1 to 2^31 - 1, and a multiple of `cluster` */
  int cluster;    /* blocks in a cluster, up to 16; 0 or 1 for none */
  /* Over the kernel's own, as far as half of what a block may have. Negative to do without some. */
  int extra_shared_bytes;
  /* From SM90 on, start before the stream's previous kernel ends. The kernel must then call
   * wait_for_earlier_kernels before it touches global memory. */
  bool overlap;
  const void *parameters;
  size_t parameter_bytes;
  void *stream;
} tb_launch;

/* A batch of matrices as TMA sees it: `lines` runs of `line_length` contiguous elements in each. Loads fill
 * what is out of range with zeros. The box is one swizzle width by `box_lines`, in one matrix. */
typedef struct {
  const void *base;
  int element_bytes;   /* 1, 2, 4 or 8 */
  bool rounds_to_tf32; /* loads round f32 to nearest; otherwise bits are copied unchanged */
  int64_t line_length, lines, matrices;
  int64_t line_stride_bytes, matrix_stride_bytes;
  int swizzle_bytes; /* 32, 64 or 128 */
  int box_lines;
  int fetch_bytes; /* that L2 takes from memory at a time: 64, 256, or 0 for the usual 128 */
} tb_tensor_shape;

/* Scratch memory that is the borrower's alone for the work that it queues before giving it back. */
typedef struct {
  void *memory; /* 256-byte aligned; holds garbage */
  void *owner;  /* the device's own record */
} tb_workspace;

typedef struct {
  void (*close)(tb_device *device);
  tilebed_status (*allocate)(tb_device *device, size_t bytes, void **memory);
  void (*release)(tb_device *device, void *memory);
  /* As tilebed_copy. */
  tilebed_status (*copy)(tb_device *device, void *to, const void *from, size_t bytes);
  tilebed_status (*synchronize)(tb_device *device, void *stream);
  /* Compiles for this device and loads. Works while a stream is being captured. */
  tilebed_status (*load)(tb_device *device, const tb_program *program, tb_block_shape shape,
                         const tb_kernel **kernel);
  /* How many blocks the whole device runs at once, for the launch's kernel, cluster and shared memory. */
  tilebed_status (*resident_blocks)(tb_device *device, const tb_launch *launch, int *blocks);
  /* `map` is 128 bytes, aligned to 128. */
  tilebed_status (*encode_tensor_map)(tb_device *device, const tb_tensor_shape *shape, void *map);
  tilebed_status (*launch)(tb_device *device, const tb_launch *launch);
  /* A repeated request allocates nothing. Under capture, the memory lasts as long as the graph. */
  tilebed_status (*borrow_workspace)(tb_device *device, void *stream, size_t bytes, tb_workspace *workspace);
  void (*return_workspace)(tb_device *device, tb_workspace *workspace);
} tb_device_calls;

struct tb_device {
  const tb_device_calls *calls;
  tb_device_info info;
};

/* `name` is as tilebed_options.device. */
tilebed_status tb_device_open(const char *name, tb_device **device);

#endif
