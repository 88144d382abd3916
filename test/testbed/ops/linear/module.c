/* The fields of a linear layer's problems, and which of those problems a subject takes. */
#include "testbed/ops/linear/layer.h"

#include "linear/args.h"

static const char *const scaling_words[] = {"none", "tensor", "row",     "1x32",
                                            "1x64", "1x128",  "128x128", NULL};
static const char *const gating_words[] = {"none", "stacked", "interleaved", NULL};
static const char *const bias_words[] = {"default", "f16", "bf16", "f32", NULL};

#define AT(member) (offsetof(tb_problem, op_fields) + offsetof(layer_fields, member))

static const tb_field fields[] = {
    {"x.scales", TB_FIELD_CHOICE, AT(scaling[LAYER_X]), "with scales on x", .words = scaling_words},
    {"w.scales", TB_FIELD_CHOICE, AT(scaling[LAYER_W]), "with scales on W", .words = scaling_words},
    {"y.scales", TB_FIELD_CHOICE, AT(scaling[LAYER_Y]), "with scales on y", .words = scaling_words},
    {"x.scales.by_column", TB_FIELD_FLAG, AT(scales_by_column[LAYER_X]), .condition = NULL},
    {"w.scales.by_column", TB_FIELD_FLAG, AT(scales_by_column[LAYER_W]), .condition = NULL},
    {"y.scales.by_column", TB_FIELD_FLAG, AT(scales_by_column[LAYER_Y]), .condition = NULL},
    {"scales.pad", TB_FIELD_WHOLE, AT(scales_pad), .condition = "with padding among the scales"},
    {"packed", TB_FIELD_FLAG, AT(packed), .condition = "with packed weights"},
    {"zeros", TB_FIELD_FLAG, AT(zeros), .condition = "with a zero point for each scale"},
    {"zero_point", TB_FIELD_WHOLE, AT(zero_point), .condition = NULL},
    {"gating", TB_FIELD_CHOICE, AT(gating), "with a gate", .words = gating_words},
    {"bias_type", TB_FIELD_CHOICE, AT(bias_type), .words = bias_words},
    {"experts", TB_FIELD_WHOLE, AT(experts), .condition = "with experts"},
    {"counts", TB_FIELD_FLAG, AT(counts), .condition = "when the experts have counts"},
    {"own_scales", TB_FIELD_FLAG, AT(own_scales), .condition = NULL},
    {"clears_rest", TB_FIELD_FLAG, AT(clears_rest), .condition = NULL},
    {"gather", TB_FIELD_FLAG, AT(gather), .condition = "when x is gathered"},
    {"amax", TB_FIELD_FLAG, AT(amax), .condition = NULL},
    {0}};

/* The common fields that it does not use must have their plain values. */
static tilebed_status check_common_fields(const tb_problem *problem) {
  static const char *const used[] = {"operation", "m",          "n",       "k",       "types",    "layouts",
                                     "data",      "a.pad",      "b.pad",   "d.pad",   "d.offset", "edge",
                                     "bias",      "activation", "split_k", "repeats", "graph",    "seed"};
  tb_problem scratch = *problem;
  const tb_field *field;
  for (int i = 0; (field = tb_field_at(problem->op, i)) != fields; i++) {
    bool is_used = false;
    for (size_t u = 0; u < TB_COUNT(used); u++) is_used |= strcmp(used[u], field->name) == 0;
    TB_REQUIRE(is_used || !tb_problem_reset(&scratch, field), "a linear problem takes no %s", field->name);
  }
  TB_REQUIRE(!problem->a_layout && problem->b_layout && problem->types.accumulator == TILEBED_F32,
             "a linear problem has layouts=tnt or tnn, and the accumulator f32");
  TB_REQUIRE(!problem->bias || problem->bias == TILEBED_PER_COLUMN,
             "a linear problem's bias is none or column");
  TB_REQUIRE(problem->data == TB_DATA_INTEGERS || problem->data == TB_DATA_SPECIAL ||
                 problem->data == TB_DATA_WIDE_B || problem->data == TB_DATA_UNIFORM,
             "a linear problem's data is integers, special, wide_b or uniform");
  return TILEBED_OK;
}

/* Small enough that the layout's arithmetic cannot overflow, and that the host can judge it. */
static tilebed_status check_sizes(const tb_problem *p, const layer_fields *f) {
  const int64_t sizes[] = {p->m,
                           p->n,
                           p->k,
                           f->experts,
                           f->scales_pad,
                           f->zero_point,
                           p->split_k,
                           p->place[TB_A].pad,
                           p->place[TB_B].pad,
                           p->place[TB_D].pad,
                           p->place[TB_D].offset};
  for (size_t i = 0; i < TB_COUNT(sizes); i++)
    TB_REQUIRE(sizes[i] <= 1 << 20 && (i > 2 || sizes[i] > 0),
               "a linear problem's m, n and k are at least 1, and none of its numbers is over 2^20");
  const double m = (double)p->m, n = (double)p->n * 2, k = (double)p->k;
  TB_REQUIRE(m * n * k <= 0x1p37 && m * (n + k) + n * k * (double)TB_MAX(f->experts, 1) <= 0x1p29,
             "the problem is too large for the host's reference");
  TB_REQUIRE((f->experts || !f->counts) && (!f->own_scales || (f->counts && p->m >= f->experts)),
             "counts needs experts, and own_scales needs counts");
  TB_REQUIRE(!f->zeros || f->scaling[LAYER_W], "zeros needs w.scales");
  return TILEBED_OK;
}

static bool is_declared(const tilebed_subject *declared, const tb_problem *p, const layer_fields *f,
                        const tilebed_linear_problem *args) {
  const tilebed_linear_subject *own = declared->linear;
  const bool is_padded = p->place[TB_A].pad || p->place[TB_B].pad || p->place[TB_D].pad || f->scales_pad ||
                         args->x.ld != p->k || args->w.ld != p->k;
  const bool has_scales = f->scaling[LAYER_X] == own->x_scaling && f->scaling[LAYER_W] == own->w_scaling &&
                          f->scaling[LAYER_Y] == own->y_scaling &&
                          f->scales_by_column[LAYER_X] == (own->x_scales_layout != 0) &&
                          f->scales_by_column[LAYER_W] == (own->w_scales_layout != 0) &&
                          f->scales_by_column[LAYER_Y] == (own->y_scales_layout != 0);
  const bool chooses = p->activation != own->activation;
  const uint32_t features = (p->bias ? TILEBED_HAS_BIAS : 0) | (chooses ? TILEBED_HAS_ACTIVATION : 0) |
                            (chooses && p->activation == TILEBED_GELU_TANH ? TILEBED_HAS_GELU_TANH : 0);
  return has_scales && f->zeros == own->zeros && args->w.zero_point == own->zero_point &&
         f->gating == own->gating && !(features & ~declared->features) &&
         !f->experts == !(declared->features & TILEBED_HAS_GROUPED) &&
         !(is_padded && declared->limits & TILEBED_ONLY_PACKED) &&
         !(p->data == TB_DATA_SPECIAL && declared->limits & TILEBED_ONLY_FINITE) &&
         !(f->packed || f->counts || f->clears_rest || f->gather || f->amax || f->bias_type || p->d_layout ||
           p->place[TB_D].offset || p->split_k || p->graph) &&
         p->m % declared->m_multiple == 0 && p->n % declared->n_multiple == 0 &&
         p->k % declared->k_multiple == 0 && TB_MAX(p->m, TB_MAX(p->n, p->k)) <= declared->max_size;
}

/* What is sound is what linear.h allows, so the library's own check of arguments says it. Only the library
 * knows which of those layers a named tile can serve, and it says so without compiling anything. */
tilebed_status tb_layer_check(const tb_subject *subject, const tb_problem *problem) {
  const layer_fields f = tb_layer_fields(problem);
  TB_TRY(check_common_fields(problem));
  TB_TRY(check_sizes(problem, &f));
  TB_TRY(tb_linear_check_types(problem->types.a, problem->types.b, problem->types.d));
  tilebed_linear_problem args = tb_layer_outline(subject, problem);
  TB_TRY(tb_linear_args_make(&args, &(tb_linear_args){0}));
  if (f.packed) TB_TRY(tilebed_linear_packed_bytes(&args, &(size_t){0}));
  if (!subject) return TILEBED_OK;
  const tilebed_subject *declared = &subject->declared;
  const tb_types types = tb_domain_types(declared);
  TB_REQUIRE(subject->is_dispatcher ||
                 (subject->op == problem->op && !memcmp(&types, &problem->types, sizeof types)),
             "%s does not take linear problems of these types", subject->name);
  TB_REQUIRE(subject->handle || is_declared(declared, problem, &f, &args),
             "the problem is outside what %s declares", subject->name);
  if (f.packed) args.w.format = f.zeros ? TILEBED_WEIGHTS_PACKED_WITH_ZEROS : TILEBED_WEIGHTS_PACKED;
  return tb_forced_kernel(subject) ? tilebed_linear_describe(subject->handle, &args, &(tilebed_plan_info){0})
                                   : TILEBED_OK;
}

static bool is_declared_by(const tilebed_subject *declared) { return declared->linear != NULL; }

/* A declaration is sound if its first problem is. */
static tilebed_status adopt(tb_subject *subject) {
  tilebed_subject *declared = &subject->declared;
  const tilebed_linear_subject *own = declared->linear;
  const unsigned scalings[] = {own->x_scaling, own->w_scaling, own->y_scaling};
  TB_REQUIRE(own->run, "linear->run is NULL");
  for (size_t i = 0; i < TB_COUNT(scalings); i++)
    TB_REQUIRE(scalings[i] <= TILEBED_SCALED_128X128,
               "linear->%c_scaling is %u, but must be a tilebed_scaling", "xwy"[i], scalings[i]);
  TB_TRY(tb_linear_check_types(declared->a, declared->b, declared->d));
  declared->layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR);
  const tb_problem first = tb_layer_sweep_problem(subject, 0, 1, 0);
  return tb_layer_check(subject, &first);
}

static int oldest_arch(tilebed_type x) { return x == TILEBED_E4M3 ? 89 : 80; }

const tb_op_module tb_linear_module = {.fields = fields,
                                       .oldest_arch = oldest_arch,
                                       .check = tb_layer_check,
                                       .parts = 1,
                                       .outputs = 1,
                                       .steps = 1,
                                       .part_remarks = {""},
                                       .examine = tb_layer_examine,
                                       .sweep_length = tb_layer_sweep_length,
                                       .sweep_problem = tb_layer_sweep_problem,
                                       .is_declared_by = is_declared_by,
                                       .adopt = adopt};
