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
  ptrdiff_t fragment_place; /* of A's registers on each thread's stack; 0 where `a` is a descriptor */
  tb_accumulator *accumulator;
  const char *site;
  uint32_t group;
  int issuers;
  bool accumulates, negates;
  bool takes_sums; /* from the threads: no earlier wgmma has them */
} product;

/* As it is queued. */
typedef struct {
  product what;
  uint32_t fragments[TB_WARPGROUP_THREADS][4]; /* A's registers when each thread issued it */
} queued_product;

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
static void check_operands(const tb_thread *thread, const tb_instruction *instruction, const product *p) {
  const uint64_t a = p->a, b = p->b;
  const uint64_t fields = 0xc0003fff3fff3fffu;
  if ((a | b) & ~fields)
    tb_report(TB_RULE_BAD_OPERAND, thread,
              "gives wgmma the descriptor %#" PRIx64 ", which has a base offset or "
              "reserved bits set",
              a & ~fields ? a : b);
  for (int warp = 0; warp < TB_WARPGROUP_WARPS && !p->fragment_place; warp++)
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

static void gather_fragments(const queued_product *queued, tb_operands *operands) {
  for (int index = 0; index < TB_WARPGROUP_THREADS; index++)
    for (int i = 0; i < 4; i++)
      operands->a[index % 4 + i / 2 * 4][index / TB_LANES * WARP_ROWS + index % TB_LANES / 4 + i % 2 * 8] =
          queued->fragments[index][i];
}

static void execute(const tb_block *block, const queued_product *queued) {
  const product *p = &queued->what;
  const tb_instruction *instruction = p->accumulator->instruction;
  tb_operands *operands = tb_gpu->operands;
  if (p->fragment_place)
    gather_fragments(queued, operands);
  else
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
static ptrdiff_t place_of(const tb_thread *thread, const void *array) {
  return (ptrdiff_t)((uintptr_t)array - (uintptr_t)stack_top(thread));
}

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

static void check_fragments_kept(const tb_warpgroup *warpgroup, const queued_product *queued) {
  for (int index = 0; index < TB_WARPGROUP_THREADS && queued->what.fragment_place; index++) {
    const tb_thread *thread = &warpgroup->warps->lanes[index];
    if (memcmp(stack_top(thread) + queued->what.fragment_place, queued->fragments[index],
               sizeof *queued->fragments) != 0)
      tb_report(TB_RULE_ACCUMULATOR_IN_FLIGHT, thread,
                "wrote to its registers of A before this wait had covered the wgmma at %s",
                queued->what.site);
  }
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

/* `wanted` lacks what the first thread to issue it fills in. `a` is NULL unless A is in registers. */
static void issue(const tb_instruction *instruction, void *d, const uint32_t *a, product wanted) {
  tb_thread *thread = tb_thread_at(wanted.site);
  tb_queue *products = &thread->warp->warpgroup->products;
  const ptrdiff_t place = place_of(thread, d);
  wanted.fragment_place = a ? place_of(thread, a) : 0;
  wanted.group = thread->product_groups;
  if (thread->products == products->tail) {
    tb_require_warpgroup(thread);
    if (products->tail + 1 == TB_UNFINISHED)
      tb_report(TB_RULE_LIMIT, thread, "has issued %d wgmmas", TB_UNFINISHED);
    check_operands(thread, instruction, &wanted);
    wanted.accumulator = find_accumulator(thread, place);
    wanted.takes_sums = !wanted.accumulator->instruction;
    *wanted.accumulator = (tb_accumulator){instruction, place, products->tail, wanted.accumulator->sums};
    *(product *)tb_queue_push(products, sizeof(queued_product)) = wanted;
  }

  queued_product *queued = tb_queue_item(products, thread->products++, sizeof *queued);
  product *p = &queued->what;
  if (p->a != wanted.a || p->b != wanted.b || p->fragment_place != wanted.fragment_place ||
      p->accumulates != wanted.accumulates || p->negates != wanted.negates || p->group != wanted.group ||
      p->accumulator->place != place)
    tb_report(TB_RULE_DIVERGENCE, thread, "issues another wgmma than the rest of its warpgroup did at %s",
              p->site);
  if (a)
    memcpy(queued->fragments[thread - thread->warp->warpgroup->warps->lanes], a, sizeof *queued->fragments);
  if (p->takes_sums) take_sums(thread, p, d);
  if (++p->issuers == TB_WARPGROUP_THREADS && tb_gpu->early) execute(thread->block, queued);
}

static void multiply(const tb_instruction *instruction, void *d, uint64_t a, uint64_t b, bool accumulates,
                     bool negates, const char *site) {
  issue(instruction, d, NULL, (product){a, b, .site = site, .accumulates = accumulates, .negates = negates});
}

static void multiply_registers(const tb_instruction *instruction, void *d, const uint32_t *a, uint64_t b,
                               const char *site) {
  issue(instruction, d, a, (product){.b = b, .site = site, .accumulates = true});
}

static void complete_wait(tb_warp *warp) {
  if (!tb_meet_warpgroup(warp)) return;
  tb_warpgroup *warpgroup = warp->warpgroup;
  tb_queue *products = &warpgroup->products;
  products->groups = warp->lanes->product_groups;
  for (const queued_product *queued; (queued = tb_queue_oldest(products, sizeof *queued)); products->head++) {
    const product *p = &queued->what;
    if (!tb_queue_covers(products, p->group, (uint8_t)warp->meeting.uniform)) break;
    check_fragments_kept(warpgroup, queued);
    if (!tb_gpu->early) execute(warp->lanes->block, queued);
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
  const product *p = tb_queue_oldest(&thread->warp->warpgroup->products, sizeof(queued_product));
  if (p) tb_report(TB_RULE_EXIT_IN_FLIGHT, tb_thread_at(p->site), "exits without waiting for this wgmma");
}

const tb_wgmma_calls tb_wgmma_twins = {.fence = fence,
                                       .multiply = multiply,
                                       .multiply_registers = multiply_registers,
                                       .commit = commit,
                                       .wait = wait_for_groups};
