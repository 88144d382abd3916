/* makecontext gets a fiber onto its stack once; from then on it is entered by long jumps, which make no
 * system call. The compiler's own jumps save three words, and unlike libc's they are not vetted by
 * _FORTIFY_SOURCE, which takes a jump to another stack for corruption. */
#include "simulator/fiber.h"

#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 128 << 10, GUARD_BYTES = 64 << 10, CACHE_LINE = 64, STAGGERED_LINES = 256 };

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

static _Thread_local tb_fiber *left;

/* A null `saved` says that the fiber will not be resumed. */
static void announce_departure(void **saved, tb_fiber *from, const tb_fiber *to) {
  left = from;
  __sanitizer_start_switch_fiber(saved, to->stack, to->stack_bytes);
}

/* This is also where the bounds of a host thread's stack are learnt. */
static void announce_arrival(void *saved) {
  __sanitizer_finish_switch_fiber(saved, (const void **)&left->stack, &left->stack_bytes);
}
#else
#define announce_departure(saved, from, to) ((void)(from))
#define announce_arrival(saved) ((void)(saved))
#endif

#define NO_SANITIZER __attribute__((no_sanitize("address")))

/* __builtin_longjmp may not share a function with __builtin_setjmp. */
NO_SANITIZER __attribute__((noinline)) static _Noreturn void jump(tb_jump_buffer *buffer) {
  __builtin_longjmp(buffer->words, 1);
}

static _Thread_local struct {
  tb_jump_buffer *start, creator;
  void (*body)(void);
} birth;

/* The bottom frame of every fiber. It is never left, so it can be jumped into again and again. */
NO_SANITIZER static void bottom_frame(void) {
  void (*volatile body)(void) = birth.body;
  if (!__builtin_setjmp(birth.start->words)) jump(&birth.creator);
  announce_arrival(NULL);
  body();
}

NO_SANITIZER __attribute__((noinline)) static void visit(const ucontext_t *context) {
  if (!__builtin_setjmp(birth.creator.words)) setcontext(context);
}

bool tb_fiber_create(tb_fiber *fiber, void (*body)(void)) {
  ucontext_t context;
  getcontext(&context);
  char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (guard == MAP_FAILED) return false;
  /* Stacks that all began at one page offset would fight over the same few cache sets. */
  const size_t stagger = (uintptr_t)guard / (GUARD_BYTES + STACK_BYTES) * 7 % STAGGERED_LINES * CACHE_LINE;
  *fiber = (tb_fiber){.stack = guard + GUARD_BYTES, .stack_bytes = STACK_BYTES - stagger};
  if (mprotect(guard, GUARD_BYTES, PROT_NONE) != 0) {
    tb_fiber_destroy(fiber);
    return false;
  }
  context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = fiber->stack_bytes};
  context.uc_link = NULL;
  makecontext(&context, bottom_frame, 0);
  birth.start = &fiber->start;
  birth.body = body;
  visit(&context);
  return true;
}

void tb_fiber_destroy(tb_fiber *fiber) {
  tb_fiber_rewind(fiber);
  munmap(fiber->stack - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

void tb_fiber_rewind(tb_fiber *fiber) {
#ifdef __SANITIZE_ADDRESS__
  ASAN_UNPOISON_MEMORY_REGION(fiber->stack, fiber->stack_bytes);
#endif
  fiber->resume = fiber->start;
}

NO_SANITIZER void tb_fiber_switch(tb_fiber *from, tb_fiber *to) {
  void *saved = NULL;
  if (!__builtin_setjmp(from->resume.words)) {
    announce_departure(&saved, from, to);
    jump(&to->resume);
  }
  announce_arrival(saved);
}

NO_SANITIZER void tb_fiber_abandon(tb_fiber *from, tb_fiber *to) {
  announce_departure(NULL, from, to);
  jump(&to->resume);
}
