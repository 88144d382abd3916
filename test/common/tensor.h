/* A guarded tensor: a set of matrices in a subject's memory, with a copy on the host of what that memory
 * should hold. Padding and the guards on either side hold a signalling NaN, which shows in the result if it
 * is used, and changes even under `x += 0`. Matrices spread over a huge span are mapped line by line. */
#ifndef TB_COMMON_TENSOR_H
#define TB_COMMON_TENSOR_H

#include "common/growable.h"
#include "common/space.h"
#include "reference/gemm.h"

/* Which end of a tensor touches an unmapped page, in place of a guard. */
typedef enum { TB_EDGE_NONE, TB_EDGE_END, TB_EDGE_START } tb_edge;

typedef enum {
  TB_INPUT,
  TB_FORBIDDEN, /* an input that must not be read */
  TB_OUTPUT,
  TB_SCRATCH /* may hold anything afterwards */
} tb_role;

typedef struct {
  int64_t rows, columns, ld;
  int64_t start; /* in elements from the tensor's first */
} tb_matrix;

typedef struct {
  tilebed_type type;
  tilebed_layout layout;
  tb_role role;
  tb_edge edge;
  int64_t alignment; /* bytes, up to 256, that TB_EDGE_END must respect; 0 for none */
  int64_t offset;    /* elements by which the first then misses that, or else a 256-byte boundary */
  bool interleaved;  /* then `layout` is the one within a group, and an output is row-major */
  bool dense;        /* all of its padding is mapped, however much there is */
  /* Each element is a real and an imaginary part. Views see the real parts, and an output is collected as
   * those and then the imaginary ones. */
  bool is_complex;
} tb_tensor_form;

/* Three spaces with the same offsets. `seen` is a host copy of `live`, and needed only for a GPU. */
typedef struct {
  tb_space image, live, seen;
} tb_tensor_memory;

/* Start from `{.device = device}`, with NULL for the host. A tensor is laid out anew for each problem. */
typedef struct {
  tb_device *device;
  tb_tensor_form form;
  int64_t count, piece_count;
  tb_growable matrices, pieces;   /* of tb_matrix, and of the tb_byte_range that are guarded */
  tb_byte_range span;             /* from the first element to past the last */
  tb_tensor_memory dense, sparse; /* the first stays mapped, since mapping is slow on a GPU */
  bool is_sparse, is_sent;
} tb_tensor;

/* The contiguous runs of a matrix, which lie a leading dimension apart. An interleaved one's are its groups.
 */
typedef struct {
  int64_t count, length;
} tb_lines;

tb_lines tb_lines_of(int64_t rows, int64_t columns, tilebed_layout layout, bool interleaved);

/* The size of a matrix whose lines are padded only to a whole byte, and a view of one. */
int64_t tb_packed_bytes(tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns);
tb_view tb_packed_view(void *data, tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns);

void tb_tensor_close(tb_tensor *tensor);

/* Laying out takes two steps: fill in the `count` matrices that the first gives, then call the second. Every
 * element of the image then holds the guards' pattern. */
tilebed_status tb_tensor_begin(tb_tensor *tensor, int64_t count, tb_matrix **matrices);
tilebed_status tb_tensor_lay_out(tb_tensor *tensor, tb_tensor_form form);

/* A tensor of one matrix shares it among all indices. */
tb_matrix tb_tensor_matrix(const tb_tensor *tensor, int64_t index);
tb_view tb_tensor_image(const tb_tensor *tensor, int64_t index);
tb_view tb_tensor_live(const tb_tensor *tensor, int64_t index);

/* Makes the subject's memory equal the image (on a GPU, in the order of the default stream), and gives the
 * subject the access that the role allows. */
tilebed_status tb_tensor_send(tb_tensor *tensor);

typedef struct {
  bool found;
  int64_t element; /* counted from the tensor's first, so negative in the guard before it */
} tb_stray_write;

/* Finds the first byte that changed against the tensor's role. An output's matrices are copied to `packed`,
 * one after another, in their own layout, with each line padded only to a whole byte. */
tilebed_status tb_tensor_collect(tb_tensor *tensor, void *packed, tb_stray_write *stray);

#endif
