/* The recipes of a sweep. Each aims at one kind of fault. Their counts are set by what a problem costs: on
 * the host the subject's arithmetic, on the simulator its tiles, and on a GPU the host's checking. */
#include "testbed/sweep/covering.h"

#include <math.h>

/* `units` whole units, or one element less or more, or part of another unit. */
static int64_t near(tb_builder *builder, int64_t units, int64_t unit) {
  const int64_t extras[] = {-1, 0, 0, 1, tb_between(builder, 1, unit), tb_between(builder, 1, unit)};
  const int64_t size = units * unit + TB_PICK(builder, extras);
  return size > 0 ? size : tb_between(builder, 1, 3);
}

static int64_t within(tb_builder *builder, int64_t most) {
  return tb_random_magnitude(&builder->random, 1, most);
}

/* Just enough k for every stage of the pipeline to be used again. */
static int64_t wrapping_k(tb_builder *builder) { return near(builder, builder->stages + 1, builder->tile.k); }

static void pack(tb_problem *problem) {
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand] = (tb_placement){0};
}

static void run_once(tb_problem *problem) {
  problem->repeats = 0;
  problem->primed = false;
}

/* A costly problem runs once, on few products, and makes sure that its products count. */
static void be_frugal(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  run_once(problem);
  if (problem->alpha == 0) problem->alpha = 1;
  problem->count = TB_MIN(problem->count, builder->target == TB_ON_GPU ? 2 : 1);
  if (problem->data == TB_DATA_ONES || problem->data == TB_DATA_SUBNORMAL) problem->data = TB_DATA_INTEGERS;
}

/* Nothing in the epilogue hides an error in the sums. */
static void sharpen(tb_problem *problem) {
  problem->alpha = 1;
  problem->beta = 0;
  problem->scale_a = problem->scale_b = problem->bias = TILEBED_DEFAULT_AXIS;
  problem->activation = TILEBED_IDENTITY;
}

/* ---- Small problems ---- */

static void tiny(tb_builder *builder) {
  const int64_t most = builder->turn % 2 ? 9 : 33;
  tb_set_size(builder, tb_between(builder, 1, most), tb_between(builder, 1, most),
              tb_between(builder, 1, most));
}

static void small(tb_builder *builder) {
  tb_set_size(builder, tb_between(builder, 1, 72), tb_between(builder, 1, 72), tb_between(builder, 1, 72));
}

/* Either side of a tile's edge, and of the pipeline's depth. */
static void edges(tb_builder *builder) {
  static const int64_t tiles[] = {0, 0, 1, 1, 1, 2};
  const int64_t stages = builder->stages, depths[] = {0, 1, stages - 1, stages, 0, 2, stages + 1, 2 * stages};
  const int64_t m = near(builder, TB_PICK(builder, tiles), builder->tile.m);
  const int64_t n = near(builder, TB_PICK(builder, tiles), builder->tile.n);
  tb_set_size(builder, m, n,
              near(builder, depths[builder->turn % (int64_t)TB_COUNT(depths)], builder->tile.k));
}

/* The covering array on small problems. Its classes of size are the three recipes above. */
static void covering(tb_builder *builder) {
  const int64_t row = builder->turn % TB_ROWS, size_class = row % TB_LEVELS;
  tb_cover(builder, row / TB_LEVELS, size_class);
  builder->turn = row / TB_LEVELS + size_class / 2;
  (size_class == 0 ? small : size_class % 2 && size_class < 9 ? edges : tiny)(builder);
}

/* Whole tiles and ragged ones, laid out as the fastest paths want. */
static void aligned(tb_builder *builder) {
  tb_builder_align(builder);
  builder->whole_vectors = true;
  if (builder->turn % 4 != 3) builder->problem.beta = 0;
  if (builder->problem.alpha == 0) builder->problem.alpha = 1;
  const tb_size tile = builder->tile;
  if (builder->turn % 2)
    tb_set_size(builder, tile.m * tb_between(builder, 1, 2), tile.n,
                tile.k * tb_between(builder, 1, builder->stages + 1));
  else
    tb_set_size(builder, tile.m + within(builder, tile.m), tile.n + within(builder, tile.n),
                near(builder, 1, tile.k));
}

/* The sizes that get a path of their own: multiples of every register block, often square and packed. */
static void round_sizes(tb_builder *builder) {
  static const int64_t sides[] = {2, 4, 8, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128};
  int64_t sizes[3];
  for (int i = 0; i < 3; i++)
    sizes[i] = i > 0 && tb_chance(builder, 40) ? sizes[i - 1] : TB_PICK(builder, sides);
  tb_set_size(builder, sizes[0], sizes[1], sizes[2]);
  if (tb_chance(builder, 60)) pack(&builder->problem);
}

/* Nothing to multiply, or nowhere to put it. */
static void degenerate(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  tb_set_size(builder, near(builder, builder->turn / 6 % 2, builder->tile.m),
              within(builder, builder->tile.n + 1), within(builder, 2 * builder->tile.k));
  switch (builder->turn % 6) {
  case 0:
  case 3: problem->k = 0; break;
  case 1:
  case 4:
    problem->alpha = 0;
    problem->device_scalars = builder->turn % 6 == 4; /* then only the kernel can know not to read A and B */
    break;
  default:
    *(problem->batching && tb_chance(builder, 30) ? &problem->count
      : builder->turn % 2                         ? &problem->m
                                                  : &problem->n) = 0;
  }
}

static void epilogues(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  tb_builder_vary_epilogue(builder);
  problem->activation = (tilebed_activation)((builder->turn + 1) % (tb_last_activation(builder) + 1));
  problem->device_scalars = builder->turn % 3 == 1;
  if (builder->turn % 4 < 2) problem->bias = builder->turn % 2 ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  if (builder->turn % 8 == 0) problem->data = TB_DATA_SPECIAL;
  const bool tall = tb_chance(builder, 50);
  tb_set_size(builder, near(builder, tall, builder->tile.m), near(builder, !tall, builder->tile.n),
              within(builder, builder->tile.k));
}

/* Each kind of data in turn, the most telling first, with scalars that take nothing from its sharpness. */
static void numbers(tb_builder *builder) {
  static const tb_data kinds[] = {TB_DATA_CANCEL, TB_DATA_UNIFORM,   TB_DATA_WIDE_A,    TB_DATA_WIDE_B,
                                  TB_DATA_RAMP,   TB_DATA_POSITIVE,  TB_DATA_SPECIAL,   TB_DATA_SCALED,
                                  TB_DATA_SPARSE, TB_DATA_SUBNORMAL, TB_DATA_SUBNORMAL, TB_DATA_SUBNORMAL,
                                  TB_DATA_SPREAD, TB_DATA_ONES};
  tb_problem *problem = &builder->problem;
  problem->data = kinds[builder->turn % (int64_t)TB_COUNT(kinds)];
  problem->seed += builder->turn % 3 - problem->seed % 3 + 3;
  sharpen(problem);
  problem->beta = builder->turn / (int64_t)TB_COUNT(kinds) % 2 != 0;
  const int64_t k =
      problem->data == TB_DATA_POSITIVE ? tb_between(builder, 100, 400) : 1 + within(builder, 80);
  tb_set_size(builder, tb_between(builder, 8, 40), tb_between(builder, 8, 40), k);
}

/* A times its own transpose, or A squared. */
static void aliased(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const int64_t side = within(builder, 70);
  tb_set_size(builder, side, side, problem->a_layout == problem->b_layout ? side : within(builder, 70));
  builder->whole_vectors = false;
  problem->b_is_a = problem->batching != TILEBED_GROUPED;
  problem->data = builder->turn % 2 ? TB_DATA_UNIFORM : TB_DATA_INTEGERS;
}

/* ---- Shapes that reach other code ---- */

/* One size passes a power of two, up to 2^17 where that is cheap. */
static void long_side(tb_builder *builder) {
  const bool simulated = builder->target == TB_ON_SIMULATOR;
  const int64_t which = builder->turn % 3,
                unit = (int64_t[]){builder->tile.m, builder->tile.n, builder->tile.k}[which];
  const int64_t length = simulated ? near(builder, tb_between(builder, 9, 18), unit)
                                   : near(builder, 1, INT64_C(1) << tb_between(builder, 7, 17));
  const int64_t most = TB_MIN((int64_t)sqrt(0x1p21 / (double)length), 40);
  if (simulated || length > 4096) be_frugal(builder);
  const int64_t second = within(builder, most);
  tb_set_size_rotated(builder, which, length, second, within(builder, most));
}

/* Two sizes are large. */
static void flat(tb_builder *builder) {
  const int64_t most = builder->turn % 16 == 15 ? 11 : builder->turn % 4 == 3 ? 10 : 8;
  const int64_t first = near(builder, 1, INT64_C(1) << most),
                second = near(builder, 1, 64 << tb_between(builder, 0, most - 6));
  const bool swap = tb_chance(builder, 50);
  be_frugal(builder);
  tb_set_size_rotated(builder, builder->turn % 3, within(builder, most > 8 ? 3 : 18), swap ? second : first,
                      swap ? first : second);
}

/* Second blocks along all three sizes of a library that blocks for its caches, at a fraction of a cube's
 * cost. */
static void slab(tb_builder *builder) {
  const bool square = builder->turn % 2;
  const int64_t first = (square ? 1024 : 4096) + tb_between(builder, 1, 40);
  const int64_t second = (square ? 1024 : 384) + tb_between(builder, 1, 40);
  be_frugal(builder);
  builder->problem.data = TB_DATA_INTEGERS;
  builder->problem.alpha = square ? -2 : 3;
  builder->problem.beta = square ? 0 : -2;
  tb_set_size_rotated(builder, builder->turn % 3, tb_between(builder, square ? 33 : 17, square ? 36 : 20),
                      first, second);
}

/* All three sizes are large, as they must be before a library blocks for its caches or starts threads. */
static void cube(tb_builder *builder, int64_t side) {
  int64_t sizes[3];
  for (int i = 0; i < 3; i++)
    sizes[i] = side + (builder->turn % 4 == 3 ? 0 : tb_between(builder, 1, side / 8));
  be_frugal(builder);
  tb_set_size(builder, sizes[0], sizes[1], sizes[2]);
  if (builder->turn % 4 == 3) tb_builder_align(builder);
}

static void medium_cube(tb_builder *builder) {
  cube(builder, builder->turn % 5 == 4 ? 256 : 128);
  if (builder->turn % 3 != 1) return;
  builder->problem.data = TB_DATA_UNIFORM;
  builder->problem.repeats = 1;
}

/* Too costly for many tries, so each uses beta, and data that shows lost bits as well as lost terms. */
static void large_cube(tb_builder *builder) {
  cube(builder, builder->turn < 8 ? 512 : 1024);
  builder->problem.data = builder->turn % 2 ? TB_DATA_UNIFORM : TB_DATA_RAMP;
  builder->problem.alpha = builder->turn % 2 ? -1.5 : 1;
  builder->problem.beta = builder->turn % 2 ? 0 : -2;
  builder->problem.repeats = builder->turn % 2;
}

/* More tiles than blocks, so that persistent blocks go round their pipelines again from any stage. */
static void many_tiles(tb_builder *builder) {
  const bool simulated = builder->target == TB_ON_SIMULATOR;
  if (builder->turn % 3 != 2) tb_builder_align(builder);
  be_frugal(builder);
  const int64_t k = builder->turn % 2 ? wrapping_k(builder) : near(builder, 0, 2 * builder->tile.k);
  const int64_t tiles = simulated ? tb_between(builder, 9, 12) : tb_between(builder, 270, 400);
  const int64_t side = tb_between(builder, 2, 4);
  if (simulated && builder->turn % 2 == 0)
    tb_set_size(builder, near(builder, side, builder->tile.m),
                near(builder, tiles / side - 1, builder->tile.n), k);
  else if (tb_chance(builder, 50))
    tb_set_size(builder, near(builder, tiles, builder->tile.m), within(builder, 8),
                simulated ? k : TB_MIN(k, 72));
  else
    tb_set_size(builder, within(builder, 8), near(builder, tiles, builder->tile.n),
                simulated ? k : TB_MIN(k, 72));
}

/* Partial sums must keep the accumulator's bits, and be added in one order every time. */
static void splits(tb_builder *builder) {
  static const int64_t slices[] = {2, 9, 0, 3, 4, 0, 8, 12, 0, 5, 1, 7};
  static const tb_data kinds[] = {TB_DATA_CANCEL, TB_DATA_INTEGERS, TB_DATA_INTEGERS, TB_DATA_UNIFORM};
  tb_problem *problem = &builder->problem;
  const bool simulated = builder->target == TB_ON_SIMULATOR;
  if (simulated) be_frugal(builder);
  problem->split_k = slices[builder->turn % (int64_t)TB_COUNT(slices)];
  problem->stream_k = problem->split_k == 0;
  problem->data = kinds[builder->turn % (int64_t)TB_COUNT(kinds)];
  problem->repeats = problem->data == TB_DATA_UNIFORM ? (simulated ? 1 : 3) : 0;
  const int64_t k_tiles = TB_MAX(problem->split_k, 4) + tb_between(builder, 0, simulated ? 3 : 40);
  const int64_t m = near(builder, problem->stream_k ? tb_between(builder, 1, 4) : tb_between(builder, 0, 1),
                         builder->tile.m);
  tb_set_size(builder, m, near(builder, !simulated && tb_chance(builder, 30), builder->tile.n),
              near(builder, k_tiles, builder->tile.k));
}

/* Errors that grow with k: a narrow accumulator, or biased rounding. */
static void deep(tb_builder *builder) {
  static const tb_data kinds[] = {TB_DATA_POSITIVE, TB_DATA_RAMP, TB_DATA_UNIFORM};
  be_frugal(builder);
  if (builder->turn < 3) sharpen(&builder->problem);
  builder->problem.data = kinds[builder->turn % 3];
  builder->problem.split_k = builder->turn % 2 ? 0 : 1;
  builder->problem.repeats = builder->turn % 3 == 2;
  const int64_t k = 1024 << (builder->turn == 0                   ? 1
                             : builder->target == TB_ON_SIMULATOR ? 0
                                                                  : tb_between(builder, 0, 4));
  const int64_t m = tb_between(builder, 6, 9);
  tb_set_size(builder, m, tb_between(builder, 6, 9), near(builder, 1, k));
}

static void many_products(tb_builder *builder) {
  tb_problem *problem = &builder->problem;

  const bool past_grid =
      builder->target != TB_ON_SIMULATOR && builder->turn % 8 == 7 && tb_can_be_tiny(builder);
  const int64_t most = past_grid ? 3 : 20, m = within(builder, most), n = within(builder, most);
  tb_set_size(builder, m, n, within(builder, past_grid ? 3 : 2 * builder->tile.k));
  run_once(problem);
  if (!problem->batching && tb_has(builder, TILEBED_HAS_STRIDED)) problem->batching = TILEBED_STRIDED;
  if (!problem->batching) return;
  problem->count =
      builder->target == TB_ON_SIMULATOR ? tb_between(builder, 5, 12) : tb_between(builder, 5, 700);
  if (past_grid) problem->count = 65537;
}

/* One operand reaches past 2^32 elements, by its leading dimension or its batch stride. The lines on the way
 * pass 2^31, and both limits in bytes. A GPU maps 2 MiB for each line, so it gets few. */
static void far(tb_builder *builder) {
  static const tb_operand operands[] = {TB_D, TB_A, TB_B, TB_C, TB_A, TB_B, TB_D};
  const int64_t reach = (INT64_C(1) << 32) + tb_between(builder, 0, 1 << 20);
  const tb_operand operand = operands[builder->turn % (int64_t)TB_COUNT(operands)];
  tb_problem *problem = &builder->problem;
  be_frugal(builder);
  problem->data = TB_DATA_INTEGERS;
  problem->separate_c |= operand == TB_C && tb_has(builder, TILEBED_HAS_SEPARATE_C);
  if (operand == TB_C) problem->beta = -1;
  builder->whole_vectors = false;

  const int64_t which = (problem->interleaved ? tb_contiguous_axis : tb_strided_axis)(problem, operand);
  const int64_t unit = (int64_t[]){builder->tile.m, builder->tile.n, builder->tile.k}[which];
  const bool few = builder->turn % 2 || problem->interleaved ||
                   (builder->target == TB_ON_GPU && builder->level != TB_FULL);
  const tilebed_subject *declared = &builder->subject->declared;
  const int64_t least = declared->max_size > reach ? 2 : 4;
  const int64_t multiple =
      (int64_t[]){declared->m_multiple, declared->n_multiple, declared->k_multiple}[which];
  const int64_t wanted = few ? tb_between(builder, least, 5) : unit + tb_between(builder, 1, 9);
  const int64_t lines = problem->interleaved ? wanted : tb_round_up(wanted, multiple);
  const int64_t second = tb_between(builder, 1, 24);
  tb_set_size_rotated(builder, which, problem->interleaved ? lines * TB_INTERLEAVE : lines, second,
                      tb_between(builder, 1, 24));

  tb_placement *place = &problem->place[tb_owner_of(problem, operand)];
  const bool by_batch = problem->batching && problem->batching != TILEBED_GROUPED && builder->turn % 3 != 0;
  place->spacing = TB_APART;
  if (problem->batching) problem->count = by_batch ? tb_between(builder, 2, 3) : 1;
  const int64_t step = tb_round_up(reach / (by_batch ? problem->count - 1 : lines - 1), 128);
  if (by_batch || lines <= 1024) *(by_batch ? &place->gap : &place->pad) += step;
}

static void far_batch(tb_builder *builder) {
  if (!builder->problem.batching && tb_has(builder, TILEBED_HAS_STRIDED))
    builder->problem.batching = TILEBED_STRIDED;
  builder->turn += 1 + builder->turn / 2;
  far(builder);
}

static void contended(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  be_frugal(builder);
  const int64_t m = tb_between(builder, 30, 90), n = tb_between(builder, 30, 90);
  tb_set_size(builder, m, n, builder->target == TB_ON_GPU ? 1024 : tb_between(builder, 30, 90));
  sharpen(problem);
  problem->data = TB_DATA_INTEGERS;
  problem->split_k = builder->turn % 2 ? 16 : 0;
  problem->workspace = problem->graph = false;
  problem->contended = 1;
  problem->repeats = 30;
}

/* ---- Problems that only a GPU can check ---- */

/* Pointer arrays and groups are not projected; they fill the GPU with many products of a tile each. */
static void project(tb_builder *builder, int64_t m, int64_t n, int64_t k, int64_t repeats) {
  tb_problem *problem = &builder->problem;
  if (builder->turn % 3 != 2) tb_builder_align(builder);
  be_frugal(builder);
  problem->data = TB_DATA_INTEGERS;
  problem->alpha = 1;
  problem->beta = builder->turn % 3 == 1;
  problem->repeats = repeats;
  problem->projected = problem->batching <= TILEBED_STRIDED;
  if (problem->projected) {
    tb_set_size(builder, m, n, k);
    problem->count = TB_MIN(problem->count, 1);
  } else {
    tb_set_size(builder, TB_MIN(builder->tile.m, 64), TB_MIN(builder->tile.n, 64),
                TB_MIN(wrapping_k(builder), 96));
    problem->count = 300;
    problem->repeats = TB_MIN(repeats, 20);
  }
}

static void full_occupancy(tb_builder *builder) {
  const int64_t m = tb_between(builder, 3000, 4200), n = tb_between(builder, 3000, 4200);
  project(builder, m, n, wrapping_k(builder), builder->level == TB_FULL ? 50 : 2);
  builder->problem.stream_k = builder->turn % 4 == 3;
}

/* More tiles along m or n than a grid has blocks in y or z. */
static void past_grid(tb_builder *builder) {
  const bool wide = builder->turn % 2 == 0;
  const int64_t length = 65536 * TB_MIN(wide ? builder->tile.n : builder->tile.m, 256) + 1;
  project(builder, wide ? 2 : length, wide ? length : 2, 2, 0);
  builder->whole_vectors = false;
  pack(&builder->problem);
}

/* Dense operands of more than 2^31 elements, and a cube that takes seconds. */
static void huge(tb_builder *builder) {
  static const tb_size sizes[] = {
      {175000, 512, 12288}, {512, 175000, 12288}, {47000, 47000, 256}, {28160, 28160, 28160}};
  const tb_size size = sizes[builder->turn % 4];
  const int64_t divisor = builder->subject->declared.limits & TILEBED_ONLY_SMALL_OFFSETS ? 10 : 1;
  project(builder, size.m / divisor, size.n / divisor, size.k, 0);
}

// clang-format off
const tb_recipe tb_recipes[] = {
  /*                 quick             gate                more, at full
   *                 host  sim  GPU    host   sim  GPU     host sim GPU */
  {tiny,           { 120,   2,   6},  {5000,    0,   0},  {0}},
  {edges,          {  16,   6,  16},  { 240,    0,   0},  {0}},
  {covering,       {   0,   0,   0},  { 195,  195, 195},  {0}},
  {aligned,        {   4,   2,   4},  {  64,   16,  12},  {0}},
  {small,          {  40,   0,   0},  {1200,    0,   0},  {0}},
  {round_sizes,    {   8,   0,   0},  { 480,    6,   6},  {0}},
  {degenerate,     {  24,   3,   6},  { 288,   24,  18},  {0}},
  {numbers,        {  28,   6,  14},  { 224,   28,  14},  {0}},
  {epilogues,      {   4,   4,   4},  {  32,   16,  10},  {0}},
  {aliased,        {   2,   0,   1},  {  48,    3,   4},  {0}},
  {splits,         {   0,   3,   6},  {  24,   12,  24},  {0}},
  {many_tiles,     {   0,   2,   1},  {   0,    9,   3},  {0}},
  {many_products,  {   1,   1,   1},  {   8,    4,   7},  {0}},
  {deep,           {   3,   0,   1},  {  48,    3,   6},  {0}},
  {far,            {   7,   2,   0},  { 112,   14,   4},  {0}},
  {far_batch,      {   0,   0,   0},  {   7,    4,   3},  {0}},
  {contended,      {   0,   0,   0},  {   6,    0,   2},  {0, 2, 0}},
  {medium_cube,    {   1,   0,   0},  {  32,    0,   2},  {0}},
  {long_side,      {  12,   0,   0},  { 600,    6,   9},  {0}},
  {flat,           {   3,   0,   0},  {  96,    0,   3},  {0}},
  {slab,           {   0,   0,   0},  {   6,    0,   0},  {0, 0, 6}},
  {large_cube,     {   0,   0,   0},  {   0,    0,   0},  {8, 0, 2}},
  {full_occupancy, {   0,   0,   1},  {   0,    0,   4},  {0}},
  {past_grid,      {   0,   0,   0},  {   0,    0,   2},  {0}},
  {huge,           {   0,   0,   0},  {   0,    0,   0},  {0, 0, 4}},
  {0},
};
// clang-format on
