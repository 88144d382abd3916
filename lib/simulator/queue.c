#include "simulator/queue.h"

#include "simulator/report.h"

#include <string.h>

void tb_queue_grow(tb_queue *queue, size_t item_bytes) {
  const size_t old_bytes = queue->capacity * item_bytes;
  const uint32_t capacity = queue->capacity ? 2 * queue->capacity : 8;
  queue->items = tb_reallocate(queue->items, capacity * item_bytes);
  queue->capacity = capacity;
  /* An item's new place is its old one, or that plus the old capacity: fill both. */
  memcpy(queue->items + old_bytes, queue->items, old_bytes);
}
