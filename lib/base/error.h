/* Failures: a status for the program, and a message for the person, kept per thread. */
#ifndef TB_BASE_ERROR_H
#define TB_BASE_ERROR_H

#include <tilebed/tilebed.h>

#define TB_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { TB_MESSAGE_BYTES = 4096 };

/* Sets what tilebed_last_error returns, which may itself be one of the arguments. */
void tb_set_error(const char *format, ...) TB_PRINTF(1, 2);

/* `return TB_FAIL(status, format, ...)`. A macro, so that analysers see which status comes back. */
#define TB_FAIL(status, ...) (tb_set_error(__VA_ARGS__), (tilebed_status)(status))

/* Refuses an argument, with this message, unless the condition holds. */
#define TB_REQUIRE(condition, ...)                                           \
  do {                                                                       \
    if (!(condition)) return TB_FAIL(TILEBED_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

/* The same for a field of an enum type, whose values run from 0 to `last`. */
#define TB_REQUIRE_ENUM(problem, field, last)                \
  TB_REQUIRE((unsigned)(problem)->field <= (unsigned)(last), \
             #field " is %d, but must be a value from 0 to %d", (int)(problem)->field, (int)(last))

/* Passes a failure on to the caller. */
#define TB_TRY(call)                         \
  do {                                       \
    const tilebed_status tried_ = (call);    \
    if (tried_ != TILEBED_OK) return tried_; \
  } while (0)

#endif
