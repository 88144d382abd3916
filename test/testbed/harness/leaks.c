/* Finds leaks by what the process has in use. A cache or a pool grows for a while and stops; a leak grows in
 * every one of several runs of calls. A leak of device memory shows in the driver's records, on the heap and
 * in the address space. The device's own free memory would not do, since other processes change it. */

#include "testbed/harness/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

enum { HEAP, ADDRESS_SPACE, FILES, RESOURCES };

/* Allocates nothing itself. */
static void measure(int64_t used[RESOURCES]) {
  const struct mallinfo2 heap = mallinfo2();
  char pages[128] = "";
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  used[HEAP] = (int64_t)(heap.uordblks + heap.hblkhd);
  used[ADDRESS_SPACE] =
      read(file, pages, sizeof pages - 1) > 0 ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
#ifdef __SANITIZE_ADDRESS__
  used[ADDRESS_SPACE] = 0; /* the sanitizer holds on to freed memory */
#endif
  used[FILES] = file; /* the lowest free descriptor */
  close(file);
}

/* Returns a bit for each resource that `calls` calls made grow by at least 1 each. */
static unsigned growth_over(tb_harness *harness, int64_t calls, int64_t growth[RESOURCES]) {
  int64_t before[RESOURCES];
  measure(before);
  tb_call_unchecked(harness, &harness->fixture.call, calls);
  measure(growth);
  unsigned grown = 0;
  for (int i = 0; i < RESOURCES; i++) grown |= (unsigned)((growth[i] -= before[i]) >= calls) << i;
  return grown;
}

bool tb_call_grows(tb_harness *harness) { return growth_over(harness, 1, (int64_t[RESOURCES]){0}) != 0; }

/* The runs double in length. The GPU's driver allocates in large steps, so there they start long. */
void tb_watch_for_leaks(tb_harness *harness) {
  static const char *const names[RESOURCES] = {"bytes of heap", "bytes of address space", "open files"};
  enum { RUNS = 7, FIRST_CALLS_ON_GPU = 16 };
  const bool on_gpu = tb_as_gpu(harness->subject->device);
  int64_t growth[RESOURCES], calls = 0;
  unsigned leaking = ~0u;
  for (int run = 0; run < RUNS && leaking; run++) {
    calls = (on_gpu ? FIRST_CALLS_ON_GPU : 1) << run;
    leaking &= growth_over(harness, calls, growth);
  }
  for (int i = RESOURCES - 1; i >= 0 && tb_passing(harness); i--)
    if (leaking >> i & 1)
      tb_verdict_fail(harness->verdict, TB_CHECK_LEAK,
                      "each of %d runs of calls left more in use; the last, of %" PRId64
                      " calls, left %" PRId64 " %s",
                      RUNS, calls, growth[i], names[i]);
}
