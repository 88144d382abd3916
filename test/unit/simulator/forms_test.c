/* Single PTX instructions in all their forms, on random and edge operands. On a GPU each result must be the
 * simulator's, bit for bit. Elsewhere the simulator's results must have the digest that an H100's had. */
#include "base/arithmetic.h"
#include "common/random.h"
#include "common/shim.h"
#include "unit/simulator/probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 128, BLOCKS = 8, COUNT = THREADS * BLOCKS, MOST_FORMS = 400, FORM_BYTES = 480 };

/* A form reads these registers, of which hx, hy and hz are the lower halves of x, y and z, and n is a
 * predicate. It may use the 16 bytes at G in global memory and at m in shared memory. Its results are d, e, f
 * and g, or D of 64 bits, h of 16, and the predicates p and q. */
typedef struct {
  u32 a, b, c, s;         /* f32 values, and a small count */
  u32 i, j, k, t;         /* integers, and a small count */
  u32 x, y, z;            /* pairs of f16 or bf16 values */
  u32 u, v, w, unused[2]; /* the same, but finite and moderate, also as 8-bit floats */
  u64 A, B, C, I, J, K;   /* f64 values, and integers */
  u64 padding[2];
} operands;

typedef struct {
  const char *name;
  uint64_t digest;
  const char *forms[48]; /* in which <one|other> stands for each in turn */
} group;

#define ROUNDED "<rn|rz|rm|rp>"
#define WHOLE "<rni|rzi|rmi|rpi>"
#define MMA "mma.sync.aligned."
#define GLOBAL(type, bits, old, given, result)                                                             \
  "st.global.b" #bits " [G], " #old "; red.global." type " [G], " #given "; ld.global.b" #bits " " #result \
  ", [G]"
#define STAGED "st.shared.v4.b32 [m], {x, y, z, u}; bar.warp.sync -1; "

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long forms are joined on purpose */
static const group groups[] = {
    {"integers",
     0xb0e97196d8d6a624,
     {"<add|sub|mul.lo|mul.hi|min|max|mul24.lo|mul24.hi>.<s32|u32> d, i, j",
      "<add|sub>.sat.s32 d, i, j",
      "<add|sub|mul.lo|mul.hi|min|max>.<s64|u64> D, I, J",
      "<add|sub|mul.lo|mul.hi|min|max>.<s16|u16> h, hx, hy",
      "<mad.lo|mad.hi|mad24.lo|mad24.hi|sad>.<s32|u32> d, i, j, k",
      "mad.hi.sat.s32 d, i, j, k",
      "mad.<lo|hi>.<s64|u64> D, I, J, K",
      "mul.wide.<s32|u32> D, i, j",
      "mad.wide.<s32|u32> D, i, j, K",
      "mul.wide.<s16|u16> d, hx, hy",
      "mad.wide.<s16|u16> d, hx, hy, k",
      "or.b32 j, j, 2; <div|rem>.<s32|u32> d, i, j",
      "or.b64 J, J, 2; <div|rem>.<s64|u64> D, I, J",
      "<neg|abs>.s32 d, i",
      "<neg|abs>.s64 D, I",
      "<neg|abs>.s16 h, hx",
      "<add|min|max>.<s16x2|u16x2> d, x, y",
      "<min|max>.relu.<s32|s16x2> d, i, j",
      "add.cc.u32 d, i, j; addc.cc.u32 e, k, x; addc.u32 f, 0, 0",
      "sub.cc.u32 d, i, j; subc.cc.u32 e, k, x; subc.u32 f, 0, 0",
      "mad.lo.cc.u32 d, i, j, k; madc.hi.cc.u32 e, i, j, x; addc.u32 f, 0, 0",
      "add.cc.u64 D, I, J; addc.u32 f, 0, 0",
      "<dp4a|dp2a.lo|dp2a.hi>.<s32|u32>.<s32|u32> d, x, y, k"}},
    {"bits",
     0x8896fd6a777930a9,
     {"<and|or|xor>.b32 d, i, j",
      "<and|or|xor>.b64 D, I, J",
      "<not|cnot|brev|popc|clz>.b32 d, i",
      "<not|brev>.b64 D, I",
      "<popc|clz>.b64 d, I",
      "<shl.b32|shr.u32|shr.s32> d, i, s",
      "<shl.b64|shr.u64|shr.s64> D, I, s",
      "<shl.b16|shr.u16|shr.s16> h, hx, s",
      "shf.<l|r>.<wrap|clamp>.b32 d, i, j, s",
      "bfe.<s32|u32> d, i, s, t",
      "bfe.<s64|u64> D, I, s, t",
      "bfi.b32 d, i, j, s, t",
      "bfi.b64 D, I, J, s, t",
      "bfind<|.shiftamt>.<s32|u32> d, i",
      "bfind<|.shiftamt>.<s64|u64> d, I",
      "prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> d, x, y, z",
      "lop3.b32 d, x, y, z, <0xe8|0x96|0x1a>",
      "bmsk.<wrap|clamp>.b32 d, s, t",
      "szext.<wrap|clamp>.<s32|u32> d, i, s",
      "mov.b64 D, {hx, hy, hz, hx}",
      "mov.b32 {_, h}, x",
      "mov.b64 {f, g}, I"}},
    {"floats",
     0x81ff21ffc4bb04c8,
     {"<add|sub|mul|div>." ROUNDED "<|.ftz>.f32 d, a, b", "<add|mul>.sat.f32 d, a, b",
      "fma." ROUNDED "<|.ftz|.sat>.f32 d, a, b, c", "<rcp|sqrt>." ROUNDED "<|.ftz>.f32 d, a",
      "<add|sub|mul|div>." ROUNDED ".f64 D, A, B", "fma." ROUNDED ".f64 D, A, B, C",
      "<rcp|sqrt>." ROUNDED ".f64 D, A", "<neg|abs><|.ftz>.f32 d, a", "<neg|abs>.f64 D, A",
      "<min|max><|.ftz|.NaN|.xorsign.abs>.f32 d, a, b", "<min|max|copysign>.f64 D, A, B",
      "copysign.f32 d, a, b", "<add|sub|mul><|.ftz|.sat>.f16x2 d, x, y",
      "<add|mul|min|max>.<f16|bf16> h, hx, hy", "<add|sub|mul>.bf16x2 d, x, y",
      "fma.rn<|.relu>.<f16x2|bf16x2> d, x, y, z", "fma.rn<|.ftz|.sat>.f16 h, hx, hy, hz",
      "<min|max><|.NaN>.<f16x2|bf16x2> d, x, y", "<neg|abs>.<f16x2|bf16x2> d, x"}},
    {"comparisons",
     0x9b37459edf7e02e3,
     {"setp.<eq|ne|lt|le|gt|ge>.<s32|u32> p, i, j", "setp.<lt|ge>.<s64|u64> p, I, J",
      "setp.<lt|eq>.<s16|u16> p, hx, hy", "setp.<lo|ls|hi|hs>.u32 p, i, j",
      "setp.<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>.f32 p, a, b", "setp.<eq|gt>.ftz.f32 p, a, b",
      "setp.<lt|neu>.f64 p, A, B", "setp.lt.<and|or|xor>.s32 p|q, i, j, !n",
      "setp.<lt|geu>.<f16x2|bf16x2> p|q, x, y", "setp.gt.<f16|bf16> p, hx, hy",
      "set.lt.<u32|f32>.<s32|f32> d, a, b", "set.le.<f16x2|u32>.f16x2 d, x, y",
      "set.gt.bf16x2.bf16x2 d, x, y", "selp.b32 d, i, j, n", "selp.b64 D, I, J, n",
      "slct.b32.<s32|f32> d, i, j, c",
      "testp.<finite|infinite|number|notanumber|normal|subnormal>.f32 p, a"}},
    {"conversions",
     0x1887962efd0eb4c1,
     {"cvt<|.sat>.<s8|u8|s16|u16>.<s32|u32> d, i",
      "cvt.<s32|u32>.<s8|u8|s16|u16> d, i",
      "cvt.<s64|u64>.<s8|s32|u32> D, i",
      "cvt<|.sat>.<s32|u32>.<s64|u64> d, I",
      "cvt." WHOLE ".<s32|u32|s16|u8|f32>.f32 d, a",
      "cvt." WHOLE ".<s64|u64>.f32 D, a",
      "cvt." WHOLE ".<s32|u32>.f64 d, A",
      "cvt." WHOLE ".<s64|u64|f64>.f64 D, A",
      "cvt.<rni|rzi>.s32.<f16|bf16> d, hx",
      "cvt." ROUNDED ".f32.<s32|u32> d, i",
      "cvt." ROUNDED ".f32.<s64|u64> d, I",
      "cvt." ROUNDED ".f64.<s64|u64> D, I",
      "cvt." ROUNDED ".<f16|bf16>.s32 h, i",
      "cvt." ROUNDED "<|.ftz>.f32.f64 d, A",
      "cvt." ROUNDED ".<f16|bf16>.f32 h, a",
      "cvt.rn.<f16|bf16>.f64 h, A",
      "cvt<|.ftz>.f64.f32 D, a",
      "cvt.f32.<f16|bf16> d, hx",
      "cvt.<sat|ftz>.f32.f32 d, a",
      "cvt.<rn|rz><|.relu|.satfinite>.<f16x2|bf16x2>.f32 d, a, b",
      "cvt.<rna|rn|rz|rna.satfinite>.tf32.f32 d, a",
      "cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32 h, a, b",
      "cvt.rn.satfinite.<e4m3x2|e5m2x2>.f16x2 h, x",
      "cvt.rn.f16x2.<e4m3x2|e5m2x2> d, hx",
      "cvt.pack.sat.<s16|u16>.s32 d, i, j",
      "cvt.pack.sat.<s8|u8|s4|u4>.s32.b32 d, i, j, x"}},
    {"warps",
     0x5f24715919ec5884,
     {"shfl.sync.<up|down|bfly|idx>.b32 d|p, x, s, <0|31|0x181f|0x1000>, -1",
      "vote.sync.<all|any|uni>.pred p, n, -1", "vote.sync.ballot.b32 d, !n, -1",
      "match.any.sync.b32 d, s, -1", "match.all.sync.b32 d|p, s, -1",
      "redux.sync.<add|min|max>.<s32|u32> d, i, -1", "redux.sync.<and|or|xor>.b32 d, i, -1",
      "elect.sync d|p, -1", "mov.b32 d, %%lanemask_<lt|le|eq|ge|gt>", "bar.red.popc.u32 d, 1, n",
      "bar.red.<and|or>.pred p, 2, 128, n", "movmatrix.sync.aligned.m8n8.trans.b16 d, x",
      STAGED "ldmatrix.sync.aligned.m8n8.x4<|.trans>.shared.b16 {d, e, f, g}, [m]",
      STAGED "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {d, e}, [m]",
      "stmatrix.sync.aligned.m8n8.x4<|.trans>.shared.b16 [m], {x, y, z, u}; bar.warp.sync -1; "
      "ld.shared.v4.b32 {d, e, f, g}, [m]"}},
    {"atomics",
     0x940a345022a29b65,
     {GLOBAL("<add.u32|min.s32|max.u32|inc.u32|dec.u32|and.b32|xor.b32>", 32, i, j, d),
      GLOBAL("add.f32", 32, a, b, d), GLOBAL("add.noftz.<f16x2|bf16x2>", 32, x, y, d),
      GLOBAL("<add.u64|min.s64|max.u64>", 64, I, J, D), GLOBAL("add.f64", 64, A, B, D),
      "st.shared.b32 [m], a; atom.shared.add.f32 e, [m], b; ld.shared.b32 d, [m]",
      "st.shared.b32 [m], s; atom.shared.cas.b32 e, [m], t, i; ld.shared.b32 d, [m]",
      "st.global.v2.b32 [G], {a, c}; atom.global.add.v2.f32 {f, g}, [G], {b, a}; ld.global.v2.b32 {d, e}, "
      "[G]",
      "st.global.b32 [G], x; ld.global.<s8|u8|s16|u16> d, [G+2]",
      "st.global.b32 [G], x; ld.global.<s8|s32|u32> D, [G]"}},
    {"products",
     0xa17cc556c62dbc71,
     {MMA "m8n8k4.<row|col>.<row|col>.f16.f16.f16.f16 {d, e, f, g}, {u, v}, {w, u}, {v, w, u, v}",
      MMA "m16n8k8.row.col.f32.bf16.bf16.f32 {d, e, f, g}, {u, v}, {w}, {u, v, w, u}",
      MMA "m16n8k8.row.col.f16.f16.f16.f16 {d, e}, {u, v}, {w}, {v, u}",
      MMA "m16n8k32.row.col<|.satfinite>.s32.<s8|u8>.s8.s32 {d, e, f, g}, {x, y, z, u}, {v, w}, {i, j, k, i}",
      MMA "m8n8k32.row.col.s32.<s4|u4>.<s4|u4>.s32 {d, e}, {x}, {y}, {i, j}",
      MMA "m16n8k32.row.col.s32.s4.u4.s32 {d, e, f, g}, {x, y}, {z}, {i, j, k, i}",
      MMA "m16n8k64.row.col.s32.u4.s4.s32 {d, e, f, g}, {x, y, z, u}, {v, w}, {i, j, k, i}",
      MMA "m16n8k32.row.col.f32.<e4m3|e5m2>.e4m3.f32 {d, e, f, g}, {u, v, w, u}, {v, w}, {u, v, w, u}",
      MMA "m16n8k16.row.col.f32.e4m3.e4m3.f32 {d, e, f, g}, {u, v}, {w}, {u, v, w, u}",
      STAGED
      "and.b32 m, m, -512; wmma.load.c.sync.aligned.<row|col>.m16n16k16.shared.f16 {d, e, f, g}, [m], 16"}}};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* ---- Operands ---- */

/* A float with these field widths: an edge, or any bits, or a moderate value with few bits, so that many sums
 * and conversions are ties. */
static u64 random_float(tb_random *random, int exponent_bits, int fraction_bits) {
  const u64 bits = tb_random_bits(random), fraction = (1ull << fraction_bits) - 1,
            top = (1ull << exponent_bits) - 1;
  const u64 exponents[] = {0, 0, 1, top / 2, top - 1, top},
            fractions[] = {0, 0, 1, fraction, fraction / 2 + 1};
  const u64 sign = bits >> 63 << (exponent_bits + fraction_bits);
  if (tb_random_chance(random, 20))
    return sign | exponents[bits % 6] << fraction_bits | fractions[bits / 6 % 5];
  if (tb_random_chance(random, 20)) return sign | (bits & (top << fraction_bits | fraction));
  const int64_t reach = tb_random_chance(random, 50) ? 3 : TB_MIN(66, (int64_t)top / 2);
  const u64 exponent = top / 2 + (u64)tb_random_between(random, -reach, reach);
  return sign | exponent << fraction_bits |
         (bits & fraction & ~0ull << tb_random_between(random, 0, fraction_bits));
}

static u64 random_integer(tb_random *random, int bits) {
  const u64 any = tb_random_bits(random), sign = 1ull << (bits - 1), edges[] = {0, 1, ~0ull, sign, sign - 1};
  if (tb_random_chance(random, 20)) return edges[any % 5];
  return (u64)((int64_t)any >> tb_random_between(random, tb_random_chance(random, 50) ? 0 : 64 - bits, 63));
}

static const operands *make_operands(void) {
  static operands all[COUNT];
  tb_random random = tb_random_from(3, 0);
  for (operands *o = all; o < all + COUNT; o++) {
    u32 *floats[] = {&o->a, &o->b, &o->c}, *integers[] = {&o->i, &o->j, &o->k};
    u32 *pairs[] = {&o->x, &o->y, &o->z}, *moderate[] = {&o->u, &o->v, &o->w};
    u64 *wide_floats[] = {&o->A, &o->B, &o->C}, *wide_integers[] = {&o->I, &o->J, &o->K};
    const int exponent_bits = tb_random_chance(&random, 50) ? 5 : 8;
    for (int i = 0; i < 3; i++) {
      *floats[i] = (u32)random_float(&random, 8, 23);
      *integers[i] = (u32)random_integer(&random, 32);
      *pairs[i] = (u32)random_float(&random, exponent_bits, 15 - exponent_bits);
      *pairs[i] |= (u32)random_float(&random, exponent_bits, 15 - exponent_bits) << 16;
      *moderate[i] = ((u32)tb_random_bits(&random) & 0x8f8f8f8fu) | 0x30303030u;
      *wide_floats[i] = random_float(&random, 11, 52);
      *wide_integers[i] = random_integer(&random, 64);
    }
    o->s = (u32)tb_random_between(&random, 0, 70);
    o->t = (u32)tb_random_between(&random, 0, 70);
  }
  return all;
}

/* ---- Forms ---- */

typedef struct {
  char texts[MOST_FORMS][FORM_BYTES];
  int count;
} form_list;

static void expand(const char *pattern, form_list *list) {
  const char *open = strchr(pattern, '<');
  if (!open) {
    ASSERT(list->count < MOST_FORMS);
    snprintf(list->texts[list->count++], FORM_BYTES, "%s", pattern);
    return;
  }
  const char *close = strchr(open, '>');
  for (const char *choice = open + 1; choice <= close; choice += strcspn(choice, "|>") + 1) {
    char chosen[FORM_BYTES];
    snprintf(chosen, sizeof chosen, "%.*s%.*s%s", (int)(open - pattern), pattern, (int)strcspn(choice, "|>"),
             choice, close + 1);
    expand(chosen, list);
  }
}

typedef struct {
  u32 words[4];
} result;

/* Which NaN an f64 operation gives is not simulated. */
static void forget_payloads(const form_list *list, result *results) {
  for (int i = 0; i < list->count * COUNT; i++) {
    const char *form = list->texts[i / COUNT];
    double value;
    memcpy(&value, results[i].words, sizeof value);
    const bool gives_f64 =
        strstr(form, "f64") && strstr(form, " D, ") && !strstr(form, ".s64.") && !strstr(form, ".u64.");
    if (gives_f64 && isnan(value)) results[i] = (result){{1, 1, 1, 1}};
  }
}

static result *run_forms(const group *g, form_list *list, void *run(const tb_probe *)) {
  list->count = 0;
  for (const char *const *pattern = g->forms; *pattern; pattern++) expand(*pattern, list);
  static tb_source source = {"forms.c", NULL}; /* so that its text is no leak where `run` skips the test */
  size_t bytes;
  FILE *out = open_memstream((char **)&source.text, &bytes);
  ASSERT(out);
  fputs("#include \"forms.h\"\nDEVICE void forms(const probe_parameters *p) {\n", out);
  for (int i = 0; i < list->count; i++) fprintf(out, "FORM(%d, \"%s\")\n", i, list->texts[i]);
  fputs("}\nPROBE(forms)\n", out);
  fclose(out);
  result *results = run(&(tb_probe){.file = source.name,
                                    .name = "forms",
                                    .further_source = &source,
                                    .threads = THREADS,
                                    .shared_bytes = 16 * THREADS,
                                    .blocks = BLOCKS,
                                    .input = make_operands(),
                                    .input_bytes = COUNT * sizeof(operands),
                                    .output_bytes = (size_t)list->count * COUNT * sizeof(result)});
  free((char *)source.text);
  forget_payloads(list, results);
  return results;
}

static uint64_t digest_of(const form_list *list, const result *results) {
  uint64_t digest = 0;
  for (int i = 0; i < list->count * COUNT * 4; i++)
    digest = ((digest ^ digest >> 31) + results[i / 4].words[i % 4]) * 0x9e3779b97f4a7c15u;
  return digest;
}

static form_list forms;

static void on_simulator(const void *context) {
  const group *g = context;
  result *results = run_forms(g, &forms, tb_probe_simulate);
  EXPECT_THAT(digest_of(&forms, results) == g->digest,
              "the results, with digest %#" PRIx64 ", are not an H100's; InstructionOnGpu.%s tells which",
              digest_of(&forms, results), g->name);
  free(results);
}

static void on_gpu(const void *context) {
  const group *g = context;
  result *real = run_forms(g, &forms, tb_probe_on_gpu), *simulated = run_forms(g, &forms, tb_probe_simulate);
  const operands *all = make_operands();
  for (int form = 0; form < forms.count; form++)
    for (int thread = 0, shown = 0; thread < COUNT && shown < 3; thread++) {
      const u32 *x = real[form * COUNT + thread].words, *y = simulated[form * COUNT + thread].words;
      const operands *o = &all[thread];
      shown +=
          !EXPECT_THAT(memcmp(x, y, sizeof(result)) == 0,
                       "%s gives %x %x %x %x, but is simulated as %x %x %x %x, in thread %d: abc %x %x %x, "
                       "ijk %x %x %x, st %u %u, xyz %x %x %x, ABC %llx %llx %llx, IJ %llx %llx",
                       forms.texts[form], x[0], x[1], x[2], x[3], y[0], y[1], y[2], y[3], thread, o->a, o->b,
                       o->c, o->i, o->j, o->k, o->s, o->t, o->x, o->y, o->z, o->A, o->B, o->C, o->I, o->J);
    }
  EXPECT_THAT(digest_of(&forms, real) == g->digest, "record %#" PRIx64 " as the digest of %s",
              digest_of(&forms, real), g->name);
  free(real);
  free(simulated);
}

TEST_GENERATOR(probe_forms) {
  for (const group *g = groups; g < groups + TB_COUNT(groups); g++)
    tb_register_probe_tests(g->name, on_simulator, on_gpu, g);
}
