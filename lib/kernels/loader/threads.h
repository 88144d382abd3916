/* How the loading threads divide a tile between them. */
#ifndef TB_KERNELS_LOADER_THREADS_H
#define TB_KERNELS_LOADER_THREADS_H

#include "operand.h"

#include STRING(MMA_HEADER)

enum {
  IS_PRODUCER = LOADER_THREADS < THREADS, /* these threads only load, as in sm90/cp_async_producer.h */
  HAS_CP_ASYNC = ARCH >= 80
};

/* The threads form a rectangle this many accesses wide, which steps over the tile. Where it moves whole
 * chunks it is at least 8 stored rows high, so that a swizzled address is the thread's first plus a constant.
 */
DEVICE int threads_across(operand x, int bytes) {
  const int usual = bytes < chunk_bytes(x) ? 128 / MAX(bytes, 4) : bytes == 16 ? 16 : 8;
  return MIN(LOWEST_BIT(x.contiguous_bytes / bytes),
             MAX(usual, LOWEST_BIT(LOADER_THREADS) / LOWEST_BIT(x.strided_extent)));
}

/* The place of a thread's first access in the tile. */
typedef struct {
  int strided, at;
} thread_offset;

DEVICE thread_offset thread_offset_of(operand x, int thread, int bytes) {
  const int across = threads_across(x, bytes);
  const thread_offset own = {quotient(thread, across), modulo(thread, across) * bytes};
  return own;
}

#endif
