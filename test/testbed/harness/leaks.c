/* Finds leaks by what the process has in use. A cache or a pool grows for a while and stops; a leak grows in
 * every one of several runs of calls. */
#include "device/gpu.h"
#include "testbed/harness/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

enum { HEAP, ADDRESS_SPACE, FILES, DEVICE_MEMORY, RESOURCES };

/* Allocates nothing itself. */
static void measure(const tb_subject *subject, int64_t used[RESOURCES]) {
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

  size_t free_bytes = 0, total_bytes = 0;
  if (subject->device && !subject->device->info.simulated) {
    CUcontext previous = tb_gpu_enter(subject->device);
    tb_gpu_driver(subject->device)->cuMemGetInfo(&free_bytes, &total_bytes);
    tb_gpu_leave(subject->device, previous);
  }
  used[DEVICE_MEMORY] = (int64_t)(total_bytes - free_bytes);
}

/* Returns a bit for each resource that `calls` calls made grow by at least 1 each. */
static unsigned growth_over(tb_harness *harness, int64_t calls, int64_t growth[RESOURCES]) {
  int64_t before[RESOURCES];
  measure(harness->subject, before);
  tb_call_unchecked(harness, &harness->fixture.call, calls);
  measure(harness->subject, growth);
  unsigned grown = 0;
  for (int i = 0; i < RESOURCES; i++) grown |= (unsigned)((growth[i] -= before[i]) >= calls) << i;
  return grown;
}

bool tb_call_grows(tb_harness *harness) { return growth_over(harness, 1, (int64_t[RESOURCES]){0}) != 0; }

/* The runs double in length, but on a GPU, which hands out memory 2 MiB at a time, they are all long. Other
 * processes may use that memory too, so it must also grow steadily. */
void tb_watch_for_leaks(tb_harness *harness) {
  static const char *const names[RESOURCES] = {"bytes of heap", "bytes of address space", "open files",
                                               "bytes of device memory"};
  enum { RUNS = 7, CALLS_ON_GPU = 256 };
  const bool on_gpu = harness->subject->device && !harness->subject->device->info.simulated;
  int64_t growth[RESOURCES], calls = 0, on_device = 0;
  unsigned leaking = ~0u;
  for (int run = 0; run < RUNS && leaking; run++) {
    calls = on_gpu ? CALLS_ON_GPU : 1 << run;
    leaking &= growth_over(harness, calls, growth);
    if (run == 0) on_device = growth[DEVICE_MEMORY];
    if (llabs(growth[DEVICE_MEMORY] - on_device) > TB_SPACE_UNIT) leaking &= ~(1u << DEVICE_MEMORY);
  }
  for (int i = RESOURCES - 1; i >= 0 && tb_passing(harness); i--)
    if (leaking >> i & 1)
      tb_verdict_fail(harness->verdict, TB_CHECK_LEAK,
                      "each of %d runs of calls left more in use; the last, of %" PRId64
                      " calls, left %" PRId64 " %s",
                      RUNS, calls, growth[i], names[i]);
}
