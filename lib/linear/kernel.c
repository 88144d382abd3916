#include "linear/kernel.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "config/instructions.h"
#include "config/rules.h"

enum { STORE_BUFFER_BYTES = 64 * 128 };

#define REQUIRE_SUPPORT(condition, ...) \
  if (!(condition)) return TB_FAIL(TILEBED_UNSUPPORTED, __VA_ARGS__)

static int tile_k_of(const tb_linear_traits *t) { return t->w == t->x && !tb_linear_is_fp8(t) ? 64 : 128; }

static int width_of(const tb_linear_tile *tile, const tb_linear_geometry *g) {
  return g->tokens_on_m ? tile->rows : tile->tokens;
}

/* Block scales for tokens are cheap only along the instruction's M, where a thread has just two. */
static bool has_tokens_on_m(const tb_linear_traits *t, const tb_linear_tile *tile) {
  return tile->kind == TB_WGMMA && tb_linear_is_fp8(t) && tile->tokens >= 128 && tile->tokens % 64 == 0 &&
         (tile->rows == 128 || (tile->rows == 192 && tile->tokens == 128));
}

/* Ping-pong hides the epilogue, where one consumer can hold a tile that is large enough to keep the tensor
 * cores busy. */
static bool plays_pingpong(const tb_linear_traits *t, const tb_linear_tile *tile) {
  return tile->kind == TB_WGMMA && tile_k_of(t) == 64 && t->y_takes_tma && tile->rows == 128 &&
         tile->tokens >= 128 && tile->tokens <= 192;
}

static tilebed_status divide_among_consumers(const tb_linear_traits *t, const tb_linear_tile *tile,
                                             tb_linear_geometry *g) {
  g->tokens_on_m = has_tokens_on_m(t, tile);
  const int blocks = (g->tokens_on_m ? tile->tokens : tile->rows) / 64;
  const bool needs_pairs = t->halves == 2 && !g->tokens_on_m;
  REQUIRE_SUPPORT(t->halves == 1 || tile->rows % 128 == 0,
                  "a gated layer needs a tile of 128 or 256 rows of W");
  REQUIRE_SUPPORT(!t->writes_y_scales || tile->rows / t->halves % 128 == 0,
                  "y.scales needs a tile that has a multiple of 128 features");
  g->teams = plays_pingpong(t, tile) ? 2 : 1;
  /* Four consumers hide each other's dequantizing better than two, where they have the registers. */
  const bool takes_four = tile->kind == TB_WGMMA && t->packed && tile->tokens >= 32 && tile->tokens <= 64;
  g->blocks_m = (blocks == 4 && !takes_four) || needs_pairs || g->teams > 1 ? 2 : 1;
  g->consumers = blocks / g->blocks_m;
  return TILEBED_OK;
}

/* Accumulators, and what the mainloop holds beside them. */
static int registers_needed(const tb_linear_traits *t, const tb_linear_tile *tile,
                            const tb_linear_geometry *g) {
  const int block = width_of(tile, g) / 2, codes = t->packed ? tb_type_bits(t->w) * 2 : 0;
  const int beside = tb_linear_is_fp8(t) ? block - 12
                     : tb_linear_dequantizes(t)
                         ? 24 + g->blocks_m * (codes + t->groups * (1 + t->has_zeros)) - 4
                         : 8;
  return g->blocks_m * block + beside + 36;
}

static tilebed_status choose_threads(const tb_linear_traits *t, const tb_linear_tile *tile,
                                     tb_linear_geometry *g) {
  const bool by_tma = tile->arch >= 90;
  const int warpgroups = g->teams * g->consumers;
  g->loader_threads = !by_tma                                                                        ? 128
                      : t->gathers || (tb_linear_dequantizes(t) && !t->packed) || t->w_scales_by_row ? 96
                      : tb_linear_is_fp8(t)                                                          ? 32
                                                                                                     : 0;
  g->threads = 128 * warpgroups + 32 * by_tma + g->loader_threads;
  /* Each of a multiprocessor's four schedulers has 512 registers for each lane of its warps. */
  const int needed = registers_needed(t, tile, g), warps = g->threads / 32;
  const int shared_by_two = 512 / (int)tb_divide_up(2 * warps, 4) / 8 * 8;
  int available = TB_MIN(512 / (int)tb_divide_up(warps, 4) / 8 * 8, 248);
  g->blocks_per_sm = by_tma && tile->tokens <= 64 && needed <= shared_by_two ? 2 : 1;
  if (g->blocks_per_sm == 1 && tile->arch == 90 && tile->kind == TB_WGMMA && needed + 24 > available &&
      warpgroups > 1) {
    g->threads = 128 * (warpgroups + 1);
    g->producer_registers = g->loader_threads ? 56 : warpgroups == 2 ? 40 : 32;
    available = g->consumer_registers =
        ((available * (warpgroups + 1)) - g->producer_registers) / warpgroups / 8 * 8;
    if (warpgroups == 3 && needed > available)
      g->producer_registers = 32, available = g->consumer_registers = 160;
  }
  REQUIRE_SUPPORT(needed <= available + 4, "a thread would need %d registers, but may use at most %d", needed,
                  available);
  return TILEBED_OK;
}

static tilebed_status lay_out_shared_memory(const tb_linear_traits *t, const tb_linear_tile *tile,
                                            int experts, int shared_bytes, tb_linear_geometry *g) {
  const int blocks = tile->rows / PACKED_ROWS;
  g->x_bytes = tile->tokens * g->k * tb_type_bytes(t->x);
  g->w_bytes =
      t->packed ? blocks * tb_linear_packed_tile_bytes(t) : tile->rows * g->k * tb_type_bits(t->w) / 8;
  if (tb_linear_is_fp8(t))
    g->scale_bytes = (int)tb_round_up(4 * (tile->tokens + (t->w_scales_by_row ? tile->rows : blocks)), 16);
  else if (tb_linear_dequantizes(t) && !t->packed)
    g->scale_bytes = blocks * tb_linear_group_bytes(t);

  const int stage_bytes = g->x_bytes + g->w_bytes + g->scale_bytes + 16,
            buffer_set = g->teams * g->consumers * STORE_BUFFER_BYTES;
  const int tables = SPLIT_TILES_BYTES + experts * 8, half = (shared_bytes - TB_BLOCK_RESERVE_BYTES) / 2;
  g->store_buffers = tile->arch >= 90 && t->y_takes_tma && tile->tokens > 16 && tile->tokens % 16 == 0;
  g->leaves_room = g->blocks_per_sm == 2 &&
                   TB_MAX(tile->stages, 2) * stage_bytes + g->store_buffers * buffer_set + tables <= half;
  const int room = (g->leaves_room ? half : shared_bytes) - tables;
  const int fitting = (room - g->store_buffers * buffer_set) / stage_bytes;
  g->stages = tile->stages ? tile->stages : TB_MIN(fitting, TB_LINEAR_MOST_STAGES);
  REQUIRE_SUPPORT(g->stages >= 2 && g->stages <= fitting,
                  "%d stages of %d bytes do not fit in %d bytes of shared memory", TB_MAX(g->stages, 2),
                  stage_bytes, shared_bytes);
  const int outputs = (int)tb_divide_up(tile->tokens, 64) * (tile->rows / t->halves / 64) / g->consumers;
  if (g->store_buffers) g->store_buffers = TB_MIN(outputs, (room - g->stages * stage_bytes) / buffer_set);
  const int buffer_bytes = g->store_buffers * buffer_set;
  g->buffers_at = g->stages * g->x_bytes; /* all that is swizzled comes first, at multiples of 1024 */
  g->w_at = g->buffers_at + buffer_bytes;
  g->scales_at = g->w_at + g->stages * g->w_bytes;
  g->barriers_at = g->scales_at + g->stages * g->scale_bytes;
  g->split_tiles_at = g->barriers_at + g->stages * 16;
  g->experts_at = g->split_tiles_at + SPLIT_TILES_BYTES;
  g->shared_bytes = g->experts_at + experts * 8;
  return TILEBED_OK;
}

tilebed_status tb_linear_geometry_of(const tb_linear_traits *t, const tb_linear_tile *tile, int experts,
                                     int shared_bytes, tb_linear_geometry *g) {
  *g = (tb_linear_geometry){.k = tile_k_of(t)};
  REQUIRE_SUPPORT(tile->peers == 1 || !t->gathers, "a gathered x cannot be multicast");
  TB_TRY(divide_among_consumers(t, tile, g));
  TB_TRY(choose_threads(t, tile, g));
  return lay_out_shared_memory(t, tile, experts, shared_bytes, g);
}

/* ---- Programs ---- */

static void define_weights(const tb_linear_traits *t, tb_program *program) {
  tb_program_define(program, "A_TYPE", tb_type_name(t->x));
  tb_program_define(program, "W_TYPE", tb_type_name(t->w));
  tb_program_define_number(program, "W_BITS", tb_type_bits(t->w));
  tb_program_define_number(program, "GROUPS", t->groups);
  tb_program_define_number(program, "HAS_ZEROS", t->has_zeros);
}

void tb_linear_pack_program(const tb_linear_traits *traits, tb_program *program) {
  *program = (tb_program){.file = "linear/pack.c", .entry = "tilebed_linear_pack"};
  define_weights(traits, program);
}

void tb_linear_program(const tb_linear_traits *t, const tb_linear_tile *tile, const tb_linear_geometry *g,
                       tb_program *program) {
  const bool is_wgmma = tile->kind == TB_WGMMA;
  *program = (tb_program){.file = "linear/linear.c",
                          .entry = "tilebed_linear",
                          .oldest_nvrtc = tb_linear_is_fp8(t) && !is_wgmma ? 1204 : 0};
  define_weights(t, program);
  const struct {
    const char *name;
    tilebed_type type;
  } types[] = {{"B_TYPE", t->x},
               {"D_TYPE", t->y},
               {"BIAS_TYPE", t->bias ? t->bias : TILEBED_F32},
               {"ACCUMULATOR_TYPE", TILEBED_F32},
               {"WIDE_ACCUMULATOR_TYPE", TILEBED_F32},
               {"SCALAR_TYPE", TILEBED_F32}};
  const struct {
    const char *name;
    int value;
  } numbers[] = {{is_wgmma ? "MATRIX_WGMMA" : "MATRIX_MMA", 1},
                 {"INSTRUCTION_M", is_wgmma ? 64 : 16},
                 {"INSTRUCTION_N", is_wgmma ? width_of(tile, g) : 8},
                 {"INSTRUCTION_K", 32 / tb_type_bytes(t->x)},
                 {"A_K_MAJOR", 1},
                 {"B_K_MAJOR", 1},
                 {"DEQUANTIZES", tb_linear_dequantizes(t)},
                 {"PACKED", t->packed},
                 {"FOLDS_ZERO_POINT", t->folds_zero_point},
                 {"W_SCALES_BY_ROW", t->w_scales_by_row},
                 {"HALVES", t->halves},
                 {"HAS_EXPERTS", t->has_experts},
                 {"GATHERS", t->gathers},
                 {"HAS_BIAS", t->bias != TILEBED_DEFAULT_TYPE},
                 {"ACTIVATION", (int)t->activation},
                 {"TILE_TOKENS", tile->tokens},
                 {"TILE_ROWS", tile->rows},
                 {"TILE_K", g->k},
                 {"TOKENS_ON_M", g->tokens_on_m},
                 {"CONSUMERS", g->consumers},
                 {"TEAMS", g->teams},
                 {"BLOCKS_M", g->blocks_m},
                 {"LOADS_BY_TMA", tile->arch >= 90},
                 {"LOADER_THREADS", g->loader_threads},
                 {"THREADS", g->threads},
                 {"BLOCKS_PER_SM", g->blocks_per_sm},
                 {"PRODUCER_REGISTERS", g->producer_registers},
                 {"CONSUMER_REGISTERS", g->consumer_registers},
                 {"X_BYTES", g->x_bytes},
                 {"W_BYTES", g->w_bytes},
                 {"SCALE_BYTES", g->scale_bytes},
                 {"STORE_BUFFERS", g->store_buffers}};
  for (size_t i = 0; i < TB_COUNT(types); i++)
    tb_program_define(program, types[i].name, tb_type_name(types[i].type));
  for (size_t i = 0; i < TB_COUNT(numbers); i++)
    tb_program_define_number(program, numbers[i].name, numbers[i].value);
}

/* ---- Names ---- */

tb_linear_tile tb_linear_tile_of(const tb_config *c) {
  return (tb_linear_tile){.arch = c->arch, c->kind, c->tile.m, c->tile.n, c->cluster.n, c->stages};
}

static tb_shape warp_tile(tb_class kind, tb_shape tile) {
  return kind == TB_WGMMA ? (tb_shape){0} : (tb_shape){tile.m, tile.n == 256 ? 32 : 16, tile.k};
}

tb_config tb_linear_config(const tb_operation *operation, const tb_linear_traits *t,
                           const tb_linear_tile *tile) {
  const tb_shape shape = {tile->tokens, tile->rows, tile_k_of(t)};
  return (tb_config){.operation = operation,
                     .family = &tb_linear_family,
                     .arch = tile->arch,
                     .kind = tile->kind,
                     .types = {t->x, t->w, t->y, TILEBED_F32},
                     .b_layout = TILEBED_COLUMN_MAJOR,
                     .tile = shape,
                     .warp = warp_tile(tile->kind, shape),
                     .cluster = {1, tile->peers, 1},
                     .stages = tile->stages};
}

/* A name leaves the rest of its program to the problem. This is the plainest one. */
static tb_linear_traits plainest_traits(const tb_config *c) {
  return (tb_linear_traits){.x = c->types.a,
                            .w = c->types.b,
                            .y = c->types.d,
                            .packed = c->types.a != c->types.b,
                            .groups = c->types.b == TILEBED_E2M1 ? 4 : 1,
                            .halves = 1,
                            .y_takes_tma = tb_type_bits(c->types.d) == 16};
}

static tilebed_status plainest_geometry(const tb_config *c, tb_linear_geometry *g) {
  const tb_linear_traits traits = plainest_traits(c);
  const tb_linear_tile tile = tb_linear_tile_of(c);
  return tb_linear_geometry_of(&traits, &tile, 0, tb_arch_shared_bytes(c->arch), g);
}

static tilebed_status complete(tb_config *c) {
  const tb_linear_traits traits = plainest_traits(c);
  const tb_shape warp = warp_tile(c->kind, c->tile);
  const int oldest = c->kind == TB_WGMMA ? 90 : tb_linear_is_fp8(&traits) ? 89 : 80;
  TB_REQUIRE(c->kind == TB_WGMMA || c->kind == TB_MMA,
             "a Linear kernel's class is tensor_op or tensor_op_gmma");
  TB_REQUIRE(c->arch >= oldest, "this class and these types need SM%d", oldest);
  TB_REQUIRE(c->tile.m % 8 == 0 && c->tile.m <= 256 && c->tile.n % 64 == 0 && c->tile.n <= 256 &&
                 c->tile.k == tile_k_of(&traits),
             "the tile " TB_SHAPE
             " must have a multiple of 8 tokens and of 64 rows of W, both up to 256, and a k "
             "of %d",
             TB_SIDES(c->tile), tile_k_of(&traits));
  TB_REQUIRE(c->cluster.m == 1 && c->cluster.k == 1 && 4 % c->cluster.n == 0,
             "the cluster " TB_SHAPE " must be 1x1x1, 1x2x1 or 1x4x1", TB_SIDES(c->cluster));
  TB_REQUIRE((!c->warp.m || tb_same_shape(c->warp, warp)) && !c->instruction.m,
             "a Linear kernel's warp tile and instruction follow from its tile");
  TB_REQUIRE(c->stages <= TB_LINEAR_MOST_STAGES, "there may be at most %d stages, not %d",
             TB_LINEAR_MOST_STAGES, c->stages);
  c->warp = warp;
  return plainest_geometry(c, &(tb_linear_geometry){0}) == TILEBED_OK ? TILEBED_OK : TILEBED_INVALID_ARGUMENT;
}

/* A launch has fewer stages where the device has less shared memory, so two are all that it needs. */
static tb_geometry geometry_of(const tb_config *c) {
  tb_config least = *c;
  tb_linear_geometry g;
  if (!least.stages) least.stages = 2;
  plainest_geometry(&least, &g);
  return (tb_geometry){.threads = g.threads,
                       .blocks_per_sm = g.blocks_per_sm,
                       .shared_bytes = g.shared_bytes,
                       .can_split_k = true};
}

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  const tb_linear_traits traits = plainest_traits(c);
  const tb_linear_tile tile = tb_linear_tile_of(c);
  tb_linear_geometry g;
  plainest_geometry(c, &g);
  tb_linear_program(&traits, &tile, &g, program);
  *block = (tb_block_shape){g.threads, g.shared_bytes};
  return phase == TB_MAINLOOP;
}

/* Only names lead here. plan.c does what the dispatcher does for other families. */
const tb_family tb_linear_family = {
    .takes_no_batches = true, .complete = complete, .geometry = geometry_of, .program = program_of};
