/* The instructions that move data and order threads: against closed forms, and against a GPU. */
#include "base/arithmetic.h"
#include "common/random.h"
#include "common/shim.h"
#include "unit/simulator/probe.h"

#include <stdlib.h>
#include <string.h>

enum { INPUT_BYTES = 32768, SHARED_BYTES = 16384 };

static union {
  u8 bytes[INPUT_BYTES];
  u16 halves[INPUT_BYTES / 2];
  u32 words[INPUT_BYTES / 4];
} input;

/* Each of these writes what the probe must yield over an output that holds TB_PROBE_FILL. */

static void identity(const tb_probe *probe, void *output) {
  u32(*rows)[4] = output;
  for (u32 thread = 0; thread < (u32)(probe->blocks * probe->threads); thread++) {
    const u32 first = thread / 32 * 32;
    memcpy(rows[thread],
           (u32[]){(u32)probe->blocks, first + (thread * 7 + 3) % 32, first + 31, thread == first}, 16);
  }
}

static void exchange(const tb_probe *probe, void *output) {
  const int reaches[] = {32, 64, probe->threads, 32, 64};
  for (int i = 0; i < 5 * probe->threads; i++)
    memcpy((u8 *)output + 16 * i, input.bytes + 16 * (i ^ (reaches[i / probe->threads] - 1)), 16);
}

static void async_copies(const tb_probe *probe, void *output) {
  memset(output, 0, probe->output_bytes);
  for (size_t thread = 0; thread < (size_t)probe->threads; thread++) {
    u8 *mine = (u8 *)output + 32 * thread;
    for (size_t bytes = 4; bytes <= 16; bytes *= 2)
      memcpy(mine + bytes, input.bytes + 32 * thread + bytes, thread % (bytes + 1));
    memcpy(mine, mine + 4, 4);
  }
}

static void tracked_copies(const tb_probe *probe, void *output) {
  memcpy(output, input.bytes, probe->output_bytes);
}

static int scattered(int matrix, int row, int column) { return (8 * matrix + row) * 5 % 32 * 8 + column; }

static void matrix_loads(const tb_probe *probe, void *output) {
  (void)probe;
  static const int matrices[] = {0, 0, 1, 0, 1, 2, 3};
  u16(*registers)[8][8] = output;
  for (int i = 0; i < 7; i++)
    for (int row = 0; row < 8; row++)
      for (int column = 0; column < 8; column++)
        registers[i][row][column] = registers[7 + i][column][row] =
            input.halves[scattered(matrices[i], row, column)];
}

static void matrix_store(const tb_probe *probe, void *output) {
  (void)probe;
  for (int i = 0; i < 256; i++) ((u16 *)output)[scattered(i / 64, i / 8 % 8, i % 8)] = input.halves[i];
}

static void peers(const tb_probe *probe, void *output) {
  for (int block = 0; block < probe->blocks; block++) {
    const int next = block / probe->cluster * probe->cluster + (block + 1) % probe->cluster;
    memcpy((u32 *)output + block * probe->threads, input.words + next * probe->threads,
           4 * (size_t)probe->threads);
  }
}

static void early_exit(const tb_probe *probe, void *output) {
  (void)probe;
  for (int i = 0; i < 256; i++) ((u32 *)output)[i] = input.words[255 - i];
}

/* Where the byte at `offset` in shared memory is in the tensor, if it lies within `length` of its line. */
static int64_t tensor_offset(const tb_probe *probe, int offset, int64_t length) {
  const tb_tensor_shape *t = &probe->tensor;
  const int plain = offset ^ offset / 128 % (t->swizzle_bytes / 16) * 16;
  const int at = probe->arguments[0] * t->element_bytes + plain % t->swizzle_bytes;
  const int line = probe->arguments[1] + plain / t->swizzle_bytes, matrix = probe->arguments[2];
  if (at < 0 || at >= length || line < 0 || line >= t->lines || matrix >= t->matrices) return -1;
  return matrix * t->matrix_stride_bytes + line * t->line_stride_bytes + at;
}

static void tensor_load(const tb_probe *probe, void *output) {
  for (size_t i = 0; i < probe->output_bytes; i++) {
    const int64_t from = tensor_offset(probe, (int)i % probe->arguments[3],
                                       probe->tensor.line_length * probe->tensor.element_bytes);
    ((u8 *)output)[i] = from < 0 ? 0 : input.bytes[from];
  }
}

static void im2col_load(const tb_probe *probe, void *output) {
  const tb_tensor_shape *t = &probe->tensor;
  for (size_t i = 0; i < probe->output_bytes; i++) {
    const int offset = (int)i % probe->arguments[3],
              plain = offset ^ offset / 128 % (t->swizzle_bytes / 16) * 16;
    const int at = probe->arguments[1] * t->element_bytes + plain % t->swizzle_bytes;
    int64_t from = at, stride = t->line_stride_bytes, carry = plain / t->swizzle_bytes;
    bool inside = at < t->line_length * t->element_bytes;
    for (int axis = 0, digit = 1; axis < 3; stride *= t->axes[axis++].extent, digit *= 10) {
      const tb_im2col_axis a = t->axes[axis];
      carry += (probe->arguments[0] / digit % 10 - 5 - a.first) / a.step;
      const int64_t pixel = a.first + carry % a.positions * a.step + probe->arguments[2] / digit % 10;
      inside &= pixel >= 0 && pixel < a.extent;
      from += pixel * stride;
      carry /= a.positions;
    }
    const int64_t image = probe->arguments[0] / 1000 + carry;
    ((u8 *)output)[i] =
        inside && image < t->matrices ? input.bytes[from + image * t->matrix_stride_bytes] : 0;
  }
}

static void tensor_store(const tb_probe *probe, void *output) {
  for (int i = 0; i < probe->arguments[3]; i++) {
    const int64_t to =
        tensor_offset(probe, i, tb_round_up(probe->tensor.line_length * probe->tensor.element_bytes, 16));
    if (to >= 0) ((u8 *)output)[to] = input.bytes[i];
  }
}

typedef struct {
  const char *test;
  void (*closed_form)(const tb_probe *probe, void *output);
  tb_probe probe;
} movement;

#define MOVEMENT(test, kernel, ...)                \
  {                                                \
    test, kernel, { .name = #kernel, __VA_ARGS__ } \
  }

/* A box of 24 lines, in two matrices of 20 ragged lines. */
#define BOX(element_bytes, line_length, width, x, line, matrix) \
  .threads = 128, .arguments = {x, line, matrix, 24 * (width)}, \
  .tensor = {NULL, element_bytes, false, line_length, 20, 2, 256, 8192, width, .box_lines = 24}
#define LOAD(test, receivers, element_bytes, line_length, width, ...)        \
  MOVEMENT(test, tensor_load, .blocks = (receivers), .cluster = (receivers), \
           .output_bytes = (receivers)*24 * (width), BOX(element_bytes, line_length, width, __VA_ARGS__))
#define STORE(test, ...) \
  MOVEMENT(test, tensor_store, .tensor_is_output = true, .output_bytes = 16384, BOX(__VA_ARGS__))

/* 64 pixels of three images of 2 x 4 x 5 pixels, each with 72 channels of two bytes. */
#define IM2COL(test, receivers, width, pixel, channel, offsets, ...)                                       \
  MOVEMENT(test, im2col_load, .threads = 128, .blocks = (receivers), .cluster = (receivers),               \
           .output_bytes = (receivers)*64 * (width), .arguments = {pixel, channel, offsets, 64 * (width)}, \
           .tensor = {NULL, 2, false, 72, 40, 3, 160, 6400, width, 64, .axes = {__VA_ARGS__}})

static const movement movements[] = {
    MOVEMENT("indices_shuffle_and_election", identity, .threads = 128, .blocks = 3, .pdl = true,
             .output_bytes = 3 * 128 * 16),
    MOVEMENT("loads_stores_and_barriers", exchange, .threads = 128, .output_bytes = 5 * 128 * 16),
    MOVEMENT("cp_async", async_copies, .threads = 128, .output_bytes = 128 * 32),
    MOVEMENT("cp_async_on_an_mbarrier", tracked_copies, .threads = 128, .output_bytes = 128 * 16),
    MOVEMENT("ldmatrix", matrix_loads, .threads = 32, .output_bytes = 14 * 128),
    MOVEMENT("stmatrix", matrix_store, .threads = 32, .output_bytes = 512),
    MOVEMENT("peers_in_pairs", peers, .threads = 128, .blocks = 4, .cluster = 2, .arguments = {2},
             .output_bytes = 4 * 512),
    MOVEMENT("peers_in_sixteens", peers, .threads = 32, .blocks = 32, .cluster = 16, .arguments = {16},
             .output_bytes = 32 * 128),
    MOVEMENT("setmaxnreg_and_early_exit", early_exit, .threads = 384, .output_bytes = 1024),
    LOAD("tma_load_32", 1, 1, 43, 32, 16, 3, 1),
    LOAD("tma_load_64", 1, 4, 27, 64, 16, 0, 0),
    LOAD("tma_load_128", 1, 2, 99, 128, 40, 1, 1),
    LOAD("tma_load_before_the_start", 1, 8, 9, 128, -2, -3, 0),
    LOAD("tma_load_past_the_last_matrix", 1, 2, 64, 128, 0, 0, 2),
    LOAD("tma_multicast", 4, 2, 99, 128, 40, 1, 1),
    IM2COL("im2col_padded", 1, 128, 546, 0, 12, {5, -1, 5, 1}, {4, -1, 4, 1}, {2, 0, 2, 1}),
    IM2COL("im2col_strided_past_the_end", 1, 64, 1455, 48, 121, {5, -2, 3, 2}, {4, -3, 3, 3}, {2, -1, 2, 1}),
    IM2COL("im2col_inside_the_edges", 1, 32, 566, 16, 1, {5, 1, 2, 2}, {4, 1, 5, 1}, {2, 0, 1, 2}),
    IM2COL("im2col_past_the_last_channel", 1, 128, 555, 72, 0, {5, 0, 5, 1}, {4, 0, 4, 1}, {2, 0, 2, 1}),
    IM2COL("im2col_multicast", 2, 128, 546, 0, 12, {5, -1, 5, 1}, {4, -1, 4, 1}, {2, 0, 2, 1}),
    STORE("tma_store_32", 1, 43, 32, 16, 3, 1),
    STORE("tma_store_64", 4, 28, 64, 16, 0, 0),
    STORE("tma_store_128", 2, 99, 128, 40, 1, 1),
};

static tb_probe probe_of(const movement *m) {
  tb_random random = tb_random_from(1, 0);
  for (size_t i = 0; i < TB_COUNT(input.words); i++) input.words[i] = (u32)tb_random_bits(&random);
  tb_probe probe = m->probe;
  probe.file = "movement.c";
  probe.shared_bytes = SHARED_BYTES;
  probe.input = &input;
  probe.input_bytes = sizeof input;
  return probe;
}

static void matches_closed_form(const void *context) {
  const tb_probe probe = probe_of(context);
  void *output = tb_probe_simulate(&probe), *expected = malloc(probe.output_bytes);
  ASSERT(expected);
  memset(expected, TB_PROBE_FILL, probe.output_bytes);
  ((const movement *)context)->closed_form(&probe, expected);
  tb_expect_same_bytes("the output", output, expected, probe.output_bytes);
  free(output);
  free(expected);
}

static void matches_gpu(const void *context) {
  const tb_probe probe = probe_of(context);
  tb_expect_gpu_agrees(&probe);
}

TEST_GENERATOR(probe_movement) {
  for (size_t i = 0; i < TB_COUNT(movements); i++)
    tb_register_probe_tests(movements[i].test, matches_closed_form, matches_gpu, &movements[i]);
}
