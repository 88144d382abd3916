#include "simulator/shared.h"

#include "base/arithmetic.h"
#include "simulator/report.h"

#include <stdlib.h>
#include <string.h>

enum { ALL_BYTES = 0xffff, MOST_SPLITS = 4, SERIAL_MASK = (1 << 29) - 1 };

static size_t cell_count(uint32_t bytes) { return bytes / TB_CELL_BYTES + 1; }

void tb_shared_resize(tb_block *block, uint32_t bytes) {
  const size_t cells = cell_count(bytes);
  if (cells > block->cell_capacity) {
    block->shared = tb_reallocate(block->shared, cells * TB_CELL_BYTES);
    block->cells = tb_reallocate(block->cells, cells * sizeof *block->cells);
    block->pieces = tb_reallocate(block->pieces, cells * (2 << MOST_SPLITS) * sizeof *block->pieces);
    block->cell_capacity = cells;
  }
  block->shared_bytes = bytes;
}

void tb_shared_reset(tb_block *block) {
  memset(block->cells, 0, cell_count(block->shared_bytes) * sizeof *block->cells);
}

void tb_shared_destroy(tb_block *block) {
  free(block->shared);
  free(block->cells);
  free(block->pieces);
}

void tb_shared_check_address(const tb_thread *thread, uint32_t address, uint32_t bytes, uint32_t alignment) {
  const uint32_t offset = address - TB_SHARED_BASE, limit = thread->block->shared_bytes;
  if ((uint64_t)offset + bytes > limit)
    tb_report(TB_RULE_OUT_OF_RANGE, thread,
              "touches %u bytes at offset %d of shared memory, which has %u bytes", bytes, (int32_t)offset,
              limit);
  if (address & (alignment - 1))
    tb_report(TB_RULE_MISALIGNED, thread, "uses shared offset %u, which must be a multiple of %u", offset,
              alignment);
}

/* ---- Cells and their pieces ---- */

static tb_cell *cell_at(const tb_block *block, uint32_t address) {
  return &block->cells[(address - TB_SHARED_BASE) / TB_CELL_BYTES];
}

static uint16_t byte_mask(uint32_t address, uint32_t bytes) {
  return (uint16_t)(((1u << bytes) - 1) << address % TB_CELL_BYTES);
}

typedef struct {
  tb_stamp *first, *end;
} stamp_range;

/* The stamps of the last writes to these bytes of the cell. Cells that are split alike have their pieces side
 * by side, in an array that starts (2^splits - 2) cell counts in. */
static stamp_range writes_to(const tb_block *block, tb_cell *cell, uint32_t address, uint32_t bytes) {
  if (!cell->splits) return (stamp_range){&cell->write, &cell->write + 1};
  const size_t pieces = (size_t)1 << cell->splits;
  tb_stamp *all =
      block->pieces + (pieces - 2) * block->cell_capacity + (size_t)(cell - block->cells) * pieces;
  const uint32_t offset = address % TB_CELL_BYTES, shift = (uint32_t)(MOST_SPLITS - cell->splits);
  return (stamp_range){all + (offset >> shift), all + ((offset + bytes - 1) >> shift) + 1};
}

static void split(const tb_block *block, tb_cell *cell, unsigned splits) {
  const tb_stamp *coarse = writes_to(block, cell, 0, TB_CELL_BYTES).first;
  const unsigned further = splits - cell->splits;
  cell->splits = splits & 7;
  tb_stamp *fine = writes_to(block, cell, 0, TB_CELL_BYTES).first;
  for (unsigned i = 0; i < 1u << splits; i++) fine[i] = coarse[i >> further];
}

static void note_read(tb_cell *cell, tb_stamp stamp, uint16_t bytes) {
  if (tb_stamp_kind(stamp) != TB_PLAIN || (tb_stamp_agent(stamp ^ cell->reads[0]) >= TB_LANES)) {
    cell->reads[1] = cell->reads[0];
    cell->read_bytes[1] = cell->read_bytes[0];
  }
  cell->reads[0] = stamp;
  cell->read_bytes[0] = bytes;
}

/* ---- Conflicts ---- */

static bool is_asynchronous(tb_stamp stamp) {
  return tb_stamp_kind(stamp) != TB_PLAIN && tb_stamp_kind(stamp) != TB_MBARRIER;
}

static _Noreturn void report_read(const tb_thread *thread, uint32_t address, tb_access_kind how,
                                  tb_stamp write) {
  const uint32_t offset = address - TB_SHARED_BASE;
  if (tb_stamp_kind(write) == TB_NOTHING)
    tb_report(TB_RULE_UNWRITTEN, thread, "reads shared offset %u, which nothing has written", offset);
  if (tb_stamp_kind(write) == TB_TMA_LOAD || tb_stamp_time(write) == TB_UNFINISHED)
    tb_report(TB_RULE_MISSING_WAIT, thread, "reads shared offset %u before a wait has covered %s", offset,
              tb_describe(write).text);
  tb_report(how == TB_TMA_STORE ? TB_RULE_STORE_BEFORE_SYNC : TB_RULE_RACE, thread,
            "reads shared offset %u with no barrier since it was written by %s", offset,
            tb_describe(write).text);
}

static void check_readable(const tb_thread *thread, uint32_t address, tb_access_kind how, tb_stamp write) {
  if (tb_stamp_kind(write) == TB_NOTHING || !tb_follows(thread, write))
    report_read(thread, address, how, write);
}

static _Noreturn void report_write(const tb_thread *thread, uint32_t address, tb_stamp stamp,
                                   tb_stamp earlier, const char *doing) {
  tb_report(is_asynchronous(stamp) || is_asynchronous(earlier) ? TB_RULE_EARLY_REUSE : TB_RULE_RACE, thread,
            "overwrites shared offset %u while %s may still be %s it", address - TB_SHARED_BASE,
            tb_describe(earlier).text, doing);
}

static inline void check_writable(const tb_thread *thread, const tb_block *block, tb_cell *cell,
                                  uint32_t address, uint32_t bytes, tb_stamp stamp) {
  for (int i = 0; i < 2; i++)
    if (cell->read_bytes[i] & byte_mask(address, bytes) && !tb_follows(thread, cell->reads[i]))
      report_write(thread, address, stamp, cell->reads[i], "reading");
  const stamp_range writes = writes_to(block, cell, address, bytes);
  for (const tb_stamp *write = writes.first; write < writes.end; write++) {
    if (tb_stamp_kind(*write) == TB_MBARRIER)
      tb_report(TB_RULE_MBARRIER, thread, "overwrites the mbarrier at shared offset %u from %s",
                address - TB_SHARED_BASE, tb_describe(*write).text);
    if (!tb_follows(thread, *write)) report_write(thread, address, stamp, *write, "writing");
  }
}

/* Whether a proxy fence lies between the write and the read: the writer's, before the point that `reader`
 * follows, or for cp.async the reader's, since it last synchronised. */
static bool is_fenced(const tb_thread *reader, tb_stamp write) {
  if (tb_stamp_kind(write) == TB_COPY && reader->fenced_serial == reader->clock->serial &&
      tb_clock_covers(reader->clock, write))
    return true;
  const tb_thread *writer = &tb_gpu->threads[tb_stamp_agent(write)];
  const uint32_t known = writer == reader ? reader->time : reader->clock->times[writer->agent];
  for (uint32_t back = 1; back <= TB_MIN(writer->fences, TB_REMEMBERED_FENCES); back++) {
    const uint32_t fence = writer->fence_times[(writer->fences - back) % TB_REMEMBERED_FENCES];
    if (fence <= known) return fence >= tb_stamp_time(write);
  }
  return writer->fences > TB_REMEMBERED_FENCES;
}

/* ---- Accesses ---- */

/* Also remembers a clock that covers the whole cell, since the threads that share it will come next. */
static __attribute__((noinline)) void verify(const tb_thread *thread, const tb_block *block, tb_cell *cell,
                                             uint32_t address, uint32_t bytes) {
  stamp_range writes = writes_to(block, cell, 0, TB_CELL_BYTES);
  while (writes.first < writes.end && *writes.first && tb_clock_covers(thread->clock, *writes.first))
    writes.first++;
  if (writes.first == writes.end) {
    cell->verified = thread->clock->serial & SERIAL_MASK;
    return;
  }
  for (writes = writes_to(block, cell, address, bytes); writes.first < writes.end; writes.first++)
    check_readable(thread, address, TB_PLAIN, *writes.first);
}

const uint8_t *tb_shared_read(const tb_thread *thread, tb_block *block, uint32_t address, uint32_t bytes) {
  tb_shared_check_address(thread, address, bytes, bytes);
  tb_cell *cell = cell_at(block, address);
  if (cell->verified != thread->clock->serial) verify(thread, block, cell, address, bytes);
  note_read(cell, tb_stamp_now(thread, TB_PLAIN), byte_mask(address, bytes));
  return tb_shared_data(block, address);
}

uint8_t *tb_shared_write(const tb_thread *thread, uint32_t address, uint32_t bytes, tb_stamp stamp) {
  const tb_block *block = thread->block;
  tb_shared_check_address(thread, address, bytes, bytes);
  tb_cell *cell = cell_at(block, address);
  check_writable(thread, block, cell, address, bytes, stamp);
  if (bytes == TB_CELL_BYTES) {
    *cell = (tb_cell){.write = stamp};
  } else {
    const unsigned splits = (unsigned)(MOST_SPLITS - __builtin_ctz(bytes));
    if (cell->splits < splits) split(block, cell, splits);
    for (stamp_range writes = writes_to(block, cell, address, bytes); writes.first < writes.end;
         writes.first++)
      *writes.first = stamp;
    cell->verified = 0;
  }
  return tb_shared_data(block, address);
}

void tb_shared_finish_write(tb_block *block, uint32_t address, uint32_t bytes, uint32_t time) {
  stamp_range writes = writes_to(block, cell_at(block, address), address, bytes);
  for (; writes.first < writes.end; writes.first++) *writes.first = tb_stamp_with_time(*writes.first, time);
}

void tb_shared_read_async(const tb_thread *thread, uint32_t address, uint32_t bytes, tb_stamp stamp) {
  const tb_block *block = thread->block;
  tb_shared_check_address(thread, address, bytes, TB_CELL_BYTES);
  for (const uint32_t end = address + bytes; address < end; address += TB_CELL_BYTES) {
    tb_cell *cell = cell_at(block, address);
    for (stamp_range writes = writes_to(block, cell, 0, TB_CELL_BYTES); writes.first < writes.end;
         writes.first++) {
      const tb_stamp write = *writes.first;
      check_readable(thread, address, tb_stamp_kind(stamp), write);
      if (tb_stamp_kind(write) != TB_TMA_LOAD && !is_fenced(thread, write))
        tb_report(TB_RULE_PROXY_FENCE, thread,
                  "reads shared offset %u through the async proxy, with no async_proxy_fence since %s",
                  address - TB_SHARED_BASE, tb_describe(write).text);
    }
    note_read(cell, stamp, ALL_BYTES);
  }
}

void tb_shared_write_async(const tb_thread *thread, tb_block *block, uint32_t address, uint32_t bytes,
                           tb_stamp stamp) {
  tb_cell passed = {0}; /* neighbours mostly have one history, which need be checked only once */
  for (const uint32_t end = address + bytes; address < end; address += TB_CELL_BYTES) {
    tb_cell *cell = cell_at(block, address);
    if (cell->splits || memcmp(cell, &passed, sizeof passed) != 0) {
      check_writable(thread, block, cell, address, TB_CELL_BYTES, stamp);
      passed = *cell;
    }
    *cell = (tb_cell){.write = stamp};
  }
}

void tb_shared_finish_read(tb_block *block, uint32_t address, uint32_t bytes, tb_stamp stamp, uint32_t time) {
  for (tb_cell *cell = cell_at(block, address); cell < cell_at(block, address + bytes); cell++)
    for (int i = 0; i < 2; i++)
      if (cell->reads[i] == stamp) cell->reads[i] = tb_stamp_with_time(stamp, time);
}
