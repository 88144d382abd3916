/* Changes a tensor map on the device, and loads one box through it. The arguments
 * are the box's inner extent, the swizzle mode, the fill mode, and the element stride of the second
 * dimension. */
#include "probe_kernel.h"

enum { BOX_ROOM = 4096, MAP_AT = BOX_ROOM, BARRIER_AT = MAP_AT + 128 };

#define REPLACE(field, ...) \
  asm volatile("tensormap.replace.tile." field ";" ::"r"(map), __VA_ARGS__ : "memory")
#define REPLACE_MODE(field, index, mode) \
  if (p->arguments[index] == (mode)) REPLACE(field ".shared::cta.b1024.b32 [%0], %1", "n"(mode))

DEVICE void reshape(const probe_parameters *p) {
  const u32 map = shared_base() + MAP_AT, barrier = shared_base() + BARRIER_AT;
  const tensor_map *changed = (const tensor_map *)(p->out + BOX_ROOM);
  for (int at = 4 * thread_index(); at < BOX_ROOM; at += 4 * THREADS) set_shared_word(at, 0x11111111);
  set_shared_word(MAP_AT + 4 * thread_index(), ((const u32 *)&p->map)[thread_index()]);
  warp_sync();
  if (thread_index() == 0) {
    REPLACE("elemtype.shared::cta.b1024.b32 [%0], %1", "n"(7)); /* f32 */
    REPLACE("box_dim.shared::cta.b1024.b32 [%0], 0, %1", "r"(p->arguments[0]));
    REPLACE_MODE("swizzle_mode", 1, 0);
    REPLACE_MODE("swizzle_mode", 1, 2);
    REPLACE_MODE("fill_mode", 2, 1);
    REPLACE("element_stride.shared::cta.b1024.b32 [%0], 1, %1", "r"(p->arguments[3]));
    mbarrier_init(barrier, 1);
    fence_mbarrier_init();
  }
  fence_proxy_async();
  warp_sync();
  asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], "
               "[%1], 128;\n"
               "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(changed),
               "r"(map)
               : "memory");
  warp_sync();
  if (thread_index() == 0) {
    mbarrier_arrive_expect_tx(barrier, 4 * p->arguments[0] * 16 / p->arguments[3]);
    tma_load(shared_base(), changed, 4, 2, 0, barrier, false);
  }
  mbarrier_wait(barrier, 0);
  warp_sync();
  dump_shared(p, BOX_ROOM);
  output_word(p, BOX_ROOM / 4 + thread_index(), 0); /* a map's bytes differ between the simulator and a GPU */
}
PROBE(reshape)
