/* What a handle remembers of earlier calls: it must never change a result, and must spare allocations. */
#include "base/memo.h"
#include "common/shim.h"
#include "unit/dispatch/fake_handle.h"
#include "unit/support/faults.h"

enum { SIDE = 8, AREA = SIDE * SIDE };

TEST(Memo, keeps_the_latest_and_mixes_none_up) {
  tb_memo *memo = tb_memo_create(sizeof(uint64_t[2]), sizeof(uint64_t));
  const uint64_t count = 4 * (uint64_t)TB_MEMO_ENTRIES, latest = TB_MEMO_ENTRIES / 4;
  uint64_t value, kept = 0, latest_kept = 0;
  EXPECT(!tb_memo_recall(memo, (uint64_t[2]){0, 0}, &value));
  for (uint64_t i = 0; i < count; i++) tb_memo_keep(memo, (uint64_t[2]){7, i << 12}, &i);
  for (uint64_t i = 0; i < count; i++) {
    if (!tb_memo_recall(memo, (uint64_t[2]){7, i << 12}, &value)) continue;
    EXPECT(value == i);
    kept++;
    latest_kept += i >= count - latest;
  }
  EXPECT(kept == TB_MEMO_ENTRIES);
  EXPECT(latest_kept == latest);
  tb_memo_destroy(memo);
}

TEST(Repeats, follow_every_change_to_a_call) {
  tilebed_handle *handle;
  void *memory;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = "sim"}));
  ASSERT_OK(tilebed_allocate(handle, &memory, sizeof(float[3][AREA])));
  float *ones = memory, *twos = ones + AREA, *d = twos + AREA;
  for (int i = 0; i < AREA; i++) ones[i] = 1, twos[i] = 2;
  double alpha = 1, beta = 0;
  tilebed_problem p = {.m = SIDE, .n = SIDE, .k = SIDE, .a.data = ones, .b.data = twos, .d.data = d};
  p.alpha = &alpha, p.beta = &beta, p.c.data = ones;

#define EXPECT_AFTER(change, expected)        \
  for (int turn = 0; turn < 2; turn++) {      \
    change;                                   \
    d[AREA - 1] = -1;                         \
    ASSERT_OK(tilebed_gemm(handle, &p));      \
    EXPECT(d[AREA - 1] == (float)(expected)); \
  }
  EXPECT_AFTER(alpha = 3, 3 * 2 * SIDE)
  EXPECT_AFTER(beta = 5, 3 * 2 * SIDE + 5)
  EXPECT_AFTER(p.b.data = ones, 3 * SIDE + 5)
  EXPECT_AFTER(alpha = 0, 5)
  EXPECT_AFTER(p.alpha = NULL, SIDE + 5)
  EXPECT_AFTER(beta = -100, SIDE - 100)
  EXPECT_AFTER(p.activation = TILEBED_RELU, 0)
  p.d.data = ones;
  for (int turn = 0; turn < 2; turn++)
    EXPECT_ERROR(tilebed_gemm(handle, &p), TILEBED_INVALID_ARGUMENT, "overlaps");
  tilebed_free(handle, memory);
  tilebed_destroy(handle);
}

typedef struct {
  tilebed_handle *handle;
  tilebed_problem problem;
} call;

/* With the same D, and then with another. */
static tilebed_status call_again(void *context) {
  call again = *(call *)context;
  TB_TRY(tilebed_gemm(again.handle, &again.problem));
  again.problem.d.data = (char *)again.problem.d.data + 4096;
  return tilebed_gemm(again.handle, &again.problem);
}

TEST(Repeats, allocate_nothing_on_the_host_or_the_device) {
  tb_fake_state *fake;
  call c = {tb_fake_handle(&fake), tb_fake_problem(64, 64, 4096)};
  for (int launches = 1; launches <= 2; launches++) {
    c.problem.choice.split_k = launches == 1 ? 1 : 32;
    EXPECT(tb_count_allocations(call_again, &c) > 0);
    const int made = fake->allocations_made, launched = fake->launches;
    c.problem.b.data = (const char *)c.problem.b.data + 4096;
    EXPECT_EQ(tb_count_allocations(call_again, &c), 0);
    EXPECT_EQ(tb_count_allocations(call_again, &c), 0);
    EXPECT_EQ(fake->allocations_made, made);
    EXPECT_EQ(fake->launches, launched + 4 * launches);
  }
  tilebed_destroy(c.handle);
}
