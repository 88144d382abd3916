/* The family of the option `split`: f32 or s32 emulated on narrower tensor cores. A prepass cuts A and B into
 * limbs, and for f32 a plain kernel takes the regions of D whose data the limbs cannot hold. See
 * kernels/sm90/emulated.c and kernels/prepass/limbs.c. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "config/program.h"
#include "config/rules.h"
#include "families/sm90/sm90.h"
#include "plan/parameters.h"

#include <limits.h>
#include <math.h>

/* With fewer terms, plain f32 is clearly more exact than the 22 bits that two limbs keep. */
enum { LEAST_F32_K = 512 };

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_gemm, 90, 90, TB_WGMMA, TB_S32, 128, 256, 512, {2, 1, 1}, 0, TB_STRIDED, TB_HUGE, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_F32, 256, 128, 256, {1, 2, 1}, 0, TB_STRIDED, TB_HUGE, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_F32, 128, 128, 256, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_S32, 128, 128, 512, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_F32,  64, 128, 256, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_S32,  64, 128, 512, {1, 1, 1}, 0, TB_STRIDED, 0, 0},
};
/* clang-format on */

static bool is_scaled(const tb_config *c) { return c->types.a == TILEBED_F32; }

static tilebed_status complete(tb_config *c) {
  TB_REQUIRE(c->kind == TB_WGMMA && c->operation == &tb_gemm && c->batching == TILEBED_SINGLE &&
                 (c->types.a == TILEBED_F32 || c->types.a == TILEBED_S32),
             "the option split is for tensor_op_gmma kernels of Gemm with f32 or s32 inputs");
  TB_TRY(tb_sm90_complete(c));
  TB_REQUIRE(!is_scaled(c) || (REGION_ROWS % (c->tile.m * c->cluster.m) == 0 &&
                               REGION_ROWS % (c->tile.n * c->cluster.n) == 0),
             "a split f32 kernel's cluster of tiles must divide %d x %d", REGION_ROWS, REGION_ROWS);
  return TILEBED_OK;
}

/* The plain kernel for operands in the layouts of `c`. */
static tb_config fallback_of(const tb_config *c) {
  tb_config plain = {.operation = c->operation,
                     .family = tb_default_family(TB_MMA),
                     .arch = 90,
                     .kind = TB_MMA,
                     .types = c->types,
                     .a_layout = c->a_layout,
                     .b_layout = c->b_layout,
                     .d_layout = c->d_layout,
                     .tile = {128, 128, 32},
                     .warp = {32, 64, 32}};
  tb_config_complete(&plain);
  return plain;
}

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase == TB_FALLBACK) {
    if (!is_scaled(c)) return false;
    const tb_config plain = fallback_of(c);
    return tb_config_phase(&plain, TB_MAINLOOP, program, block);
  }
  if (phase == TB_PREPASS) {
    *program = (tb_program){.file = "prepass/limbs.c", .entry = "tilebed_limbs"};
    *block = (tb_block_shape){LIMBS_THREADS, LIMBS_SHARED_BYTES};
  }
  if (phase == TB_MAINLOOP) tb_sm90_program(c, "sm90/emulated.c", "tilebed_sm90_emulated", program, block);
  if (phase == TB_REDUCE) tb_helper_program(c, phase, program, block);
  tb_program_define_number(program, "LIMBS", tb_sm90_limbs(c));
  tb_program_define_number(program, "SCALED_LIMBS", is_scaled(c));
  return true;
}

/* The prepass reads any layout, so the one name that has the problem's will do. */
static bool suits(const tb_config *c, const tb_problem_key *key) {
  return c->a_layout == key->inputs[TB_A].layout && c->b_layout == key->inputs[TB_B].layout &&
         (!is_scaled(c) || key->k >= LEAST_F32_K);
}

/* In the workspace an operand's limbs are followed by its rows' scales, and then by a flag for each strip. */
static int64_t strips_of(const tb_launch_plan *plan, tb_side side) {
  return tb_round_up(tb_key_rows(&plan->key, side), REGION_ROWS) / STRIP_ROWS;
}

static tilebed_status plan_limbs(tb_launch_plan *plan, tb_side side) {
  const int limbs = tb_sm90_limbs(&plan->decision.config);
  const int64_t strips = strips_of(plan, side), stride = tb_round_up(plan->key.k * 4 / limbs, 128);
  tb_copy *copy = &plan->copies[side];
  *copy = (tb_copy){
      .needed = true, .stride_bytes = stride, .matrix_bytes = tb_key_rows(&plan->key, side) * stride};
  plan->blocks[TB_PREPASS] += strips;
  TB_TRY(tb_plan_reserve(plan, limbs, copy->matrix_bytes, &copy->at));
  return tb_plan_reserve(plan, strips, STRIP_ROWS * sizeof(float) + 1, &(size_t){0});
}

static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  if (plan->key.count > 1)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a split kernel takes single problems, not batches");
  for (tb_side side = TB_A; side <= TB_B && plan->key.k; side++) TB_TRY(plan_limbs(plan, side));
  if (is_scaled(c) && plan->key.k) {
    const tb_config plain = fallback_of(c);
    TB_TRY(tb_schedule_tiles(&plan->key, &plain, tb_plan_workers(plan), &plan->other_schedule));
    plan->blocks[TB_FALLBACK] = plan->other_schedule.tiles;
  }
  return tb_plan_schedule(plan);
}

/* There is a pass over k for each pair of limbs that matters. The prepass reads f32 twice, to find its scale.
 */
static void describe(const tb_launch_plan *plan, tb_block *block) {
  const int limbs = tb_sm90_limbs(&plan->decision.config);
  tb_sm90_describe(plan, block);
  block->k_tiles *= limbs * (limbs + 1) / 2.0;
  block->prepass_bytes = (2 + is_scaled(&plan->decision.config)) *
                         (tb_key_bytes(&plan->key, TB_A) + tb_key_bytes(&plan->key, TB_B));
}

/* Also points `gemm` at the limbs, as a batch of matrices. */
static limbs_job job_of(const tb_binding *binding, tb_side side, gemm_parameters *gemm) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  const tb_copy *copy = &plan->copies[side];
  matrix_parameters *operand = side == TB_A ? &gemm->a : &gemm->b;
  const bool k_major = tb_is_k_major(side, plan->key.inputs[side].layout);
  const int limbs = tb_sm90_limbs(&plan->decision.config), bytes = 4 / limbs,
            strips = (int)strips_of(plan, side);
  u8 *to = binding->workspace + copy->at;
  f32 *scales = (f32 *)(to + limbs * copy->matrix_bytes);
  const limbs_job job = {.from = operand->data,
                         .rows = side == TB_A ? gemm->m : gemm->n,
                         .row_step = k_major ? operand->ld : 1,
                         .k_step = k_major ? 1 : operand->ld,
                         .to = to,
                         .to_stride = copy->stride_bytes,
                         .limb_stride = copy->matrix_bytes,
                         .scales = scales,
                         .unsafe = (u8 *)(scales + (int64_t)strips * STRIP_ROWS),
                         .strips = strips};
  *operand = (matrix_parameters){to, job.to_stride / bytes, job.limb_stride / bytes};
  if (!is_scaled(&plan->decision.config)) return job;
  const bool strided = (side == TB_A) == (plan->key.d.layout == TILEBED_ROW_MAJOR);
  gemm->limb_scales[side] = (vector_parameters){scales, 0, strided, !strided};
  gemm->unsafe[side] = (const u64 *)job.unsafe;
  return job;
}

static tilebed_status lower(const tb_binding *binding, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  gemm_parameters plain = tb_gemm_parameters(binding, 0);
  sm90_parameters p;
  p.gemm[0] = plain;
  if (plan->blocks[TB_PREPASS]) { /* docs/numerics.md derives the limits on a row */
    const limbs_parameters prepass = {.jobs = {job_of(binding, TB_A, p.gemm), job_of(binding, TB_B, p.gemm)},
                                      .k = plain.k,
                                      .widest_range = (53 + ilogb((double)TB_MIN(plain.k, 8192))) / 2,
                                      .fewest_terms = plain.k < LEAST_SAFE_K ? INT_MAX : 128,
                                      .alpha = tb_alpha_parameters(plan, &plain)};
    tb_add_launch(list, binding, TB_PREPASS, &prepass, sizeof prepass);
  }
  TB_TRY(tb_sm90_add_mainloop(binding, &p, list));
  if (plan->blocks[TB_FALLBACK]) { /* it reads the caller's operands, and learns from the flags which regions
                                      are its own */
    plain.schedule = plan->other_schedule;
    plain.unsafe[TB_A] = p.gemm->unsafe[TB_A], plain.unsafe[TB_B] = p.gemm->unsafe[TB_B];
    tb_add_launch(list, binding, TB_FALLBACK, &plain, sizeof plain);
  }
  tb_add_reduction(binding, p.gemm, list);
  return TILEBED_OK;
}

const tb_family tb_sm90_emulated = {.option = "split",
                                    .tiles = tiles,
                                    .tile_count = TB_COUNT(tiles),
                                    .has_own_prepass = true,
                                    .takes_no_batches = true,
                                    .complete = complete,
                                    .geometry = tb_sm90_common_geometry,
                                    .program = program_of,
                                    .suits = suits,
                                    .plan = make_plan,
                                    .describe = describe,
                                    .lower = lower};
