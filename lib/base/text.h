/* Building text in a buffer of fixed size. */
#ifndef TB_BASE_TEXT_H
#define TB_BASE_TEXT_H

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Adds to the string in `text`, and cuts off what does not fit in its `bytes`. */
static inline TB_PRINTF(3, 4) void tb_append(char *text, size_t bytes, const char *format, ...) {
  const size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, bytes - used, format, arguments);
  va_end(arguments);
}

#endif
