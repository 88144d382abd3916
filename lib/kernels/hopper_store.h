/* A consumer warp's boxes on their way to D by TMA.
 *
 * The boxes leave in parcels, each of which fills one half of the warp's stash, so that TMA reads one while
 * the warp packs the other. Waiting for a half to come free would idle the tensor cores, so the last
 * HELD_PARCELS of a tile stay in registers, and leave one at a time under the next tile's products.
 */
#ifndef TB_KERNELS_HOPPER_STORE_H
#define TB_KERNELS_HOPPER_STORE_H

#include "hopper_boxes.h"

enum {
  D_MAY_HAVE_MAP = BATCHING == BATCH_STRIDED && PLANES == 1 && !INTERLEAVED,
  PARCEL_BYTES = STORE_STAGE_BOXES * BOX_BYTES,
  PARCELS = (BOXES + STORE_STAGE_BOXES - 1) / STORE_STAGE_BOXES,
  HELD_PARCELS = MAX(0, MIN(PARCELS - 2, SPARE_REGISTERS * 4 * 32 / PARCEL_BYTES))
};

typedef struct {
  rounded columns[STORE_STAGE_BOXES][BOX_N / 16];
} parcel;

typedef struct {
  u32 half; /* of the epilogue's shared memory, that the last parcel took */
  int held; /* parcels that have yet to leave */
  tile_coord place;
  parcel parcels[MAX(HELD_PARCELS, 1)];
} outbox;

DEVICE void pack_parcel(parcel *to, int number, const accumulators *acc, quick_steps steps) {
  UNROLL for (int i = 0; i < STORE_STAGE_BOXES; i++) {
    const int box = number * STORE_STAGE_BOXES + i;
    UNROLL for (int c = 0; c < BOX_N / 16 && box < BOXES; c++) {
      to->columns[i][c] = round_columns(acc, box / BOXES_N, box % BOXES_N * BOX_N + c * 16, steps);
    }
  }
}

DEVICE void send_parcel(outbox *out, const parcel *contents, int number, const tensor_map *map,
                        const warp_role *role) {
  const int boxes = MIN(STORE_STAGE_BOXES, BOXES - number * STORE_STAGE_BOXES), lane = late_lane_index();
  const u32 first = role->epi_smem + (out->half ^= PARCEL_BYTES);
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
DEVICE void send_held_parcel(outbox *out, const tensor_map *map, const warp_role *role) {
  if (out->held == 0) return;
  UNROLL for (int i = 0; i < HELD_PARCELS; i++) {
    if (out->held == i + 1) send_parcel(out, &out->parcels[i], PARCELS - 1 - i, map, role);
  }
  out->held--;
}

DEVICE void send_held_parcels(outbox *out, const tensor_map *map, const warp_role *role) {
  ROLLED while (out->held > 0) send_held_parcel(out, map, role);
}

/* No parcel may be held. */
DEVICE void store_by_tma(outbox *out, const tensor_map *map, tile_coord place, const warp_role *role,
                         const accumulators *acc, quick_steps steps) {
  out->place = place;
  UNROLL for (int number = 0; number < PARCELS - HELD_PARCELS; number++) {
    parcel contents;
    pack_parcel(&contents, number, acc, steps);
    send_parcel(out, &contents, number, map, role);
  }
  UNROLL for (int i = 0; i < HELD_PARCELS; i++) pack_parcel(&out->parcels[i], PARCELS - 1 - i, acc, steps);
  out->held = HELD_PARCELS;
}

/* Tells the compiler that the parcels' registers were free until here. */
DEVICE void forget_parcels(outbox *out) {
  const parcel nothing = {0};
  UNROLL for (int i = 0; i < HELD_PARCELS; i++) out->parcels[i] = nothing;
}

/* Returns once TMA has read both halves of the epilogue's shared memory, so that it may be reused or given
 * up. */
DEVICE void await_stash(void) {
  if (D_MAY_HAVE_MAP && elect_one()) bulk_wait_group_read(0);
  warp_sync();
}

#endif
