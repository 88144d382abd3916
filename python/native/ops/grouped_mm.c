/* tilebed.grouped_mm. The experts of a layer go to tilebed_linear, and the rest becomes a grouped batch whose
 * table a small kernel writes from the offsets. */
#include "operation.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "kernels/group_table.h"
#include "linear/args.h"

#include <string.h>
#include <tilebed/linear.h>

enum { OUT, TABLE, A, B, OFFS };
enum { M, N, K };

_Static_assert(sizeof(tilebed_group) == GROUP_WORDS * sizeof(long long), "the kernel writes whole groups");

static tilebed_status write_table(const tb_py_call *call, const group_table_parameters *parameters) {
  extern const tb_sources tb_python_sources;
  /* Finding a loaded kernel hashes its source, so each thread remembers the last. */
  static _Thread_local tb_device *loaded_on;
  static _Thread_local const tb_kernel *kernel;
  tb_device *device;
  TB_TRY(tb_device_for_stream(tb_handle_device(call->handle), call->stream, &device));
  if (!loaded_on || device != loaded_on) {
    const tb_program program = {
        .file = "group_table.c", .entry = "group_table", .overlay = tb_python_sources};
    loaded_on = NULL;
    TB_TRY(device->calls->load(device, &program, (tb_block_shape){.threads = GROUP_TABLE_THREADS}, &kernel));
    loaded_on = device;
  }
  return device->calls->launch(device, &(tb_launch){.kernel = kernel,
                                                    .blocks = parameters->count / GROUP_TABLE_THREADS + 1,
                                                    .parameters = parameters,
                                                    .parameter_bytes = sizeof *parameters,
                                                    .stream = call->stream});
}

/* The bytes from one group's matrix to the next's, where each has its own. */
static intptr_t group_step(const tb_py_value *x) { return x->rank == 3 ? x->strides[0] * x->bits / 8 : 0; }

/* The bytes for each index of the divided size. The operand's own sizes are `rows` and `columns`. */
static intptr_t index_step(const tb_py_value *x, int rows, int columns, int divided) {
  if (divided != rows && divided != columns) return 0;
  return x->strides[x->rank - (divided == rows ? 2 : 1)] * x->bits / 8;
}

/* Whether tilebed_linear takes groups along m of these operands, on a GPU where it is the quicker. */
static bool as_layer(const tb_py_call *call, tilebed_input a, tilebed_input b, tilebed_input d,
                     tilebed_linear_problem *layer) {
  const tb_py_value *v = call->values;
  *layer = (tilebed_linear_problem){
      .m = v[A].shape[0],
      .n = v[B].shape[2],
      .k = v[A].shape[1],
      .x = {.data = a.data, a.type, a.ld},
      .w = {.data = b.data, b.type, .ld = b.ld, .expert_stride = v[B].strides[0]},
      .y = {.data = v[OUT].data, d.type, d.layout, d.ld},
      .experts = {.count = v[OFFS].shape[0], .ends = v[OFFS].data, .clears_rest = true},
      .stream = call->stream};
  return tb_handle_device(call->handle)->info.arch == 90 && a.layout == TILEBED_ROW_MAJOR &&
         b.layout == TILEBED_COLUMN_MAJOR && b.type == a.type && v[B].strides[0] > 0 &&
         tb_linear_args_make(layer, &(tb_linear_args){0}) == TILEBED_OK;
}

/* The Python side has checked the shapes. */
static tilebed_status grouped_mm(tb_py_call *call) {
  const tb_py_value *v = call->values;
  TB_REQUIRE(v[OFFS].type == TILEBED_S32, "offs must be int32");
  if (!tb_py_is_contiguous(&v[OFFS])) return tb_py_refuse_strides(call, &v[OFFS]);
  tilebed_input a, b, d;
  TB_TRY(tb_py_matrix(call, &v[A], &a));
  TB_TRY(tb_py_matrix(call, &v[B], &b));
  TB_TRY(tb_py_matrix(call, &v[OUT], &d));

  const int divided = v[B].rank == 3 ? M : v[A].rank == 3 ? N : K;
  tilebed_linear_problem layer;
  if (divided == M && as_layer(call, a, b, d, &layer)) return tilebed_linear(call->handle, &layer);
  int64_t sizes[] = {v[A].shape[v[A].rank - 2], v[B].shape[v[B].rank - 1], v[A].shape[v[A].rank - 1]};
  group_table_parameters p = {
      .ends = v[OFFS].data, .table = v[TABLE].data, .count = v[OFFS].shape[0], .total = sizes[divided]};
  if (!sizes[M] || !sizes[N]) return TILEBED_OK;
  sizes[divided] = 0;
  const tilebed_group first = {a.data,   b.data, NULL, v[OUT].data, sizes[M], sizes[N],
                               sizes[K], a.ld,   b.ld, 0,           d.ld},
                      per_group = {.a = (void *)group_step(&v[A]),
                                   .b = (void *)group_step(&v[B]),
                                   .d = (void *)group_step(&v[OUT])},
                      per_start = {.a = (void *)index_step(&v[A], M, K, divided),
                                   .b = (void *)index_step(&v[B], K, N, divided),
                                   .d = (void *)index_step(&v[OUT], M, N, divided)},
                      per_length = {.m = divided == M, .n = divided == N, .k = divided == K};
  memcpy(p.first, &first, sizeof first);
  memcpy(p.per_group, &per_group, sizeof first);
  memcpy(p.per_start, &per_start, sizeof first);
  memcpy(p.per_length, &per_length, sizeof first);
  TB_TRY(write_table(call, &p));

  sizes[divided] = TB_MAX(p.total / TB_MAX(p.count, 1), 1); /* a typical group's */
  /* Along k, the indices past the last end belong to no element of the result. */
  const tilebed_batch batch = {TILEBED_GROUPED, p.count + (divided != K), v[TABLE].data};
  return tilebed_gemm(call->handle, &(tilebed_problem){.m = sizes[M],
                                                       .n = sizes[N],
                                                       .k = sizes[K],
                                                       .a = {.type = a.type, .layout = a.layout},
                                                       .b = {.type = b.type, .layout = b.layout},
                                                       .d = {.type = d.type, .layout = d.layout},
                                                       .batch = batch,
                                                       .stream = call->stream});
}

static const tb_py_parameter parameters[] = {{"the result", .kind = TB_PY_OUTPUT},
                                             {"the table", .kind = TB_PY_OUTPUT},
                                             {"a", .kind = TB_PY_INPUT},
                                             {"b", .kind = TB_PY_INPUT},
                                             {"offs", .kind = TB_PY_INPUT},
                                             {"out_dtype", .kind = TB_PY_UNUSED},
                                             {0}};
TB_PY_OPERATION(grouped_mm, parameters)
