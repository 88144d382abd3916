/* Runs single PTX instructions on every thread's inputs. forms_test.c writes the kernel's body, and explains
 * the registers. */
#ifndef TB_UNIT_KERNELS_FORMS_H
#define TB_UNIT_KERNELS_FORMS_H

#include "probe_kernel.h"

#define FORM(index, text)                                                                            \
  asm volatile(                                                                                      \
      "{ .reg .b32 a, b, c, i, j, k, s, t, x, y, z, u, v, w, m, d, e, f, g, r;\n"                    \
      ".reg .b64 A, B, C, I, J, K, G, D, E; .reg .b16 hx, hy, hz, h; .reg .pred p, q, n;\n"          \
      "ld.global.v4.b32 {a, b, c, s}, [%0]; ld.global.v4.b32 {i, j, k, t}, [%0+16];\n"               \
      "ld.global.v4.b32 {x, y, z, u}, [%0+32]; ld.global.v2.b32 {v, w}, [%0+48];\n"                  \
      "ld.global.v2.b64 {A, B}, [%0+64]; ld.global.v2.b64 {C, I}, [%0+80];\n"                        \
      "ld.global.v2.b64 {J, K}, [%0+96]; mov.b64 G, %1; mov.b32 m, %2; setp.lt.s32 n, k, 0;\n"       \
      "cvt.u16.u32 hx, x; cvt.u16.u32 hy, y; cvt.u16.u32 hz, z; mov.b16 h, 0; mov.b64 D, 0;\n"       \
      "mov.b32 d, 0; mov.b32 e, 0; mov.b32 f, 0; mov.b32 g, 0; mov.pred p, 0; mov.pred q, 0;\n" text \
      ";\nmov.b64 {a, b}, D; xor.b32 d, d, a; xor.b32 e, e, b; cvt.u32.u16 r, h; xor.b32 f, f, r;\n" \
      "@p xor.b32 g, g, 1; @q xor.b32 g, g, 2; st.global.v4.b32 [G], {d, e, f, g}; }" ::"l"(         \
          p->in + 128 * grid_thread()),                                                              \
      "l"(p->out + 16 * ((index)*THREADS * block_count() + grid_thread())),                          \
      "r"(shared_base() + 16 * thread_index())                                                       \
      : "memory");                                                                                   \
  warp_sync();

#endif
