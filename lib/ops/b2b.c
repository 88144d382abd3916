/* Two products back to back. One kernel keeps the intermediate matrix on chip where it can. Otherwise they
 * run as two plain products, with that matrix at the start of the workspace. */
#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "dispatch/op_plan.h"

#include <stdio.h>

enum { WIDEST_INTERMEDIATE = 256 };

extern const tb_operation tb_b2b;

/* clang-format off */
static const tb_tile tiles[] = {
  {&tb_b2b, 80, TB_LATER, TB_MMA,   TB_HALVES | TB_S8, 64,  64,  64,  {32, 32, 1}, 3, TB_STRIDED | TB_INTERLEAVED, 0, 256},
  {&tb_b2b, 75, 75,       TB_MMA,   TB_F16 | TB_S8,    64,  64,  64,  {32, 32, 1}, 0, TB_STRIDED | TB_INTERLEAVED, 0, 256},
  {&tb_b2b, 90, 90,       TB_WGMMA, TB_HALVES | TB_S8, 128, 64,  128, {1, 1, 1},   0, TB_STRIDED | TB_INTERLEAVED, 0, 64},
  {&tb_b2b, 90, 90,       TB_WGMMA, TB_HALVES,         192, 64,  128, {1, 1, 1},   0, TB_STRIDED | TB_INTERLEAVED, 0, 128},
  {&tb_b2b, 90, 90,       TB_WGMMA, TB_HALVES | TB_S8, 128, 128, 128, {1, 1, 1},   0, TB_STRIDED | TB_INTERLEAVED, 0, 128},
  {&tb_b2b, 90, 90,       TB_WGMMA, TB_HALVES | TB_S8, 128, 128, 128, {1, 1, 1},   0, TB_STRIDED | TB_INTERLEAVED, 0, 256},
};
/* clang-format on */

static tilebed_status check_types(tb_types types) {
  TB_REQUIRE(types.a == TILEBED_F16 || types.a == TILEBED_BF16 || types.a == TILEBED_S8,
             "a.type is %s, but products back to back take f16, bf16 or s8", tb_type_name(types.a));
  TB_REQUIRE(types.b == types.a && types.d == types.a,
             "%c.type is %s, but products back to back are in %s throughout", types.b == types.a ? 'd' : 'b',
             tb_type_name(types.b == types.a ? types.d : types.b), tb_type_name(types.a));
  return TILEBED_OK;
}

static tilebed_status complete(tb_config *c) {
  if (!c->intermediate_n) c->intermediate_n = WIDEST_INTERMEDIATE;
  TB_TRY(check_types(c->types));
  TB_REQUIRE(c->kind != TB_SIMT, "B2bGemm needs tensor cores");
  TB_REQUIRE(c->a_layout == TILEBED_INTERLEAVED_32 ||
                 (c->a_layout == TILEBED_ROW_MAJOR && c->b_layout == TILEBED_COLUMN_MAJOR &&
                  c->d_layout == TILEBED_ROW_MAJOR),
             "B2bGemm's layouts are t, n, t or i, i, i");
  TB_REQUIRE(c->intermediate_n <= WIDEST_INTERMEDIATE, "the option middle is %d, but may be at most %d",
             c->intermediate_n, WIDEST_INTERMEDIATE);
  return TILEBED_OK;
}

#define REQUIRE_UNSET(field, why) TB_REQUIRE(!p->field, #field " is set, but must be left at zero: " why)

static tilebed_status check_b2b_fields(const tilebed_b2b_problem *p) {
  REQUIRE_UNSET(first.d.data, "the intermediate matrix is never handed out");
  REQUIRE_UNSET(second.a.data, "it is the first product's D");
  REQUIRE_UNSET(first.c.data, "the first product has no C");
  REQUIRE_UNSET(first.device_beta, "the first product has no C");
  TB_REQUIRE(!p->first.beta || *p->first.beta == 0, "first.beta is not 0, but the first product has no C");
  REQUIRE_UNSET(first.choice.kernel, "second.choice serves both products");
  REQUIRE_UNSET(first.workspace, "second.workspace serves both products");
  TB_REQUIRE(!p->first.stream || p->first.stream == p->second.stream,
             "first.stream is set, but must be left at zero: second.stream serves both products");
  TB_REQUIRE(!p->first.accumulator || p->first.accumulator == p->second.accumulator,
             "first.accumulator is set, but must be left at zero: second.accumulator serves both products");
  TB_REQUIRE(!p->second.m || p->second.m == p->first.m, "second.m is %lld, but must be 0 or first.m",
             (long long)p->second.m);
  TB_REQUIRE(!p->second.k || p->second.k == p->first.n, "second.k is %lld, but must be 0 or first.n",
             (long long)p->second.k);
  return TILEBED_OK;
}

static tilebed_status product_args(const tilebed_problem *p, tb_gemm_args *args) {
  TB_TRY(tb_gemm_args_make(p, args));
  TB_TRY(check_types(tb_types_of(&args->problem)));
  TB_REQUIRE(p->batch.kind == TILEBED_SINGLE, "batch.kind must be TILEBED_SINGLE in products back to back");
  TB_REQUIRE(!p->epilogue.source, "epilogue.source is set, but products back to back take none");
  if (p->a.layout == TILEBED_INTERLEAVED_32) return TILEBED_OK;
  TB_REQUIRE(p->a.layout == TILEBED_ROW_MAJOR && p->d.layout == TILEBED_ROW_MAJOR,
             "%c.layout is column-major, but products back to back need it row-major",
             p->a.layout ? 'a' : 'd');
  TB_REQUIRE(p->b.layout == TILEBED_COLUMN_MAJOR,
             "b.layout is row-major, but products back to back need it column-major");
  return TILEBED_OK;
}

static tilebed_status make_args(const tilebed_b2b_problem *problem, tb_op_args *op) {
  TB_REQUIRE(problem, "problem is NULL");
  TB_TRY(check_b2b_fields(problem));
  tilebed_b2b_problem p = *problem;
  p.first.d = (tilebed_output){.layout = p.first.a.layout};
  p.first.accumulator = p.second.accumulator;
  p.first.choice = p.second.choice;
  p.first.stream = p.second.stream;
  p.second.m = p.first.m, p.second.k = p.first.n;
  p.second.a = (tilebed_input){.type = p.first.a.type, .layout = p.first.a.layout};

  tb_accesses all;
  tb_op_args_start(op, &tb_b2b, &all);
  tb_gemm_args *first = &op->products[0], *second = &op->products[1];
  TB_TRY(tb_in_part("first.", product_args(&p.first, first)));
  TB_TRY(tb_in_part("second.", product_args(&p.second, second)));
  first->writes_d = second->reads_a = false;
  if (!second->reads_b) first->reads_a = first->reads_b = false;
  TB_TRY(tb_op_args_add(&all, "first.", first));
  TB_TRY(tb_op_args_add(&all, "second.", second));
  first->problem.n = second->problem.k;
  return tb_op_args_check_writes(&all, op);
}

static int64_t intermediate_ld(const tilebed_problem *first) {
  if (first->d.layout == TILEBED_INTERLEAVED_32) return 32 * first->m;
  return tb_round_up(first->n, 16 / tb_type_bytes(first->d.type));
}

/* One of the two products, as a call of its own. */
static tb_op_args unfused_args(const tb_op_args *op, int product, void *intermediate) {
  tb_op_args plain = {.operation = &tb_gemm, .products = {op->products[product]}};
  tilebed_problem *p = &plain.products[0].problem;
  const int64_t ld = intermediate_ld(&op->products[0].problem);
  if (product == 0) p->d.data = intermediate, p->d.ld = ld;
  if (product == 1) p->a.data = intermediate, p->a.ld = ld;
  plain.products[0].writes_d = true;
  return plain;
}

static tilebed_status plan_unfused(tilebed_handle *handle, tb_op_plan *plan) {
  const tilebed_problem *first = &plan->args.products[0].problem;
  const int64_t rows = first->d.layout == TILEBED_INTERLEAVED_32 ? tb_divide_up(first->n, 32) : first->m;
  const double bytes = (double)intermediate_ld(first) * tb_type_bytes(first->d.type) * (double)rows;
  if (bytes > 0x1p40)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the intermediate matrix would need more than 1 TiB of workspace");
  plan->own_bytes = (size_t)tb_round_up((int64_t)bytes, 256);
  for (int i = 0; i < 2; i++) {
    const tb_op_args plain = unfused_args(&plan->args, i, NULL);
    TB_TRY(tb_add_plan(handle, plan, &plain));
  }
  return TILEBED_OK;
}

static tilebed_status make_plan(tilebed_handle *handle, tb_op_plan *plan) {
  const tilebed_problem *second = &plan->args.products[1].problem;
  const bool may_unfuse = !second->choice.kernel && second->k > 0;
  if (may_unfuse && second->k > WIDEST_INTERMEDIATE) return plan_unfused(handle, plan);
  const tilebed_status status = tb_plan_whole(handle, plan);
  /* Some devices have no fused kernel for the type, or no room for the intermediate matrix. */
  return status == TILEBED_UNSUPPORTED && may_unfuse ? plan_unfused(handle, plan) : status;
}

static tilebed_status lower(const tb_op_plan *plan, unsigned char *workspace, tb_launch_list *list) {
  if (plan->plan_count == 1) return tb_lower_whole(plan, workspace, list);
  for (int i = 0; i < 2; i++) {
    const tb_op_args plain = unfused_args(&plan->args, i, workspace);
    TB_TRY(tb_lower_plan(plan, i, &plain, workspace, list));
  }
  return TILEBED_OK;
}

static void explain(const tb_op_plan *plan, char *reason, size_t bytes) {
  if (plan->plan_count == 1) {
    const size_t used = (size_t)snprintf(reason, bytes, "fused in one launch; ");
    tb_explain_whole(plan, reason + used, bytes - used);
    return;
  }
  char first[TB_NAME_BYTES];
  tb_config_name(&plan->plans[0].plan.decision.config, first);
  snprintf(reason, bytes,
           "not fused, because no kernel here keeps %lld columns on chip: it runs as two launches through "
           "the workspace, and the first is %s",
           (long long)plan->args.products[0].problem.n, first);
}

const tb_operation tb_b2b = {.name = "fused",
                             .words = {[TILEBED_SINGLE] = "B2bGemm"},
                             .planes = 1,
                             .products = 2,
                             .interleaves = true,
                             .tiles = tiles,
                             .tile_count = TB_COUNT(tiles),
                             .complete = complete,
                             .plan = make_plan,
                             .lower = lower,
                             .explain = explain};

tilebed_status tilebed_b2b_gemm(tilebed_handle *handle, const tilebed_b2b_problem *problem) {
  tb_op_plan plan;
  return tb_op_call(handle, make_args(problem, &plan.args), &plan);
}

tilebed_status tilebed_b2b_plan_create(tilebed_handle *handle, const tilebed_b2b_problem *problem,
                                       tilebed_plan **plan) {
  tb_op_args args;
  return tb_create_plan(handle, make_args(problem, &args), &args, NULL, plan);
}
