/* The life of one cluster. */
#ifndef TB_SIMULATOR_CLUSTER_H
#define TB_SIMULATOR_CLUSTER_H

#include "simulator/machine/machine.h"

/* `cluster` keeps only its arena from an earlier life. */
void tb_cluster_start(tb_machine *machine, tb_cluster *cluster, uint32_t index);
/* Wakes its dozing lanes, and runs its warps, in an order drawn from the seed, until none can go on. Warps
 * thus drift as far apart as the kernel's synchronisation lets them. */
void tb_cluster_run(tb_machine *machine, tb_cluster *cluster);

#endif
