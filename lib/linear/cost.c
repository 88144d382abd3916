/* How long a plan of tilebed_linear takes. The busiest block's pipeline and the memory bus each set a limit,
 * and the launch and the reduction of a split come on top. The constants are a fit to an H100's timings of
 * every plan for some 130 problems; other GPUs are taken to be like it but for their number of
 * multiprocessors and their memory. */
#include "base/arithmetic.h"
#include "linear/plan.h"

#include <math.h>

/* Times are in microseconds. A block is 64 rows of the instruction's operand A. */
static const struct {
  double launch, overlapped_launch; /* the second where the next launch's blocks fit beside this one's */
  double column;                    /* the tensor cores' time for a column of a block, 32 bytes deep */
  double mma_column;                /* the same for mma.sync */
  double least_columns;             /* that wgmma takes the time of where A is in shared memory */
  double dequantization;            /* of a block of packed weights, for a stage */
  double plain_dequantization;
  double promotion,
      scaled_promotion; /* of a column of a block; the second where columns have their own scales */
  double contention;    /* the share of the lesser of those two kinds of work that is not hidden */
  double serial,
      latency; /* a consumer's own work for a stage takes this many times as long, and this much more */
  double stage;
  double l2_byte,
      memory_latency;  /* for each byte of a stage; and the time that all the stages have to cover */
  double memory_rate;  /* as a share of the peak */
  double sharpness;    /* of the bend from one limit to the other */
  double tile, output; /* the epilogue's time for each tile, and for each of its outputs */
  double cluster_split, cluster_sum, shared_split, shared_sum, each_split, second_part;
  double skew;      /* slows the shared tiles where neighbours are at different k, and so share less in L2 */
  double imbalance; /* among the experts' tiles, in waves */
} MODEL = {.launch = 2.74,
           .overlapped_launch = 1.83,
           .column = 0.00025,
           .mma_column = 0.000494,
           .least_columns = 55.7,
           .dequantization = 0.1,
           .plain_dequantization = 0.301,
           .promotion = 0.0004,
           .scaled_promotion = 0.0008,
           .contention = 0.413,
           .serial = 1.15,
           .latency = 0.05,
           .stage = 0.0185,
           .l2_byte = 9.6e-06,
           .memory_latency = 2.27,
           .memory_rate = 0.879,
           .sharpness = 4.46,
           .tile = 0.419,
           .output = 4.31e-05,
           .cluster_split = 0.637,
           .cluster_sum = 0.000181,
           .shared_split = 1.32,
           .shared_sum = 0.000207,
           .each_split = 0.0622,
           .second_part = 1.79,
           .skew = 1.15,
           .imbalance = 0.5};

static double soft_max(double x, double y) {
  return pow(pow(x, MODEL.sharpness) + pow(y, MODEL.sharpness), 1 / MODEL.sharpness);
}

/* `tokens` is the number that a tile has on average. */
static double stage_us(const tb_linear_traits *t, const tb_linear_plan *plan, double tokens) {
  const tb_linear_geometry *g = &plan->geometry;
  const tb_linear_tile *tile = &plan->tile;
  const bool is_wgmma = tile->kind == TB_WGMMA, dequantizes = tb_linear_dequantizes(t);
  const bool narrows = is_wgmma && t->has_experts && !dequantizes && !tb_linear_is_fp8(t);
  const double width = g->tokens_on_m ? tile->rows : narrows ? fmin(tokens + 8, tile->tokens) : tile->tokens;
  const double steps = g->k * tb_type_bytes(t->x) / 32.0;
  const double tensor = steps * (is_wgmma ? MODEL.column * fmax(width, dequantizes ? 0 : MODEL.least_columns)
                                          : MODEL.mma_column * width);
  const double by_column = g->tokens_on_m && !t->w_scales_by_row ? MODEL.promotion : MODEL.scaled_promotion;
  const double arithmetic = dequantizes ? t->packed ? MODEL.dequantization : MODEL.plain_dequantization
                            : tb_linear_is_fp8(t) ? by_column * width
                                                  : 0;
  const double together =
      g->consumers * g->blocks_m * (fmax(tensor, arithmetic) + MODEL.contention * fmin(tensor, arithmetic));
  const double alone = g->blocks_m * MODEL.serial * (tensor + arithmetic) + MODEL.latency;
  const double loading =
      fmax(MODEL.l2_byte * (g->w_bytes + (double)g->x_bytes / tile->peers), MODEL.memory_latency / g->stages);
  return soft_max(fmax(together, alone), loading) + MODEL.stage;
}

/* Experts get more or fewer rows than is typical: a quarter either way, and more by chance where they are
 * few. */
static double expected_token_tiles(const tb_linear_key *key, int tokens) {
  enum { SAMPLES = 8 };
  if (!key->experts) return (double)tb_divide_up(key->m, tokens);
  const double typical = key->typical_rows, spread = typical / 2 + 2 * sqrt(typical);
  double tiles = 0;
  for (int i = 0; i < SAMPLES; i++) {
    const double rows =
        fmin(typical + spread * ((i + 0.5) / SAMPLES - 0.5), key->capacity ? key->capacity : key->m);
    tiles += ceil(fmax(rows, 1) / tokens) / SAMPLES;
  }
  return tiles * TB_MIN(key->experts, key->m);
}

double tb_linear_estimate_us(const tb_linear_key *key, const tb_linear_plan *plan,
                             const tb_device_info *device) {
  const tb_linear_traits *t = &key->traits;
  const tb_linear_tile *tile = &plan->tile;
  const double matrices = key->experts ? TB_MIN(key->experts, key->m) : 1,
               rows = matrices * key->typical_rows;
  const double token_tiles = expected_token_tiles(key, tile->tokens),
               tokens = fmin(rows / token_tiles, tile->tokens);
  const double waves = token_tiles * plan->feature_tiles / plan->workers, whole = floor(waves);
  const double left = (waves - whole) * plan->workers, sums = tokens * tile->rows;

  /* In tiles' worth of k, and of epilogues. */
  double depth = ceil(waves) / plan->cluster_splits, epilogues = ceil(waves), splitting = 0;
  if (plan->cluster_splits > 1) {
    epilogues = 0;
    splitting = MODEL.cluster_split + MODEL.cluster_sum * sums + MODEL.each_split * plan->cluster_splits;
  } else if (left > 0.5 && left < plan->most_shared_tiles + 0.5) {
    const double splits = fmin(plan->most_splits, plan->workers / left);
    const bool is_even = splits > plan->most_splits - 1e-6;
    depth = whole + ceil(plan->k_tiles / splits - 1e-6) / plan->k_tiles * (is_even ? 1 : MODEL.skew),
    epilogues = whole;
    splitting = (MODEL.shared_split + MODEL.shared_sum * sums) * (is_even ? 1 : MODEL.second_part) +
                MODEL.each_split * splits;
  }
  if (key->experts && waves > 1) depth = fmin(depth, waves + 0.5) + MODEL.imbalance;
  const double pipeline = depth * plan->k_tiles * stage_us(t, plan, tokens) +
                          epilogues * (MODEL.tile + MODEL.output * sums / t->halves);

  const double bytes = matrices * key->n * t->halves * plan->k_tiles * plan->geometry.w_bytes / tile->rows +
                       rows * ((double)key->k * tb_type_bytes(t->x) + (double)key->n * tb_type_bytes(t->y));
  const double memory = 1e6 * bytes / (MODEL.memory_rate * device->memory_bytes_per_s);
  return (plan->geometry.blocks_per_sm > 1 ? MODEL.overlapped_launch : MODEL.launch) +
         soft_max(pipeline, memory) + splitting;
}
