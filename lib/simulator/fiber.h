/* Fibers: stacks that take turns on one host thread. */
#ifndef TB_SIMULATOR_FIBER_H
#define TB_SIMULATOR_FIBER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  void *words[5];
} tb_jump_buffer;

/* May be moved in memory. A zeroed one can stand for a host thread's own stack. */
typedef struct {
  tb_jump_buffer resume, start;
  char *stack; /* the lowest address */
  size_t stack_bytes;
} tb_fiber;

/* `body` must never return. False if there is no memory for a stack. */
bool tb_fiber_create(tb_fiber *fiber, void (*body)(void));
void tb_fiber_destroy(tb_fiber *fiber);

/* Drops whatever the fiber was doing: the next switch to it starts its body afresh. */
void tb_fiber_rewind(tb_fiber *fiber);
/* Returns when another fiber switches back to `from`. */
void tb_fiber_switch(tb_fiber *from, tb_fiber *to);
/* A switch after which `from` must be rewound. */
_Noreturn void tb_fiber_abandon(tb_fiber *from, tb_fiber *to);

#endif
