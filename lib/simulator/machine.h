/* The simulated GPU's state while it runs one cluster of blocks.
 *
 * Every GPU thread is a fiber, which runs until it has to wait for others (scheduler.h). What threads do to
 * shared memory is stamped into a shadow of it (shared.h), and vector clocks tell which stamps a thread is
 * ordered after (clock.h). So a race is found whether or not it changed the result. One more fiber, the
 * driver, starts the clusters and acts when no thread can run.
 */
#ifndef TB_SIMULATOR_MACHINE_H
#define TB_SIMULATOR_MACHINE_H

#include "device/device.h"
#include "kernels/isa/cpu/calls.h"
#include "simulator/fiber.h"
#include "simulator/queue.h"

enum {
  TB_LANES = 32,
  TB_WARPGROUP_WARPS = 4,
  TB_WARPGROUP_THREADS = TB_WARPGROUP_WARPS * TB_LANES,
  TB_MAX_WARPS = 32,        /* in a block */
  TB_MAX_CLUSTER = 16,      /* blocks */
  TB_NAMED_BARRIERS = 16,   /* in a block */
  TB_MAX_MBARRIERS = 128,   /* in a block; the simulator's limit, not the hardware's */
  TB_MAX_ACCUMULATORS = 32, /* arrays that one warpgroup has in flight; likewise */
  TB_REMEMBERED_FENCES = 32
};

typedef uint64_t tb_stamp; /* who made an access, when, how and where: see clock.h */
typedef struct tb_clock tb_clock;
typedef struct tb_cell tb_cell;
typedef struct tb_collective tb_collective;
typedef struct tb_operands tb_operands;
typedef struct tb_regions tb_regions;
typedef struct tb_warp tb_warp;
typedef struct tb_block tb_block;

typedef struct {
  uint32_t address;
  int agent;
  tb_stamp initialised;
  bool fenced;                    /* its initialisation has been */
  int arrivals, missing_arrivals; /* in each phase; in this one */
  int missing_bytes;
  int copies_in_flight;
  uint32_t phase;
  tb_stamp last_arrival, last_copy;
  tb_clock *arrived, *completed;  /* what arrivals have published so far; the same when a phase last ended */
  uint32_t waiting[TB_MAX_WARPS]; /* the lanes of each warp */
} tb_mbarrier;

typedef struct {
  tb_warp *warp;
  tb_block *block;
  tb_clock *clock;
  const char *site; /* of its latest instruction */
  int agent;        /* its index in the cluster */
  uint32_t time;
  struct {
    void *out;
    const void *a, *b;
    uint32_t address;
    int lane;
  } offer; /* its operands of the collective that it waits in */
  tb_fiber fiber;

  bool after_earlier_kernels;
  bool wgmma_fenced;
  uint32_t products, product_groups; /* wgmmas issued, and groups of them committed */
  tb_queue copies, stores;           /* cp.async and tensor stores */
  const tb_mbarrier *awaited;
  uint32_t fenced_serial;                             /* of its clock at the latest proxy fence */
  uint32_t fences, fence_times[TB_REMEMBERED_FENCES]; /* proxy fences: how many, and the latest in a ring */
} tb_thread;

/* An instruction that several threads execute together, as the first to arrive gave it. */
typedef struct {
  const tb_collective *collective;
  const char *site;
  uint64_t uniform; /* the operands that all must agree on */
} tb_meeting;

/* An accumulator array that wgmmas have taken over from the threads. */
typedef struct {
  const tb_instruction *instruction; /* NULL when the entry is free */
  ptrdiff_t place;                   /* on each thread's stack */
  uint32_t last_product;
  uint32_t *sums;
} tb_accumulator;

typedef struct {
  tb_warp *warps;
  tb_meeting meeting;
  int arrived_warps;
  int registers, wanted_registers; /* for each thread */
  tb_queue products;               /* wgmmas; `head` counts those that a wait has covered */
  tb_accumulator accumulators[TB_MAX_ACCUMULATORS];
} tb_warpgroup;

typedef struct {
  int arrived_warps, expected_warps;
  tb_clock *arrived;
} tb_barrier;

struct tb_warp {
  tb_thread *lanes;
  uint32_t live, runnable, arrived; /* sets of lanes */
  tb_meeting meeting;
  tb_warpgroup *warpgroup;
  const tb_barrier *barrier; /* where it waits */
  int index;                 /* in the block */
  int tensor_agent;
};

struct tb_block {
  uint8_t *shared;
  tb_cell *cells;
  tb_stamp *pieces;
  size_t cell_capacity;
  uint32_t shared_bytes;
  int index, rank;
  int live_warps, free_registers;
  int mbarrier_count;
  tb_clock *departed; /* what its exited threads were ordered after */
  tb_barrier barriers[TB_NAMED_BARRIERS];
  tb_warp *warps;
  tb_warpgroup warpgroups[TB_MAX_WARPS / TB_WARPGROUP_WARPS];
  tb_mbarrier mbarriers[TB_MAX_MBARRIERS];
  tb_stamp visits[TB_MAX_CLUSTER * TB_MAX_WARPS]; /* the latest access by each warp of another block */
};

typedef struct {
  tb_clock *all, *free;
  int agents, capacity;
  uint32_t serial;
  uint32_t joined[2]; /* the serials of the last two clocks that were joined, */
  tb_clock *join;     /* and the result, which a warp's other lanes will want too */
} tb_clocks;

/* What to run, already checked. */
typedef struct {
  const tb_entry *entry;
  tb_block_shape shape;
  int blocks, cluster;
  bool overlap;
  const void *parameters;
  uint64_t seed;
  tb_regions *regions;
} tb_job;

typedef struct {
  tb_thread *running;
  tb_job job;
  bool early; /* asynchronous operations take effect when issued, not when waited for */
  uint64_t random;
  int first_lane;
  bool lanes_descend;

  tb_thread *threads;
  int thread_count, thread_capacity;
  tb_warp warps[TB_MAX_CLUSTER * TB_MAX_WARPS];
  int warp_count, warps_per_block, live_warps;
  tb_block *blocks[TB_MAX_CLUSTER];
  tb_barrier cluster_barrier;
  bool cluster_started; /* a cluster_sync has completed */
  tb_queue loads;       /* tensor loads */
  tb_clocks clocks;
  tb_operands *operands;

  tb_fiber host, driver;
  tilebed_status status;
} tb_machine;

/* The machine that this host thread is running. */
extern _Thread_local tb_machine *tb_gpu;

/* How a twin starts: the calling thread, now known to be at `site`. */
static inline tb_thread *tb_thread_at(const char *site) {
  tb_thread *thread = tb_gpu->running;
  thread->site = site;
  return thread;
}

static inline int tb_lane(const tb_thread *thread) { return thread->agent & (TB_LANES - 1); }

/* NULL if there is no memory. A machine keeps its fibers and buffers from one job to the next. */
tb_machine *tb_machine_create(void);
void tb_machine_destroy(tb_machine *machine);
tilebed_status tb_machine_run(tb_machine *machine, const tb_job *job);

#endif
