/* The problems that a linear subject gets. A layer's features are compiled into our kernels, so each run of
 * RUN problems shares one choice of them, and its problems differ in sizes, data and placement. The first
 * runs are fixed so that they have every feature between them, and the later ones are random. */
#include "testbed/ops/linear/layer.h"

#include "testbed/sweep/sweep.h"

enum { RUN = 7 }; /* a dispatcher's runs are those of the other operations */

typedef struct {
  const tb_subject *subject;
  tb_random random;
  tb_problem problem;
  layer_fields fields;
  bool aligns_y;
} draft;

static int64_t between(draft *d, int64_t low, int64_t high) {
  return tb_random_between(&d->random, low, high);
}
static bool chance(draft *d, int percent) { return tb_random_chance(&d->random, percent); }
#define PICK(d, array) TB_RANDOM_PICK(&(d)->random, array)

static bool is_on_gpu(const tb_subject *subject) {
  return subject->device && !subject->device->info.simulated;
}

int64_t tb_layer_sweep_length(const tb_subject *subject, int level) {
  static const int64_t runs[2][TB_FULL + 1] = {{2, 4, 24}, {2, 4, 48}};
  return runs[is_on_gpu(subject)][level] * RUN * (subject->handle ? 1 : 4);
}

/* ---- What selects the program ---- */

static tb_types any_types(draft *d) {
  static const tilebed_type inputs[] = {TILEBED_BF16, TILEBED_F16, TILEBED_E4M3},
                            weights[] = {TILEBED_U4, TILEBED_U4, TILEBED_S4,  TILEBED_E2M1,
                                         TILEBED_S8, TILEBED_U8, TILEBED_E4M3},
                            outputs[] = {TILEBED_BF16, TILEBED_F16, TILEBED_F32, TILEBED_E4M3};
  const tilebed_type x = inputs[between(d, 0, d->subject->device->info.arch >= 89 ? 2 : 1)];
  return (tb_types){x, x == TILEBED_E4M3 || chance(d, 30) ? x : PICK(d, weights), PICK(d, outputs),
                    TILEBED_F32};
}

/* `fixed` is the value in each of the first runs. */
static int64_t feature(draft *d, int64_t run, const int fixed[4], int64_t values) {
  const int64_t drawn = between(d, 0, values - 1);
  return run < 4 && !d->subject->is_dispatcher ? fixed[run] : drawn;
}

static void choose_weights(draft *d, int64_t run) {
  static const tilebed_scaling of_x[] = {TILEBED_SCALED_1X128, TILEBED_SCALED_BY_ROW,
                                         TILEBED_SCALED_BY_TENSOR, TILEBED_UNSCALED},
                               of_e4m3[] = {TILEBED_SCALED_128X128, TILEBED_SCALED_1X128,
                                            TILEBED_SCALED_BY_ROW, TILEBED_SCALED_BY_TENSOR,
                                            TILEBED_UNSCALED},
                               of_narrow[] = {TILEBED_SCALED_1X128,     TILEBED_SCALED_1X32,
                                              TILEBED_SCALED_1X64,      TILEBED_SCALED_BY_ROW,
                                              TILEBED_SCALED_BY_TENSOR, TILEBED_UNSCALED};
  const tb_types types = d->problem.types;
  layer_fields *f = &d->fields;
  if (types.a == TILEBED_E4M3) {
    f->scaling[LAYER_X] = of_x[feature(d, run, (int[]){0, 0, 0, 1}, TB_COUNT(of_x))];
    f->scaling[LAYER_W] = of_e4m3[feature(d, run, (int[]){0, 1, 0, 2}, TB_COUNT(of_e4m3))];
  } else if (types.a != types.b) {
    f->scaling[LAYER_W] = of_narrow[feature(d, run, (int[]){0, 1, 2, 3}, TB_COUNT(of_narrow))];
    if (types.b == TILEBED_E2M1) f->scaling[LAYER_W] = TILEBED_SCALED_1X32;
    f->packed = feature(d, run, (int[]){1, 0, 1, 0}, 2);
    f->zeros = feature(d, run, (int[]){0, 1, 1, 0}, 2) && tb_type_is_integer(types.b) && f->scaling[LAYER_W];
    const int64_t values = 1 << tb_type_bits(types.b), any = between(d, 0, values - 1),
                  symmetric = types.b == TILEBED_U4 || types.b == TILEBED_U8 ? values / 2 : 0;
    if (!f->zeros && tb_type_is_integer(types.b))
      f->zero_point = feature(d, run, (int[]){1, 1, 1, 0}, 2) ? symmetric : any;
  }
}

static void choose_features(draft *d, int64_t run) {
  static const tilebed_scaling of_y[] = {TILEBED_SCALED_1X128, TILEBED_SCALED_BY_TENSOR, TILEBED_UNSCALED};
  layer_fields *f = &d->fields;
  if (d->subject->is_dispatcher) d->problem.types = any_types(d);
  choose_weights(d, run);
  if (d->problem.types.d == TILEBED_E4M3) f->scaling[LAYER_Y] = of_y[feature(d, run, (int[]){0, 1, 0, 2}, 3)];
  f->gating = (tilebed_gating)feature(d, run, (int[]){0, 1, 2, 0}, 4) % 3;
  f->experts = feature(d, run, (int[]){0, 1, 1, 0}, 2);
  f->gather = feature(d, run, (int[]){0, 0, 0, 1}, 3) == 1;
  d->problem.bias = feature(d, run, (int[]){0, 1, 0, 1}, 2) ? TILEBED_PER_COLUMN : TILEBED_DEFAULT_AXIS;
  f->bias_type = (unsigned)feature(d, run, (int[]){0, 3, 0, 1}, 4);
  d->problem.activation =
      (tilebed_activation)feature(d, run, (int[]){0, TILEBED_SILU, TILEBED_RELU, TILEBED_GELU}, 5);
  d->aligns_y = feature(d, run, (int[]){1, 1, 1, 0}, 3);
}

static void take_declared_features(draft *d) {
  const tilebed_subject *declared = &d->subject->declared;
  const tilebed_linear_subject *own = declared->linear;
  d->fields = (layer_fields){
      .scaling = {own->x_scaling, own->w_scaling, own->y_scaling},
      .scales_by_column = {own->x_scales_layout != 0, own->w_scales_layout != 0, own->y_scales_layout != 0},
      .zeros = own->zeros,
      .zero_point = own->zero_point & ((1 << TB_MIN(tb_type_bits(declared->b), 8)) - 1),
      .gating = own->gating,
      .experts = (declared->features & TILEBED_HAS_GROUPED) != 0};
  if (declared->features & TILEBED_HAS_BIAS && chance(d, 50)) d->problem.bias = TILEBED_PER_COLUMN;
  d->problem.activation = own->activation;
  if (declared->features & TILEBED_HAS_ACTIVATION)
    d->problem.activation = (tilebed_activation)between(
        d, 0, declared->features & TILEBED_HAS_GELU_TANH ? TILEBED_GELU_TANH : TILEBED_SILU);
  d->aligns_y = declared->alignment > 0;
}

/* ---- Sizes ---- */

/* Near a multiple of the tile, or anywhere. */
static int64_t size_in_tiles(draft *d, int64_t tile, int64_t fewest, int64_t most) {
  const int64_t whole = tile * between(d, fewest, most), lot = between(d, 0, 3);
  return TB_MAX(lot == 0 ? whole : lot == 1 ? whole + between(d, -1, 1) : whole - between(d, 0, tile - 1), 1);
}

/* A run has one tile, a few, a long k, and more tiles than the device has multiprocessors. */
static void choose_sizes(draft *d, int64_t turn, int level) {
  static const int64_t guesses[] = {8, 16, 32, 64, 128};
  const tilebed_subject *declared = &d->subject->declared;
  const bool is_large = is_on_gpu(d->subject) && level > TB_QUICK;
  const int64_t tokens = declared->tile_m ? declared->tile_m : PICK(d, guesses),
                features = (declared->tile_n ? declared->tile_n : 128) / (d->fields.gating ? 2 : 1),
                depth = declared->tile_k ? declared->tile_k : 128;
  const int64_t across = is_large ? 12 : 2, deep = is_large ? 48 : tokens > 32 ? 7 : 20;
  const struct {
    int64_t m[2], n[2], k[2]; /* the fewest and the most tiles */
  } shapes[] = {{{1, 1}, {1, 1}, {1, 1}},
                {{1, 2}, {1, 2}, {2, 4}},
                {{1, 1}, {1, 1}, {deep / 2, deep}},
                {{across, across + 1}, {across + 1, across + 2}, {1, 3}},
                {{1, 1}, {across, across + 1}, {3, deep}}};
  const size_t shape = (size_t)turn % TB_COUNT(shapes);
  tb_problem *p = &d->problem;
  p->m = tb_round_up(size_in_tiles(d, tokens, shapes[shape].m[0], shapes[shape].m[1]), declared->m_multiple);
  p->n = size_in_tiles(d, features, shapes[shape].n[0], shapes[shape].n[1]);
  p->k = size_in_tiles(d, depth, shapes[shape].k[0], shapes[shape].k[1]);
  p->n = tb_round_up(p->n, declared->n_multiple * (d->aligns_y && declared->n_multiple % 8 ? 8 : 1));
  const int64_t step = declared->limits & TILEBED_ONLY_PACKED ? 32
                       : tb_elements_in(p->types.b, 1) == 2   ? 2
                                                              : 1;
  p->k = tb_round_up(p->k, declared->k_multiple * (declared->k_multiple % step ? step : 1));
  if (d->fields.experts)
    d->fields.experts = turn == 0 ? between(d, 33, 40) : between(d, 1, shape == 3 ? 2 : 4);
  if (turn == 0 && d->fields.experts && !is_large) p->n = tb_round_up(TB_MIN(p->n, 16), declared->n_multiple);
}

/* ---- The rest ---- */

static void vary_for_anyone(draft *d, int64_t turn) {
  static const tb_data kinds[] = {TB_DATA_INTEGERS, TB_DATA_WIDE_B,  TB_DATA_INTEGERS, TB_DATA_INTEGERS,
                                  TB_DATA_UNIFORM,  TB_DATA_SPECIAL, TB_DATA_UNIFORM};
  const uint32_t limits = d->subject->declared.limits;
  tb_problem *p = &d->problem;
  p->data = kinds[(size_t)turn % TB_COUNT(kinds)];
  if (p->data == TB_DATA_SPECIAL && limits & TILEBED_ONLY_FINITE) p->data = TB_DATA_INTEGERS;
  p->edge = (tb_edge)between(d, TB_EDGE_NONE, TB_EDGE_START);
  p->repeats = p->data != TB_DATA_UNIFORM ? 0 : is_on_gpu(d->subject) ? 3 : 1;
  p->seed = between(d, 1, 999);
  if (limits & TILEBED_ONLY_PACKED || chance(d, 50)) return;
  p->place[TB_A].pad = between(d, 0, 40), p->place[TB_B].pad = between(d, 0, 70);
  p->place[TB_D].pad = between(d, 0, 3) * (d->aligns_y ? 8 : 1);
  d->fields.scales_pad = between(d, 0, 3);
}

static void vary_for_library(draft *d, int64_t turn) {
  tb_problem *p = &d->problem;
  layer_fields *f = &d->fields;
  for (int i = 0; i < LAYER_MATRICES; i++) f->scales_by_column[i] = f->scaling[i] && chance(d, 50);
  f->amax = p->types.d == TILEBED_E4M3 && chance(d, 70);
  f->counts = f->experts && chance(d, 40);
  f->clears_rest = f->experts && !f->counts && chance(d, 40);
  if (f->counts) p->m = tb_round_up(p->m, f->experts);
  f->own_scales = f->counts && !f->gather && (f->scaling[LAYER_X] || f->scaling[LAYER_Y]) && chance(d, 50);
  if (!d->aligns_y)
    p->d_layout = (tilebed_layout)chance(d, 30), p->place[TB_D].offset = between(d, !p->d_layout, 3);
  p->split_k = turn % 2 ? between(d, 0, 3) : between(d, 2, 9);
  p->graph = is_on_gpu(d->subject) && chance(d, 20);
}

static tb_problem finished(draft *d) {
  memcpy(d->problem.op_fields, &d->fields, sizeof d->fields);
  return d->problem;
}

/* A named tile may lack the room, or the shape, for a feature. Those go one by one until it has. */
static tb_problem within_reach(draft *d) {
  layer_fields *f = &d->fields;
  for (int dropped = 0; dropped < 5; dropped++) {
    const tb_problem problem = finished(d);
    if (tb_layer_check(d->subject, &problem) == TILEBED_OK) break;
    if (dropped == 0) f->gather = false;
    if (dropped == 1) f->gating = TILEBED_UNGATED;
    if (dropped == 2 && f->scaling[LAYER_Y]) f->scaling[LAYER_Y] = TILEBED_SCALED_BY_TENSOR;
    if (dropped == 3) f->zeros = false, f->experts = f->counts = f->own_scales = f->clears_rest = false;
    if (dropped == 4 && f->scaling[LAYER_W] && d->problem.types.b != TILEBED_E2M1)
      f->scaling[LAYER_W] = TILEBED_SCALED_BY_TENSOR;
  }
  return finished(d);
}

tb_problem tb_layer_sweep_problem(const tb_subject *subject, int level, uint64_t seed, int64_t index) {
  const int64_t run = index / (subject->is_dispatcher ? TB_SWEEP_RUN : RUN), turn = index % RUN;
  int op = 0;
  while (tb_op_modules[op]->sweep_problem != tb_layer_sweep_problem) op++;
  draft d = {subject, tb_random_from(seed, -1 - run), .problem = tb_plain_problem(op)};
  d.problem.types = tb_domain_types(&subject->declared);
  d.problem.b_layout = TILEBED_COLUMN_MAJOR;
  if (subject->handle) choose_features(&d, run);
  d.random = tb_random_from(seed, index);
  if (!subject->handle) take_declared_features(&d);
  choose_sizes(&d, turn, level);
  vary_for_anyone(&d, turn);
  if (subject->handle) vary_for_library(&d, turn);
  return tb_forced_kernel(subject) ? within_reach(&d) : finished(&d);
}
