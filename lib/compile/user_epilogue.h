/* Compiles a caller's own epilogue into a kernel: see tilebed_epilogue. */
#ifndef TB_COMPILE_USER_EPILOGUE_H
#define TB_COMPILE_USER_EPILOGUE_H

#include "compile/program.h"

#include <tilebed/tilebed.h>

/* A file of this name is compiled ahead of the program's defines and sources. */
#define TB_USER_EPILOGUE_FILE "user_epilogue.h"

/* Defines USER_EPILOGUE, and adds to a copy of the program's overlay a file that defines this function:
 *
 *     scalar user_epilogue(scalar x, long long row, long long column, long long batch, const void *data)
 *
 * `scalar` is f32, f64 or s32. Free `*memory` once done with the program. */
tilebed_status tb_program_add_epilogue(tb_program *program, const char *source, tilebed_type scalar,
                                       void **memory);

/* If the first error in NVRTC's log is in the caller's source, cuts the log where it turns to our sources,
 * and returns it from that error on. Otherwise NULL. */
const char *tb_epilogue_error_in(char *log);

#endif
