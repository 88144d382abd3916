/* The simulated GPU's state during a launch.
 *
 * A warp at a time is interpreted, all its lanes at once, until it has to wait (warp.h). Clusters run one
 * after another, and side by side only where they wait for each other (launch.c). Every access to memory
 * leaves a stamp in a shadow of it (shared.h, global.h), and vector clocks tell which stamps a warp is
 * ordered after (clock.h). So a race is found whether or not it changed the result. A value that comes from a
 * race, or from memory that nothing wrote, is undefined, and is an error once it is used (undefined.h).
 */
#ifndef TB_SIMULATOR_MACHINE_H
#define TB_SIMULATOR_MACHINE_H

#include "base/error.h"
#include "simulator/machine/arena.h"
#include "simulator/machine/code.h"

enum {
  TB_WARPGROUP_WARPS = 4,
  TB_MAX_WARPS = 32,      /* in a block */
  TB_MAX_CLUSTER = 16,    /* blocks */
  TB_NAMED_BARRIERS = 16, /* in a block */
  TB_MAX_MBARRIERS = 190, /* in a block; the simulator's limit, not the hardware's */
  TB_MAX_PARAMETER_BYTES = 32768,
  TB_WGMMA_GROUPS = 64, /* that a warp remembers */
  TB_POLLS = 4,         /* likewise */
  TB_ORIGINS = 256
};

typedef uint64_t tb_stamp; /* who made an access, when, how and where: see clock.h */
typedef uint32_t tb_clock; /* the first of an array: see clock.h */
typedef uint16_t tb_mark;  /* see undefined.h */
typedef struct tb_block tb_block;
typedef struct tb_cluster tb_cluster;
typedef struct tb_machine tb_machine;
typedef struct tb_regions tb_regions;

/* docs/simulator.md describes each. */
typedef enum {
  TB_RULE_OUT_OF_RANGE,
  TB_RULE_MISALIGNED,
  TB_RULE_READ_ONLY,
  TB_RULE_BAD_OPERAND,
  TB_RULE_UNWRITTEN,
  TB_RULE_RACE,
  TB_RULE_GLOBAL_RACE,
  TB_RULE_EARLY_REUSE,
  TB_RULE_MISSING_WAIT,
  TB_RULE_STORE_BEFORE_SYNC,
  TB_RULE_PROXY_FENCE,
  TB_RULE_WGMMA_FENCE,
  TB_RULE_ACCUMULATOR_IN_FLIGHT,
  TB_RULE_MBARRIER,
  TB_RULE_REGISTER_BUDGET,
  TB_RULE_ABSENT_PEER,
  TB_RULE_EXIT_IN_FLIGHT,
  TB_RULE_OVERLAP,
  TB_RULE_EARLY_TRIGGER,
  TB_RULE_TENSOR_MEMORY,
  TB_RULE_DIVERGENCE,
  TB_RULE_DEADLOCK,
  TB_RULE_TRAP,
  TB_RULE_LIMIT
} tb_rule;

/* A block's shared memory or tensor memory, with its shadow. */
typedef struct {
  const char *name;
  uint32_t bytes;
  uint8_t *data;
  uint8_t *origins;      /* of each byte, 0 where it is defined */
  tb_stamp *writes;      /* the last of each word */
  tb_stamp *byte_writes; /* for words that were written in parts; NULL until there is one */
  tb_stamp (*reads)[2];  /* of each word: the latest, and the latest before it by another agent */
  tb_block *block;
} tb_memory;

typedef struct {
  uint32_t offset;
  uint32_t agent;
  tb_block *block;
  tb_stamp initialised;
  bool is_fenced;                 /* its initialisation */
  int arrivals, missing_arrivals; /* in each phase; in this one */
  int missing_bytes;
  int copies_in_flight;
  uint32_t phase, first_phase; /* counts on when the barrier is initialised anew */
  tb_stamp last_arrival, last_copy;
  tb_clock *arrived, *completed; /* what arrivals have published so far; the same when a phase last ended */
} tb_mbarrier;

typedef struct {
  uint32_t arrived_warps, expected_warps; /* none are expected by a barrier of the whole block */
  uint32_t waiting;                       /* the set of warps */
  uint32_t threads, votes;                /* for bar.red */
  tb_clock *arrived;
} tb_barrier;

/* Asynchronous operations that each lane commits in groups and then waits for. */
typedef struct {
  tb_list pending;
  uint32_t groups[TB_LANES]; /* how many have been committed, which is the number of the open one */
} tb_async_groups;

struct tb_warp {
  char *registers;
  tb_mark (*marks)[TB_LANES]; /* for each slot; NULL until the warp meets an undefined value */
  const tb_instruction *op;   /* the latest that it began */
  tb_block *block;
  tb_cluster *cluster;
  tb_machine *machine;
  tb_clock *clock;
  uint32_t index, agent; /* in the block, and in the cluster */
  uint32_t time;

  /* Sets of lanes. Those that are live and none of the next three can run. */
  uint32_t live;
  uint32_t parked;    /* until others reach the same instruction */
  uint32_t asleep;    /* after an instruction, until another warp wakes them */
  uint32_t dozing;    /* after a poll, until the mbarrier's phase ends or nothing else can run */
  uint32_t repeating; /* they execute the same instruction again when they wake */
  uint32_t woken;     /* those that are doing so now */
  uint32_t carry;
  uint32_t pcs[TB_LANES];
  uint32_t last_pcs[TB_LANES]; /* of lanes that wait: where they began to */

  /* Lanes whose path was chosen by an undefined value, as far as `shade_end`. */
  uint32_t shaded, shade_end;
  uint8_t shade_origin;

  uint8_t *local, *local_origins;
  const tb_mbarrier *awaited;
  struct {
    uint64_t address, value;
  } polls[TB_POLLS];
  const struct tb_release *last_release; /* see flags.c */

  tb_async_groups copies, bulk_stores, tensor_loads, tensor_stores;
  tb_list global_stores; /* what bulk_stores may still be writing: see copy.c */
  bool at_cluster_barrier;
  uint32_t cluster_phase;
  uint32_t register_count;
  struct {
    uint32_t *users; /* for each slot: see wgmma.c */
    uint32_t issued, finished, groups, group_ends[TB_WGMMA_GROUPS];
    uint32_t settled; /* how many had been issued at the latest commit or wait */
    uint16_t last_site;
    bool fenced, waiting;
  } tensor;
};

struct tb_block {
  tb_memory shared;
  tb_warp *warps;
  uint32_t rank, index[3];
  uint32_t live_warps;
  int free_registers;
  tb_clock *departed; /* what its exited threads did and were ordered after */
  tb_barrier barriers[TB_NAMED_BARRIERS];
  tb_mbarrier *mbarriers[TB_MAX_MBARRIERS];
  uint32_t mbarrier_count;
  tb_stamp *visits;           /* the latest access by each warp of another block, or by a copy to one */
  tb_memory tensor_memory;    /* empty until it is first allocated */
  uint32_t allocated_columns; /* of it, as a set of groups of 32 */
  uint32_t promised_columns;  /* those of them that its pair's other block took, and it has yet to ask for */
  bool may_not_allocate;
};

/* Bytes that an mbarrier is still to be credited with. */
typedef struct {
  tb_mbarrier *barrier;
  uint32_t bytes;
} tb_transfer;

struct tb_cluster {
  tb_arena arena;
  tb_cluster *next;
  uint32_t index;
  tb_warp *warps;
  tb_block *blocks;
  uint32_t live_warps;
  uint32_t agents; /* that its clocks have in use */

  uint32_t barrier_phase;
  tb_clock *barrier_arrived, *barrier_completed;
  /* What fences have made visible: to the async proxy; the same for cp.async alone; and to other blocks. */
  tb_clock *proxied, *proxied_copies, *fenced;
  bool has_fenced;
  const struct tb_acquisition *acquired; /* see flags.c */

  tb_list transfers;
  uint32_t finished_transfers;
};

/* What to run, already checked. */
typedef struct {
  const tb_code *code;
  uint32_t grid[3], block[3], cluster[3];
  uint32_t dynamic_shared_bytes;
  const void *parameters;
  uint32_t parameter_bytes;
  int multiprocessors;
  bool programmatic, cooperative;
  bool strict; /* the kernel is one of ours, and keeps rules that other kernels need not */
  uint64_t workspace, workspace_bytes; /* where it may leave undefined values for a later kernel to drop */
  uint64_t seed;
  uint64_t patience; /* instructions that may pass with no progress */
  tb_regions *regions;
} tb_grid_job;

/* Why a value is undefined. */
typedef struct {
  tb_rule rule;
  char text[1536];
} tb_origin;

/* What a launch has done to global memory: see global.c. */
typedef struct {
  tb_arena arena;
  tb_map pages;
  struct tb_page *newest;
} tb_global_shadow;

struct tb_machine {
  _Alignas(128) uint8_t parameters[TB_MAX_PARAMETER_BYTES];
  _Alignas(8) uint32_t grid_barrier[2]; /* where cooperative groups count the blocks that have arrived */
  tb_escape escape;
  tb_grid_job job;
  uint32_t warps_per_block, blocks_per_cluster, warp_count, cluster_count;
  uint32_t clock_warps, clock_agents; /* the room that a clock has for each */
  bool early;                         /* bulk copies complete when issued, not when nothing else can run */
  uint64_t random;

  tb_cluster *resident, *spare;
  uint32_t first_cluster, end_cluster; /* those that have not started */
  bool backwards;
  uint64_t instructions; /* executed by warps */
  uint64_t progress;     /* the same, when a warp last exited or wrote to a new global address */
  uint64_t events;       /* counts whatever a waiting thread could be waiting for */
  bool polled;           /* a thread has begun to wait for a flag */

  tb_global_shadow global, earlier; /* of this launch, and of those that it may overlap */
  bool triggered_early;             /* it let its dependents start before its own wait */
  struct tb_page *recent_pages[512];
  tb_map flags;
  uint32_t searches, released_words;

  tb_origin origins[TB_ORIGINS];
  tb_map origin_numbers;
  uint32_t unwritten_origins, race_origins;
  uint64_t undefined_stores;
  /* Reads that a later write raced with. They count only if their values were used, which a second run finds
   * out. */
  tb_arena suspects_arena;
  tb_map suspects;
  bool replaying, is_final;

  struct tb_mma_operands *operands;
  tb_arena lasting_arena;
};

/* NULL if there is no memory. A machine keeps its buffers from one job to the next. */
tb_machine *tb_machine_create(void);
void tb_machine_destroy(tb_machine *machine);
tilebed_status tb_machine_run(tb_machine *machine, const tb_grid_job *job);

/* The coordinates of a block of the launch. */
void tb_block_index(const tb_machine *machine, uint32_t cluster, uint32_t rank, uint32_t index[3]);
/* Takes a cluster that has not started out of the launch. False if there is none. */
bool tb_claim_cluster(tb_machine *machine, uint32_t *cluster);

/* A seeded number below `limit`. */
static inline uint32_t tb_draw(tb_machine *machine, uint32_t limit) {
  machine->random = machine->random * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)((machine->random >> 32) * limit >> 32);
}

static inline uint32_t tb_first_lane(uint32_t lanes) { return (uint32_t)__builtin_ctz(lanes); }

#define TB_EACH_LANE(lane, lanes) \
  for (uint32_t rest_ = (lanes), lane; rest_ && ((lane) = tb_first_lane(rest_), true); rest_ &= rest_ - 1)
#define TB_ALL_LANES(lane) for (uint32_t lane = 0; (lane) < TB_LANES; (lane)++)

#endif
