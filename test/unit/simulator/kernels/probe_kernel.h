/* What probe kernels start from. THREADS is a define. */
#ifndef TB_UNIT_KERNELS_PROBE_KERNEL_H
#define TB_UNIT_KERNELS_PROBE_KERNEL_H

#include "isa/isa.h"
#include "probe.h"

#define PROBE(name) KERNEL(probe_##name, name, probe_parameters, THREADS, 1)

DEVICE int grid_thread(void) { return block_index() * THREADS + thread_index(); }

DEVICE u32 input_word(const probe_parameters *p, int index) {
  u32 word;
  load_global(&word, p->in + 4 * index, 4);
  return word;
}

DEVICE void output_word(const probe_parameters *p, int index, u32 word) {
  store_global(p->out + 4 * index, &word, 4);
}

DEVICE u32 shared_word(u32 offset) {
  u32 word;
  load_shared(&word, shared_base() + offset, 4);
  return word;
}

DEVICE void set_shared_word(u32 offset, u32 word) { store_shared(shared_base() + offset, &word, 4); }

/* The block copies the first `bytes` of the input to shared memory, or of shared memory to its own output. */
DEVICE void fill_shared(const probe_parameters *p, int bytes) {
  for (int at = 4 * thread_index(); at < bytes; at += 4 * THREADS) set_shared_word(at, input_word(p, at / 4));
}

DEVICE void dump_shared(const probe_parameters *p, int bytes) {
  for (int at = 4 * thread_index(); at < bytes; at += 4 * THREADS)
    output_word(p, (block_index() * bytes + at) / 4, shared_word(at));
}

#endif
