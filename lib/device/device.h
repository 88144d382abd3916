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
  int arch;                   /* compute capability: 90 */
  int multiprocessors;        /* that this context may use */
  int shared_bytes_per_block; /* the most that one block may opt into */
  int max_cluster_blocks;     /* 0 where only the architecture limits them; a green context may allow fewer */
  int64_t l2_bytes;
  int f64_ratio;   /* the rate of f32 FMAs over that of f64: 2 on an H100, 64 on an H800 or a GeForce */
  double clock_hz; /* the multiprocessors' peak */
  double memory_bytes_per_s; /* the peak */
} tb_device_info;

/* Initialisers for a device that has no rates of its own, such as the simulator: those of an H100 SXM. */
#define TB_H100_RATES .f64_ratio = 2, .clock_hz = 1.98e9, .memory_bytes_per_s = 3.352e12

typedef struct {
  int threads;
  int shared_bytes;
} tb_block_shape;

typedef struct {
  const tb_kernel *kernel;
  int64_t blocks; /* 1 to 2^31 - 1, and a multiple of `cluster` */
  int cluster;    /* blocks in a cluster, up to 16; 0 or 1 for none */
  /* Added to the kernel's own shared memory, usually to limit the blocks on a multiprocessor. It may be
   * negative, and may raise the total to half of shared_bytes_per_block at most. */
  int extra_shared_bytes;
  /* Programmatic dependent launch (PDL), from SM90 on: the kernel may start before the stream's previous one
   * ends, and must execute griddepcontrol.wait before it touches global memory. */
  bool pdl;
  const void *parameters;
  size_t parameter_bytes;
  void *stream;
  /* The call's workspace. The simulator lets a kernel leave junk there, for a later one to drop. */
  const void *workspace;
  size_t workspace_bytes;
} tb_launch;

/* One spatial axis of images in TMA's im2col mode. A box's lines are the pixels at `positions` places `step`
 * apart, from `first` on, each moved by the load's offset. */
typedef struct {
  int extent, first, positions, step;
} tb_im2col_axis;

/* The limits of that mode, with three spatial axes: a corner lies within so many pixels of the image's, and
 * an offset is below twice as many. */
enum { TB_IM2COL_REACH = 16, TB_IM2COL_MOST_STEP = 8 };

/* Of the last position, from the last pixel. */
static inline int tb_im2col_upper_corner(tb_im2col_axis axis) {
  return axis.first + (axis.positions - 1) * axis.step - (axis.extent - 1);
}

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
  int fetch_bytes; /* L2 promotion, the bytes fetched from memory at a time: 64, 256, or 0 for the usual 128
                    */
  /* Unless zeros, the map is for im2col loads: a matrix is an image, and a line is a pixel. Width comes
   * first. */
  tb_im2col_axis axes[3];
} tb_tensor_shape;

/* A shape in the terms of the driver's two calls. */
typedef struct {
  uint32_t rank, box[5], steps[5];
  uint64_t extents[5], stride_bytes[4];
  int lower_corner[3], upper_corner[3];
} tb_tensor_dimensions;

tb_tensor_dimensions tb_dimensions_of(const tb_tensor_shape *shape);

enum { TB_WORKSPACE_FLAG_BYTES = 4096 };

/* Scratch memory that is the borrower's alone for the work that it queues before giving it back. Both parts
 * are aligned to 256 bytes. */
typedef struct {
  void *memory; /* holds garbage */
  /* TB_WORKSPACE_FLAG_BYTES through which the blocks of a kernel may signal each other. They are zero once
   * the stream's earlier work has ended, and every kernel must leave them zero. */
  void *flags;
  /* The device's own record of the loan. */
  void *owner, *stream;
  bool captured;
} tb_workspace;

typedef struct {
  void (*close)(tb_device *device);
  /* See tb_device_for_stream. NULL for a device that has no contexts. */
  tilebed_status (*for_stream)(tb_device *device, void *stream, tb_device **result);
  tilebed_status (*allocate)(tb_device *device, size_t bytes, void **memory);
  void (*release)(tb_device *device, void *memory);
  /* As tilebed_copy. */
  tilebed_status (*copy)(tb_device *device, void *to, const void *from, size_t bytes);
  tilebed_status (*synchronize)(tb_device *device, void *stream);
  /* Compiles for this device and loads. Works while a stream is being captured, but may wait for the device.
   */
  tilebed_status (*load)(tb_device *device, const tb_program *program, tb_block_shape shape,
                         const tb_kernel **kernel);
  /* Whether `load` would wait for the compiler to make machine code. */
  bool (*needs_compiling)(tb_device *device, const tb_program *program, tb_block_shape shape);
  /* How many blocks the device runs at once, for the launch's kernel, cluster and shared memory. */
  tilebed_status (*resident_blocks)(tb_device *device, const tb_launch *launch, int *blocks);
  /* `map` is 128 bytes, aligned to 128. */
  tilebed_status (*encode_tensor_map)(tb_device *device, const tb_tensor_shape *shape, void *map);
  /* See tb_device_overlaps. NULL for a device on which every launch does. */
  bool (*overlaps)(tb_device *device, void *stream);
  tilebed_status (*launch)(tb_device *device, const tb_launch *launch);
  /* A repeated request allocates nothing. Under capture, the memory lasts as long as the graph. */
  tilebed_status (*borrow_workspace)(tb_device *device, void *stream, size_t bytes, tb_workspace *workspace);
  void (*return_workspace)(tb_device *device, tb_workspace *workspace);
} tb_device_calls;

struct tb_device {
  const tb_device_calls *calls;
  tb_device_info info;
  bool pdl_disabled; /* ignore tb_launch.pdl; set it on the device that was opened, before any use */
};

/* The device that work on `stream` must go through: that of the stream's CUDA context, which for a default
 * stream is the thread's current one. Each context has its own `info` and its own kernels, so whatever is
 * cached must be keyed by the result. It lasts until `device` is closed, and is never closed by itself. */
static inline tilebed_status tb_device_for_stream(tb_device *device, void *stream, tb_device **result) {
  *result = device;
  return device->calls->for_stream ? device->calls->for_stream(device, stream, result) : TILEBED_OK;
}

/* Whether PDL is likely to start the stream's next kernel beside the one before it. If not, that launch is
 * quicker without PDL, and has no time to spend on prefetching. */
static inline bool tb_device_overlaps(tb_device *device, void *stream) {
  return !device->calls->overlaps || device->calls->overlaps(device, stream);
}

#endif
