#include "simulator/machine/arena.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_ALIGNMENT = 16, MOST_ALIGNMENT = 256, LEAST_CHUNK = 1 << 16, MOST_KEPT = 1 << 26 };

struct tb_chunk {
  struct tb_chunk *next;
  size_t bytes; /* with this header */
};

void tb_escape_with(tb_escape *escape, tilebed_status status) {
  escape->status = status;
  longjmp(escape->target, 1);
}

static void add_chunk(tb_arena *arena, size_t least) {
  const size_t bytes = TB_MAX(least + sizeof(struct tb_chunk), TB_MAX(arena->wanted, LEAST_CHUNK));
  struct tb_chunk *chunk = malloc(bytes);
  if (!chunk)
    tb_escape_with(arena->escape,
                   TB_FAIL(TILEBED_OUT_OF_MEMORY, "the host has too little memory to simulate"));
  *chunk = (struct tb_chunk){arena->chunks, bytes};
  *arena = (tb_arena){arena->escape, chunk, (char *)(chunk + 1), (char *)chunk + bytes,
                      TB_MIN(2 * bytes, MOST_KEPT)};
}

void *tb_arena_take(tb_arena *arena, size_t bytes) {
  const size_t alignment = TB_MIN(TB_MAX(bytes & -bytes, LEAST_ALIGNMENT), MOST_ALIGNMENT);
  if ((uintptr_t)arena->end - (uintptr_t)arena->next < bytes + alignment) add_chunk(arena, bytes + alignment);
  char *memory = arena->next + (-(uintptr_t)arena->next & (alignment - 1));
  arena->next = memory + bytes;
  return memset(memory, 0, bytes);
}

void tb_arena_free(tb_arena *arena) {
  size_t total = 0;
  for (struct tb_chunk *chunk; (chunk = arena->chunks); free(chunk)) {
    total += chunk->bytes;
    arena->chunks = chunk->next;
  }
  *arena = (tb_arena){.escape = arena->escape, .wanted = TB_MIN(total, MOST_KEPT)};
}

/* Several chunks are traded for one that is as large as all of them, when it is next needed. */
void tb_arena_reset(tb_arena *arena) {
  if (arena->chunks && !arena->chunks->next && arena->chunks->bytes <= MOST_KEPT)
    arena->next = (char *)(arena->chunks + 1);
  else
    tb_arena_free(arena);
}

void *tb_list_add(tb_arena *arena, tb_list *list, size_t item_bytes) {
  if (list->count == list->capacity) {
    const uint32_t capacity = 2 * list->capacity + 8;
    void *items = tb_arena_take(arena, capacity * item_bytes);
    if (list->count) memcpy(items, list->items, list->count * item_bytes);
    *list = (tb_list){items, list->count, capacity};
  }
  return (char *)list->items + list->count++ * item_bytes;
}

struct tb_map_entry {
  uint64_t first, second, value;
};

/* The entry with this key, or else the empty one where it would go. */
static struct tb_map_entry *entry_for(const tb_map *map, uint64_t first, uint64_t second) {
  const uint64_t odd = 0x9e3779b97f4a7c15u, mixed = first * odd + second;
  for (size_t i = (mixed ^ mixed >> 32) * odd >> 32;; i++) {
    struct tb_map_entry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->value || (entry->first == first && entry->second == second)) return entry;
  }
}

uint64_t tb_map_get(const tb_map *map, uint64_t first, uint64_t second) {
  return map->count ? entry_for(map, first, second)->value : 0;
}

void tb_map_set(tb_arena *arena, tb_map *map, uint64_t first, uint64_t second, uint64_t value) {
  if (2 * map->count >= map->capacity) {
    const tb_map old = *map;
    const size_t capacity = TB_MAX(2 * old.capacity, 32);
    *map = (tb_map){tb_arena_take(arena, capacity * sizeof *old.entries), old.count, capacity};
    for (size_t i = 0; i < old.capacity; i++)
      if (old.entries[i].value) *entry_for(map, old.entries[i].first, old.entries[i].second) = old.entries[i];
  }
  struct tb_map_entry *entry = entry_for(map, first, second);
  map->count += !entry->value;
  *entry = (struct tb_map_entry){first, second, value};
}
