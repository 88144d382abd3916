/* Runs the small kernels under test/unit/simulator/kernels, on the simulator or on a GPU. */
#ifndef TB_UNIT_PROBE_H
#define TB_UNIT_PROBE_H

#include "device/device.h"
#include "kernels/isa/scalars.h"
#include "unit/simulator/kernels/probe.h"

enum { TB_PROBE_FILL = 0xab /* what the output holds before the kernel runs */ };

extern const tb_sources tb_unit_sources;

typedef struct {
  const char *file, *name;         /* the name in its PROBE line */
  const char *defines;             /* besides THREADS; may be NULL */
  const tb_source *further_source; /* beside those under kernels/; may be NULL */
  int threads, shared_bytes;
  int blocks, cluster; /* 0 means 1 */
  bool pdl;
  bool foreign; /* the simulator runs it as it does anyone's PTX, and not as one of our own kernels */
  int arguments[4];
  const void *input; /* which the simulator takes as read-only */
  size_t input_bytes, output_bytes;
  tb_tensor_shape tensor; /* of the input, unless it has no lines; `base` is filled in */
  bool tensor_is_output;
} tb_probe;

tb_device *tb_open_simulator(void);
/* Skips the test unless there is a GPU of that architecture. */
tb_device *tb_open_gpu_or_skip(int arch);

/* Only the launch may fail; anything else ends the test. */
tilebed_status tb_probe_launch(tb_device *device, const tb_probe *probe, void *output);

/* The probe's output, which the caller frees. On the simulator, several schedules must agree on it, and NVRTC
 * must accept the probe too, so that it cannot rot where there is no GPU. */
void *tb_probe_simulate(const tb_probe *probe);
void *tb_probe_on_gpu(const tb_probe *probe);

/* Expects equal bytes, and otherwise shows the first few words that differ. */
void tb_expect_same_bytes(const char *what, const void *actual, const void *expected, size_t bytes);
/* Expects a GPU's output to be the simulator's, bit for bit. */
void tb_expect_gpu_agrees(const tb_probe *probe);

/* Registers "Instruction.NAME" and "InstructionOnGpu.NAME". */
void tb_register_probe_tests(const char *name, void (*on_simulator)(const void *),
                             void (*on_gpu)(const void *), const void *context);

#endif
