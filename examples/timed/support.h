/* What the timed examples share. Any failure prints its reason and ends the program. */
#ifndef TB_EXAMPLES_SUPPORT_H
#define TB_EXAMPLES_SUPPORT_H

#include "reference/device.h"

typedef struct {
  tilebed_handle *handle;
  tb_device_reference reference;
  bool simulated;
  int blocks;
  void *memory[16];
} example;

/* Exactly one of `size` and `real` is set. */
typedef struct {
  const char *name;
  int64_t *size;
  double *real;
} example_option;

void must(tilebed_status status);

/* Reads `--name value` and `--name=value`. `options` ends with a zeroed one. */
void read_options(int argc, char **argv, const example_option *options);

/* Takes the GPU, or the simulator where no driver is installed, and says which. */
example open_example(void);
void close_example(example *self);

/* Device memory that lasts until close_example. */
void *new_memory(example *self, size_t bytes);
/* `count` packed matrices of random whole numbers from -2 to 2, whose products are exact in any order. */
tb_view new_matrices(example *self, tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns,
                     int64_t count);

/* Runs the plans in turn, once and then `iterations` times, and gives the mean of those in microseconds. */
double time_plans(example *self, tilebed_plan *const *plans, int count, int64_t iterations);

/* Whether the first `elements` of two packed arrays differ by at most relative * |want| + absolute. */
bool agree(example *self, tb_view got, tb_view want, int64_t elements, double relative, double absolute);

#endif
