/* The compressed form of a sparse matrix: its size, and the call that makes it. */
#include "args/op_args.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "dispatch/plan_cache.h"
#include "ops/sparse/layout.h"

#include <inttypes.h>
#include <tilebed/sparse.h>

tilebed_status tb_sparse_check_type(tilebed_type type) {
  TB_REQUIRE((unsigned)type <= TB_LAST_TYPE && (TB_HALVES | TB_TF32 | TB_FP8 | TB_INT8 | TB_INT4) >> type & 1,
             "a.type is %s, but a sparse A must be f16, bf16, tf32, e4m3, e5m2, s8, u8, s4 or u4",
             (unsigned)type <= TB_LAST_TYPE ? tb_type_name(type ? type : TILEBED_F32) : "no type");
  return TILEBED_OK;
}

tilebed_status tb_sparse_layout_of(tilebed_type type, int64_t m, int64_t k, tb_sparse_layout *layout) {
  TB_TRY(tb_sparse_check_type(type));
  TB_REQUIRE(TB_MIN(m, k) >= 0 && TB_MAX(m, k) <= 1 << 29,
             "m is %" PRId64 " and k is %" PRId64 ", but a sparse A's sides must be from 0 to 2^29", m, k);
  layout->row_bytes = tb_round_up(tb_divide_up(tb_bytes_of(type, k), 2), SPARSE_ROW_UNIT);
  layout->steps = layout->row_bytes / SPARSE_STEP_BYTES;
  layout->blocks = tb_divide_up(m, SPARSE_BLOCK_ROWS);
  layout->metadata_at = m * layout->row_bytes;
  layout->bytes = layout->metadata_at +
                  layout->blocks * SPARSE_BLOCK_ROWS * layout->steps * METADATA_BYTES(tb_type_bits(type));
  return TILEBED_OK;
}

int64_t tilebed_sparse_bytes(tilebed_type type, int64_t m, int64_t k) {
  tb_sparse_layout layout;
  return tb_sparse_layout_of(type, m, k, &layout) == TILEBED_OK ? layout.bytes : -1;
}

/* Checks `a` as a product's A, and fills in its `ld`. */
static tilebed_status check_memory(int64_t m, int64_t k, tilebed_input *a, void *compressed, int64_t bytes) {
  TB_REQUIRE(a->layout == TILEBED_ROW_MAJOR ||
                 (a->layout == TILEBED_COLUMN_MAJOR && tb_type_bits(a->type) >= 8),
             "a.layout must be row-major, or for types of 8 bits or more column-major");
  tb_gemm_args args = {
      .problem = {.m = m, .k = k, .a = *a, .b.type = a->type, .d.type = a->type, .batch.count = 1},
      .reads_a = true};
  tb_accesses all = {.part = ""};
  TB_TRY(tb_accesses_add_gemm(&all, &args));
  TB_TRY(tb_accesses_add_array(&all, "compressed", compressed, SPARSE_ALIGNMENT, bytes / SPARSE_ALIGNMENT));
  TB_REQUIRE(all.count < 2 || !tb_regions_overlap(&all.list[0].region, &all.list[1].region),
             "compressed overlaps a.data, but may not");
  *a = args.problem.a;
  return TILEBED_OK;
}

/* Leaves what the kernel found in `*first_fault`. */
static tilebed_status launch_and_wait(tb_device *device, tb_sources overlay, tilebed_type type,
                                      const compress_parameters *p, int64_t threads, void *stream,
                                      uint64_t *first_fault) {
  tb_program program = {.file = "prepass/compress.c", .entry = "tilebed_compress", .overlay = overlay};
  tb_program_define(&program, "A_TYPE", tb_type_name(type));
  tb_program_define_number(&program, "A_BITS", tb_type_bits(type));
  tb_launch launch = {.blocks =
                          TB_MIN(tb_divide_up(threads, COMPRESS_THREADS), 64 * device->info.multiprocessors),
                      .parameters = p,
                      .parameter_bytes = sizeof *p,
                      .stream = stream};
  TB_TRY(
      device->calls->load(device, &program, (tb_block_shape){.threads = COMPRESS_THREADS}, &launch.kernel));
  TB_TRY(device->calls->copy(device, p->first_fault, first_fault, sizeof *first_fault));
  TB_TRY(device->calls->launch(device, &launch));
  TB_TRY(device->calls->synchronize(device, stream));
  return device->calls->copy(device, first_fault, p->first_fault, sizeof *first_fault);
}

tilebed_status tilebed_sparse_compress(tilebed_handle *handle, int64_t m, int64_t k, tilebed_input a,
                                       void *compressed, void *stream) {
  TB_REQUIRE(handle, "handle is NULL");
  tb_sparse_layout layout;
  TB_TRY(tb_sparse_layout_of(a.type, m, k, &layout));
  TB_TRY(check_memory(m, k, &a, compressed, layout.bytes));
  if (!layout.bytes) return TILEBED_OK;
  tb_device *device;
  void *memory;
  TB_TRY(tb_device_for_stream(handle->device, stream, &device));
  TB_TRY(device->calls->allocate(device, sizeof(uint64_t), &memory));
  const int64_t along = tb_type_bytes(a.type), across = tb_bytes_of(a.type, a.ld);
  const compress_parameters p = {a.data,
                                 m,
                                 k,
                                 a.layout ? along : across,
                                 a.layout ? across : along,
                                 compressed,
                                 (u8 *)compressed + layout.metadata_at,
                                 layout.steps,
                                 memory};
  uint64_t fault = UINT64_MAX;
  const tilebed_status status =
      launch_and_wait(device, handle->overlay, a.type, &p,
                      layout.blocks * SPARSE_BLOCK_ROWS * layout.steps * 2, stream, &fault);
  device->calls->release(device, memory);
  TB_TRY(status);
  const int bits = tb_type_bits(a.type), group = bits == 32 ? 2 : bits == 4 ? 8 : 4;
  TB_REQUIRE(fault == UINT64_MAX,
             "a is not sparse: row %" PRIu64 " has more than %s not zero among columns %" PRIu32
             " to %" PRIu32,
             fault >> 32,
             bits == 32  ? "one value that is"
             : bits == 4 ? "two pairs of values that are"
                         : "two values that are",
             (uint32_t)fault, (uint32_t)fault + (uint32_t)group - 1);
  return TILEBED_OK;
}
