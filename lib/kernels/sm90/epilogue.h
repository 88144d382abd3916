/* What a consumer warp does before and after a work tile's k loop. It takes the register epilogue where the
 * host asks for that, and otherwise the general one through shared memory. */
#ifndef TB_KERNELS_SM90_EPILOGUE_H
#define TB_KERNELS_SM90_EPILOGUE_H

#include "epilogue/epilogue.h"
#include "loader/prefetch.h"
#include "sm90/cluster_reduction.h"
#include "sm90/pipeline.h"
#if STORE_BYTES
#include "sm90/register_epilogue.h"
#elif !D_ROW_MAJOR
#include "sm90/store_columns.h"
#endif

/* Where registers allow, addresses in C and D are worked out while the first stages are still loading. */
enum { FINDS_OUTPUT_FIRST = FEW_ACCUMULATORS && !INTERMEDIATE_N };

typedef struct {
  warp_role role;
#if STORE_BYTES
  store_pipeline stores;
#endif
} epilogue_state;

DEVICE void start_epilogue_warp(epilogue_state *e, int warp, int rank) {
  const warp_role role = {warp, rank, shared_base() + EPI_SMEM_AT + (u32)warp * WARP_EPI_SMEM_BYTES};
  e->role = role;
#if INTERMEDIATE_N
  clear_intermediate(thread_index(), CONSUMER_THREADS);
  fence_proxy_async();
  sync_epilogue_warps();
#endif
}

/* Here and below, `to` and `acc` have an entry for each plane. */
DEVICE void begin_work_tile(const gemm_parameters *p, const work_tile *work, output_tile *to) {
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    if (work->slot == NO_SLOT && !p->source_prefetch_rows)
      prefetch_source(p + plane, work->place, thread_index(), CONSUMER_THREADS);
  }
  if (FINDS_OUTPUT_FIRST) find_output_tiles(to, p, work);
  grid_dependency_wait();
  launch_dependents();
}

DEVICE void start_small_source(const epilogue_state *e, const gemm_parameters *p, const work_tile *work) {
#if STORE_BYTES
  if (fetches_source_early(p, work) && finishes_own_rows(p, &e->role)) start_source(p, work, &e->role);
#endif
}

/* The k loop calls this for the last tile's outputs. It leaves gaps, so that stores do not hold up TMA's
 * loads. */
DEVICE void store_held_stage_if_due(epilogue_state *e, const sm90_parameters *all, int k_tile, int k_tiles) {
#if STORE_BYTES
  const int gap = k_tiles >= 16 ? 3 : 1;
  if ((k_tile & gap) == gap) store_held_stage(&e->stores, &all->d_map, &e->role);
#endif
}

DEVICE void drain_stores(epilogue_state *e, const sm90_parameters *all) {
#if STORE_BYTES
  store_held_stages(&e->stores, &all->d_map, &e->role);
  await_stores();
#endif
}

#if STORE_BYTES
DEVICE void store_from_registers(epilogue_state *e, const sm90_parameters *all, const gemm_parameters *p,
                                 const work_tile *work, output_tile *to, accumulators *acc) {
  const deferred_ops ops = apply_register_epilogue(p, work, &e->role, acc);
  if (D_MAY_HAVE_MAP && !writes_intermediate(work) && p->register_epilogue == STORE_BY_TMA) {
    store_by_tma(&e->stores, &all->d_map, work->place, &e->role, acc, ops);
    return;
  }
#if INTERMEDIATE_N
  if (writes_intermediate(work)) {
    store_intermediate(p, work->place, &e->role, acc, ops);
    return;
  }
#endif
  await_stores();
  if (!FINDS_OUTPUT_FIRST) find_output_tiles(to, p, work);
  store_by_threads(p, to, &e->role, acc, ops);
  forget_held_stages(&e->stores);
}
#endif

DEVICE void store_work_tile(epilogue_state *e, const sm90_parameters *all, const gemm_parameters *p,
                            const work_tile *work, output_tile *to, accumulators *acc) {
#if STORE_BYTES
  store_held_stages(&e->stores, &all->d_map, &e->role);
  if (work->slot == NO_SLOT && p->register_epilogue) {
    store_from_registers(e, all, p, work, to, acc);
    return;
  }
  await_stores();
#endif
  if (!FINDS_OUTPUT_FIRST) find_output_tiles(to, p, work);
#if !D_ROW_MAJOR
  if (PLANES == 1 && work->slot == NO_SLOT && p->register_epilogue) {
    store_columns(p, to, &e->role, acc);
    return;
  }
#endif
  epilogue(p, work, &e->role, to, acc);
#if STORE_BYTES
  forget_held_stages(&e->stores);
#endif
}

DEVICE void finish_work_tile(epilogue_state *e, const sm90_parameters *all, const gemm_parameters *p,
                             const work_tile *work, output_tile *to, accumulators *acc) {
  if (is_cluster_split(p)) reduce_across_cluster(p, &e->role, acc);
  if (finishes_own_rows(p, &e->role)) store_work_tile(e, all, p, work, to, acc);
  if (is_cluster_split(p))
    cluster_sync(); /* until here, other blocks may be reading this one's accumulators */
}

#endif
