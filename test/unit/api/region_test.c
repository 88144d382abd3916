/* The overlap tests, against marking every byte. */
#include "args/region.h"
#include "common/shim.h"

#include <stdlib.h>

enum { ARENA = 1024 };

static tb_region random_region(unsigned *state, int64_t stride) {
  const int64_t line_bytes = 1 + rand_r(state) % 6;
  return (tb_region){.first = (uint64_t)(rand_r(state) % 40),
                     .line_bytes = line_bytes,
                     .lines = rand_r(state) % 5,
                     .stride = stride ? stride : line_bytes + rand_r(state) % 20,
                     .matrices = 1 + rand_r(state) % 4,
                     .matrix_stride = stride ? stride * (rand_r(state) % 8) : rand_r(state) % 90};
}

static void count_bytes(const tb_region *r, int counts[ARENA]) {
  for (int64_t matrix = 0; matrix < r->matrices; matrix++)
    for (int64_t line = 0; line < r->lines; line++)
      for (int64_t at = 0; at < r->line_bytes; at++)
        counts[(int64_t)r->first + matrix * r->matrix_stride + line * r->stride + at]++;
}

TEST(Region, overlaps_exactly_where_bytes_are_shared) {
  unsigned state = 7;
  int overlaps = 0;
  for (int round = 0; round < 20000; round++) {
    const int64_t stride = round % 2 ? 12 : 0; /* blocks of one matrix, or anything */
    const tb_region x = random_region(&state, stride), y = random_region(&state, stride);
    int in_x[ARENA] = {0}, in_y[ARENA] = {0};
    count_bytes(&x, in_x);
    count_bytes(&y, in_y);
    bool shared = false, repeated = false;
    for (int at = 0; at < ARENA; at++) shared |= in_x[at] && in_y[at], repeated |= in_x[at] > 1;
    ASSERT_THAT(tb_regions_overlap(&x, &y) == shared, "round %d: two regions", round);
    ASSERT_THAT(tb_region_overlaps_itself(&x) == repeated, "round %d: one region", round);
    overlaps += shared;
  }
  EXPECT(overlaps > 2000 && overlaps < 18000);
}

TEST(Region, reports_a_span_that_overflows) {
  EXPECT_EQ(tb_region_span(&(tb_region){0, 3, 2, 10, 2, 100}), 113);
  EXPECT_EQ(tb_region_span(&(tb_region){0, 8, INT64_MAX / 4, 8, 1, 0}), -1);
  EXPECT_EQ(tb_region_span(&(tb_region){0, 8, 1, 8, 3, INT64_MAX / 2 + 1}), -1);
}

/* Q, K and V of 2^12 heads and 2^30 tokens in one tensor. Walking their lines would never end. */
TEST(Region, tells_the_parts_of_a_huge_packed_tensor_apart) {
  const int64_t head = 256, heads = 1 << 12, tokens = 1 << 30;
  const tb_region q = {4096, head, tokens, 3 * heads * head, heads, head};
  tb_region v = q, every_other_token = q;
  v.first += (uint64_t)(2 * heads * head);
  EXPECT(!tb_regions_overlap(&q, &v) && !tb_regions_overlap(&v, &q) && !tb_region_overlaps_itself(&v));
  every_other_token.stride *= 2, every_other_token.lines /= 2;
  EXPECT(!tb_regions_overlap(&every_other_token, &v));
  v.first++;
  EXPECT(tb_regions_overlap(&q, &v));
}
