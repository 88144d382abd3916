#include "testbed/harness/buffers.h"

#include "reference/numbers.h"
#include "testbed/core/geometry.h"

#include <inttypes.h>
#include <stdio.h>

void tb_buffers_open(tb_buffers *buffers, const tb_subject *subject, tb_part part) {
  *buffers = (tb_buffers){.subject = subject, .part = part};
  for (int i = 0; i < TB_TENSORS; i++) buffers->tensors[i].device = subject->device;
}

void tb_buffers_close(tb_buffers *buffers) {
  for (int i = 0; i < TB_TENSORS; i++) tb_tensor_close(&buffers->tensors[i]);
  free(buffers->values.data);
}

int tb_holder_of(const tb_problem *problem, tb_operand operand) {
  if (problem->relation && operand <= TB_B) return problem->relation == TB_BLOCKS ? TB_D : TB_A;
  return (int)tb_owner_of(problem, operand);
}

const tb_buffers *tb_operands_of(const tb_buffers *buffers) {
  return tb_op_of(&buffers->problem)->interleaves_parts ? buffers - buffers->part : buffers;
}

static tb_view operand_view(const tb_buffers *buffers, tb_operand operand, int64_t product,
                            tb_view (*view_of)(const tb_tensor *, int64_t)) {
  const tb_problem *problem = &buffers->problem;
  const tb_tensor *tensor = &tb_operands_of(buffers)->tensors[tb_holder_of(problem, operand)];
  tb_view view = view_of(tensor, problem->place[operand].spacing == TB_PAIRED ? product / 2 : product);
  if (tb_operands_of(buffers) != buffers) view.data = (char *)view.data + tb_type_bytes(view.type);
  if (problem->relation && operand <= TB_B) {
    const tb_storage s = tb_storage_of(problem, operand);
    const int64_t offset = tb_block_start(problem, operand) - tb_tensor_matrix(tensor, 0).start;
    return tb_matrix_view((char *)view.data + offset * tb_type_bits(s.type) / 8, s.type, s.layout, s.ld);
  }
  return operand == TB_B && problem->b_is_a && problem->b_layout != problem->a_layout ? tb_transposed(view)
                                                                                      : view;
}

tb_view tb_buffers_image(const tb_buffers *buffers, tb_operand operand, int64_t product) {
  return operand_view(buffers, operand, product, tb_tensor_image);
}

tb_view tb_buffers_live(const tb_buffers *buffers, tb_operand operand, int64_t product) {
  return operand_view(buffers, operand, product, tb_tensor_live);
}

/* ---- Arranging ---- */

bool tb_is_read(const tb_buffers *buffers, tb_operand operand) {
  if (operand != TB_C) return operand != TB_D && tb_has_alpha(&buffers->problem);
  return tb_has_beta(&buffers->problem) || buffers->subject->declared.limits & TILEBED_READS_C;
}

static tilebed_status arrange_operand(tb_buffers *buffers, tb_operand operand) {
  const tb_problem *problem = &buffers->problem;
  tb_storage storage = tb_storage_of(problem, operand);
  const tb_role input = tb_is_read(buffers, operand) ? TB_INPUT : TB_FORBIDDEN;
  tb_matrix *matrices;
  TB_TRY(tb_tensor_begin(&buffers->tensors[operand], storage.count, &matrices));
  tb_place_matrices(problem, operand, matrices);
  if (operand == TB_A && problem->relation == TB_SAME_START) { /* one run of values that holds both A and B */
    const int64_t length = TB_MAX(storage.span, tb_storage_of(problem, TB_B).span);
    storage.layout = TILEBED_ROW_MAJOR;
    matrices[0] = (tb_matrix){1, length, length, 0};
  }
  buffers->used[operand] = true;
  return tb_tensor_lay_out(
      &buffers->tensors[operand],
      (tb_tensor_form){storage.type, storage.layout, operand == TB_D ? TB_OUTPUT : input, problem->edge,
                       problem->place[operand].align, problem->place[operand].offset, problem->interleaved,
                       problem->relation == TB_BLOCKS, tb_op_of(problem)->interleaves_parts});
}

/* A tensor of `count` rows, each a matrix of its own, that start `stride` elements apart. */
static tilebed_status arrange_rows(tb_buffers *buffers, int which, tb_tensor_form form, int64_t length,
                                   int64_t count, int64_t stride) {
  tb_matrix *matrices;
  TB_TRY(tb_tensor_begin(&buffers->tensors[which], count, &matrices));
  for (int64_t i = 0; i < count; i++) matrices[i] = (tb_matrix){1, length, length, i * stride};
  buffers->used[which] = true;
  form.edge = buffers->problem.edge;
  return tb_tensor_lay_out(&buffers->tensors[which], form);
}

/* A value for each row of each group, end to end. */
static tilebed_status arrange_rows_of_groups(tb_buffers *buffers, int which, tb_tensor_form form) {
  tb_matrix *matrices;
  TB_TRY(tb_tensor_begin(&buffers->tensors[which], buffers->problem.count, &matrices));
  for (int64_t i = 0, start = 0; i < buffers->problem.count; start += matrices[i++].columns) {
    const int64_t rows = tb_product_size(&buffers->problem, i).m;
    matrices[i] = (tb_matrix){1, rows, rows, start};
  }
  buffers->used[which] = true;
  form.edge = buffers->problem.edge;
  return tb_tensor_lay_out(&buffers->tensors[which], form);
}

static tilebed_status arrange_vector(tb_buffers *buffers, int which, tilebed_axis axis, tilebed_type type,
                                     tilebed_vector *vector) {
  const tb_problem *problem = &buffers->problem;
  if (!axis) return TILEBED_OK;
  const int64_t length = axis == TILEBED_PER_ROW ? problem->m : axis == TILEBED_PER_COLUMN ? problem->n : 1;
  const bool shared = problem->count == 0 || (problem->seed + which) % 3 == 0;
  const int64_t unit = tb_alignment_in_elements(type, 0), offset = problem->vector_offset * unit;
  const int64_t stride = shared ? 0 : tb_round_up(length, unit) + offset;
  const tb_tensor_form form = {.type = type, .offset = offset};
  if (shared && axis == TILEBED_PER_ROW && problem->batching == TILEBED_GROUPED && problem->count)
    TB_TRY(arrange_rows_of_groups(buffers, which, form));
  else
    TB_TRY(arrange_rows(buffers, which, form, length, shared ? 1 : problem->count, stride));
  *vector = (tilebed_vector){tb_tensor_live(&buffers->tensors[which], 0).data, type, axis, stride};
  return TILEBED_OK;
}

static tilebed_status arrange_scalars(tb_buffers *buffers) {
  const tb_tensor *tensor = &buffers->tensors[TB_SCALARS];
  const int parts = 1 + tb_op_of(&buffers->problem)->interleaves_parts;
  TB_TRY(arrange_rows(buffers, TB_SCALARS, (tb_tensor_form){.type = tb_scalar_type(buffers->problem.types)},
                      parts, 2, 2 * parts));
  double scalars[2][2] = {{buffers->plan.alpha, buffers->plan.alpha_i},
                          {buffers->plan.beta, buffers->plan.beta_i}};
  for (int i = 0; i < 2; i++) tb_write_matrix(tb_tensor_image(tensor, i), 1, parts, scalars[i]);
  buffers->args.alpha = buffers->args.beta = NULL;
  buffers->args.device_alpha = tb_tensor_live(tensor, 0).data;
  buffers->args.device_beta = tb_tensor_live(tensor, 1).data;
  return TILEBED_OK;
}

static tilebed_status arrange_pointers(tb_buffers *buffers) {
  const int64_t count = buffers->problem.count;
  const tb_tensor *table = &buffers->tensors[TB_TABLE];
  TB_TRY(
      arrange_rows(buffers, TB_TABLE, (tb_tensor_form){.type = TILEBED_F64}, count, TB_OPERANDS, count + 1));
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    for (int64_t i = 0; i < count; i++)
      ((void **)tb_tensor_image(table, operand).data)[i] = tb_buffers_live(buffers, operand, i).data;
  buffers->args.a.data = tb_tensor_live(table, TB_A).data;
  buffers->args.b.data = tb_tensor_live(table, TB_B).data;
  buffers->args.c.data = tb_tensor_live(table, tb_owner_of(&buffers->problem, TB_C)).data;
  buffers->args.d.data = tb_tensor_live(table, TB_D).data;
  return TILEBED_OK;
}

static tilebed_status arrange_groups(tb_buffers *buffers) {
  const tb_problem *problem = &buffers->problem;
  const int64_t words = problem->count * (int64_t)(sizeof(tilebed_group) / sizeof(double));
  TB_TRY(arrange_rows(buffers, TB_TABLE, (tb_tensor_form){.type = TILEBED_F64}, words, 1, 0));
  tilebed_group *groups = tb_tensor_image(&buffers->tensors[TB_TABLE], 0).data;
  for (int64_t i = 0; i < problem->count; i++) {
    const tb_size size = tb_product_size(problem, i);
    void *data[TB_OPERANDS];
    int64_t ld[TB_OPERANDS];
    for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
      data[operand] = tb_buffers_live(buffers, operand, i).data;
      ld[operand] = tb_tensor_matrix(&buffers->tensors[tb_owner_of(problem, operand)], i).ld;
    }
    groups[i] = (tilebed_group){data[TB_A], data[TB_B], data[TB_C], data[TB_D], size.m,  size.n,
                                size.k,     ld[TB_A],   ld[TB_B],   ld[TB_C],   ld[TB_D]};
  }
  tilebed_problem *args = &buffers->args;
  args->a = (tilebed_input){.type = args->a.type, .layout = args->a.layout};
  args->b = (tilebed_input){.type = args->b.type, .layout = args->b.layout};
  args->c = (tilebed_addend){0};
  args->d = (tilebed_output){.type = args->d.type, .layout = args->d.layout};
  if (problem->low_hints)
    args->m = tb_divide_up(args->m, 16), args->n = tb_divide_up(args->n, 16),
    args->k = tb_divide_up(args->k, 16);
  args->batch.groups = tb_tensor_live(&buffers->tensors[TB_TABLE], 0).data;
  return TILEBED_OK;
}

static tilebed_status arrange_epilogue(tb_buffers *buffers) {
  const tb_problem *problem = &buffers->problem;
  const int64_t length =
      TB_MAX(TB_MAX(problem->m, problem->n), TB_MAX(problem->count, TB_LEAST_EPILOGUE_DATA));
  TB_TRY(arrange_rows(buffers, TB_EPILOGUE_DATA, (tb_tensor_form){.type = tb_scalar_type(problem->types)},
                      length, 1, 0));
  buffers->args.epilogue = (tilebed_epilogue){buffers->subject->epilogue,
                                              tb_tensor_live(&buffers->tensors[TB_EPILOGUE_DATA], 0).data};
  return TILEBED_OK;
}

/* A size at either end of its range is now and then given as one beyond that end, which means the same. */
tilebed_status tb_buffers_add_sizes(tb_buffers *buffers, tilebed_sizes *sizes) {
  const tb_problem *problem = &buffers->problem;
  const tb_tensor *table = &buffers->tensors[TB_SIZES];
  TB_TRY(arrange_rows(buffers, TB_SIZES, (tb_tensor_form){.type = TILEBED_F64}, problem->count, 3,
                      problem->count + 1));
  const int64_t **arrays[] = {&sizes->m, &sizes->n, &sizes->k},
                limits[] = {problem->m, problem->n, problem->k};
  for (int axis = 0; axis < 3; axis++) {
    *arrays[axis] = problem->own_sizes >> axis & 1 ? tb_tensor_live(table, axis).data : NULL;
    for (int64_t i = 0; i < problem->count; i++) {
      const tb_size size = tb_product_size(problem, i);
      const int64_t own = (int64_t[]){size.m, size.n, size.k}[axis];
      const int64_t beyond = (problem->seed + i) % 4 ? 0 : (INT64_C(1) << 32) + 1;
      ((int64_t *)tb_tensor_image(table, axis).data)[i] = own + (own == limits[axis] ? beyond
                                                                 : own == 0          ? -beyond
                                                                                     : 0);
    }
  }
  return TILEBED_OK;
}

tilebed_status tb_buffers_add_own(tb_buffers *buffers, tb_call *call) {
  for (int i = 0; i < TB_OWN_TENSORS; i++) {
    const tb_own_tensor own = tb_own_tensor_of(&buffers->problem, i);
    if (!own.name) continue;
    const tb_tensor_form form = {own.type, .alignment = own.alignment, .offset = own.offset};
    call->own[i].batch_stride = tb_round_up(own.elements, tb_alignment_in_elements(own.type, own.alignment));
    TB_TRY(arrange_rows(buffers, TB_FIRST_OWN + i, form, own.elements, TB_MAX(buffers->problem.count, 1),
                        call->own[i].batch_stride));
    call->own[i].data = tb_tensor_live(&buffers->tensors[TB_FIRST_OWN + i], 0).data;
  }
  return TILEBED_OK;
}

tilebed_status tb_buffers_add_workspace(tb_buffers *buffers, size_t bytes) {
  const tb_tensor_form all_ones = {.type = TILEBED_E4M3, .role = TB_SCRATCH, .alignment = 256};
  TB_TRY(arrange_rows(buffers, TB_WORKSPACE, all_ones, (int64_t)bytes, 1, 0));
  buffers->args.workspace = tb_tensor_live(&buffers->tensors[TB_WORKSPACE], 0).data;
  buffers->args.workspace_bytes = bytes;
  return TILEBED_OK;
}

tilebed_status tb_buffers_arrange(tb_buffers *buffers, const tb_problem *given) {
  buffers->problem = tb_problem_part(given, buffers->part);
  const tb_problem *problem = &buffers->problem;
  buffers->plan = tb_plan_data(buffers->subject, problem);
  for (int i = 0; i < TB_TENSORS; i++) buffers->used[i] = false;

  /* An intermediate is kept as the main part's A, where only the references see it. */
  void *data[TB_OPERANDS] = {0};
  if (tb_operands_of(buffers) != buffers) { /* it has only its scalars */
    buffers->args = tb_bare_arguments(problem, NULL, data);
    return TILEBED_OK;
  }
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    if (tb_holder_of(problem, operand) == (int)operand &&
        (operand == TB_A || tb_is_given(problem, buffers->part, operand)))
      TB_TRY(arrange_operand(buffers, operand));
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    if (buffers->used[tb_holder_of(problem, operand)])
      data[operand] = tb_buffers_live(buffers, operand, 0).data;
  buffers->args = tb_bare_arguments(problem, tb_forced_kernel(buffers->subject), data);

  tilebed_problem *args = &buffers->args;
  const tilebed_type scalar = tb_scalar_type(problem->types);
  TB_TRY(arrange_vector(buffers, TB_SCALE_A, problem->scale_a, scalar, &args->scale_a));
  TB_TRY(arrange_vector(buffers, TB_SCALE_B, problem->scale_b, scalar, &args->scale_b));
  TB_TRY(arrange_vector(buffers, TB_BIAS, problem->bias, problem->wide_bias ? scalar : problem->types.d,
                        &args->bias));
  if (problem->device_scalars) TB_TRY(arrange_scalars(buffers));
  if (problem->batching == TILEBED_ARRAY) TB_TRY(arrange_pointers(buffers));
  if (problem->batching == TILEBED_GROUPED) TB_TRY(arrange_groups(buffers));
  return problem->epilogue ? arrange_epilogue(buffers) : TILEBED_OK;
}

/* ---- There and back ---- */

tilebed_status tb_buffers_send(tb_buffers *buffers) {
  for (int i = 0; i < TB_TENSORS; i++)
    if (buffers->used[i]) TB_TRY(tb_tensor_send(&buffers->tensors[i]));
  return TILEBED_OK;
}

static void report_stray(const tb_tensor *tensor, const char *name, int64_t element, tb_verdict *verdict) {
  const int64_t length =
      tb_elements_in(tensor->form.type, tensor->span.end - tensor->span.begin) >> tensor->form.is_complex;
  const bool is_input = tensor->form.role == TB_INPUT || tensor->form.role == TB_FORBIDDEN;
  const int64_t ld = tb_tensor_matrix(tensor, 0).ld;
  if (element < 0)
    tb_verdict_fail(verdict, TB_CHECK_GUARD, "the guard before %s was written at offset %" PRId64, name,
                    element);
  else if (element >= length)
    tb_verdict_fail(verdict, TB_CHECK_GUARD,
                    "the guard after %s was written, %" PRId64 " past its last element", name,
                    element - length + 1);
  else
    tb_verdict_fail(verdict, is_input ? TB_CHECK_INPUT : TB_CHECK_GUARD,
                    "%s%s was written at offset %" PRId64 " (%" PRId64 " * ld + %" PRId64 ")",
                    is_input ? "" : "the padding of ", name, element, element / ld, element % ld);
}

tilebed_status tb_buffers_collect(tb_buffers *buffers, void *result, tb_verdict *verdict) {
  static const char *const names[TB_FIRST_OWN] = {"A",
                                                  "B",
                                                  "C",
                                                  "D",
                                                  "scale_a",
                                                  "scale_b",
                                                  "the bias",
                                                  "the epilogue's data",
                                                  "the scalars",
                                                  "the batch's table",
                                                  "the batch's sizes",
                                                  "the workspace"};
  for (int i = 0; i < TB_TENSORS && verdict->check == TB_PASSED; i++) {
    tb_stray_write stray = {0};
    if (buffers->used[i]) TB_TRY(tb_tensor_collect(&buffers->tensors[i], result, &stray));
    if (!stray.found) continue;
    char name[64];
    snprintf(name, sizeof name, "%s%s",
             i < TB_FIRST_OWN ? names[i] : tb_own_tensor_of(&buffers->problem, i - TB_FIRST_OWN).name,
             buffers->tensors[i].form.is_complex ? ""
                                                 : tb_op_of(&buffers->problem)->part_remarks[buffers->part]);
    report_stray(&buffers->tensors[i], name, stray.element, verdict);
  }
  return TILEBED_OK;
}
