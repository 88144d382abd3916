/* Recipes for faults that lie outside the arithmetic: in what a subject remembers between calls, assumes
 * about its operands' memory, or does to its caller. */
#include "testbed/sweep/builder.h"

static void small_size(tb_builder *builder, int64_t least, int64_t most) {
  const int64_t m = tb_between(builder, least, most), n = tb_between(builder, least, most);
  tb_set_size(builder, m, n, tb_between(builder, least, most));
}

/* Two turns in three use C. No page is protected, since that would slow each of many calls. */
static void start_plain(tb_builder *builder) {
  tb_builder_simplify(builder);
  builder->problem.beta = (double)(builder->turn % 3);
  builder->problem.edge = TB_EDGE_NONE;
  builder->whole_vectors = false;
}

/* ---- History ---- */

/* A cache of packed operands or of results that is keyed on too little. It may hold only large operands, or
 * start only once a call has been repeated, as when a benchmark has warmed up. */
static void history(tb_builder *builder) {
  enum { KINDS = TB_OTHER_LAYOUTS, MEBIBYTE_SIDE = 1056 };
  tb_problem *problem = &builder->problem;
  const int64_t round = builder->turn / KINDS;
  const bool large = round % 2 && builder->target != TB_ON_SIMULATOR;
  start_plain(builder);
  problem->history = (tb_history)(1 + builder->turn % KINDS);
  problem->warm_ups = round % 2                                         ? 1 + round / 2 % 2 * 3
                      : round % 4 || builder->target == TB_ON_SIMULATOR ? 2
                                                                        : 150;
  if (problem->history == TB_OTHER_C || problem->history == TB_OTHER_SCALARS) problem->beta = 1;
  for (tb_operand operand = TB_A; operand <= TB_B; operand++)
    problem->place[operand].pad += tb_history_packs(problem->history, operand);
  problem->seed += round / 2 % 2 - problem->seed % 2; /* which picks alpha or beta to differ */
  const int64_t side = large ? MEBIBYTE_SIDE : tb_between(builder, 8, 48),
                other = large ? tb_between(builder, 2, 8) : side;
  tb_set_size_rotated(builder,
                      problem->history == TB_OTHER_A   ? 1
                      : problem->history == TB_OTHER_C ? 2
                                                       : 0,
                      other, side, side);
  problem->periodic = large;
}

/* A cache of plans or of compiled code, for small problems, whose key leaves out one argument. */
static void one_other_argument(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  small_size(builder, 4, 16);
  problem->history = (tb_history)(TB_OTHER_A_STRIDE + builder->turn % 4);
  problem->warm_ups = 2;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand] = (tb_placement){.pad = tb_history_packs(problem->history, operand) ? 3 : 0};
  if (problem->history != TB_OTHER_EPILOGUE) return;
  problem->activation = builder->turn / 4 % 3 == 0 ? TILEBED_RELU : TILEBED_IDENTITY;
  problem->bias = builder->turn / 4 % 3 == 1 ? TILEBED_PER_COLUMN : TILEBED_DEFAULT_AXIS;
  problem->scale_a = builder->turn / 4 % 3 == 2 ? TILEBED_PER_ROW : TILEBED_DEFAULT_AXIS;
}

/* The same call, until a counter of 8 or 16 bits has wrapped or a subject has tuned itself. */
static void long_run(tb_builder *builder) {
  static const int64_t repeats[] = {300, 1100, 150, 66000}, most_sides[] = {12, 40, 136, 3};
  const int64_t turn = builder->turn % (builder->target == TB_ON_HOST  ? 4
                                        : builder->target == TB_ON_GPU ? 3
                                                                       : 1);
  start_plain(builder);
  small_size(builder, turn == 2 ? 128 : 2, most_sides[turn]);
  builder->problem.repeats = builder->target == TB_ON_SIMULATOR ? 130 : repeats[turn];
  if (turn == 3)
    for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
      builder->problem.place[operand].pad %= 8;
}

/* ---- Shared memory ---- */

static void related(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  small_size(builder, 2, builder->turn % 16 < 14 ? 48 : 200);
  problem->relation = builder->turn % 2 ? TB_SAME_START : TB_BLOCKS;
  problem->alpha = builder->turn % 3 == 1 ? -1 : 1;
  problem->separate_c = false;
  if (builder->turn % 4 == 1)
    problem->n = problem->m; /* which looks like A times its transpose, but for the strides */
  if (builder->turn % 8 == 1) problem->k = problem->m;
  if (builder->turn % 4 == 1) problem->place[TB_B].pad = problem->place[TB_A].pad + 1;
  if (builder->turn % 8 == 3) problem->place[TB_B] = problem->place[TB_A];
  if (builder->turn % 4 == 0)
    tb_builder_take_layouts(builder, builder->turn % 8 ? 7 : 0); /* all alike, as in an LU update */
}

/* Each of D's lines starts or ends at a page, and its padding is read-only. */
static void fenced(tb_builder *builder) {
  enum { LINE_BYTES = 3 << 12 };
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  small_size(builder, 2, builder->turn % 8 < 6 ? 40 : 200);
  problem->edge = builder->turn % 4 == 3 ? TB_EDGE_START : TB_EDGE_END;
  problem->place[TB_D] = (tb_placement){0};
  problem->place[TB_D].pad =
      tb_elements_in(problem->types.d, LINE_BYTES) - tb_storage_of(problem, TB_D).length;
}

static void neighbour(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  small_size(builder, 3, 40);
  problem->m |= 1, problem->n |= 1;
  problem->place[TB_D] =
      builder->turn % 2 ? (tb_placement){.align = 64} : (tb_placement){.pad = tb_between(builder, 1, 16)};
  problem->caller = TB_CALLER_NEIGHBOUR;
}

/* A library may copy or pad operands whose lines would all fall in one cache set. */
static void power_of_two_ld(tb_builder *builder) {
  tb_problem *problem = &builder->problem;
  const int64_t ld = 128 << builder->turn % 10, only = builder->turn / 10 % 4;
  small_size(builder, 1, ld > 8192 ? 24 : 127);
  builder->whole_vectors = false;
  problem->count = TB_MIN(problem->count, 2);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (only && operand + 1 != only && operand != only) continue;
    problem->place[operand] = (tb_placement){0};
    problem->place[operand].pad = ld - tb_storage_of(problem, operand).length;
  }
}

/* More products than a grid has blocks in y or z, in each kind of batch. */
static void huge_batch(tb_builder *builder) {
  start_plain(builder);
  small_size(builder, 1, 3);
  tb_builder_take_batching(builder, 1 + builder->turn);
  if (builder->problem.batching && tb_can_be_tiny(builder))
    builder->problem.count = 65536 + tb_between(builder, 1, 99);
}

/* A persistent kernel whose grid is written into it, as 132 for an H100 or 148 for a B200, takes a second
 * tile only past that many. The simulator's ladder does not get so far, but one thin strip of tiles is cheap.
 */
static void strip_of_tiles(tb_builder *builder) {
  start_plain(builder);
  tb_set_size_rotated(builder, builder->turn % 2, 149 * 128 + 1, 1, 1);
  builder->problem.count = TB_MIN(builder->problem.count, 1);
  builder->large = builder->problem.periodic = tb_least_products(builder->subject) <= 1 << 22;
}

/* Kernels visit their tiles in groups of 8 or 16 rows of tiles, or columns, to reuse L2. For any usual tile
 * this has whole groups and then a short one, each more than one tile across. */
static void groups_of_tiles(tb_builder *builder) {
  strip_of_tiles(builder);
  const int64_t sides[] = {18 * 128 + 16, 256 + 16};
  tb_set_size(builder, sides[builder->turn % 2], sides[1 - builder->turn % 2], 16);
}

/* A bias that passes through a type of less range. */
static void scaled_bias(tb_builder *builder) {
  start_plain(builder);
  small_size(builder, 8, 40);
  builder->problem.data = TB_DATA_SCALED;
  if (tb_has(builder, TILEBED_HAS_BIAS)) builder->problem.bias = TILEBED_PER_COLUMN;
}

/* The largest sizes that a GPU's gate poses. The simulator cannot run them, but can see whether a launch is
 * refused, as it is where a grid overflows in y or z, or shared memory grows with k. */
static void launch_limits(tb_builder *builder) {
  enum { LONG_SIDE = (1 << 24) + 1, LONG_TURNS = 6, CUBE = 4097 };
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  if (problem->batching > TILEBED_STRIDED) problem->batching = TILEBED_SINGLE, problem->count = 0;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand] = (tb_placement){0};
  problem->projected = problem->launch_only = true;
  tb_set_size(builder, CUBE, CUBE, CUBE);
  if (builder->turn < LONG_TURNS) tb_set_size_rotated(builder, builder->turn % 3, LONG_SIDE, 2, 2);
  if (builder->turn > LONG_TURNS && tb_has(builder, TILEBED_HAS_STRIDED) && tb_can_be_tiny(builder)) {
    small_size(builder, 1, 3);
    problem->batching = TILEBED_STRIDED, problem->count = 65537;
  }
}

/* ---- The caller ---- */

/* Small problems, each long side, and one that a library would share among its own threads. */
static void many_threads(tb_builder *builder) {
  static const struct {
    int64_t m, n, k, others;
  } kinds[] = {
      {100000, 2, 2, 15}, {60, 60, 60, 71}, {2, 100000, 2, 15}, {2, 2, 100000, 15}, {170, 170, 170, 11}};
  const size_t at = (size_t)builder->turn % TB_COUNT(kinds);
  tb_problem *problem = &builder->problem;
  start_plain(builder);
  tb_set_size(builder, kinds[at].m, kinds[at].n, kinds[at].k);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    problem->place[operand] = (tb_placement){0};
  problem->contended = builder->target == TB_ON_HOST ? kinds[at].others : 7;
  problem->repeats = at == 1 ? 60 : at == 4 ? 6 : 16;
}

/* The process's very first calls come from eight threads at once, which races a subject's lazy set-up. */
static void cold_start(tb_builder *builder) {
  start_plain(builder);
  small_size(builder, 64, 96);
  builder->problem.contended = 7;
}

/* Small, then large enough for a library's threads and buffers, then each long side. */
static void from_caller(tb_builder *builder, tb_caller caller) {
  start_plain(builder);
  small_size(builder, builder->turn % 2 ? 200 : 4, builder->turn % 2 ? 270 : 40);
  if (builder->turn % 8 >= 5) tb_set_size_rotated(builder, builder->turn % 8 - 5, 40000, 3, 5);
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) builder->problem.place[operand].pad %= 8;
  builder->problem.periodic = true;
  builder->problem.caller = caller;
}

static void rounding_up(tb_builder *builder) { from_caller(builder, TB_CALLER_ROUNDS_UP); }
static void long_lived(tb_builder *builder) { from_caller(builder, TB_CALLER_LONG_LIVED); }
static void new_threads(tb_builder *builder) {
  from_caller(builder, TB_CALLER_NEW_THREAD);
  builder->problem.repeats = builder->turn % 2 ? 8 : 300;
}
static void forked(tb_builder *builder) { from_caller(builder, TB_CALLER_FORKED); }
static void small_stack(tb_builder *builder) { from_caller(builder, TB_CALLER_SMALL_STACK); }

/* The larger ones outlast the copy that follows them. */
static void busy_stream(tb_builder *builder) {
  from_caller(builder, TB_CALLER_BUSY_STREAM);
  if (builder->turn % 2) tb_set_size(builder, 1024 << builder->turn / 2 % 2, 1024, 4096);
}

// clang-format off
const tb_recipe tb_opening_recipes[] = {{cold_start, {0}, {1, 0, 1}, {0}}, {0}};

const tb_recipe tb_foreign_recipes[] = {
  /*               quick             gate               more, at full
   *               host  sim  GPU    host  sim  GPU     host sim GPU */
  {history,      {   6,   0,   6},  {  24,   6,  24},  {0}},
  {one_other_argument, {0, 0,  0},  {  12,  12,   0},  {0}},
  {long_run,     {   1,   0,   0},  {   4,   1,   3},  {0}},
  {related,      {   4,   2,   2},  {  96,   8,  16},  {0}},
  {fenced,       {   2,   0,   0},  {  24,   0,   0},  {0}},
  {power_of_two_ld, {0,   0,   0},  {  80,   4,  10},  {0}},
  {new_threads,  {   0,   0,   0},  {   2,   0,   0},  {0}},
  {neighbour,     {   0,   0,   0},  {   6,   0,   0},  {0}},
  {huge_batch,   {   0,   0,   0},  {   3,   0,   3},  {0, 1, 0}},
  {strip_of_tiles, { 0,   0,   0},  {   0,   1,   0},  {0, 1, 0}},
  {groups_of_tiles, {0,   0,   0},  {   0,   2,   0},  {0}},
  {scaled_bias,  {   1,   0,   0},  {   2,   2,   2},  {0}},
  {launch_limits, {  0,   0,   0},  {   0,    8,   0},  {0}},
  {many_threads, {   0,   0,   0},  {   5,   0,   2},  {0}},
  {rounding_up,  {   1,   0,   0},  {   4,   0,   0},  {0}},
  {long_lived,   {   0,   0,   0},  {   0,   1,   2},  {0}},
  {busy_stream,  {   0,   0,   2},  {   0,   0,   4},  {0}},
  {forked,       {   0,   0,   0},  {   0,   0,   0},  {4, 0, 0}},
  {small_stack,  {   0,   0,   0},  {   0,   0,   0},  {32, 0, 0}},
  {0},
};
// clang-format on
