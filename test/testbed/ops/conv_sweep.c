/* The shapes of a convolution's sweep. The common recipes choose the sizes of a GEMM, to meet the edges of
 * tiles and pipelines, and this finds a filter, strides and images that give about those. */
#include "testbed/ops/conv.h"

#include <math.h>
#include <string.h>

/* What a strided data gradient needs to load by TMA. */
static bool has_plain_output(const tb_problem *problem) {
  const tb_placement d = problem->place[TB_D];
  return problem->beta == 0 && !problem->device_scalars && !tb_has_vectors(problem) &&
         problem->activation <= TILEBED_RELU && !problem->split_k && !problem->stream_k && d.align >= 16 &&
         (d.pad | d.offset) % 16 == 0 && problem->n % 16 == 0 && !problem->batching;
}

static void make_output_plain(tb_problem *problem) {
  tb_drop_epilogue(problem);
  problem->beta = 0, problem->device_scalars = false;
  problem->split_k = problem->stream_k = 0;
  problem->place[TB_D] = (tb_placement){.align = 16, .pad = problem->place[TB_D].pad % 3 * 16};
  problem->n = tb_round_up(problem->n, 16);
}

/* An axis with `positions` rows of the im2col matrix along it. Small values are the likeliest, and a few are
 * past what TMA's im2col mode can describe. */
static tilebed_conv_axis choose_axis(tb_builder *builder, int64_t positions, int64_t filter, bool backward,
                                     bool tame, bool by_tma) {
  static const int64_t strides[] = {0, 0, 1, 2, 2, 3, 9}, dilations[] = {0, 0, 0, 2, 3, 17};
  tilebed_conv_axis a = {.filter = filter,
                         .stride = strides[tb_between(builder, 0, tame ? 5 : 6)],
                         .dilation = dilations[tb_between(builder, 0, tame ? 4 : 5)]};
  if (backward && by_tma && !has_plain_output(&builder->problem)) a.stride = 0;
  if (backward && by_tma && a.stride) a.dilation = 0;
  if (by_tma && filter > 5) a.dilation = TB_MIN(a.dilation, 2);
  const int64_t stride = TB_MAX(a.stride, 1), span = (filter - 1) * TB_MAX(a.dilation, 1) + 1;
  a.padding = tb_chance(builder, 50) ? span / 2 : tb_between(builder, 0, span);
  const tilebed_conv_subject *declared = builder->subject->declared.conv;
  if ((!declared || declared->extra_padding) && tb_chance(builder, 20))
    a.extra_padding = tb_between(builder, 1, 2);
  if (backward) {
    a.size = positions;
    a.padding = TB_MAX(a.padding, tb_divide_up(span - a.size, 2));
    return a;
  }
  const int64_t padded = (positions - 1) * stride + span + tb_between(builder, 0, stride - 1);
  if (a.extra_padding >= padded) a.extra_padding = 0;
  a.padding = TB_MIN(a.padding, (padded - a.extra_padding - 1) / 2);
  a.size = padded - 2 * a.padding - a.extra_padding;
  return a;
}

static int64_t take_factor(int64_t *product, int64_t factor) {
  *product = *product ? TB_MAX((*product + factor / 2) / factor, 1) : 0;
  return factor;
}

/* A problem that is laid out for the fastest path gets channels that fill whole tiles, where it has enough.
 */
static tilebed_conv_shape choose_shape(tb_builder *builder, bool fast, bool by_tma) {
  static const int64_t filters[] = {1, 2, 3, 3, 3, 5, 7};
  const tb_problem *problem = &builder->problem;
  const tilebed_conv_pass pass = tb_conv_pass_of(problem->op);
  const bool backward = pass == TILEBED_CONV_DATA_GRADIENT, transposed = pass == TILEBED_CONV_WEIGHT_GRADIENT;
  int64_t rows = transposed ? problem->k : problem->m, columns = transposed ? problem->m : problem->k;
  const int64_t tile = transposed ? 64 : builder->tile.k;
  const int64_t unit = by_tma || (fast && columns >= tile) ? tile
                       : fast                              ? tb_elements_in(problem->types.a, 16)
                                                           : 1;
  const tilebed_conv_subject *declared = builder->subject->declared.conv;
  const int axes = declared ? declared->axes : tb_chance(builder, 55) ? 2 : tb_chance(builder, 70) ? 3 : 1;
  tilebed_conv_shape shape = {0};
  tilebed_conv_axis *all[] = {&shape.width, &shape.height, &shape.depth};
  const int first = (int)tb_between(builder, 0, axes - 1);
  for (int i = 0; i < axes; i++) {
    const int64_t wanted = TB_PICK(builder, filters),
                  filter = TB_MIN(wanted, TB_MAX(columns / unit, i ? 1 : 2));
    const int64_t most = TB_MAX(llround(1.4 * pow((double)rows, 1.0 / (axes - i + 0.5))), 1);
    const int64_t positions = take_factor(&rows, tb_between(builder, (most + 1) / 2, most));
    *all[(first + i) % axes] = choose_axis(builder, positions, take_factor(&columns, filter), backward,
                                           fast || problem->projected || i > 1, by_tma);
  }
  shape.images = rows;
  *(backward ? &shape.filters : &shape.channels) = tb_round_up(columns, unit);
  *(backward ? &shape.channels : &shape.filters) =
      builder->whole_vectors ? tb_round_up(problem->n, 16) : problem->n;
  return shape;
}

static tb_data nearest_data(tb_data data) {
  return data == TB_DATA_WIDE_B                             ? TB_DATA_WIDE_A
         : data == TB_DATA_SPREAD                           ? TB_DATA_UNIFORM
         : data == TB_DATA_CANCEL || data == TB_DATA_SCALED ? TB_DATA_INTEGERS
                                                            : data;
}

static void align_for_tma(tb_placement *place) {
  *place = (tb_placement){TB_MAX(place->align, 16), tb_round_up(place->pad, 16),
                          .offset = tb_round_up(place->offset, 16)};
}

static void keep_to_domain(const tilebed_subject *declared, tb_conv_fields *f) {
  const int64_t unit = tb_alignment_in_elements(declared->a, declared->alignment),
                least = declared->limits & TILEBED_ONLY_NONEMPTY ? 1 : 0;
  f->shape.images = TB_MAX(f->shape.images, least);
  f->shape.channels = tb_round_up(TB_MAX(f->shape.channels, least), unit);
  f->shape.filters = tb_round_up(TB_MAX(f->shape.filters, least), unit);
  f->pad = declared->limits & TILEBED_ONLY_PACKED ? 0 : tb_round_up(f->pad, unit);
  f->offset = tb_round_up(f->offset, unit);
}

void tb_conv_choose_shape(tb_builder *builder, tb_builder *spare) {
  (void)spare;
  tb_problem *problem = &builder->problem;
  tb_placement *place = &problem->place[TB_A];
  /* A kernel that loads by TMA takes nothing else, and the dispatcher should often choose one. */
  const bool by_tma = strstr(builder->subject->name, "_im2col") ||
                      (builder->subject->is_dispatcher && tb_chance(builder, 30));
  for (tb_operand operand = TB_A; operand <= TB_B && by_tma; operand++)
    align_for_tma(&problem->place[operand]);
  if (by_tma && tb_conv_pass_of(problem->op) == TILEBED_CONV_DATA_GRADIENT && tb_chance(builder, 40))
    make_output_plain(problem);
  if (by_tma && problem->batching) problem->count = TB_MIN(problem->count, 1);
  const bool fast =
      by_tma || (place->align >= 16 && problem->place[TB_B].align >= 16 && tb_chance(builder, 85));
  tb_conv_fields fields = {choose_shape(builder, fast, by_tma), problem->projected ? 0 : place->pad % 64,
                           place->offset};
  keep_to_domain(&builder->subject->declared, &fields);
  memcpy(problem->op_fields, &fields, sizeof fields);
  *place = (tb_placement){.align = place->align};
  problem->b_is_a = builder->whole_vectors = builder->power_of_two_ld = false;
  problem->data = nearest_data(problem->data);
  if (problem->data == TB_DATA_SPECIAL && tb_conv_has_phases(problem->op, &fields.shape))
    problem->data = TB_DATA_INTEGERS;
  /* tb_builder_legalize would make this `cancel` data. */
  if (problem->data == TB_DATA_RAMP && problem->types.d != problem->types.accumulator)
    problem->data = TB_DATA_INTEGERS;
  /* A distance that was chosen to reach 2^32 over a few stored rows would be far too long for more. */
  const tb_problem wanted = *problem;
  tb_problem_derive(problem);
  for (tb_operand operand = TB_B; operand < TB_OPERANDS; operand++)
    if (tb_storage_of(problem, operand).lines > 2 * tb_storage_of(&wanted, operand).lines)
      problem->place[operand].pad %= 2048;
}

/* Enough taps of whole tiles of channels that a filter has several along each axis. */
static void deep_filter(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const bool transposed = tb_conv_pass_of(problem->op) == TILEBED_CONV_WEIGHT_GRADIENT;
  tb_builder_simplify(builder);
  if (builder->turn % 3 != 2) tb_builder_align(builder);
  const int64_t rows = (transposed ? builder->tile.k : builder->tile.m) + tb_between(builder, 1, 40);
  const int64_t columns = (transposed ? 64 : builder->tile.k) * tb_between(builder, 6, 10);
  tb_set_size(builder, transposed ? columns : rows, tb_between(builder, 1, 24), transposed ? rows : columns);
}

const tb_recipe tb_conv_recipes[] = {{deep_filter, {3, 3, 6}, {24, 18, 24}, {0}}, {0}};
