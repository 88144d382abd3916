#include "simulator/machine/report.h"

#include "base/arithmetic.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const rule_words[] = {
    [TB_RULE_OUT_OF_RANGE] = "out-of-range",
    [TB_RULE_MISALIGNED] = "misaligned",
    [TB_RULE_READ_ONLY] = "read-only",
    [TB_RULE_BAD_OPERAND] = "bad-operand",
    [TB_RULE_UNWRITTEN] = "unwritten",
    [TB_RULE_RACE] = "race",
    [TB_RULE_GLOBAL_RACE] = "global-race",
    [TB_RULE_EARLY_REUSE] = "early-reuse",
    [TB_RULE_MISSING_WAIT] = "missing-wait",
    [TB_RULE_STORE_BEFORE_SYNC] = "store-before-sync",
    [TB_RULE_PROXY_FENCE] = "proxy-fence",
    [TB_RULE_WGMMA_FENCE] = "wgmma-fence",
    [TB_RULE_ACCUMULATOR_IN_FLIGHT] = "accumulator-in-flight",
    [TB_RULE_MBARRIER] = "mbarrier",
    [TB_RULE_REGISTER_BUDGET] = "register-budget",
    [TB_RULE_ABSENT_PEER] = "absent-peer",
    [TB_RULE_EXIT_IN_FLIGHT] = "exit-in-flight",
    [TB_RULE_OVERLAP] = "overlap",
    [TB_RULE_EARLY_TRIGGER] = "early-trigger",
    [TB_RULE_TENSOR_MEMORY] = "tensor-memory",
    [TB_RULE_DIVERGENCE] = "divergence",
    [TB_RULE_DEADLOCK] = "deadlock",
    [TB_RULE_TRAP] = "trap",
    [TB_RULE_LIMIT] = "limit",
};

enum { SHOWN_CALLERS = 3, SHOWN_CLUSTERS = 2 };

static void append(tb_phrase *phrase, const char *format, ...) TB_PRINTF(2, 3);
static void append(tb_phrase *phrase, const char *format, ...) {
  const size_t used = strlen(phrase->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
  va_end(arguments);
}

/* ---- Places ---- */

/* The toolkit's headers and our own isa/ only wrap instructions, so the line that calls them says more. */
static bool wraps_instructions(const char *file) {
  return strncmp(file, "isa/", 4) == 0 || strstr(file, "/isa/") || strstr(file, "/targets/") ||
         strstr(file, "/nvidia/") || (strstr(file, "/local/cuda") && strstr(file, "/include/")) ||
         strncmp(file, "/usr/include/", 13) == 0;
}

tb_phrase tb_describe_place(const tb_machine *machine, const tb_instruction *op) {
  const tb_location *all = machine->job.code->locations, *at = &all[op->location];
  tb_phrase phrase = {""};
  while (at->caller && (wraps_instructions(at->file) || !at->line)) at = &all[at->caller];
  if (!at->line) {
    append(&phrase, "PTX line %u", op->ptx_line);
    return phrase;
  }
  append(&phrase, "%s:%u", basename(at->file), at->line);
  int callers = 0;
  while (at->caller) {
    at = &all[at->caller];
    if (!at->line || (callers >= SHOWN_CALLERS && at->caller)) continue;
    append(&phrase, "%s%s:%u", callers++ ? ", " : " (from ", basename(at->file), at->line);
  }
  if (callers) append(&phrase, ")");
  return phrase;
}

const tb_instruction *tb_instruction_of(const tb_machine *machine, tb_stamp stamp) {
  return &machine->job.code->instructions[machine->job.code->sites[tb_stamp_site(stamp)]];
}

uint64_t tb_place_key(const tb_instruction *op) {
  return op->location ? op->location : 1u << 31 | op->ptx_line;
}

/* The opcode with those modifiers that tell one instruction from another: "cp.async.bulk", "st". */
static void append_name(tb_phrase *phrase, const tb_instruction *op) {
  static const char *const names[][2] = {{"ld.", "load"},
                                         {"st.", "store"},
                                         {"cp.async.bulk.tensor", "TMA copy"},
                                         {"cp.async.bulk", "bulk copy"},
                                         {"cp.reduce", "bulk reduction"},
                                         {"bar.sync", "barrier"},
                                         {"bar.warp", "__syncwarp"}};
  for (size_t i = 0; i < TB_COUNT(names); i++)
    if (strncmp(op->text, names[i][0], strlen(names[i][0])) == 0) {
      append(phrase, "%s", names[i][1]);
      return;
    }
  static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_:";
  size_t length = strspn(op->text, letters);
  const char *next = op->text + length;
  if (*next == '.' && strncmp(next, ".sync", 5) != 0 && strncmp(next, ".global", 7) != 0)
    length += 1 + strspn(next + 1, letters);
  append(phrase, "%.*s", (int)length, op->text);
}

/* ---- Agents ---- */

static void append_block(tb_phrase *phrase, const tb_machine *machine, uint32_t cluster, uint32_t rank) {
  uint32_t index[3];
  tb_block_index(machine, cluster, rank, index);
  if (machine->job.grid[1] == 1 && machine->job.grid[2] == 1)
    append(phrase, "block %u", index[0]);
  else
    append(phrase, "block (%u, %u, %u)", index[0], index[1], index[2]);
}

static void append_agent(tb_phrase *phrase, const tb_machine *machine, tb_deed deed) {
  const uint32_t agent = tb_stamp_agent(deed.stamp), warp = agent % machine->warp_count;
  append(phrase, "thread %u of ", warp % machine->warps_per_block * TB_LANES + tb_stamp_lane(deed.stamp));
  append_block(phrase, machine, deed.cluster, warp / machine->warps_per_block);
}

static tb_phrase describe_author(const tb_machine *machine, const tb_instruction *op, tb_deed deed) {
  tb_phrase phrase = tb_describe_place(machine, op);
  append(&phrase, ": ");
  append_agent(&phrase, machine, deed);
  return phrase;
}

tb_phrase tb_describe_author(const tb_machine *machine, tb_deed deed) {
  return describe_author(machine, tb_instruction_of(machine, deed.stamp), deed);
}

tb_phrase tb_describe_deed(const tb_machine *machine, tb_deed deed) {
  const tb_instruction *op = tb_instruction_of(machine, deed.stamp);
  tb_phrase phrase = {"the "};
  append_name(&phrase, op);
  if (tb_stamp_agent(deed.stamp) < tb_earlier_kernels_agent(machine)) {
    append(&phrase, " by ");
    append_agent(&phrase, machine, deed);
  }
  append(&phrase, " at %s", tb_describe_place(machine, op).text);
  return phrase;
}

/* ---- Endings ---- */

#define FORMAT_DETAILS(details, format)                     \
  char details[TB_MESSAGE_BYTES];                           \
  va_list arguments;                                        \
  va_start(arguments, format);                              \
  vsnprintf((details), sizeof(details), format, arguments); \
  va_end(arguments)

void tb_stop(tb_machine *machine, tb_rule rule, const char *format, ...) {
  FORMAT_DETAILS(details, format);
  tb_set_error("simulator: %s: %s", rule_words[rule], details);
  /* A race often shows first as something else, such as a deadlock. */
  const tb_origin *race = &machine->origins[TB_ORIGINS - 1];
  if (machine->race_origins && !machine->is_final)
    tb_set_error("%s\n  before that, and perhaps its cause: %s: %s", tilebed_last_error(),
                 rule_words[race->rule], race->text);
  tb_escape_with(&machine->escape, TILEBED_DEVICE_ERROR);
}

void tb_fault(tb_rule rule, const tb_warp *warp, uint32_t lane, const char *format, ...) {
  FORMAT_DETAILS(details, format);
  const tb_deed deed = tb_own_deed(warp, tb_stamp_now(warp, lane, TB_PLAIN));
  tb_stop(warp->machine, rule, "%s %s", describe_author(warp->machine, warp->op, deed).text, details);
}

void tb_fault_at(tb_rule rule, const tb_warp *warp, tb_stamp stamp, const char *format, ...) {
  FORMAT_DETAILS(details, format);
  tb_stop(warp->machine, rule, "%s %s", tb_describe_author(warp->machine, tb_own_deed(warp, stamp)).text,
          details);
}

void tb_lack(const tb_warp *warp, const char *what) {
  tb_escape_with(&warp->machine->escape,
                 TB_FAIL(TILEBED_UNSUPPORTED, "PTX line %u, from %s: the simulator lacks %s",
                         warp->op->ptx_line, tb_describe_place(warp->machine, warp->op).text, what));
}

static const tb_instruction *wait_of(const tb_warp *warp, uint32_t lane) {
  if (!(warp->live >> lane & 1)) return NULL;
  return &warp->machine->job.code
              ->instructions[(warp->parked >> lane & 1 ? warp->pcs : warp->last_pcs)[lane]];
}

static void describe_waits(const tb_machine *machine, const tb_block *block, tb_phrase *lines, size_t *count,
                           size_t most) {
  const uint32_t threads = machine->warps_per_block * TB_LANES;
  for (uint32_t first = 0, last; first < threads && *count < most; first = last + 1) {
    const tb_warp *warp = &block->warps[first / TB_LANES];
    const tb_instruction *op = wait_of(warp, first % TB_LANES);
    for (last = first; last + 1 < threads; last++)
      if (wait_of(&block->warps[(last + 1) / TB_LANES], (last + 1) % TB_LANES) != op) break;
    if (!op) continue;
    tb_phrase *line = &lines[(*count)++];
    *line = (tb_phrase){""};
    append(line, "threads %u to %u of ", first, last);
    append_block(line, machine, warp->cluster->index, block->rank);
    append(line, " wait at %s in ", tb_describe_place(machine, op).text);
    append_name(line, op);
    const tb_mbarrier *barrier = warp->awaited;
    if (barrier && strncmp(op->text, "mbarrier", 8) == 0)
      append(line,
             ", for phase %u of the mbarrier at shared offset %u, which lacks %d of %d arrivals and %d bytes",
             barrier->phase - barrier->first_phase, barrier->offset, barrier->missing_arrivals,
             barrier->arrivals, barrier->missing_bytes);
    if (barrier && strncmp(op->text, "mbarrier", 8) == 0 && barrier->phase >= warp->clock[barrier->agent] + 2)
      append(line, "; they may have missed their phase, since nothing holds the barrier back for them");
  }
}

void tb_report_deadlock(tb_machine *machine) {
  tb_phrase lines[24];
  size_t count = 0;
  int shown = 0;
  for (const tb_cluster *cluster = machine->resident; cluster && shown++ < SHOWN_CLUSTERS;
       cluster = cluster->next)
    for (uint32_t rank = 0; rank < machine->blocks_per_cluster; rank++)
      describe_waits(machine, &cluster->blocks[rank], lines, &count, TB_COUNT(lines));
  tb_set_error("no thread can go on");
  for (size_t i = 0; i < count; i++) tb_set_error("%s\n  %s", tilebed_last_error(), lines[i].text);
  tb_stop(machine, TB_RULE_DEADLOCK, "%s", tilebed_last_error());
}
