/* Turns the groups' ends into a table of tilebed_group, on the device, so that the host never waits for them.
 * One more group follows, which has the indices past the last end and a k of 0, and so writes zeros there. */
#include "group_table.h"

#include "isa/isa.h"

#define K_WORD 6

DEVICE s64 clamped(s64 value, s64 least, s64 most) {
  return value < least ? least : value > most ? most : value;
}

DEVICE void write_group(const group_table_parameters *p) {
  const s64 group = (s64)block_index() * GROUP_TABLE_THREADS + thread_index();
  if (group > p->count) return;
  const bool is_rest = group == p->count;
  const s64 start = group ? clamped(p->ends[group - 1], 0, p->total) : 0;
  const s64 length = (is_rest ? p->total : clamped(p->ends[group], start, p->total)) - start;
  for (int i = 0; i < GROUP_WORDS; i++) {
    const s64 value =
        p->first[i] + group * p->per_group[i] + start * p->per_start[i] + length * p->per_length[i];
    p->table[group * GROUP_WORDS + i] = is_rest && i == K_WORD ? 0 : value;
  }
}

KERNEL(group_table, write_group, group_table_parameters, GROUP_TABLE_THREADS, 1)
