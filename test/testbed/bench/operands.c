/* Laying out a workload's sets: all of A, all of B, all of D, then any table of pointers or groups. */
#include "testbed/bench/operands.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/handle.h"

#include <math.h>
#include <stdlib.h>

/* The cache does not evict in strict order, so the sets span several times its size. */
enum { ALIGNMENT = 256, CACHE_MULTIPLE = 4 };
enum { A, B, D, OPERANDS };

typedef struct {
  const tb_workload *workload;
  int sets;
  int64_t matrices; /* in all the sets */
  int64_t element_bytes[OPERANDS];
  int64_t matrix_bytes[OPERANDS]; /* from one to the next; for groups, the mean */
  int64_t starts[OPERANDS];
  int64_t table_start, table_bytes;
  uintptr_t base;
} layout;

static layout layout_of(const tb_workload *workload, int sets) {
  const tb_types types = workload->types;
  const int64_t elements[] = {workload->m * workload->k, workload->k * workload->n,
                              workload->m * workload->n};
  layout at = {.workload = workload,
               .sets = sets,
               .matrices = sets * workload->batch,
               .element_bytes = {tb_type_bytes(types.a), tb_type_bytes(types.b), tb_type_bytes(types.d)}};
  for (int operand = A; operand < OPERANDS; operand++) {
    const int64_t packed = elements[operand] * at.element_bytes[operand];
    /* A lone matrix starts where an allocation would. */
    at.matrix_bytes[operand] = workload->batch == 1 ? tb_round_up(packed, ALIGNMENT) : packed;
    at.starts[operand] = at.table_start;
    at.table_start += tb_round_up(at.matrices * at.matrix_bytes[operand], ALIGNMENT);
  }
  if (workload->batching == TILEBED_ARRAY) at.table_bytes = at.matrices * (int64_t)sizeof(void *[OPERANDS]);
  if (workload->batching == TILEBED_GROUPED) at.table_bytes = at.matrices * (int64_t)sizeof(tilebed_group);
  return at;
}

static void *address(const layout *at, int64_t offset) { return (void *)(at->base + (uintptr_t)offset); }

static void *matrix_address(const layout *at, int operand, int64_t matrix) {
  return address(at, at->starts[operand] + matrix * at->matrix_bytes[operand]);
}

static void point_at(tilebed_problem *problem, void *const data[OPERANDS]) {
  problem->a.data = data[A];
  problem->b.data = data[B];
  problem->c.data = problem->d.data = data[D];
}

static tilebed_problem set_problem(const layout *at, int set) {
  tilebed_problem problem = tb_workload_problem(at->workload);
  const int64_t first = set * at->workload->batch;
  if (problem.batch.kind == TILEBED_GROUPED) {
    problem.batch.groups = address(at, at->table_start + first * (int64_t)sizeof(tilebed_group));
    return problem;
  }
  void *data[OPERANDS];
  for (int operand = A; operand < OPERANDS; operand++) {
    const int64_t pointer = at->table_start + (operand * at->matrices + first) * (int64_t)sizeof(void *);
    data[operand] =
        problem.batch.kind == TILEBED_ARRAY ? address(at, pointer) : matrix_address(at, operand, first);
  }
  point_at(&problem, data);
  return problem;
}

static void list_pointers(const layout *at, void **table) {
  for (int operand = A; operand < OPERANDS; operand++)
    for (int64_t matrix = 0; matrix < at->matrices; matrix++) *table++ = matrix_address(at, operand, matrix);
}

/* Within a set, each group's A and D follow the previous group's, as the tokens of one expert follow those of
 * another. */
static tilebed_group group_at(const layout *at, int set, int64_t group, int64_t first_row, int64_t rows) {
  const tb_workload *workload = at->workload;
  const int64_t first = set * workload->batch;
  void *d = (char *)matrix_address(at, D, first) + first_row * workload->n * at->element_bytes[D];
  return (tilebed_group){.a = (char *)matrix_address(at, A, first) +
                              first_row * workload->k * at->element_bytes[A],
                         .b = matrix_address(at, B, first + group),
                         .c = d,
                         .d = d,
                         .m = rows,
                         .n = workload->n,
                         .k = workload->k};
}

static void list_groups(const layout *at, tilebed_group *table) {
  int64_t rows[TB_MAX_GROUPS];
  tb_workload_group_rows(at->workload, rows);
  for (int set = 0; set < at->sets; set++)
    for (int64_t group = 0, first_row = 0; group < at->workload->batch; first_row += rows[group++])
      *table++ = group_at(at, set, group, first_row, rows[group]);
}

static tilebed_status upload_table(tilebed_handle *handle, const layout *at) {
  if (at->table_bytes == 0) return TILEBED_OK;
  void *table = malloc((size_t)at->table_bytes);
  if (!table) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for the batch's table");
  if (at->workload->batching == TILEBED_ARRAY)
    list_pointers(at, table);
  else
    list_groups(at, table);
  const tilebed_status status =
      tilebed_copy(handle, address(at, at->table_start), table, (size_t)at->table_bytes);
  free(table);
  return status;
}

void tb_arena_release(tb_arena *arena) {
  if (arena->memory) tilebed_free(arena->handle, arena->memory);
  *arena = (tb_arena){.handle = arena->handle};
}

static tilebed_status reserve(tb_arena *arena, size_t bytes) {
  if (bytes <= arena->bytes) return TILEBED_OK;
  tb_arena_release(arena);
  const tilebed_status status = tilebed_allocate(arena->handle, &arena->memory, bytes);
  if (status == TILEBED_OUT_OF_MEMORY)
    return TB_FAIL(status, "its %.1f GB do not fit in the device's memory", (double)bytes / 1e9);
  if (status == TILEBED_OK) arena->bytes = bytes;
  return status;
}

static uint32_t alignment_of(const layout *at) {
  int64_t bits = ALIGNMENT;
  for (int operand = A; operand < OPERANDS && at->sets > 1; operand++)
    bits |= at->workload->batch * at->matrix_bytes[operand];
  return (uint32_t)(bits & -bits);
}

tilebed_status tb_operands_place(tb_arena *arena, const tb_workload *workload, void *stream,
                                 tb_operands *operands) {
  const double span = CACHE_MULTIPLE * (double)tb_handle_device(arena->handle)->info.l2_bytes;
  const double wanted = ceil(span / (double)layout_of(workload, 1).table_start);
  layout at = layout_of(workload, (int)fmax(1, fmin(wanted, TB_MAX_SETS)));
  TB_TRY(reserve(arena, (size_t)(at.table_start + at.table_bytes)));
  at.base = (uintptr_t)arena->memory;

  *operands = (tb_operands){.workload = workload,
                            .memory = arena->memory,
                            .count = at.sets,
                            .alpha = workload->alpha,
                            .beta = workload->beta,
                            .alignment = alignment_of(&at),
                            .fits_in_cache = wanted > TB_MAX_SETS};
  for (int set = 0; set < at.sets; set++) {
    tilebed_problem *problem = &operands->sets[set];
    *problem = set_problem(&at, set);
    problem->alpha = &operands->alpha;
    problem->beta = &operands->beta;
    problem->stream = stream;
  }
  return upload_table(arena->handle, &at);
}

int tb_operands_parts(const tb_operands *operands) {
  return operands->workload->batching == TILEBED_GROUPED ? (int)operands->workload->batch : 1;
}

tilebed_problem tb_operands_part(const tb_operands *operands, int part) {
  layout at = layout_of(operands->workload, operands->count);
  at.base = (uintptr_t)operands->memory;
  tilebed_problem problem = operands->sets[0];
  void *data[OPERANDS] = {matrix_address(&at, A, 0), matrix_address(&at, B, 0), matrix_address(&at, D, 0)};
  if (problem.batch.kind == TILEBED_GROUPED) {
    int64_t rows[TB_MAX_GROUPS], first_row = 0;
    tb_workload_group_rows(at.workload, rows);
    for (int earlier = 0; earlier < part; earlier++) first_row += rows[earlier];
    const tilebed_group group = group_at(&at, 0, part, first_row, rows[part]);
    problem.m = group.m;
    data[A] = (void *)group.a, data[B] = (void *)group.b, data[D] = group.d;
  }
  point_at(&problem, data);
  const int64_t step = tb_operands_parts(operands); /* matrices from one of this part's to the next */
  problem.batch = (tilebed_batch){.kind = TILEBED_STRIDED, .count = at.matrices / step};
  problem.a.batch_stride = step * at.matrix_bytes[A] / at.element_bytes[A];
  problem.b.batch_stride = step * at.matrix_bytes[B] / at.element_bytes[B];
  problem.c.batch_stride = problem.d.batch_stride = step * at.matrix_bytes[D] / at.element_bytes[D];
  problem.stream = NULL;
  return problem;
}

tilebed_problem tb_operands_pretend(const tb_workload *workload) {
  layout at = layout_of(workload, 1);
  at.base = (uintptr_t)1 << 40;
  return set_problem(&at, 0);
}
