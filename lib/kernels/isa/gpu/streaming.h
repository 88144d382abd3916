/* Loads of data that a block reads once, which pass L1 by. */
#ifndef TB_KERNELS_ISA_GPU_STREAMING_H
#define TB_KERNELS_ISA_GPU_STREAMING_H

#define STREAMING_LOAD(shape, registers)                                                                  \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %6, 0;\n"                                                  \
               "@p ld.global.L1::no_allocate.L2::cache_hint.L2::128B" shape " " registers ", [%4], %5; }" \
               : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3])                                           \
               : "l"(address), "l"(policy), "r"((u32)wanted)                                              \
               : "memory")

/* Loads `count` (1, 2 or 4) words, or unless `wanted` gives zeros. `policy` is from cache_policy. */
DEVICE void load_streaming(u32 *words, const void *address, int count, u64 policy, bool wanted) {
  u32 r[4] = {0, 0, 0, 0};
  if (count == 1) STREAMING_LOAD(".b32", "%0");
  if (count == 2) STREAMING_LOAD(".v2.b32", "{%0, %1}");
  if (count == 4) STREAMING_LOAD(".v4.b32", "{%0, %1, %2, %3}");
  UNROLL for (int i = 0; i < count; i++) words[i] = r[i];
}

#endif
