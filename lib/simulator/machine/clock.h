/* Happens-before within a cluster, by vector clocks.
 *
 * An agent is something that acts in a sequence: a warp, whose time steps whenever it releases; a warp's
 * tensor core, whose time counts wgmmas; or an mbarrier, whose time counts phases and stands for the copies
 * that they cover. A clock holds, for each agent, the time up to which all its acts are known to be over. For
 * a warp it also holds a later time, and the set of lanes whose writes are known to be over by then.
 *
 * A warp has one clock, so what one lane acquires, all have. And a warp's loads are over in the order that
 * they were issued, so one lane's release covers the earlier reads of all.
 */
#ifndef TB_SIMULATOR_CLOCK_H
#define TB_SIMULATOR_CLOCK_H

#include "simulator/machine/machine.h"

/* Warps are agents 0 and up, and the rest follow. Earlier kernels reach time 1 when they are waited for. */
static inline uint32_t tb_tensor_agent(const tb_warp *warp) {
  return warp->machine->warp_count + warp->agent;
}
static inline uint32_t tb_earlier_kernels_agent(const tb_machine *machine) { return 2 * machine->warp_count; }

typedef enum {
  TB_PLAIN,
  TB_STRONG,     /* volatile, atomic, relaxed, acquire or release: two of these do not race */
  TB_COLLECTIVE, /* by all lanes of a warp together */
  TB_REPEATED,   /* a write of the value that another thread was writing too */
  TB_COPY,       /* by cp.async */
  TB_BULK,       /* by a bulk or tensor copy */
  TB_TENSOR,     /* by wgmma or tcgen05 */
  TB_MBARRIER    /* the write that initialises one */
} tb_access_kind;

/* A stamp packs, from the low bits up, the bytes of a word that were touched (4 bits), a lane (5), a kind
 * (3), a site (16), an agent (12) and a time (24). Every clock covers the stamp 0. */
enum { TB_LANE_SHIFT = 4, TB_KIND_SHIFT = 9, TB_SITE_SHIFT = 12, TB_AGENT_SHIFT = 28, TB_TIME_SHIFT = 40 };
enum { TB_WHOLE_WORD = 15 };
enum { TB_UNFINISHED = (1 << 24) - 1 }; /* the time of an operation in flight, which no clock reaches */

static inline tb_stamp tb_make_stamp(tb_access_kind kind, uint32_t agent, uint32_t time, uint32_t site) {
  return (uint64_t)kind << TB_KIND_SHIFT | (uint64_t)site << TB_SITE_SHIFT |
         (uint64_t)agent << TB_AGENT_SHIFT | (uint64_t)time << TB_TIME_SHIFT;
}

static inline tb_stamp tb_stamp_now(const tb_warp *warp, uint32_t lane, tb_access_kind kind) {
  return tb_make_stamp(kind, warp->agent, warp->time, warp->op->site) | lane << TB_LANE_SHIFT;
}

static inline uint32_t tb_stamp_lane(tb_stamp stamp) { return stamp >> TB_LANE_SHIFT & 31; }
static inline tb_access_kind tb_stamp_kind(tb_stamp stamp) { return stamp >> TB_KIND_SHIFT & 7; }
static inline uint32_t tb_stamp_site(tb_stamp stamp) { return stamp >> TB_SITE_SHIFT & 0xffff; }
static inline uint32_t tb_stamp_agent(tb_stamp stamp) { return stamp >> TB_AGENT_SHIFT & 0xfff; }
static inline uint32_t tb_stamp_time(tb_stamp stamp) { return (uint32_t)(stamp >> TB_TIME_SHIFT); }

static inline tb_stamp tb_stamp_with_time(tb_stamp stamp, uint32_t time) {
  return (stamp & ((UINT64_C(1) << TB_TIME_SHIFT) - 1)) | (uint64_t)time << TB_TIME_SHIFT;
}

static inline tb_stamp tb_stamp_with_lane(tb_stamp stamp, uint32_t lane) {
  return (stamp & ~((uint64_t)31 << TB_LANE_SHIFT)) | lane << TB_LANE_SHIFT;
}

static inline tb_stamp tb_stamp_with_kind(tb_stamp stamp, tb_access_kind kind) {
  return (stamp & ~((uint64_t)7 << TB_KIND_SHIFT)) | (uint64_t)kind << TB_KIND_SHIFT;
}

/* An access in the making. The stamp may name another agent than the warp that starts it. */
typedef struct {
  tb_warp *warp;
  uint32_t lane;
  bool whole_warp; /* it is ordered after what every lane has done */
  tb_stamp stamp;
} tb_actor;

static inline tb_actor tb_actor_now(tb_warp *warp, uint32_t lane, tb_access_kind kind) {
  return (tb_actor){warp, lane, kind == TB_COLLECTIVE, tb_stamp_now(warp, lane, kind)};
}

/* The quick and usual case of the two below. */
static inline bool tb_clock_covers_agent(const tb_clock *clock, tb_stamp stamp) {
  return tb_stamp_time(stamp) <= clock[tb_stamp_agent(stamp)];
}

bool tb_clock_covers(const tb_machine *machine, const tb_clock *clock, tb_stamp stamp, bool is_read);
/* Whether what the actor does now is ordered after the stamped access. */
bool tb_follows(const tb_actor *actor, tb_stamp stamp, bool is_read);

/* One that covers nothing. */
tb_clock *tb_clock_create(const tb_machine *machine, tb_arena *arena);
/* An acquire, if `into` is a warp's. */
void tb_clock_merge(const tb_warp *warp, tb_clock *into, const tb_clock *from);
/* A release: adds all that the lanes have done or follow to `into`, which may be the warp's own clock. */
void tb_clock_publish(tb_warp *warp, uint32_t lanes, tb_clock *into);
/* Adds only the warp's own reads. */
void tb_clock_publish_reads(tb_warp *warp, tb_clock *into);

#endif
