#include "dispatch/choose.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "dispatch/catalogue.h"
#include "plan/cost.h"

#include <math.h>
#include <string.h>

static const double SPARE_WORKSPACE_BYTES = 64 << 20;

typedef struct {
  const tb_problem_key *key;
  const tb_device_info *device;
  void (*visit)(const tb_launch_plan *plan, double estimated_us, void *context);
  void *context;
  const tb_occupancies *measured; /* may be NULL */
  bool forced, swapped;
  tb_problem_key seen; /* by the kernels that are being weighed: swapped or not */
  unsigned presets;    /* that a kernel must belong to one of; 0 for any */
  int visited;
  tilebed_status refusal; /* the latest; its message is the thread's last error */
} search;

/* The dispatcher keeps its workspace under the operands' own size and a little more. */
static bool is_frugal(const tb_launch_plan *plan) {
  const tb_problem_key *t = &plan->key;
  if (plan->decision.config.family->needs_no_repack) return !plan->workspace_bytes;
  return (double)plan->workspace_bytes <
         tb_key_bytes(t, TB_A) + tb_key_bytes(t, TB_B) + tb_key_output_bytes(t) + SPARE_WORKSPACE_BYTES;
}

static int resident_blocks(const search *s, const tb_decision *d) {
  const int cluster = tb_decision_cluster(d, s->key);
  for (int i = 0; s->measured && i < s->measured->count; i++) {
    const tb_occupancy *known = &s->measured->items[i];
    if (known->cluster == cluster && memcmp(&known->config, &d->config, sizeof d->config) == 0)
      return known->blocks;
  }
  return tb_estimate_resident_blocks(&d->geometry, cluster, s->device);
}

static bool allows_cluster(const tb_device_info *device, int blocks) {
  return !device->max_cluster_blocks || blocks <= device->max_cluster_blocks;
}

static void weigh(search *s, tb_decision *d, tb_split split, int splits) {
  d->split = split;
  d->splits = splits;
  tb_launch_plan plan;
  const tilebed_status status =
      allows_cluster(s->device, tb_decision_cluster(d, s->key))
          ? tb_make_plan(s->key, d, resident_blocks(s, d), &plan)
          : TB_FAIL(TILEBED_UNSUPPORTED, "this context allows clusters of %d blocks at most",
                    s->device->max_cluster_blocks);
  if (status != TILEBED_OK) s->refusal = status;
  if (status != TILEBED_OK || !(s->forced || s->key->split_k > 1 || is_frugal(&plan))) return;
  s->visited++;
  s->visit(&plan, d->config.family->estimate_us(&plan, s->device), s->context);
}

static int most_cluster_blocks(const tb_device_info *device) {
  if (device->arch < 90) return 1;
  return device->max_cluster_blocks ? TB_MIN(device->max_cluster_blocks, MOST_CLUSTER_SPLITS)
                                    : MOST_CLUSTER_SPLITS;
}

/* A kernel that splits k only inside a cluster takes as many splits as that has room for. */
static void weigh_split_k(search *s, tb_decision *d, int splits) {
  const tb_geometry *g = &d->geometry;
  const int most =
      g->can_cluster_split ? most_cluster_blocks(s->device) / (d->config.cluster.m * d->config.cluster.n) : 1;
  if (splits > most && g->can_split_k)
    weigh(s, d, TB_SPLIT_IN_WORKSPACE, splits);
  else if (splits <= most || s->key->split_k)
    weigh(s, d, most > 1 ? TB_SPLIT_IN_CLUSTER : TB_SPLIT_NONE, TB_MAX(TB_MIN(splits, most), 1));
}

static void weigh_splits(search *s, tb_decision *d) {
  const tb_problem_key *t = s->key;
  const int64_t k_tiles = tb_divide_up(t->k, d->config.tile.k);
  const bool can_split = (d->geometry.can_split_k || (d->geometry.can_cluster_split && !t->stream_k)) &&
                         k_tiles > 1 && t->split_k != 1;
  if (!can_split || (!t->split_k && !t->stream_k)) weigh(s, d, TB_SPLIT_NONE, 1);
  if (!can_split) return;
  if (t->split_k) {
    weigh_split_k(s, d, t->split_k);
    return;
  }
  if (d->geometry.can_split_k && (t->stream_k || k_tiles >= 8)) weigh(s, d, TB_SPLIT_STREAM, 1);
  if (t->stream_k) return;

  /* Splits pay only while they find idle multiprocessors. */
  const tb_shape tile = d->config.tile;
  const double tiles = (double)t->count * (double)tb_divide_up(s->swapped ? t->n : t->m, tile.m) *
                       (double)tb_divide_up(s->swapped ? t->m : t->n, tile.n);
  const int most = (int)fmin(s->device->multiprocessors * d->geometry.blocks_per_sm / tiles, (double)k_tiles);
  for (int splits = 2; splits <= TB_MIN(most, MOST_CLUSTER_SPLITS); splits++) weigh_split_k(s, d, splits);
  for (int splits = most; splits > MOST_CLUSTER_SPLITS && splits > most / 8; splits /= 2)
    weigh_split_k(s, d, splits);
}

/* Whether the dispatcher may choose the kernel unasked. f32 gains from the f64 tensor cores only where those
 * are as fast as the f32 units. */
static bool is_eligible(const search *s, const tb_decision *d) {
  const tb_config *c = &d->config;
  if ((d->geometry.math && d->geometry.math != s->key->math) ||
      (tb_widens_to_f64(c) && s->device->f64_ratio > 2))
    return false;
  return !c->family->suits || c->family->suits(c, &s->seen);
}

static void weigh_config(const tb_config *config, void *context) {
  search *s = context;
  if (tb_config_runs_on(config, s->device) != TILEBED_OK) return;
  tb_decision d = {.config = *config, .geometry = tb_geometry_of(config), .swapped = s->swapped};
  if (!s->forced && !is_eligible(s, &d)) return;
  /* TMA has no choice but to repack a misaligned operand, and is slow on one that is only just aligned. A
   * forced kernel reads what it can in place. */
  unsigned optional = 0;
  for (tb_side side = TB_A;
       side <= TB_B && !s->forced && tb_config_repacks(config) && !config->family->has_own_prepass; side++) {
    const int alignment = s->key->inputs[side ^ s->swapped].alignment;
    if (d.geometry.loads_by_tma ? alignment == 16 : alignment < 16) optional |= 1u << side;
  }
  for (unsigned realigned = 0; realigned <= optional; realigned++) {
    d.realign[TB_A] = realigned & 1;
    d.realign[TB_B] = realigned & 2;
    if (!(realigned & ~optional)) weigh_splits(s, &d);
  }
}

static void weigh_kernel(const tb_config *config, unsigned presets, void *context) {
  search *s = context;
  if (s->presets && !(presets & s->presets)) return;
  if (config->family->adapt)
    config->family->adapt(config, &s->seen, s->device, weigh_config, s);
  else
    weigh_config(config, s);
}

static bool can_swap(const tb_problem_key *key) {
  return key->operation->swaps && key->d.layout != TILEBED_INTERLEAVED_32;
}

/* Tensor cores read an aligned, K-major operand of 16 bits at their best. `sides` has a bit for each. */
static bool may_gain_from_transposing(const tb_problem_key *key, int sides) {
  for (tb_side side = TB_A; side <= TB_B; side++)
    if (sides >> side & 1 && tb_type_bits(tb_input_type(key->types, side)) == 16 &&
        key->inputs[side].alignment >= 16 && tb_is_k_major(side, key->inputs[side].layout))
      return false;
  return true;
}

/* Both ways round, and for kernels of any layout of A and B where the operands can be transposed first. */
static void weigh_catalogue(search *s) {
  for (int i = 0; i < (can_swap(s->key) ? 8 : 1); i++) {
    s->swapped = i & 4;
    const tb_problem_key t = s->seen = s->swapped ? tb_key_swapped(*s->key) : *s->key;
    const tb_config pattern = {.operation = t.operation,
                               .batching = tb_is_strided(t.batching) ? TILEBED_SINGLE : t.batching,
                               .types = t.types,
                               .a_layout = (tilebed_layout)(t.inputs[TB_A].layout ^ (i & 1)),
                               .b_layout = (tilebed_layout)(t.inputs[TB_B].layout ^ (i >> 1 & 1)),
                               .d_layout = t.d.layout,
                               .conjugate_a = t.inputs[TB_A].conjugate,
                               .conjugate_b = t.inputs[TB_B].conjugate,
                               .options = {t.options[0], t.options[1], t.options[2], t.options[3]}};
    if (!(i & 3) || (tb_config_repacks(&pattern) && may_gain_from_transposing(&t, i & 3)))
      tb_catalogue_match(s->device->arch, &pattern, weigh_kernel, s);
  }
}

/* Its layouts need not be the problem's: the operands are swapped to suit its D, and transposed to suit it.
 */
static tilebed_status weigh_forced(search *s, const tb_config *forced) {
  TB_REQUIRE(forced->operation == s->key->operation &&
                 (forced->batching == s->key->batching ||
                  (tb_is_strided(forced->batching) && tb_is_strided(s->key->batching))),
             "choice.kernel's operation does not suit the call or its batch.kind: Gemm and GemmBatched take "
             "single and strided problems, GemmArray pointer arrays and GemmGrouped groups, and other "
             "operations' kernels have calls of their own");
  TB_REQUIRE((forced->d_layout == TILEBED_INTERLEAVED_32) == (s->key->d.layout == TILEBED_INTERLEAVED_32),
             "choice.kernel and the problem must both be interleaved, or neither");
  s->swapped = forced->d_layout != s->key->d.layout;
  const tb_problem_key t = s->swapped ? tb_key_swapped(*s->key) : *s->key;
  TB_REQUIRE(memcmp(&t.types, &forced->types, sizeof t.types) == 0,
             "choice.kernel multiplies %s by %s into %s with %s accumulators, but the problem multiplies %s "
             "by %s into %s "
             "with %s accumulators",
             tb_type_name(forced->types.a), tb_type_name(forced->types.b), tb_type_name(forced->types.d),
             tb_type_name(forced->types.accumulator), tb_type_name(t.types.a), tb_type_name(t.types.b),
             tb_type_name(t.types.d), tb_type_name(t.types.accumulator));
  TB_REQUIRE(forced->conjugate_a == t.inputs[TB_A].conjugate &&
                 forced->conjugate_b == t.inputs[TB_B].conjugate,
             "the kernel's name must conjugate the same operands as a.conjugate and b.conjugate do");
  TB_REQUIRE(memcmp(forced->options, t.options, sizeof t.options) == 0,
             "the options at the end of the kernel's name must be those of the call");
  TB_TRY(tb_config_runs_on(forced, s->device));
  weigh_config(forced, s);
  return TILEBED_OK;
}

static tilebed_status weigh_all(search *s, const tb_config *forced) {
  s->forced = forced != NULL;
  s->refusal = TILEBED_UNSUPPORTED;
  tb_set_error("no kernel runs on %s, which is SM%d", s->device->name, s->device->arch);
  if (forced) TB_TRY(weigh_forced(s, forced));
  s->presets = s->key->tiling ? 1u << s->key->tiling : 0;
  if (!forced && s->presets) weigh_catalogue(s);
  s->presets = 0; /* where a type has too few tiles for the preset to have its own, any will do */
  if (!forced && !s->visited) weigh_catalogue(s);
  return s->visited ? TILEBED_OK : s->refusal;
}

void tb_visit_plans(const tb_problem_key *key, const tb_config *forced, const tb_device_info *device,
                    void (*visit)(const tb_launch_plan *plan, double estimated_us, void *context),
                    void *context) {
  search s = {.key = key, .device = device, .visit = visit, .context = context};
  weigh_all(&s, forced);
}

static void keep_best(const tb_launch_plan *plan, double estimated_us, void *context) {
  tb_winner *best = context;
  if (best->weighed++ && estimated_us >= best->estimated_us) return;
  best->plan = *plan;
  best->estimated_us = estimated_us;
}

tilebed_status tb_choose(const tb_problem_key *key, const tb_config *forced, const tb_device_info *device,
                         const tb_occupancies *measured, tb_winner *best) {
  search s = {.measured = measured, .key = key, .device = device, .visit = keep_best, .context = best};
  best->weighed = 0;
  return weigh_all(&s, forced);
}
