/* The course of one problem: lay out, fill, call, look for stray writes, judge, repeat. */
#include "testbed/ops/linear/layer.h"

#include "simulator/simulator.h"
#include "testbed/harness/call.h"

#include <inttypes.h>

static const char *const tensor_names[LAYER_TENSORS] = {"x",
                                                        "W",
                                                        "y",
                                                        "x's scales",
                                                        "W's scales",
                                                        "y's scales",
                                                        "the zero points",
                                                        "the bias",
                                                        "the experts' rows",
                                                        "the indices",
                                                        "amax",
                                                        "the packed weights"};

/* ---- Arguments ---- */

static tilebed_scales scales_of(const layer_fields *f, int matrix, int64_t rows, int64_t columns,
                                bool per_expert, void *data) {
  static const int32_t blocks[][2] = {{0, 0}, {0, 0}, {1, 0}, {1, 32}, {1, 64}, {1, 128}, {128, 128}};
  if (!f->scaling[matrix]) return (tilebed_scales){0};
  tilebed_scales s = {data, blocks[f->scaling[matrix]][0], blocks[f->scaling[matrix]][1],
                      .layout = f->scales_by_column[matrix] ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR};
  const tb_lines lines =
      tb_lines_of(s.block_rows ? tb_divide_up(rows, s.block_rows) : 1,
                  s.block_columns ? tb_divide_up(columns, s.block_columns) : 1, s.layout, false);
  s.ld = lines.length + f->scales_pad;
  s.expert_stride = per_expert ? lines.count * s.ld + f->scales_pad : 0;
  return s;
}

static int64_t row_stride(tilebed_type type, int64_t k, tb_placement place) {
  return tb_round_up(k + place.pad, tb_elements_in(type, 16));
}

static tilebed_type bias_type_of(const tb_problem *problem) {
  static const tilebed_type types[] = {TILEBED_DEFAULT_TYPE, TILEBED_F16, TILEBED_BF16, TILEBED_F32};
  const tilebed_type type = types[tb_layer_fields(problem).bias_type];
  return type ? type : problem->types.d == TILEBED_E4M3 ? TILEBED_BF16 : problem->types.d;
}

static tilebed_linear_problem args_at(const tb_subject *subject, const tb_problem *p, void *const *data) {
  const layer_fields f = tb_layer_fields(p);
  const bool is_signed = p->types.b == TILEBED_S4 || p->types.b == TILEBED_S8;
  const int64_t w_rows = f.gating ? 2 * p->n : p->n, x_rows = f.gather ? p->m / 2 + 3 : p->m,
                ldw = row_stride(p->types.b, p->k, p->place[TB_B]),
                values = is_signed ? 1 << tb_type_bits(p->types.b) : 0;
  const int64_t capacity = f.own_scales ? p->m / f.experts : 0;
  return (tilebed_linear_problem){
      .m = p->m,
      .n = p->n,
      .k = p->k,
      .x = {data[LAYER_X], p->types.a, row_stride(p->types.a, p->k, p->place[TB_A]),
            scales_of(&f, LAYER_X, capacity ? capacity : x_rows, p->k, capacity,
                      data[LAYER_SCALES + LAYER_X]),
            f.gather ? data[LAYER_INDICES] : NULL, x_rows},
      .w = {data[LAYER_W], p->types.b, TILEBED_WEIGHTS_PLAIN, ldw, (w_rows + (p->place[TB_B].pad > 0)) * ldw,
            scales_of(&f, LAYER_W, w_rows, p->k, true, data[LAYER_SCALES + LAYER_W]),
            f.zeros ? data[LAYER_ZEROS] : NULL,
            (int32_t)(f.zero_point - (2 * f.zero_point >= values ? values : 0))},
      .y = {data[LAYER_Y], p->types.d, p->d_layout, (p->d_layout ? p->m : p->n) + p->place[TB_D].pad,
            scales_of(&f, LAYER_Y, capacity ? capacity : p->m, p->n,
                      capacity && f.scaling[LAYER_Y] == TILEBED_SCALED_1X128, data[LAYER_SCALES + LAYER_Y]),
            f.amax ? data[LAYER_AMAX] : NULL},
      .bias = p->bias ? data[LAYER_BIAS] : NULL,
      .bias_type = bias_type_of(p),
      .activation = p->activation,
      .gating = f.gating,
      .experts = {.count = f.experts,
                  .ends = f.experts && !f.counts ? data[LAYER_EXPERTS] : NULL,
                  .counts = f.counts ? data[LAYER_EXPERTS] : NULL,
                  .clears_rest = f.clears_rest},
      .kernel = subject ? tb_forced_kernel(subject) : NULL,
      .split_k = (int32_t)p->split_k};
}

tilebed_linear_problem tb_layer_outline(const tb_subject *subject, const tb_problem *problem) {
  void *data[LAYER_TENSORS];
  for (uintptr_t i = 0; i < LAYER_TENSORS; i++) data[i] = (void *)((i + 1) << 42);
  data[LAYER_Y] = (char *)data[LAYER_Y] + tb_bytes_of(problem->types.d, problem->place[TB_D].offset);
  return args_at(subject, problem, data);
}

/* ---- Tensors ---- */

static tilebed_status add_tensor(tb_layer *layer, int which, tb_tensor_form form, tb_matrix shape,
                                 int64_t count, int64_t stride) {
  tb_tensor *tensor = &layer->tensors[which];
  tb_matrix *matrices;
  tensor->device = layer->subject->device;
  layer->used[which] = true;
  TB_TRY(tb_tensor_begin(tensor, count, &matrices));
  for (int64_t i = 0; i < count; i++, shape.start += stride) matrices[i] = shape;
  form.edge = layer->problem->edge;
  form.alignment = TB_MAX(form.alignment, layer->subject->declared.alignment);
  TB_TRY(tb_reserve(&layer->results[which], form.role == TB_OUTPUT ? count * shape.rows * shape.columns : 0,
                    (size_t)tb_type_bytes(form.type)));
  return tb_tensor_lay_out(tensor, form);
}

static tilebed_status add_vector(tb_layer *layer, int which, tb_tensor_form form, int64_t length) {
  return add_tensor(layer, which, form, (tb_matrix){1, length, length, 0}, 1, 0);
}

static tilebed_status add_scales(tb_layer *layer, int which, tilebed_type type, tb_role role,
                                 const tilebed_scales *s, int64_t rows, int64_t columns) {
  if (!s->data) return TILEBED_OK;
  const tb_matrix shape = {s->block_rows ? tb_divide_up(rows, s->block_rows) : 1,
                           s->block_columns ? tb_divide_up(columns, s->block_columns) : 1, s->ld, 0};
  return add_tensor(layer, which, (tb_tensor_form){.type = type, .layout = s->layout, .role = role}, shape,
                    s->expert_stride ? layer->matrices : 1, s->expert_stride);
}

static tilebed_status add_weights(tb_layer *layer, const tilebed_linear_problem *a) {
  const tilebed_type scale = a->x.type == TILEBED_E4M3   ? TILEBED_F32
                             : a->w.type == TILEBED_E2M1 ? TILEBED_U8
                                                         : a->x.type,
                     zero = a->w.type == TILEBED_S4 || a->w.type == TILEBED_S8 ? TILEBED_S8 : TILEBED_U8;
  TB_TRY(add_tensor(layer, LAYER_W, (tb_tensor_form){.type = a->w.type, .alignment = 16},
                    (tb_matrix){layer->w_rows, a->k, a->w.ld, 0}, layer->matrices, a->w.expert_stride));
  TB_TRY(add_scales(layer, LAYER_SCALES + LAYER_W, scale, TB_INPUT, &a->w.scales, layer->w_rows, a->k));
  if (a->w.zeros) TB_TRY(add_scales(layer, LAYER_ZEROS, zero, TB_INPUT, &a->w.scales, layer->w_rows, a->k));
  if (!layer->fields.packed) return TILEBED_OK;
  size_t bytes;
  TB_TRY(tilebed_linear_packed_bytes(a, &bytes));
  return add_vector(layer, LAYER_PACKED,
                    (tb_tensor_form){.type = TILEBED_E4M3, .role = TB_SCRATCH, .alignment = 16},
                    (int64_t)bytes);
}

static tilebed_status lay_out(tb_layer *layer) {
  const tilebed_linear_problem a = tb_layer_outline(layer->subject, layer->problem);
  const int64_t capacity = a.m / layer->matrices;
  const tb_tensor_form of_x = {.type = a.x.type, .alignment = 16}, words = {.type = TILEBED_S32};
  const tb_tensor_form of_y = {a.y.type, a.y.layout, TB_OUTPUT, .alignment = 16,
                               .offset = layer->problem->place[TB_D].offset};
  TB_TRY(add_tensor(layer, LAYER_X, of_x, (tb_matrix){a.x.rows, a.k, a.x.ld, 0}, 1, 0));
  TB_TRY(add_scales(layer, LAYER_SCALES + LAYER_X, TILEBED_F32, TB_INPUT, &a.x.scales,
                    a.x.scales.expert_stride ? capacity : a.x.rows, a.k));
  TB_TRY(add_weights(layer, &a));
  TB_TRY(add_tensor(layer, LAYER_Y, of_y, (tb_matrix){a.m, a.n, a.y.ld, 0}, 1, 0));
  TB_TRY(add_scales(layer, LAYER_SCALES + LAYER_Y, TILEBED_F32, a.y.scales.block_rows ? TB_OUTPUT : TB_INPUT,
                    &a.y.scales, a.y.scales.expert_stride ? capacity : a.m, a.n));
  if (a.bias)
    TB_TRY(add_vector(layer, LAYER_BIAS, (tb_tensor_form){.type = a.bias_type},
                      layer->matrices * layer->w_rows));
  if (a.experts.count) TB_TRY(add_vector(layer, LAYER_EXPERTS, words, a.experts.count));
  if (a.x.indices) TB_TRY(add_vector(layer, LAYER_INDICES, words, a.m));
  if (a.y.amax)
    TB_TRY(add_vector(layer, LAYER_AMAX, (tb_tensor_form){.type = TILEBED_F32, .role = TB_OUTPUT}, 1));
  void *data[LAYER_TENSORS] = {0};
  for (int i = 0; i < LAYER_TENSORS; i++)
    if (layer->used[i]) data[i] = tb_tensor_live(&layer->tensors[i], 0).data;
  layer->args = args_at(layer->subject, layer->problem, data);
  return TILEBED_OK;
}

/* ---- Calling ---- */

/* Packing is part of each call, so the kernel that multiplies follows the one that writes its weights. */
static tilebed_status run_call(const tb_call *call, void *context) {
  const tb_layer *layer = call->own[0].data;
  tilebed_handle *handle = layer->subject->handle;
  tilebed_linear_problem args = layer->args;
  args.stream = call->parts[TB_MAIN].stream;
  if (!handle) return layer->subject->declared.linear->run(&args, context);
  if (layer->fields.packed)
    TB_TRY(
        tilebed_linear_pack(handle, &args, tb_tensor_live(&layer->tensors[LAYER_PACKED], 0).data, &args.w));
  return tilebed_linear(handle, &args);
}

static void report_stray(const tb_layer *layer, int which, int64_t element, tb_verdict *verdict) {
  const tb_tensor *tensor = &layer->tensors[which];
  const bool is_inside =
      element >= 0 && tb_bytes_of(tensor->form.type, element) < tensor->span.end - tensor->span.begin;
  const bool is_input = is_inside && tensor->form.role == TB_INPUT;
  tb_verdict_fail(verdict, is_input ? TB_CHECK_INPUT : TB_CHECK_GUARD, "%s%s was written at offset %" PRId64,
                  is_input    ? ""
                  : is_inside ? "the padding of "
                              : "the guard around ",
                  tensor_names[which], element);
}

/* Each run has its own schedule on the simulator. */
static tilebed_status run_once(tb_layer *layer, int64_t run, tb_verdict *verdict) {
  tb_subject subject = *layer->subject;
  subject.run_call = run_call;
  for (int i = 0; i < LAYER_TENSORS; i++)
    if (layer->used[i]) TB_TRY(tb_tensor_send(&layer->tensors[i]));
  if (subject.device && subject.device->info.simulated)
    tb_simulator_set_schedule(subject.device, (uint64_t)(layer->problem->seed + run));
  const tb_call call = {.op = layer->problem->op, .own = {{.data = layer}}};
  const tilebed_status status = (layer->problem->graph ? tb_run_in_graph : tb_run_and_wait)(&subject, &call);
  if (status != TILEBED_OK) tb_verdict_fail_call(verdict, status);
  for (int i = 0; i < LAYER_TENSORS && verdict->check == TB_PASSED; i++) {
    tb_stray_write stray = {0};
    if (layer->used[i]) TB_TRY(tb_tensor_collect(&layer->tensors[i], layer->results[i].data, &stray));
    if (stray.found) report_stray(layer, i, stray.element, verdict);
  }
  return TILEBED_OK;
}

static tb_digest digest_of_y(const tb_layer *layer) {
  tb_digest digest = {0};
  tb_digest_add(&digest, layer->results[LAYER_Y].data,
                (size_t)tb_bytes_of(layer->args.y.type, layer->args.m * layer->args.n));
  return digest;
}

static tilebed_status run_layer(tb_layer *layer, tb_verdict *verdict) {
  TB_TRY(lay_out(layer));
  TB_TRY(tb_layer_fill(layer));
  tb_digest first = {0};
  for (int64_t run = 0; run <= layer->problem->repeats && verdict->check == TB_PASSED; run++) {
    TB_TRY(run_once(layer, run, verdict));
    if (verdict->check != TB_PASSED) break;
    if (run == 0) first = digest_of_y(layer);
    if (run == 0 || layer->subject->declared.limits & TILEBED_NOT_REPEATABLE)
      TB_TRY(tb_layer_judge(layer, verdict));
    else if (!tb_digest_equal(first, digest_of_y(layer)))
      tb_verdict_fail(verdict, TB_CHECK_REPEAT, "the same call gave y other bits");
  }
  return TILEBED_OK;
}

tilebed_status tb_layer_examine(const tb_subject *subject, const tb_problem *problem, tb_verdict *verdict) {
  tb_layer layer = {subject, problem, .fields = tb_layer_fields(problem)};
  layer.matrices = TB_MAX(layer.fields.experts, 1);
  layer.w_rows = layer.fields.gating ? 2 * problem->n : problem->n;
  *verdict = (tb_verdict){.check = TB_PASSED};
  const tilebed_status status = run_layer(&layer, verdict);
  for (int i = 0; i < LAYER_TENSORS; i++) {
    tb_tensor_close(&layer.tensors[i]);
    free(layer.results[i].data);
  }
  free(layer.rows.data);
  return status;
}
