/* The sets' memory holds, for each part of the operation, every A, every B and every D. Then come the
 * operation's own tensors, a bias, which all the sets share, and any table of pointers or groups. */
#include "bench/operands.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "common/space.h"

#include <math.h>
#include <stdlib.h>

/* The cache does not evict in strict order, so the sets span several times its size. */
enum { ALIGNMENT = 256, CACHE_MULTIPLE = 4 };
enum { A, B, D, EACH_PART, MOST_OPERANDS = TB_PARTS * EACH_PART };

typedef struct {
  const tb_benchmark *benchmark;
  const tb_problem *parts;
  int sets, operands;
  int64_t batch, matrices;                /* in one set, and in all */
  int64_t matrix_bytes[MOST_OPERANDS];    /* from one to the next; for groups, the mean */
  int64_t matrix_elements[MOST_OPERANDS]; /* the same */
  int64_t starts[MOST_OPERANDS];
  int64_t own_starts[TB_OWN_TENSORS], own_elements[TB_OWN_TENSORS]; /* from one product's to the next's */
  int64_t set_bytes, bias_start, table_start, table_bytes;
  uintptr_t base;
} layout;

/* GEMMs in a chain are timed with a ReLU after each, as in a multilayer perceptron. */
static void make_parts(const tb_problem *problem, tb_problem parts[TB_PARTS]) {
  for (int part = 0; part < tb_op_of(problem)->parts; part++) {
    parts[part] = tb_problem_part(problem, (tb_part)part);
    if (tb_op_of(problem)->has_intermediate) parts[part].activation = TILEBED_RELU;
  }
}

/* Own tensors stand in for A, so they decide how many sets it takes to pass the cache. */
static void place_own_tensors(layout *at) {
  for (int i = 0; i < TB_OWN_TENSORS; i++) {
    const tb_own_tensor own = tb_own_tensor_of(at->parts, i);
    if (!own.name) continue;
    const int64_t bytes = tb_round_up(tb_bytes_of(own.type, own.elements), ALIGNMENT);
    at->own_elements[i] = tb_elements_in(own.type, bytes);
    at->own_starts[i] = at->bias_start;
    at->bias_start += at->matrices * bytes;
    at->set_bytes += at->batch * (bytes - (i ? 0 : at->matrix_bytes[A]));
  }
}

static layout layout_of(const tb_benchmark *benchmark, const tb_problem *parts, int sets, const void *base) {
  const int64_t batch = tb_product_count(parts);
  layout at = {benchmark,
               parts,
               sets,
               tb_op_of(parts)->parts * EACH_PART,
               batch,
               sets * batch,
               .base = (uintptr_t)base};
  for (int operand = A; operand < at.operands; operand++) {
    const tb_part part = (tb_part)(operand / EACH_PART);
    const tb_operand role = operand % EACH_PART == D ? TB_D : (tb_operand)(operand % EACH_PART);
    const tb_storage storage = tb_storage_of(&parts[part], role);
    const int64_t packed = tb_bytes_of(storage.type, storage.lines * storage.ld);
    /* Only the peer stores an intermediate, and one serves every set. It comes first, as the main part's A.
     */
    const bool given = tb_is_given(&parts[part], part, role);
    if (!given && operand != A) continue;
    /* Outside a batch, each matrix is aligned as cudaMalloc would align it. */
    at.matrix_bytes[operand] = !given ? 0 : batch == 1 ? tb_round_up(packed, ALIGNMENT) : packed;
    at.matrix_elements[operand] = tb_elements_in(storage.type, at.matrix_bytes[operand]);
    at.set_bytes += batch * at.matrix_bytes[operand];
    at.starts[operand] = at.bias_start;
    at.bias_start += tb_round_up(given ? at.matrices * at.matrix_bytes[operand] : packed, ALIGNMENT);
  }
  place_own_tensors(&at);
  const int64_t bias_length = parts->bias ? TB_MAX(parts->m * batch, parts->n) : 0;
  at.table_start = at.bias_start + tb_round_up(tb_bytes_of(parts->types.d, bias_length), ALIGNMENT);
  if (parts->batching == TILEBED_ARRAY) at.table_bytes = at.matrices * at.operands * (int64_t)sizeof(void *);
  if (parts->batching == TILEBED_GROUPED) at.table_bytes = at.matrices * (int64_t)sizeof(tilebed_group);
  return at;
}

static void *address(const layout *at, int64_t offset) { return (void *)(at->base + (uintptr_t)offset); }

static void *matrix_address(const layout *at, int operand, int64_t matrix) {
  return address(at, at->starts[operand] + matrix * at->matrix_bytes[operand]);
}

static void point_at(tb_call *call, int operand, void *data, int64_t batch_stride) {
  tilebed_problem *part = &call->parts[operand / EACH_PART];
  if (operand % EACH_PART == D) {
    part->c.data = part->d.data = data;
    part->c.batch_stride = part->d.batch_stride = batch_stride;
  } else {
    tilebed_input *input = operand % EACH_PART == A ? &part->a : &part->b;
    input->data = data;
    input->batch_stride = batch_stride;
  }
}

/* Has everything but the matrices' addresses and batch strides. */
static tb_call bare_call(const layout *at) {
  tb_call call = tb_bare_call(at->parts);
  const char *kernel = *at->benchmark->kernel ? at->benchmark->kernel : NULL;
  for (int part = 0; part < at->operands / EACH_PART; part++)
    call.parts[part] = tb_bare_arguments(&at->parts[part], kernel, (void *[TB_OPERANDS]){0});
  tilebed_problem *args = &call.parts[TB_MAIN];
  if (at->parts->bias)
    args->bias = (tilebed_vector){address(at, at->bias_start), args->d.type, .axis = at->parts->bias};
  if (at->parts->batching == TILEBED_GROUPED) args->a.ld = args->c.ld = args->d.ld = 0; /* each is packed */
  return call;
}

/* Every `step`th matrix from `first`, as a batch of the given kind. */
static tb_call batch_call(const layout *at, tilebed_batch batch, int64_t first, int64_t step) {
  tb_call call = bare_call(at);
  call.parts[TB_MAIN].batch = call.parts[TB_OTHER].batch = batch;
  for (int operand = A; operand < at->operands; operand++) {
    const int64_t pointer = at->table_start + (operand * at->matrices + first) * (int64_t)sizeof(void *);
    const int64_t stride = step * at->matrix_elements[operand];
    point_at(&call, operand,
             batch.kind == TILEBED_ARRAY ? address(at, pointer) : matrix_address(at, operand, first),
             batch.kind == TILEBED_STRIDED ? stride : 0);
  }
  for (int i = 0; i < TB_OWN_TENSORS && at->own_elements[i]; i++) {
    const tilebed_type type = tb_own_tensor_of(at->parts, i).type;
    call.own[i].data = address(at, at->own_starts[i] + tb_bytes_of(type, first * at->own_elements[i]));
    call.own[i].batch_stride = step * at->own_elements[i];
  }
  return call;
}

static tb_call set_call(const layout *at, int set, tilebed_batching kind) {
  const int64_t count = at->batch, first = set * count;
  if (kind != TILEBED_GROUPED)
    return batch_call(at, (tilebed_batch){kind, .count = kind ? count : 0}, first, 1);
  tb_call call = bare_call(at);
  call.parts[TB_MAIN].batch.groups = address(at, at->table_start + first * (int64_t)sizeof(tilebed_group));
  return call;
}

static void list_pointers(const layout *at, void **table) {
  for (int operand = A; operand < at->operands; operand++)
    for (int64_t matrix = 0; matrix < at->matrices; matrix++) *table++ = matrix_address(at, operand, matrix);
}

/* Within a set, each group's A and D follow the previous group's, as the tokens of one expert follow those of
 * another. */
static tilebed_group group_at(const layout *at, int set, int64_t group, int64_t first_row, int64_t rows) {
  const int64_t first = set * at->batch;
  void *d = (char *)matrix_address(at, D, first) + first_row * tb_bytes_of(at->parts->types.d, at->parts->n);
  return (tilebed_group){.a = (char *)matrix_address(at, A, first) +
                              first_row * tb_bytes_of(at->parts->types.a, at->parts->k),
                         .b = matrix_address(at, B, first + group),
                         .c = d,
                         .d = d,
                         .m = rows,
                         .n = at->parts->n,
                         .k = at->parts->k};
}

static void list_groups(const layout *at, tilebed_group *table) {
  int64_t rows[TB_MAX_GROUPS];
  tb_group_rows(at->parts, rows);
  for (int set = 0; set < at->sets; set++)
    for (int64_t group = 0, first_row = 0; group < at->batch; first_row += rows[group++])
      *table++ = group_at(at, set, group, first_row, rows[group]);
}

static tilebed_status upload_table(tb_device *device, const layout *at) {
  if (at->table_bytes == 0) return TILEBED_OK;
  void *table = device ? malloc((size_t)at->table_bytes) : address(at, at->table_start);
  if (!table) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for the batch's table");
  if (at->parts->batching == TILEBED_ARRAY)
    list_pointers(at, table);
  else
    list_groups(at, table);
  if (!device) return TILEBED_OK;
  const tilebed_status status =
      device->calls->copy(device, address(at, at->table_start), table, (size_t)at->table_bytes);
  free(table);
  return status;
}

void tb_arena_release(tb_arena *arena) {
  if (arena->memory) tb_memory_release(arena->device, arena->memory);
  *arena = (tb_arena){.device = arena->device};
}

static tilebed_status reserve(tb_arena *arena, size_t bytes) {
  if (bytes <= arena->bytes) return TILEBED_OK;
  tb_arena_release(arena);
  const tilebed_status status = tb_memory_allocate(arena->device, bytes, &arena->memory);
  if (status == TILEBED_OUT_OF_MEMORY)
    return TB_FAIL(status, "its %.1f GB do not fit in the device's memory", (double)bytes / 1e9);
  if (status == TILEBED_OK) arena->bytes = bytes;
  return status;
}

static uint32_t alignment_of(const layout *at) {
  int64_t bits = ALIGNMENT;
  for (int operand = A; operand < at->operands && at->sets > 1; operand++)
    bits |= at->batch * at->matrix_bytes[operand];
  return (uint32_t)(bits & -bits);
}

tilebed_status tb_operands_place(tb_arena *arena, const tb_benchmark *benchmark, int most_sets, void *stream,
                                 tb_operands *operands) {
  const tb_problem *problem = &benchmark->problem;
  make_parts(problem, operands->parts);
  const double span = arena->device ? CACHE_MULTIPLE * (double)arena->device->info.l2_bytes : 0;
  const double wanted = ceil(span / (double)layout_of(benchmark, operands->parts, 1, NULL).set_bytes);
  layout at = layout_of(benchmark, operands->parts, (int)fmax(1, fmin(wanted, most_sets)), NULL);
  TB_TRY(reserve(arena, (size_t)(at.table_start + at.table_bytes)));
  at.base = (uintptr_t)arena->memory;

  const int input = at.matrix_bytes[A] ? A : EACH_PART + A;
  operands->benchmark = benchmark;
  operands->memory = arena->memory;
  operands->count = at.sets;
  operands->a = matrix_address(&at, input, 0);
  operands->a_bytes = (size_t)(at.batch * at.matrix_bytes[input]);
  operands->alignment = alignment_of(&at);
  operands->fits_in_cache = wanted > most_sets;
  const tilebed_batching kind = problem->batching;
  for (int set = 0; set < at.sets; set++) {
    operands->sets[set] = set_call(&at, set, kind);
    operands->peer_sets[set] =
        set_call(&at, set, tb_op_of(problem)->steps > 1 && kind ? TILEBED_STRIDED : kind);
    operands->sets[set].parts[TB_MAIN].stream = operands->peer_sets[set].parts[TB_MAIN].stream = stream;
  }
  return upload_table(arena->device, &at);
}

int tb_operands_slices(const tb_operands *operands) {
  return operands->parts->batching == TILEBED_GROUPED ? (int)operands->parts->count : 1;
}

tb_call tb_operands_slice(const tb_operands *operands, int slice) {
  const layout at = layout_of(operands->benchmark, operands->parts, operands->count, operands->memory);
  const int64_t step = tb_operands_slices(operands);
  tb_call call = batch_call(&at, (tilebed_batch){TILEBED_STRIDED, .count = at.matrices / step}, slice, step);
  if (at.parts->batching != TILEBED_GROUPED) return call;
  int64_t rows[TB_MAX_GROUPS], first_row = 0;
  tb_group_rows(at.parts, rows);
  for (int earlier = 0; earlier < slice; earlier++) first_row += rows[earlier];
  const tilebed_group group = group_at(&at, 0, slice, first_row, rows[slice]);
  tilebed_problem *args = &call.parts[TB_MAIN];
  args->m = group.m;
  args->a.data = group.a;
  args->c.data = args->d.data = group.d;
  return call;
}

tb_call tb_planning_call(const tb_benchmark *benchmark, tb_problem parts[TB_PARTS]) {
  make_parts(&benchmark->problem, parts);
  const layout at = layout_of(benchmark, parts, 1, (void *)((uintptr_t)1 << 40));
  return set_call(&at, 0, parts->batching);
}
