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

static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const tilebed_routine routine = tb_routine_of(c);
  if (c->a_layout != plan->key.inputs[TB_A].layout || c->b_layout != plan->key.inputs[TB_B].layout ||
      (plan->decision.swapped && tb_has_square_a(routine)))
    return TB_FAIL(TILEBED_UNSUPPORTED, "a complex or level-3 kernel must have the problem's layouts");
  if (tb_is_rank_update(routine) && tb_is_strided(c->batching)) return schedule_triangle(plan);
  TB_TRY(tb_plan_schedule(plan));
  /* Rows of tiles have unequal work, and low raster groups keep them nearly sorted by it. */
  if (routine == TILEBED_TRMM) plan->schedule.raster_group = TB_MAX(plan->schedule.tiles_m / 16, 1);
  return TILEBED_OK;
}

/* These products are bound by arithmetic, so the estimate is the work of the busiest multiprocessor. Times
 * are in clocks, measured on an H100. */
static const struct {
  double launch, reduce_launch, cluster;
  double tile, tile_element; /* to start and finish a work tile; its second term is for each sum */
  double k_tile;             /* at each barrier */
  double fragments;          /* the part of shared memory's time that arithmetic does not hide */
  double few_warps;          /* the loss with one warp on each scheduler */
  double partial_bytes;      /* of partial sums in a clock, for the whole device */
} clocks = {3000, 5000, 2500, 2000, 0.5, 60, 0.2, 0.15, 1500};

/* Of one k tile, on a multiprocessor that has enough warps. */
static double k_tile_clocks(const tb_config *c, const tb_geometry *g, const tb_device_info *device) {
  const bool in_f64 = c->types.a == TILEBED_F64 || tb_widens_to_f64(c);
  const double usual = c->kind == TB_SIMT ? 90 : 128; /* multiply-adds in a clock */
  const double rate = in_f64 ? usual * 2 / device->f64_ratio : c->kind == TB_SIMT ? usual : 4 * usual;
  const double products = (double)c->tile.m * c->tile.n * c->tile.k * g->planes;
  const double fragment_bytes = products * tb_type_bytes(c->types.a) * (1.0 / c->warp.m + 1.0 / c->warp.n);
  return products * g->planes / rate + clocks.fragments * (fragment_bytes + 2 * g->stage_bytes) / 128;
}

static double estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const schedule_parameters *s = &plan->schedule;
  const double sms = device->multiprocessors, blocks = (double)plan->blocks[TB_MAINLOOP];
  const double together = fmin(ceil(blocks / sms), ceil(plan->resident / sms));
  const double sums = (double)c->tile.m * c->tile.n * g->planes;
  const double k_tile = (k_tile_clocks(c, g, device) + clocks.k_tile / together) *
                        (1 + clocks.few_warps * pow(4 / (together * g->warps), 2));
  const double ends = (clocks.tile + clocks.tile_element * sums) / sqrt(together);

  const double shared = s->tiles - s->data_parallel_tiles;
  const double whole = c->batching == TILEBED_GROUPED ? (double)s->tiles * s->tiles_m * s->tiles_n
                                                      : (double)s->data_parallel_tiles * s->cluster_splits;
  const double longest = (shared ? s->k_tiles : s->k_tiles_per_split) * k_tile + ends;
  double busy = ceil(whole / sms) * longest;
  if (tb_routine_of(c) == TILEBED_TRMM && s->cluster_splits == 1 && !shared) {
    /* Blocks take places as they come free, which evens out the work unless they all start at once. */
    const double mean = s->k_tiles * k_tile * (s->tiles_m + 1) / (2 * s->tiles_m) + ends;
    busy =
        fmax(whole / sms * mean + (together > 1 && whole < 2 * plan->resident ? longest / 3 : ends), longest);
  }
  if (shared)
    busy += ceil(blocks / sms) * (s->k_tiles_per_worker * k_tile + 2 * ends) + clocks.reduce_launch +
            2 * (blocks + shared) * sums * tb_type_bytes(c->types.d) / clocks.partial_bytes;
  if (s->cluster_splits > 1) busy = busy * (s->cluster_splits > 2 ? 1.1 : 1) + clocks.cluster;
  return (clocks.launch + busy) / device->clock_hz * 1e6;
}

const tb_family tb_multistage_level3 = {.complete = tb_multistage_complete,
                                        .geometry = tb_multistage_geometry,
                                        .program = tb_multistage_program,
                                        .suits = suits,
                                        .plan = make_plan,
                                        .estimate_us = estimate_us,
                                        .lower = tb_multistage_lower};
