/* A clock is three arrays in a row: the time of each agent, the later time of each warp, and its lanes. Each
 * has room for a whole number of vectors. */
#include "simulator/machine/clock.h"

#include "base/arithmetic.h"
#include "simulator/machine/report.h"
#include "simulator/machine/vector.h"

enum { VECTOR = 16 };

tb_clock *tb_clock_create(const tb_machine *machine, tb_arena *arena) {
  return tb_arena_take(arena, (machine->clock_agents + 2 * machine->clock_warps) * sizeof(tb_clock));
}

bool tb_clock_covers(const tb_machine *machine, const tb_clock *clock, tb_stamp stamp, bool is_read) {
  if (tb_clock_covers_agent(clock, stamp)) return true;
  if (tb_stamp_agent(stamp) >= machine->warp_count) return false;
  const tb_clock *later = clock + machine->clock_agents + tb_stamp_agent(stamp);
  return tb_stamp_time(stamp) <= *later && (is_read || tb_stamp_kind(stamp) == TB_COLLECTIVE ||
                                            later[machine->clock_warps] >> tb_stamp_lane(stamp) & 1);
}

bool tb_follows(const tb_actor *actor, tb_stamp stamp, bool is_read) {
  const tb_warp *warp = actor->warp;
  const bool own = tb_stamp_agent(stamp) == warp->agent;
  if (own && tb_stamp_time(stamp) != TB_UNFINISHED &&
      (actor->whole_warp || tb_stamp_lane(stamp) == actor->lane || tb_stamp_kind(stamp) == TB_COLLECTIVE))
    return true;
  return tb_clock_covers(warp->machine, warp->clock, stamp, is_read && !own);
}

TB_VECTORISED static void merge(tb_clock *restrict into, const tb_clock *restrict from, size_t agents,
                                size_t later, size_t warps) {
  for (size_t first = 0; first < agents; first += VECTOR)
    for (size_t i = first; i < first + VECTOR; i++) into[i] = TB_MAX(into[i], from[i]);
  const size_t lanes = later + warps;
  for (size_t first = 0; first < warps; first += VECTOR) {
    uint32_t times[VECTOR], sets[VECTOR];
    for (size_t j = 0, i = first; j < VECTOR; j++, i++) {
      times[j] = TB_MAX(into[later + i], from[later + i]);
      sets[j] = (into[lanes + i] & -(uint32_t)(into[later + i] > into[i])) |
                (from[lanes + i] & -(uint32_t)(from[later + i] > into[i]));
    }
    for (size_t j = 0; j < VECTOR; j++) into[later + first + j] = times[j];
    for (size_t j = 0; j < VECTOR; j++) into[lanes + first + j] = sets[j];
  }
}

void tb_clock_merge(const tb_warp *warp, tb_clock *into, const tb_clock *from) {
  if (into != from)
    merge(into, from, warp->cluster->agents, warp->machine->clock_agents, warp->machine->clock_warps);
}

static void publish_own_acts(tb_warp *warp, uint32_t lanes, tb_clock *into) {
  tb_clock *later = into + warp->machine->clock_agents + warp->agent,
           *set = later + warp->machine->clock_warps;
  if (warp->live & ~lanes) {
    *set = (*later > into[warp->agent] ? *set : 0) | lanes;
    *later = warp->time;
  } else {
    into[warp->agent] = warp->time;
  }
  if (++warp->time == TB_UNFINISHED)
    tb_fault(TB_RULE_LIMIT, warp, tb_first_lane(warp->live),
             "has synchronised %d times, and seems to loop for ever", TB_UNFINISHED);
}

void tb_clock_publish(tb_warp *warp, uint32_t lanes, tb_clock *into) {
  tb_clock_merge(warp, into, warp->clock);
  publish_own_acts(warp, lanes, into);
}

void tb_clock_publish_reads(tb_warp *warp, tb_clock *into) { publish_own_acts(warp, 0, into); }
