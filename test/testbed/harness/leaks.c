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

void tb_watch_for_leaks(tb_harness *harness) {
  static const char *const names[RESOURCES] = {"bytes of heap", "bytes of address space", "open files",
                                               "bytes of device memory"};
  enum { RUNS = 6 };
  const tb_device *device = harness->subject->device;
  /* A GPU hands out memory 2 MiB at a time. Other processes may use it too, so there the growth must be
   * steady. */
  const int64_t calls = device && !device->info.simulated                        ? 256
                        : tb_problem_flops(harness->problem) < 0x1p20 && !device ? 64
                                                                                 : 8;
  int64_t before[RESOURCES], after[RESOURCES], least[RESOURCES], most[RESOURCES];
  for (int run = 0; run < RUNS; run++) {
    measure(harness->subject, before);
    tb_call_unchecked(harness, &harness->fixture.call, calls);
    measure(harness->subject, after);
    for (int i = 0; i < RESOURCES; i++) {
      least[i] = run ? TB_MIN(least[i], after[i] - before[i]) : after[i] - before[i];
      most[i] = run ? TB_MAX(most[i], after[i] - before[i]) : after[i] - before[i];
    }
  }
  for (int i = RESOURCES - 1; i >= 0 && tb_passing(harness); i--)
    if (least[i] >= calls && (i != DEVICE_MEMORY || most[i] - least[i] <= TB_SPACE_UNIT))
      tb_verdict_fail(harness->verdict, TB_CHECK_LEAK,
                      "each of %d runs of %" PRId64 " calls left at least %" PRId64 " more %s in use", RUNS,
                      calls, least[i], names[i]);
}
