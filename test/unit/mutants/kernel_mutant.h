/* Mutants of the real kernels. Each changes one piece of source text, and names the simulator's rule or the
 * testbed's check that must reject it in a sweep at the default level and seed. */
#ifndef TB_UNIT_MUTANTS_KERNEL_MUTANT_H
#define TB_UNIT_MUTANTS_KERNEL_MUTANT_H

#include <stddef.h>

typedef struct {
  const char *name;
  const char *rejected_by; /* "simulator: RULE", or a check's name */
  const char *kernel;
  const char *file;
  const char *original, *changed; /* the original text must occur exactly once, white space aside */
} tb_kernel_mutant;

/* Makes each a test of the suite KernelMutant. Call it from a TEST_GENERATOR. */
void tb_register_kernel_mutants(const tb_kernel_mutant *mutants, size_t count);

#endif
