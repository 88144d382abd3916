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

enum { LAYOUT, M, N, K, BATCH, OUTPUT_LAYOUT, KERNEL, SPLIT_K, US, COLUMNS };
static const char *const titles[COLUMNS] = {"layout",        "m",      "n",       "k", "batch",
                                            "output_layout", "kernel", "split_k", "us"};

/* Points `cells` at the cells of `row` that stand under our titles. */
static tilebed_status find_cells(const tb_csv_record *header, const tb_csv_record *row,
                                 const char *cells[COLUMNS]) {
  for (int i = 0; i < COLUMNS; i++) {
    int at = 0;
    while (at < header->count && strcmp(header->cells[at], titles[i]) != 0) at++;
    TB_REQUIRE(at < TB_MIN(header->count, row->count), "line %d of the timings has no %s", row->line,
               titles[i]);
    cells[i] = row->cells[at];
  }
  return TILEBED_OK;
}

static tilebed_layout layout_of(char letter) {
  return letter == 'n' ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR;
}

static void keep_plan(const tb_launch_plan *plan, double estimated_us, void *timing) {
  (void)estimated_us;
  ((tb_timing *)timing)->plan = *plan;
}

/* Operands are packed and aligned, as the benchmark's are. `key` gets the problem's. */
static tilebed_status make_timing(const char *const cells[COLUMNS], tb_problem_key *key, tb_timing *timing) {
  tb_config config;
  TB_TRY(tb_config_parse(cells[KERNEL], &config));
  TB_REQUIRE(strlen(cells[LAYOUT]) == 2, "the layout \"%s\" is not two letters", cells[LAYOUT]);
  const int64_t m = atoll(cells[M]), n = atoll(cells[N]), k = atoll(cells[K]), apart = (int64_t)1 << 44;
  const tilebed_problem problem = {
      .m = m,
      .n = n,
      .k = k,
      .a = {(void *)apart, config.types.a, layout_of(cells[LAYOUT][0]), 0, m * k},
      .b = {(void *)(2 * apart), config.types.b, layout_of(cells[LAYOUT][1]), 0, n * k},
      .d = {(void *)(3 * apart), config.types.d, layout_of(cells[OUTPUT_LAYOUT][0]), 0, m * n},
      .batch = {TILEBED_STRIDED, atoll(cells[BATCH]), NULL}};
  tb_op_args args;
  TB_TRY(tb_plain_args(&problem, &args));
  tb_problem_key forced = *key = tb_key_of(&args);
  forced.split_k = atoi(cells[SPLIT_K]);
  *timing = (tb_timing){.us = atof(cells[US])};
  tb_visit_plans(&forced, &config, &tb_timed_device, keep_plan, timing);
  TB_REQUIRE(timing->plan.cluster && timing->us > 0, "%s has no time, or cannot run its problem",
             cells[KERNEL]);
  return TILEBED_OK;
}

static tilebed_status read_rows(const char *text, tb_timings *timings) {
  tb_csv_reader reader = {text, 1, ','};
  tb_csv_record header, row;
  tb_problem_key key, previous = {0};
  TB_TRY(tb_csv_read(&reader, &header));
  while (*reader.next) {
    const char *cells[COLUMNS];
    TB_TRY(tb_csv_read(&reader, &row));
    if (!row.count) continue;
    TB_TRY(find_cells(&header, &row, cells));
    if (!strstr(cells[KERNEL], "_dynamic")) continue;
    tb_timing *items = reallocarray(timings->items, timings->count + 1, sizeof *items);
    if (!items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the timings");
    timings->items = items;
    tb_timing *timing = &items[timings->count];
    TB_TRY(make_timing(cells, &key, timing));
    timing->first =
        timings->count && memcmp(&key, &previous, sizeof key) == 0 ? timing[-1].first : timings->count;
    previous = key;
    timings->count++;
  }
  TB_REQUIRE(timings->count, "the timings have no dynamic kernel");
  return TILEBED_OK;
}

tilebed_status tb_timings_read(const char *path, tb_timings *timings) {
  char *text;
  *timings = (tb_timings){0};
  TB_TRY(tb_read_text_file(path, (size_t)1 << 28, &text));
  const tilebed_status status = read_rows(text, timings);
  free(text);
  return status;
}

tb_regret tb_timings_regret(const tb_timings *timings, const tb_dynamic_constants *constants) {
  tb_regret regret = {0};
  for (size_t first = 0, i = 0; first < timings->count; first = i, regret.problems++) {
    double quickest = INFINITY, least_estimate = INFINITY, chosen = 0;
    for (; i < timings->count && timings->items[i].first == first; i++) {
      const tb_timing *t = &timings->items[i];
      const double estimate = tb_dynamic_model_us(&t->plan, &tb_timed_device, constants);
      if (estimate < least_estimate) least_estimate = estimate, chosen = t->us;
      quickest = fmin(quickest, t->us);
      regret.error += pow(log(estimate / t->us), 2);
    }
    regret.mean += chosen / quickest - 1;
    regret.worst = fmax(regret.worst, chosen / quickest - 1);
  }
  regret.mean /= regret.problems;
  regret.error = sqrt(regret.error / (double)timings->count);
  return regret;
}
