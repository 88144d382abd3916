/* Probes of isa/gpu/arithmetic.h. */
#include "probe_kernel.h"

DEVICE arithmetic_inputs read_inputs(const probe_parameters *p) {
  arithmetic_inputs inputs;
  for (u32 at = 0; at < sizeof inputs; at += 8)
    load_global((u8 *)&inputs + at, p->in + grid_thread() * sizeof inputs + at, 8);
  return inputs;
}

DEVICE void write_results(const probe_parameters *p, const void *results, int bytes) {
  for (int at = 0; at < bytes; at += 8)
    store_global(p->out + grid_thread() * bytes + at, (const u8 *)results + at, 8);
}

DEVICE f32 as_f32(u32 word) {
  f32 value;
  copy_bits(&value, &word, 4);
  return value;
}

/* Which NaN comes out of an f32 or f64 operation differs between processors, so a number stands in. */
DEVICE f64 without_nan(f64 value) { return value == value ? value : 12345; }

DEVICE void exact(const probe_parameters *p) {
  const arithmetic_inputs in = read_inputs(p);
  const u32 a = in.words[0], b = in.words[1], c = in.words[2];
  exact_results out;
  out.fma_f64 = without_nan(fma_f64(in.wide[0], in.wide[1], in.wide[2]));
  out.fma_f32 = (f32)without_nan(fma_f32(as_f32(a), as_f32(b), as_f32(c)));
  out.f16_to_f32 = (f32)without_nan(f16_to_f32((f16)(a >> 16)));
  out.fma_f16 = fma_f16((f16)(a >> 16), (f16)(b >> 16), (f16)(c >> 16));
  out.pack_f16 = pack_f16(as_f32(a), as_f32(b));
  out.pack_bf16 = pack_bf16(as_f32(a), as_f32(b));
  out.prmt = prmt(a, b, in.words[3] & 0x7777);
  out.round_to_s32 = round_to_s32(as_f32(a));
  out.pack_bytes = pack_bytes(as_f32(a), as_f32(b), true) | pack_bytes(as_f32(a), as_f32(b), false) << 16;
  UNROLL for (int i = 0; i < 4; i++) out.dp4a[i] = dp4a(a, i / 2 != 0, b, i % 2 != 0, (s32)c);
  write_results(p, &out, sizeof out);
}
PROBE(exact)

DEVICE void approximate(const probe_parameters *p) {
  const arithmetic_inputs in = read_inputs(p);
  const f64 x = in.wide[0];
  const approximate_results out = {expf((f32)x), erff((f32)x), __fdividef((f32)x, (f32)in.wide[1]), exp(x),
                                   erf(x)};
  write_results(p, &out, sizeof out);
}
PROBE(approximate)
