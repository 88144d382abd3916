/* Cuts 32-bit operands into LIMBS K-major matrices that tensor cores can multiply.
 *
 * An s32 is cut into its four bytes. An f32 row is first scaled by the power of two that brings its largest
 * magnitude to [2^14, 2^15); then each x becomes high = f16(x) and low = f16(2^11 (x - high)), which hold 22
 * bits of it, as long as x is not so small that they become subnormal.
 *
 * So a strip of rows is flagged unsafe if one of them spans too wide a range, is too small or too large, or
 * holds an infinity or a NaN. It is flagged too if one has few terms that are not zero, for then plain f32
 * would be more exact than those 22 bits. Two launches follow. The one on tensor cores takes the regions of
 * D, REGION_ROWS square, that no flag touches, and a plain f32 kernel takes the others.
 */
#include "common.h"

enum {
  RUN = 2 * LIMBS,                          /* neighbours along k that a thread takes together */
  ROW_THREADS = LIMBS_THREADS / STRIP_ROWS, /* threads on one row */
  IN_FLIGHT = 16 / RUN,                     /* runs */
  LIMB_BYTES = 4 / LIMBS,
  LARGEST_EXPONENT = 14,
  /* Within these powers of two, a sum that has only its row's scale back can neither overflow nor lose bits.
   */
  LEAST_SCALE = -80,
  MOST_SCALE = 64,
  FLAGS_AT = LIMBS_THREADS * 16 /* in shared memory, after each thread's range */
};

/* The thread's share of one row. */
typedef struct {
  int row, index; /* in the strip, and among the row's threads */
  const u32 *first;
  s64 k_step, k;
  bool takes_vectors;
} share;

/* A warp takes one row where rows are contiguous, and otherwise 32 bytes' worth of neighbouring rows. */
DEVICE share share_of(const limbs_job *job, s64 strip, s64 k) {
  const int warp = quotient(thread_index(), 32), lane = lane_index();
  share s;
  s.row = job->k_step == 1 ? warp : warp % 4 * 8 + lane % 8;
  s.index = job->k_step == 1 ? lane : warp / 4 * 4 + lane / 8;
  s.first = job->from + (strip * STRIP_ROWS + s.row) * job->row_step;
  s.k_step = job->k_step;
  s.k = strip * STRIP_ROWS + s.row < job->rows ? k : 0;
  s.takes_vectors = s.k_step == 1 && alignment_of(s.first, 0) == 16;
  return s;
}

DEVICE void load_runs(u32 runs[IN_FLIGHT][RUN], const share *s, s64 first) {
  if (s->takes_vectors && first + (IN_FLIGHT - 1) * ROW_THREADS * RUN + RUN <= s->k) {
    UNROLL for (int i = 0; i < IN_FLIGHT * RUN; i += 4) {
      load_global(&runs[i / RUN][i % RUN], s->first + first + i / RUN * ROW_THREADS * RUN + i % RUN, 16);
    }
    return;
  }
  UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
    UNROLL for (int i = 0; i < RUN; i++) {
      const s64 k = first + j * ROW_THREADS * RUN + i;
      runs[j][i] = 0;
      if (k < s->k) load_global(&runs[j][i], s->first + k * s->k_step, 4);
    }
  }
}

/* The bits of the largest magnitude, and one less than those of the smallest, so that zeros do not count. */
typedef struct {
  u32 most, least;
  u64 terms; /* that are not zero */
} range;

DEVICE range range_of_row(const share *s) {
  range r = {0, 0xffffffffu, 0};
  ROLLED for (s64 first = s->index * RUN; first < s->k; first += IN_FLIGHT * ROW_THREADS * RUN) {
    u32 runs[IN_FLIGHT][RUN];
    int terms = 0;
    load_runs(runs, s, first);
    UNROLL for (int i = 0; i < IN_FLIGHT * RUN; i++) {
      const u32 magnitude = runs[i / RUN][i % RUN] & 0x7fffffffu;
      r.most = MAX(r.most, magnitude);
      r.least = MIN(r.least, magnitude - 1);
      terms += magnitude != 0;
    }
    r.terms += (u64)terms;
  }
  store_shared(shared_base() + (u32)(s->index * STRIP_ROWS + s->row) * 16, &r, 16);
  block_sync();
  r.terms = 0;
  UNROLL for (int index = 0; index < ROW_THREADS; index++) {
    range other;
    load_shared(&other, shared_base() + (u32)(index * STRIP_ROWS + s->row) * 16, 16);
    r.terms += other.terms;
    r.most = MAX(r.most, other.most);
    r.least = MIN(r.least, other.least);
  }
  return r;
}

/* Records what undoes the row's scale, and the strip's flag. Returns the scale. */
DEVICE f32 survey(const limbs_job *job, const share *s, s64 strip, const limbs_parameters *p) {
  const range r = range_of_row(s);
  const int top = r.most ? (int)(r.most >> 23) - 127 : 0;
  const int bottom = r.least + 1 < 1u << 23 ? -149 : (int)((r.least + 1) >> 23) - 127;
  const u8 unsafe = r.most && (top > LARGEST_EXPONENT + MOST_SCALE || top < LARGEST_EXPONENT + LEAST_SCALE ||
                               top - bottom > p->widest_range || r.terms < (u64)p->fewest_terms);
  const int exponent = unsafe ? 0 : top - LARGEST_EXPONENT;
  if (s->index == 0) {
    const f32 recorded = power_of_two(exponent);
    store_global(job->scales + strip * STRIP_ROWS + s->row, &recorded, sizeof recorded);
    store_shared(shared_base() + FLAGS_AT + (u32)s->row, &unsafe, 1);
  }
  block_sync();
  if (thread_index() == 0) {
    u64 flags[STRIP_ROWS / 8];
    UNROLL for (u32 i = 0; i < STRIP_ROWS / 8; i++)
        load_shared(&flags[i], shared_base() + FLAGS_AT + i * 8, 8);
    const u8 any = (flags[0] | flags[1] | flags[2] | flags[3]) != 0;
    store_global(job->unsafe + strip, &any, 1);
  }
  return power_of_two(-exponent);
}

/* `words` gets two words of each limb in turn. */
DEVICE void cut_run(u32 *words, const u32 *run, f32 scale) {
  if (LIMB_BYTES == 1) {
    UNROLL for (u32 word = 0; word < 2 * LIMBS; word++) {
      const u32 selector = 0x40 + 0x11 * (word / 2), *four = run + word % 2 * 4;
      words[word] = prmt(prmt(four[0], four[1], selector), prmt(four[2], four[3], selector), 0x5410);
    }
    return;
  }
  UNROLL for (int pair = 0; pair < 2; pair++) {
    const f32 x = f32_from_bits(run[2 * pair]) * scale, y = f32_from_bits(run[2 * pair + 1]) * scale;
    const u32 high = words[pair] = pack_f16(x, y);
    words[2 + pair] = pack_f16((x - f16_to_f32((f16)high)) * power_of_two(LOW_LIMB_SHIFT),
                               (y - f16_to_f32((f16)(high >> 16))) * power_of_two(LOW_LIMB_SHIFT));
  }
}

DEVICE void cut_into_limbs(const limbs_parameters *p) {
  grid_dependency_wait();
  launch_dependents();
  const bool second = block_index() >= p->jobs[0].strips;
  const limbs_job *job = &p->jobs[second];
  const s64 strip = block_index() - (second ? p->jobs[0].strips : 0);
  const share s = share_of(job, strip, alpha_is_zero(&p->alpha) ? 0 : p->k);
  const f32 scale = SCALED_LIMBS ? survey(job, &s, strip, p) : 1;

  u8 *row = job->to + (strip * STRIP_ROWS + s.row) * job->to_stride;
  ROLLED for (s64 first = s.index * RUN; first < s.k; first += IN_FLIGHT * ROW_THREADS * RUN) {
    u32 runs[IN_FLIGHT][RUN];
    load_runs(runs, &s, first);
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      const s64 k = first + j * ROW_THREADS * RUN;
      u32 words[2 * LIMBS];
      cut_run(words, runs[j], scale);
      UNROLL for (int limb = 0; limb < LIMBS; limb++) {
        if (k < s.k) store_global(row + limb * job->limb_stride + k * LIMB_BYTES, words + limb * 2, 8);
      }
    }
  }
}

KERNEL(tilebed_limbs, cut_into_limbs, limbs_parameters, LIMBS_THREADS, 1)
