/* Blackwell's instructions, which no hardware test covers. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "simulator/simulator.h"
#include "unit/simulator/samples.h"

#include <string.h>

static const tb_dim3 one = {1, 1, 1};
static _Alignas(256) uint32_t words[TB_SAMPLE_WORDS];

TEST(Blackwell, multiplies_in_tensor_memory) {
  tb_device *device = tb_open_for_samples(100, words);
  EXPECT_OK(tb_run_sample(device, tb_blackwell_sample, words, 0, one));
  for (int row = 0; row < TB_SAMPLE_THREADS; row++) {
    float values[4];
    memcpy(values, words + 4 * row, sizeof values);
    EXPECT(values[0] == 1 && values[1] == (float)(1 + 16 * row));
    const int upper = row / 32 * 32 + row % 32 / 4; /* the row that the shape 16x256b gives this thread */
    EXPECT(row % 4 || (values[2] == (float)(1 + 16 * upper) && values[3] == (float)(1 + 16 * (upper + 8))));
  }
  device->calls->close(device);
}

TEST(Blackwell, keeps_the_rules_of_tensor_memory) {
  static const char *const reports[] = {[1] = "proxy-fence",
                                        [2] = "a tcgen05.commit, and a wait",
                                        [3] = "a tcgen05.dealloc",
                                        [4] = "its warp may touch only",
                                        [5] = "a tcgen05.wait",
                                        [6] = "unwritten",
                                        [7] = "tensor"};
  tb_device *device = tb_open_for_samples(100, words);
  for (uint32_t fault = 1; fault < TB_COUNT(reports); fault++)
    for (uint64_t seed = 0; seed < 4; seed++) {
      tb_simulator_set_schedule(device, seed);
      EXPECT_ERROR(tb_run_sample(device, tb_blackwell_sample, words, fault, one), TILEBED_DEVICE_ERROR,
                   reports[fault]);
    }
  device->calls->close(device);
}

TEST(Blackwell, adds_16_bit_floats_to_f32) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .f32 %f<2>; .reg .b16 %h; .reg .b64 %rd0; ld.param.u64 %rd0, [out]; mov.b16 %h, 0x4200;\n"
      "  fma.rn.f32.f16 %f0, %h, %h, 0f47800000; sub.f32.bf16 %f1, %h, %f0; st.global.v2.f32 [%rd0], {%f0, "
      "%f1};\n"
      "}\n";
  tb_device *device = tb_open_for_samples(100, words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  float values[2];
  memcpy(values, words, sizeof values);
  EXPECT(values[0] == 3 * 3 + 65536 && values[1] == 32 - values[0]); /* 0x4200 is 3 in f16, and 32 in bf16 */
  device->calls->close(device);
}

/* With `fault`, the columns are freed before the loaded value is stored. */
TEST(Blackwell, a_load_whose_result_is_stored_needs_no_wait) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<4>; .reg .v2 .b32 v; .reg .b64 %rd0; .reg .pred %p<3>; .shared .b32 slot;\n"
      "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x;\n"
      "  setp.ne.u32 %p0, %r0, 0; setp.ge.u32 %p1, %r1, 32; @%p1 exit;\n"
      "  tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32; ld.shared.b32 %r2, [slot];\n"
      "  tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {%r1}; tcgen05.wait::st.sync.aligned;\n"
      "  tcgen05.ld.sync.aligned.32x32b.x1.b32 {v.x}, [%r2]; add.u32 v.y, v.x, 100;\n"
      "  @%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;\n"
      "  mad.wide.u32 %rd0, %r1, 8, %rd0; st.global.v2.b32 [%rd0], {v.y, v.x};\n"
      "  @!%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(100, words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  EXPECT(words[2 * 31] == 131 && words[2 * 31 + 1] == 31);
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "a tcgen05.wait");
  device->calls->close(device);
}

/* A and B hold ones. Row r has the scale 2^(r % 5) in byte 1 of its word, and column c has 2^(c % 5 - 1) in
 * byte 0. A product of f16 zeros then divides D by 4. Each warp addresses the first quarter's lanes, as
 * DeepGEMM's do. */
TEST(Blackwell, applies_block_scales) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<12>; .reg .b64 %rd<4>; .reg .pred %p<4>; .reg .b16 %h; .reg .f32 %f<2>;\n"
      "  .shared .align 128 .b8 ones[4096], zeros[4096], scales[512]; .shared .align 8 .b64 done;\n"
      "  .shared .b32 slot; ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x;\n"
      "  setp.eq.u32 %p0, %r1, 0; setp.lt.u32 %p1, %r1, 32; setp.eq.and.u32 %p2, %r0, 0, %p0;\n"
      "  @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;\n"
      "  @%p0 mbarrier.init.shared.b64 [done], 1; mov.b32 %r2, 0x38383838;\n"
      "  mad.lo.u32 %r3, %r1, 32, ones; st.shared.v4.b32 [%r3], {%r2, %r2, %r2, %r2};\n"
      "  st.shared.v4.b32 [%r3+16], {%r2, %r2, %r2, %r2}; mad.lo.u32 %r3, %r1, 32, zeros;\n"
      "  st.shared.v4.b32 [%r3], {0, 0, 0, 0}; st.shared.v4.b32 [%r3+16], {0, 0, 0, 0};\n"
      "  rem.u32 %r2, %r1, 5; shl.b32 %r2, 3, %r2; cvt.rn.f32.u32 %f0, %r2; mul.f32 %f0, %f0, 0f3E800000;\n"
      "  mul.f32 %f1, %f0, 0f3F000000; cvt.rp.satfinite.ue8m0x2.f32 %h, %f0, %f1; cvt.u32.u16 %r2, %h;\n"
      "  and.b32 %r3, %r1, 31; shr.u32 %r4, %r1, 5; mad.lo.u32 %r3, %r3, 4, %r4;\n"
      "  mad.lo.u32 %r3, %r3, 4, scales; st.shared.b32 [%r3], %r2; fence.proxy.async; bar.sync 0;\n"
      "  ld.shared.b32 %r6, [slot]; add.u32 %r7, %r6, 16;\n"
      "  shr.u64 %rd1, ones, 4; or.b64 %rd1, %rd1, 0x401000080000; shr.u64 %rd2, zeros, 4;\n"
      "  or.b64 %rd2, %rd2, 0x401000080000; shr.u64 %rd3, scales, 4; or.b64 %rd3, %rd3, 0x400800000000;\n"
      "  @%p2 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r7], %rd3;\n"
      "  @%p0 tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%r6], %rd1, %rd1, 0x28840000, [%r7], "
      "[%r7], 0;\n"
      "  @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r6], %rd2, %rd2, 0x08040010, 1, 2;\n"
      "  @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [done];\n"
      "wait: mbarrier.try_wait.parity.shared.b64 %p3, [done], 0; @!%p3 bra wait;\n"
      "  tcgen05.ld.sync.aligned.32x32b.x4.b32 {%r8, %r9, %r10, %r11}, [%r6]; "
      "tcgen05.wait::ld.sync.aligned;\n"
      "  mad.wide.u32 %rd0, %r1, 16, %rd0; st.global.v4.b32 [%rd0], {%r8, %r9, %r10, %r11}; bar.sync 0;\n"
      "  @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r6, 32;\n"
      "}\n";
  tb_device *device = tb_open_for_samples(100, words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  for (int i = 0; i < 4 * TB_SAMPLE_THREADS; i++) {
    float value;
    memcpy(&value, words + i, sizeof value);
    ASSERT_THAT(value == (float)(32 / 2 / 4 << i / 4 % 5 << i % 4), "element %d is %g", i, (double)value);
  }
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "unwritten");
  device->calls->close(device);
}

/* The words are a matrix of 8 rows by 4. Rows 5, 1, 9 and 5 are gathered, and scattered to rows 0, 2, 3
 * and 8. With `fault`, the map's box has two rows. */
TEST(Blackwell, gathers_and_scatters_rows) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .b32 %r<2>; .reg .b64 %rd<2>; .reg .pred %p; .shared .align 128 .b8 rows[64]; .shared .b64 "
      "full;\n"
      "  mov.u32 %r1, %tid.x; setp.ne.u32 %p, %r1, 0; @%p exit;\n"
      "  ld.param.u64 %rd0, [out]; add.u64 %rd1, %rd0, 256; ld.param.u32 %r0, [fault]; add.u32 %r0, %r0, 1;\n"
      "  tensormap.replace.tile.global_address.global.b1024.b64 [%rd1], %rd0;\n"
      "  tensormap.replace.tile.rank.global.b1024.b32 [%rd1], 1;\n"
      "  tensormap.replace.tile.global_dim.global.b1024.b32 [%rd1], 0, 16;\n"
      "  tensormap.replace.tile.global_dim.global.b1024.b32 [%rd1], 1, 8;\n"
      "  tensormap.replace.tile.global_stride.global.b1024.b64 [%rd1], 0, 16;\n"
      "  tensormap.replace.tile.box_dim.global.b1024.b32 [%rd1], 0, 16;\n"
      "  tensormap.replace.tile.box_dim.global.b1024.b32 [%rd1], 1, %r0;\n"
      "  tensormap.replace.tile.element_stride.global.b1024.b32 [%rd1], 0, 1;\n"
      "  tensormap.replace.tile.element_stride.global.b1024.b32 [%rd1], 1, 1;\n"
      "  fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%rd1], "
      "128;\n"
      "  mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 64;\n"
      "  cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes\n"
      "      [rows], [%rd1, {0, 5, 1, 9, 5}], [full];\n"
      "wait: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;\n"
      "  cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [%rd1, {0, 0, 2, 3, 8}], "
      "[rows];\n"
      "}\n";
  tb_device *device = tb_open_for_samples(100, words);
  memset(words, 0, sizeof words);
  for (uint32_t i = 0; i < 9 * 4; i++) words[i] = 100 + i;
  EXPECT_ERROR(tb_run_sample(device, text, words, 1, one), TILEBED_DEVICE_ERROR, "whose box has one row");
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  static const uint32_t sources[] = {5, 1, 1, 9, 4,
                                     5, 6, 7, 8}; /* of each row; one past the end reads as zeros */
  for (uint32_t i = 0; i < 9 * 4; i++)
    EXPECT_EQ(words[i], sources[i / 4] == 9 ? 0 : 100 + 4 * sources[i / 4] + i % 4);
  device->calls->close(device);
}

/* Lane l holds 10 - l, but lane 3 a NaN. */
TEST(Blackwell, reduces_floats_over_a_warp) {
  static const char text[] =
      ".version 8.7\n.target sm_100a\n.address_size 64\n"
      ".visible .entry k(.param .u64 out, .param .u32 fault) {\n"
      "  .reg .f32 %f<5>; .reg .b32 %r; .reg .b64 %rd0; .reg .pred %p; ld.param.u64 %rd0, [out];\n"
      "  mov.u32 %r, %laneid; cvt.rn.f32.u32 %f4, %r; sub.f32 %f4, 0f41200000, %f4;\n"
      "  setp.eq.u32 %p, %r, 3; @%p mov.b32 %f4, 0xffc00000;\n"
      "  redux.sync.max.f32 %f0, %f4, -1; redux.sync.max.abs.f32 %f1, %f4, -1;\n"
      "  redux.sync.min.f32 %f2, %f4, -1; redux.sync.min.abs.NaN.f32 %f3, %f4, -1;\n"
      "  st.global.v4.f32 [%rd0], {%f0, %f1, %f2, %f3};\n"
      "}\n";
  tb_device *device = tb_open_for_samples(100, words);
  EXPECT_OK(tb_run_sample(device, text, words, 0, one));
  float values[3];
  memcpy(values, words, sizeof values);
  EXPECT(values[0] == 10 && values[1] == 21 && values[2] == -21 && words[3] == INT32_MAX);
  device->calls->close(device);
}
