/* The schedules and the cost of the level-3 routines. See kernels/scheduler/triangle.h. */
#include "families/multistage/level3.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "families/multistage/multistage.h"

#include <math.h>

/* Swapping the operands makes any other D row-major, so one kernel serves both layouts. */
static bool suits(const tb_config *c, const tb_problem_key *key) {
  (void)key;
  return c->d_layout == TILEBED_ROW_MAJOR || tb_has_square_a(tb_routine_of(c));
}

/* A triangle is scheduled as the rectangle that it folds into. */
static tilebed_status schedule_triangle(tb_launch_plan *plan) {
  const tb_shape tile = plan->decision.config.tile;
  const int64_t size = plan->key.m, side = TB_MAX(tile.m, tile.n), squares = tb_divide_up(size, side);
  plan->key.m = tb_divide_up(squares, 2) * side, plan->key.n = (squares | 1) * side;
  const tilebed_status status = tb_plan_schedule(plan);
  plan->key.m = plan->key.n = size;
  return status;
}

/* Blocks take places as they come free, which evens out their work only over two waves or more. */
bool tb_pairs_rows(const tb_launch_plan *plan) {
  return tb_routine_of(&plan->decision.config) == TILEBED_TRMM && plan->decision.split == TB_SPLIT_NONE &&
         plan->key.count == 1 &&
         plan->schedule.tiles > plan->resident / plan->decision.geometry.blocks_per_sm &&
         plan->schedule.tiles < 2 * plan->resident;
}

static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const tilebed_routine routine = tb_routine_of(c);
  if (c->a_layout != plan->key.inputs[TB_A].layout || c->b_layout != plan->key.inputs[TB_B].layout ||
      (plan->decision.swapped && tb_has_square_a(routine)))
    return TB_FAIL(TILEBED_UNSUPPORTED, "a complex or level-3 kernel must have the problem's layouts");
  if (tb_is_rank_update(routine) && tb_is_strided(c->batching)) return schedule_triangle(plan);
  TB_TRY(tb_plan_schedule(plan));
  /* Rows of tiles have unequal work, and low raster groups keep them nearly sorted by it. */
  schedule_parameters *s = &plan->schedule;
  if (routine == TILEBED_TRMM) s->raster_group = tb_pairs_rows(plan) ? 1 : TB_MAX(s->tiles_m / 16, 1);
  if (tb_pairs_rows(plan)) plan->blocks[TB_MAINLOOP] = tb_divide_up(s->tiles_m, 2) * s->tiles_n;
  return TILEBED_OK;
}

/* The estimate is the work of the busiest multiprocessor. Times are in clocks, measured on an H100. */
static const struct {
  double launch, reduce_launch, cluster;
  double tile, tile_sum; /* to start and finish a work tile; the second is for each of its sums */
  double unhidden;       /* the part of the copies' time that arithmetic never hides */
  double l2_bytes;       /* that one multiprocessor gets in a clock */
  double few_warps;      /* the loss with one warp on each scheduler */
  double partial_bytes;  /* of partial sums in a clock, for the whole device */
  double sharing;        /* the loss for each byte of a number, where workers are at different places in k */
} clocks = {3000, 5000, 2500, 2000, 0.3, 0.2, 30.5, 0.25, 2000, 0.002};

/* Of one k tile, on a multiprocessor that has enough warps. It is bound by arithmetic or by copies. */
static double k_tile_clocks(const tb_config *c, const tb_geometry *g, const tb_device_info *device) {
  const bool in_f64 = c->types.a == TILEBED_F64 || tb_widens_to_f64(c);
  const double usual = c->kind == TB_SIMT ? 90 : 128; /* multiply-adds in a clock */
  const double rate = in_f64 ? usual * 2 / device->f64_ratio : c->kind == TB_SIMT ? usual : 4 * usual;
  const double arithmetic = (double)c->tile.m * c->tile.n * c->tile.k * g->planes * g->planes / rate;
  const double copies =
      (c->tile.m + c->tile.n) * c->tile.k * g->planes * tb_type_bytes(c->types.a) / clocks.l2_bytes;
  return pow(pow(arithmetic + clocks.unhidden * copies, 8) + pow(copies, 8), 0.125);
}

/* The work tiles that are not shared among blocks, on the multiprocessor that has the most of them. */
static double whole_tiles_clocks(const tb_launch_plan *plan, double sms, double k_tile, double ends) {
  const schedule_parameters *s = &plan->schedule;
  const double longest =
      (s->data_parallel_tiles < s->tiles ? s->k_tiles : s->k_tiles_per_split) * k_tile + ends;
  const double tiles = plan->key.batching == TILEBED_GROUPED
                           ? (double)s->tiles * s->tiles_m * s->tiles_n
                           : (double)s->data_parallel_tiles * s->cluster_splits;
  if (tb_routine_of(&plan->decision.config) != TILEBED_TRMM || plan->decision.split != TB_SPLIT_NONE)
    return ceil(tiles / sms) * longest;
  const double mean = s->k_tiles * k_tile * (s->tiles_m + 1) / (2 * s->tiles_m) + ends;
  if (tb_pairs_rows(plan)) return ceil((double)plan->blocks[TB_MAINLOOP] / sms) * 2 * mean;
  return fmax(tiles / sms * mean + ends, fmin(ceil(tiles / sms), ceil(plan->resident / sms)) * longest);
}

static double estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const schedule_parameters *s = &plan->schedule;
  const double sms = device->multiprocessors, blocks = (double)plan->blocks[TB_MAINLOOP];
  const double together = fmin(ceil(blocks / sms), ceil(plan->resident / sms));
  const double sums = (double)c->tile.m * c->tile.n * g->planes, shared = s->tiles - s->data_parallel_tiles;
  const double k_tile =
      k_tile_clocks(c, g, device) * (1 + clocks.few_warps * pow(4 / (together * g->warps), 4));
  const double ends = (clocks.tile + clocks.tile_sum * sums) / together;
  double busy = whole_tiles_clocks(plan, sms, k_tile, ends);
  if (shared)
    busy += ceil(blocks / sms) * (s->k_tiles_per_worker * k_tile + 2 * ends) + clocks.reduce_launch +
            2 * (blocks + shared) * sums * tb_type_bytes(c->types.d) / clocks.partial_bytes;
  if (shared) busy *= 1 + clocks.sharing * tb_type_bytes(c->types.a);
  /* Clusters of more than two leave multiprocessors idle. */
  if (s->cluster_splits > 1) busy = busy * (s->cluster_splits > 2 ? 1.2 : 1.02) + clocks.cluster;
  return (clocks.launch + busy) / device->clock_hz * 1e6;
}

const tb_family tb_multistage_level3 = {.complete = tb_multistage_complete,
                                        .geometry = tb_multistage_geometry,
                                        .program = tb_multistage_program,
                                        .suits = suits,
                                        .plan = make_plan,
                                        .estimate_us = estimate_us,
                                        .lower = tb_multistage_lower};
