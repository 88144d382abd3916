/* A consumer warp's TMA stores of D, as a pipeline of two stages in its epilogue shared memory: TMA reads one
 * while the warp fills the other.
 *
 * Waiting for a stage to come free would idle the tensor cores. So the last HELD_STAGES of a tile's outputs
 * stay in registers, rounded, and are stored one at a time during the next tile's mainloop.
 */
#ifndef TB_KERNELS_SM90_STORE_PIPELINE_H
#define TB_KERNELS_SM90_STORE_PIPELINE_H

#include "sm90/store_boxes.h"

enum {
  D_MAY_HAVE_MAP = BATCHING == BATCH_STRIDED && PLANES == 1 && !INTERLEAVED,
  STORE_STAGE_BYTES = STORE_STAGE_BOXES * BOX_BYTES,
  STORE_STAGES = (BOXES + STORE_STAGE_BOXES - 1) / STORE_STAGE_BOXES,
  HELD_STAGES = MAX(0, MIN(STORE_STAGES - 2, SPARE_REGISTERS * 4 * 32 / STORE_STAGE_BYTES))
};

typedef struct {
  rounded columns[STORE_STAGE_BOXES][BOX_N / 16];
} store_stage;

typedef struct {
  u32 half; /* the offset of the stage that was filled last */
  int held; /* stages that are still in registers */
  tile_coord place;
  store_stage stages[MAX(HELD_STAGES, 1)];
} store_pipeline;

DEVICE void pack_stage(store_stage *to, int number, const accumulators *acc, deferred_ops ops) {
  UNROLL for (int i = 0; i < STORE_STAGE_BOXES; i++) {
    const int box = number * STORE_STAGE_BOXES + i;
    UNROLL for (int c = 0; c < BOX_N / 16 && box < BOXES; c++) {
      to->columns[i][c] = round_columns(acc, box / BOXES_N, box % BOXES_N * BOX_N + c * 16, ops);
    }
  }
}

DEVICE void store_stage_by_tma(store_pipeline *out, const store_stage *contents, int number,
                               const tensor_map *map, const warp_role *role) {
  const int boxes = MIN(STORE_STAGE_BOXES, BOXES - number * STORE_STAGE_BOXES), lane = late_lane_index();
  const u32 first = role->epi_smem + (out->half ^= STORE_STAGE_BYTES);
  const bool issues = elect_one();
  if (issues) bulk_wait_group_read(1);
  warp_sync();
  UNROLL for (int i = 0; i < boxes; i++) {
    UNROLL for (int c = 0; c < BOX_N / 16; c++) {
      place_columns(first + (u32)i * BOX_BYTES, STORE_BYTES, c * 16 * (int)sizeof(output),
                    &contents->columns[i][c], lane);
    }
  }
  fence_proxy_async();
  warp_sync();
  if (!issues) return;
  UNROLL for (int i = 0; i < boxes; i++) {
    const coord corner = box_corner(role, number * STORE_STAGE_BOXES + i);
    tma_store(first + (u32)i * BOX_BYTES, map, out->place.column * TILE_N + corner.contiguous,
              out->place.row * TILE_M + corner.strided, out->place.matrix);
  }
  bulk_commit_group();
}

/* Does nothing if none is held. */
DEVICE void store_held_stage(store_pipeline *out, const tensor_map *map, const warp_role *role) {
  if (out->held == 0) return;
  UNROLL for (int i = 0; i < HELD_STAGES; i++) {
    if (out->held == i + 1) store_stage_by_tma(out, &out->stages[i], STORE_STAGES - 1 - i, map, role);
  }
  out->held--;
}

DEVICE void store_held_stages(store_pipeline *out, const tensor_map *map, const warp_role *role) {
  ROLLED while (out->held > 0) store_held_stage(out, map, role);
}

/* No stage may be held. */
DEVICE void store_by_tma(store_pipeline *out, const tensor_map *map, tile_coord place, const warp_role *role,
                         const accumulators *acc, deferred_ops ops) {
  out->place = place;
  UNROLL for (int number = 0; number < STORE_STAGES - HELD_STAGES; number++) {
    store_stage contents;
    pack_stage(&contents, number, acc, ops);
    store_stage_by_tma(out, &contents, number, map, role);
  }
  UNROLL for (int i = 0; i < HELD_STAGES; i++) pack_stage(&out->stages[i], STORE_STAGES - 1 - i, acc, ops);
  out->held = HELD_STAGES;
}

/* Tells the compiler that the held stages' registers were free until here. */
DEVICE void forget_held_stages(store_pipeline *out) {
  const store_stage nothing = {0};
  UNROLL for (int i = 0; i < HELD_STAGES; i++) out->stages[i] = nothing;
}

/* Returns once TMA has read both stages, so that their memory may be reused or given up. */
DEVICE void await_stores(void) {
  if (D_MAY_HAVE_MAP && elect_one()) bulk_wait_group_read(0);
  warp_sync();
}

#endif
