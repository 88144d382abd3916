#include "testbed/harness/fixture.h"

void tb_fixture_open(tb_fixture *fixture, const tb_subject *subject) {
  *fixture = (tb_fixture){0};
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++) tb_buffers_open(&fixture->parts[part], subject, part);
}

void tb_fixture_close(tb_fixture *fixture) {
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++) tb_buffers_close(&fixture->parts[part]);
  free(fixture->uncertainty.data);
}

/* Exactly as many bytes as the plan asks for. If there can be no plan, the call itself will say why. */
static tilebed_status add_workspace(tb_fixture *fixture) {
  tb_buffers *buffers = &fixture->parts[TB_MAIN];
  tilebed_plan *plan;
  if (tb_op_of(&fixture->call)->run(buffers->subject->handle, &fixture->call, &plan) != TILEBED_OK)
    return TILEBED_OK;
  const size_t bytes = tilebed_plan_describe(plan).workspace_bytes;
  tilebed_plan_destroy(plan);
  if (bytes) TB_TRY(tb_buffers_add_workspace(buffers, bytes));
  fixture->call.parts[TB_MAIN] = buffers->args;
  return TILEBED_OK;
}

tilebed_status tb_fixture_arrange(tb_fixture *fixture, const tb_problem *problem) {
  fixture->call = tb_bare_call(problem);
  fixture->has_uncertainty = false;
  for (int part = 0; part < tb_op_of(problem)->parts; part++) {
    TB_TRY(tb_buffers_arrange(&fixture->parts[part], problem));
    fixture->call.parts[part] = fixture->parts[part].args;
  }
  TB_TRY(tb_buffers_add_own(&fixture->parts[TB_MAIN], &fixture->call));
  if (problem->own_sizes) TB_TRY(tb_buffers_add_sizes(&fixture->parts[TB_MAIN], &fixture->call.sizes));
  return problem->workspace ? add_workspace(fixture) : TILEBED_OK;
}

tb_call tb_fixture_image(const tb_fixture *fixture) {
  tb_call call = fixture->call;
  for (int part = 0; part < tb_op_of(&call)->parts; part++) {
    call.parts[part].a.data = tb_buffers_image(&fixture->parts[part], TB_A, 0).data;
    call.parts[part].b.data = tb_buffers_image(&fixture->parts[part], TB_B, 0).data;
  }
  for (int i = 0; i < TB_OWN_TENSORS; i++)
    if (call.own[i].data)
      call.own[i].data = tb_tensor_image(&fixture->parts[TB_MAIN].tensors[TB_FIRST_OWN + i], 0).data;
  return call;
}

tilebed_status tb_fixture_send(tb_fixture *fixture) {
  for (int part = 0; part < tb_op_of(&fixture->call)->parts; part++)
    TB_TRY(tb_buffers_send(&fixture->parts[part]));
  return TILEBED_OK;
}

tilebed_status tb_fixture_reset(tb_fixture *fixture) {
  for (int part = 0; part < tb_op_of(&fixture->call)->outputs; part++)
    TB_TRY(tb_tensor_send(&fixture->parts[part].tensors[TB_D]));
  return TILEBED_OK;
}

int64_t tb_result_bytes(const tb_fixture *fixture) {
  const tb_tensor *d = &fixture->parts[TB_MAIN].tensors[TB_D];
  int64_t bytes = 0;
  for (int64_t i = 0; i < d->count; i++)
    bytes += tb_packed_bytes(d->form.type, d->form.layout, tb_tensor_matrix(d, i).rows,
                             tb_tensor_matrix(d, i).columns);
  return bytes;
}

tilebed_status tb_fixture_collect(tb_fixture *fixture, tb_growable *result, tb_verdict *verdict) {
  const int64_t bytes = tb_result_bytes(fixture);
  TB_TRY(tb_reserve(result, tb_op_of(&fixture->call)->outputs * bytes, 1));
  for (int part = 0; part < tb_op_of(&fixture->call)->parts; part++)
    TB_TRY(tb_buffers_collect(&fixture->parts[part], (char *)result->data + part * bytes, verdict));
  return TILEBED_OK;
}
