#include "plan/route.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/rounds.h"

#include <math.h>

/* Kernels count tiles, k tiles and steps in 32 bits, and may step a grid past the end. */
static const int64_t MOST_COUNT = INT32_MAX - (1 << 24);
static const int64_t MOST_WORKSPACE = (int64_t)1 << 40;

/* Slices that each have some k, and the k tiles in each. */
static int useful_slices(const tb_decision *d, const tb_task *task, int64_t *span) {
  const int64_t k_tiles = tb_divide_up(task->k, d->config.tile.k);
  *span = tb_divide_up(k_tiles, TB_MAX(d->slices, 1));
  return *span ? (int)tb_divide_up(k_tiles, *span) : 1;
}

int tb_decision_cluster(const tb_decision *d, const tb_task *task) {
  int64_t span;
  return d->split == TB_SPLIT_IN_CLUSTER ? useful_slices(d, task, &span)
                                         : d->config.cluster.m * d->config.cluster.n;
}

static tilebed_status reserve(tb_route *r, int64_t count, int64_t bytes, size_t *at) {
  if (count > MOST_WORKSPACE / bytes)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY,
                   "this kernel would need more than 1 TiB of workspace for the problem");
  *at = r->workspace_bytes;
  r->workspace_bytes += (size_t)tb_round_up(count * bytes, 256);
  return TILEBED_OK;
}

static tilebed_status plan_repack(tb_route *r, tb_side side) {
  const tb_task *task = &r->task;
  const tb_decision *d = &r->decision;
  tb_repack *repack = &r->repacks[side];
  repack->transposed = d->geometry.operands[side].k_major != tb_is_k_major(side, task->inputs[side].layout);
  repack->needed = task->k > 0 && (repack->transposed || d->realign[side] ||
                                   (tb_loads_by_tma(&d->config) && task->inputs[side].alignment < 16));
  if (!repack->needed) return TILEBED_OK;
  if (!tb_config_prepares(&d->config))
    return TB_FAIL(
        TILEBED_UNSUPPORTED,
        "only Gemm and GemmBatched repack, so this kernel must have the layouts of the problem's A and B");
  const int bytes = tb_type_bytes(task->types.a);
  const int64_t lines = tb_task_lines(task, side), length = tb_task_line_length(task, side);
  const int64_t line_bytes = (repack->transposed ? lines : length) * bytes;
  /* Lines start on cache lines, unless that would make a large operand much larger. */
  const bool roomy = line_bytes >= (tb_task_is_small(task) ? 96 : 768);
  repack->stride_bytes = tb_round_up(line_bytes, roomy ? 128 : line_bytes > 192 ? 32 : 16);
  if (__builtin_mul_overflow(repack->stride_bytes, repack->transposed ? length : lines,
                             &repack->matrix_bytes))
    repack->matrix_bytes = INT64_MAX;
  TB_TRY(reserve(r, tb_task_matrices(task, side), repack->matrix_bytes, &repack->at));

  repack->lanes_across = repack->transposed ? 8 : 32;
  while (repack->lanes_across > 1 && repack->lanes_across * 8 >= length * bytes) repack->lanes_across /= 2;
  repack->warps_across = tb_divide_up(length * bytes, 16 * repack->lanes_across);
  const int height = repack->transposed ? 16 / bytes : TB_MIN(16 / bytes, REALIGNED_ROWS);
  repack->warps_down = tb_divide_up(lines, height * (32 / repack->lanes_across));
  const int64_t warps = repack->warps_across * repack->warps_down * tb_task_matrices(task, side);
  r->blocks[TB_PREPARE] = TB_MIN(r->blocks[TB_PREPARE] + tb_divide_up(warps, REPACK_THREADS / 32), INT32_MAX);
  return TILEBED_OK;
}

static tilebed_status plan_parts(tb_route *r, tb_side side) {
  const int count = r->decision.geometry.parts;
  const int64_t rows = tb_task_rows(&r->task, side);
  tb_parts *parts = &r->parts[side];
  if (r->task.count > 1)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a split kernel takes single problems, not batches");
  if (!r->task.k) return TILEBED_OK;
  parts->stride_bytes = tb_round_up(r->task.k * 4 / count, 128);
  parts->part_bytes = rows * parts->stride_bytes;
  parts->strips = (int)(tb_round_up(rows, REGION_ROWS) / STRIP_ROWS);
  r->blocks[TB_PREPARE] += parts->strips;
  TB_TRY(reserve(r, count, parts->part_bytes, &parts->at));
  TB_TRY(reserve(r, parts->strips, STRIP_ROWS * sizeof(float), &parts->scales_at));
  return reserve(r, parts->strips, 1, &parts->flags_at);
}

/* Shares out the tiles after the whole ones. Each needs room for its workers' sums, and the reduce kernel. */
static tilebed_status share_tiles(tb_route *r, int64_t shared, int64_t span, int64_t share) {
  const tb_config *c = &r->decision.config;
  const int64_t area = c->tile.m * c->tile.n, workers = tb_divide_up(shared * span, share);
  r->schedule.data_parallel_tiles -= (int)shared;
  r->schedule.k_tiles_per_split = (int)span;
  r->schedule.k_tiles_per_worker = (int)share;
  const int64_t patches =
      shared * r->cluster * area / (r->decision.geometry.patch_m * r->decision.geometry.patch_n);
  r->blocks[TB_REDUCE] = tb_divide_up(patches, REDUCE_THREADS / 32);
  if (!r->schedule.data_parallel_tiles) r->blocks[TB_MULTIPLY] = workers * r->cluster;
  if ((shared * span + share) * r->cluster > MOST_COUNT || patches > MOST_COUNT)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the problem has too many tiles to split; leave choice.split_k at 0");
  return reserve(r, (workers + shared) * r->cluster, area * tb_type_bytes(tb_sum_type(c->types)),
                 &r->partial_sums_at);
}

static tilebed_status plan_split(tb_route *r, int64_t workers) {
  schedule_parameters *s = &r->schedule;
  int64_t span;
  const int slices = useful_slices(&r->decision, &r->task, &span);
  const int64_t last_wave = s->tiles % workers;
  switch (r->decision.split) {
  case TB_SPLIT_NONE: break;
  case TB_SPLIT_IN_CLUSTER:
    s->cluster_splits = slices;
    s->k_tiles_per_split = (int)span;
    r->blocks[TB_MULTIPLY] = (int64_t)s->tiles * slices;
    break;
  case TB_SPLIT_IN_WORKSPACE: return slices > 1 ? share_tiles(r, s->tiles, span * slices, span) : TILEBED_OK;
  case TB_SPLIT_STREAM:
    if (!last_wave || s->k_tiles < 2) break;
    r->blocks[TB_MULTIPLY] = workers * r->cluster;
    return share_tiles(r, last_wave, s->k_tiles, tb_divide_up(last_wave * s->k_tiles, workers));
  }
  return TILEBED_OK;
}

/* Every tile whole. */
static tilebed_status tile_task(const tb_task *task, const tb_config *c, int64_t workers,
                                schedule_parameters *s) {
  const int height = c->tile.m * c->cluster.m, width = c->tile.n * c->cluster.n;
  const int64_t tiles_m = tb_divide_up(task->m, height), tiles_n = tb_divide_up(task->n, width);
  const int64_t k_tiles = tb_divide_up(task->k, c->tile.k);
  const bool grouped = task->batching == TILEBED_GROUPED;
  const double tiles = (double)task->count * (grouped ? 1 : (double)tiles_m * (double)tiles_n);
  if (tiles * c->cluster.m * c->cluster.n > (double)MOST_COUNT || k_tiles > MOST_COUNT)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "the problem has %.0f tiles of %lld steps, but neither may reach 2^31 - 2^24",
                   tiles * c->cluster.m * c->cluster.n, (long long)k_tiles);
  /* The raster_group that makes the patch of tiles in flight a square. Where only a few tiles share the rows
   * of A, they are neighbours instead, which lets them share its way from L2 too. */
  const bool narrow = !grouped && tiles_n <= 4 && task->n < task->m;
  const int64_t raster_group = narrow ? 1 : TB_MAX(1, lround(sqrt((double)workers * width / height)));
  *s = (schedule_parameters){.tiles_m = (int)tiles_m,
                             .tiles_n = (int)tiles_n,
                             .raster_group = (int)(grouped ? raster_group : TB_MIN(raster_group, tiles_m)),
                             .tiles = (int)tiles,
                             .data_parallel_tiles = (int)tiles,
                             .k_tiles = (int)k_tiles,
                             .k_tiles_per_split = (int)k_tiles,
                             .cluster_splits = 1};
  return TILEBED_OK;
}

/* Only hopper.c gains from staying resident. Other kernels leave the balancing to the hardware. */
static int64_t count_blocks(const tb_route *r, int64_t workers) {
  const tb_config *c = &r->decision.config;
  if (r->schedule.staged_matrices) return tb_divide_up(r->task.count, r->schedule.staged_matrices);
  if (c->direct) return tb_divide_up(r->schedule.tiles, DIRECT_THREADS / r->decision.geometry.team);
  if (r->task.batching == TILEBED_GROUPED) return workers;
  if (c->middle) return TB_MIN(r->schedule.tiles_m, workers);
  return (c->kind == TB_WGMMA ? TB_MIN(r->schedule.tiles, workers) : r->schedule.tiles) * r->cluster;
}

static tilebed_status plan_first_product(tb_route *r, int64_t workers) {
  const tb_config *c = &r->decision.config;
  if (r->task.k > c->middle)
    return TB_FAIL(TILEBED_UNSUPPORTED, "first.n is %lld, but the kernel keeps at most %d columns on chip",
                   (long long)r->task.k, c->middle);
  tb_task first = r->task;
  first.n = r->task.k, first.k = r->task.first_k;
  r->store_middle_quickly = r->decision.geometry.store_bytes && first.middle_terms == TB_ALPHA_ONLY &&
                            first.n % 16 == 0 && first.k > 0;
  return tile_task(&first, c, workers, &r->other_schedule);
}

static tilebed_status plan_fallback(tb_route *r, int64_t workers) {
  const tb_config plain = tb_config_fallback(&r->decision.config);
  TB_TRY(tile_task(&r->task, &plain, workers, &r->other_schedule));
  r->blocks[TB_FALL_BACK] = r->other_schedule.tiles;
  return TILEBED_OK;
}

static int spare_rows(const tb_route *r, tb_side side) {
  const tb_config *c = &r->decision.config;
  const tb_tile_geometry *tile = &r->decision.geometry.operands[side];
  const int64_t rows = tb_task_rows(&r->task, side);
  const int spare = (int)(tb_round_up(rows, tile->lines / tile->sharers) - rows);
  const bool worthwhile = r->task.k > (int64_t)2 * c->tile.k || r->task.count > 1;
  return tb_loads_by_tma(c) && r->task.k && tile->k_major && worthwhile && spare >= 8 ? spare : 0;
}

static int choose_store(const tb_route *r, bool fits_32_bits) {
  const tb_task *t = &r->task;
  if (r->decision.config.kind != TB_WGMMA || !t->k) return 0;
  if (t->d.layout == TILEBED_COLUMN_MAJOR)
    return t->terms == TB_ALPHA_ONLY && t->form == TB_FORM_PLAIN && !r->decision.config.split
               ? STORE_BY_THREADS
               : 0;
  if (!r->decision.geometry.store_bytes || t->terms == TB_ANY_TERMS) return 0;
  /* A TMA store writes whole 16-byte pieces, so it would spill over the end of any other row. */
  const bool aligned = t->d.alignment == 16 && t->n % (16 / tb_type_bytes(t->types.d)) == 0;
  const bool has_map = aligned && fits_32_bits && t->d.layout == TILEBED_ROW_MAJOR &&
                       t->batching == TILEBED_STRIDED && t->form != TB_FORM_PLANAR;
  return has_map ? STORE_BY_TMA : STORE_BY_THREADS;
}

tilebed_status tb_route_make(const tb_task *task, const tb_decision *decision, int resident, tb_route *r) {
  *r = (tb_route){.decision = *decision,
                  .task = decision->swapped ? tb_task_swapped(*task) : *task,
                  .cluster = tb_decision_cluster(decision, task),
                  .resident = resident};
  task = &r->task;
  const tb_config *c = &decision->config;
  const bool fits_32_bits =
      TB_MAX(TB_MAX(task->m, task->n), TB_MAX(task->k, task->first_k)) <= INT32_MAX - 8192;
  if (tb_loads_by_tma(c) && !fits_32_bits)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "TMA's coordinates have 32 bits, so this kernel needs m, n and k below 2^31 - 8192");
  if (c->direct && c->kind == TB_MMA && !fits_32_bits)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a direct tensor_op kernel needs m, n and k below 2^31 - 8192");
  const bool aligned = task->inputs[TB_A].alignment == 16 && task->inputs[TB_B].alignment == 16;
  /* TMA starts a fused product sooner, but cp.async streams long rows of A faster. */
  const bool fused_by_tma = c->middle && c->kind == TB_WGMMA && c->a_layout == TILEBED_ROW_MAJOR && aligned &&
                            fits_32_bits && task->first_k > 0 && task->first_k <= 192;
  r->maps_inputs = task->k > 0 && (tb_loads_by_tma(c) || fused_by_tma);
  r->register_epilogue = choose_store(r, fits_32_bits);
  for (tb_side side = TB_A; side <= TB_B; side++)
    TB_TRY(c->split ? plan_parts(r, side) : plan_repack(r, side));
  for (tb_side side = TB_A; side <= TB_B; side++) r->spare_rows[side] = spare_rows(r, side);
  const int64_t workers = TB_MAX(resident / r->cluster, 1);
  TB_TRY(tile_task(task, c, workers, &r->schedule));
  if (c->direct) tb_plan_rounds(r);
  r->blocks[TB_MULTIPLY] = count_blocks(r, workers);
  if (c->split && task->types.a == TILEBED_F32 && task->k > 0) TB_TRY(plan_fallback(r, workers));
  return c->middle ? plan_first_product(r, workers) : plan_split(r, workers);
}

int tb_route_line_alignment(const tb_route *route, tb_side side) {
  const int64_t stride = route->repacks[side].stride_bytes | 128;
  return route->decision.config.split || route->repacks[side].needed
             ? (int)(stride & -stride)
             : route->task.inputs[side].full_alignment;
}

int64_t tb_route_mapped_rows(const tb_route *route, tb_side side) {
  const tb_repack *repack = &route->repacks[side];
  return repack->needed ? repack->stride_bytes / tb_type_bytes(route->task.types.a)
                        : tb_task_rows(&route->task, side);
}

tb_config tb_route_config(const tb_route *route) {
  tb_config config = route->decision.config;
  if (!config.split) return config;
  config.a_layout = route->task.inputs[TB_A].layout;
  config.b_layout = route->task.inputs[TB_B].layout;
  return config;
}
