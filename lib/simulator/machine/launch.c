/* The life of a launch. A cluster runs to its end before the next starts, unless it waits for a flag: then
 * more clusters start, and all take turns. */
#include "simulator/machine/machine.h"

#include "base/arithmetic.h"
#include "simulator/machine/cluster.h"
#include "simulator/machine/global.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

/* A deadlock is this many rounds in which every lane has been woken to no effect. A loop that reads one flag
 * again and again may yet be getting somewhere, so it is given longer than a wait for an mbarrier. */
enum { IDLE_ROUNDS = 64, IDLE_POLLING_ROUNDS = 20000 };
enum { MOST_RESIDENT_BLOCKS = 1056 }; /* eight on each multiprocessor of an H100 */

bool tb_claim_cluster(tb_machine *machine, uint32_t *cluster) {
  if (machine->first_cluster == machine->end_cluster) return false;
  *cluster = machine->backwards ? --machine->end_cluster : machine->first_cluster++;
  return true;
}

static bool admit(tb_machine *machine) {
  uint32_t index;
  if (!tb_claim_cluster(machine, &index)) return false;
  tb_cluster *cluster = machine->spare;
  if (cluster) {
    machine->spare = cluster->next;
  } else {
    cluster = tb_arena_take(&machine->lasting_arena, sizeof *cluster);
    cluster->arena.escape = &machine->escape;
  }
  cluster->next = machine->resident;
  machine->resident = cluster;
  tb_cluster_start(machine, cluster, index);
  return true;
}

static void retire(tb_machine *machine, tb_cluster **link) {
  tb_cluster *cluster = *link;
  *link = cluster->next;
  cluster->next = machine->spare;
  machine->spare = cluster;
}

static _Noreturn void report_stall(tb_machine *machine) {
  for (const tb_warp *warp = machine->resident->warps; warp < machine->resident->warps + machine->warp_count;
       warp++)
    if (warp->repeating && strncmp(warp->op->text, "setmaxnreg", 10) == 0)
      tb_fault(TB_RULE_REGISTER_BUDGET, warp, 0,
               "waits for ever to go from %u registers to %u: its block has too few to spare",
               warp->register_count, warp->op->variant);
  tb_report_deadlock(machine);
}

static void run_clusters(tb_machine *machine) {
  for (uint32_t idle = 0, idle_polling = 0; machine->resident || admit(machine);) {
    const uint64_t events = machine->events, progress = machine->progress;
    uint32_t waiting = 0;
    machine->polled = false;
    for (tb_cluster **link = &machine->resident; *link;) {
      tb_cluster_run(machine, *link);
      if ((*link)->live_warps) {
        link = &(*link)->next;
        waiting++;
      } else {
        retire(machine, link);
      }
    }
    if (machine->events != events || machine->progress != progress) {
      idle = idle_polling = 0;
    } else if (!machine->polled) {
      if (++idle == IDLE_ROUNDS) report_stall(machine);
    } else {
      /* A GPU starts blocks in rising order, and kernels may count on it. */
      machine->backwards = false;
      if (waiting * machine->blocks_per_cluster < MOST_RESIDENT_BLOCKS && admit(machine)) continue;
      if ((idle_polling += 1 + waiting / 8) >= IDLE_POLLING_ROUNDS) report_stall(machine);
    }
  }
}

/* Runs the whole grid from the start, in the order that the seed gives. */
static tilebed_status run_grid(tb_machine *machine) {
  if (!setjmp(machine->escape.target)) {
    tb_global_start(machine);
    machine->escape.status = TILEBED_OK;
    machine->random = machine->job.seed * 0x9e3779b97f4a7c15u;
    machine->backwards = tb_draw(machine, 2);
    machine->first_cluster = 0;
    machine->end_cluster = machine->cluster_count;
    machine->instructions = machine->progress = 0;
    machine->flags = machine->origin_numbers = (tb_map){0};
    machine->unwritten_origins = machine->race_origins = machine->released_words = 0;
    machine->is_final = machine->triggered_early = false;
    memset(machine->grid_barrier, 0, sizeof machine->grid_barrier);
    run_clusters(machine);
    tb_global_check_stored(machine);
    if (machine->triggered_early && (machine->replaying || !machine->suspects.count))
      tb_global_keep_earlier(machine);
  }
  while (machine->resident) retire(machine, &machine->resident);
  return machine->escape.status;
}

static void take_job(tb_machine *machine, const tb_grid_job *job) {
  machine->job = *job;
  machine->early = job->seed & 1;
  machine->blocks_per_cluster = job->cluster[0] * job->cluster[1] * job->cluster[2];
  machine->cluster_count = job->grid[0] * job->grid[1] * job->grid[2] / machine->blocks_per_cluster;
  machine->warps_per_block = (job->block[0] * job->block[1] * job->block[2] + TB_LANES - 1) / TB_LANES;
  machine->warp_count = machine->warps_per_block * machine->blocks_per_cluster;
  machine->clock_warps = (uint32_t)tb_round_up(machine->warp_count, 16);
  machine->clock_agents =
      (uint32_t)tb_round_up(2 * machine->warp_count + 1 + TB_MAX_MBARRIERS * machine->blocks_per_cluster, 16);
  if (job->parameter_bytes) memcpy(machine->parameters, job->parameters, job->parameter_bytes);

  const tb_global_shadow oldest = machine->earlier;
  machine->earlier = machine->global;
  machine->global = oldest;
  tb_arena_reset(&machine->suspects_arena);
  machine->suspects = (tb_map){0};
  machine->replaying = false;
}

tilebed_status tb_machine_run(tb_machine *machine, const tb_grid_job *job) {
  TB_TRY(tb_regions_add(job->regions, machine->parameters, job->parameter_bytes, TB_CONSTANT_MEMORY));
  tilebed_status status =
      tb_regions_add(job->regions, machine->grid_barrier, sizeof machine->grid_barrier, TB_WRITABLE);
  /* The caller may round otherwise, or flush subnormals. */
  fenv_t environment;
  fegetenv(&environment);
  fesetenv(FE_DFL_ENV);
  take_job(machine, job);
  if (status == TILEBED_OK) status = run_grid(machine);
  if (machine->suspects.count && !machine->is_final && status != TILEBED_OUT_OF_MEMORY) {
    tb_global_undo(machine);
    machine->replaying = true;
    status = run_grid(machine);
  }
  /* A lock or a counter that it left half way would spoil the launches that follow. */
  if (status == TILEBED_DEVICE_ERROR && !job->strict) tb_global_undo(machine);
  fesetenv(&environment);
  tb_regions_remove(job->regions, machine->parameters);
  tb_regions_remove(job->regions, machine->grid_barrier);
  if (machine->spare)
    for (tb_cluster *cluster = machine->spare->next; cluster; cluster = cluster->next)
      tb_arena_free(&cluster->arena);
  return status;
}

tb_machine *tb_machine_create(void) {
  tb_machine *machine = aligned_alloc(_Alignof(tb_machine), sizeof *machine);
  if (!machine) return NULL;
  memset(machine, 0, sizeof *machine);
  machine->global.arena.escape = machine->earlier.arena.escape = &machine->escape;
  machine->suspects_arena.escape = machine->lasting_arena.escape = &machine->escape;
  return machine;
}

void tb_machine_destroy(tb_machine *machine) {
  for (tb_cluster *cluster = machine->spare; cluster; cluster = cluster->next) tb_arena_free(&cluster->arena);
  tb_arena_free(&machine->global.arena);
  tb_arena_free(&machine->earlier.arena);
  tb_arena_free(&machine->suspects_arena);
  tb_arena_free(&machine->lasting_arena);
  free(machine);
}
