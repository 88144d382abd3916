/* Packs virtual registers into slots, so that a warp's registers are few enough to stay in the host's cache.
 *
 * A register holds its slot from its first mention to its last, and through every loop that this touches,
 * unless it lives within one basic block. */
#include "simulator/parser/state.h"

#include "base/arithmetic.h"

enum { CLASSES = 5 };

typedef struct {
  uint32_t first, last;
  uint32_t slot;
  uint32_t next_to_start, next_to_end, next_free; /* links of lists, counting from 1 */
  bool is_used, starts_written, near_wgmma;
} life;

typedef struct {
  tb_decoder *decoder;
  tb_instruction *instructions;
  uint32_t count;
  const uint32_t *operands, *guards;
  const tb_virtual *virtuals;
  life *lives;
} allocator;

static void *array_of(const allocator *a, size_t count, size_t item_bytes) {
  return tb_arena_take(a->decoder->scratch, (count + 1) * item_bytes);
}

static void mention(life *l, uint32_t pc, bool overwrites) {
  if (!l->is_used) *l = (life){.first = pc, .is_used = true, .starts_written = overwrites};
  l->last = pc;
}

static void find_mentions(const allocator *a) {
  const uint32_t *operands = a->operands;
  for (uint32_t pc = 0; pc < a->count; operands += a->instructions[pc++].count) {
    const tb_instruction *op = &a->instructions[pc];
    mention(&a->lives[a->guards[pc]], pc, false);
    for (uint32_t i = op->count; i--;) {
      mention(&a->lives[operands[i]], pc, i < op->results && a->virtuals[a->guards[pc]].is_preset);
      const bool is_metadata = op->is_wgmma && op->shape.sparse && i == op->count - 2u;
      a->lives[operands[i]].near_wgmma |=
          op->is_wgmma && (i < op->results || op->operands[i].is_data || is_metadata);
    }
  }
}

/* A wgmma's registers stay in use after their last mention. They keep their slots, as do copies of them. */
static void find_wgmma_registers(const allocator *a) {
  for (int pass = 0; pass < 3; pass++) {
    const uint32_t *operands = a->operands;
    for (tb_instruction *op = a->instructions; op < a->instructions + a->count; operands += op++->count) {
      for (uint32_t i = 0; i < op->count; i++) op->near_wgmma |= a->lives[operands[i]].near_wgmma;
      bool copies = false;
      for (uint32_t i = op->results; i < op->count && op->is_copy; i++)
        copies |= a->lives[operands[i]].near_wgmma;
      for (uint32_t i = 0; i < op->results && copies && pass < 2; i++)
        a->lives[operands[i]].near_wgmma = true;
    }
  }
}

static void extend_lives(const allocator *a) {
  /* For each instruction: its basic block, and the extent of the overlapping loops that it lies in. */
  uint32_t *blocks = array_of(a, a->count, sizeof *blocks);
  uint32_t *starts = array_of(a, a->count, sizeof *starts), *ends = array_of(a, a->count, sizeof *ends);
  for (uint32_t pc = 0; pc < a->count; pc++) {
    const tb_instruction *op = &a->instructions[pc];
    if (op->control != TB_BRANCH && op->control != TB_CASE) continue;
    blocks[op->target] = 1;
    if (op->target <= pc) ends[op->target] = pc;
  }
  for (uint32_t pc = 0, start = 0, end = 0, block = 0; pc < a->count; pc++) {
    blocks[pc] = block += blocks[pc];
    if (pc > end) start = pc;
    end = TB_MAX(TB_MAX(end, ends[pc]), pc);
    starts[pc] = start;
    ends[start] = end;
  }
  for (uint32_t v = 0; v < a->decoder->virtuals.count; v++) {
    life *l = &a->lives[v];
    if (a->virtuals[v].is_preset || l->near_wgmma) {
      l->first = 0;
      l->last = a->count - 1;
    } else if (!l->starts_written || blocks[l->first] != blocks[l->last]) {
      l->first = starts[l->first];
      l->last = ends[starts[l->last]];
    }
  }
}

static uint32_t size_of(const allocator *a, uint32_t v) { return TB_MAX(a->virtuals[v].bytes / 4u, 1); }

/* Lanes on different paths may use one slot for different registers, which must then be laid out alike. */
static uint32_t class_of(const allocator *a, uint32_t v) { return a->virtuals[v].bytes ? size_of(a, v) : 0; }

/* Returns the number of slots. */
static uint32_t assign_slots(const allocator *a) {
  uint32_t *starting = array_of(a, a->count, sizeof *starting),
           *ending = array_of(a, a->count, sizeof *ending);
  for (uint32_t v = a->decoder->virtuals.count; v--;) {
    life *l = &a->lives[v];
    if (!l->is_used) continue;
    l->next_to_start = starting[l->first];
    l->next_to_end = ending[l->last];
    starting[l->first] = ending[l->last] = v + 1;
  }
  uint32_t slots = 0, freed[CLASSES] = {0};
  for (uint32_t pc = 0; pc < a->count; pc++) {
    for (uint32_t v = starting[pc]; v; v = a->lives[v - 1].next_to_start) {
      uint32_t *head = &freed[class_of(a, v - 1)];
      if (*head) {
        a->lives[v - 1].slot = a->lives[*head - 1].slot;
        *head = a->lives[*head - 1].next_free;
      } else {
        a->lives[v - 1].slot = slots;
        slots += size_of(a, v - 1);
      }
    }
    for (uint32_t v = ending[pc]; v; v = a->lives[v - 1].next_to_end) {
      uint32_t *head = &freed[class_of(a, v - 1)];
      a->lives[v - 1].next_free = *head;
      *head = v;
    }
  }
  return slots;
}

void tb_allocate_slots(tb_decoder *decoder, tb_code *code) {
  allocator a = {decoder,
                 decoder->instructions.items,
                 decoder->instructions.count,
                 decoder->operand_virtuals.items,
                 decoder->guard_virtuals.items,
                 decoder->virtuals.items,
                 NULL};
  a.lives = array_of(&a, decoder->virtuals.count, sizeof *a.lives);
  find_mentions(&a);
  find_wgmma_registers(&a);
  extend_lives(&a);
  const uint32_t slots = assign_slots(&a);
  if (slots > TB_MOST_SLOTS)
    tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED,
              "a kernel needs %u registers and constants at once, but the most is %d", slots, TB_MOST_SLOTS);
  code->slots = (uint32_t)tb_round_up(slots, 2) + TB_SCRATCH_SLOTS;

  tb_operand *operands = decoder->operands.items;
  for (uint32_t i = 0; i < decoder->operands.count; i++)
    operands[i].slot = (uint16_t)a.lives[a.operands[i]].slot;
  for (uint32_t pc = 0; pc < a.count; pc++)
    a.instructions[pc].guard.slot = (uint16_t)a.lives[a.guards[pc]].slot;
  tb_preset *presets = tb_arena_take(&decoder->module->arena, decoder->presets.count * sizeof *presets);
  for (uint32_t v = 0; v < decoder->virtuals.count; v++)
    if (a.virtuals[v].is_preset && a.lives[v].is_used)
      presets[code->preset_count++] =
          (tb_preset){a.virtuals[v].kind,
                      {.slot = (uint16_t)a.lives[v].slot, .bytes = a.virtuals[v].bytes},
                      a.virtuals[v].value};
  code->presets = presets;
}
