/* Copies A, B or both to aligned stored rows in the workspace, transposing if asked, for the mainloops that
 * cannot read them as they are, or not at full speed.
 *
 * A thread moves a square of elements that is 16 bytes on a side, or where it does not transpose, a few
 * stored rows of one. It has all its loads in flight at once and transposes in registers, so there is no
 * shared memory and no barrier. Zeros fill each new stored row up to a multiple of 16 bytes.
 */
#include "common.h"

enum { LONGEST_SIDE = 16 / MIN(A_ELEMENT_BYTES, B_ELEMENT_BYTES), FIRST_WAVE = 1024 };

/* `width`, here and below, is an element's bytes, and a constant. */
DEVICE int height_of(int width, bool transpose) {
  return transpose ? 16 / width : MIN(16 / width, REALIGNED_ROWS);
}

typedef struct {
  u32 words[LONGEST_SIDE][4];
} square;

/* The part of a square that lies inside its matrix. */
typedef struct {
  const u8 *first;
  s64 stride;
  int height; /* a constant, which `rows` does not exceed */
  int rows, bytes;
} source;

DEVICE void load_aligned(square *s, source from) {
  UNROLL for (int row = 0; row < from.height; row++) {
    if (row < from.rows) load_global(s->words[row], from.first + row * from.stride, 16);
  }
}

/* Loads the aligned words that cover each stored row and shifts them into place. This reads up to three bytes
 * on either side of the square. */
DEVICE void load_shifted(square *s, source from) {
  u32 raw[LONGEST_SIDE][5] = {{0}};
  UNROLL for (int row = 0; row < from.height; row++) {
    const u8 *first = from.first + row * from.stride;
    const int shift = (int)((u64)first & 3);
    UNROLL for (int w = 0; w < 5; w++) {
      if (row < from.rows && 4 * w < shift + from.bytes) load_global(&raw[row][w], first - shift + 4 * w, 4);
    }
  }
  UNROLL for (int row = 0; row < from.height; row++) {
    const u32 selector = 0x3210 + 0x1111 * (u32)((u64)(from.first + row * from.stride) & 3);
    UNROLL for (int w = 0; w < 4; w++) {
      const u32 inside = from.bytes >= 4 * w + 4 ? ~0u : (1u << 8 * MAX(from.bytes - 4 * w, 0)) - 1;
      s->words[row][w] = prmt(raw[row][w], raw[row][w + 1], selector) & inside;
    }
  }
}

DEVICE void load_words(square *s, source from) {
  UNROLL for (int row = 0; row < from.height; row++) {
    UNROLL for (int w = 0; w < 4; w++) {
      if (row < from.rows && 4 * w < from.bytes)
        load_global(&s->words[row][w], from.first + row * from.stride + 4 * w, 4);
    }
  }
}

/* For the squares at the two ends of a matrix. Bytes are shifted in from the last, which takes few registers.
 */
DEVICE void load_bytes(square *s, source from) {
  ROLLED for (int at = from.bytes - 1; at >= 0; at--) {
    UNROLL for (int row = 0; row < from.height; row++) {
      u8 byte = 0;
      u32 *words = s->words[row];
      if (row < from.rows) load_global(&byte, from.first + row * from.stride + at, 1);
      UNROLL for (int w = 1; w < 4; w++) words[4 - w] = prmt(words[3 - w], words[4 - w], 0x6543);
      words[0] = words[0] << 8 | byte;
    }
  }
}

/* Word `w` of the transposed square's stored row `row`. */
DEVICE u32 transposed_word(const square *s, int width, int row, int w) {
  if (width == 8) return s->words[w / 2][row * 2 + w % 2];
  if (width == 4) return s->words[w][row];
  if (width == 2)
    return prmt(s->words[2 * w][row / 2], s->words[2 * w + 1][row / 2], row % 2 ? 0x7632 : 0x5410);
  const u32 pairs = row % 4 < 2 ? 0x5140 : 0x7362; /* two stored rows share each of these first permutes */
  const u32 low = prmt(s->words[4 * w][row / 4], s->words[4 * w + 1][row / 4], pairs);
  const u32 high = prmt(s->words[4 * w + 2][row / 4], s->words[4 * w + 3][row / 4], pairs);
  return prmt(low, high, row % 2 ? 0x7632 : 0x5410);
}

/* With `early`, the stream's earlier kernel may still be running, and the square can start towards L2. */
DEVICE void move_square(const repack_job *job, s64 matrix, s64 row, s64 at, int width, bool transpose,
                        bool early) {
  const u8 *begin = job->from + matrix * job->from_matrix_stride;
  const u8 *end = begin + (job->rows - 1) * job->from_stride + job->contiguous_bytes;
  const source from = {begin + row * job->from_stride + at, job->from_stride, height_of(width, transpose),
                       clamp(job->rows - row, height_of(width, transpose)),
                       clamp(job->contiguous_bytes - at, 16)};
  const u8 *past = from.first + (from.rows - 1) * from.stride + from.bytes;
  const bool words_stay_inside =
      ((u64)from.first & ~3ull) >= (u64)begin && (((u64)past + 3) & ~3ull) <= (u64)end;
  square s = {{{0}}};
  if (early && at % PREFETCH_BYTES == 0) {
    ROLLED for (int i = 0; i < from.rows; i++) prefetch_global(from.first + i * from.stride);
  }
  grid_dependency_wait();
  launch_dependents();
  if (from.bytes == 16 && alignment_of(from.first, from.stride) == 16)
    load_aligned(&s, from);
  else if (width >= 4)
    load_words(&s, from);
  else if (words_stay_inside)
    load_shifted(&s, from);
  else
    load_bytes(&s, from);

  u8 *to = job->to + matrix * job->to_matrix_stride;
  if (transpose) {
    to += at / width * job->to_stride + row * width;
    UNROLL for (int i = 0; i < 16 / width; i++) {
      u32 words[4];
      UNROLL for (int w = 0; w < 4; w++) words[w] = transposed_word(&s, width, i, w);
      if (i * width < from.bytes) store_global(to + i * job->to_stride, words, 16);
    }
  } else {
    to += row * job->to_stride + at;
    UNROLL for (int i = 0; i < from.height; i++) {
      if (i < from.rows) store_global(to + i * job->to_stride, s.words[i], 16);
    }
  }
}

DEVICE void repack(const repack_parameters *p) {
  enum { WARPS = REPACK_THREADS / 32 };
  if (p->alpha.on_device) grid_dependency_wait();
  if (alpha_is_zero(&p->alpha)) return;
  const int lane = lane_index();
  ROLLED for (s64 warp = (s64)block_index() * WARPS + thread_index() / 32;
              warp < p->jobs[0].warps + p->jobs[1].warps; warp += (s64)block_count() * WARPS) {
    const bool second = warp >= p->jobs[0].warps;
    const repack_job *job = &p->jobs[second];
    const s64 index = second ? warp - p->jobs[0].warps : warp, strip = index / job->warps_across;
    const s64 across =
        (index - strip * job->warps_across) * job->lanes_across + modulo(lane, job->lanes_across);
    const s64 matrix = strip / job->warps_down;
    const s64 down = (strip - matrix * job->warps_down) * quotient(32, job->lanes_across) +
                     quotient(lane, job->lanes_across);
    UNROLL for (int form = 0; form < (A_ELEMENT_BYTES == B_ELEMENT_BYTES ? 2 : 4); form++) {
      const int transpose = form % 2, width = form < 2 ? A_ELEMENT_BYTES : B_ELEMENT_BYTES;
      if (width != (second ? B_ELEMENT_BYTES : A_ELEMENT_BYTES)) continue;
      const s64 row = down * height_of(width, transpose);
      if (transpose == job->transpose && row < job->rows && across * 16 < job->contiguous_bytes)
        move_square(job, matrix, row, across * 16, width, transpose, block_index() < FIRST_WAVE);
    }
  }
}

KERNEL(tilebed_repack, repack, repack_parameters, REPACK_THREADS, 4)
