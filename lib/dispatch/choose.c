#include "dispatch/choose.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "dispatch/matches.h"
#include "dispatch/shortlist.h"
#include "dispatch/splits.h"
#include "plan/cost.h"
#include "plan/screen.h"

#include <math.h>
#include <string.h>

static const double SPARE_WORKSPACE_BYTES = 64 << 20;

/* Weighing a plan takes a quarter of a microsecond, and a problem has hundreds. So they are screened first.
 * These limits keep the choice within about half a percent of the best of all, by the cost model. */
enum { SHORTLISTED = 20, SHORTLISTED_OF_A_PROGRAM = 2, FINALISTS = 3 };
static const double MOST_SCREENING_ERROR = 1.7;

typedef struct {
  const tb_problem_key *key;
  const tb_device_info *device;
  void (*visit)(const tb_launch_plan *plan, double estimated_us, void *context);
  void *context;
  const tb_occupancies *measured; /* may be NULL */
  bool forced, screens;
  unsigned presets; /* that a kernel must belong to one of; 0 for any */
  /* Of the whole catalogue, and of the present entry. NULL where every plan is weighed. */
  tb_shortlist *shortlist, *entry_shortlist;

  /* What is on offer at the moment. */
  bool swapped;
  tb_problem_key seen; /* swapped or not */
  const tb_catalogue_entry *entry;
  unsigned realigned; /* a bit for each side */
  tb_sketch sketch;

  int visited;
  tilebed_status refusal; /* the latest; its message is the thread's last error */
} search;

/* The dispatcher keeps its workspace under the operands' own size and a little more. */
static bool is_frugal(const tb_launch_plan *plan) {
  const tb_problem_key *t = &plan->key;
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

/* Returns false if the plan cannot be used. */
static bool weigh(search *s, tb_decision *d, double *estimated_us) {
  if (!d->config.stages) {
    if (d->config.family->complete(&d->config) != TILEBED_OK) return false;
    d->geometry = tb_geometry_of(&d->config);
  }
  if (d->split == TB_SPLIT_IN_CLUSTER && !d->geometry.can_cluster_split) return false;
  tb_launch_plan plan;
  const tilebed_status status =
      allows_cluster(s->device, tb_decision_cluster(d, s->key))
          ? tb_make_plan(s->key, d, resident_blocks(s, d), &plan)
          : TB_FAIL(TILEBED_UNSUPPORTED, "this context allows clusters of %d blocks at most",
                    s->device->max_cluster_blocks);
  if (status != TILEBED_OK) s->refusal = status;
  if (status != TILEBED_OK || !(s->forced || s->key->split_k > 1 || is_frugal(&plan))) return false;
  s->visited++;
  *estimated_us = tb_estimate_us(&plan, s->device);
  s->visit(&plan, *estimated_us, s->context);
  return true;
}

/* Of the kernel that the sketch is of. `weighed`, which may be NULL, has the split that needs it no more. */
static void weigh_splits(search *s, tb_decision d, const tb_decision *weighed) {
  tb_split_choices choices;
  tb_list_splits(s->key, &d.config, &d.geometry, s->sketch.tiles, s->device, &choices);
  for (int i = 0; i < choices.count; i++) {
    d.split = choices.items[i].split, d.splits = choices.items[i].splits;
    if (!weighed || d.split != weighed->split || d.splits != weighed->splits) weigh(s, &d, &(double){0});
  }
}

static tb_decision decision_for(const search *s, const tb_config *config, const tb_geometry *geometry,
                                tb_split_choice choice) {
  return (tb_decision){*config,      *geometry,    s->swapped, {s->realigned & 1, s->realigned & 2},
                       choice.split, choice.splits};
}

/* Puts the kernel on its entry's shortlist with its likeliest split, if that is quick enough. */
static void screen_splits(search *s, const tb_config *config, const tb_geometry *geometry) {
  tb_split_choices choices;
  tb_list_splits(s->key, config, geometry, s->sketch.tiles, s->device, &choices);
  const tb_split_choice *likeliest = NULL;
  double least = s->entry_shortlist->cutoff;
  for (const tb_split_choice *choice = choices.items; choice < choices.items + choices.count; choice++) {
    const double clocks = tb_sketch_clocks(&s->sketch, choice->split, choice->splits);
    if (clocks < least) least = clocks, likeliest = choice;
  }
  if (likeliest) *tb_shortlist_add(s->entry_shortlist, least) = decision_for(s, config, geometry, *likeliest);
}

/* `config` is the entry's own, or one that shares its program. Until it is complete, it has the entry's
 * geometry.
 */
static void offer_kernel(const tb_config *config, void *context) {
  search *s = context;
  tb_sketch_kernel(&s->sketch, config);
  if (s->entry_shortlist && tb_sketch_floor(&s->sketch) >= s->entry_shortlist->cutoff) return;
  tb_geometry own;
  const tb_geometry *geometry = &s->entry->geometry;
  if (config != &s->entry->config && config->stages) own = tb_geometry_of(config), geometry = &own;
  if (s->entry_shortlist)
    screen_splits(s, config, geometry);
  else
    weigh_splits(s, decision_for(s, config, geometry, (tb_split_choice){TB_SPLIT_NONE, 1}), NULL);
}

static void offer_kernels(search *s) {
  const tb_config *c = &s->entry->config;
  if (c->family->adapt && !s->forced)
    c->family->adapt(c, &s->seen, s->device, offer_kernel, s);
  else
    offer_kernel(c, s);
}

/* The screening errs alike on the kernels of one program. So only its best few go on the shortlist, where
 * more of them would crowd out other programs. */
static void screen_kernels(search *s) {
  tb_shortlisted places[SHORTLISTED_OF_A_PROGRAM];
  tb_decision decisions[SHORTLISTED_OF_A_PROGRAM];
  tb_shortlist own = {places, decisions, SHORTLISTED_OF_A_PROGRAM, s->shortlist->cutoff, 0},
               *all = s->shortlist;
  s->entry_shortlist = &own;
  offer_kernels(s);
  s->entry_shortlist = NULL;
  for (const tb_shortlisted *place = places; place < places + own.count && place->time < all->cutoff;
       place++) {
    *tb_shortlist_add(all, place->time) = *place->decision;
    all->cutoff = TB_MIN(all->cutoff, MOST_SCREENING_ERROR * place->time);
  }
}

/* Whether the dispatcher may choose the kernel unasked. f32 gains from the f64 tensor cores only where those
 * are as fast as the f32 units. */
static bool is_eligible(const search *s, const tb_catalogue_entry *entry) {
  const tb_config *c = &entry->config;
  if ((s->presets && !(entry->presets & s->presets)) ||
      (entry->geometry.math && entry->geometry.math != s->key->math) ||
      (tb_widens_to_f64(c) && s->device->f64_ratio > 2))
    return false;
  return !c->family->suits || c->family->suits(c, &s->seen);
}

/* A bit for each side that may gain from a repack that it does not need. TMA has no choice but to repack a
 * misaligned operand, and is slow on one that is only just aligned. */
static unsigned optional_repacks(const search *s, const tb_catalogue_entry *entry) {
  if (!tb_config_repacks(&entry->config) || entry->config.family->has_own_prepass) return 0;
  unsigned sides = 0;
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const int alignment = s->seen.inputs[side].alignment;
    if (entry->geometry.loads_by_tma ? alignment == 16 : alignment < 16) sides |= 1u << side;
  }
  return sides;
}

/* A forced kernel is taken as it is named, and reads what it can in place. */
static void offer_entry(const tb_catalogue_entry *entry, void *context) {
  search *s = context;
  const tb_config *c = &entry->config;
  if (!s->forced && !is_eligible(s, entry)) return;
  if (entry->geometry.shared_bytes > s->device->shared_bytes_per_block) {
    s->refusal = tb_config_runs_on(c, s->device);
    return;
  }
  const unsigned optional = s->forced ? 0 : optional_repacks(s, entry);
  s->entry = entry;
  for (s->realigned = 0; s->realigned <= optional; s->realigned++) {
    if (s->realigned & ~optional) continue;
    tb_sketch_program(&s->sketch, &s->seen, c, &entry->geometry, s->realigned, s->device);
    if (s->sketch.is_repacked && c->family->needs_no_repack && !s->forced) continue;
    if (s->shortlist)
      screen_kernels(s);
    else
      offer_kernels(s);
  }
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
static void offer_catalogue(search *s) {
  for (int i = 0; i < (can_swap(s->key) ? 8 : 4); i++) {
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
      tb_visit_matches(s->device->arch, &pattern, offer_entry, s);
  }
}

static void weigh_finalist(search *s, const tb_decision *d) {
  const tb_problem_key seen = d->swapped ? tb_key_swapped(*s->key) : *s->key;
  tb_sketch_program(&s->sketch, &seen, &d->config, &d->geometry, 0, s->device);
  tb_sketch_kernel(&s->sketch, &d->config);
  weigh_splits(s, *d, d);
}

/* The screening passes on each promising kernel with its likeliest split. The cost model weighs those, and
 * then the other splits of the best few. Returns false if one of them cannot be used: the screening knows
 * nothing of why, so others like it may have crowded out the best. */
static bool weigh_shortlist(search *s) {
  tb_shortlisted places[SHORTLISTED], final_places[FINALISTS];
  tb_decision decisions[SHORTLISTED], final_decisions[FINALISTS];
  tb_shortlist list = {places, decisions, SHORTLISTED, INFINITY, 0},
               finalists = {final_places, final_decisions, FINALISTS, INFINITY, 0};
  s->shortlist = &list;
  offer_catalogue(s);
  s->shortlist = NULL;
  for (const tb_shortlisted *place = places; place < places + list.count && place->time <= list.cutoff;
       place++) {
    double us;
    if (!weigh(s, place->decision, &us)) return false;
    if (us < finalists.cutoff) *tb_shortlist_add(&finalists, us) = *place->decision;
  }
  for (int i = 0; i < finalists.count; i++) weigh_finalist(s, final_places[i].decision);
  return true;
}

static void weigh_catalogue(search *s) {
  if (!s->screens || !weigh_shortlist(s)) offer_catalogue(s);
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
  const tb_problem_key t = s->seen = s->swapped ? tb_key_swapped(*s->key) : *s->key;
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
  offer_entry(&(tb_catalogue_entry){*forced, tb_geometry_of(forced), 0}, s);
  return TILEBED_OK;
}

static tilebed_status weigh_all(search *s, const tb_config *forced) {
  s->forced = forced != NULL;
  if (forced) TB_TRY(weigh_forced(s, forced));
  s->presets = s->key->tiling ? 1u << s->key->tiling : 0;
  if (!forced && s->presets) weigh_catalogue(s);
  s->presets = 0; /* where a type has too few tiles for the preset to have its own, any will do */
  if (!forced && !s->visited) weigh_catalogue(s);
  if (s->visited) return TILEBED_OK;
  return s->refusal ? s->refusal
                    : TB_FAIL(TILEBED_UNSUPPORTED, "no kernel runs on %s, which is SM%d", s->device->name,
                              s->device->arch);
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

/* Batches and other operations have few splits to weigh. They have costs that the screening does not count,
 * and so have the kernels that emulate f32 and s32. */
static bool is_screened(const tb_problem_key *key) {
  return key->operation == &tb_gemm && key->count == 1 && !key->math && key->types.a != TILEBED_S32;
}

tilebed_status tb_choose(const tb_problem_key *key, const tb_config *forced, const tb_device_info *device,
                         const tb_occupancies *measured, tb_winner *best) {
  search s = {.key = key,
              .device = device,
              .visit = keep_best,
              .context = best,
              .measured = measured,
              .screens = is_screened(key)};
  best->weighed = 0;
  return weigh_all(&s, forced);
}
