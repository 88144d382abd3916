/* Decides whether an SM90 launch takes the register epilogue, and tells the kernel which parts of it to
 * compile. Everything else takes the general epilogue, through shared memory. */
#include "families/sm90/im2col.h"
#include "families/sm90/sm90.h"

/* Scales, a bias, C and an activation need a D that can have a tensor map, and the registers of one product.
 */
static bool applies_ops(const tb_config *c) {
  return tb_parameter_sets(c->operation) == 1 && tb_is_strided(c->batching) &&
         c->d_layout == TILEBED_ROW_MAJOR;
}

/* An f16 accumulator has room only for a finished f16 output. */
static bool adds_source(const tb_config *c) {
  return c->types.accumulator == TILEBED_F16 ? c->types.d == TILEBED_F16 : !tb_type_is_fp8(c->types.d);
}

void tb_sm90_define_register_epilogue(tb_program *program, const tb_config *config) {
  tb_program_define_number(program, "REGISTER_EPILOGUE_OPS", applies_ops(config));
  tb_program_define_number(program, "REGISTER_EPILOGUE_SOURCE", adds_source(config));
}

/* A chain of products applies a ReLU as it rounds. */
static bool is_alpha_only(const tb_config *c, tb_epilogue_key ops) {
  return !ops.has_vectors && !ops.reads_c &&
         (!ops.activation || (ops.activation == TILEBED_RELU && c->intermediate_n));
}

static bool serves(const tb_config *c, tb_epilogue_key ops) {
  if (is_alpha_only(c, ops)) return true;
  if (!applies_ops(c) || (ops.activation && ops.activation != TILEBED_RELU)) return false;
  if (ops.reads_c && !(adds_source(c) && ops.c_is_aligned)) return false;
  return c->types.accumulator != TILEBED_F16 || (!ops.has_vectors && !ops.activation);
}

int tb_sm90_register_epilogue(const tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const tb_problem_key *key = &plan->key;
  if (!key->k || key->has_user_epilogue || !serves(c, key->epilogue)) return 0;
  if (c->d_layout == TILEBED_COLUMN_MAJOR)
    return tb_parameter_sets(c->operation) == 1 && tb_sm90_limbs(c) == 1 ? STORE_BY_THREADS : 0;
  if (!tb_sm90_store_bytes(c)) return 0;
  /* A TMA store writes whole 16-byte units, so it would spill over the end of any other row. */
  const bool aligned = tb_is_aligned(key->d) && key->n % (16 / tb_type_bytes(key->types.d)) == 0;
  const bool has_map = aligned && tb_key_fits_32_bits(key) && c->d_layout == TILEBED_ROW_MAJOR &&
                       tb_is_strided(c->batching) && c->operation->planes == 1;
  return has_map && !tb_scatters_rows(plan) ? STORE_BY_TMA : STORE_BY_THREADS;
}

int tb_sm90_first_register_epilogue(const tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const bool suits = tb_sm90_store_bytes(c) && is_alpha_only(c, plan->key.first_epilogue) &&
                     plan->key.k % 16 == 0 && plan->key.first_k > 0;
  return suits ? STORE_BY_THREADS : 0;
}
