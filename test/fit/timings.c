#include "fit/timings.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text_file.h"
#include "bench/csv.h"
#include "dispatch/choose.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const tb_device_info tb_timed_device = {.name = "an H100",
                                        .arch = 90,
                                        .multiprocessors = 132,
                                        .shared_bytes_per_block = 227 * 1024,
                                        .l2_bytes = 50 << 20,
                                        TB_H100_RATES};

/* Those from REQUIRED on may be left out. `realign` has a bit for each operand of the kernel that was
 * repacked although it could have been read in place. `resident` is the blocks that ran at once, where those
 * were fewer than estimated. */
enum {
  LAYOUT,
  M,
  N,
  K,
  KERNEL,
  US,
  REQUIRED,
  BATCH = REQUIRED,
  OUTPUT_LAYOUT,
  MIDDLE,
  BIAS,
  ACTIVATION,
  BETA,
  SPLIT_K,
  STREAM_K,
  REALIGN,
  RESIDENT,
  COLUMNS
};
static const char *const titles[COLUMNS] = {
    "layout", "m",    "n",          "k",    "kernel",  "us",       "batch",   "output_layout",
    "middle", "bias", "activation", "beta", "split_k", "stream_k", "realign", "resident"};

/* Points `cells` at the cells of `row` that stand under our titles. */
static tilebed_status find_cells(const tb_csv_record *header, const tb_csv_record *row,
                                 const char *cells[COLUMNS]) {
  for (int i = 0; i < COLUMNS; i++) {
    int at = 0;
    while (at < header->count && strcmp(header->cells[at], titles[i]) != 0) at++;
    cells[i] = at < TB_MIN(header->count, row->count) ? row->cells[at] : "";
    TB_REQUIRE(i >= REQUIRED || *cells[i], "it has no %s", titles[i]);
  }
  return TILEBED_OK;
}

static tilebed_layout layout_of(char letter) {
  return letter == 't' ? TILEBED_ROW_MAJOR : TILEBED_COLUMN_MAJOR;
}

static tilebed_activation activation_of(const char *word) {
  static const char *const words[] = {[TILEBED_RELU] = "relu",
                                      [TILEBED_GELU] = "gelu",
                                      [TILEBED_SILU] = "silu",
                                      [TILEBED_GELU_TANH] = "gelu_tanh"};
  for (size_t i = TILEBED_RELU; i < TB_COUNT(words); i++)
    if (strcmp(word, words[i]) == 0) return (tilebed_activation)i;
  return TILEBED_IDENTITY;
}

/* Operands are packed and aligned, as the benchmark's are. */
static tilebed_status key_of(const char *const cells[COLUMNS], const tb_config *config, tb_problem_key *key) {
  TB_REQUIRE(strlen(cells[LAYOUT]) == 2, "the layout \"%s\" is not two letters", cells[LAYOUT]);
  const int64_t m = atoll(cells[M]), n = atoll(cells[N]), k = atoll(cells[K]), apart = (int64_t)1 << 44;
  const int64_t count = TB_MAX(atoll(cells[BATCH]), 1);
  const double beta = atof(cells[BETA]);
  const bool has_bias = *cells[BIAS] && strcmp(cells[BIAS], "no") != 0;
  const tilebed_problem problem = {
      .m = m,
      .n = n,
      .k = k,
      .a = {(void *)apart, config->types.a, layout_of(cells[LAYOUT][0]), 0, m * k},
      .b = {(void *)(2 * apart), config->types.b, layout_of(cells[LAYOUT][1]), 0, n * k},
      .c = {(void *)(3 * apart), 0, m * n},
      .d = {(void *)(3 * apart), config->types.d, layout_of(cells[OUTPUT_LAYOUT][0]), 0, m * n},
      .accumulator = config->types.accumulator,
      .beta = &beta,
      .bias.data = has_bias ? (void *)(4 * apart) : NULL,
      .activation = activation_of(cells[ACTIVATION]),
      .batch = {config->batching == TILEBED_ARRAY ? TILEBED_ARRAY : TILEBED_STRIDED, count, NULL}};
  tb_op_args args;
  TB_TRY(tb_plain_args(&problem, &args));
  *key = tb_key_of(&args);
  key->operation = config->operation;
  if (config->intermediate_n) key->first_k = k, key->k = atoll(cells[MIDDLE]);
  return TILEBED_OK;
}

static tilebed_status make_timing(const char *const cells[COLUMNS], tb_problem_key *key, tb_timing *timing) {
  tb_config config;
  tb_winner forced;
  TB_TRY(tb_config_parse(cells[KERNEL], &config));
  TB_TRY(key_of(cells, &config, key));
  tb_problem_key split = *key;
  split.stream_k = atoi(cells[STREAM_K]);
  split.split_k = TB_MAX(atoi(cells[SPLIT_K]), !split.stream_k);
  TB_TRY(tb_choose(&split, &config, &tb_timed_device, NULL, &forced));
  tb_decision decision = forced.plan.decision;
  for (tb_side side = TB_A; side <= TB_B; side++) decision.realign[side] |= atoi(cells[REALIGN]) >> side & 1;
  TB_TRY(tb_make_plan(key, &decision, *cells[RESIDENT] ? atoi(cells[RESIDENT]) : forced.plan.resident,
                      &timing->plan));
  tb_describe_block(&timing->plan, &timing->block);
  timing->us = atof(cells[US]);
  TB_REQUIRE(timing->us > 0, "its time is \"%s\"", cells[US]);
  return TILEBED_OK;
}

static tilebed_status add_row(const tb_csv_record *header, const tb_csv_record *row, tb_timings *timings) {
  const char *cells[COLUMNS];
  tb_problem_key key;
  tb_timing *timing = &timings->items[timings->count];
  TB_TRY(find_cells(header, row, cells));
  TB_TRY(make_timing(cells, &key, timing));
  tb_timed_problem *end = timings->problems + timings->problem_count;
  if (!timings->problem_count || memcmp(&key, &end[-1].key, sizeof key) != 0)
    *end++ = (tb_timed_problem){key, timings->count, 0, INFINITY}, timings->problem_count++;
  end[-1].count++, timings->count++;
  end[-1].quickest_us = fmin(end[-1].quickest_us, timing->us);
  return TILEBED_OK;
}

static tilebed_status make_room(const char *text, tb_timings *timings) {
  size_t most = timings->count + 1;
  for (; *text; text++) most += *text == '\n' || *text == '\r';
  tb_timing *items = reallocarray(timings->items, most, sizeof *items);
  if (items) timings->items = items;
  tb_timed_problem *problems = reallocarray(timings->problems, most, sizeof *problems);
  if (problems) timings->problems = problems;
  return items && problems ? TILEBED_OK : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the timings");
}

static tilebed_status read_rows(const char *path, const char *text, tb_timings *timings) {
  tb_csv_reader reader = {text, 1, ','};
  tb_csv_record header, row;
  const size_t before = timings->count;
  TB_TRY(make_room(text, timings));
  TB_TRY(tb_csv_read(&reader, &header));
  while (*reader.next) {
    TB_TRY(tb_csv_read(&reader, &row));
    const tilebed_status status = row.count ? add_row(&header, &row, timings) : TILEBED_OK;
    if (status != TILEBED_OK) return TB_FAIL(status, "%s, line %d: %s", path, row.line, tilebed_last_error());
  }
  TB_REQUIRE(timings->count > before, "%s has no timings", path);
  return TILEBED_OK;
}

tilebed_status tb_timings_read(const char *path, tb_timings *timings) {
  char *text;
  TB_TRY(tb_read_text_file(path, (size_t)1 << 28, &text));
  const tilebed_status status = read_rows(path, text, timings);
  free(text);
  return status;
}

void tb_timings_free(tb_timings *timings) {
  free(timings->items);
  free(timings->problems);
}

tb_regret tb_timings_regret(const tb_timings *timings, const tb_cost_constants *constants) {
  tb_regret regret = {0};
  for (const tb_timed_problem *p = timings->problems; p < timings->problems + timings->problem_count; p++) {
    double least_estimate = INFINITY, chosen = 0;
    for (const tb_timing *t = timings->items + p->first; t < timings->items + p->first + p->count; t++) {
      const double estimate = tb_model_us(&t->plan, &t->block, &tb_timed_device, constants);
      if (estimate < least_estimate) least_estimate = estimate, chosen = t->us;
      regret.error += pow(log(estimate / t->us), 2);
    }
    regret.mean += chosen / p->quickest_us - 1;
    regret.worst = fmax(regret.worst, chosen / p->quickest_us - 1);
  }
  regret.mean /= (double)timings->problem_count;
  regret.error = sqrt(regret.error / (double)timings->count);
  return regret;
}
