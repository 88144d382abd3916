/* The kernels that the dispatcher chooses among: the ones that the library ships. */
#ifndef TB_DISPATCH_CATALOGUE_H
#define TB_DISPATCH_CATALOGUE_H

#include "config/config.h"

typedef enum {
  TB_CATALOGUE_ALL,  /* every tile in every combination of types and layouts: thousands */
  TB_CATALOGUE_COVER /* every tile for every input type, with one of its outputs and layouts */
} tb_catalogue_extent;

/* Visits the kernels for a device of architecture `arch`, or with 0 for any device, each once. */
void tb_catalogue_visit(int arch, tb_catalogue_extent extent, void (*visit)(const char *name, void *context),
                        void *context);
bool tb_catalogue_contains(const tb_config *config);

/* Visits the choices that the dispatcher weighs for a valid problem, cheapest estimate first. */
void tb_catalogue_candidates(tilebed_handle *handle, const tilebed_problem *problem,
                             void (*visit)(const tilebed_choice *choice, double estimated_us, void *context),
                             void *context);

#endif
