/* The shadow knows the last write of every byte, but only two reads of each word. Dropping reads can hide a
 * race, never invent one. */
#include "simulator/machine/shared.h"

#include "base/arithmetic.h"
#include "simulator/machine/registers.h"

#include <inttypes.h>
#include <stdio.h>

enum { WORD = 4, JUNK = 0xff /* NaN in every floating type */ };

/* In place of a word's stamp, where its bytes have stamps of their own. No clock covers it. */
static const tb_stamp split = (uint64_t)TB_UNFINISHED << TB_TIME_SHIFT;

void tb_memory_start(tb_memory *memory, tb_block *block, tb_arena *arena, const char *name, uint32_t bytes) {
  const size_t room = (size_t)tb_round_up(bytes + 1, 256), words = room / WORD;
  *memory = (tb_memory){.name = name, .bytes = bytes, .block = block};
  memory->data = memset(tb_arena_take(arena, room), JUNK, room);
  memory->origins = memset(tb_arena_take(arena, room), TB_NEVER_WRITTEN, room);
  memory->writes = tb_arena_take(arena, words * sizeof *memory->writes);
  memory->reads = tb_arena_take(arena, words * sizeof *memory->reads);
}

/* ---- Addresses ---- */

tb_block *tb_find_peer(tb_warp *warp, uint32_t lane, uint32_t rank) {
  if (rank >= warp->machine->blocks_per_cluster)
    tb_fault(TB_RULE_ABSENT_PEER, warp, lane, "touches rank %u of a cluster of %u", rank,
             warp->machine->blocks_per_cluster);
  tb_block *peer = &warp->cluster->blocks[rank];
  if (peer != warp->block && !warp->cluster->barrier_phase)
    tb_fault(TB_RULE_ABSENT_PEER, warp, lane,
             "touches the block of rank %u before a cluster barrier has shown that it has started", rank);
  if (!peer->live_warps)
    tb_fault(TB_RULE_ABSENT_PEER, warp, lane, "touches the block of rank %u, which has exited", rank);
  return peer;
}

void tb_visit_peer(tb_warp *warp, uint32_t lane, tb_block *block) {
  if (block != warp->block) block->visits[warp->agent] = tb_stamp_now(warp, lane, TB_PLAIN);
}

tb_shared_place tb_shared_find(tb_warp *warp, uint32_t lane, tb_state_space space, uint64_t address,
                               uint32_t bytes, uint32_t alignment) {
  if (space == TB_GENERIC && address >> 32 != TB_SHARED_WINDOW >> 32)
    tb_fault(TB_RULE_OUT_OF_RANGE, warp, lane, "needs an address in shared memory, but has %#" PRIx64,
             address);
  const uint32_t rank = (uint32_t)address >> TB_RANK_SHIFT;
  const bool remote = space != TB_SHARED && rank < TB_MAX_CLUSTER;
  tb_block *block = remote ? tb_find_peer(warp, lane, rank) : warp->block;
  const uint32_t offset = (uint32_t)address - (rank ? block->rank << TB_RANK_SHIFT : 0) - TB_SHARED_START;
  if ((uint64_t)offset + bytes > block->shared.bytes)
    tb_fault(TB_RULE_OUT_OF_RANGE, warp, lane,
             "touches %u bytes at offset %d of shared memory, which has %u bytes", bytes, (int32_t)offset,
             block->shared.bytes);
  if (offset & (alignment - 1))
    tb_fault(TB_RULE_MISALIGNED, warp, lane, "uses shared offset %u, which must be a multiple of %u", offset,
             alignment);
  return (tb_shared_place){&block->shared, offset};
}

/* ---- Conflicts ---- */

static bool is_asynchronous(tb_stamp stamp) {
  return tb_stamp_kind(stamp) >= TB_COPY && tb_stamp_kind(stamp) <= TB_TENSOR;
}
static bool both_strong(tb_stamp x, tb_stamp y) {
  return tb_stamp_kind(x) == TB_STRONG && tb_stamp_kind(y) == TB_STRONG;
}

static bool starts_with(const tb_instruction *op, const char *opcode) {
  return strncmp(op->text, opcode, strlen(opcode)) == 0;
}

/* What would have ordered `later` after `earlier`. */
static const char *missing_between(const tb_machine *machine, tb_stamp earlier, tb_stamp later) {
  const uint32_t first = tb_stamp_agent(earlier), second = tb_stamp_agent(later);
  const tb_instruction *op = tb_instruction_of(machine, earlier);
  if (starts_with(op, "tcgen05.ld") || starts_with(op, "tcgen05.st"))
    return tb_stamp_time(earlier) == TB_UNFINISHED ? "a tcgen05.wait, and then a barrier or an arrival"
                                                   : "a barrier or an mbarrier wait";
  if (starts_with(op, "tcgen05.mma")) return "a tcgen05.commit, and a wait for its mbarrier";
  if (tb_stamp_time(earlier) == TB_UNFINISHED)
    return tb_stamp_kind(earlier) == TB_COPY
               ? "a cp.async.wait_group that covers the copy, and then a barrier"
               : "a cp.async.bulk.wait_group that covers the copy";
  if (first >= tb_earlier_kernels_agent(machine)) return "a wait for that phase of the copy's mbarrier";
  if (starts_with(op, "wgmma")) return "a wgmma.wait_group that covers it, and then a barrier or an arrival";
  if (first == second) return "a __syncwarp(), or a __syncthreads() if other warps take part";
  if (second >= tb_earlier_kernels_agent(machine)) return "a barrier, or a wait for the stage to be released";
  const uint32_t warps = machine->warps_per_block;
  return first % machine->warp_count / warps == second % machine->warp_count / warps
             ? "a __syncthreads() or another barrier"
             : "a cluster barrier";
}

static uint8_t conflict(const tb_actor *actor, const tb_memory *memory, uint32_t offset, tb_rule rule,
                        const char *verb, const char *relation, tb_stamp other, const char *missing) {
  tb_machine *machine = actor->warp->machine;
  tb_origin *fresh;
  const uint8_t origin = tb_origin_for(machine, rule, actor->stamp, other, &fresh);
  if (!fresh) return origin;
  const tb_deed own = tb_own_deed(actor->warp, tb_stamp_now(actor->warp, actor->lane, TB_PLAIN));
  const size_t used =
      (size_t)snprintf(fresh->text, sizeof fresh->text, "%s %s %s offset %u, %s",
                       tb_describe_author(machine, own).text, verb, memory->name, offset, relation);
  if (other && used < sizeof fresh->text)
    snprintf(fresh->text + used, sizeof fresh->text - used, " %s; missing between them: %s",
             tb_describe_deed(machine, tb_own_deed(actor->warp, other)).text, missing);
  tb_report_if_strict(machine, origin);
  return origin;
}

static uint64_t place_of(const tb_memory *memory, uint32_t offset) {
  const bool is_shared = memory == &memory->block->shared;
  return (uint64_t)memory->block->warps->cluster->index << 32 | memory->block->rank << TB_RANK_SHIFT |
         (offset & ~3u) | 1u << is_shared;
}

/* Whether the async proxy sees the write. An H100 needs no fence after cp.async, and other kernels rely on
 * it. */
static bool is_proxied(const tb_warp *warp, tb_stamp write) {
  const tb_machine *machine = warp->machine;
  if (tb_stamp_kind(write) == TB_BULK || tb_stamp_kind(write) == TB_TENSOR) return true;
  if (tb_stamp_kind(write) == TB_COPY)
    return !machine->job.strict || tb_clock_covers(machine, warp->cluster->proxied_copies, write, false);
  return tb_clock_covers(machine, warp->cluster->proxied, write, false);
}

/* The origin that a read gets from how it is ordered with this write, or 0. */
static uint8_t check_read(const tb_actor *actor, const tb_memory *memory, uint32_t offset, tb_stamp write) {
  const tb_machine *machine = actor->warp->machine;
  const tb_access_kind how = tb_stamp_kind(actor->stamp);
  if (tb_stamp_kind(write) == TB_REPEATED || both_strong(actor->stamp, write)) return 0;
  if (!tb_follows(actor, write, false)) {
    const bool in_flight =
        tb_stamp_time(write) == TB_UNFINISHED || tb_stamp_agent(write) >= machine->warp_count;
    const tb_rule rule = in_flight        ? TB_RULE_MISSING_WAIT
                         : how == TB_BULK ? TB_RULE_STORE_BEFORE_SYNC
                                          : TB_RULE_RACE;
    /* A read that meets a copy in flight was meant either to follow it or to come first. */
    const bool meets_copy = tb_stamp_kind(write) == TB_COPY && tb_stamp_time(write) == TB_UNFINISHED;
    return conflict(
        actor, memory, offset, rule, "reads", "which is written by", write,
        meets_copy ? "a cp.async.wait_group that covers the copy, and then a barrier; or, if the read is "
                     "meant to come first, a barrier before the copy"
                   : missing_between(machine, write, actor->stamp));
  }
  if ((how == TB_BULK || how == TB_TENSOR) && !is_proxied(actor->warp, write))
    return conflict(actor, memory, offset, TB_RULE_PROXY_FENCE, "has the async proxy read",
                    "which is written by", write, "a fence.proxy.async by the writer, before the barrier");
  return 0;
}

static uint8_t check_suspect(const tb_actor *actor, const tb_memory *memory, uint32_t offset) {
  const tb_machine *machine = actor->warp->machine;
  const tb_deed *write = tb_find_suspect(machine, place_of(memory, offset), actor->stamp);
  if (!write) return 0;
  const tb_stamp read = actor->stamp;
  const bool comes_first =
      memory->origins[offset] == TB_NEVER_WRITTEN; /* so it was meant to follow the write */
  const bool asynchronous = is_asynchronous(read) || is_asynchronous(write->stamp);
  const tb_rule rule = !asynchronous                    ? TB_RULE_RACE
                       : !comes_first                   ? TB_RULE_EARLY_REUSE
                       : is_asynchronous(write->stamp)  ? TB_RULE_MISSING_WAIT
                       : tb_stamp_kind(read) == TB_BULK ? TB_RULE_STORE_BEFORE_SYNC
                                                        : TB_RULE_RACE;
  return conflict(actor, memory, offset, rule, "reads",
                  comes_first ? "which is written by" : "which may meanwhile be overwritten by", write->stamp,
                  comes_first ? missing_between(machine, write->stamp, read)
                              : missing_between(machine, read, write->stamp));
}

/* ---- Reads ---- */

TB_INLINE uint32_t origins_of_word(const tb_memory *memory, size_t word) {
  return ((const tb_u32 *)memory->origins)[word];
}

TB_INLINE void note_read(tb_stamp *reads, tb_stamp stamp) {
  reads[1] = tb_stamp_agent(reads[0] ^ stamp) ? reads[0] : reads[1];
  reads[0] = stamp;
}

static uint32_t byte_set(uint32_t offset, uint32_t bytes) { return ((1u << bytes) - 1) << offset % WORD; }

/* Reads within one word. */
static bool read_carefully(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                           uint8_t *origins) {
  const tb_stamp write = memory->writes[offset / WORD];
  uint8_t whole = write == split ? 0 : check_read(actor, memory, offset, write), any = 0;
  if (actor->warp->machine->replaying && !whole) whole = check_suspect(actor, memory, offset);
  uint8_t unwritten = 0;
  for (uint32_t i = 0; i < bytes; i++) {
    uint8_t origin = memory->origins[offset + i];
    if (origin == TB_NEVER_WRITTEN) {
      if (!unwritten)
        unwritten = conflict(
            actor, memory, offset + i, TB_RULE_UNWRITTEN, "reads",
            "which nothing has written (if another thread is yet to write it, a __syncthreads() is missing)",
            0, NULL);
      origin = unwritten;
    }
    const uint8_t racing =
        write == split ? check_read(actor, memory, offset + i, memory->byte_writes[offset + i]) : 0;
    any |= origins[i] = TB_MAX(TB_MAX(origin, racing), whole);
  }
  return any;
}

bool tb_memory_read(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                    uint8_t *origins) {
  const bool replaying = actor->warp->machine->replaying;
  const uint32_t step = TB_MIN(bytes, WORD);
  const tb_stamp stamp = actor->stamp | byte_set(offset, step);
  bool undefined = false;
  /* Neighbours mostly have one history, which need be checked only once. */
  tb_stamp last_write = split;
  uint32_t last_origins = 0;
  uint8_t found[WORD] = {0};
  for (uint32_t done = 0; done < bytes; done += step) {
    const size_t word = (offset + done) / WORD;
    const tb_stamp write = memory->writes[word];
    if (write != last_write || origins_of_word(memory, word) != last_origins || write == split || replaying) {
      last_write = write;
      last_origins = origins_of_word(memory, word);
      if (!last_origins && !replaying && tb_stamp_kind(write) == TB_BULK &&
          tb_clock_covers_agent(actor->warp->clock, write)) {
        memset(found, 0, sizeof found);
      } else if (read_carefully(actor, memory, offset + done, step, found) && !undefined) {
        memset(origins, 0, done);
        undefined = true;
      }
    }
    if (undefined) memcpy(origins + done, found, step);
    note_read(memory->reads[word], stamp);
  }
  return undefined;
}

TB_INLINE uint32_t read_lanes(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                              const uint32_t *offsets, uint32_t bytes, uint8_t *restrict data,
                              uint32_t unproxied_kinds) {
  const tb_clock *clock = actor->warp->clock;
  const tb_memory m = *memory;
  const tb_stamp stamp = (tb_stamp_with_lane(actor->stamp, 0)) | TB_WHOLE_WORD;
  uint32_t left = 0, last = UINT32_MAX;
  TB_EACH_LANE(lane, lanes) {
    const uint32_t offset = offsets[lane];
    memcpy(data + lane * bytes, m.data + offset, bytes);
    if (offset == last) continue;
    const size_t first = offset / WORD;
    uint32_t doubt = 0;
    for (size_t word = first; word < first + bytes / WORD; word++)
      doubt |= origins_of_word(&m, word) | !tb_clock_covers_agent(clock, m.writes[word]) |
               (unproxied_kinds >> tb_stamp_kind(m.writes[word]) & 1);
    if (doubt) {
      left |= 1u << lane;
      continue;
    }
    for (size_t word = first; word < first + bytes / WORD; word++)
      note_read(m.reads[word], stamp | lane << TB_LANE_SHIFT);
    last = offset;
  }
  return left;
}

TB_VECTORISED static uint32_t read_lanes_of_any_size(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                                                     const uint32_t *offsets, uint32_t bytes, uint8_t *data) {
  if (bytes == 4) return read_lanes(actor, memory, lanes, offsets, 4, data, 0);
  if (bytes == 8) return read_lanes(actor, memory, lanes, offsets, 8, data, 0);
  if (!is_asynchronous(actor->stamp)) return read_lanes(actor, memory, lanes, offsets, 16, data, 0);
  const uint32_t proxied = 1u << TB_BULK | (actor->warp->machine->job.strict ? 0 : 1u << TB_COPY);
  return read_lanes(actor, memory, lanes, offsets, 16, data, ~proxied);
}

uint32_t tb_memory_read_lanes(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                              const uint32_t *offsets, uint32_t bytes, uint8_t *data) {
  return actor->warp->machine->replaying ? lanes
                                         : read_lanes_of_any_size(actor, memory, lanes, offsets, bytes, data);
}

/* ---- Writes ---- */

/* Writes within one word. A thread's store of the value that is there already harms nobody. */
static void write_carefully(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                            const uint8_t *data, const uint8_t *origins) {
  tb_machine *machine = actor->warp->machine;
  const size_t word = offset / WORD;
  const bool is_same = !origins_of_word(memory, word) && memcmp(memory->data + offset, data, bytes) == 0,
             repeats = is_same && !is_asynchronous(actor->stamp);
  for (tb_stamp *read = memory->reads[word]; read < memory->reads[word] + 2; read++) {
    if (!(*read & byte_set(offset, bytes)) || both_strong(actor->stamp, *read)) continue;
    if (!tb_follows(actor, *read, true)) {
      if (repeats) continue;
      if (machine->job.strict)
        conflict(actor, memory, offset,
                 is_asynchronous(*read) || is_asynchronous(actor->stamp) ? TB_RULE_EARLY_REUSE : TB_RULE_RACE,
                 "overwrites", "which may still be read by", *read,
                 missing_between(machine, *read, actor->stamp));
      tb_add_suspect(machine, place_of(memory, offset), *read, tb_own_deed(actor->warp, actor->stamp));
    }
    *read &= ~(tb_stamp)byte_set(offset, bytes);
  }

  if (bytes < WORD && memory->writes[word] != split) {
    if (!memory->byte_writes)
      memory->byte_writes =
          tb_arena_take(&actor->warp->cluster->arena, (memory->bytes + WORD) * sizeof(tb_stamp));
    for (size_t i = 0; i < WORD; i++) memory->byte_writes[word * WORD + i] = memory->writes[word];
    memory->writes[word] = split;
  }
  const bool is_split = memory->writes[word] == split;
  tb_stamp stamp = actor->stamp, passed = 0;
  for (uint32_t i = 0; i < bytes; i++) {
    const tb_stamp earlier = is_split ? memory->byte_writes[offset + i] : memory->writes[word];
    uint8_t origin = origins ? origins[i] : 0;
    /* In CUTLASS several threads copy one scale. A reader must then wait for the last of them. */
    const bool copies_again = is_same && !machine->job.strict && tb_stamp_kind(stamp) == TB_COPY &&
                              tb_stamp_site(earlier) == tb_stamp_site(stamp);
    if (earlier == passed || copies_again || both_strong(stamp, earlier) ||
        tb_follows(actor, earlier, false)) {
      passed = earlier;
    } else if (repeats && !is_asynchronous(earlier)) {
      stamp = tb_stamp_with_kind(stamp, TB_REPEATED);
    } else {
      const tb_rule rule =
          is_asynchronous(stamp) || is_asynchronous(earlier) ? TB_RULE_EARLY_REUSE : TB_RULE_RACE;
      const uint8_t clash = conflict(actor, memory, offset, rule, "writes", "which is also written by",
                                     earlier, missing_between(machine, earlier, stamp));
      origin = TB_MAX(origin, clash);
    }
    memory->origins[offset + i] = origin;
    if (is_split) memory->byte_writes[offset + i] = stamp;
  }
  if (bytes == WORD) memory->writes[word] = stamp;
  memcpy(memory->data + offset, data, bytes);
}

/* Writes defined words, if the clock covers all that they have seen. */
TB_INLINE bool write_quickly(const tb_clock *clock, const tb_memory *m, uint32_t offset, uint32_t bytes,
                             const uint8_t *data, tb_stamp stamp) {
  const size_t first = offset / WORD, end = first + bytes / WORD;
  uint32_t doubt = 0;
  for (size_t word = first; word < end; word++) {
    doubt |= !tb_clock_covers_agent(clock, m->writes[word]);
    doubt |= !tb_clock_covers_agent(clock, m->reads[word][0]);
    doubt |= !tb_clock_covers_agent(clock, m->reads[word][1]);
  }
  if (doubt) return false;
  for (size_t word = first; word < end; word++) m->writes[word] = stamp;
  memset(m->reads + first, 0, bytes / WORD * sizeof *m->reads);
  memset(m->origins + offset, 0, bytes);
  memcpy(m->data + offset, data, bytes);
  return true;
}

void tb_memory_write(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                     const void *data, const uint8_t *origins) {
  const uint8_t *from = data;
  const tb_clock *clock = actor->warp->clock;
  for (uint32_t done = 0, step; done < bytes; done += step) {
    const uint32_t at = offset + done;
    step = 4 * WORD;
    if (bytes - done < step || !write_quickly(clock, memory, at, 4 * WORD, from + done, actor->stamp)) {
      step = TB_MIN(bytes, WORD);
      if (step < WORD || !write_quickly(clock, memory, at, WORD, from + done, actor->stamp)) {
        write_carefully(actor, memory, at, step, from + done, origins ? origins + done : NULL);
        continue;
      }
    }
    if (origins) memcpy(memory->origins + at, origins + done, step);
  }
}

TB_INLINE uint32_t write_lanes(const tb_actor *actor, const tb_memory *memory, uint32_t lanes,
                               const uint32_t *offsets, uint32_t bytes, const uint8_t *data) {
  const tb_clock *clock = actor->warp->clock;
  const tb_memory m = *memory;
  const tb_stamp stamp = tb_stamp_with_lane(actor->stamp, 0);
  uint32_t left = 0;
  TB_EACH_LANE(lane, lanes)
    if (!write_quickly(clock, &m, offsets[lane], bytes, data + lane * bytes, stamp | lane << TB_LANE_SHIFT))
      left |= 1u << lane;
  return left;
}

TB_VECTORISED static uint32_t write_lanes_of_any_size(const tb_actor *actor, const tb_memory *memory,
                                                      uint32_t lanes, const uint32_t *offsets, uint32_t bytes,
                                                      const uint8_t *data) {
  if (bytes == 4) return write_lanes(actor, memory, lanes, offsets, 4, data);
  if (bytes == 8) return write_lanes(actor, memory, lanes, offsets, 8, data);
  return write_lanes(actor, memory, lanes, offsets, 16, data);
}

uint32_t tb_memory_write_lanes(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                               const uint32_t *offsets, uint32_t bytes, const uint8_t *data) {
  return write_lanes_of_any_size(actor, memory, lanes, offsets, bytes, data);
}

/* ---- Waits ---- */

void tb_memory_finish_write(tb_memory *memory, uint32_t offset, uint32_t bytes, tb_stamp stamp,
                            uint32_t time) {
  for (size_t word = offset / WORD; word < (offset + bytes) / WORD; word++)
    if (memory->writes[word] == stamp) memory->writes[word] = tb_stamp_with_time(stamp, time);
}

TB_VECTORISED static void finish_reads(tb_stamp *reads, size_t count, tb_stamp stamp, uint32_t time) {
  const tb_stamp change = stamp ^ tb_stamp_with_time(stamp, time);
  for (size_t i = 0; i < count; i++) reads[i] ^= (reads[i] & ~(tb_stamp)TB_WHOLE_WORD) == stamp ? change : 0;
}

void tb_memory_finish_read(tb_memory *memory, uint32_t offset, uint32_t bytes, tb_stamp stamp,
                           uint32_t time) {
  finish_reads((tb_stamp *)(memory->reads + offset / WORD), bytes / WORD * 2, stamp, time);
}
