/* Memory that is given back all at once, and two containers that live in it.
 *
 * The parser and the machine both leave by longjmp when they meet an error, so they own nothing else. Running
 * out of memory leaves in the same way. */
#ifndef TB_SIMULATOR_ARENA_H
#define TB_SIMULATOR_ARENA_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <tilebed/tilebed.h>

typedef struct {
  jmp_buf target;
  tilebed_status status;
} tb_escape;

/* The caller has set the error's message. */
_Noreturn void tb_escape_with(tb_escape *escape, tilebed_status status);

/* A zeroed arena is empty, and needs `escape` before it is used. */
typedef struct {
  tb_escape *escape;
  struct tb_chunk *chunks;
  char *next, *end;
  size_t wanted; /* by the next chunk */
} tb_arena;

/* Zeroed memory, aligned to the largest power of two up to 256 that divides `bytes`, and at least to 16. */
void *tb_arena_take(tb_arena *arena, size_t bytes);
/* Takes everything back, but keeps room for as much again. */
void tb_arena_reset(tb_arena *arena);
void tb_arena_free(tb_arena *arena);

/* A growing array, whose items move when it grows. A zeroed one is empty. */
typedef struct {
  void *items;
  uint32_t count, capacity;
} tb_list;

/* The new last item, which may hold what an earlier one left. */
void *tb_list_add(tb_arena *arena, tb_list *list, size_t item_bytes);

/* A hash table from pairs of numbers to numbers, in which 0 stands for no value. A zeroed one is empty. */
typedef struct {
  struct tb_map_entry *entries;
  size_t count, capacity;
} tb_map;

uint64_t tb_map_get(const tb_map *map, uint64_t first, uint64_t second);
/* `value` is not 0. */
void tb_map_set(tb_arena *arena, tb_map *map, uint64_t first, uint64_t second, uint64_t value);

#endif
