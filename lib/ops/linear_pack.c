/* Packing narrow weights for tilebed_linear. */
#include "base/error.h"
#include "dispatch/plan_cache.h"
#include "linear/kernel.h"

static tilebed_status make_args(const tilebed_linear_problem *problem, tb_linear_args *args) {
  TB_TRY(tb_linear_weights_make(problem, args));
  TB_REQUIRE(tb_linear_dequantizes(&args->traits), "w.type is x's, but only narrower weights are packed");
  TB_REQUIRE(!args->traits.packed, "w.format says that the weights are packed already");
  return TILEBED_OK;
}

tilebed_status tilebed_linear_packed_bytes(const tilebed_linear_problem *problem, size_t *bytes) {
  TB_REQUIRE(bytes, "bytes is NULL");
  tb_linear_args args;
  TB_TRY(make_args(problem, &args));
  *bytes = (size_t)tb_linear_packed_bytes(&args);
  return TILEBED_OK;
}

static pack_parameters parameters_of(const tb_linear_args *args, void *memory) {
  static const int sources[] = {[TILEBED_WEIGHTS_PLAIN] = SOURCE_PLAIN,
                                [TILEBED_WEIGHTS_GPTQ] = SOURCE_GPTQ,
                                [TILEBED_WEIGHTS_GPTQ_V2] = SOURCE_GPTQ,
                                [TILEBED_WEIGHTS_AWQ] = SOURCE_AWQ,
                                [TILEBED_WEIGHTS_COMPRESSED_TENSORS] = SOURCE_COMPRESSED_TENSORS};
  const tilebed_linear_problem *p = &args->problem;
  return (pack_parameters){.w = args->w,
                           .packed = memory,
                           .n = (int)p->n,
                           .k = (int)p->k,
                           .halves = args->traits.halves,
                           .source = sources[p->w.format],
                           .zero_offset = p->w.format == TILEBED_WEIGHTS_GPTQ,
                           .zeros_expert_bytes = tb_linear_checkpoint_zeros_bytes(args)};
}

static tilebed_status launch_pack(tilebed_handle *handle, const tb_linear_args *args, void *memory) {
  const tilebed_linear_problem *p = &args->problem;
  TB_TRY(tb_linear_check_packing_memory(args, memory));
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, p->stream, &device));
  tb_program program;
  tb_linear_pack_program(&args->traits, &program);
  program.overlay = handle->overlay;
  const pack_parameters parameters = parameters_of(args, memory);
  tb_launch launch = {.blocks = tb_linear_packed_tiles(args),
                      .parameters = &parameters,
                      .parameter_bytes = sizeof parameters,
                      .stream = p->stream};
  TB_TRY(device->calls->load(device, &program, (tb_block_shape){PACK_THREADS, 0}, &launch.kernel));
  return device->calls->launch(device, &launch);
}

tilebed_status tilebed_linear_pack(tilebed_handle *handle, const tilebed_linear_problem *problem,
                                   void *memory, tilebed_weights *packed) {
  TB_REQUIRE(handle && packed, "%s is NULL", handle ? "packed" : "handle");
  tb_linear_args args;
  TB_TRY(make_args(problem, &args));
  if (tb_linear_packed_bytes(&args)) TB_TRY(launch_pack(handle, &args, memory));
  const tilebed_weights *w = &args.problem.w;
  *packed = (tilebed_weights){
      .data = memory,
      .type = w->type,
      .format = args.traits.has_zeros ? TILEBED_WEIGHTS_PACKED_WITH_ZEROS : TILEBED_WEIGHTS_PACKED,
      .scales = {.block_rows = w->scales.block_rows, .block_columns = w->scales.block_columns},
      .zero_point = w->zero_point,
      .packed_for = tb_linear_packing_checksum(&args)};
  return TILEBED_OK;
}
