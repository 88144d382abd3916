/* Clocks span one cluster, since a launch may have any number of them. Between clusters, order is a graph
 * that is searched only when two accesses conflict: a cluster has acquired the writes of flags, each of which
 * released its own cluster's clock and what that had acquired in turn. */
#include "simulator/machine/flags.h"

typedef struct tb_release release;
typedef struct tb_acquisition acquisition;

struct tb_release {
  uint32_t cluster, site;   /* of the write */
  tb_clock *known, *fenced; /* what the writer followed; what fences had made visible */
  const acquisition *acquired;
  release *earlier; /* at the same flag, where an atomic has kept it */
  release *next_to_visit;
  uint32_t search; /* the latest that reached it */
};

struct tb_acquisition {
  release *source;
  tb_stamp stamp;
  const acquisition *older;
};

enum { MERGED_RELEASES = 2 * TB_MAX_WARPS * TB_LANES, MOST_RELEASED_WORDS = 1 << 28 };

void tb_flags_fence(tb_warp *warp, uint32_t lanes, bool beyond_block) {
  warp->cluster->has_fenced = true;
  if (beyond_block) tb_clock_publish(warp, lanes, warp->cluster->fenced);
}

static release *latest_at(const tb_machine *machine, const void *flag) {
  return (release *)(uintptr_t)tb_map_get(&machine->flags, (uintptr_t)flag, 0);
}

static release snapshot(tb_warp *warp, uint32_t lanes) {
  tb_machine *machine = warp->machine;
  const tb_cluster *cluster = warp->cluster;
  machine->released_words += 2 * (machine->clock_agents + 2 * machine->clock_warps);
  if (machine->released_words > MOST_RELEASED_WORDS)
    tb_fault(TB_RULE_LIMIT, warp, tb_first_lane(lanes),
             "writes more flags after a fence than the simulator tracks");
  const release taken = {.cluster = cluster->index,
                         .site = warp->op->site,
                         .known = tb_clock_create(machine, &machine->global.arena),
                         .fenced = tb_clock_create(machine, &machine->global.arena),
                         .acquired = cluster->acquired};
  tb_clock_publish(warp, lanes, taken.known);
  tb_clock_merge(warp, taken.fenced, cluster->fenced);
  return taken;
}

void tb_flags_write(tb_warp *warp, uint32_t lanes, const void *flag, bool modifies,
                    const release **released) {
  tb_machine *machine = warp->machine;
  if (!warp->cluster->has_fenced) return;
  release *fresh = tb_arena_take(&machine->global.arena, sizeof *fresh);
  *fresh = *released ? **released : snapshot(warp, lanes);
  fresh->earlier = modifies ? latest_at(machine, flag) : NULL;
  fresh->search = 0;
  *released = fresh;
  tb_map_set(&machine->global.arena, &machine->flags, (uintptr_t)flag, 0, (uintptr_t)fresh);
}

void tb_flags_read(tb_warp *warp, uint32_t lane, const void *flag) {
  tb_cluster *cluster = warp->cluster;
  release *latest = latest_at(warp->machine, flag);
  if (!latest) return;
  const acquisition *last = cluster->acquired;
  if (last && last->source == latest && tb_stamp_agent(last->stamp) == warp->agent) return;
  acquisition *fresh = tb_arena_take(&warp->machine->global.arena, sizeof *fresh);
  *fresh = (acquisition){latest, tb_stamp_now(warp, lane, TB_COLLECTIVE), last};
  cluster->acquired = fresh;
  int count = 0;
  for (const release *own = latest; own && count++ < MERGED_RELEASES; own = own->earlier)
    if (own->cluster == cluster->index) tb_clock_merge(warp, warp->clock, own->known);
}

/* The write of the flag itself needs no fence: whoever has read it may reset the flag with a plain store. */
static bool releases(const tb_machine *machine, const release *r, tb_deed deed, bool is_read) {
  return r->cluster == deed.cluster && tb_clock_covers(machine, r->known, deed.stamp, is_read) &&
         (is_read || tb_stamp_site(deed.stamp) == r->site ||
          tb_clock_covers(machine, r->fenced, deed.stamp, false));
}

static void visit_later(release **stack, release *r, uint32_t search) {
  if (!r || r->search == search) return;
  r->search = search;
  r->next_to_visit = *stack;
  *stack = r;
}

bool tb_flags_order(tb_warp *warp, tb_deed deed, bool is_read) {
  tb_machine *machine = warp->machine;
  if (warp->last_release && releases(machine, warp->last_release, deed, is_read)) return true;
  const uint32_t search = ++machine->searches;
  release *stack = NULL;
  for (const acquisition *a = warp->cluster->acquired; a; a = a->older)
    if (tb_follows(&(tb_actor){.warp = warp}, a->stamp, true)) visit_later(&stack, a->source, search);
  while (stack) {
    const release *r = stack;
    stack = r->next_to_visit;
    if (releases(machine, r, deed, is_read)) {
      warp->last_release = r;
      return true;
    }
    visit_later(&stack, r->earlier, search);
    for (const acquisition *a = r->acquired; a; a = a->older)
      if (tb_clock_covers(machine, r->known, a->stamp, true)) visit_later(&stack, a->source, search);
  }
  return false;
}
