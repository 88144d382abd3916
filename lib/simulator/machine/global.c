/* The shadow knows one write and one read of each word. Dropping accesses can hide a race, never invent one.
 */
#include "simulator/machine/global.h"

#include "base/arithmetic.h"
#include "simulator/machine/flags.h"
#include "simulator/machine/vector.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
  WORD = 4,
  PAGE_WORDS = 128,
  PAGE_BYTES = WORD * PAGE_WORDS,
  JUNK = 0xff /* NaN in every floating type */
};

/* Atomics have followed a plain write, which each of them must be ordered after. `read` then holds that
 * write. */
enum { KEEPS_WRITE = 16 };
/* A fence has shown TMA the tensor map that starts at this word, since it was last written. */
enum { IS_ACQUIRED = 32 };

typedef struct {
  tb_stamp write, read;
  uint32_t write_cluster, read_cluster;
  uint8_t original[WORD];
  uint8_t written, undefined; /* sets of bytes; `written` may also hold the two flags above */
  uint8_t unread;             /* those of the undefined that must be reported if they stay unread */
  uint8_t origin;
} word_shadow;

typedef struct tb_page {
  word_shadow words[PAGE_WORDS];
  uint64_t start;
  struct tb_page *older;
} page;

void tb_global_start(tb_machine *machine) {
  tb_arena_reset(&machine->global.arena);
  machine->global = (tb_global_shadow){.arena = machine->global.arena};
  memset(machine->recent_pages, 0, sizeof machine->recent_pages);
  machine->undefined_stores = 0;
}

static __attribute__((noinline)) page *find_page(tb_global_shadow *shadow, uint64_t start) {
  page *found = (page *)(uintptr_t)tb_map_get(&shadow->pages, start, 0);
  if (found) return found;
  found = tb_arena_take(&shadow->arena, sizeof *found);
  found->start = start;
  found->older = shadow->newest;
  shadow->newest = found;
  tb_map_set(&shadow->arena, &shadow->pages, start, 0, (uintptr_t)found);
  return found;
}

TB_INLINE word_shadow *shadow_of(tb_machine *machine, uint64_t address) {
  const uint64_t start = address & -(uint64_t)PAGE_BYTES;
  /* The multiplier keeps rows whose stride is a power of two apart. */
  page **recent =
      &machine->recent_pages[(start * 0x9e3779b97f4a7c15u >> 40) % TB_COUNT(machine->recent_pages)];
  if (!*recent || (*recent)->start != start) *recent = find_page(&machine->global, start);
  return &(*recent)->words[address % PAGE_BYTES / WORD];
}

static uint32_t byte_set(uint64_t address, uint32_t bytes) { return ((1u << bytes) - 1) << address % WORD; }
static uint32_t bytes_in_word(uint64_t address, uint32_t left) {
  return TB_MIN(left, WORD - (uint32_t)(address % WORD));
}

void tb_global_check_alignment(const tb_warp *warp, uint32_t lane, uint64_t address, uint32_t alignment) {
  if (address & (alignment - 1))
    tb_fault(TB_RULE_MISALIGNED, warp, lane,
             "uses global address %#" PRIx64 ", which must be a multiple of %u", address, alignment);
}

/* ---- Programmatic dependent launch ---- */

static bool overlaps_earlier(const tb_warp *warp, const tb_buffer *region) {
  const tb_machine *machine = warp->machine;
  return machine->job.programmatic && region->kind != TB_CONSTANT_MEMORY &&
         !warp->clock[tb_earlier_kernels_agent(machine)];
}

/* Our own kernels cannot know what ran before them. Others may touch what the kernel before them leaves
 * alone. */
static void check_overlap(const tb_actor *actor, uint64_t address, uint32_t bytes, bool writes) {
  const tb_machine *machine = actor->warp->machine;
  const char *verb = writes ? "writes" : "reads";
  if (machine->job.strict)
    tb_fault(TB_RULE_OVERLAP, actor->warp, actor->lane,
             "%s global memory before griddepcontrol.wait, in a programmatic dependent launch", verb);
  for (uint64_t at = address; at < address + bytes; at++) {
    const page *earlier =
        (const page *)(uintptr_t)tb_map_get(&machine->earlier.pages, at & -(uint64_t)PAGE_BYTES, 0);
    const word_shadow *word = earlier ? &earlier->words[at % PAGE_BYTES / WORD] : &(word_shadow){0};
    if ((word->written | (writes ? word->read : 0)) & byte_set(at, 1))
      tb_fault(
          TB_RULE_OVERLAP, actor->warp, actor->lane,
          "%s global memory that an earlier kernel %s, in a programmatic dependent launch; missing before "
          "it: a griddepcontrol.wait",
          verb, word->written ? "writes" : "reads");
  }
}

/* ---- Conflicts ---- */

static bool is_own_blocks(const tb_warp *warp, tb_deed deed) {
  return deed.cluster == warp->cluster->index &&
         tb_stamp_agent(deed.stamp) / warp->machine->warps_per_block == warp->block->rank;
}

/* No fence makes the read-only cache see what another block has written. */
static bool may_be_stale(const tb_warp *warp, tb_deed write, uint32_t bytes) {
  return warp->op->is_non_coherent && write.stamp & bytes && !is_own_blocks(warp, write);
}

static bool are_both_strong(const tb_actor *actor, tb_deed other) {
  return tb_stamp_kind(other.stamp) == TB_STRONG && tb_stamp_kind(actor->stamp) == TB_STRONG;
}

/* Whether each of two strong accesses has the other's thread in its scope. */
static bool share_a_scope(const tb_actor *actor, tb_deed other) {
  const tb_warp *warp = actor->warp;
  return !(warp->op->is_block_scoped || tb_instruction_of(warp->machine, other.stamp)->is_block_scoped) ||
         is_own_blocks(warp, other);
}

TB_INLINE bool races(const tb_actor *actor, tb_deed other, uint32_t bytes, bool is_read) {
  if (!(other.stamp & bytes)) return false;
  if (are_both_strong(actor, other) && share_a_scope(actor, other)) return false;
  if (other.cluster == actor->warp->cluster->index) return !tb_follows(actor, other.stamp, is_read);
  return !tb_flags_order(actor->warp, other, is_read);
}

static const char *what_is_missing(const tb_actor *actor, tb_deed other) {
  const tb_warp *warp = actor->warp;
  if (are_both_strong(actor, other)) return "a scope that is wider than the block";
  if (tb_stamp_time(other.stamp) == TB_UNFINISHED)
    return "a cp.async.bulk.wait_group without .read, which waits for global memory too";
  if (may_be_stale(warp, other, TB_WHOLE_WORD))
    return "a fence, a flag, and a coherent load in place of __ldg or const __restrict__";
  if (other.cluster != warp->cluster->index)
    return "atomics, or a __threadfence() and a flag that the other block waits for";
  if (tb_stamp_agent(other.stamp) == warp->agent) return "a __syncwarp() or a wider barrier";
  return is_own_blocks(warp, other) ? "a __syncthreads() or another barrier"
                                    : "a cluster barrier or an mbarrier wait";
}

static uint8_t conflict(const tb_actor *actor, const tb_buffer *region, uint64_t address, const char *verb,
                        const char *relation, tb_deed other) {
  tb_machine *machine = actor->warp->machine;
  tb_origin *fresh;
  const uint8_t origin = tb_origin_for(machine, TB_RULE_GLOBAL_RACE, actor->stamp, other.stamp, &fresh);
  if (!fresh) return origin;
  const tb_warp *warp = actor->warp;
  snprintf(fresh->text, sizeof fresh->text,
           "%s %s offset %" PRIu64 " of a global buffer of %zu bytes, %s %s; missing between them: %s",
           tb_describe_author(machine, tb_own_deed(warp, tb_stamp_now(warp, actor->lane, TB_PLAIN))).text,
           verb, address - region->start, region->bytes, relation, tb_describe_deed(machine, other).text,
           what_is_missing(actor, other));
  tb_report_if_strict(machine, origin);
  return origin;
}

static uint64_t place_of(uint64_t address, uint32_t cluster) {
  return (address & ~UINT64_C(3)) ^ (uint64_t)cluster << 44;
}

/* ---- Accesses ---- */

/* Another cluster's read is kept, since this one's later accesses are likely to be ordered among themselves.
 */
TB_INLINE void note_read(word_shadow *word, tb_stamp stamp, uint32_t cluster) {
  if (word->written & KEEPS_WRITE || (word->read && word->read_cluster != cluster)) return;
  word->read = stamp;
  word->read_cluster = cluster;
}

TB_INLINE uint32_t read_lanes(const tb_actor *actor, bool tracked, uint32_t lanes, const uint64_t *addresses,
                              uint32_t bytes, uint8_t *data) {
  TB_EACH_LANE(lane, lanes) memcpy(data + lane * bytes, (const void *)(uintptr_t)addresses[lane], bytes);
  if (!tracked) return 0;
  tb_machine *machine = actor->warp->machine;
  const uint32_t cluster = actor->warp->cluster->index;
  uint32_t left = 0;
  uint64_t last = 0;
  TB_EACH_LANE(lane, lanes) {
    if (addresses[lane] == last) continue;
    word_shadow *words = shadow_of(machine, addresses[lane]);
    const tb_stamp stamp =
        tb_stamp_with_lane(actor->stamp, lane) | byte_set(addresses[lane], TB_MIN(bytes, WORD));
    uint32_t written = 0;
    for (uint32_t i = 0; i * WORD < bytes; i++) written |= words[i].written;
    for (uint32_t i = 0; i * WORD < bytes && !written; i++) note_read(&words[i], stamp, cluster);
    left |= (uint32_t)(written != 0) << lane;
    last = written ? 0 : addresses[lane];
  }
  return left;
}

uint32_t tb_global_read_lanes(const tb_actor *actor, const tb_buffer *region, uint32_t lanes,
                              const uint64_t *addresses, uint32_t bytes, uint8_t *data) {
  const bool tracked = region->kind == TB_WRITABLE;
  if (overlaps_earlier(actor->warp, region) || (tracked && actor->warp->machine->replaying)) return lanes;
  switch (bytes) {
  case 2: return read_lanes(actor, tracked, lanes, addresses, 2, data);
  case 4: return read_lanes(actor, tracked, lanes, addresses, 4, data);
  case 16: return read_lanes(actor, tracked, lanes, addresses, 16, data);
  default: return read_lanes(actor, tracked, lanes, addresses, bytes, data);
  }
}

bool tb_global_read(const tb_actor *actor, uint64_t address, uint32_t bytes, void *data, uint8_t *origins) {
  tb_machine *machine = actor->warp->machine;
  const tb_buffer *region = tb_regions_require(actor->warp, actor->lane, address, bytes, false);
  if (overlaps_earlier(actor->warp, region)) check_overlap(actor, address, bytes, false);
  memcpy(data, (const void *)(uintptr_t)address, bytes);
  if (region->kind < TB_WRITABLE) return false;

  const uint32_t cluster = actor->warp->cluster->index;
  bool undefined = false;
  for (uint32_t done = 0, step; done < bytes; done += step) {
    const uint64_t at = address + done;
    step = bytes_in_word(at, bytes - done);
    const uint32_t set = byte_set(at, step);
    word_shadow *word = shadow_of(machine, at);
    note_read(word, actor->stamp | set, cluster);
    if (!word->written && !machine->replaying) continue;

    const tb_deed write = {word->write, word->write_cluster}, *later;
    uint8_t racing = 0;
    if (tb_stamp_kind(write.stamp) != TB_REPEATED &&
        (may_be_stale(actor->warp, write, set) || races(actor, write, set, false)))
      racing = conflict(actor, region, at, "reads", "which is written by", write);
    else if (word->written & KEEPS_WRITE &&
             races(actor, (tb_deed){word->read, word->read_cluster}, set, false))
      racing = conflict(actor, region, at, "reads", "which is written by",
                        (tb_deed){word->read, word->read_cluster});
    else if (machine->replaying && (later = tb_find_suspect(machine, place_of(at, cluster), actor->stamp)))
      racing = conflict(actor, region, at, "reads", "which may meanwhile be written by", *later);
    word->unread &= (uint8_t)~set;
    if (!racing && !(word->undefined & set)) continue;
    if (!undefined) memset(origins, 0, bytes);
    undefined = true;
    for (uint32_t i = 0; i < step; i++)
      origins[done + i] = racing ? racing : word->undefined & byte_set(at + i, 1) ? word->origin : 0;
  }
  return undefined;
}

static _Noreturn void report_store(tb_machine *machine, uint8_t origin, tb_deed store) {
  char use[sizeof(tb_phrase) + 64];
  snprintf(use, sizeof use, "global memory through %s", tb_describe_deed(machine, store).text);
  tb_report_use(machine, origin, use);
}

static void note_undefined(const tb_actor *actor, const tb_buffer *region, word_shadow *word,
                           uint64_t address, uint8_t origin) {
  tb_machine *machine = actor->warp->machine;
  if (origin >= TB_FIRST_RACE_ORIGIN) report_store(machine, origin, tb_own_deed(actor->warp, actor->stamp));
  *(uint8_t *)(uintptr_t)address = JUNK;
  word->origin = origin;
  word->undefined |= (uint8_t)byte_set(address, 1);
  if (!region->allows_junk && address - machine->job.workspace >= machine->job.workspace_bytes)
    word->unread |= (uint8_t)byte_set(address, 1);
  machine->undefined_stores++;
}

/* Checks a write within one word against what the word has seen, and returns its stamp. */
static tb_stamp check_write(const tb_actor *actor, const tb_buffer *region, word_shadow *word,
                            uint64_t address, uint32_t set, bool changes) {
  tb_machine *machine = actor->warp->machine;
  const tb_deed read = {word->read, word->read_cluster}, write = {word->write, word->write_cluster};
  const bool reader = races(actor, read, set, true), writer = races(actor, write, set, false);
  if (writer && changes) {
    if (word->unread & set) report_store(machine, word->origin, write);
    const uint8_t origin =
        conflict(actor, region, address, "writes", "which is given another value by", write);
    machine->is_final = true;
    tb_stop(machine, TB_RULE_GLOBAL_RACE, "%s", machine->origins[origin].text);
  }
  if (reader && changes) {
    if (machine->job.strict)
      conflict(actor, region, address, "overwrites", "which may still be read by", read);
    tb_add_suspect(machine, place_of(address, read.cluster), read.stamp,
                   tb_own_deed(actor->warp, actor->stamp));
  }

  if (tb_stamp_kind(actor->stamp) != TB_STRONG) {
    if (word->written & KEEPS_WRITE || (!reader && set == TB_WHOLE_WORD)) word->read = 0;
    word->written &= (uint8_t)~KEEPS_WRITE;
  } else if (write.stamp && tb_stamp_kind(write.stamp) == TB_PLAIN) {
    word->read = write.stamp;
    word->read_cluster = write.cluster;
    word->written |= KEEPS_WRITE;
  }
  return writer ? tb_stamp_with_kind(actor->stamp | set, TB_REPEATED) : actor->stamp | set;
}

static void write_carefully(const tb_actor *actor, const tb_buffer *region, word_shadow *word,
                            uint64_t address, uint32_t bytes, const uint8_t *data, const uint8_t *origins) {
  tb_machine *machine = actor->warp->machine;
  const uint32_t set = byte_set(address, bytes);
  uint8_t *to = (uint8_t *)(uintptr_t)address;
  const bool defined = !origins || memcmp(origins, (uint8_t[WORD]){0}, bytes) == 0;
  word->write = check_write(actor, region, word, address, set, defined && memcmp(to, data, bytes) != 0);
  word->write_cluster = actor->warp->cluster->index;
  if (set & ~word->written) machine->progress = machine->instructions;
  word->written &= (uint8_t)~IS_ACQUIRED;
  word->undefined &= (uint8_t)~set;
  word->unread &= (uint8_t)~set;
  for (uint32_t i = 0; i < bytes; i++) {
    if (!(word->written & byte_set(address + i, 1))) word->original[(address + i) % WORD] = to[i];
    word->written |= (uint8_t)byte_set(address + i, 1);
    to[i] = data[i];
    if (!defined && origins[i]) note_undefined(actor, region, word, address + i, origins[i]);
  }
}

void tb_global_write(const tb_actor *actor, uint64_t address, uint32_t bytes, const void *data,
                     const uint8_t *origins) {
  tb_machine *machine = actor->warp->machine;
  const tb_buffer *region = tb_regions_require(actor->warp, actor->lane, address, bytes, true);
  if (overlaps_earlier(actor->warp, region)) check_overlap(actor, address, bytes, true);
  for (uint32_t done = 0, step; done < bytes; done += step) {
    const uint64_t at = address + done;
    const uint8_t *from = (const uint8_t *)data + done;
    word_shadow *word = shadow_of(machine, at);
    step = bytes_in_word(at, bytes - done);
    if (step < WORD || origins || word->written ||
        races(actor, (tb_deed){word->read, word->read_cluster}, TB_WHOLE_WORD, true)) {
      write_carefully(actor, region, word, at, step, from, origins ? origins + done : NULL);
      continue;
    }
    *word = (word_shadow){.write = actor->stamp | TB_WHOLE_WORD,
                          .write_cluster = actor->warp->cluster->index,
                          .written = TB_WHOLE_WORD};
    memcpy(word->original, (const void *)(uintptr_t)at, WORD);
    memcpy((void *)(uintptr_t)at, from, WORD);
    machine->progress = machine->instructions;
  }
}

static void finish_access(tb_stamp *access, tb_stamp stamp, uint32_t time) {
  if (*access >> TB_SITE_SHIFT == stamp >> TB_SITE_SHIFT && tb_stamp_lane(*access) == tb_stamp_lane(stamp))
    *access = tb_stamp_with_time(*access, time);
}

void tb_global_finish_store(tb_warp *warp, uint64_t address, uint32_t bytes, tb_stamp stamp) {
  for (uint64_t at = address; at < address + bytes; at += WORD) {
    word_shadow *word = shadow_of(warp->machine, at);
    if (word->write_cluster == warp->cluster->index) finish_access(&word->write, stamp, warp->time);
    if (word->read_cluster == warp->cluster->index) finish_access(&word->read, stamp, warp->time);
  }
}

/* ---- Tensor maps. A map's first word stands for all of it. ---- */

/* NULL unless this launch has written the map. */
static word_shadow *shadow_of_map(tb_warp *warp, uint64_t address) {
  page *found =
      (page *)(uintptr_t)tb_map_get(&warp->machine->global.pages, address & -(uint64_t)PAGE_BYTES, 0);
  word_shadow *word = found ? &found->words[address % PAGE_BYTES / WORD] : NULL;
  return word && word->written ? word : NULL;
}

static bool follows_write(tb_warp *warp, uint32_t lane, const word_shadow *word) {
  const tb_actor actor = tb_actor_now(warp, lane, TB_COLLECTIVE);
  return !races(&actor, (tb_deed){word->write, word->write_cluster}, TB_WHOLE_WORD, false);
}

void tb_global_acquire_map(tb_warp *warp, uint32_t lane, uint64_t address) {
  word_shadow *word = shadow_of_map(warp, address);
  if (word && follows_write(warp, lane, word)) word->written |= IS_ACQUIRED;
}

void tb_global_check_map(tb_warp *warp, uint32_t lane, uint64_t address) {
  const word_shadow *word = shadow_of_map(warp, address);
  if (!word) return;
  const bool is_ordered = follows_write(warp, lane, word);
  if (is_ordered && word->written & IS_ACQUIRED) return;
  tb_fault(is_ordered ? TB_RULE_PROXY_FENCE : TB_RULE_GLOBAL_RACE, warp, lane,
           "uses a tensor map that is written by %s; missing between them: %s",
           tb_describe_deed(warp->machine, (tb_deed){word->write, word->write_cluster}).text,
           is_ordered ? "a fence.proxy.tensormap::generic.acquire of that map" : "a barrier");
}

/* ---- After a run ---- */

void tb_global_undo(tb_machine *machine) {
  for (const page *p = machine->global.newest; p; p = p->older)
    for (uint32_t i = 0; i < PAGE_BYTES; i++)
      if (p->words[i / WORD].written & byte_set(i, 1))
        *(uint8_t *)(uintptr_t)(p->start + i) = p->words[i / WORD].original[i % WORD];
}

void tb_global_keep_earlier(tb_machine *machine) {
  for (const page *earlier = machine->earlier.newest; earlier; earlier = earlier->older) {
    word_shadow *words = find_page(&machine->global, earlier->start)->words;
    for (uint32_t i = 0; i < PAGE_WORDS; i++) {
      words[i].written |= earlier->words[i].written;
      words[i].read |= earlier->words[i].read & TB_WHOLE_WORD;
    }
  }
}

void tb_global_check_stored(tb_machine *machine) {
  for (const page *p = machine->global.newest; p && machine->undefined_stores; p = p->older)
    for (const word_shadow *word = p->words; word < p->words + PAGE_WORDS; word++)
      if (word->unread) report_store(machine, word->origin, (tb_deed){word->write, word->write_cluster});
}
