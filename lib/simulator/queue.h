/* A growing first-in, first-out queue of asynchronous operations. A zeroed one is empty. */
#ifndef TB_SIMULATOR_QUEUE_H
#define TB_SIMULATOR_QUEUE_H

#include <stddef.h>
#include <stdint.h>

/* Items are numbered from 0 as they arrive; those from `head` up to `tail` are in the queue. */
typedef struct {
  char *items;
  uint32_t head, tail;
  uint32_t capacity; /* a power of two */
  uint32_t groups;   /* how many have been committed, which is the number of the one that is open */
} tb_queue;

void tb_queue_grow(tb_queue *queue, size_t item_bytes);

static inline void *tb_queue_item(const tb_queue *queue, uint32_t number, size_t item_bytes) {
  return queue->items + (number & (queue->capacity - 1)) * item_bytes;
}

/* NULL if the queue is empty. */
static inline void *tb_queue_oldest(const tb_queue *queue, size_t item_bytes) {
  return queue->head == queue->tail ? NULL : tb_queue_item(queue, queue->head, item_bytes);
}

static inline void *tb_queue_push(tb_queue *queue, size_t item_bytes) {
  if (queue->tail - queue->head == queue->capacity) tb_queue_grow(queue, item_bytes);
  return tb_queue_item(queue, queue->tail++, item_bytes);
}

/* Whether a wait that leaves the `pending` newest groups unfinished covers `group`. */
static inline int tb_queue_covers(const tb_queue *queue, uint32_t group, int pending) {
  return queue->groups - group > (uint32_t)pending;
}

static inline void tb_queue_clear(tb_queue *queue) { queue->head = queue->tail = queue->groups = 0; }

#endif
