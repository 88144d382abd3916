#ifndef TB_TESTBED_CORE_CLOCK_H
#define TB_TESTBED_CORE_CLOCK_H

#include <time.h>

/* Seconds since some fixed moment. */
static inline double tb_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
