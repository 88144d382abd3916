#include "simulator/machine/cluster.h"

#include "base/arithmetic.h"
#include "simulator/machine/registers.h"
#include "simulator/machine/sync.h"
#include "simulator/machine/warp.h"

/* The coordinate along `axis` of the item with this number, where x runs fastest. */
static uint32_t coordinate(uint32_t number, const uint32_t extents[3], uint64_t axis) {
  for (uint64_t i = 0; i < axis; i++) number /= extents[i];
  return number % extents[axis];
}

void tb_block_index(const tb_machine *machine, uint32_t cluster, uint32_t rank, uint32_t index[3]) {
  const tb_grid_job *job = &machine->job;
  uint32_t clusters[3];
  for (uint32_t axis = 0; axis < 3; axis++) clusters[axis] = job->grid[axis] / job->cluster[axis];
  for (uint32_t axis = 0; axis < 3; axis++)
    index[axis] =
        coordinate(cluster, clusters, axis) * job->cluster[axis] + coordinate(rank, job->cluster, axis);
}

static uint64_t preset_value(const tb_warp *warp, const tb_preset *preset, uint32_t lane) {
  const tb_machine *machine = warp->machine;
  const tb_grid_job *job = &machine->job;
  const tb_block *block = warp->block;
  const uint64_t value = preset->value, shared = block->rank << TB_RANK_SHIFT | TB_SHARED_START;
  const uint32_t own = 1u << lane;
  switch (preset->kind) {
  case TB_CONSTANT: return value;
  case TB_SHARED_ADDRESS: return shared + value;
  case TB_DYNAMIC_ADDRESS: return shared + job->code->dynamic_shared_start + value;
  case TB_PARAMETER_ADDRESS: return (uintptr_t)machine->parameters + value;
  case TB_TID: return coordinate(warp->index * TB_LANES + lane, job->block, value);
  case TB_NTID: return job->block[value];
  case TB_CTAID: return block->index[value];
  case TB_NCTAID: return job->grid[value];
  case TB_CLUSTERID: return block->index[value] / job->cluster[value];
  case TB_NCLUSTERID: return job->grid[value] / job->cluster[value];
  case TB_CLUSTER_CTAID: return block->index[value] % job->cluster[value];
  case TB_CLUSTER_NCTAID: return job->cluster[value];
  case TB_CLUSTER_CTARANK: return block->rank;
  case TB_CLUSTER_NCTARANK: return machine->blocks_per_cluster;
  case TB_LANEID: return lane;
  case TB_WARPID: return warp->index;
  case TB_SMID:
    return (warp->cluster->index * machine->blocks_per_cluster + block->rank) %
           (uint32_t)job->multiprocessors;
  case TB_NSMID: return (uint64_t)job->multiprocessors;
  case TB_LANEMASK: return (value & 1 ? own - 1 : 0) | (value & 2 ? own : 0) | (value & 4 ? -own << 1 : 0);
  case TB_GRID_BARRIER: return job->cooperative ? (uintptr_t)machine->grid_barrier >> value : 0;
  case TB_DYNAMIC_SMEM_SIZE: return job->dynamic_shared_bytes;
  case TB_TOTAL_SMEM_SIZE: return block->shared.bytes;
  }
  return 0;
}

TB_VECTORISED static void fill_presets(tb_warp *warp) {
  const tb_code *code = warp->machine->job.code;
  for (const tb_preset *preset = code->presets; preset < code->presets + code->preset_count; preset++) {
    const uint64_t value = preset_value(warp, preset, 0);
    tb_u64 *wide = tb_register(warp, preset->operand);
    tb_u32 *words = tb_register(warp, preset->operand);
    if (preset->kind == TB_TID || preset->kind == TB_LANEID || preset->kind == TB_LANEMASK) {
      TB_ALL_LANES(lane) tb_set_value(warp, preset->operand, lane, preset_value(warp, preset, lane));
    } else if (preset->operand.bytes >= 8) {
      TB_ALL_LANES(lane) wide[lane] = value;
    } else {
      TB_ALL_LANES(lane) words[lane] = (uint32_t)value;
    }
  }
}

static void start_warp(tb_machine *machine, tb_cluster *cluster, tb_block *block, uint32_t index) {
  const tb_grid_job *job = &machine->job;
  const uint32_t threads = job->block[0] * job->block[1] * job->block[2];
  tb_warp *warp = &block->warps[index];
  warp->machine = machine;
  warp->cluster = cluster;
  warp->block = block;
  warp->index = index;
  warp->agent = (uint32_t)(warp - cluster->warps);
  warp->time = 1;
  warp->live = UINT32_MAX >> (TB_LANES - TB_MIN(threads - index * TB_LANES, TB_LANES));
  warp->op = job->code->instructions;
  warp->register_count = job->code->entry_registers;
  warp->clock = tb_clock_create(machine, &cluster->arena);
  warp->registers = tb_arena_take(&cluster->arena, (size_t)job->code->slots * TB_SLOT_BYTES);
  warp->local = tb_arena_take(&cluster->arena, (size_t)job->code->local_bytes * TB_LANES);
  /* What a thread reads before it has written it is NaN, and not a zero that would hide the fault. */
  memset(warp->registers, 0xff, (size_t)job->code->slots * TB_SLOT_BYTES);
  memset(warp->local, 0xff, (size_t)job->code->local_bytes * TB_LANES);
  fill_presets(warp);
}

void tb_cluster_start(tb_machine *machine, tb_cluster *cluster, uint32_t index) {
  tb_arena *arena = &cluster->arena;
  tb_arena_reset(arena);
  *cluster = (tb_cluster){.arena = *arena,
                          .next = cluster->next,
                          .index = index,
                          .live_warps = machine->warp_count,
                          .agents = tb_earlier_kernels_agent(machine) + 1};
  cluster->warps = tb_arena_take(arena, machine->warp_count * sizeof *cluster->warps);
  cluster->blocks = tb_arena_take(arena, machine->blocks_per_cluster * sizeof *cluster->blocks);
  tb_clock **clocks[] = {&cluster->barrier_arrived, &cluster->barrier_completed, &cluster->proxied,
                         &cluster->proxied_copies, &cluster->fenced};
  for (size_t i = 0; i < TB_COUNT(clocks); i++) *clocks[i] = tb_clock_create(machine, arena);

  const uint32_t shared_bytes = machine->job.code->dynamic_shared_start + machine->job.dynamic_shared_bytes;
  for (uint32_t rank = 0; rank < machine->blocks_per_cluster; rank++) {
    tb_block *block = &cluster->blocks[rank];
    block->rank = rank;
    block->warps = cluster->warps + (size_t)rank * machine->warps_per_block;
    block->live_warps = machine->warps_per_block;
    block->departed = tb_clock_create(machine, arena);
    block->visits = tb_arena_take(arena, machine->warp_count * sizeof *block->visits);
    tb_block_index(machine, index, rank, block->index);
    tb_memory_start(&block->shared, block, arena, "shared", shared_bytes);
    const uint32_t scratch_end = machine->job.code->group_scratch_end;
    if (scratch_end) {
      memset(block->shared.data + scratch_end - TB_GROUP_SCRATCH_BYTES, 0, TB_GROUP_SCRATCH_BYTES);
      memset(block->shared.origins + scratch_end - TB_GROUP_SCRATCH_BYTES, 0, TB_GROUP_SCRATCH_BYTES);
    }
    for (uint32_t warp = 0; warp < machine->warps_per_block; warp++)
      start_warp(machine, cluster, block, warp);
  }
}

static tb_warp *draw_warp(tb_machine *machine, tb_cluster *cluster) {
  const uint32_t count = machine->warp_count;
  uint32_t index = tb_draw(machine, count);
  for (uint32_t tried = 0; tried < count; tried++, index = index + 1 == count ? 0 : index + 1)
    if (tb_runnable(&cluster->warps[index])) return &cluster->warps[index];
  return NULL;
}

void tb_cluster_run(tb_machine *machine, tb_cluster *cluster) {
  for (uint32_t i = 0; i < machine->warp_count; i++) cluster->warps[i].dozing = 0;
  do {
    for (tb_warp *warp; (warp = draw_warp(machine, cluster));) tb_warp_run(warp);
  } while (tb_finish_transfer(cluster));
}
