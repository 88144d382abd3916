/* wgmma and its fence, commit and wait.
 *
 * The four warps of a warpgroup meet, and the product is worked out there and then. Its reads of shared
 * memory bear the time of the warpgroup's tensor core, which a wait makes known. Its registers get it as
 * their user, and the interpreter reports whoever touches them before that wait. */
#include "simulator/instructions/fragments.h"

#include "base/arithmetic.h"
#include "simulator/instructions/sparse.h"
#include "simulator/machine/warp.h"

#include <inttypes.h>

enum { WARP_ROWS = 16 };
enum {
  A_IN_REGISTERS = 1,
  A_TRANSPOSED = 2,
  B_TRANSPOSED = 4,
  NEGATES = 8,
  SATURATES = 16,
  SELECTOR_SHIFT = 5
};

static tb_warp *warpgroup_of(tb_warp *warp) {
  if ((warp->index | (TB_WARPGROUP_WARPS - 1)) >= warp->machine->warps_per_block)
    tb_fault(TB_RULE_DIVERGENCE, warp, 0, "executes wgmma, but is not in a whole warpgroup");
  return warp - warp->index % TB_WARPGROUP_WARPS;
}

/* The operands are the accumulator, A, B's descriptor, a sparse A's metadata, and whether to accumulate. */
static const tb_operand *a_of(const tb_instruction *op) { return op->operands + op->results; }
static const tb_operand *b_of(const tb_instruction *op) {
  return op->operands + op->count - 2 - op->shape.sparse;
}
static tb_operand keeps_sums(const tb_instruction *op) { return op->operands[op->count - 1]; }

static tb_matrix_layout layout_of(const tb_warp *warp, tb_operand operand, bool transposed) {
  static const uint32_t widths[] = {16, 128, 64, 32};
  const uint64_t descriptor = tb_value(warp, operand, 0);
  /* Kernels leave the cluster's rank, and other bits that a GPU ignores, between the fields. */
  if (warp->machine->job.strict && descriptor & ~UINT64_C(0xc0003fff3fff3fff))
    tb_fault(TB_RULE_BAD_OPERAND, warp, 0,
             "gives wgmma the descriptor %#" PRIx64 ", which has a base offset or reserved bits set",
             descriptor);
  if (descriptor >> 49 & 7) tb_lack(warp, "base offsets in matrix descriptors");
  return (tb_matrix_layout){.start = (uint32_t)(descriptor & 0x3fff) * 16,
                            .leading = (uint32_t)(descriptor >> 16 & 0x3fff) * 16,
                            .stride = (uint32_t)(descriptor >> 32 & 0x3fff) * 16,
                            .swizzle.width = widths[descriptor >> 62],
                            .element_bytes = tb_scalar_bytes(warp->op->shape.a_type),
                            .k_major = !transposed};
}

static void check_agreement(const tb_warp *warp, const tb_warp *first) {
  const tb_instruction *op = warp->op;
  bool same = op == first->op && warp->tensor.issued == first->tensor.issued;
  for (const tb_operand *operand = op->flags & A_IN_REGISTERS ? b_of(op) : a_of(op);
       same && operand <= b_of(op); operand++) {
    const tb_u64 *own = tb_register(warp, *operand), wanted = tb_value(first, *operand, 0);
    uint64_t differences = 0;
    TB_ALL_LANES(lane) differences |= own[lane] ^ wanted;
    same = !differences;
  }
  if (!same || tb_predicate(warp, keeps_sums(op)) != -(uint32_t)tb_value(first, keeps_sums(op), 0))
    tb_fault(TB_RULE_DIVERGENCE, warp, 0, "issues another wgmma than the rest of its warpgroup does at %s",
             tb_describe_place(warp->machine, first->op).text);
}

/* A compiler may move ordinary writes of the registers to after the fence, so any fence since the last commit
 * will do. */
static void take_registers(tb_warp *warp, const tb_instruction *op) {
  if (!warp->tensor.users)
    warp->tensor.users =
        tb_arena_take(&warp->cluster->arena, warp->machine->job.code->slots * sizeof(uint32_t));
  if (++warp->tensor.issued == TB_UNFINISHED)
    tb_fault(TB_RULE_LIMIT, warp, 0, "has issued %d wgmmas", TB_UNFINISHED);
  warp->tensor.last_site = op->site;
  for (uint32_t i = 0; i < op->results + (op->flags & A_IN_REGISTERS ? 4u : 0u); i++) {
    uint32_t *user = &warp->tensor.users[op->operands[i].slot];
    if (!*user && !warp->tensor.fenced)
      tb_fault(TB_RULE_WGMMA_FENCE, warp, 0,
               "issues wgmma on registers that other code has touched; missing between them: a wgmma.fence");
    *user = warp->tensor.issued << TB_USER_SHIFT | (i < op->results ? 0 : TB_MAY_READ);
  }
  /* The PTX manual does not say so, but an H100 reads the metadata as late as it reads A. */
  if (op->shape.sparse)
    warp->tensor.users[b_of(op)[1].slot] = warp->tensor.issued << TB_USER_SHIFT | TB_MAY_READ;
}

static tb_actor reader(tb_warp *warp, const tb_warp *warps) {
  return (tb_actor){warp, 0, true,
                    tb_make_stamp(TB_TENSOR, tb_tensor_agent(warps), warp->tensor.issued, warp->op->site)};
}

/* The second 32 bytes along k of a sparse product's B. */
static tb_matrix_layout second_half(tb_warp *warp, tb_matrix_layout b) {
  if (b.k_major && b.swizzle.width == 32) tb_lack(warp, "sparse products whose B has the 32-byte swizzle");
  b.start += b.swizzle.width == 16 ? 2 * b.leading : b.k_major ? 32 : 2 * b.stride;
  return b;
}

static void gather_operands(tb_warp *warps, const tb_instruction *op, tb_mma_operands *operands) {
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS; i++) {
    tb_warp *warp = &warps[i];
    const tb_actor actor = reader(warp, warps);
    if (op->flags & A_IN_REGISTERS) {
      tb_gather_fragment(warp, a_of(op), false, i * WARP_ROWS, WARP_ROWS, TB_MOST_WORDS, operands);
      /* The loads that filled them are over, so one thread may release the stage for the whole warpgroup. */
      for (uint32_t other = 0; other < TB_WARPGROUP_WARPS; other++)
        if (other != i) tb_clock_publish_reads(warp, warps[other].clock);
    } else {
      tb_gather_shared(&actor, warp->block, layout_of(warp, *a_of(op), op->flags & A_TRANSPOSED),
                       i * WARP_ROWS, WARP_ROWS, operands->a[0] + i * WARP_ROWS, TB_MOST_M,
                       operands->row_origins + i * WARP_ROWS);
    }
  }
  /* Every warp reads B, and one stands for all. */
  tb_warp *warp = &warps[tb_draw(warps->machine, TB_WARPGROUP_WARPS)];
  const tb_actor actor = reader(warp, warps);
  const tb_matrix_layout b = layout_of(warp, *b_of(op), op->flags & B_TRANSPOSED);
  tb_gather_shared(&actor, warp->block, b, 0, op->shape.n, operands->b[0], TB_MOST_N,
                   operands->column_origins);
  if (op->flags & NEGATES) tb_negate_a(operands, op->shape.a_type);
  if (!op->shape.sparse) return;
  tb_gather_shared(&actor, warp->block, second_half(warp, b), 0, op->shape.n, operands->b[TB_MOST_WORDS],
                   TB_MOST_N, operands->column_origins);
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS; i++)
    tb_expand_sparse(&warps[i], b_of(op)[1], op->flags >> SELECTOR_SHIFT, true, i * WARP_ROWS, operands);
}

static void multiply(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp *warps = warpgroup_of(warp);
  take_registers(warp, op);
  warp->tensor.waiting = true;
  warp->asleep = lanes;
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS; i++)
    if (!warps[i].tensor.waiting) return;
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS; i++) check_agreement(&warps[i], warps);

  tb_mma_operands *operands = tb_fresh_operands(warp);
  tb_mma_shape share = op->shape;
  share.m = WARP_ROWS;
  const uint32_t n = share.n;
  const bool accumulates = tb_value(warp, keeps_sums(op), 0);
  gather_operands(warps, op, operands);
  if (!accumulates) memset(operands->sums, 0, TB_MOST_M * n * sizeof *operands->sums);
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS && accumulates; i++)
    tb_sums_from_registers(&warps[i], op->operands, share.d_type, WARP_ROWS, n,
                           operands->sums + i * WARP_ROWS * n);
  if (op->flags & SATURATES)
    tb_multiply_saturating(&op->shape, operands);
  else
    tb_multiply(&op->shape, TB_WGMMA_CORE, operands, operands->sums);
  for (uint32_t i = 0; i < TB_WARPGROUP_WARPS; i++) {
    tb_sums_to_registers(&warps[i], op->operands, share.d_type, WARP_ROWS, n,
                         operands->sums + i * WARP_ROWS * n);
    tb_mark_sums(&warps[i], &share, op->operands, accumulates ? op->operands : NULL,
                 operands->row_origins + i * WARP_ROWS, operands->column_origins);
    warps[i].tensor.waiting = false;
    warps[i].asleep = 0;
  }
  warp->machine->instructions += n; /* it takes as long as that many others */
}

static void fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  warp->tensor.fenced = true;
}

static void commit_group(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  const uint32_t earlier = warp->tensor.group_ends[(warp->tensor.groups - 1) % TB_WGMMA_GROUPS];
  warp->tensor.group_ends[warp->tensor.groups++ % TB_WGMMA_GROUPS] = warp->tensor.issued;
  warp->tensor.settled = warp->tensor.issued;
  warp->tensor.fenced &= warp->tensor.issued == earlier;
}

static void wait_group(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  warp->tensor.settled = warp->tensor.issued;
  if (warp->tensor.groups <= op->variant) return;
  const uint32_t end = warp->tensor.group_ends[(warp->tensor.groups - 1 - op->variant) % TB_WGMMA_GROUPS];
  tb_clock *known = &warp->clock[tb_tensor_agent(warpgroup_of(warp))];
  warp->tensor.finished = TB_MAX(warp->tensor.finished, end);
  *known = TB_MAX(*known, end);
}

static bool is_legal(const tb_mma_shape *s) {
  const bool eight_bit_floats =
      (s->a_type == TB_E4M3 || s->a_type == TB_E5M2) && (s->b_type == TB_E4M3 || s->b_type == TB_E5M2);
  const bool integers =
      (s->a_type == TB_S8 || s->a_type == TB_U8) && (s->b_type == TB_S8 || s->b_type == TB_U8);
  const bool wide_floats =
      s->a_type == s->b_type && (s->a_type == TB_F16 || s->a_type == TB_BF16 || s->a_type == TB_TF32);
  return s->m == TB_MOST_M && s->n && s->n <= TB_MOST_N && s->n % 8 == 0 &&
         s->k * tb_scalar_bytes(s->a_type) == 32u << s->sparse &&
         (integers ? s->d_type == TB_S32
                   : (eight_bit_floats || wide_floats) && (s->d_type == TB_F32 || s->d_type == TB_F16));
}

static void decode_product(tb_decoder *decoder, tb_instruction *op) {
  uint32_t sizes[3];
  if (!tb_take_numbers(decoder, "m#n#k#", sizes)) tb_refuse(decoder, "it names no shape");
  tb_mma_shape *s = &op->shape;
  *s = (tb_mma_shape){.m = (uint16_t)sizes[0],
                      .n = (uint16_t)sizes[1],
                      .k = (uint16_t)sizes[2],
                      .sparse = tb_take(decoder, "sp")};
  s->c_type = s->d_type = (uint8_t)tb_take_type(decoder);
  s->a_type = (uint8_t)tb_take_type(decoder);
  s->b_type = (uint8_t)tb_take_type(decoder);
  if (!is_legal(s)) tb_refuse(decoder, "it has no such shape for these types");
  if (s->d_type == TB_S32 && tb_take(decoder, "satfinite")) op->flags |= SATURATES;

  bool fits = tb_take_results(decoder, TB_B32) == tb_sum_registers(WARP_ROWS, s->n, s->d_type);
  if (tb_vector_length(decoder)) {
    op->flags |= A_IN_REGISTERS;
    fits &= tb_take_data(decoder, TB_B32) == 4;
  } else {
    tb_take_input(decoder, TB_B64);
  }
  if (!fits) tb_refuse(decoder, "a fragment has the wrong number of registers");
  tb_take_input(decoder, TB_B64);
  if (s->sparse) op->flags |= tb_take_metadata(decoder, s) << SELECTOR_SHIFT;
  tb_take_input(decoder, TB_PRED);
  for (int i = 0; i < 2 && s->d_type != TB_S32; i++)
    if (tb_take_immediate(decoder) < 0) op->flags ^= NEGATES;
  const bool may_transpose = tb_scalar_bytes(s->a_type) == 2;
  if (may_transpose && !(op->flags & A_IN_REGISTERS) && tb_take_immediate(decoder)) op->flags |= A_TRANSPOSED;
  if (may_transpose && tb_take_immediate(decoder)) op->flags |= B_TRANSPOSED;
  op->is_wgmma = true;
  op->run = multiply;
}

static void decode_wgmma(tb_decoder *decoder, tb_instruction *op) {
  const int form = tb_take_choice(decoder, "mma_async fence commit_group wait_group");
  if (form < 0 || !tb_take(decoder, "sync")) tb_refuse(decoder, NULL);
  tb_take(decoder, "aligned");
  op->control = TB_WHOLE_WARP;
  op->flow = TB_TRACKS;
  op->run = form == 1 ? fence : form == 2 ? commit_group : wait_group;
  if (form == 0) decode_product(decoder, op);
  if (form == 3 && (op->variant = (uint32_t)tb_take_immediate(decoder)) >= TB_WGMMA_GROUPS)
    tb_refuse(decoder, "it leaves too many groups");
}

const tb_opcode tb_wgmma_opcodes[] = {{"wgmma", decode_wgmma, 0, 90}, {0}};
