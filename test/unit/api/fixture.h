/* A small product on the simulator, whose memory the host can read. */
#ifndef TB_UNIT_API_FIXTURE_H
#define TB_UNIT_API_FIXTURE_H

#include "common/shim.h"

enum { SIDE = 8, AREA = SIDE * SIDE, UNTOUCHED = -7 };

typedef struct {
  tilebed_handle *handle;
  float *a, *b, *d, *spare;
  tilebed_problem problem; /* ones times twos */
} fixture;

static inline fixture start(const char *device) {
  fixture f;
  void *memory;
  ASSERT_OK(tilebed_create(&f.handle, &(tilebed_options){.device = device}));
  ASSERT_OK(tilebed_allocate(f.handle, &memory, sizeof(float[5][AREA])));
  f.a = memory, f.b = f.a + AREA, f.d = f.b + AREA, f.spare = f.d + AREA;
  for (int i = 0; i < 5 * AREA; i++) f.a[i] = i < AREA ? 1.0F : i < 2 * AREA ? 2.0F : (float)UNTOUCHED;
  f.problem = (tilebed_problem){.m = SIDE, .n = SIDE, .k = SIDE, .a.data = f.a, .b.data = f.b, .d.data = f.d};
  return f;
}

static inline void finish(fixture *f) {
  tilebed_free(f->handle, f->a);
  tilebed_destroy(f->handle);
}

static inline void expect_all(const float *values, float expected) {
  for (int i = 0; i < AREA; i++)
    ASSERT_THAT(values[i] == expected, "element %d is %g, not %g", i, values[i], expected);
}

#endif
