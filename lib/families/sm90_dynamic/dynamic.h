/* The families of the options `dynamic` and `dynamic_pingpong`: see kernels/sm90_dynamic/gemm.c. Names that
 * differ only in the tile's n, the cluster and the stages share one program. */
#ifndef TB_FAMILIES_SM90_DYNAMIC_DYNAMIC_H
#define TB_FAMILIES_SM90_DYNAMIC_DYNAMIC_H

#include "plan/block.h"
#include "plan/launch_list.h"

#include "kernels/sm90_dynamic/parameters.h"

extern const tb_family tb_sm90_dynamic, tb_sm90_dynamic_pingpong;

/* What is compiled in, besides types and layouts. */
typedef struct {
  int tile_m, warp_m, consumers;
  bool pingpong;
  bool splits_k; /* in a cluster or by stream-K, which takes registers that the larger tiles lack */
  int widest;    /* tile, for which the consumers have registers */
  int producer_registers, consumer_registers;
} tb_dynamic_variant;

/* NULL if there is none of the configuration's height. */
const tb_dynamic_variant *tb_dynamic_variant_of(const tb_config *config);
tilebed_status tb_dynamic_complete(tb_config *config);
tb_geometry tb_dynamic_geometry(const tb_config *config);
/* Of partial sums, that a cluster split-K keeps in shared memory. */
int tb_dynamic_partial_bytes(const tb_config *config);
/* Whether clusters that follow each other lie side by side along n. They then need the same tile of the
 * operand that a cluster reads more of, and L2 merges their reads. */
bool tb_dynamic_rasters_along_n(const tb_config *config);
/* Whether D gets a tensor map. */
bool tb_dynamic_maps_output(const tb_problem_key *key);
/* Fills in the stages, and where everything lies in shared memory. */
void tb_dynamic_lay_out(const tb_launch_plan *plan, dynamic_parameters *p);

void tb_dynamic_adapt(const tb_config *config, const tb_problem_key *key, const tb_device_info *device,
                      void (*visit)(const tb_config *config, void *context), void *context);
tilebed_status tb_dynamic_lower(const tb_binding *binding, tb_launch_list *list);
void tb_dynamic_describe(const tb_launch_plan *plan, tb_block *block);

#endif
