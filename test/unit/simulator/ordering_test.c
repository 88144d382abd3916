/* What orders accesses in other people's kernels, and what does not. */
#include "common/shim.h"
#include "simulator/simulator.h"
#include "unit/simulator/samples.h"

#include <string.h>

static const tb_dim3 one = {1, 1, 1};
static _Alignas(256) uint32_t words[TB_SAMPLE_WORDS];

/* Block 1 waits for block 0's flag, unless there is a `fault`, and resets it, as Marlin does. */
TEST(Ordering, a_flag_may_be_reset_by_whoever_has_read_it) {
  static const char text[] =
      ".version 8.0\n.target sm_80\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .b64 %rd0; .reg .pred %p<3>;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x;\n"
      "  setp.ne.u32 %p0, %r1, 0; @%p0 exit; setp.eq.u32 %p1, %r2, 0; setp.ne.u32 %p2, %r0, 0;\n"
      "  @%p1 fence.acq_rel.gpu; @%p1 red.relaxed.gpu.global.add.s32 [%rd0], 1; @%p1 exit; @%p2 bra reset;\n"
      "wait: ld.global.acquire.gpu.b32 %r3, [%rd0]; setp.ne.u32 %p0, %r3, 1; @%p0 bra wait;\n"
      "reset: st.global.b32 [%rd0], 5;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(80, words);
  words[0] = 0;
  EXPECT_OK(tb_run_sample(device, text, words, 0, (tb_dim3){2, 1, 1}));
  EXPECT_EQ(words[0], 5);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, (tb_dim3){2, 1, 1}), TILEBED_DEVICE_ERROR,
               "global-race");
  EXPECT_EQ(words[0], 5); /* a launch that fails is undone */
  device->calls->close(device);
}

/* Every thread copies one word to the same place. With `fault`, the words differ. */
TEST(Ordering, several_threads_may_copy_the_same_value) {
  static const char text[] =
      ".version 8.0\n.target sm_80\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .b64 %rd<2>; .shared .b32 scale;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; and.b32 %r2, %r1, %r0;\n"
      "  mad.wide.u32 %rd1, %r2, 4, %rd0; cp.async.ca.shared.global [scale], [%rd1], 4;\n"
      "  cp.async.wait_all; bar.sync 0; ld.shared.b32 %r3, [scale];\n"
      "  mad.wide.u32 %rd1, %r1, 4, %rd0; st.global.b32 [%rd1+8], %r3;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(80, words);
  words[0] = 7, words[1] = 8;
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  EXPECT_EQ(words[2 + 100], 7);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "also written by");
  device->calls->close(device);
}

/* Block 0 hands 16 bytes to block 1 by a bulk store and a flag. Fault 1 waits only until the store has read
 * shared memory, and fault 2 leaves its group in flight. */
TEST(Ordering, a_bulk_store_must_have_landed_before_its_flag_is_set) {
  static const char text[] =
      ".version 8.0\n.target sm_90\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .b64 %rd0; .reg .pred %p<3>; .shared .align 16 .b8 sums[16];\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x;\n"
      "  setp.ne.u32 %p0, %r1, 0; @%p0 exit; setp.ne.u32 %p0, %r2, 0; @%p0 bra wait;\n"
      "  st.shared.v4.b32 [sums], {1, 2, 3, 4}; fence.proxy.async;\n"
      "  cp.async.bulk.global.shared::cta.bulk_group [%rd0+16], [sums], 16; cp.async.bulk.commit_group;\n"
      "  setp.eq.u32 %p1, %r0, 0; setp.eq.u32 %p2, %r0, 2; cp.async.bulk.wait_group.read 0;\n"
      "  @%p1 cp.async.bulk.wait_group 0; @%p2 cp.async.bulk.wait_group 1;\n"
      "  st.release.gpu.global.b32 [%rd0], 1; exit;\n"
      "wait: ld.acquire.gpu.global.b32 %r3, [%rd0]; setp.ne.u32 %p0, %r3, 1; @%p0 bra wait;\n"
      "  ld.global.b32 %r3, [%rd0+28]; st.global.b32 [%rd0+32], %r3;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(90, words);
  memset(words, 0, sizeof words);
  for (uint32_t fault = 1; fault <= 2; fault++)
    EXPECT_ERROR(tb_run_sample(device, text, words, fault, (tb_dim3){2, 1, 1}), TILEBED_DEVICE_ERROR,
                 "wait_group without .read");
  EXPECT_OK(tb_run_sample(device, text, words, 0, (tb_dim3){2, 1, 1}));
  EXPECT_EQ(words[8], 4);
  device->calls->close(device);
}

/* One thread stores 16 bytes and then adds to them twice. With `fault`, the store may land last. */
TEST(Ordering, bulk_reductions_need_no_order_among_themselves) {
  static const char text[] =
      ".version 8.0\n.target sm_90\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<2>; .reg .b64 %rd0; .reg .pred %p; .shared .align 16 .b8 sums[16];\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x;\n"
      "  setp.ne.u32 %p, %r1, 0; @%p exit; st.shared.v4.b32 [sums], {1, 2, 3, 4}; fence.proxy.async;\n"
      "  cp.async.bulk.global.shared::cta.bulk_group [%rd0], [sums], 16; cp.async.bulk.commit_group;\n"
      "  setp.eq.u32 %p, %r0, 0; @%p cp.async.bulk.wait_group 0;\n"
      "  cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%rd0], [sums], 16;\n"
      "  cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%rd0], [sums], 16;\n"
      "  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; st.global.b32 [%rd0], 0;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(90, words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  EXPECT(words[0] == 0 && words[3] == 12);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "wait_group without .read");
  device->calls->close(device);
}

/* Thread 0 builds a tensor map, and thread 32 prefetches through it. The faults: 1 acquires another map, 2
 * changes the map after acquiring it, and 3 has no barrier. */
TEST(Ordering, a_tensor_map_must_be_acquired_after_it_is_written) {
  static const char text[] =
      ".version 8.3\n.target sm_90a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<2>; .reg .b64 %rd<2>; .reg .pred %p<5>;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0;\n"
      "  setp.eq.u32 %p1, %r0, 1; setp.eq.and.u32 %p2, %r0, 2, %p0; setp.ne.u32 %p3, %r0, 3;\n"
      "  @%p0 tensormap.replace.tile.global_address.global.b1024.b64 [%rd0], %rd0;\n"
      "  @%p0 tensormap.replace.tile.rank.global.b1024.b32 [%rd0], 0;\n"
      "  @%p0 tensormap.replace.tile.global_dim.global.b1024.b32 [%rd0], 0, 16;\n"
      "  @%p0 tensormap.replace.tile.box_dim.global.b1024.b32 [%rd0], 0, 16;\n"
      "  @%p0 tensormap.replace.tile.element_stride.global.b1024.b32 [%rd0], 0, 1;\n"
      "  selp.u64 %rd1, 128, 0, %p1; add.u64 %rd1, %rd1, %rd0; fence.proxy.tensormap::generic.release.gpu;\n"
      "  @%p0 fence.proxy.tensormap::generic.acquire.gpu [%rd1], 128;\n"
      "  @%p2 tensormap.replace.tile.global_dim.global.b1024.b32 [%rd0], 0, 32;\n"
      "  @%p3 bar.sync 0; setp.ne.u32 %p4, %r1, 32; @%p4 exit;\n"
      "  cp.async.bulk.prefetch.tensor.1d.L2.global [%rd0, {0}];\n"
      "}\n";
  tb_device *device = tb_open_for_samples(90, words);
  memset(words, 0, sizeof words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  for (uint32_t fault = 1; fault <= 2; fault++)
    EXPECT_ERROR(tb_run_sample(device, text, words, fault, one), TILEBED_DEVICE_ERROR,
                 "a fence.proxy.tensormap");
  for (uint64_t seed = 0; seed < 8; seed++) {
    tb_simulator_set_schedule(device, seed);
    memset(words, 0, sizeof words); /* so a use that comes first finds no map */
    EXPECT_ERROR(tb_run_sample(device, text, words, 3, one), TILEBED_DEVICE_ERROR, "tensor map");
  }
  device->calls->close(device);
}
