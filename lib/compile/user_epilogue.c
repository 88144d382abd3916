#include "compile/user_epilogue.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The #line makes the compiler's messages count the caller's lines. */
static const char opening[] =
    "DEVICE scalar user_epilogue(scalar x, long long row, long long column, long long "
    "batch, const void *data) {\n#line 1 \"epilogue\"\n",
                  closing[] = "\n}\n", byte_order_mark[] = "\xef\xbb\xbf";

tilebed_status tb_program_add_epilogue(tb_program *program, const char *source, void **memory) {
  if (strncmp(source, byte_order_mark, 3) == 0) source += 3;
  const size_t count = program->overlay.count + 1, bytes = sizeof opening + strlen(source) + sizeof closing;
  tb_source *files = *memory = malloc(count * sizeof *files + bytes);
  if (!files) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for the epilogue's source");
  char *text = (char *)(files + count);
  snprintf(text, bytes, "%s%s%s", opening, source, closing);
  files[0] = (tb_source){"user_epilogue.h", text};
  for (size_t i = 1; i < count; i++) files[i] = program->overlay.files[i - 1];
  program->overlay = (tb_sources){files, count};
  tb_program_define_number(program, "USER_EPILOGUE", 1);
  return TILEBED_OK;
}
