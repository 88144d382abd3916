/* The file that nvcc is given for `--cuda`: it includes the user's, and declares a subject for `--call`. */
#ifndef TB_CUDA_GLUE_H
#define TB_CUDA_GLUE_H

#include "base/types.h"

#include <stdio.h>

/* `path` is absolute, and `call` may be NULL. */
tilebed_status tb_write_glue(FILE *out, const char *path, const char *call, tb_types types);

/* The type that a call's operands of this type point to: "__half". */
const char *tb_cuda_type_name(tilebed_type type);

#endif
