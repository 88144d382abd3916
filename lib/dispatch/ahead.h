/* Compiling ahead. A program that waits for the compiler twice with the same kind of problem is going through
 * shapes. So from the second time on, the other cores compile what further shapes are likely to need. A lone
 * call pays nothing for this.
 */
#ifndef TB_DISPATCH_AHEAD_H
#define TB_DISPATCH_AHEAD_H

#include "device/program_set.h"

/* A call whose kernel is not loaded yet. */
typedef struct {
  int64_t m, n, k;
  bool sweeps_m;  /* otherwise it is n that changes from call to call */
  tb_digest kind; /* of its types, layouts and epilogue */
  /* Adds the programs that such a call would need in this shape. */
  tilebed_status (*gather)(const void *context, int64_t m, int64_t n, int64_t k, tb_program_set *set);
  const void *context;
} tb_first_call;

/* `programs` has the call's own, and is freed. Failures are left for the load that needs the kernel to
 * report. */
void tb_compile_ahead(tilebed_handle *handle, tb_device *device, const tb_first_call *call,
                      tb_program_set *programs);

#endif
