/* The ladder: problems of real sizes, for other people's subjects. They are periodic, so that the testbed's
 * own work grows with their elements and not with their products. A run climbs the ladder in order, as far as
 * its time allows. */
#include "testbed/sweep/covering.h"

typedef struct {
  /* Sets the sizes of the rung's problem number `turn`. `level` is the covering array's for the remainders.
   */
  void (*shape)(tb_builder *builder, int64_t size, int64_t turn, int64_t level);
  int64_t size;
  /* 13 or more take rows of the covering array. A rung with fewer, or with a new shape each time, takes the
   * scalars and data that show most, and goes on from the turn `first`. */
  int64_t problems, first;
} rung;

/* ---- Shapes ---- */

/* Levels 0 to 7 are each combination of odd and even, and the others are multiples of 4, 16 and 64. */
static void cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  (void)turn;
  int64_t sides[3];
  for (int i = 0; i < 3; i++) {
    const int64_t side = size + tb_between(builder, 0, TB_MIN(size / 16, 16));
    if (level < 8)
      sides[i] = tb_round_up(side, 4) + (level >> i & 1 ? 1 + 2 * tb_between(builder, 0, 1) : 2);
    else
      sides[i] = level == 12 && i > 0 ? sides[0] : tb_round_up(side, level < 10 ? 4 : level == 10 ? 16 : 64);
  }
  tb_set_size(builder, sides[0], sides[1], sides[2]);
}

static void odd_cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  (void)level;
  cube(builder, size, turn, 7);
}

/* Multiples of 64; in the first turn and in half of the others, exactly `size`. */
static void round_cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  const int64_t longer = turn > 0 && level % 2 ? level / 2 + 1 : 0;
  tb_set_size(builder, size + 64 * (longer & 1), size + 64 * (longer >> 1 & 1),
              size + 64 * (longer >> 2 & 1));
}

/* A simple loop is several times as slow on packed operands of this size, whose lines share a few cache sets.
 */
static void padded_cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  round_cube(builder, size, turn, level);
  builder->power_of_two_ld = false;
  builder->problem.relation = TB_UNRELATED;
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++)
    builder->problem.place[operand] = (tb_placement){.pad = 16};
}

/* The other sizes that people time and special-case. */
static void popular_cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  static const int64_t sides[] = {100, 200, 300, 384, 500, 768, 1000, 1536, 2000};
  (void)size, (void)level;
  tb_set_size(builder, sides[turn], sides[turn], sides[turn]);
}

/* Ways to share 2^size products among the sides, so that any two thresholds that fit in them are passed
 * together. */
static void skinny(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  static const int exponents[][2] = {{4, 4}, {6, 6}, {7, 7}, {10, 10}, {11, 11}, {9, 4}, {4, 9}};
  const int *pair = exponents[turn / 3 % (int64_t)TB_COUNT(exponents)];
  tb_set_size_rotated(builder, turn % 3, (INT64_C(1) << (size - pair[0] - pair[1])) + 1 + level % 4,
                      (1 << pair[0]) + 1 + level % 2, (1 << pair[1]) + 1 + level / 2 % 2);
}

/* What a benchmark does: one round problem, over and over.  Then A or B changes. */
static void timed_cube(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  round_cube(builder, size, 0, level);
  builder->problem.data = TB_DATA_INTEGERS;
  builder->problem.warm_ups = size > 256 ? 6 : 12;
  builder->problem.history = turn % 2 ? TB_OTHER_A : TB_OTHER_B;
}

/* A few tokens through a layer whose weights are n x k. Column-major code has the tokens along n. */
static void layer(tb_builder *builder, int64_t tokens, int64_t n, int64_t k, bool column_major) {
  tb_set_size(builder, column_major ? n : tokens, column_major ? tokens : n, k);
}

static void square_layer(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  static const int64_t tokens[] = {4, 1, 1, 1, 8, 2, 16, 3, 32, 7, 64, 16, 128};
  (void)level;
  layer(builder, tokens[turn % TB_LEVELS], size, size, turn % 4 == 3);
}

/* The layers of BERT, GPT-2, T5 and ViT. */
static void small_model(tb_builder *builder, int64_t most_tokens, int64_t turn, int64_t level) {
  static const int64_t layers[TB_LEVELS][2] = {
      {768, 768},   {3072, 768},  {768, 3072}, {2304, 768}, {1024, 1024}, {4096, 1024}, {1024, 4096},
      {3072, 1024}, {2048, 2048}, {2048, 512}, {512, 2048}, {1280, 1280}, {1000, 2048}};
  layer(builder, TB_MAX(most_tokens >> level % 4, 1), layers[turn % TB_LEVELS][0],
        layers[turn % TB_LEVELS][1], turn / TB_LEVELS % 2);
}

/* The layers of Llama, Mistral, Qwen and DeepSeek, and two vocabularies. */
static void large_model(tb_builder *builder, int64_t most_tokens, int64_t turn, int64_t level) {
  static const int64_t layers[TB_LEVELS][2] = {
      {11008, 4096}, {4096, 11008}, {14336, 4096}, {4096, 14336}, {12288, 4096}, {6144, 4096}, {5120, 5120},
      {7168, 2048},  {2048, 7168},  {3584, 3584},  {8192, 8192},  {50257, 768},  {30522, 768}};
  layer(builder, TB_MAX(most_tokens >> level % 6, 1), layers[turn % TB_LEVELS][0],
        layers[turn % TB_LEVELS][1], turn / TB_LEVELS % 2);
}

/* Each side in turn. Past 2^24 a float no longer counts them. */
static void long_side(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  const int64_t second = turn < 3 ? 2 : 1 + level % 3, third = turn < 3 ? 2 : 1 + level / 3 % 2;
  tb_set_size_rotated(builder, turn % 3, size + tb_between(builder, 33, 499) * 2 + 1, second, third);
  if (turn < 6)
    builder->problem.data = turn % 3 == 2 ? TB_DATA_INTEGERS : TB_DATA_RAMP; /* a tiny operand has no zeros */
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) builder->problem.place[operand].align = 0;
  builder->whole_vectors = false;
}

/* An update of low rank: D is large, and k is not. */
static void flat(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  const int64_t extra = turn % 2 ? 0 : 1 + 2 * level;
  tb_set_size(builder, size + extra, size + 3 * extra, turn < 2 ? 3 + turn : INT64_C(1) << level % 7);
  if (turn == 0) builder->problem.data = TB_DATA_INTEGERS; /* an exact D is judged several times as fast */
}

/* With alpha = 0, a large call only scales C. */
static void scaling(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  odd_cube(builder, size, turn, level);
  if (builder->subject->declared.limits & (TILEBED_ONLY_ALPHA_ONE | TILEBED_ONLY_NONZERO_ALPHA))
    builder->problem.k = 1;
  builder->problem.alpha = 0;
}

/* The call is repeated once B, or A, has changed in place. */
static void edited_layer(tb_builder *builder, int64_t size, int64_t turn, int64_t level) {
  (void)level;
  layer(builder, 1, size, size, turn % 2);
  builder->problem.data = TB_DATA_INTEGERS;
  builder->problem.warm_ups = 1;
  builder->problem.history = turn % 2 ? TB_OTHER_A : TB_OTHER_B;
}

/* ---- The rungs ---- */

// clang-format off
static const rung rungs[] = {
  /* Required: a naive loop on the host takes about ten seconds over these. The first few climb fast, for a
   * simulator that gets no further. */
  {odd_cube, 162, 2, 0},      {round_cube, 256, 2, 0},        {odd_cube, 257, 2, 0},
  {cube, 162, 195, 0},        /* m n k passes 2^22, with every pair of the covering array */
  {cube, 257, 13, 0},         /* 2^24 */
  {skinny, 25, 21, 0},        {popular_cube, 0, 5, 0},        {timed_cube, 256, 2, 0},
  {small_model, 4, 13, 0},    {scaling, 700, 2, 0},           {edited_layer, 2048, 2, 0},
  {round_cube, 512, 13, 0},   {cube, 646, 13, 0},             /* 2^27 and 2^28 */
  {square_layer, 4096, 4, 0}, {long_side, 1 << 23, 3, 0},     {flat, 4096, 2, 0},
  {padded_cube, 1024, 1, 0},   {odd_cube, 1291, 1, 0},         /* 2^31 */
  {cube, 4, 13, 0},           /* small ones again, in whatever state the large ones left */
  {0},
  /* The rest of `gate`. */
  {round_cube, 1024, 1, 0},   {popular_cube, 0, 2, 5},    {timed_cube, 512, 2, 0},
  {odd_cube, 1291, 1, 1},     {large_model, 2, 4, 0},         {round_cube, 2048, 2, 0},
  {round_cube, 1024, 13, 0},  {cube, 1291, 13, 0},            {square_layer, 4096, 13, 0},
  {long_side, 1 << 24, 3, 3}, {odd_cube, 2049, 2, 0},         {round_cube, 4096, 1, 0},
  {skinny, 30, 21, 0},        {popular_cube, 0, 2, 7},
  {odd_cube, 4097, 1, 0},     {small_model, 512, 26, 0},      {large_model, 32, 13, 0},
  {0},
  /* `full`. */
  {cube, 646, 195, 0},        {flat, 4096, 13, 0},            {long_side, 1 << 23, 13, 0},
  {round_cube, 2048, 13, 0},  {cube, 2049, 13, 0},            {large_model, 256, 26, 0},
  {round_cube, 8192, 1, 0},   {round_cube, 4096, 13, 0},      {cube, 4097, 13, 0},
  {odd_cube, 8193, 1, 0},     {flat, 16384, 2, 0},
  {0},
};
// clang-format on

int64_t tb_ladder_steps(tb_level level, bool only_required) {
  int64_t steps = 0;
  int sections = level == TB_QUICK ? 0 : only_required ? 1 : level == TB_GATE ? 2 : 3;
  for (const rung *at = rungs; sections > 0; sections -= !at++->shape) steps += at->problems;
  return steps;
}

/* Uniform data shows lost bits as well as lost terms, and integers show the smallest error. */
static void show_most(tb_builder *builder, int64_t turn) {
  static const double scalars[][2] = {{-2, 3}, {1, 0}, {1, 1}, {-1, 1}};
  tb_builder_simplify(builder);
  tb_problem *problem = &builder->problem;
  problem->alpha = scalars[turn % 4][0];
  problem->beta = scalars[turn % 4][1];
  if (turn % 4 == 0 && problem->types.accumulator == problem->types.d && !tb_sums_in_16_bits(problem->types))
    problem->data = TB_DATA_UNIFORM;
}

void tb_ladder_apply(tb_builder *builder, int64_t step) {
  const rung *at = rungs;
  for (; step >= at->problems; at++) step -= at->problems;
  const int64_t turn = at->first + step, each = at->problems == TB_ROWS ? TB_ROWS_EACH : TB_LEVELS;
  const int64_t a = turn % each, b = tb_b_without_conflict(builder->seed, at - rungs) + turn / each;
  tb_problem *problem = &builder->problem;
  tb_cover(builder, a, b);
  const bool each_shape_once = at->shape == small_model || at->shape == large_model || at->shape == skinny;
  if (at->problems < TB_LEVELS || each_shape_once) show_most(builder, turn);
  builder->whole_vectors = false;
  at->shape(builder, at->size, turn, tb_level_of(builder->seed, TB_FACTOR_REMAINDERS, a, b));

  /* The largest run once, but for one that shows sums in a varying order. A kernel that is fast only on
   * packed, round problems must meet some. */
  const bool cheap = (double)problem->m * (double)problem->n * (double)problem->k <
                     (builder->target == TB_ON_GPU ? 0x1p31 : 0x1p25);
  if (!cheap || problem->m + problem->n + problem->k > 1 << 12) {
    problem->count = TB_MIN(problem->count, 1);
    problem->primed = false;
    problem->repeats = at->shape == round_cube && at->size == 512 && problem->data == TB_DATA_UNIFORM;
  }
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (at->shape == round_cube && turn == 0)
      problem->place[operand] = (tb_placement){0}, problem->relation = TB_UNRELATED;
    problem->place[operand].pad %= 128;
  }
  problem->periodic = builder->large = true;
}
