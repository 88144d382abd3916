/* The parameters of a skinny launch. */
#include "base/arithmetic.h"
#include "families/skinny/skinny.h"
#include "plan/fast_divisor.h"
#include "plan/parameters.h"
#include "plan/repack.h"

/* Of each operand. More would hold up the previous kernel's loads, or without one, this kernel's own. */
enum { MOST_PREFETCHED_BYTES = 4 << 20 };

static skinny_operand operand_of(const tb_launch_plan *plan, tb_side side, const gemm_parameters *gemm) {
  const matrix_parameters *matrix = side == TB_A ? &gemm->a : &gemm->b;
  const tb_shape tile = plan->decision.config.tile;
  const int readers = side == TB_A ? plan->schedule.tiles_n : plan->schedule.tiles_m;
  return (skinny_operand){
      .data = matrix->data,
      .stride = 2 * matrix->ld,
      .matrix_stride = 2 * matrix->batch_stride,
      .rows = (int)tb_key_rows(&plan->key, side),
      .extent = side == TB_A ? tile.m : tile.n,
      .read_once = readers == 1 && tb_key_matrices(&plan->key, side) == plan->key.count,
      .prefetched_lines =
          (int)tb_divide_up(TB_MIN(gemm->prefetched[side].bytes, MOST_PREFETCHED_BYTES), SKINNY_LINE_BYTES)};
}

tilebed_status tb_skinny_lower(const tb_binding *binding, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_problem_key *key = &plan->key;
  const schedule_parameters *s = &plan->schedule;
  const tb_shape tile = plan->decision.config.tile;
  const bool row_major = key->d.layout == TILEBED_ROW_MAJOR;
  const int vectors = (row_major ? tile.n : tile.m) / 4;
  skinny_parameters p = {.matrix_tiles = tb_fast_divisor(s->tiles_m * s->tiles_n),
                         .tiles_n = tb_fast_divisor(s->tiles_n),
                         .vectors = tb_fast_divisor(vectors),
                         .sums_pitch = (vectors + 1) * 16, /* padded against bank conflicts */
                         .k = (int)key->k,
                         .k_per_split = s->k_tiles_per_split * tile.k,
                         .splits = tb_fast_divisor(s->cluster_splits),
                         .summing_threads = tile.m * tile.n / 4,
                         .gemm = tb_gemm_parameters(binding, 0)};
  tb_prefetch_operands(plan, 0, &p.gemm);
  tb_add_repack(binding, &p.gemm, list);
  for (tb_side side = TB_A; side <= TB_B; side++) p.operands[side] = operand_of(plan, side, &p.gemm);
  p.has_device_alpha = p.gemm.alpha.on_device != NULL;
  p.is_plain = key->k && !p.has_device_alpha && !key->epilogue.reads_c && !p.gemm.has_epilogue_ops &&
               !key->has_user_epilogue && key->d.alignment >= 4 * tb_type_bytes(key->types.d) &&
               (row_major ? key->n : key->m) % 4 == 0;
  tb_add_launch(list, binding, TB_MAINLOOP, &p, sizeof p);
  return TILEBED_OK;
}
