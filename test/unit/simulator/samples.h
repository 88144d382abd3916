/* Hand-written PTX for the tests of the parser and of Blackwell. Each module has the kernel `k`, which takes
 * the address of TB_SAMPLE_WORDS words and the number of a fault to commit, and runs as blocks of 128
 * threads. */
#ifndef TB_UNIT_SAMPLES_H
#define TB_UNIT_SAMPLES_H

#include "simulator/ptx.h"

enum { TB_SAMPLE_THREADS = 128, TB_SAMPLE_WORDS = 4096 };

extern const char tb_calls_sample[], tb_blackwell_sample[], tb_hopper_sample[];

/* A simulator whose kernels may write TB_SAMPLE_WORDS of `words`. */
tb_device *tb_open_for_samples(int arch, uint32_t *words);
/* Loads the text, runs `k` on `words`, which must be exposed, and unloads it. */
tilebed_status tb_run_sample(tb_device *device, const char *text, const uint32_t *words, uint32_t fault,
                             tb_dim3 grid);

#endif
