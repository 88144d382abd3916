/* Twins of wgmma and its fence, commit and wait.
 *
 * Threads issue a wgmma one by one without meeting: the first queues it, and the rest must agree. The sums
 * leave the kernel's array for as long as any wgmma on them is in flight, and poison takes their place. So a
 * write to the array shows when the sums come back, and a read yields NaN.
 */
#include "simulator/twins.h"

#include "simulator/multiply.h"
#include "simulator/report.h"
#include "simulator/scheduler.h"
#include "simulator/shared.h"

#include <inttypes.h>
#include <string.h>

enum { WARP_ROWS = 16, POISON = 0x7fd57fd5 /* NaN as one f32, and as two f16 */ };

typedef struct {
  uint64_t a, b;
  tb_accumulator *accumulator;
  const char *site;
  uint32_t group;
  int issuers;
  bool accumulates, negates;
  bool takes_sums; /* from the threads: no earlier wgmma has them */
} product;

/* ---- Operands in shared memory ---- */

typedef struct {
  uint32_t start, leading, stride, width;
  bool k_major;
} layout;

static layout decode(uint64_t descriptor, bool k_major) {
  static const uint32_t widths[] = {TB_CELL_BYTES, 128, 64, 32};
  return (layout){.start = (uint32_t)(descriptor & 0x3fff) * 16,
                  .leading = (uint32_t)(descriptor >> 16 & 0x3fff) * 16,
                  .stride = (uint32_t)(descriptor >> 32 & 0x3fff) * 16,
                  .width = widths[descriptor >> 62],
                  .k_major = k_major};
}

/* An operand is made of 16-byte cells, two for each row. K-major, cell 2r + h holds half h of row r.
 * Otherwise the elements have 16 bits, and cell 16g + k holds element k of the eight rows from 8g. */
static inline uint32_t cell_address(layout l, uint32_t cell) {
  const bool swizzled = l.width != TB_CELL_BYTES;
  const uint32_t group = cell / 16, within = cell % 16;
  uint32_t offset;
  if (l.k_major)
    offset = group * l.stride + within / 2 * l.width + within % 2 * (swizzled ? TB_CELL_BYTES : l.leading);
  else if (swizzled)
    offset = (group * 16 >> __builtin_ctz(l.width)) * l.leading + (group * 16 & (l.width - 1)) +
             within / 8 * l.stride + within % 8 * l.width;
  else
    offset = group * l.stride + within / 8 * l.leading + within % 8 * TB_CELL_BYTES;
  return tb_swizzle(l.start + offset, l.width);
}

static void check_rows(const tb_thread *thread, layout l, int first, int count, const tb_warp *reader) {
  const tb_stamp stamp = tb_make_stamp(TB_WGMMA, reader->tensor_agent, thread->products + 1, thread->site);
  for (int cell = 2 * first; cell < 2 * (first + count); cell++)
    tb_shared_read_async(thread, cell_address(l, (uint32_t)cell), TB_CELL_BYTES, stamp);
}

/* Each warp reads its own rows of A. All four read B, but the shadow has room to name only one. */
static void check_operands(const tb_thread *thread, const tb_instruction *instruction, uint64_t a,
                           uint64_t b) {
  const uint64_t fields = 0xc0003fff3fff3fffu;
  if ((a | b) & ~fields)
    tb_report(TB_RULE_BAD_OPERAND, thread,
              "gives wgmma the descriptor %#" PRIx64 ", which has a base offset or "
              "reserved bits set",
              a & ~fields ? a : b);
  for (int warp = 0; warp < TB_WARPGROUP_WARPS; warp++)
    check_rows(thread, decode(a, instruction->a_k_major), warp * WARP_ROWS, WARP_ROWS,
               &thread->warp->warpgroup->warps[warp]);
  check_rows(thread, decode(b, instruction->b_k_major), 0, instruction->n, thread->warp);
}

/* Fills words[word * pitch + row], as tb_multiply wants them. */
static void gather(const tb_block *block, layout l, uint32_t rows, uint32_t *words, uint32_t pitch) {
  for (uint32_t cell = 0; cell < 2 * rows; cell += 2) {
    const uint8_t *first = tb_shared_data(block, cell_address(l, cell));
    const uint8_t *second = tb_shared_data(block, cell_address(l, cell + 1));
    if (l.k_major) {
      for (uint32_t word = 0; word < 4; word++) {
        memcpy(&words[word * pitch + cell / 2], first + 4 * word, 4);
        memcpy(&words[(word + 4) * pitch + cell / 2], second + 4 * word, 4);
      }
    } else {
      uint16_t low[8], high[8];
      memcpy(low, first, sizeof low);
      memcpy(high, second, sizeof high);
      for (uint32_t row = 0; row < 8; row++)
        words[cell % 16 / 2 * pitch + cell / 16 * 8 + row] = low[row] | (uint32_t)high[row] << 16;
    }
  }
}

static void execute(const tb_block *block, const product *p) {
  const tb_instruction *instruction = p->accumulator->instruction;
  tb_operands *operands = tb_gpu->operands;
  gather(block, decode(p->a, instruction->a_k_major), TB_MOST_M, (uint32_t *)operands->a, TB_MOST_M);
  gather(block, decode(p->b, instruction->b_k_major), (uint32_t)instruction->n, (uint32_t *)operands->b,
         TB_MOST_N);
  if (p->negates) /* only 16-bit inputs have this form */
    for (int word = 0; word < TB_MOST_WORDS; word++)
      for (int row = 0; row < TB_MOST_M; row++) operands->a[word][row] ^= 0x80008000u;
  if (!p->accumulates) memset(p->accumulator->sums, 0, (size_t)instruction->n * TB_MOST_M * sizeof(uint32_t));
  tb_multiply(instruction, operands, p->accumulator->sums);
}

/* ---- Accumulators ---- */

/* All threads run the same code, so an array is at the same place on each one's stack. */
static char *stack_top(const tb_thread *thread) { return thread->fiber.stack + thread->fiber.stack_bytes; }
static int register_count(const tb_instruction *instruction) {
  return instruction->n * tb_sum_bytes(instruction) / 8;
}

static uint32_t *warp_sums(const tb_accumulator *accumulator, const tb_thread *thread) {
  return accumulator->sums +
         thread->warp->index % TB_WARPGROUP_WARPS * WARP_ROWS * accumulator->instruction->n;
}

/* The entry that has the array at `place`, or else a free one. */
static tb_accumulator *find_accumulator(const tb_thread *thread, ptrdiff_t place) {
  tb_accumulator *all = thread->warp->warpgroup->accumulators, *unused = NULL;
  for (int i = TB_MAX_ACCUMULATORS - 1; i >= 0; i--) {
    if (!all[i].instruction)
      unused = &all[i];
    else if (all[i].place == place)
      return &all[i];
  }
  if (!unused)
    tb_report(TB_RULE_LIMIT, thread, "has more than %d accumulators in flight", TB_MAX_ACCUMULATORS);
  if (!unused->sums) unused->sums = tb_reallocate(NULL, sizeof(uint32_t[TB_MOST_M][TB_MOST_N]));
  return unused;
}

static void take_sums(const tb_thread *thread, const product *p, uint32_t *d) {
  const tb_instruction *instruction = p->accumulator->instruction;
  if (!thread->wgmma_fenced)
    tb_report(TB_RULE_WGMMA_FENCE, thread,
              "issues wgmma with no wgmma_fence since other code could touch the sums");
  if (p->accumulates)
    tb_sums_from_registers(instruction, warp_sums(p->accumulator, thread), tb_lane(thread), d);
  for (int i = 0, count = register_count(instruction); i < count; i++) d[i] = POISON;
}

static void return_sums(const tb_warpgroup *warpgroup, tb_accumulator *accumulator) {
  const int count = register_count(accumulator->instruction);
  for (int index = 0; index < TB_WARPGROUP_THREADS; index++) {
    tb_thread *thread = &warpgroup->warps->lanes[index];
    uint32_t *d = (uint32_t *)(stack_top(thread) + accumulator->place), changed = 0;
    for (int i = 0; i < count; i++) changed |= d[i] ^ POISON;
    if (changed)
      tb_report(TB_RULE_ACCUMULATOR_IN_FLIGHT, thread, "wrote to its sums before this wait had covered them");
    tb_sums_to_registers(accumulator->instruction, warp_sums(accumulator, thread), tb_lane(thread), d);
    thread->wgmma_fenced = false;
  }
  accumulator->instruction = NULL;
}

void tb_wgmma_check_stored(const tb_thread *thread, const void *registers, int bytes) {
  const uint32_t poison = POISON;
  if (thread->products != thread->warp->warpgroup->products.head && bytes >= 4 &&
      memcmp(registers, &poison, 4) == 0)
    tb_report(TB_RULE_ACCUMULATOR_IN_FLIGHT, thread, "stores sums that no wgmma_wait has covered");
}

/* ---- The instructions ---- */

static void fence(void) { tb_gpu->running->wgmma_fenced = true; }
static void commit(void) { tb_gpu->running->product_groups++; }

static void multiply(const tb_instruction *instruction, void *d, uint64_t a, uint64_t b, bool accumulates,
                     bool negates, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  tb_queue *products = &thread->warp->warpgroup->products;
  const ptrdiff_t place = (ptrdiff_t)((uintptr_t)d - (uintptr_t)stack_top(thread));
  if (thread->products == products->tail) {
    tb_require_warpgroup(thread);
    if (products->tail + 1 == TB_UNFINISHED)
      tb_report(TB_RULE_LIMIT, thread, "has issued %d wgmmas", TB_UNFINISHED);
    check_operands(thread, instruction, a, b);
    tb_accumulator *accumulator = find_accumulator(thread, place);
    const product first = {
        a, b, accumulator, site, thread->product_groups, 0, accumulates, negates, !accumulator->instruction};
    *accumulator = (tb_accumulator){instruction, place, products->tail, accumulator->sums};
    *(product *)tb_queue_push(products, sizeof first) = first;
  }

  product *p = tb_queue_item(products, thread->products++, sizeof *p);
  if (p->a != a || p->b != b || p->accumulates != accumulates || p->negates != negates ||
      p->group != thread->product_groups || p->accumulator->place != place)
    tb_report(TB_RULE_DIVERGENCE, thread, "issues another wgmma than the rest of its warpgroup did at %s",
              p->site);
  if (p->takes_sums) take_sums(thread, p, d);
  if (++p->issuers == TB_WARPGROUP_THREADS && tb_gpu->early) execute(thread->block, p);
}

static void complete_wait(tb_warp *warp) {
  if (!tb_meet_warpgroup(warp)) return;
  tb_warpgroup *warpgroup = warp->warpgroup;
  tb_queue *products = &warpgroup->products;
  products->groups = warp->lanes->product_groups;
  for (const product *p; (p = tb_queue_oldest(products, sizeof *p)); products->head++) {
    if (!tb_queue_covers(products, p->group, (uint8_t)warp->meeting.uniform)) break;
    if (!tb_gpu->early) execute(warp->lanes->block, p);
    if (p->accumulator->last_product == products->head) return_sums(warpgroup, p->accumulator);
  }
  tb_wake_warpgroup(warpgroup);
}

/* The threads must agree on `pending`, and on how many wgmmas and groups have gone before. */
static void wait_for_groups(int pending, const char *site) {
  static const tb_collective collective = {"wgmma_wait", TB_ALL_LANES, complete_wait};
  tb_thread *thread = tb_thread_at(site);
  tb_meet(thread, &collective,
          (uint64_t)thread->products << 32 | thread->product_groups << 8 | (uint8_t)pending);
}

void tb_wgmma_check_exit(tb_thread *thread) {
  const product *p = tb_queue_oldest(&thread->warp->warpgroup->products, sizeof *p);
  if (p) tb_report(TB_RULE_EXIT_IN_FLIGHT, tb_thread_at(p->site), "exits without waiting for this wgmma");
}

const tb_wgmma_calls tb_wgmma_twins = {
    .fence = fence, .multiply = multiply, .commit = commit, .wait = wait_for_groups};
