/* tcgen05.mma, the copy of its scales, and their commit. No hardware has confirmed these: they follow PTX's
 * manual, and run CUTLASS's and Triton's kernels. Sums are rounded as an H100 rounds those of 16-bit inputs.
 *
 * The product is worked out when it is issued. Its accesses bear the time of the warp's tensor core, which a
 * commit makes known to an mbarrier. */
#include "simulator/instructions/formats.h"
#include "simulator/instructions/fragments.h"
#include "simulator/instructions/tensor_memory.h"

#include "base/arithmetic.h"

#include <inttypes.h>
#include <math.h>

enum { KIND_F16, KIND_TF32, KIND_F8, KIND_I8 };
enum { PAIRS = 1, A_IN_TENSOR_MEMORY = 2, MULTICASTS = 4, BLOCK_SCALED = 8 };
enum { D, A, B, DESCRIPTOR, FIRST_MASK }; /* the operands; the last says whether to accumulate */
enum { A_SCALES = FIRST_MASK, B_SCALES }; /* of a block-scaled product, which has no masks */

/* What the instruction descriptor says. A block has `rows` of the M rows, and its share of B. */
typedef struct {
  tb_actor actor;
  tb_mma_shape shape; /* of 64 rows */
  uint32_t blocks, rows;
  bool a_transposed, b_transposed, negates, saturates, accumulates;
  uint32_t a_scale_byte, b_scale_byte; /* which of the four in a word of tensor memory */
} product;

static _Noreturn void reject(const tb_actor *actor, const char *what, uint64_t value, const char *why) {
  tb_fault(TB_RULE_BAD_OPERAND, actor->warp, actor->lane, "gives tcgen05.mma the %s %#" PRIx64 ", %s", what,
           value, why);
}

static tb_scalar input_type(uint32_t kind, uint32_t format) {
  if (kind == KIND_TF32) return format == 2 ? TB_TF32 : TB_PRED;
  static const tb_scalar types[][2] = {
      [KIND_F16] = {TB_F16, TB_BF16}, [KIND_F8] = {TB_E4M3, TB_E5M2}, [KIND_I8] = {TB_U8, TB_S8}};
  return format < 2 ? types[kind][format] : TB_PRED;
}

/* Starts the next operation of the warp's tensor core. */
static tb_actor issue(tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  if (++warp->tensor.issued == TB_UNFINISHED)
    tb_fault(TB_RULE_LIMIT, warp, lane, "has issued %d products", TB_UNFINISHED);
  return (tb_actor){warp, lane, true,
                    tb_make_stamp(TB_TENSOR, tb_tensor_agent(warp), warp->tensor.issued, op->site) |
                        lane << TB_LANE_SHIFT};
}

/* A tensor core takes its own operations in order. So while it writes, the warp's clock covers them all. This
 * sets that time, and returns the one to put back. */
static uint32_t set_tensor_time(tb_warp *warp, uint32_t time) {
  const uint32_t known = warp->clock[tb_tensor_agent(warp)];
  warp->clock[tb_tensor_agent(warp)] = time;
  return known;
}

static product describe(tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  static const tb_scalar sum_types[] = {TB_F16, TB_F32, TB_S32, TB_PRED};
  const bool scaled = op->flags & BLOCK_SCALED;
  const uint32_t bits = tb_word(warp, op->operands[DESCRIPTOR], lane), m = (bits >> 24 & 31) * 16;
  product p = {.actor = issue(warp, op, lane),
               .shape = {.m = TB_MOST_M,
                         .n = (uint16_t)((bits >> 17 & 63) * 8),
                         .a_type = (uint8_t)input_type(op->variant, bits >> 7 & 7),
                         .b_type = (uint8_t)input_type(op->variant, bits >> 10 & 7),
                         .d_type = (uint8_t)(scaled ? TB_F32 : sum_types[bits >> 4 & 3])},
               .blocks = op->flags & PAIRS ? 2 : 1,
               .a_transposed = bits >> 15 & 1,
               .b_transposed = bits >> 16 & 1,
               .negates = (bits >> 13 ^ bits >> 14) & 1,
               .saturates = bits >> 3 & 1,
               .accumulates = tb_value(warp, op->operands[op->count - 1], lane),
               .a_scale_byte = bits >> 29 & 3,
               .b_scale_byte = bits >> 4 & 3};
  p.rows = m / p.blocks;
  if (bits & 4 || (op->variant == KIND_F8 && (bits >> 8 & 3 || bits >> 11 & 3)))
    tb_lack(warp, "sparse products, and those of 4- and 6-bit floats");
  if (p.shape.a_type == TB_PRED || p.shape.b_type == TB_PRED)
    reject(&p.actor, "instruction descriptor", bits, "whose types do not fit its .kind");
  if ((p.shape.d_type == TB_S32) != (op->variant == KIND_I8) || p.shape.d_type == TB_PRED ||
      (p.rows != 64 && p.rows != 128) || !p.shape.n || p.shape.n > TB_MOST_N || p.shape.n % (8 * p.blocks))
    reject(&p.actor, "instruction descriptor", bits, "whose shape or accumulator type it does not take");
  if (scaled && (!(bits >> 23 & 1) || m % 128))
    reject(&p.actor, "instruction descriptor", bits, "but its scales must be ue8m0, and its M 128 or 256");
  if (scaled && p.rows != 128) tb_lack(warp, "block-scaled products of 64 rows in each block");
  p.shape.k = (uint16_t)(32 / tb_scalar_bytes(p.shape.a_type));
  for (uint32_t i = FIRST_MASK; i + 1 < op->count && !scaled; i++)
    if (tb_word(warp, op->operands[i], lane)) tb_lack(warp, "masks of disabled lanes");
  return p;
}

static tb_matrix_layout layout_of(const product *p, tb_operand operand, bool transposed) {
  static const uint32_t widths[] = {16, 128, 64, 32};
  const uint64_t descriptor = tb_value(p->actor.warp, operand, p->actor.lane);
  if ((descriptor >> 46 & 7) != 1)
    reject(&p->actor, "matrix descriptor", descriptor, "whose bits 46 to 48 must hold 1");
  const bool wide_atoms = descriptor >> 61 & 1;
  if (wide_atoms != (transposed && p->shape.a_type == TB_TF32) || (wide_atoms && descriptor >> 62))
    reject(&p->actor, "matrix descriptor", descriptor,
           "but the swizzle of 32-byte atoms is for MN-major tf32, which takes no other");
  if (descriptor >> 49 & 15)
    tb_lack(p->actor.warp, "base offsets and absolute strides in matrix descriptors");
  return (tb_matrix_layout){.start = (uint32_t)(descriptor & 0x3fff) * 16,
                            .leading = (uint32_t)(descriptor >> 16 & 0x3fff) * 16,
                            .stride = (uint32_t)(descriptor >> 32 & 0x3fff) * 16,
                            .swizzle = {wide_atoms ? 128 : widths[descriptor >> 62], wide_atoms},
                            .element_bytes = tb_scalar_bytes(p->shape.a_type),
                            .k_major = !transposed};
}

/* What a row adds to an address in tensor memory. One block spreads 64 rows over the four quarters of its
 * lanes. */
static uint32_t row_address(const product *p, uint32_t row) {
  return (p->rows == 64 && p->blocks == 1 ? row / 16 * 32 + row % 16 : row) << 16;
}

static void gather_a(const product *p, tb_block *block, uint32_t first, tb_mma_operands *operands) {
  tb_warp *warp = p->actor.warp;
  const tb_operand a = warp->op->operands[A];
  memset(operands->row_origins, 0, TB_MOST_M);
  if (!(warp->op->flags & A_IN_TENSOR_MEMORY)) {
    tb_gather_shared(&p->actor, block, layout_of(p, a, p->a_transposed), first, TB_MOST_M, operands->a[0],
                     TB_MOST_M, operands->row_origins);
    return;
  }
  for (uint32_t row = 0; row < TB_MOST_M; row++) {
    const uint32_t address = (uint32_t)tb_address(warp, a, p->actor.lane) + row_address(p, first + row);
    const uint32_t offset = tb_tensor_offset(warp, p->actor.lane, block, address, TB_MOST_WORDS);
    uint8_t origins[4 * TB_MOST_WORDS];
    const bool undefined = tb_memory_read(&p->actor, &block->tensor_memory, offset, sizeof origins, origins);
    for (size_t i = 0; i < sizeof origins && undefined; i++)
      operands->row_origins[row] = TB_MAX(operands->row_origins[row], origins[i]);
    for (uint32_t word = 0; word < TB_MOST_WORDS; word++)
      memcpy(&operands->a[word][row], block->tensor_memory.data + offset + 4 * word, 4);
  }
}

/* A row of the accumulator is one run of words, or in a pair with 64 rows each, two that are 64 lanes apart.
 */
static uint32_t runs_in_row(const product *p) { return p->blocks == 2 && p->rows == 64 ? 2 : 1; }

static uint32_t run_offset(const product *p, const tb_block *block, uint32_t row, uint32_t run) {
  const tb_warp *warp = p->actor.warp;
  const uint32_t address =
      (uint32_t)tb_address(warp, warp->op->operands[D], p->actor.lane) + row_address(p, row + 64 * run);
  return tb_tensor_offset(warp, p->actor.lane, block, address, p->shape.n / runs_in_row(p));
}

static bool any_set(const uint8_t *bytes, uint32_t count) {
  return bytes[0] || memcmp(bytes, bytes + 1, count - 1) != 0;
}

/* The scale of row or column `index`, from the copy that this quarter of the lanes has. Scale i lies in lane
 * i % 32 and column i / 32. */
static double scale_at(const product *p, tb_block *block, uint32_t operand, uint32_t quarter, uint32_t index,
                       uint8_t *origin) {
  const tb_warp *warp = p->actor.warp;
  const uint32_t first = (uint32_t)tb_address(warp, warp->op->operands[operand], p->actor.lane) & 0xffff,
                 address = first + index / TB_LANES + ((quarter * TB_LANES + index % TB_LANES) << 16),
                 offset = tb_tensor_offset(warp, p->actor.lane, block, address, 1) +
                          (operand == A_SCALES ? p->a_scale_byte : p->b_scale_byte);
  uint8_t own;
  if (tb_memory_read(&p->actor, &block->tensor_memory, offset, 1, &own)) *origin = TB_MAX(*origin, own);
  const int exponent = block->tensor_memory.data[offset];
  return exponent == UINT8_MAX ? NAN : ldexp(1, exponent - 127);
}

static void add_scaled_products(const product *p, tb_block *block, uint32_t first,
                                tb_mma_operands *operands) {
  const uint32_t n = p->shape.n;
  uint32_t *products = memset(operands->products, 0, TB_MOST_M * n * sizeof *products);
  tb_multiply(&p->shape, TB_TCGEN05_CORE, operands, products);
  double of_b[TB_MOST_N];
  for (uint32_t row = 0; row < TB_MOST_M; row++) {
    const uint32_t quarter = (first + row) / TB_LANES;
    for (uint32_t j = 0; j < n && row % TB_LANES == 0; j++)
      of_b[j] = scale_at(p, block, B_SCALES, quarter, j, &operands->column_origins[j]);
    const double of_a = scale_at(p, block, A_SCALES, quarter, first + row, &operands->row_origins[row]);
    for (uint32_t j = 0, at = row * n; j < n; j++, at++)
      operands->sums[at] = tb_float_bits((float)(tb_float_from_bits(operands->sums[at]) +
                                                 tb_float_from_bits(products[at]) * of_a * of_b[j]));
  }
}

/* Adds to 64 rows. The write of the sums checks their order, so they are read with care only for their
 * origins. */
static void multiply_rows(const product *p, tb_block *block, uint32_t first, tb_mma_operands *operands) {
  tb_memory *memory = &block->tensor_memory;
  const uint32_t runs = runs_in_row(p), words = p->shape.n / runs, count = TB_MOST_M * p->shape.n;
  const bool half = p->shape.d_type == TB_F16;
  gather_a(p, block, first, operands);
  if (p->negates) tb_negate_a(operands, p->shape.a_type);
  if (!p->accumulates) memset(operands->sums, 0, count * sizeof *operands->sums);
  for (uint32_t i = 0; i < TB_MOST_M * runs && p->accumulates; i++)
    memcpy(operands->sums + i * words, memory->data + run_offset(p, block, first + i / runs, i % runs),
           4 * words);
  for (uint32_t i = 0; i < count && half; i++)
    operands->sums[i] = tb_float_bits(tb_half_to_float(operands->sums[i]));
  const tb_instruction *op = p->actor.warp->op;
  for (uint32_t i = 0; i < count && op->target; i++)
    operands->sums[i] = tb_float_bits(ldexpf(tb_float_from_bits(operands->sums[i]), -(int)op->target));
  if (op->flags & BLOCK_SCALED)
    add_scaled_products(p, block, first, operands);
  else if (p->saturates && p->shape.d_type == TB_S32)
    tb_multiply_saturating(&p->shape, operands);
  else
    tb_multiply(&p->shape, TB_TCGEN05_CORE, operands, operands->sums);
  for (uint32_t i = 0; i < count && half; i++)
    operands->sums[i] = tb_half_from_double(tb_float_from_bits(operands->sums[i]));

  const bool junk_columns = any_set(operands->column_origins, p->shape.n);
  for (uint32_t i = 0; i < TB_MOST_M * runs; i++) {
    const uint32_t offset = run_offset(p, block, first + i / runs, i % runs);
    const uint8_t row_origin = operands->row_origins[i / runs],
                  *column_origins = operands->column_origins + i % runs * words;
    uint8_t origins[4 * TB_MOST_N];
    const bool was_undefined = p->accumulates && any_set(memory->origins + offset, 4 * words) &&
                               tb_memory_read(&p->actor, memory, offset, 4 * words, origins);
    const bool undefined = was_undefined || row_origin || junk_columns;
    for (uint32_t word = 0; word < words && undefined; word++) {
      const uint8_t inputs = TB_MAX(row_origin, column_origins[word]),
                    old = was_undefined ? origins[4 * word] : 0;
      memset(origins + 4 * word, TB_MAX(inputs, old), 4);
    }
    tb_memory_write(&p->actor, memory, offset, 4 * words, operands->sums + i * words,
                    undefined ? origins : NULL);
  }
}

static void multiply(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const product p = describe(warp, op, lane);
    const uint32_t first_rank = warp->block->rank & -p.blocks, columns = p.shape.n / p.blocks;
    tb_mma_operands *operands = tb_fresh_operands(warp);
    for (uint32_t i = 0; i < p.blocks; i++)
      tb_gather_shared(&p.actor, tb_find_peer(warp, lane, first_rank + i),
                       layout_of(&p, op->operands[B], p.b_transposed), 0, columns,
                       operands->b[0] + i * columns, TB_MOST_N, operands->column_origins + i * columns);
    const uint32_t known = set_tensor_time(warp, warp->tensor.issued);
    for (uint32_t row = 0; row < p.blocks * p.rows; row += TB_MOST_M)
      multiply_rows(&p, &warp->cluster->blocks[first_rank + row / p.rows], row % p.rows, operands);
    set_tensor_time(warp, known);
    warp->machine->instructions += p.shape.n; /* it takes as long as that many others */
  }
}

/* 32 rows of 16 bytes, to each quarter of the lanes. In a pair, each block copies its own. */
static void copy_scales(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  enum { ROW_BYTES = 16 };
  TB_EACH_LANE(lane, lanes) {
    const product p = {
        .actor = issue(warp, op, lane), .shape.a_type = TB_U8, .blocks = op->flags & PAIRS ? 2 : 1};
    const tb_matrix_layout layout = layout_of(&p, op->operands[1], false);
    if (layout.swizzle.width != ROW_BYTES) tb_lack(warp, "a swizzled source in tcgen05.cp");
    const uint32_t known = set_tensor_time(warp, warp->tensor.issued);
    for (uint32_t i = 0; i < p.blocks * TB_LANES; i++) {
      tb_block *block = tb_find_peer(warp, lane, (warp->block->rank & -p.blocks) + i / TB_LANES);
      const uint32_t row = i % TB_LANES,
                     from = tb_shared_find(warp, lane, TB_SHARED,
                                           layout.start + row / 8 * layout.stride + row % 8 * ROW_BYTES,
                                           ROW_BYTES, ROW_BYTES)
                                .offset;
      uint8_t origins[ROW_BYTES];
      const bool undefined = tb_memory_read(&p.actor, &block->shared, from, ROW_BYTES, origins);
      for (uint32_t to = row; to < TB_TENSOR_LANES; to += TB_LANES) {
        const uint32_t address = (uint32_t)tb_address(warp, op->operands[0], lane) + (to << 16);
        tb_memory_write(&p.actor, &block->tensor_memory,
                        tb_tensor_offset(warp, lane, block, address, ROW_BYTES / 4), ROW_BYTES,
                        block->shared.data + from, undefined ? origins : NULL);
      }
    }
    set_tensor_time(warp, known);
  }
}

static void commit(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    /* Triton 3.6 names no space but gives a shared address, so only the low 32 bits count, in either form. */
    const tb_shared_place place =
        tb_shared_find(warp, lane, TB_CLUSTER_SHARED, tb_address(warp, op->operands[0], lane), 8, 8);
    TB_EACH_LANE(rank, op->flags & MULTICASTS ? tb_word(warp, op->operands[1], lane)
                                              : 1u << place.memory->block->rank) {
      tb_mbarrier *barrier = tb_mbarrier_at(
          warp, lane, (tb_shared_place){&tb_find_peer(warp, lane, rank)->shared, place.offset});
      tb_clock_publish(warp, 1u << lane, barrier->arrived);
      barrier->arrived[tb_tensor_agent(warp)] = warp->tensor.issued;
      warp->time--; /* the arrival belongs to what was published */
      tb_mbarrier_update(warp, lane, barrier, 0, 1);
      warp->time++;
    }
  }
}

/* Triton's kernels do without these, so nothing requires them. */
static void fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)warp, (void)op, (void)lanes;
}

static void decode_product(tb_decoder *decoder, tb_instruction *op) {
  if (tb_take(decoder, "kind::mxf8f6f4") && tb_take(decoder, "block_scale")) {
    op->flags |= BLOCK_SCALED;
    tb_take(decoder, "scale_vec::1X block32");
  }
  const int kind = op->flags & BLOCK_SCALED
                       ? KIND_F8
                       : tb_take_choice(decoder, "kind::f16 kind::tf32 kind::f8f6f4 kind::i8");
  if (kind < 0 || tb_take(decoder, "sp ws"))
    tb_refuse(decoder, "it lacks sparse and weight-stationary products, and those of 4-bit floats");
  op->variant = (uint32_t)kind;
  tb_take(decoder, "collector::a::fill collector::a::use collector::a::lastuse collector::a::discard");
  tb_take_address(decoder, TB_GENERIC);
  if (tb_has_address(decoder)) {
    op->flags |= A_IN_TENSOR_MEMORY;
    tb_take_address(decoder, TB_GENERIC);
  } else {
    tb_take_input(decoder, TB_B64);
  }
  tb_take_input(decoder, TB_B64);
  tb_take_input(decoder, TB_B32);
  for (int i = 0; i < 2 && op->flags & BLOCK_SCALED; i++) tb_take_address(decoder, TB_GENERIC);
  if (!(op->flags & BLOCK_SCALED) && tb_vector_length(decoder)) tb_take_data(decoder, TB_B32);
  tb_take_input(decoder, TB_PRED);
  /* `target` holds the power of two by which the old sums are divided. */
  const int64_t shift = kind <= KIND_TF32 && tb_has_operand(decoder) ? tb_take_immediate(decoder) : 0;
  if (shift < 0 || shift > 15) tb_refuse(decoder, "its scale-input-d is not from 0 to 15");
  op->target = (uint32_t)shift;
  op->run = multiply;
}

static void decode_tcgen05(tb_decoder *decoder, tb_instruction *op) {
  op->flow = TB_ACTS;
  if (tb_decode_tensor_memory(decoder, op)) return;
  if (tb_take_choice(decoder, "cta_group::1 cta_group::2") == 1) op->flags |= PAIRS;
  if (tb_take(decoder, "mma")) {
    decode_product(decoder, op);
  } else if (tb_take(decoder, "cp")) {
    if (!tb_take(decoder, "32x128b") || !tb_take(decoder, "warpx4"))
      tb_refuse(decoder, "it has only the shape 32x128b");
    tb_take_address(decoder, TB_GENERIC);
    tb_take_input(decoder, TB_B64);
    op->run = copy_scales;
  } else if (tb_take(decoder, "commit") && tb_take(decoder, "mbarrier::arrive::one")) {
    tb_take(decoder, "b64");
    if (tb_take(decoder, "multicast::cluster")) op->flags |= MULTICASTS;
    op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
    if (op->flags & MULTICASTS) tb_take_input(decoder, TB_B16);
    op->run = commit;
  } else if (tb_take(decoder, "fence::before_thread_sync fence::after_thread_sync")) {
    op->run = fence;
  } else {
    tb_refuse(decoder, NULL);
  }
}

const tb_opcode tb_tcgen05_opcodes[] = {{"tcgen05", decode_tcgen05, 0, 100}, {0}};
