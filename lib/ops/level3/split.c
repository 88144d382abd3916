/* A complex f32 product with TILEBED_MATH_SPLIT is a real one of m x 2n x 2k, which has the same sums of the
 * same products and so the same error bound. kernels/prepass/expand.c writes its operands. It has only real
 * scalars, so where either is not, it goes to the workspace and kernels/epilogue/complex_scale.c finishes.
 *
 * The first launch plan holds those two kernels, and the second is the real product's. */
#include "api/handle.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/level3/level3.h"

/* Under these, the plain path is quicker than preparing the operands. */
enum { LEAST_SIDE = 256, LEAST_PRODUCTS = 1 << 27 };

/* The complex product with a row-major D, and where its real form lies in the workspace. */
typedef struct {
  tilebed_problem problem;
  bool conjugate_a, conjugate_b;
  float alpha[2], beta[2];
  bool copies_a, scales;
  int64_t b_rows, b_length;                   /* stored rows of the complex B, and their elements */
  int64_t a_stride, b_stride, product_stride; /* in floats */
  size_t a_at, product_at, bytes;             /* B comes first */
} real_form;

static float float_of(uint64_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static size_t bytes_of(int64_t rows, int64_t stride) { return (size_t)(rows * stride) * sizeof(float); }

static real_form real_form_of(const tb_op_args *args) {
  const tb_gemm_args *product = args->products;
  const level3_parameters own = tb_level3_args_of(args).kernel;
  const bool swaps = product->problem.d.layout == TILEBED_COLUMN_MAJOR;
  real_form f = {.problem = product->problem,
                 .conjugate_a = args->conjugate[swaps],
                 .conjugate_b = args->conjugate[!swaps],
                 .alpha = {float_of(product->alpha_bits), float_of(own.alpha_i.bits)},
                 .beta = {float_of(product->beta_bits), float_of(own.beta_i.bits)},
                 .scales = own.alpha_i.bits || own.beta_i.bits};
  tilebed_problem *p = &f.problem;
  if (swaps) {
    p->m = product->problem.n, p->n = product->problem.m;
    p->a = product->problem.b, p->b = product->problem.a;
    p->a.layout = tb_other_layout(p->a.layout), p->b.layout = tb_other_layout(p->b.layout);
    p->d.layout = TILEBED_ROW_MAJOR;
  }
  f.copies_a = p->a.layout == TILEBED_COLUMN_MAJOR;
  f.b_rows = p->b.layout == TILEBED_ROW_MAJOR ? p->k : p->n;
  f.b_length = p->b.layout == TILEBED_ROW_MAJOR ? p->n : p->k;
  f.a_stride = tb_round_up(p->m, 64), f.b_stride = tb_round_up(2 * f.b_length, 64);
  f.product_stride = tb_round_up(2 * p->n, 64);
  f.a_at = bytes_of(2 * f.b_rows, f.b_stride);
  f.product_at = f.a_at + (f.copies_a ? bytes_of(2 * p->k, f.a_stride) : 0);
  f.bytes = f.product_at + (f.scales ? bytes_of(p->m, f.product_stride) : 0);
  return f;
}

/* For planning, `workspace` is NULL, which is as well aligned as the real one will be. */
static tb_op_args real_args(const real_form *f, unsigned char *workspace) {
  const double alpha = f->scales ? 1 : f->alpha[0], beta = f->scales ? 0 : f->beta[0];
  tilebed_problem p = f->problem;
  p.n *= 2, p.k *= 2;
  p.a.ld *= 2, p.c.ld *= 2, p.d.ld *= 2;
  p.b.data = workspace, p.b.ld = f->b_stride;
  if (f->copies_a) p.a.data = workspace ? workspace + f->a_at : NULL, p.a.ld = f->a_stride;
  if (f->scales) p.d.data = workspace ? workspace + f->product_at : NULL, p.d.ld = f->product_stride;
  p.alpha = &alpha, p.beta = &beta;
  tb_op_args plain = {.operation = &tb_gemm};
  tb_gemm_args_make(&p, plain.products);
  return plain;
}

static int64_t blocks_for(int64_t rows, int64_t length) {
  return rows * tb_divide_up(length, ELEMENTWISE_SPAN);
}

static bool may_split(const tb_op_plan *plan) {
  const tilebed_problem *p = &plan->args.products->problem;
  const double m = (double)p->m, n = (double)p->n, k = (double)p->k;
  return p->math == TILEBED_MATH_SPLIT && p->a.type == TILEBED_F32 && plan->device->info.arch == 90 &&
         tb_is_strided(p->batch.kind) && p->batch.count == 1 && !p->choice.kernel && !p->device_alpha &&
         !p->device_beta && TB_MIN(TB_MIN(p->m, p->n), p->k) >= LEAST_SIDE && m * n * k >= LEAST_PRODUCTS &&
         (m + n) * k + m * n < 0x1p36; /* which keeps the grids within 32 bits */
}

static tilebed_status load(tilebed_handle *handle, tb_op_plan *plan, tb_phase phase, int64_t blocks) {
  tb_program program = {.file = "prepass/expand.c", .entry = "tilebed_expand", .overlay = handle->overlay};
  if (phase == TB_REDUCE) {
    program.file = "epilogue/complex_scale.c", program.entry = "tilebed_complex_scale";
    tb_program_define(&program, "WIDE_ACCUMULATOR_TYPE", "f32");
    tb_program_define(&program, "SCALAR_TYPE", "f32");
    tb_program_define(&program, "D_TYPE", "f32");
  }
  plan->plans->plan.blocks[phase] = blocks;
  return plan->device->calls->load(plan->device, &program, (tb_block_shape){ELEMENTWISE_THREADS, 0},
                                   &plan->plans->kernels[phase]);
}

tilebed_status tb_plan_split_complex(tilebed_handle *handle, tb_op_plan *plan) {
  if (!may_split(plan)) return TILEBED_OK;
  const real_form f = real_form_of(&plan->args);
  const tb_op_args real = real_args(&f, NULL);
  TB_TRY(tb_plan_for(handle, plan->device, &real, &plan->plans[1]));
  if (plan->plans[1].plan.decision.geometry.math != TILEBED_MATH_SPLIT) return TILEBED_OK;
  plan->plans[0] = (tb_loaded_plan){.plan.workspace_bytes = f.bytes};
  const tilebed_problem *p = &f.problem;
  TB_TRY(
      load(handle, plan, TB_PREPASS, f.copies_a * blocks_for(p->k, p->m) + blocks_for(f.b_rows, f.b_length)));
  if (f.scales) TB_TRY(load(handle, plan, TB_REDUCE, blocks_for(p->m, p->n)));
  plan->plan_count = 2;
  plan->own_bytes = f.bytes;
  plan->workspace_bytes = f.bytes + plan->plans[1].plan.workspace_bytes;
  return TILEBED_OK;
}

static expand_parameters expansion_of(const real_form *f, unsigned char *workspace) {
  const tilebed_problem *p = &f->problem;
  const float s = f->conjugate_a ? -1 : 1, t = f->conjugate_b ? -1 : 1;
  const bool by_rows = p->b.layout == TILEBED_ROW_MAJOR;
  return (expand_parameters){.a = {p->a.data,
                                   (f32 *)(workspace + f->a_at),
                                   p->m,
                                   2 * p->a.ld,
                                   f->a_stride,
                                   (int)(f->copies_a * blocks_for(p->k, p->m)),
                                   {0}},
                             .b = {p->b.data,
                                   (f32 *)workspace,
                                   f->b_length,
                                   2 * p->b.ld,
                                   f->b_stride,
                                   (int)blocks_for(f->b_rows, f->b_length),
                                   {by_rows ? t : -s * t, by_rows ? -s * t : t, s}}};
}

tilebed_status tb_lower_split_complex(const tb_op_plan *plan, unsigned char *workspace,
                                      tb_launch_list *list) {
  const real_form f = real_form_of(&plan->args);
  const tilebed_problem *p = &f.problem;
  const tb_op_args real = real_args(&f, workspace);
  const tb_binding own = {plan->device, &plan->plans[0], &plan->args, workspace};
  const expand_parameters expansion = expansion_of(&f, workspace);
  tb_add_launch(list, &own, TB_PREPASS, &expansion, sizeof expansion);
  TB_TRY(tb_lower_plan(plan, 1, &real, workspace, list));
  const complex_scale_parameters scaling = {.product = (const f32 *)(workspace + f.product_at),
                                            .c = plan->args.products->reads_c ? p->c.data : NULL,
                                            .d = p->d.data,
                                            .length = p->n,
                                            .product_stride = f.product_stride,
                                            .c_stride = 2 * p->c.ld,
                                            .d_stride = 2 * p->d.ld,
                                            .alpha = {f.alpha[0], f.alpha[1]},
                                            .beta = {f.beta[0], f.beta[1]}};
  if (f.scales) tb_add_launch(list, &own, TB_REDUCE, &scaling, sizeof scaling);
  return TILEBED_OK;
}
