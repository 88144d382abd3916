#include "plan/choose.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/catalogue.h"
#include "plan/cost.h"

#include <math.h>
#include <string.h>

static const double SPARE_WORKSPACE_BYTES = 64 << 20;
/* With fewer terms, plain f32 is clearly more exact than the 22 bits that a split keeps. */
static const int64_t LEAST_SPLIT_K = 512;

typedef struct {
  const tb_task *task;
  const tb_device_info *device;
  void (*visit)(const tb_route *route, double estimated_us, void *context);
  void *context;
  const tb_surprises *surprises; /* may be NULL */
  bool forced, swapped;
  unsigned tilings; /* that a kernel must belong to one of; 0 for any */
  int visited;
  tilebed_status refusal; /* the latest; its message is the thread's last error */
} search;

/* The dispatcher keeps its workspace under the operands' own size and a little more. It does not
 * repack for a direct kernel, which reads any layout as quickly. */
static bool is_frugal(const tb_route *route) {
  const tb_task *t = &route->task;
  if (route->decision.config.direct) return !route->workspace_bytes;
  return (double)route->workspace_bytes <
         tb_task_bytes(t, TB_A) + tb_task_bytes(t, TB_B) + tb_task_output_bytes(t) + SPARE_WORKSPACE_BYTES;
}

static int resident_blocks(const search *s, const tb_decision *d) {
  const int cluster = tb_decision_cluster(d, s->task);
  for (int i = 0; s->surprises && i < s->surprises->count; i++) {
    const tb_residence *known = &s->surprises->items[i];
    if (known->cluster == cluster && memcmp(&known->config, &d->config, sizeof d->config) == 0)
      return known->blocks;
  }
  return tb_estimate_resident_blocks(&d->geometry, cluster, s->device);
}

static bool allows_cluster(const tb_device_info *device, int blocks) {
  return !device->max_cluster_blocks || blocks <= device->max_cluster_blocks;
}

static void weigh(search *s, tb_decision *d, tb_split split, int slices) {
  d->split = split;
  d->slices = slices;
  tb_route route;
  const tilebed_status status =
      allows_cluster(s->device, tb_decision_cluster(d, s->task))
          ? tb_route_make(s->task, d, resident_blocks(s, d), &route)
          : TB_FAIL(TILEBED_UNSUPPORTED, "this context allows clusters of %d blocks at most",
                    s->device->max_cluster_blocks);
  if (status != TILEBED_OK) s->refusal = status;
  if (status != TILEBED_OK || !(s->forced || s->task->split_k > 1 || is_frugal(&route))) return;
  s->visited++;
  s->visit(&route, tb_estimate_microseconds(&route, s->device), s->context);
}

static void weigh_slices(search *s, tb_decision *d, int slices) {
  const bool in_cluster = s->device->arch >= 90 && d->geometry.can_slice && slices <= MOST_CLUSTER_SPLITS &&
                          allows_cluster(s->device, slices);
  weigh(s, d, in_cluster ? TB_SPLIT_IN_CLUSTER : TB_SPLIT_IN_WORKSPACE, slices);
}

static void weigh_splits(search *s, tb_decision *d) {
  const tb_task *t = s->task;
  const int64_t k_tiles = tb_divide_up(t->k, d->config.tile.k);
  const bool can_split = d->geometry.can_split_k && k_tiles > 1 && t->split_k != 1;
  if (!can_split || (!t->split_k && !t->stream_k)) weigh(s, d, TB_SPLIT_NONE, 1);
  if (!can_split) return;
  if (t->split_k) {
    weigh_slices(s, d, t->split_k);
    return;
  }
  if (t->stream_k || k_tiles >= 8) weigh(s, d, TB_SPLIT_STREAM, 1);
  if (t->stream_k) return;

  /* Slices pay only while they find idle multiprocessors. */
  const tb_shape tile = d->config.tile;
  const double tiles = (double)t->count * (double)tb_divide_up(s->swapped ? t->n : t->m, tile.m) *
                       (double)tb_divide_up(s->swapped ? t->m : t->n, tile.n);
  const int most = (int)fmin(s->device->multiprocessors * d->geometry.blocks_per_sm / tiles, (double)k_tiles);
  for (int slices = 2; slices <= TB_MIN(most, MOST_CLUSTER_SPLITS); slices++) weigh_slices(s, d, slices);
  for (int slices = most; slices > MOST_CLUSTER_SPLITS && slices > most / 8; slices /= 2)
    weigh_slices(s, d, slices);
}

/* A split s32 product is exact, so it needs no asking for. It reads any layout, so one name for it will do.
 */
static bool may_split(const search *s, const tb_config *config) {
  const tb_task t = s->swapped ? tb_task_swapped(*s->task) : *s->task;
  return config->a_layout == t.inputs[TB_A].layout && config->b_layout == t.inputs[TB_B].layout &&
         (t.types.a == TILEBED_S32 || (t.math == TILEBED_MATH_SPLIT && t.k >= LEAST_SPLIT_K));
}

static void weigh_kernel(const tb_config *config, unsigned tilings, void *context) {
  search *s = context;
  if ((s->tilings && !(tilings & s->tilings)) || tb_config_runs_on(config, s->device) != TILEBED_OK) return;
  if (config->split && !s->forced && !may_split(s, config)) return;
  tb_decision d = {.config = *config, .geometry = tb_geometry_of(config), .swapped = s->swapped};
  /* TMA has no choice but to repack a misaligned operand, and is slow on one that is only just aligned. A
   * forced kernel reads what it can in place. */
  unsigned optional = 0;
  for (tb_side side = TB_A; side <= TB_B && !s->forced && tb_config_prepares(config) && !config->split;
       side++) {
    const int alignment = s->task->inputs[side ^ s->swapped].full_alignment;
    if (tb_loads_by_tma(config) ? alignment == 16 : alignment < 16) optional |= 1u << side;
  }
  for (unsigned realigned = 0; realigned <= optional; realigned++) {
    d.realign[TB_A] = realigned & 1;
    d.realign[TB_B] = realigned & 2;
    if (!(realigned & ~optional)) weigh_splits(s, &d);
  }
}

static bool can_swap(const tb_task *task) {
  return task->form != TB_FORM_B2B && task->d.layout != TILEBED_INTERLEAVED_32;
}

/* Both ways round, and for kernels of any layout of A and B where the operands can be transposed first. */
static void weigh_catalogue(search *s) {
  for (int i = 0; i < (can_swap(s->task) ? 8 : 1); i++) {
    s->swapped = i & 4;
    const tb_task t = s->swapped ? tb_task_swapped(*s->task) : *s->task;
    const tb_config pattern = {.operation = tb_task_operation(&t),
                               .types = t.types,
                               .a_layout = (tilebed_layout)(t.inputs[TB_A].layout ^ (i & 1)),
                               .b_layout = (tilebed_layout)(t.inputs[TB_B].layout ^ (i >> 1 & 1)),
                               .d_layout = t.d.layout,
                               .conjugate_a = t.inputs[TB_A].conjugate,
                               .conjugate_b = t.inputs[TB_B].conjugate};
    if (!(i & 3) || tb_config_prepares(&pattern))
      tb_catalogue_match(s->device->arch, &pattern, weigh_kernel, s);
  }
}

/* Its layouts need not be the problem's: the operands are swapped to suit its D, and transposed to suit it.
 */
static tilebed_status weigh_forced(search *s, const tb_config *forced) {
  TB_REQUIRE(
      tb_task_operation(s->task) == (forced->operation == TB_GEMM_BATCHED ? TB_GEMM : forced->operation),
      "choice.kernel's operation does not suit the call or its batch.kind: Gemm and GemmBatched take single "
      "and strided problems, GemmArray pointer arrays and GemmGrouped groups, and the planar and B2bGemm "
      "kernels have calls of their own");
  TB_REQUIRE((forced->d_layout == TILEBED_INTERLEAVED_32) == (s->task->d.layout == TILEBED_INTERLEAVED_32),
             "choice.kernel and the problem must both be interleaved, or neither");
  s->swapped = forced->d_layout != s->task->d.layout;
  const tb_task t = s->swapped ? tb_task_swapped(*s->task) : *s->task;
  TB_REQUIRE(
      memcmp(&t.types, &forced->types, sizeof t.types) == 0,
      "choice.kernel multiplies %s by %s into %s with %s sums, but the problem multiplies %s by %s into %s "
      "with %s sums",
      tb_type_name(forced->types.a), tb_type_name(forced->types.b), tb_type_name(forced->types.d),
      tb_type_name(forced->types.accumulator), tb_type_name(t.types.a), tb_type_name(t.types.b),
      tb_type_name(t.types.d), tb_type_name(t.types.accumulator));
  TB_REQUIRE(forced->conjugate_a == t.inputs[TB_A].conjugate &&
                 forced->conjugate_b == t.inputs[TB_B].conjugate,
             "the kernel's name must conjugate the same operands as a.conjugate and b.conjugate do");
  TB_TRY(tb_config_runs_on(forced, s->device));
  weigh_kernel(forced, 0, s);
  return TILEBED_OK;
}

static tilebed_status weigh_all(search *s, const tb_config *forced) {
  s->forced = forced != NULL;
  s->refusal = TILEBED_UNSUPPORTED;
  tb_set_error("no kernel runs on %s, which is SM%d", s->device->name, s->device->arch);
  if (forced) TB_TRY(weigh_forced(s, forced));
  s->tilings = s->task->tiling ? 1u << s->task->tiling : 0;
  if (!forced && s->tilings) weigh_catalogue(s);
  s->tilings = 0; /* where a type has too few tiles for the preset to have its own, any will do */
  if (!forced && !s->visited) weigh_catalogue(s);
  return s->visited ? TILEBED_OK : s->refusal;
}

void tb_visit_routes(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                     void (*visit)(const tb_route *route, double estimated_us, void *context),
                     void *context) {
  search s = {.task = task, .device = device, .visit = visit, .context = context};
  weigh_all(&s, forced);
}

static void keep_best(const tb_route *route, double estimated_us, void *context) {
  tb_winner *best = context;
  if (best->weighed++ && estimated_us >= best->estimated_us) return;
  best->decision = route->decision;
  best->estimated_us = estimated_us;
  best->expected_blocks = (int)TB_MIN(route->blocks[TB_MULTIPLY], route->resident);
}

tilebed_status tb_choose(const tb_task *task, const tb_config *forced, const tb_device_info *device,
                         const tb_surprises *surprises, tb_winner *best) {
  search s = {.surprises = surprises, .task = task, .device = device, .visit = keep_best, .context = best};
  best->weighed = 0;
  return weigh_all(&s, forced);
}
