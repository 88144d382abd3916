#include "support.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "cli/command.h"
#include "reference/numbers.h"
#include "testbed/core/clock.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_OPTIONS = 16, LARGEST_SIZE = 1 << 24 };

void must(tilebed_status status) {
  if (status != TILEBED_OK) exit(tb_complain_of(status));
}

static void read_value(const example_option *option, const char *text) {
  char flag[32], *end;
  snprintf(flag, sizeof flag, "--%s", option->name);
  if (option->size) {
    uint64_t size;
    must(tb_parse_count(flag, text, 1, LARGEST_SIZE, &size));
    *option->size = (int64_t)size;
  } else if (option->real) {
    *option->real = strtod(text, &end);
    if (end == text || *end || !isfinite(*option->real))
      exit(tb_complain(TB_EXIT_USAGE, "%s is \"%s\", but must be a finite number", flag, text));
  }
}

void read_options(int argc, char **argv, const example_option *options) {
  struct option known[MOST_OPTIONS] = {{"help", no_argument, NULL, 'h'}};
  for (int i = 0; options[i].name; i++)
    known[i + 1] = (struct option){options[i].name, required_argument, NULL, i};
  int found;
  while ((found = getopt_long(argc, argv, "", known, NULL)) >= 0 && found < MOST_OPTIONS)
    read_value(&options[found], optarg);
  if (found < 0 && optind == argc) return;
  printf("Usage: %s", argv[0]);
  for (int i = 0; options[i].name; i++) printf(" [--%s %s]", options[i].name, options[i].size ? "N" : "X");
  puts("");
  exit(found == 'h' ? TB_EXIT_PASSED : TB_EXIT_USAGE);
}

example open_example(void) {
  example self = {0};
  must(tilebed_create(&self.handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  self.reference.device = tb_handle_device(self.handle);
  self.simulated = self.reference.device->info.simulated;
  printf("Device: %s%s\n", self.reference.device->info.name,
         self.simulated ? ". Default sizes are smaller here, and times say nothing of a GPU." : "");
  return self;
}

void close_example(example *self) {
  while (self->blocks) tilebed_free(self->handle, self->memory[--self->blocks]);
  tilebed_destroy(self->handle);
}

void *new_memory(example *self, size_t bytes) {
  if (self->blocks == TB_COUNT(self->memory))
    must(TB_FAIL(TILEBED_OUT_OF_MEMORY, "too many blocks of memory"));
  must(tilebed_allocate(self->handle, &self->memory[self->blocks], bytes));
  return self->memory[self->blocks++];
}

tb_view new_matrices(example *self, tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns,
                     int64_t count) {
  const double bytes = (double)rows * (double)columns * (double)count * tb_format_of(type)->bits / 8;
  if (bytes > 0x1p40) must(TB_FAIL(TILEBED_INVALID_ARGUMENT, "an operand would take more than 1 TiB"));
  tb_view view = tb_matrix_view(new_memory(self, (size_t)bytes), type, layout,
                                layout == TILEBED_ROW_MAJOR ? columns : rows);
  view.batch_stride = rows * columns;
  must(tb_device_fill(&self->reference, view, rows, columns, count,
                      (tb_device_pattern){.seed = (uint64_t)self->blocks, .lowest = -2, .choices = 5}));
  return view;
}

static void run_plans(example *self, tilebed_plan *const *plans, int count, int64_t iterations) {
  for (int64_t i = 0; i < iterations * count; i++) must(tilebed_plan_run(plans[i % count], NULL));
  must(tilebed_synchronize(self->handle, NULL));
}

double time_plans(example *self, tilebed_plan *const *plans, int count, int64_t iterations) {
  run_plans(self, plans, count, 1);
  const double start = tb_seconds();
  run_plans(self, plans, count, iterations);
  return (tb_seconds() - start) * 1e6 / (double)iterations;
}

enum { PIECE = 1 << 16 };

static void download(example *self, tb_view view, int64_t first, int64_t count, double values[PIECE]) {
  static double stored[PIECE];
  const int64_t bytes = tb_format_of(view.type)->bits / 8;
  must(tilebed_copy(self->handle, stored, (char *)view.data + first * bytes, (size_t)(count * bytes)));
  tb_read_matrix(tb_matrix_view(stored, view.type, TILEBED_ROW_MAJOR, count), 1, count, values);
}

bool agree(example *self, tb_view got, tb_view want, int64_t elements, double relative, double absolute) {
  static double ours[PIECE], theirs[PIECE];
  for (int64_t first = 0; first < elements; first += PIECE) {
    const int64_t count = TB_MIN(PIECE, elements - first);
    download(self, got, first, count, ours);
    download(self, want, first, count, theirs);
    for (int64_t i = 0; i < count; i++) {
      if (ours[i] == theirs[i]) continue;
      if (isfinite(theirs[i]) && fabs(ours[i] - theirs[i]) <= relative * fabs(theirs[i]) + absolute) continue;
      printf("Element %" PRId64 " is %g, but should be %g.\n", first + i, ours[i], theirs[i]);
      return false;
    }
  }
  return true;
}
