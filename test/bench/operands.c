/* Laying out a workload's sets: for each part all of A, all of B and all of D, then any table of pointers
 * or groups. */
#include "bench/operands.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/handle.h"
#include "reference/gemm.h"

#include <math.h>
#include <stdlib.h>

/* The cache does not evict in strict order, so the sets span several times its size. */
enum { ALIGNMENT = 256, CACHE_MULTIPLE = 4 };
enum { A, B, D, EACH_PART, MOST_OPERANDS = TB_PARTS * EACH_PART };
enum { MIDDLE = EACH_PART + D }; /* of a fused job: only a peer needs it, and one serves every set */

typedef struct {
  const tb_workload *workload;
  int sets, operands;
  int64_t matrices; /* in all the sets */
  int64_t element_bytes[MOST_OPERANDS];
  int64_t matrix_bytes[MOST_OPERANDS]; /* from one to the next; for groups, the mean */
  int64_t starts[MOST_OPERANDS];
  int64_t set_bytes, bias_start, table_start, table_bytes;
  uintptr_t base;
} layout;

static int64_t packed_elements(const tilebed_problem *problem, int operand) {
  const int64_t unit = problem->a.layout == TILEBED_INTERLEAVED_32 ? TB_INTERLEAVE : 1;
  return (operand == B ? problem->n : problem->m) * tb_round_up(operand == D ? problem->n : problem->k, unit);
}

static layout layout_of(const tb_workload *workload, int sets) {
  const tb_call job = tb_workload_job(workload);
  layout at = {workload, sets, tb_op_modules[job.op]->parts * EACH_PART, .matrices = sets * workload->batch};
  for (int operand = A; operand < at.operands; operand++) {
    const tilebed_problem *part = &job.parts[operand / EACH_PART];
    at.element_bytes[operand] = tb_type_bytes(operand % EACH_PART == D ? part->d.type : part->a.type);
    const int64_t packed = packed_elements(part, operand % EACH_PART) * at.element_bytes[operand];
    const bool is_middle = tb_op_modules[job.op]->has_intermediate && (operand == A || operand == MIDDLE);
    /* A lone matrix starts where an allocation would. */
    at.matrix_bytes[operand] = is_middle ? 0 : workload->batch == 1 ? tb_round_up(packed, ALIGNMENT) : packed;
    at.set_bytes += workload->batch * at.matrix_bytes[operand];
    at.starts[operand] = is_middle && operand == MIDDLE ? at.starts[A] : at.table_start;
    at.table_start +=
        tb_round_up(is_middle && operand == A ? packed : at.matrices * at.matrix_bytes[operand], ALIGNMENT);
  }
  at.bias_start = at.table_start; /* one bias serves every set */
  if (workload->bias)
    at.table_start +=
        tb_round_up(TB_MAX(workload->m * workload->batch, workload->n) * at.element_bytes[D], ALIGNMENT);
  if (workload->batching == TILEBED_ARRAY)
    at.table_bytes = at.matrices * at.operands * (int64_t)sizeof(void *);
  if (workload->batching == TILEBED_GROUPED) at.table_bytes = at.matrices * (int64_t)sizeof(tilebed_group);
  return at;
}

static void *address(const layout *at, int64_t offset) { return (void *)(at->base + (uintptr_t)offset); }

static void *matrix_address(const layout *at, int operand, int64_t matrix) {
  return address(at, at->starts[operand] + matrix * at->matrix_bytes[operand]);
}

static void point_at(tb_call *job, int operand, void *data, int64_t batch_stride) {
  tilebed_problem *part = &job->parts[operand / EACH_PART];
  if (operand % EACH_PART == D) {
    part->c.data = part->d.data = data;
    part->c.batch_stride = part->d.batch_stride = batch_stride;
  } else {
    tilebed_input *input = operand % EACH_PART == A ? &part->a : &part->b;
    input->data = data;
    input->batch_stride = batch_stride;
  }
}

static tb_call job_with_bias(const layout *at) {
  tb_call job = tb_workload_job(at->workload);
  tilebed_problem *problem = &job.parts[TB_MAIN];
  if (at->workload->bias)
    problem->bias = (tilebed_vector){address(at, at->bias_start), problem->d.type,
                                     .axis = problem->d.layout ? TILEBED_PER_ROW : TILEBED_PER_COLUMN};
  return job;
}

/* Every `step`th matrix from `first`, as a batch of the given kind. */
static tb_call batch_job(const layout *at, tilebed_batch batch, int64_t first, int64_t step) {
  tb_call job = job_with_bias(at);
  job.parts[TB_MAIN].batch = job.parts[TB_OTHER].batch = batch;
  for (int operand = A; operand < at->operands; operand++) {
    const int64_t pointer = at->table_start + (operand * at->matrices + first) * (int64_t)sizeof(void *);
    const int64_t stride = step * at->matrix_bytes[operand] / at->element_bytes[operand];
    point_at(&job, operand,
             batch.kind == TILEBED_ARRAY ? address(at, pointer) : matrix_address(at, operand, first),
             batch.kind == TILEBED_STRIDED ? stride : 0);
  }
  return job;
}

static tb_call set_job(const layout *at, int set, tilebed_batching kind) {
  const int64_t count = at->workload->batch, first = set * count;
  if (kind != TILEBED_GROUPED)
    return batch_job(at, (tilebed_batch){kind, .count = kind ? count : 0}, first, 1);
  tb_call job = job_with_bias(at);
  job.parts[TB_MAIN].batch.groups = address(at, at->table_start + first * (int64_t)sizeof(tilebed_group));
  return job;
}

static void list_pointers(const layout *at, void **table) {
  for (int operand = A; operand < at->operands; operand++)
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
  for (int operand = A; operand < at->operands && at->sets > 1; operand++)
    bits |= at->workload->batch * at->matrix_bytes[operand];
  return (uint32_t)(bits & -bits);
}

static tb_call bound_to(tb_operands *operands, void *stream, tb_call job) {
  job.parts[TB_MAIN].alpha = &operands->alpha;
  job.parts[TB_MAIN].beta = &operands->beta;
  job.parts[TB_MAIN].stream = stream;
  return job;
}

static int input_a(const tb_workload *workload) {
  return tb_op_modules[workload->op]->has_intermediate ? EACH_PART + A : A;
}

tilebed_status tb_operands_place(tb_arena *arena, const tb_workload *workload, int most_sets, void *stream,
                                 tb_operands *operands) {
  const double span = CACHE_MULTIPLE * (double)tb_handle_device(arena->handle)->info.l2_bytes;
  const double wanted = ceil(span / (double)layout_of(workload, 1).set_bytes);
  layout at = layout_of(workload, (int)fmax(1, fmin(wanted, most_sets)));
  TB_TRY(reserve(arena, (size_t)(at.table_start + at.table_bytes)));
  at.base = (uintptr_t)arena->memory;

  *operands = (tb_operands){.workload = workload,
                            .memory = arena->memory,
                            .count = at.sets,
                            .a = matrix_address(&at, input_a(workload), 0),
                            .a_bytes = (size_t)(workload->batch * at.matrix_bytes[input_a(workload)]),
                            .alpha = workload->alpha,
                            .beta = workload->beta,
                            .alignment = alignment_of(&at),
                            .fits_in_cache = wanted > most_sets};
  const tilebed_batching kind = workload->batching;
  const tilebed_batching peers_kind =
      tb_op_modules[workload->op]->outputs == 2 && kind ? TILEBED_STRIDED : kind;
  for (int set = 0; set < at.sets; set++) {
    operands->sets[set] = bound_to(operands, stream, set_job(&at, set, kind));
    operands->peer_sets[set] = bound_to(operands, stream, set_job(&at, set, peers_kind));
  }
  return upload_table(arena->handle, &at);
}

int tb_operands_slices(const tb_operands *operands) {
  return operands->workload->batching == TILEBED_GROUPED ? (int)operands->workload->batch : 1;
}

tb_call tb_operands_slice(const tb_operands *operands, int slice) {
  layout at = layout_of(operands->workload, operands->count);
  at.base = (uintptr_t)operands->memory;
  const int64_t step = tb_operands_slices(operands);
  tb_call job = batch_job(&at, (tilebed_batch){TILEBED_STRIDED, .count = at.matrices / step}, slice, step);
  tilebed_problem *problem = &job.parts[TB_MAIN];
  problem->alpha = &operands->alpha;
  problem->beta = &operands->beta;
  if (at.workload->batching == TILEBED_GROUPED) {
    int64_t rows[TB_MAX_GROUPS], first_row = 0;
    tb_workload_group_rows(at.workload, rows);
    for (int earlier = 0; earlier < slice; earlier++) first_row += rows[earlier];
    const tilebed_group group = group_at(&at, 0, slice, first_row, rows[slice]);
    problem->m = group.m;
    problem->a.data = group.a;
    problem->c.data = problem->d.data = group.d;
  }
  return job;
}

tb_call tb_operands_pretend(const tb_workload *workload) {
  layout at = layout_of(workload, 1);
  at.base = (uintptr_t)1 << 40;
  return set_job(&at, 0, workload->batching);
}
