/* What a multistage block costs: see plan/cost.c. */
#include "plan/cost.h"
#include "families/multistage/multistage.h"

/* clang-format off */
static const tb_mainloop_constants simt = {538, 174, 220, 0.831, 2.04, 3.62, 0.167, 5.02, 101, 0.352, 0.00164, 0.0106, 3.45, 2.11, 449, 1160, 1810, 129, 107, 0.514, 63.1, 149, 36, 0.0723, 0.023, 0.111, 0.0262, 0.852, 232, 0.00782, 0.0449, 0.061, 2.19, 54, 0.01, 1690, 1480, 426, 0.0225, 0.0666, 62.6};
static const tb_mainloop_constants thin_simt = {3110, 212, 536, 0.389, 2.94, 4.38, 0.108, 5.26, 117, 0.162, 0.00171, 0.00993, 2.4, 2.14, 480, 1300, 1600, 123, 112, 0.0851, 6.35, 372, 56.8, 0.0437, 0.0318, 0.0365, 0.0159, 0.212, 229, 0.0108, 0.0175, 0.0331, 2.19, 70.5, 0.01, 4300, 3640, 426, 0.0201, 0.0539, 62.6};
static const tb_mainloop_constants mma = {2270, 1910, 609, 0.588, 0.15, 6.69, 0.137, 3.9, 89.9, 0.273, 0.0192, 0.202, 0.327, 24, 471, 1220, 99.8, 25.4, 70.2, 1.2, 13, 344, 27.7, 0.0106, 0.0128, 0.164, 0.00554, 0.319, 88.3, 0.0196, 0.0303, 0.0602, 2.19, 69.4, 0.01, 2460, 1450, 426, 0.0194, 0.06, 62.6};
static const tb_mainloop_constants mma_f32 = {3010, 557, 419, 0.822, 1.56, 2.27, 0.0486, 0.944, 141, 0.228, 0.00455, 0.733, 1.68, 23.6, 754, 1100, 7020, 31.5, 55.4, 0.143, 2.67, 261, 85.5, 0.154, 0.0223, 0.0202, 0.0022, 0.265, 240, 0.00797, 0.118, 0.0317, 2.19, 62.8, 0.01, 1800, 1750, 426, 0.0159, 0.0339, 40.4};
static const tb_mainloop_constants small_f32 = {657, 453, 627, 0.559, 1.96, 1.35, 0.184, 0.292, 17.9, 0.38, 0.00518, 0.646, 2.93, 16.1, 534, 773, 1870, 43.1, 56.1, 0.489, 3.13, 370, 82.7, 0.0784, 0.0815, 0.0987, 0.0126, 0.12, 232, 0.0144, 0.412, 0.0427, 2.19, 66.5, 0.01, 2860, 1960, 426, 0.00784, 0.0137, 22.3};
static const tb_mainloop_constants mma_f64 = {340, 51.5, 1000, 0.741, 1.08, 0.248, 0.128, 0.116, 4.93, 0.5, 0.0248, 0.315, 5.19, 3.49, 847, 705, 3660, 45.5, 135, 0.305, 7.27, 321, 155, 0.264, 0.0505, 0.113, 0.0018, 0.723, 242, 0.00533, 0.0363, 0.0164, 2.19, 65.4, 0.01, 296, 3720, 426, 0.0191, 0.0453, 41.9};
static const tb_mainloop_constants small_f64 = {55.6, 113, 1160, 0.315, 0.346, 2.72, 0.0657, 0.155, 4.74, 0.554, 0.15, 0.729, 5.48, 3.18, 702, 1060, 1800, 43, 133, 0.617, 5.22, 710, 40.6, 0.18, 0.129, 0.18, 0.00331, 0.168, 230, 0.00907, 0.0938, 0.038, 2.19, 71.2, 0.01, 1610, 2510, 426, 0.109, 0.0591, 38.7};
/* clang-format on */

/* Small problems are bound by latency and thin ones by memory, so each has a fit of its own. */
static const tb_mainloop_constants *constants_of(const tb_launch_plan *plan) {
  const tb_config *c = &plan->decision.config;
  const bool small = tb_key_is_small(&plan->key);
  if (tb_widens_to_f64(c)) return small ? &small_f32 : &mma_f32;
  if (c->kind == TB_SIMT) return tb_key_is_thin(&plan->key, 32) ? &thin_simt : &simt;
  if (c->types.a == TILEBED_F64) return small ? &small_f64 : &mma_f64;
  return &mma;
}

double tb_multistage_estimate_us(const tb_launch_plan *plan, const tb_device_info *device) {
  const tb_geometry *g = &plan->decision.geometry;
  const tb_mainloop_constants *k = constants_of(plan);
  const tb_cost a = tb_copy_cost(plan, k, TB_A, g->warps), b = tb_copy_cost(plan, k, TB_B, g->warps);
  const tb_cost tile = tb_work_tile_cost(plan, k, tb_general_store_cost(plan, k, fitted.narrow_store));
  const tb_block_cost block = {.constants = k,
                               .k_tile = tb_k_tile_cost(plan, k, a, b, g->promotes ? fitted.promotion : 1, 0),
                               .tile = tile,
                               .shared_tile = tile,
                               .passes = 1};
  return tb_estimate_us(plan, &block, device);
}
