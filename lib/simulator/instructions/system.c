/* trap and nanosleep, and the external functions behind printf and assert. */
#include "simulator/instructions/access.h"

#include "base/arithmetic.h"

#include <stdio.h>

static void trap(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  tb_fault(TB_RULE_TRAP, warp, tb_first_lane(lanes), "executes trap");
}

static void decode_trap(tb_decoder *decoder, tb_instruction *op) {
  (void)decoder;
  op->flow = TB_ACTS;
  op->run = trap;
}

/* A loop that sleeps also polls, and that lets others run. */
static void sleep_briefly(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)warp, (void)op, (void)lanes;
}

static void decode_nanosleep(tb_decoder *decoder, tb_instruction *op) {
  tb_take_input(decoder, tb_take_type(decoder));
  op->flow = TB_ACTS;
  op->run = sleep_briefly;
}

/* ---- Functions ---- */

static uint64_t read_number(tb_warp *warp, uint32_t lane, tb_state_space space, uint64_t address,
                            uint32_t bytes) {
  tb_warp_access access = {.bytes = bytes};
  access.addresses[lane] = address;
  tb_load_lanes(tb_actor_now(warp, lane, TB_PLAIN), space, 1u << lane, &access);
  uint64_t value = 0;
  memcpy(&value, access.data + lane * bytes, bytes);
  return value;
}

static uint64_t argument(tb_warp *warp, uint32_t lane, uint32_t index, uint32_t bytes) {
  return read_number(warp, lane, TB_LOCAL, tb_value(warp, warp->op->operands[index], lane), bytes);
}

typedef struct {
  char text[1024];
} string;

static string read_string(tb_warp *warp, uint32_t lane, uint64_t address) {
  string s = {""};
  for (size_t i = 0; address && i + 1 < sizeof s.text &&
                     (s.text[i] = (char)read_number(warp, lane, TB_GENERIC, address + i, 1));)
    i++;
  return s;
}

static uint64_t next_value(tb_warp *warp, uint32_t lane, uint64_t *values, uint32_t bytes) {
  *values = (*values + 2 * bytes - 1) & -(uint64_t)bytes;
  return read_number(warp, lane, TB_GENERIC, *values - bytes, bytes);
}

/* Prints the conversion that starts at `format`, and returns what follows. The host's printf sees only flags,
 * widths of three digits, and a conversion that matches its argument. */
static const char *print_conversion(tb_warp *warp, uint32_t lane, const char *format, uint64_t *values) {
  const size_t flags = strspn(format + 1, "-+ #0"), width = strspn(format + 1 + flags, "0123456789");
  const char *rest = format + 1 + flags + width;
  const size_t precision = *rest == '.' ? 1 + strspn(rest + 1, "0123456789") : 0;
  rest += precision;
  const uint32_t bytes = *rest == 'l' || *rest == 'z' ? 8 : 4;
  rest += strspn(rest, "hlz");
  const char conversion = *rest;
  if (flags > 5 || width > 3 || precision > 4 || !conversion || !strchr("diouxXcpeEfFgGaAs", conversion)) {
    putchar('%');
    return format + 1 + (format[1] == '%');
  }
  char own[24];
  snprintf(own, sizeof own, "%.*s%s%c", (int)(1 + flags + width + precision), format,
           strchr("diouxX", conversion) ? "ll" : "", conversion);
  const uint64_t value = next_value(warp, lane, values, strchr("diouxXc", conversion) ? bytes : 8);
  double real;
  memcpy(&real, &value, sizeof real);
  if (conversion == 's')
    printf(own, read_string(warp, lane, value).text);
  else if (conversion == 'c')
    printf(own, (int)value);
  else if (conversion == 'p')
    printf(own, (void *)(uintptr_t)value);
  else if (strchr("diouxX", conversion))
    printf(own, (long long)tb_extend(value, 8 * (int)bytes, conversion == 'd' || conversion == 'i'));
  else
    printf(own, real);
  return rest + 1;
}

/* The result is left as it was. A second run of the launch has nothing new to say. */
static void print(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  TB_EACH_LANE(lane, warp->machine->replaying ? 0 : lanes) {
    const string format = read_string(warp, lane, argument(warp, lane, 1, 8));
    uint64_t values = argument(warp, lane, 2, 8);
    for (const char *at = format.text; *at;)
      if (*at == '%')
        at = print_conversion(warp, lane, at, &values);
      else
        putchar(*at++);
  }
}

static void fail_assertion(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  const uint32_t lane = tb_first_lane(lanes);
  tb_fault(TB_RULE_TRAP, warp, lane, "fails the assertion `%s` at %s:%u",
           read_string(warp, lane, argument(warp, lane, 0, 8)).text,
           read_string(warp, lane, argument(warp, lane, 1, 8)).text, (uint32_t)argument(warp, lane, 2, 4));
}

static void decode_function(tb_decoder *decoder, tb_instruction *op) {
  (void)decoder;
  op->flow = TB_ACTS;
  op->run = op->count == 3 ? print : fail_assertion;
}

const tb_opcode tb_system_opcodes[] = {{"trap", decode_trap, 0, 0},
                                       {"brkpt", decode_trap, 0, 0},
                                       {"nanosleep", decode_nanosleep, 0, 0},
                                       {"vprintf", decode_function, 3, -1},
                                       {"__assertfail", decode_function, 5, -1},
                                       {0}};
