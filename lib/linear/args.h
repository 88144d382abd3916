/* The arguments of tilebed_linear and tilebed_linear_pack, checked and with every default filled in. */
#ifndef TB_LINEAR_ARGS_H
#define TB_LINEAR_ARGS_H

#include "args/region.h"
#include "kernels/linear/parameters.h"

#include <tilebed/linear.h>

/* What a problem fixes about its kernel's program. kernels/linear/config.h explains the defines of the same
 * names. It has no padding. */
typedef struct {
  tilebed_type x, w, y;
  tilebed_type bias; /* TILEBED_DEFAULT_TYPE without one */
  tilebed_activation activation;
  int packed, groups, has_zeros, folds_zero_point, w_scales_by_row, halves, has_experts, gathers;
  int y_takes_tma;     /* it has 16 bits, and its rows are whole multiples of 16 bytes */
  int writes_y_scales; /* so a tile must hold whole blocks of 128 features */
} tb_linear_traits;

typedef struct {
  tilebed_linear_problem problem;
  tb_linear_traits traits;
  weight_parameters w;
  scale_parameters x_scales, y_scales;
} tb_linear_args;

/* These fail with the field, its value and the rule that it breaks. The second leaves out where the operands
 * lie. The third checks only what packing reads, and takes the formats of checkpoints too. */
tilebed_status tb_linear_args_make(const tilebed_linear_problem *problem, tb_linear_args *args);
tilebed_status tb_linear_fields_make(const tilebed_linear_problem *problem, tb_linear_args *args);
tilebed_status tb_linear_weights_make(const tilebed_linear_problem *problem, tb_linear_args *args);
tilebed_status tb_linear_check_types(tilebed_type x, tilebed_type w, tilebed_type y);
tilebed_status tb_linear_check_memory(const tb_linear_args *args);
tilebed_status tb_linear_check_packing_memory(const tb_linear_args *args, const void *memory);

/* The scales of a matrix of `rows` by `columns`, as the contiguous runs that hold them. */
tb_region tb_linear_scale_lines(const tilebed_scales *s, int64_t rows, int64_t columns);
/* How many of the `rows` of x or y one matrix of their scales serves. */
int64_t tb_linear_scaled_rows(const tilebed_linear_problem *p, const tilebed_scales *s, int64_t rows);

static inline bool tb_linear_dequantizes(const tb_linear_traits *t) { return t->w != t->x; }
static inline bool tb_linear_is_fp8(const tb_linear_traits *t) { return t->x == TILEBED_E4M3; }
static inline int64_t tb_linear_matrices(const tilebed_linear_problem *p) {
  return p->experts.count ? p->experts.count : 1;
}

/* Of the scales and zero points of one packed tile, and of all of it. Then the tiles' number, and their
 * bytes. */
int tb_linear_group_bytes(const tb_linear_traits *t);
int tb_linear_packed_tile_bytes(const tb_linear_traits *t);
int64_t tb_linear_packed_tiles(const tb_linear_args *args);
int64_t tb_linear_packed_bytes(const tb_linear_args *args);
/* Of one expert's zero points in a checkpoint. */
int64_t tb_linear_checkpoint_zeros_bytes(const tb_linear_args *args);
/* Of all that the packed form depends on. It is never 0. */
uint32_t tb_linear_packing_checksum(const tb_linear_args *args);

#endif
