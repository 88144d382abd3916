/* The recipes of a sweep. Each aims at one kind of fault. Their counts are set by what a trial costs: on the
 * host the subject's arithmetic, on the simulator its tiles, and on a GPU the host's checking. */
#include "testbed/sweep/draft.h"

#include <math.h>

static void set_size(tb_draft *draft, int64_t m, int64_t n, int64_t k) {
  draft->trial.m = m;
  draft->trial.n = n;
  draft->trial.k = k;
}

/* Gives `special` to m, n or k, as `which` is 0, 1 or 2, and the other two to the others. */
static void set_size_rotated(tb_draft *draft, int64_t which, int64_t special, int64_t second, int64_t third) {
  const int64_t sizes[] = {special, second, third};
  set_size(draft, sizes[(3 - which) % 3], sizes[(4 - which) % 3], sizes[(5 - which) % 3]);
}

/* `units` whole units, or one element less or more, or part of another unit. */
static int64_t near(tb_draft *draft, int64_t units, int64_t unit) {
  const int64_t extras[] = {-1, 0, 0, 1, tb_between(draft, 1, unit), tb_between(draft, 1, unit)};
  const int64_t size = units * unit + TB_PICK(draft, extras);
  return size > 0 ? size : tb_between(draft, 1, 3);
}

static int64_t within(tb_draft *draft, int64_t most) { return tb_random_magnitude(&draft->random, 1, most); }

/* Just enough k for every stage of the pipeline to be used again. */
static int64_t wrapping_k(tb_draft *draft) { return near(draft, draft->stages + 1, draft->tile.k); }

static void pack(tb_trial *trial) {
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) trial->place[operand] = (tb_placement){0};
}

static void run_once(tb_trial *trial) {
  trial->repeats = 0;
  trial->primed = false;
}

/* A costly trial runs once, on few products, and makes sure that its products count. */
static void be_frugal(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  run_once(trial);
  if (trial->alpha == 0) trial->alpha = 1;
  trial->count = TB_MIN(trial->count, draft->venue == TB_ON_GPU ? 2 : 1);
  if (trial->data == TB_DATA_ONES || trial->data == TB_DATA_SUBNORMAL) trial->data = TB_DATA_INTEGERS;
}

/* Nothing in the epilogue hides an error in the sums. */
static void sharpen(tb_trial *trial) {
  trial->alpha = 1;
  trial->beta = 0;
  trial->scale_a = trial->scale_b = trial->bias = TILEBED_DEFAULT_AXIS;
  trial->activation = TILEBED_IDENTITY;
}

/* ---- Small problems ---- */

static void tiny(tb_draft *draft) {
  const int64_t most = draft->turn % 2 ? 9 : 33;
  set_size(draft, tb_between(draft, 1, most), tb_between(draft, 1, most), tb_between(draft, 1, most));
}

static void small(tb_draft *draft) {
  set_size(draft, tb_between(draft, 1, 72), tb_between(draft, 1, 72), tb_between(draft, 1, 72));
}

/* Either side of a tile's edge, and of the pipeline's depth. */
static void edges(tb_draft *draft) {
  static const int64_t tiles[] = {0, 0, 1, 1, 1, 2};
  const int64_t stages = draft->stages, depths[] = {0, 1, stages - 1, stages, 0, 2, stages + 1, 2 * stages};
  const int64_t m = near(draft, TB_PICK(draft, tiles), draft->tile.m);
  const int64_t n = near(draft, TB_PICK(draft, tiles), draft->tile.n);
  set_size(draft, m, n, near(draft, depths[draft->turn % (int64_t)TB_COUNT(depths)], draft->tile.k));
}

/* Whole tiles and ragged ones, laid out as the fastest paths want. */
static void aligned(tb_draft *draft) {
  tb_draft_align(draft);
  draft->whole_vectors = true;
  if (draft->turn % 4 != 3) draft->trial.beta = 0;
  if (draft->trial.alpha == 0) draft->trial.alpha = 1;
  const tb_size tile = draft->tile;
  if (draft->turn % 2)
    set_size(draft, tile.m * tb_between(draft, 1, 2), tile.n,
             tile.k * tb_between(draft, 1, draft->stages + 1));
  else
    set_size(draft, tile.m + within(draft, tile.m), tile.n + within(draft, tile.n), near(draft, 1, tile.k));
}

/* The sizes that get a path of their own: multiples of every register block, often square and packed. */
static void round_sizes(tb_draft *draft) {
  static const int64_t sides[] = {2, 4, 8, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128};
  int64_t sizes[3];
  for (int i = 0; i < 3; i++) sizes[i] = i > 0 && tb_chance(draft, 40) ? sizes[i - 1] : TB_PICK(draft, sides);
  set_size(draft, sizes[0], sizes[1], sizes[2]);
  if (tb_chance(draft, 60)) pack(&draft->trial);
}

/* Nothing to multiply, or nowhere to put it. */
static void degenerate(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  set_size(draft, near(draft, draft->turn / 6 % 2, draft->tile.m), within(draft, draft->tile.n + 1),
           within(draft, 2 * draft->tile.k));
  switch (draft->turn % 6) {
  case 0:
  case 3: trial->k = 0; break;
  case 1:
  case 4:
    trial->alpha = 0;
    trial->device_scalars = draft->turn % 6 == 4; /* then only the kernel can know not to read A and B */
    break;
  default:
    *(trial->batching && tb_chance(draft, 30) ? &trial->count : draft->turn % 2 ? &trial->m : &trial->n) = 0;
  }
}

static void epilogues(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  tb_draft_vary_epilogue(draft);
  trial->activation = (tilebed_activation)((draft->turn + 1) % 4);
  trial->device_scalars = draft->turn % 3 == 1;
  if (draft->turn % 4 < 2) trial->bias = draft->turn % 2 ? TILEBED_PER_ROW : TILEBED_PER_COLUMN;
  if (draft->turn % 8 == 0) trial->data = TB_DATA_SPECIAL;
  const bool tall = tb_chance(draft, 50);
  set_size(draft, near(draft, tall, draft->tile.m), near(draft, !tall, draft->tile.n),
           within(draft, draft->tile.k));
}

/* Each kind of data in turn, the most telling first, with scalars that take nothing from its sharpness. */
static void numbers(tb_draft *draft) {
  static const tb_data kinds[] = {TB_DATA_CANCEL, TB_DATA_UNIFORM,   TB_DATA_WIDE_A,    TB_DATA_WIDE_B,
                                  TB_DATA_RAMP,   TB_DATA_POSITIVE,  TB_DATA_SPECIAL,   TB_DATA_SCALED,
                                  TB_DATA_SPARSE, TB_DATA_SUBNORMAL, TB_DATA_SUBNORMAL, TB_DATA_SUBNORMAL,
                                  TB_DATA_SPREAD, TB_DATA_ONES};
  tb_trial *trial = &draft->trial;
  trial->data = kinds[draft->turn % (int64_t)TB_COUNT(kinds)];
  trial->seed += draft->turn % 3 - trial->seed % 3 + 3;
  sharpen(trial);
  trial->beta = draft->turn / (int64_t)TB_COUNT(kinds) % 2 != 0;
  const int64_t k = trial->data == TB_DATA_POSITIVE ? tb_between(draft, 100, 400) : 1 + within(draft, 80);
  set_size(draft, tb_between(draft, 8, 40), tb_between(draft, 8, 40), k);
}

/* A times its own transpose, or A squared. */
static void aliased(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const int64_t side = within(draft, 70);
  set_size(draft, side, side, trial->a_layout == trial->b_layout ? side : within(draft, 70));
  draft->whole_vectors = false;
  trial->b_is_a = trial->batching != TILEBED_GROUPED;
  trial->data = draft->turn % 2 ? TB_DATA_UNIFORM : TB_DATA_INTEGERS;
}

/* ---- Shapes that reach other code ---- */

/* One size passes a power of two, up to 2^17 where that is cheap. */
static void long_side(tb_draft *draft) {
  const bool simulated = draft->venue == TB_ON_SIMULATOR;
  const int64_t which = draft->turn % 3,
                unit = (int64_t[]){draft->tile.m, draft->tile.n, draft->tile.k}[which];
  const int64_t length = simulated ? near(draft, tb_between(draft, 9, 18), unit)
                                   : near(draft, 1, INT64_C(1) << tb_between(draft, 7, 17));
  const int64_t most = TB_MIN((int64_t)sqrt(0x1p21 / (double)length), 40);
  if (simulated || length > 4096) be_frugal(draft);
  const int64_t second = within(draft, most);
  set_size_rotated(draft, which, length, second, within(draft, most));
}

/* Two sizes are large. */
static void flat(tb_draft *draft) {
  const int64_t most = draft->turn % 16 == 15 ? 11 : draft->turn % 4 == 3 ? 10 : 8;
  const int64_t first = near(draft, 1, INT64_C(1) << most),
                second = near(draft, 1, 64 << tb_between(draft, 0, most - 6));
  const bool swap = tb_chance(draft, 50);
  be_frugal(draft);
  set_size_rotated(draft, draft->turn % 3, within(draft, most > 8 ? 3 : 18), swap ? second : first,
                   swap ? first : second);
}

/* Second blocks along all three sizes of a library that blocks for its caches, at a fraction of a cube's
 * cost. */
static void slab(tb_draft *draft) {
  const bool square = draft->turn % 2;
  const int64_t first = (square ? 1024 : 4096) + tb_between(draft, 1, 40);
  const int64_t second = (square ? 1024 : 384) + tb_between(draft, 1, 40);
  be_frugal(draft);
  draft->trial.data = TB_DATA_INTEGERS;
  draft->trial.alpha = square ? -2 : 3;
  draft->trial.beta = square ? 0 : -2;
  set_size_rotated(draft, draft->turn % 3, tb_between(draft, square ? 33 : 17, square ? 36 : 20), first,
                   second);
}

/* All three sizes are large, as they must be before a library blocks for its caches or starts threads. */
static void cube(tb_draft *draft, int64_t side) {
  int64_t sizes[3];
  for (int i = 0; i < 3; i++) sizes[i] = side + (draft->turn % 4 == 3 ? 0 : tb_between(draft, 1, side / 8));
  be_frugal(draft);
  set_size(draft, sizes[0], sizes[1], sizes[2]);
  if (draft->turn % 4 == 3) tb_draft_align(draft);
}

static void medium_cube(tb_draft *draft) {
  cube(draft, draft->turn % 5 == 4 ? 256 : 128);
  if (draft->turn % 3 != 1) return;
  draft->trial.data = TB_DATA_UNIFORM;
  draft->trial.repeats = 1;
}

/* Too dear for many tries, so each uses beta, and data that shows lost bits as well as lost terms. */
static void large_cube(tb_draft *draft) {
  cube(draft, draft->turn < 8 ? 512 : 1024);
  draft->trial.data = draft->turn % 2 ? TB_DATA_UNIFORM : TB_DATA_RAMP;
  draft->trial.alpha = draft->turn % 2 ? -1.5 : 1;
  draft->trial.beta = draft->turn % 2 ? 0 : -2;
  draft->trial.repeats = draft->turn % 2;
}

/* More tiles than blocks, so that persistent blocks go round their pipelines again from any stage. */
static void many_tiles(tb_draft *draft) {
  const bool simulated = draft->venue == TB_ON_SIMULATOR;
  if (draft->turn % 3 != 2) tb_draft_align(draft);
  be_frugal(draft);
  const int64_t k = draft->turn % 2 ? wrapping_k(draft) : near(draft, 0, 2 * draft->tile.k);
  const int64_t tiles = simulated ? tb_between(draft, 9, 12) : tb_between(draft, 270, 400);
  const int64_t side = tb_between(draft, 2, 4);
  if (simulated && draft->turn % 2 == 0)
    set_size(draft, near(draft, side, draft->tile.m), near(draft, tiles / side - 1, draft->tile.n), k);
  else if (tb_chance(draft, 50))
    set_size(draft, near(draft, tiles, draft->tile.m), within(draft, 8), simulated ? k : TB_MIN(k, 72));
  else
    set_size(draft, within(draft, 8), near(draft, tiles, draft->tile.n), simulated ? k : TB_MIN(k, 72));
}

/* Partial sums must keep the accumulator's bits, and be added in one order every time. */
static void splits(tb_draft *draft) {
  static const int64_t slices[] = {2, 9, 0, 3, 4, 0, 8, 12, 0, 5, 1, 7};
  static const tb_data kinds[] = {TB_DATA_CANCEL, TB_DATA_INTEGERS, TB_DATA_INTEGERS, TB_DATA_UNIFORM};
  tb_trial *trial = &draft->trial;
  const bool simulated = draft->venue == TB_ON_SIMULATOR;
  if (simulated) be_frugal(draft);
  trial->split_k = slices[draft->turn % (int64_t)TB_COUNT(slices)];
  trial->stream_k = trial->split_k == 0;
  trial->data = kinds[draft->turn % (int64_t)TB_COUNT(kinds)];
  trial->repeats = trial->data == TB_DATA_UNIFORM ? (simulated ? 1 : 3) : 0;
  const int64_t k_tiles = TB_MAX(trial->split_k, 4) + tb_between(draft, 0, simulated ? 3 : 40);
  const int64_t m =
      near(draft, trial->stream_k ? tb_between(draft, 1, 4) : tb_between(draft, 0, 1), draft->tile.m);
  set_size(draft, m, near(draft, !simulated && tb_chance(draft, 30), draft->tile.n),
           near(draft, k_tiles, draft->tile.k));
}

/* Errors that grow with k: a narrow accumulator, or biased rounding. */
static void deep(tb_draft *draft) {
  static const tb_data kinds[] = {TB_DATA_POSITIVE, TB_DATA_RAMP, TB_DATA_UNIFORM};
  be_frugal(draft);
  if (draft->turn < 3) sharpen(&draft->trial);
  draft->trial.data = kinds[draft->turn % 3];
  draft->trial.split_k = draft->turn % 2 ? 0 : 1;
  draft->trial.repeats = draft->turn % 3 == 2;
  const int64_t k = 1024 << (draft->turn == 0                  ? 1
                             : draft->venue == TB_ON_SIMULATOR ? 0
                                                               : tb_between(draft, 0, 4));
  const int64_t m = tb_between(draft, 6, 9);
  set_size(draft, m, tb_between(draft, 6, 9), near(draft, 1, k));
}

static void many_products(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  const tilebed_subject *declared = &draft->subject->declared;
  const bool can_be_tiny =
      TB_MAX(declared->m_multiple, TB_MAX(declared->n_multiple, declared->k_multiple)) <= 16;
  const bool past_grid = draft->venue != TB_ON_SIMULATOR && draft->turn % 8 == 7 && can_be_tiny;
  const int64_t most = past_grid ? 3 : 20, m = within(draft, most), n = within(draft, most);
  set_size(draft, m, n, within(draft, past_grid ? 3 : 2 * draft->tile.k));
  run_once(trial);
  if (!trial->batching && tb_has(draft, TILEBED_HAS_STRIDED)) trial->batching = TILEBED_STRIDED;
  if (!trial->batching) return;
  trial->count = draft->venue == TB_ON_SIMULATOR ? tb_between(draft, 5, 12) : tb_between(draft, 5, 700);
  if (past_grid) trial->count = 65537;
}

/* One operand reaches past 2^32 elements, by its leading dimension or its batch stride. The lines on the way
 * pass 2^31, and both limits in bytes. A GPU maps 2 MiB for each line, so it gets few. */
static void far(tb_draft *draft) {
  static const tb_operand operands[] = {TB_D, TB_A, TB_B, TB_C, TB_A, TB_B, TB_D};
  const int64_t reach = (INT64_C(1) << 32) + tb_between(draft, 0, 1 << 20);
  const tb_operand operand = operands[draft->turn % (int64_t)TB_COUNT(operands)];
  tb_trial *trial = &draft->trial;
  be_frugal(draft);
  trial->data = TB_DATA_INTEGERS;
  trial->separate_c |= operand == TB_C && tb_has(draft, TILEBED_HAS_SEPARATE_C);
  if (operand == TB_C) trial->beta = -1;
  draft->whole_vectors = false;

  const bool row_major = (tb_storage_of(trial, operand).layout == TILEBED_ROW_MAJOR) != trial->interleaved;
  const int64_t which = row_major ? (operand == TB_B ? 2 : 0) : (operand == TB_A ? 2 : 1);
  const int64_t unit = (int64_t[]){draft->tile.m, draft->tile.n, draft->tile.k}[which];
  const bool few =
      draft->turn % 2 || trial->interleaved || (draft->venue == TB_ON_GPU && draft->level != TB_FULL);
  const tilebed_subject *declared = &draft->subject->declared;
  const int64_t least = declared->max_size > reach ? 2 : 4;
  const int64_t multiple =
      (int64_t[]){declared->m_multiple, declared->n_multiple, declared->k_multiple}[which];
  const int64_t wanted = few ? tb_between(draft, least, 5) : unit + tb_between(draft, 1, 9);
  const int64_t lines = trial->interleaved ? wanted : tb_round_up(wanted, multiple);
  const int64_t second = tb_between(draft, 1, 24);
  set_size_rotated(draft, which, trial->interleaved ? lines * TB_INTERLEAVE : lines, second,
                   tb_between(draft, 1, 24));

  tb_placement *place = &trial->place[tb_owner_of(trial, operand)];
  const bool by_batch = trial->batching && trial->batching != TILEBED_GROUPED && draft->turn % 3 != 0;
  place->spacing = TB_APART;
  if (trial->batching) trial->count = by_batch ? tb_between(draft, 2, 3) : 1;
  const int64_t step = tb_round_up(reach / (by_batch ? trial->count - 1 : lines - 1), 128);
  *(by_batch ? &place->gap : &place->pad) += step;
}

static void far_batch(tb_draft *draft) {
  if (!draft->trial.batching && tb_has(draft, TILEBED_HAS_STRIDED)) draft->trial.batching = TILEBED_STRIDED;
  draft->turn += 1 + draft->turn / 2;
  far(draft);
}

static void contended(tb_draft *draft) {
  tb_trial *trial = &draft->trial;
  be_frugal(draft);
  const int64_t m = tb_between(draft, 30, 90), n = tb_between(draft, 30, 90);
  set_size(draft, m, n, draft->venue == TB_ON_GPU ? 1024 : tb_between(draft, 30, 90));
  sharpen(trial);
  trial->data = TB_DATA_INTEGERS;
  trial->split_k = draft->turn % 2 ? 16 : 0;
  trial->workspace = trial->graph = false;
  trial->contended = true;
  trial->repeats = 30;
}

/* ---- Problems that only a GPU can check ---- */

/* Pointer arrays and groups are not projected; they fill the GPU with many products of a tile each. */
static void project(tb_draft *draft, int64_t m, int64_t n, int64_t k, int64_t repeats) {
  tb_trial *trial = &draft->trial;
  if (draft->turn % 3 != 2) tb_draft_align(draft);
  be_frugal(draft);
  trial->data = TB_DATA_INTEGERS;
  trial->alpha = 1;
  trial->beta = draft->turn % 3 == 1;
  trial->repeats = repeats;
  trial->projected = trial->batching <= TILEBED_STRIDED;
  if (trial->projected) {
    set_size(draft, m, n, k);
    trial->count = TB_MIN(trial->count, 1);
  } else {
    set_size(draft, TB_MIN(draft->tile.m, 64), TB_MIN(draft->tile.n, 64), TB_MIN(wrapping_k(draft), 96));
    trial->count = 300;
    trial->repeats = TB_MIN(repeats, 20);
  }
}

static void full_occupancy(tb_draft *draft) {
  const int64_t m = tb_between(draft, 3000, 4200), n = tb_between(draft, 3000, 4200);
  project(draft, m, n, wrapping_k(draft), draft->level == TB_FULL ? 50 : 2);
  draft->trial.stream_k = draft->turn % 4 == 3;
}

/* More tiles along m or n than a grid has blocks in y or z. */
static void past_grid(tb_draft *draft) {
  const bool wide = draft->turn % 2 == 0;
  const int64_t length = 65536 * TB_MIN(wide ? draft->tile.n : draft->tile.m, 256) + 1;
  project(draft, wide ? 2 : length, wide ? length : 2, 2, 0);
  draft->whole_vectors = false;
  pack(&draft->trial);
}

/* Dense operands of more than 2^31 elements, and a cube that takes seconds. */
static void huge(tb_draft *draft) {
  static const tb_size sizes[] = {
      {175000, 512, 12288}, {512, 175000, 12288}, {47000, 47000, 256}, {28160, 28160, 28160}};
  const tb_size size = sizes[draft->turn % 4];
  const int64_t divisor = draft->subject->declared.limits & TILEBED_ONLY_SMALL_OFFSETS ? 10 : 1;
  project(draft, size.m / divisor, size.n / divisor, size.k, 0);
}

// clang-format off
const tb_recipe tb_recipes[] = {
  /*                 quick             gate                more, at full
   *                 host  sim  GPU    host   sim  GPU     host sim GPU */
  {tiny,           { 120,   2,   6},  {6000,   60,  52},  {0}},
  {edges,          {  16,   6,  16},  { 240,   72,  72},  {0}},
  {aligned,        {   4,   2,   4},  {  64,   16,  20},  {0}},
  {small,          {  40,   0,   0},  {1200,   12,  12},  {0}},
  {round_sizes,    {   8,   0,   0},  { 480,    6,   6},  {0}},
  {degenerate,     {  24,   3,   6},  { 288,   24,  24},  {0}},
  {numbers,        {  28,   6,  14},  { 224,   42,  42},  {0}},
  {epilogues,      {   4,   3,   4},  {  32,   24,  24},  {0}},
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
  {large_cube,     {   0,   0,   0},  {   2,    0,   0},  {4, 0, 2}},
  {full_occupancy, {   0,   0,   1},  {   0,    0,   4},  {0}},
  {past_grid,      {   0,   0,   0},  {   0,    0,   2},  {0}},
  {huge,           {   0,   0,   0},  {   0,    0,   0},  {0, 0, 4}},
  {0},
};
// clang-format on
