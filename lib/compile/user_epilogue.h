/* Compiles a caller's own epilogue into a kernel: see tilebed_epilogue. */
#ifndef TB_COMPILE_USER_EPILOGUE_H
#define TB_COMPILE_USER_EPILOGUE_H

#include "compile/program.h"

#include <tilebed/tilebed.h>

/* Adds a define, and a file to a copy of the program's overlay. Free `*memory` once done with the program. */
tilebed_status tb_program_add_epilogue(tb_program *program, const char *source, void **memory);

#endif
