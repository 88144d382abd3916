/* The catalogue's kernels for one kind of problem. */
#ifndef TB_DISPATCH_MATCHES_H
#define TB_DISPATCH_MATCHES_H

#include "config/geometry.h"

typedef struct {
  tb_config config;
  tb_geometry geometry;
  unsigned presets; /* that it belongs to, as bits numbered by tilebed_tiling */
} tb_catalogue_entry;

/* Visits the kernels for `arch` that have the operation, types and layouts of `pattern`. */
void tb_catalogue_match(int arch, const tb_config *pattern,
                        void (*visit)(const tb_catalogue_entry *entry, void *context), void *context);

/* The same, from lists that it remembers: finding the kernels takes longer than choosing among them. Safe
 * from many threads, and allocates nothing. */
void tb_visit_matches(int arch, const tb_config *pattern,
                      void (*visit)(const tb_catalogue_entry *entry, void *context), void *context);

#endif
