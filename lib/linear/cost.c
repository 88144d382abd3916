/* How long a plan of tilebed_linear takes. The busiest block's pipeline and the memory bus each set a limit,
 * and the launch and the reduction of a split come on top. The constants are a fit to an H100's timings of
 * some 3400 plans for 150 problems; other GPUs are taken to be like it but for their number of
 * multiprocessors and their memory. */
#include "base/arithmetic.h"
#include "linear/plan.h"

#include <math.h>

/* Times are in microseconds. A block is 64 rows of the instruction's operand A. */
static const struct {
  double launch;
  double overlapped_launch; /* where the next launch's blocks fit beside this one's */
  double crowding;          /* the slowdown where a multiprocessor then gets two of them */
  double longest_overlap;   /* of a launch that dequantizes, before that is likely */
  double column;            /* the tensor cores' time for a column of a block, 32 bytes deep */
  double dense_column;      /* the same with operand A in shared memory */
  double mma_column;
  double least_columns;  /* that wgmma takes the time of where A is in shared memory */
  double dequantization; /* of a block of packed weights, for a stage */
  double plain_dequantization;
  double promotion;        /* of a column of a block */
  double scaled_promotion; /* where columns have their own scales */
  double contention;       /* the weight of the lesser of the tensor cores' work and that arithmetic */
  double promotion_contention;
  double serial;  /* the weight of both for a consumer that no other covers for */
  double latency; /* which it adds to each stage */
  double stage;
  double multicast; /* for each stage, since peers wait for each other */
  double l2_byte;
  double apart_byte;     /* for blocks that are out of step, so that L2 serves each of them separately */
  double drift;          /* the waves after which they are half out of step */
  double missing_row;    /* that TMA fills in */
  double memory_latency; /* which all the stages together have to cover */
  double held;           /* the stages' worth of work for which each is not being loaded */
  double memory_rate;    /* as a share of the peak */
  double sharpness;      /* of the bend from one limit to the other */
  double tile, output;   /* the epilogue's time for each tile, and for each of its sums */
  double cluster_split, cluster_sum, shared_split, shared_sum, each_split, second_part;
  double skew;      /* slows the shared tiles where neighbours are at different k, and so share less in L2 */
  double imbalance; /* among the experts' tiles, in waves */
} MODEL = {.launch = 1.5,
           .overlapped_launch = 0.8,
           .crowding = 1.2,
           .longest_overlap = 18,
           .column = 0.000229,
           .dense_column = 0.000305,
           .mma_column = 0.000494,
           .least_columns = 64,
           .dequantization = 0.1,
           .plain_dequantization = 0.266,
           .promotion = 0.000121,
           .scaled_promotion = 0.000866,
           .contention = 0.478,
           .promotion_contention = 1.22,
           .serial = 0.718,
           .latency = 0.0919,
           .stage = 0.0251,
           .multicast = 0.0522,
           .l2_byte = 7.5e-06,
           .apart_byte = 1.35e-05,
           .drift = 31.4,
           .missing_row = 0.0011,
           .memory_latency = 0.804,
           .held = 1.58,
           .memory_rate = 0.95,
           .sharpness = 5.16,
           .tile = 1.28,
           .output = 3e-05,
           .cluster_split = 1.3,
           .cluster_sum = 0.000253,
           .shared_split = 2.08,
           .shared_sum = 0.000253,
           .each_split = 0.06,
           .second_part = 1.31,
           .skew = 1.27,
           .imbalance = 0.437};

static double soft_max(double x, double y) {
  return pow(pow(x, MODEL.sharpness) + pow(y, MODEL.sharpness), 1 / MODEL.sharpness);
}

/* A tile has so many tokens on average, and its box of x so many rows past the end. `apart` is from 0 to 1.
 */
static double stage_us(const tb_linear_traits *t, const tb_linear_plan *plan, double tokens, double missing,
                       double apart) {
  const tb_linear_geometry *g = &plan->geometry;
  const tb_linear_tile *tile = &plan->tile;
  const bool is_wgmma = tile->kind == TB_WGMMA, dequantizes = tb_linear_dequantizes(t);
  const bool narrows = is_wgmma && t->has_experts && !dequantizes && !tb_linear_is_fp8(t);
  const double width = g->tokens_on_m ? tile->rows : narrows ? fmin(tokens + 8, tile->tokens) : tile->tokens;
  const double steps = g->k * tb_type_bytes(t->x) / 32.0;
  const double tensor = steps * (!is_wgmma     ? MODEL.mma_column * width
                                 : dequantizes ? MODEL.column * width
                                               : MODEL.dense_column * fmax(width, MODEL.least_columns));
  const double by_column = g->tokens_on_m && !t->w_scales_by_row ? MODEL.promotion : MODEL.scaled_promotion;
  const double arithmetic = dequantizes ? t->packed ? MODEL.dequantization : MODEL.plain_dequantization
                            : tb_linear_is_fp8(t) ? by_column * width
                                                  : 0;
  const double contention = dequantizes ? MODEL.contention : MODEL.promotion_contention;
  const double together =
      g->consumers * g->blocks_m * (fmax(tensor, arithmetic) + contention * fmin(tensor, arithmetic));
  const double alone =
      is_wgmma && arithmetic == 0 ? 0 : g->blocks_m * MODEL.serial * (tensor + arithmetic) + MODEL.latency;
  const double loaded =
      t->has_experts ? fmin(tokens + plan->box_tokens / 2.0, tile->tokens) : plan->box_tokens;
  const double row_bytes = (double)g->x_bytes / tile->tokens;
  const double copying = (MODEL.l2_byte + apart * (MODEL.apart_byte - MODEL.l2_byte)) *
                             (g->w_bytes + loaded * row_bytes / tile->peers) +
                         MODEL.missing_row * missing * row_bytes / 128;
  const double working = fmax(together, alone);
  return soft_max(working, fmax(copying, (MODEL.memory_latency + MODEL.held * working) / g->stages)) +
         MODEL.stage + MODEL.multicast * (tile->peers > 1);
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
  const double missing =
      key->experts ? 0 : (token_tiles * plan->box_tokens - key->m) / fmin(ceil(waves), token_tiles);
  /* Blocks start in step, but not after shared tiles. With experts any call may have those. */
  const bool shares_first = plan->most_splits > 1 && whole > 0;
  const double apart = shares_first ? 1 : whole / (whole + MODEL.drift);
  const double mainloop = plan->k_tiles * stage_us(t, plan, tokens, missing, apart);
  const double epilogue = MODEL.tile + MODEL.output * sums * plan->geometry.teams;
  const double hidden = plan->geometry.teams > 1 && epilogues > 1
                            ? (epilogues - 1) * fmin(epilogue, (mainloop + epilogue) / 2)
                            : 0;
  const double pipeline = depth * mainloop + epilogues * epilogue - hidden;

  const double bytes = matrices * key->n * t->halves * plan->k_tiles * plan->geometry.w_bytes / tile->rows +
                       rows * ((double)key->k * tb_type_bytes(t->x) + (double)key->n * tb_type_bytes(t->y));
  const double memory = 1e6 * bytes / (MODEL.memory_rate * device->memory_bytes_per_s);
  const double streaming = soft_max(pipeline, memory);
  if (!plan->geometry.leaves_room) return MODEL.launch + streaming + splitting;
  /* Clusters of odd sizes do not tile a GPC, so they crowd too. */
  const bool is_odd = plan->cluster_splits & (plan->cluster_splits - 1);
  const bool crowds = is_odd || (tb_linear_dequantizes(t) && streaming > MODEL.longest_overlap);
  return MODEL.overlapped_launch + streaming * (crowds ? MODEL.crowding : 1) + splitting;
}
