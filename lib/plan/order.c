#include "plan/order.h"

#include "base/error.h"
#include "plan/accesses.h"

/* Messages start with a field's name, so this says whose field it is. */
static tilebed_status in_part(const char *part, tilebed_status status) {
  return status == TILEBED_OK || !*part ? status : TB_FAIL(status, "%s%s", part, tilebed_last_error());
}

static void start(tb_order *order, tb_form form, tb_accesses *all) {
  order->form = form;
  order->conjugate[0] = order->conjugate[1] = false;
  order->sizes = (tilebed_sizes){0};
  all->count = 0;
}

static tilebed_status add(tb_accesses *all, const char *part, tb_request *request) {
  all->part = part;
  TB_TRY(in_part(part, tb_accesses_add_request(all, request)));
  if (!request->reads_b) request->problem.k = 0;
  return TILEBED_OK;
}

static tilebed_status check_writes(tb_accesses *all, const tb_order *order) {
  const tb_request *main = tb_order_main(order);
  return main->empty ? TILEBED_OK : tb_accesses_check_writes(all, &main->problem);
}

tilebed_status tb_order_plain(const tilebed_problem *problem, tb_order *order) {
  tb_accesses all;
  start(order, TB_FORM_PLAIN, &all);
  TB_TRY(tb_request_make(problem, order->requests));
  TB_TRY(add(&all, "", order->requests));
  return check_writes(&all, order);
}

/* ---- Planar ---- */

static tilebed_input input_plane(const tilebed_planar_input *x, bool imaginary) {
  const tilebed_plane plane = imaginary ? x->imaginary : x->real;
  return (tilebed_input){plane.data, x->type, x->layout, plane.ld, plane.batch_stride};
}

static tilebed_status request_plane(const tilebed_planar_problem *p, bool imaginary, tb_request *request) {
  const tilebed_complex alpha = p->alpha ? *p->alpha : (tilebed_complex){1, 0};
  const tilebed_complex beta = p->beta ? *p->beta : (tilebed_complex){0, 0};
  const tilebed_plane c = imaginary ? p->c.imaginary : p->c.real;
  const tilebed_output_plane d = imaginary ? p->d.imaginary : p->d.real;
  const tilebed_problem plane = {.m = p->m,
                                 .n = p->n,
                                 .k = p->k,
                                 .a = input_plane(&p->a, imaginary),
                                 .b = input_plane(&p->b, imaginary),
                                 .c = {c.data, c.ld, c.batch_stride},
                                 .d = {d.data, p->d.type, p->d.layout, d.ld, d.batch_stride},
                                 .alpha = imaginary ? &alpha.imaginary : &alpha.real,
                                 .beta = imaginary ? &beta.imaginary : &beta.real,
                                 .batch = p->batch,
                                 .choice = {.kernel = p->kernel},
                                 .stream = p->stream};
  return tb_request_make(&plane, request);
}

static tilebed_status add_sizes(tb_accesses *all, const tilebed_planar_problem *p) {
  const int64_t *const sizes[] = {p->sizes.m, p->sizes.n, p->sizes.k};
  static const char *const names[] = {"sizes.m", "sizes.n", "sizes.k"};
  all->part = "";
  for (int i = 0; i < 3; i++) {
    if (!sizes[i]) continue;
    TB_REQUIRE(p->batch.kind == TILEBED_ARRAY, "%s is set, but batch.kind is not TILEBED_ARRAY", names[i]);
    TB_TRY(tb_accesses_add_array(all, names[i], sizes[i], sizeof(int64_t), p->batch.count));
  }
  return TILEBED_OK;
}

tilebed_status tb_order_planar(const tilebed_planar_problem *p, tb_order *order) {
  TB_REQUIRE(p, "problem is NULL");
  TB_REQUIRE(p->batch.kind != TILEBED_GROUPED,
             "batch.kind is TILEBED_GROUPED, but a planar product takes an array with `sizes` instead");
  tb_accesses all;
  start(order, TB_FORM_PLANAR, &all);
  order->conjugate[0] = p->a.conjugate, order->conjugate[1] = p->b.conjugate;
  order->sizes = p->sizes;
  tb_request *real = &order->requests[0], *imaginary = &order->requests[1];
  TB_TRY(request_plane(p, false, real));
  TB_TRY(request_plane(p, true, imaginary));
  TB_TRY(tb_planar_types_check(tb_types_of(&real->problem)));
  real->reads_a = real->reads_b = imaginary->reads_a = imaginary->reads_b =
      real->reads_a || imaginary->reads_a;
  real->reads_c = imaginary->reads_c = real->reads_c || imaginary->reads_c;
  TB_TRY(add(&all, "the real plane's ", real));
  TB_TRY(add(&all, "the imaginary plane's ", imaginary));
  TB_TRY(add_sizes(&all, p));
  return check_writes(&all, order);
}

/* ---- Back to back ---- */

#define REQUIRE_UNSET(field, why) TB_REQUIRE(!p->field, #field " is set, but must be left at zero: " why)

static tilebed_status check_b2b_fields(const tilebed_b2b_problem *p) {
  REQUIRE_UNSET(first.d.data, "the middle matrix is never handed out");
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

static tilebed_status request_product(const tilebed_problem *p, tb_request *request) {
  TB_TRY(tb_request_make(p, request));
  TB_TRY(tb_b2b_types_check(tb_types_of(&request->problem)));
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

tilebed_status tb_order_b2b(const tilebed_b2b_problem *problem, tb_order *order) {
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
  start(order, TB_FORM_B2B, &all);
  tb_request *first = &order->requests[0], *second = &order->requests[1];
  TB_TRY(in_part("first.", request_product(&p.first, first)));
  TB_TRY(in_part("second.", request_product(&p.second, second)));
  first->writes_d = second->reads_a = false;
  if (!second->reads_b) first->reads_a = first->reads_b = false;
  TB_TRY(add(&all, "first.", first));
  TB_TRY(add(&all, "second.", second));
  first->problem.n = second->problem.k;
  return check_writes(&all, order);
}
