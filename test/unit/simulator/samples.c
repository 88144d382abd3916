#include "unit/simulator/samples.h"

#include "base/error.h"
#include "common/shim.h"
#include "simulator/simulator.h"

#include <string.h>

/* Thread t of block (0, y, z) stores 100 (1 + t % 3) + y + 2 z, by way of a call, a table and a pointer. */
const char tb_calls_sample[] =
    ".version 8.7\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);\n"
    ".const .align 4 .b32 table[3] = {100, 2 * 100, 0x12c};\n"
    ".global .align 8 .u64 second = generic(table) + 4;\n"
    ".global .align 4 .b32 counter;\n"
    ".global .align 1 .b8 format[8] = {37, 100, 32, 37, 46, 49, 102};\n"
    ".func (.param .b32 result) pick(.param .b32 which) {\n"
    "  .reg .b32 %r<2>; .reg .b64 %rd;\n"
    "  ld.param.b32 %r0, [which];\n"
    "  targets: .branchtargets first, middle, last;\n"
    "  brx.idx %r0, targets;\n"
    "first: ld.const.b32 %r1, [table]; st.param.b32 [result], %r1; ret;\n"
    "middle: ld.global.u64 %rd, [second]; ld.b32 %r1, [%rd]; bra done;\n"
    "last: ld.const.b32 %r1, [table+8];\n"
    "done: st.param.b32 [result], %r1; ret;\n"
    "}\n"
    ".visible .entry k(.param .u64 .ptr .global .align 16 out, .param .u32 fault) .maxntid 128, 1, 1 {\n"
    "  .reg .b32 %r<40>; .reg .b64 %rd<8>; .reg .pred %p<8>;\n"
    "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, "
    "0;\n"
    "  .local .align 8 .b8 frame[16];\n"
    "  .loc 1 7 1\n"
    "  rem.u32 %r2, %r1, 3;\n"
    "  { .param .b32 x; .param .b32 y; st.param.b32 [x], %r2; call.uni (y), pick, (x); ld.param.b32 "
    "%r3, [y]; }\n"
    "  mov.u32 %r4, %ctaid.y; mov.u32 %r5, %ctaid.z; mad.lo.u32 %r4, %r5, 2, %r4; add.u32 %r3, %r3, "
    "%r4;\n"
    "  mad.lo.u32 %r4, %r4, 128, %r1; mad.wide.u32 %rd1, %r4, 4, %rd0; st.global.b32 [%rd1], %r3;\n"
    "  red.global.add.u32 [counter], 1;\n"
    "  .loc 2 3 1, function_name helper, inlined_at 1 7 1\n"
    "  setp.eq.u32 %p1, %r0, 1; @%p1 st.local.b32 [frame+64], %r3;\n"
    "  setp.eq.and.u32 %p1, %r0, 2, %p0; @!%p1 ret;\n"
    "  st.local.b32 [frame], -5; st.local.f64 [frame+8], 2.5; cvta.local.u64 %rd2, frame;\n"
    "  { .param .b64 f; .param .b64 v; .param .b32 r; st.param.b64 [f], format; st.param.b64 [v], %rd2;\n"
    "    call (r), vprintf, (f, v); }\n"
    "}\n"
    ".file 1 \"/home/user/kernel.cu\"\n"
    ".file 2 \"helper.cuh\"\n";

/* D = 1 + A B - A B + A B, of which each thread stores the first two columns. */
const char tb_blackwell_sample[] =
    ".version 8.7\n"
    ".target sm_100a\n"
    ".address_size 64\n"
    ".visible .entry k(.param .u64 .ptr .global .align 16 out, .param .u32 fault) .maxntid 128, 1, 1 {\n"
    "  .reg .b32 %r<40>; .reg .b64 %rd<8>; .reg .pred %p<8>;\n"
    "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, "
    "0;\n"
    "  .shared .align 128 .b8 a[4096], b[512]; .shared .align 8 .b64 done; .shared .b32 slot; .reg .b16"
    " %h;\n"
    "  setp.lt.u32 %p1, %r1, 32; setp.eq.u32 %p2, %r0, 1; setp.eq.u32 %p3, %r0, 2; setp.eq.u32 %p4, "
    "%r0, 3;\n"
    "  @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;\n"
    "  @%p0 mbarrier.init.shared.b64 [done], 1;\n"
    "  // Row r of A, and for r below 16 column r of B, holds r sixteen times.\n"
    "  cvt.rn.f16.u32 %h, %r1; mov.b32 %r2, {%h, %h}; shr.u32 %r3, %r1, 3; and.b32 %r4, %r1, 7;\n"
    "  shl.b32 %r3, %r3, 8; mad.lo.u32 %r3, %r4, 16, %r3; add.u32 %r4, %r3, a; add.u32 %r5, %r3, b;\n"
    "  st.shared.v4.b32 [%r4], {%r2, %r2, %r2, %r2}; st.shared.v4.b32 [%r4+128], {%r2, %r2, %r2, %r2};\n"
    "  setp.lt.u32 %p5, %r1, 16;\n"
    "  @%p5 st.shared.v4.b32 [%r5], {%r2, %r2, %r2, %r2}; @%p5 st.shared.v4.b32 [%r5+128], {%r2, %r2, "
    "%r2, %r2};\n"
    "  @!%p2 fence.proxy.async;\n"
    "  bar.sync 0;\n"
    "  ld.shared.b32 %r6, [slot]; and.b32 %r7, %r1, 96; setp.eq.u32 %p6, %r0, 4; selp.b32 %r7, 32, %r7, "
    "%p6;\n"
    "  mad.lo.u32 %r7, %r7, 65536, %r6;\n"
    "  // The accumulator starts with ones in its first two columns, and is otherwise unwritten.\n"
    "  tcgen05.st.sync.aligned.32x32b.x2.b32 [%r7], {0f3F800000, 0f3F800000};\n"
    "  setp.eq.u32 %p6, %r0, 5; @!%p6 tcgen05.wait::st.sync.aligned;\n"
    "  bar.sync 0;\n"
    "  shr.u64 %rd1, a, 4; or.b64 %rd1, %rd1, 0x401000080000; shr.u64 %rd2, b, 4; or.b64 %rd2, %rd2, "
    "0x401000080000;\n"
    "  @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r6], %rd1, %rd2, 0x08040010, 1;\n"
    "  @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r6], %rd1, %rd2, 0x08042010, 1;\n"
    "  @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r6], %rd1, %rd2, 0x08040010, 1;\n"
    "  @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [done];\n"
    "  @%p3 bra read;\n"
    "wait: mbarrier.try_wait.parity.shared.b64 %p7, [done], 0; @!%p7 bra wait;\n"
    "read: tcgen05.ld.sync.aligned.32x32b.x4.b32 {%r10, %r11, %r12, %r13}, [%r7];\n"
    "  tcgen05.ld.sync.aligned.16x256b.x1.b32 {%r14, %r15, %r16, %r17}, [%r7];\n"
    "  tcgen05.wait::ld.sync.aligned;\n"
    "  setp.eq.u32 %p6, %r0, 6; selp.b32 %r10, %r12, %r10, %p6;\n"
    "  mad.wide.u32 %rd3, %r1, 16, %rd0; st.global.v2.b32 [%rd3], {%r10, %r11};\n"
    "  and.b32 %r2, %r1, 3; setp.eq.u32 %p6, %r2, 0; @%p6 st.global.v2.b32 [%rd3+8], {%r15, %r17};\n"
    "  setp.eq.u32 %p6, %r0, 7; @!%p6 bar.sync 0;\n"
    "  and.pred %p1, %p1, !%p4; @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r6, 32;\n"
    "}\n";

/* Computes nothing of use, but has an instruction of most groups. */
const char tb_hopper_sample[] =
    ".version 8.7\n"
    ".target sm_90a\n"
    ".address_size 64\n"
    ".visible .entry k(.param .u64 .ptr .global .align 16 out, .param .u32 fault) .maxntid 128, 1, 1 {\n"
    "  .reg .b32 %r<40>; .reg .b64 %rd<8>; .reg .pred %p<8>;\n"
    "  ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [fault]; mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, "
    "0;\n"
    "  .shared .align 1024 .b8 tile[4096]; .shared .align 128 .b8 map[128]; .shared .align 8 .b64 full;\n"
    "  mad.wide.u32 %rd1, %r1, 16, %rd0; mad.lo.u32 %r2, %r1, 16, tile;\n"
    "  cp.async.cg.shared.global [%r2+2048], [%rd1+2048], 16, 8; cp.async.wait_all;\n"
    "  @%p0 mbarrier.init.shared.b64 [full], 1;\n"
    "  bar.sync 0;\n"
    "  @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 2048;\n"
    "  @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%rd0], 2048, "
    "[full];\n"
    "wait: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra wait;\n"
    "  ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%r4, %r5, %r6, %r7}, [%r2];\n"
    "  mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r4, %r5}, {%r4, %r5}, {%r6}, {%r6, %r7};\n"
    "  wmma.load.c.sync.aligned.row.m16n16k16.shared.f16 {%r12, %r13, %r14, %r15}, [tile], 16;\n"
    "  shr.u64 %rd2, tile, 4; or.b64 %rd2, %rd2, 0x4000004000010000;\n"
    "  wgmma.fence.sync.aligned;\n"
    "  wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r8, %r9, %r10, %r11}, {%r4, %r5, %r6, %r7}, "
    "%rd2, 0, 1, 1, 0;\n"
    "  wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n"
    "  shfl.sync.bfly.b32 %r8, %r8, 1, 31, -1; cvt.rn.f16x2.f32 %r9, %r8, %r9; atom.global.add.u32 %r3,"
    " [%rd0+8192], 1;\n"
    "  bar.sync 0;\n"
    "  stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r2], {%r8, %r9, %r10, %r12}; fence.proxy.async;\n"
    "  barrier.cluster.arrive; barrier.cluster.wait;\n"
    "  setp.ge.u32 %p2, %r1, 32; @%p2 exit;\n"
    "  mad.lo.u32 %r2, %r1, 4, map; st.shared.b32 [%r2], 0; bar.warp.sync -1;\n"
    "  @%p0 tensormap.replace.tile.global_address.shared::cta.b1024.b64 [map], %rd0;\n"
    "  @%p0 tensormap.replace.tile.rank.shared::cta.b1024.b32 [map], 0;\n"
    "  @%p0 tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [map], 0, 128;\n"
    "  @%p0 tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [map], 0, 4096;\n"
    "  @%p0 tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [map], 0, 1;\n"
    "  tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
    "[%rd0+12288], [map], 128;\n"
    "  fence.proxy.tensormap::generic.acquire.gpu [%rd0+12288], 128;\n"
    "  @%p0 cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%rd0+12288, {256}], [tile];\n"
    "  cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;\n"
    "}\n";

tb_device *tb_open_for_samples(int arch, uint32_t *words) {
  tb_device *device = NULL;
  ASSERT_OK(tb_simulator_open(arch, &device));
  ASSERT_OK(tb_simulator_expose(device, words, TB_SAMPLE_WORDS * sizeof *words, true));
  return device;
}

tilebed_status tb_run_sample(tb_device *device, const char *text, const uint32_t *words, uint32_t fault,
                             tb_dim3 grid) {
  static uint64_t parameters[4096];
  parameters[0] = (uintptr_t)words;
  parameters[1] = fault;
  tb_ptx_launch launch = {.grid = grid, .block = {TB_SAMPLE_THREADS, 1, 1}, .parameters = parameters};
  tb_ptx_module *module = NULL;
  TB_TRY(tb_ptx_load(device, text, strlen(text), &module));
  tilebed_status status = tb_ptx_find_kernel(module, "k", &launch.kernel);
  if (status == TILEBED_OK) status = tb_ptx_run(device, &launch);
  tb_ptx_unload(module);
  return status;
}
