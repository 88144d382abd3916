/* The operations, their tiles, and the launches that a routine comes to. Most take one launch plan. These
 * take two:
 *
 *     SYR2K, HER2K       the same launches twice, the second time with A and B exchanged
 *     TRMM in place      a copy of B to the workspace, and then the product
 *     split complex f32  see split.c
 */
#include "ops/level3/level3.h"

#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"

#include <assert.h>
#include <stdio.h>

static_assert(sizeof(level3_parameters) <= sizeof((gemm_parameters){0}.own), "it must fit gemm_parameters");
static_assert(sizeof(tb_level3_args) <= sizeof((tb_op_args){0}.own), "it must fit tb_op_args");

enum { SINGLE = TB_STRIDED | TB_COLUMN_MAJOR, ANY = TB_ANY_BATCH | TB_COLUMN_MAJOR };

/* The f64 64 x 64 tile has stages enough to keep it to two blocks on a multiprocessor. With three, a last
 * wave lands unevenly. */
/* clang-format off */
static const tb_tile real_tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_level3, 90,  90,       TB_MMA,  TB_F64 | TB_F32, 128, 128, 128, {32, 64, 1}, 4, SINGLE, 0, 0},
  {&tb_level3, 90,  90,       TB_MMA,  TB_F64,           64, 128, 128, {32, 32, 1}, 4, SINGLE, 0, 0},
  {&tb_level3, 90,  90,       TB_MMA,  TB_F64,           64,  64, 128, {32, 32, 1}, 5, ANY, 0, 0},
  {&tb_level3, 90,  90,       TB_MMA,  TB_F32,           64,  64, 128, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3, 90,  90,       TB_MMA,  TB_F64 | TB_F32,  32,  64, 128, {16, 32, 1}, 4, SINGLE, 0, 0},
  {&tb_level3, 90,  90,       TB_MMA,  TB_F64 | TB_F32,  32,  32, 128, {16, 32, 1}, 3, SINGLE, 0, 0},
  {&tb_level3, 80,  89,       TB_MMA,  TB_F64,           64,  64, 128, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3, 100, TB_LATER, TB_MMA,  TB_F64,           64,  64, 128, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3, 80,  TB_LATER, TB_MMA,  TB_TF32,          64,  64, 128, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3, 80,  TB_LATER, TB_SIMT, TB_F32,          128,  64,  64, {32, 64, 1}, 3, ANY, 0, 0},
  {&tb_level3, 70,  75,       TB_SIMT, TB_F64 | TB_F32 | TB_TF32, 64, 64, 32, {32, 32, 1}, 0, ANY, 0, 0},
};

/* k bytes count one part of each element. */
static const tb_tile complex_tiles[] = {
  {&tb_level3_complex, 90,  90,       TB_MMA,  TB_F64,          128, 64,  64, {32, 32, 1}, 5, SINGLE, 0, 0},
  {&tb_level3_complex, 90,  90,       TB_MMA,  TB_F64,           64, 64,  64, {32, 32, 1}, 4, ANY, 0, 0},
  {&tb_level3_complex, 90,  90,       TB_MMA,  TB_F32,           64, 64, 128, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3_complex, 90,  90,       TB_MMA,  TB_F64 | TB_F32,  64, 32,  64, {32, 16, 1}, 4, SINGLE, 0, 0},
  {&tb_level3_complex, 90,  90,       TB_MMA,  TB_F64 | TB_F32,  32, 32,  64, {16, 16, 1}, 4, ANY, 0, 0},
  {&tb_level3_complex, 80,  89,       TB_MMA,  TB_F64,           64, 32,  64, {32, 16, 1}, 3, ANY, 0, 0},
  {&tb_level3_complex, 100, TB_LATER, TB_MMA,  TB_F64,           64, 32,  64, {32, 16, 1}, 3, ANY, 0, 0},
  {&tb_level3_complex, 80,  TB_LATER, TB_MMA,  TB_TF32,          64, 64,  64, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3_complex, 80,  TB_LATER, TB_SIMT, TB_F32,           64, 64,  32, {32, 32, 1}, 3, ANY, 0, 0},
  {&tb_level3_complex, 70,  75,       TB_SIMT, TB_F64 | TB_F32 | TB_TF32, 32, 32, 32, {16, 16, 1}, 0, ANY, 0, 0},
};
/* clang-format on */

/* Routines that differ only in their arguments share a program. */
static void define(const tb_config *c, tb_program *program) {
  static const char *const structures[] = {"A_SYMMETRIC", "A_HERMITIAN", "A_TRIANGULAR"};
  const tilebed_routine routine = tb_routine_of(c);
  tb_program_define_number(program, "INTERLEAVED_COMPLEX", c->operation->interleaves_parts);
  if (tb_is_rank_update(routine)) tb_program_define_number(program, "TRIANGULAR_D", 1);
  if (tb_has_square_a(routine)) tb_program_define(program, "A_STRUCTURE", structures[routine - TILEBED_SYMM]);
}

static void bind(const tb_binding *binding, void *own) {
  level3_parameters parameters = tb_level3_args_of(binding->args).kernel;
  parameters.pairs_rows = tb_pairs_rows(&binding->loaded->plan);
  memcpy(own, &parameters, sizeof parameters);
}

/* ---- Rank 2k ---- */

static tb_op_args second_pass(tb_op_args args) {
  tb_level3_args own = tb_level3_args_of(&args);
  own.kernel.second_pass = true;
  own.kernel.beta_i = (scalar_parameters){0, NULL};
  memcpy(args.own, &own, sizeof own);

  tb_gemm_args *product = args.products;
  tilebed_problem *p = &product->problem;
  const tilebed_input a = p->a, b = p->b;
  p->a = b, p->a.layout = a.layout;
  p->b = a, p->b.layout = b.layout;
  p->c = (tilebed_addend){p->d.data, p->d.ld, p->d.batch_stride};
  p->device_beta = NULL;
  product->reads_c = true;
  product->beta_bits = p->d.type == TILEBED_F64 ? 0x3ff0000000000000 : 0x3f800000; /* 1 */
  return args;
}

/* ---- TRMM in place ---- */

/* Of the packed copy of B, in real numbers. */
static int64_t copy_length(const tb_op_args *args) {
  const tilebed_problem *p = &args->products->problem;
  return (p->d.layout == TILEBED_ROW_MAJOR ? p->n : p->m) * args->operation->planes;
}

static int64_t copy_rows(const tb_op_args *args) {
  const tilebed_problem *p = &args->products->problem;
  return p->d.layout == TILEBED_ROW_MAJOR ? p->m : p->n;
}

/* The copy is a real product with no k, and with B as its C. */
static tb_op_args copy_args(const tb_op_args *args, void *copy) {
  const tilebed_problem *p = &args->products->problem;
  const int64_t parts = args->operation->planes, length = copy_length(args), rows = copy_rows(args);
  const double zero = 0, one = 1;
  const tilebed_problem problem = {
      .m = rows,
      .n = length,
      .a = {.type = p->d.type, .ld = 16},
      .b = {.ld = 16},
      .c = {p->b.data, p->b.ld * parts, p->b.batch_stride * parts},
      .d = {copy, .ld = length, .batch_stride = p->b.batch_stride ? rows * length : 0},
      .alpha = &zero,
      .beta = &one,
      .batch = p->batch,
      .stream = p->stream};
  tb_op_args plain = {.operation = &tb_gemm};
  tb_gemm_args_make(&problem, plain.products);
  return plain;
}

static tb_op_args with_copied_b(tb_op_args args, void *copy) {
  tilebed_input *b = &args.products->problem.b;
  b->data = copy, b->ld = copy_length(&args) / args.operation->planes;
  if (b->batch_stride) b->batch_stride = b->ld * copy_rows(&args);
  return args;
}

static tilebed_status plan_in_place(tilebed_handle *handle, tb_op_plan *plan) {
  const tb_op_args copy = copy_args(&plan->args, NULL), product = with_copied_b(plan->args, NULL);
  const tilebed_problem *p = &copy.products->problem;
  plan->own_bytes = (size_t)tb_round_up(p->m * p->n * p->batch.count * tb_type_bytes(p->d.type), 256);
  TB_TRY(tb_add_plan(handle, plan, &copy));
  return tb_add_plan(handle, plan, &product);
}

/* ---- The operations ---- */

static tilebed_routine routine_of(const tb_op_plan *plan) { return (tilebed_routine)plan->args.options[0]; }

static tilebed_status make_plan(tilebed_handle *handle, tb_op_plan *plan) {
  if (tb_level3_args_of(&plan->args).in_place) return plan_in_place(handle, plan);
  if (routine_of(plan) == TILEBED_GEMM) TB_TRY(tb_plan_split_complex(handle, plan));
  if (plan->plan_count) return TILEBED_OK;
  TB_TRY(tb_plan_whole(handle, plan));
  if (tb_is_rank_2k(routine_of(plan)) && plan->plans->plan.key.k)
    plan->plans[plan->plan_count++] = plan->plans[0];
  return TILEBED_OK;
}

static tilebed_status lower(const tb_op_plan *plan, unsigned char *workspace, tb_launch_list *list) {
  if (plan->plan_count == 1) return tb_lower_whole(plan, workspace, list);
  if (routine_of(plan) == TILEBED_GEMM) return tb_lower_split_complex(plan, workspace, list);
  const bool copies = routine_of(plan) == TILEBED_TRMM;
  const tb_op_args first = copies ? copy_args(&plan->args, workspace) : plan->args,
                   second = copies ? with_copied_b(plan->args, workspace) : second_pass(plan->args);
  TB_TRY(tb_lower_plan(plan, 0, &first, workspace, list));
  return tb_lower_plan(plan, 1, &second, workspace, list);
}

static void explain(const tb_op_plan *plan, char *reason, size_t bytes) {
  const tilebed_routine routine = routine_of(plan);
  const char *steps = plan->plan_count == 1     ? ""
                      : routine == TILEBED_GEMM ? "as a real product with twice the n and k; "
                      : routine == TILEBED_TRMM ? "B is copied first, since D overwrites it; "
                                                : "run twice, with A and B exchanged; ";
  const size_t used = (size_t)snprintf(reason, bytes, "%s", steps);
  tb_op_plan last = *plan;
  last.plans[0] = plan->plans[plan->plan_count - 1];
  tb_explain_whole(&last, reason + used, bytes - used);
}

#define LEVEL3_OPERATION(tile_table)                                                                      \
  .words = {[TILEBED_SINGLE] = "", [TILEBED_ARRAY] = "", [TILEBED_GROUPED] = ""}, .names_own_word = true, \
  .options = {{.values = TILEBED_TRMM + 1}}, .tiles = (tile_table), .tile_count = TB_COUNT(tile_table),   \
  .products = 1, .splits_k = true, .swaps = true, .read_operands = tb_level3_read_name,                   \
  .write_operands = tb_level3_write_name, .complete = tb_level3_complete, .define = define, .bind = bind, \
  .plan = make_plan, .lower = lower, .explain = explain

const tb_operation tb_level3 = {.name = "level3", .planes = 1, LEVEL3_OPERATION(real_tiles)};
const tb_operation tb_level3_complex = {
    .name = "complex", .planes = 2, .interleaves_parts = true, LEVEL3_OPERATION(complex_tiles)};

tilebed_status tilebed_level3(tilebed_handle *handle, const tilebed_level3_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, tb_level3_make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_level3_plan_create(tilebed_handle *handle, const tilebed_level3_problem *problem,
                                          tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, tb_level3_make_args(problem, &args), &args, NULL, plan);
}
