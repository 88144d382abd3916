#include "unit/support/faults.h"

#include "base/arithmetic.h"
#include "common/shim.h"

#include <errno.h>

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
char *__real_strdup(const char *text);
void __real_free(void *memory);

typedef struct {
  int until_failure;
  size_t live_count;
  void *live[4096];
} watch;

static _Thread_local watch *watching;

static bool fails_now(void) {
  if (!watching || --watching->until_failure != 0) return false;
  errno = ENOMEM;
  return true;
}

static void *remember(void *memory) {
  if (watching && memory && EXPECT(watching->live_count < TB_COUNT(watching->live)))
    watching->live[watching->live_count++] = memory;
  return memory;
}

static void forget(const void *memory) {
  for (size_t i = 0; watching && i < watching->live_count; i++)
    if (watching->live[i] == memory) watching->live[i] = watching->live[--watching->live_count];
}

void *__wrap_malloc(size_t bytes) { return fails_now() ? NULL : remember(__real_malloc(bytes)); }
void *__wrap_calloc(size_t count, size_t bytes) {
  return fails_now() ? NULL : remember(__real_calloc(count, bytes));
}
char *__wrap_strdup(const char *text) { return fails_now() ? NULL : remember(__real_strdup(text)); }

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return fails_now() ? NULL : remember(__real_aligned_alloc(alignment, bytes));
}

void *__wrap_realloc(void *memory, size_t bytes) {
  if (fails_now()) return NULL;
  forget(memory);
  return remember(__real_realloc(memory, bytes));
}

void __wrap_free(void *memory) {
  forget(memory);
  __real_free(memory);
}

int tb_count_allocations(tilebed_status (*attempt)(void *context), void *context) {
  watch state = {.until_failure = 0};
  watching = &state;
  const tilebed_status status = attempt(context);
  watching = NULL;
  EXPECT_OK(status);
  return -state.until_failure;
}

int tb_fail_each_allocation(tilebed_status (*attempt)(void *context), void *context) {
  for (int victim = 1, failures = 0;; victim++) {
    watch state = {.until_failure = victim};
    tb_set_error("no message");
    watching = &state;
    const tilebed_status status = attempt(context);
    watching = NULL;
    EXPECT_THAT(state.live_count == 0, "with allocation %d failing, %zu others leak", victim,
                state.live_count);
    if (state.until_failure > 0) {
      EXPECT_OK(status);
      return failures;
    }
    if (status == TILEBED_OK) continue;
    EXPECT_ERROR(status, TILEBED_OUT_OF_MEMORY, "memory");
    failures++;
  }
}
