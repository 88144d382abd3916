#include "testbed/rig/scene.h"

#include "reference/numbers.h"
#include "testbed/geometry.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void tb_scene_open(tb_scene *scene, const tb_subject *subject, tb_part part) {
  *scene = (tb_scene){.subject = subject, .part = part};
  for (int i = 0; i < TB_TENSORS; i++) scene->tensors[i].device = subject->device;
}

void tb_scene_close(tb_scene *scene) {
  for (int i = 0; i < TB_TENSORS; i++) tb_tensor_close(&scene->tensors[i]);
  free(scene->values.data);
}

static tb_view operand_view(const tb_scene *scene, tb_operand operand, int64_t product,
                            tb_view (*view_of)(const tb_tensor *, int64_t)) {
  const tb_trial *trial = &scene->trial;
  const tb_view view = view_of(&scene->tensors[tb_owner_of(trial, operand)], product);
  return operand == TB_B && trial->b_is_a && trial->b_layout != trial->a_layout ? tb_transposed(view) : view;
}

tb_view tb_scene_image(const tb_scene *scene, tb_operand operand, int64_t product) {
  return operand_view(scene, operand, product, tb_tensor_image);
}

tb_view tb_scene_live(const tb_scene *scene, tb_operand operand, int64_t product) {
  return operand_view(scene, operand, product, tb_tensor_live);
}

/* ---- Arranging ---- */

tilebed_problem tb_bare_problem(const tb_subject *subject, const tb_trial *trial,
                                void *const data[TB_OPERANDS]) {
  tb_storage s[TB_OPERANDS];
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    s[operand] = tb_storage_of(trial, operand);
    if (trial->batching != TILEBED_STRIDED) s[operand].batch_stride = 0;
    if (trial->interleaved) s[operand].layout = TILEBED_INTERLEAVED_32;
  }
  return (tilebed_problem){
      .m = trial->m,
      .n = trial->n,
      .k = trial->k,
      .a = {data[TB_A], s[TB_A].type, s[TB_A].layout, s[TB_A].ld, s[TB_A].batch_stride},
      .b = {data[TB_B], s[TB_B].type, s[TB_B].layout, s[TB_B].ld, s[TB_B].batch_stride},
      .c = {data[TB_C], s[TB_C].ld, s[TB_C].batch_stride},
      .d = {data[TB_D], s[TB_D].type, s[TB_D].layout, s[TB_D].ld, s[TB_D].batch_stride},
      .accumulator = trial->types.accumulator,
      .alpha = &trial->alpha,
      .beta = &trial->beta,
      .activation = trial->activation,
      .math = trial->math,
      .batch = {.kind = trial->batching, .count = trial->count},
      .choice = {.kernel = subject->handle && !subject->is_dispatcher ? subject->name : NULL,
                 .tiling = trial->tiling,
                 .split_k = (int32_t)trial->split_k,
                 .stream_k = trial->stream_k}};
}

static bool is_read(const tb_trial *trial, tb_operand operand) {
  return operand != TB_D && (operand == TB_C ? tb_has_beta(trial) : tb_has_alpha(trial));
}

bool tb_is_given(const tb_trial *trial, tb_part part, tb_operand operand) {
  const bool is_middle = trial->family == TB_FUSED && operand == (part == TB_MAIN ? TB_A : TB_D);
  return tb_owner_of(trial, operand) == operand && !is_middle;
}

static tilebed_status arrange_operand(tb_scene *scene, tb_operand operand) {
  const tb_trial *trial = &scene->trial;
  const tb_storage storage = tb_storage_of(trial, operand);
  const tb_role input = is_read(trial, operand) ? TB_INPUT : TB_FORBIDDEN;
  tb_matrix *matrices;
  TB_TRY(tb_tensor_begin(&scene->tensors[operand], storage.count, &matrices));
  tb_place_matrices(trial, operand, matrices);
  scene->used[operand] = true;
  return tb_tensor_lay_out(&scene->tensors[operand],
                           (tb_tensor_form){storage.type, storage.layout, operand == TB_D ? TB_OUTPUT : input,
                                            trial->edge, trial->place[operand].align,
                                            trial->place[operand].offset, trial->interleaved});
}

/* A tensor of `count` rows, each a matrix of its own, that start `stride` elements apart. */
static tilebed_status arrange_rows(tb_scene *scene, int which, tb_tensor_form form, int64_t length,
                                   int64_t count, int64_t stride) {
  tb_matrix *matrices;
  TB_TRY(tb_tensor_begin(&scene->tensors[which], count, &matrices));
  for (int64_t i = 0; i < count; i++) matrices[i] = (tb_matrix){1, length, length, i * stride};
  scene->used[which] = true;
  form.edge = scene->trial.edge;
  return tb_tensor_lay_out(&scene->tensors[which], form);
}

static tilebed_status arrange_vector(tb_scene *scene, int which, tilebed_axis axis, tilebed_type type,
                                     tilebed_vector *vector) {
  const tb_trial *trial = &scene->trial;
  if (!axis) return TILEBED_OK;
  const int64_t length = axis == TILEBED_PER_ROW ? trial->m : axis == TILEBED_PER_COLUMN ? trial->n : 1;
  const bool shared = trial->count == 0 || (trial->seed + which) % 3 == 0;
  const int64_t stride = shared ? 0 : length + trial->vector_offset;
  TB_TRY(arrange_rows(scene, which, (tb_tensor_form){.type = type, .offset = trial->vector_offset}, length,
                      shared ? 1 : trial->count, stride));
  *vector = (tilebed_vector){tb_tensor_live(&scene->tensors[which], 0).data, type, axis, stride};
  return TILEBED_OK;
}

static tilebed_status arrange_scalars(tb_scene *scene) {
  const tb_tensor *tensor = &scene->tensors[TB_SCALARS];
  TB_TRY(
      arrange_rows(scene, TB_SCALARS, (tb_tensor_form){.type = tb_scalar_type(scene->trial.types)}, 1, 2, 2));
  double scalars[] = {scene->plan.alpha, scene->plan.beta};
  for (int i = 0; i < 2; i++) tb_write_matrix(tb_tensor_image(tensor, i), 1, 1, &scalars[i]);
  scene->problem.alpha = scene->problem.beta = NULL;
  scene->problem.device_alpha = tb_tensor_live(tensor, 0).data;
  scene->problem.device_beta = tb_tensor_live(tensor, 1).data;
  return TILEBED_OK;
}

static tilebed_status arrange_pointers(tb_scene *scene) {
  const int64_t count = scene->trial.count;
  const tb_tensor *table = &scene->tensors[TB_TABLE];
  TB_TRY(arrange_rows(scene, TB_TABLE, (tb_tensor_form){.type = TILEBED_F64}, count, TB_OPERANDS, count + 1));
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    for (int64_t i = 0; i < count; i++)
      ((void **)tb_tensor_image(table, operand).data)[i] = tb_scene_live(scene, operand, i).data;
  scene->problem.a.data = tb_tensor_live(table, TB_A).data;
  scene->problem.b.data = tb_tensor_live(table, TB_B).data;
  scene->problem.c.data = tb_tensor_live(table, tb_owner_of(&scene->trial, TB_C)).data;
  scene->problem.d.data = tb_tensor_live(table, TB_D).data;
  return TILEBED_OK;
}

static tilebed_status arrange_groups(tb_scene *scene) {
  const tb_trial *trial = &scene->trial;
  const int64_t words = trial->count * (int64_t)(sizeof(tilebed_group) / sizeof(double));
  TB_TRY(arrange_rows(scene, TB_TABLE, (tb_tensor_form){.type = TILEBED_F64}, words, 1, 0));
  tilebed_group *groups = tb_tensor_image(&scene->tensors[TB_TABLE], 0).data;
  for (int64_t i = 0; i < trial->count; i++) {
    const tb_size size = tb_product_size(trial, i);
    void *data[TB_OPERANDS];
    int64_t ld[TB_OPERANDS];
    for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
      data[operand] = tb_scene_live(scene, operand, i).data;
      ld[operand] = tb_tensor_matrix(&scene->tensors[tb_owner_of(trial, operand)], i).ld;
    }
    groups[i] = (tilebed_group){data[TB_A], data[TB_B], data[TB_C], data[TB_D], size.m,  size.n,
                                size.k,     ld[TB_A],   ld[TB_B],   ld[TB_C],   ld[TB_D]};
  }
  tilebed_problem *problem = &scene->problem;
  problem->a = (tilebed_input){.type = problem->a.type, .layout = problem->a.layout};
  problem->b = (tilebed_input){.type = problem->b.type, .layout = problem->b.layout};
  problem->c = (tilebed_addend){0};
  problem->d = (tilebed_output){.type = problem->d.type, .layout = problem->d.layout};
  problem->batch.groups = tb_tensor_live(&scene->tensors[TB_TABLE], 0).data;
  return TILEBED_OK;
}

static tilebed_status arrange_epilogue(tb_scene *scene) {
  const tb_trial *trial = &scene->trial;
  const int64_t length = TB_MAX(TB_MAX(trial->m, trial->n), TB_MAX(trial->count, TB_LEAST_EPILOGUE_DATA));
  TB_TRY(arrange_rows(scene, TB_EPILOGUE_DATA, (tb_tensor_form){.type = tb_scalar_type(trial->types)}, length,
                      1, 0));
  scene->problem.epilogue =
      (tilebed_epilogue){scene->subject->epilogue, tb_tensor_live(&scene->tensors[TB_EPILOGUE_DATA], 0).data};
  return TILEBED_OK;
}

/* A size at either end of its range is now and then given as one beyond that end, which means the same. */
tilebed_status tb_scene_add_sizes(tb_scene *scene, tilebed_sizes *sizes) {
  const tb_trial *trial = &scene->trial;
  const tb_tensor *table = &scene->tensors[TB_SIZES];
  TB_TRY(arrange_rows(scene, TB_SIZES, (tb_tensor_form){.type = TILEBED_F64}, trial->count, 3,
                      trial->count + 1));
  const int64_t **arrays[] = {&sizes->m, &sizes->n, &sizes->k}, limits[] = {trial->m, trial->n, trial->k};
  for (int axis = 0; axis < 3; axis++) {
    *arrays[axis] = trial->own_sizes >> axis & 1 ? tb_tensor_live(table, axis).data : NULL;
    for (int64_t i = 0; i < trial->count; i++) {
      const tb_size size = tb_product_size(trial, i);
      const int64_t own = (int64_t[]){size.m, size.n, size.k}[axis];
      const int64_t beyond = (trial->seed + i) % 4 ? 0 : (INT64_C(1) << 32) + 1;
      ((int64_t *)tb_tensor_image(table, axis).data)[i] = own + (own == limits[axis] ? beyond
                                                                 : own == 0          ? -beyond
                                                                                     : 0);
    }
  }
  return TILEBED_OK;
}

tilebed_status tb_scene_add_workspace(tb_scene *scene, size_t bytes) {
  const tb_tensor_form all_ones = {.type = TILEBED_E4M3, .role = TB_SCRATCH, .alignment = 256};
  TB_TRY(arrange_rows(scene, TB_WORKSPACE, all_ones, (int64_t)bytes, 1, 0));
  scene->problem.workspace = tb_tensor_live(&scene->tensors[TB_WORKSPACE], 0).data;
  scene->problem.workspace_bytes = bytes;
  return TILEBED_OK;
}

tilebed_status tb_scene_arrange(tb_scene *scene, const tb_trial *given) {
  scene->trial = tb_trial_part(given, scene->part);
  const tb_trial *trial = &scene->trial;
  scene->plan = tb_plan_data(scene->subject, trial);
  for (int i = 0; i < TB_TENSORS; i++) scene->used[i] = false;

  /* The middle matrix is kept as the second product's A, where only the references see it. */
  void *data[TB_OPERANDS] = {0};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    if (operand == TB_A || tb_is_given(trial, scene->part, operand)) TB_TRY(arrange_operand(scene, operand));
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    if (scene->used[tb_owner_of(trial, operand)]) data[operand] = tb_scene_live(scene, operand, 0).data;
  scene->problem = tb_bare_problem(scene->subject, trial, data);

  tilebed_problem *problem = &scene->problem;
  const tilebed_type scalar = tb_scalar_type(trial->types);
  TB_TRY(arrange_vector(scene, TB_SCALE_A, trial->scale_a, scalar, &problem->scale_a));
  TB_TRY(arrange_vector(scene, TB_SCALE_B, trial->scale_b, scalar, &problem->scale_b));
  TB_TRY(arrange_vector(scene, TB_BIAS, trial->bias, trial->wide_bias ? scalar : trial->types.d,
                        &problem->bias));
  if (trial->device_scalars) TB_TRY(arrange_scalars(scene));
  if (trial->batching == TILEBED_ARRAY) TB_TRY(arrange_pointers(scene));
  if (trial->batching == TILEBED_GROUPED) TB_TRY(arrange_groups(scene));
  return trial->epilogue ? arrange_epilogue(scene) : TILEBED_OK;
}

/* ---- Filling ---- */

/* The library promises to ignore a tf32 value's low bits, so they are set. */
static void soil_low_bits(tb_view view, int64_t rows, int64_t columns, tb_random *random) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      ((uint32_t *)view.data)[i * view.row_stride + j * view.column_stride] |=
          tb_random_bits(random) & 0x1fff;
}

/* What must not be read keeps the guards' NaN, except that every other trial makes it infinite, to get past a
 * subject that tests for NaN. One that takes only finite values gets a large one. */
static bool choose_poison(const tb_scene *scene, tilebed_type type, double *poison) {
  const bool only_finite = scene->subject->declared.limits & TILEBED_ONLY_FINITE;
  *poison = only_finite ? tb_format_of(type)->highest : INFINITY;
  return !tb_format_of(type)->integer && (only_finite || scene->trial.seed % 2);
}

static tilebed_status fill_matrix(tb_scene *scene, int which, int64_t index, tb_random *random) {
  const tb_trial *trial = &scene->trial;
  const tb_matrix matrix = tb_tensor_matrix(&scene->tensors[which], index);
  const tb_view stored = tb_tensor_image(&scene->tensors[which], index);
  const tb_view view = which == TB_B ? tb_transposed(stored) : stored;
  const int64_t rows = which == TB_B ? matrix.columns : matrix.rows;
  const int64_t columns = which == TB_B ? matrix.rows : matrix.columns;
  const tb_operand operand = which == TB_D && !trial->separate_c ? TB_C : (tb_operand)which;
  TB_TRY(tb_reserve(&scene->values, rows * columns, sizeof(double)));
  double *values = scene->values.data, poison;

  if (which >= TB_OPERANDS)
    TB_TRY(tb_random_fill(random, which == TB_BIAS ? scene->plan.bias : scene->plan.scale, values, columns));
  else if (is_read(trial, operand))
    TB_TRY(tb_make_data(trial, &scene->plan, operand, random, rows, columns, values));
  else if (choose_poison(scene, view.type, &poison))
    for (int64_t i = 0; i < rows * columns; i++) values[i] = poison;
  else
    return TILEBED_OK;
  tb_write_matrix(view, rows, columns, values);
  if (view.type == TILEBED_TF32 && scene->subject->handle) soil_low_bits(view, rows, columns, random);
  return TILEBED_OK;
}

tilebed_status tb_scene_fill(tb_scene *scene) {
  for (int which = 0; which <= TB_EPILOGUE_DATA; which++) {
    if (which == TB_A && !tb_is_given(&scene->trial, scene->part, TB_A)) continue;
    tb_random random = tb_random_from((uint64_t)scene->trial.seed, which + (int)scene->part * TB_TENSORS);
    for (int64_t i = 0; scene->used[which] && i < scene->tensors[which].count; i++)
      TB_TRY(fill_matrix(scene, which, i, &random));
  }
  return TILEBED_OK;
}

/* ---- There and back ---- */

tilebed_status tb_scene_send(tb_scene *scene) {
  for (int i = 0; i < TB_TENSORS; i++)
    if (scene->used[i]) TB_TRY(tb_tensor_send(&scene->tensors[i]));
  return TILEBED_OK;
}

static void report_stray(const tb_tensor *tensor, const char *name, int64_t element, tb_verdict *verdict) {
  const int64_t length = (tensor->span.end - tensor->span.begin) / tb_type_bytes(tensor->form.type);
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

tilebed_status tb_scene_collect(tb_scene *scene, void *result, tb_verdict *verdict) {
  static const char *const names[TB_TENSORS] = {"A",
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
    if (scene->used[i]) TB_TRY(tb_tensor_collect(&scene->tensors[i], result, &stray));
    if (!stray.found) continue;
    char name[64];
    snprintf(name, sizeof name, "%s%s", names[i], tb_part_remark(scene->trial.family, scene->part));
    report_stray(&scene->tensors[i], name, stray.element, verdict);
  }
  return TILEBED_OK;
}
