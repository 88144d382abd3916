/* Compiles a case with NVRTC, and judges what the assembler said. Code that does not compile gives
 * TILEBED_COMPILE_ERROR; code that compiles badly gives a `fault`. */
#ifndef TB_TESTBED_WORKER_COMPILATION_H
#define TB_TESTBED_WORKER_COMPILATION_H

#include "testbed/worker/protocol.h"

/* TILEBED_UNSUPPORTED if `arch` lacks the case's instructions, or NVRTC lacks `arch`. */
tilebed_status tb_compile_case_for(const char *name, int arch, tb_compilation *compilation);
/* For a GPU's architecture. On the simulator, for the case's own, or else the oldest that NVRTC has. */
tilebed_status tb_compile_case_on(const char *name, const tb_device_info *device,
                                  tb_compilation *compilation);

#endif
