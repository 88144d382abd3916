/* The cost model of the dynamic families. `tilebed-fit` fits its constants: see docs/cost-model.md. */
#ifndef TB_FAMILIES_SM90_DYNAMIC_COST_H
#define TB_FAMILIES_SM90_DYNAMIC_COST_H

#include "plan/plan.h"

/* clang-format off */
/* Each is in clocks of the device's peak rate, unless it says otherwise. */
#define TB_DYNAMIC_CONSTANTS(f) \
  f(launch)             /* from the previous kernel's end to the first wgmma, and from the last store on */ \
  f(cluster_launch)     /* more of that for each block of a cluster */ \
  f(overlapped_launch)  /* the part of it that is left where the next launch has room to start beside this one */ \
  f(arithmetic)         /* for each clock of the tensor cores' peak rate */ \
  f(shared_memory)      /* for each 128 bytes that wgmma reads or TMA writes */ \
  f(crowding)           /* the chance that two blocks of a cluster launch share a multiprocessor while another is idle */ \
  f(box)                /* for the producer to start one TMA load */ \
  f(latency)            /* of a load, which the stages in flight hide */ \
  f(peer_latency)       /* more of that for each block that must release the stage */ \
  f(own_bandwidth)      /* bytes a clock that one multiprocessor takes in */ \
  f(request_bandwidth)  /* bytes a clock that one multiprocessor's TMA asks of L2 */ \
  f(l2_bandwidth)       /* bytes a clock that L2 delivers, for each multiprocessor of the device */ \
  f(multicast_traffic)  /* the part of a multicast load's cost in L2 that its receivers do not share */ \
  f(merged_traffic)     /* the part of any other load's cost that neighbouring blocks, which need the same tile, do not share */ \
  f(straddled_traffic)  /* more traffic, as a part, where the stored rows of a box start inside cache lines */ \
  f(straddled_requests) /* and more requests */ \
  f(split_sector_reads) /* and more again where they start inside 32-byte sectors */ \
  f(traffic_power)      /* the part of L2's time that adds to the rest: its power lowers the clock */ \
  f(memory_rate)        /* the part of the memory's peak rate that reads get */ \
  f(rereads)            /* the part of what a later wave needs again that L2 has lost */ \
  f(second_reads)       /* more traffic from memory, as a part, for an operand that several clusters read */ \
  f(split_block)        /* of a cluster split-K, for each split */ \
  f(contention)         /* the part of the shorter of work and memory time that adds to the longer */ \
  f(straddled_reads)    /* more traffic from memory, as a part, where an MN-major tile starts inside a cache line */ \
  f(write_rate)         /* and writes */ \
  f(split_sector_writes) /* more traffic, as a part, where a tile's stored rows end inside 32-byte sectors */ \
  f(split_line_writes)  /* and where they end inside cache lines */ \
  f(own_memory_rate)    /* bytes a clock that one block can draw from memory */ \
  f(epilogue)           /* of a tile's own */ \
  f(epilogue_element)   /* for each element of the tile */ \
  f(exposed_epilogue)   /* the part of it that the next tile's loads do not hide */ \
  f(lone_epilogue)      /* how much longer its elements take where one consumer has them all */ \
  f(unaligned_element)  /* more for each element of a D that has no tensor map */ \
  f(split_element)      /* and for each element of the tile */ \
  f(repack)             /* of that launch */ \
  f(repack_traffic)     /* times that a repacked operand crosses the memory bus */
/* clang-format on */

#define TB_DECLARE_CONSTANT(name) double name;
typedef struct {
  TB_DYNAMIC_CONSTANTS(TB_DECLARE_CONSTANT)
} tb_dynamic_constants;

extern const tb_dynamic_constants tb_dynamic_fitted;

double tb_dynamic_model_us(const tb_launch_plan *plan, const tb_device_info *device,
                           const tb_dynamic_constants *k);

#endif
