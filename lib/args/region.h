/* The bytes that a batch of matrices occupies, and whether two such regions have a byte in common. */
#ifndef TB_ARGS_REGION_H
#define TB_ARGS_REGION_H

#include <stdbool.h>
#include <stdint.h>

/* Sizes and strides count bytes, and a stride is at least a line. A region with no lines is empty. */
typedef struct {
  uint64_t first;
  int64_t line_bytes, lines, stride, matrices, matrix_stride;
} tb_region;

/* From the first byte to just past the last; -1 where that overflows. */
int64_t tb_region_span(const tb_region *region);

/* Both are exact, so that blocks of one big matrix, and interleaved batches, are not mistaken for overlaps.
 * Spans must not overflow. */
bool tb_regions_overlap(const tb_region *x, const tb_region *y);
bool tb_region_overlaps_itself(const tb_region *region);

#endif
