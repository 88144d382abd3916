/* Prepares every shape of a tilebed_shapes, in two passes. The first gathers the programs that their plans
 * need, to compile them side by side. The second plans each shape as a call would, which loads whatever a
 * kernel's real occupancy then changes.
 */
#ifndef TB_API_SHAPES_H
#define TB_API_SHAPES_H

#include "device/program_set.h"

#include <tilebed/prepare.h>

typedef struct {
  int64_t m, n, k, count;
} tb_sizes;

/* Adds the programs of one shape to `programs`, or where that is NULL plans the shape. */
typedef tilebed_status tb_prepare_shape(const void *context, tb_sizes sizes, tb_program_set *programs);

/* A range that is left out keeps its size in `own`. An error names its shape. */
tilebed_status tb_prepare_shapes(tb_device *device, const tilebed_shapes *shapes, tb_sizes own,
                                 tb_prepare_shape *prepare, const void *context);

#endif
