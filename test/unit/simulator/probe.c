#include "unit/simulator/probe.h"

#include "api/open_device.h"
#include "base/arithmetic.h"
#include "common/shim.h"
#include "compile/compile.h"
#include "simulator/ptx.h"
#include "simulator/simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HOPPER = 90, SCHEDULES = 4, SHOWN_DIFFERENCES = 4 };

tb_device *tb_open_simulator(void) {
  tb_device *device = NULL;
  ASSERT_OK(tb_simulator_open(HOPPER, &device));
  return device;
}

tb_device *tb_open_gpu_or_skip(int arch) {
  tb_device *device = NULL;
  const tilebed_status status = tb_device_open("gpu", &device);
  if (status == TILEBED_NO_DEVICE) SKIP("%s", tilebed_last_error());
  ASSERT_OK(status);
  const int actual = device->info.arch;
  if (actual == arch) return device;
  device->calls->close(device);
  SKIP("this needs an SM%d GPU, not SM%d", arch, actual);
}

/* The program lasts until the next call. */
static void make_program(const tb_probe *probe, tb_program *program, char entry[64]) {
  static tb_source sources[32];
  ASSERT(tb_unit_sources.count < TB_COUNT(sources));
  memcpy(sources, tb_unit_sources.files, tb_unit_sources.count * sizeof *sources);
  if (probe->further_source) sources[tb_unit_sources.count] = *probe->further_source;
  const tb_sources overlay = {sources, tb_unit_sources.count + (probe->further_source != NULL)};
  snprintf(entry, 64, "probe_%s", probe->name);
  *program = (tb_program){.file = probe->file, .entry = entry, .overlay = overlay};
  snprintf(program->defines, sizeof program->defines, "THREADS=%d %s", probe->threads,
           probe->defines ? probe->defines : "");
}

static void *upload(tb_device *device, const void *data, size_t bytes) {
  void *memory = NULL;
  ASSERT_OK(device->calls->allocate(device, TB_MAX(bytes, 1), &memory));
  if (bytes) ASSERT_OK(device->calls->copy(device, memory, data, bytes));
  return memory;
}

static tilebed_status launch_as_foreign(tb_device *device, const tb_probe *probe, const tb_program *program,
                                        const probe_parameters *parameters) {
  char *ptx = NULL;
  tb_ptx_module *module = NULL;
  tb_ptx_launch launch = {.grid = {(uint32_t)TB_MAX(probe->blocks, 1), 1, 1},
                          .block = {(uint32_t)probe->threads, 1, 1},
                          .cluster = {(uint32_t)probe->cluster, 1, 1},
                          .dynamic_shared_bytes = (uint32_t)probe->shared_bytes,
                          .parameters = parameters};
  ASSERT_OK(tb_compile_ptx(program, device->info.arch, &ptx));
  ASSERT_OK(tb_ptx_load(device, ptx, strlen(ptx), &module));
  ASSERT_OK(tb_ptx_find_kernel(module, program->entry, &launch.kernel));
  const tilebed_status status = tb_ptx_run(device, &launch);
  tb_ptx_unload(module);
  free(ptx);
  return status;
}

tilebed_status tb_probe_launch(tb_device *device, const tb_probe *probe, void *output) {
  char entry[64];
  tb_program program;
  make_program(probe, &program, entry);
  const tb_kernel *kernel = NULL;
  ASSERT_OK(
      device->calls->load(device, &program, (tb_block_shape){probe->threads, probe->shared_bytes}, &kernel));

  memset(output, TB_PROBE_FILL, probe->output_bytes);
  u8 *in = upload(device, probe->input, probe->input_bytes),
     *out = upload(device, output, probe->output_bytes);
  if (device->info.simulated) {
    tb_simulator_hide(device, in);
    ASSERT_OK(tb_simulator_expose(device, in, probe->input_bytes, false));
  }
  probe_parameters parameters = {.in = in, .out = out};
  memcpy(parameters.arguments, probe->arguments, sizeof probe->arguments);
  tb_tensor_shape tensor = probe->tensor;
  tensor.base = probe->tensor_is_output ? out : in;
  if (tensor.lines) ASSERT_OK(device->calls->encode_tensor_map(device, &tensor, &parameters.map));

  const tb_launch launch = {.kernel = kernel,
                            .blocks = TB_MAX(probe->blocks, 1),
                            .cluster = probe->cluster,
                            .pdl = probe->pdl,
                            .parameters = &parameters,
                            .parameter_bytes = sizeof parameters};
  tilebed_status status = probe->foreign && device->info.simulated
                              ? launch_as_foreign(device, probe, &program, &parameters)
                              : device->calls->launch(device, &launch);
  if (status == TILEBED_OK) status = device->calls->copy(device, output, out, probe->output_bytes);
  device->calls->release(device, in);
  device->calls->release(device, out);
  return status;
}

static void *run(tb_device *device, const tb_probe *probe) {
  void *output = malloc(probe->output_bytes);
  ASSERT(output);
  EXPECT_OK(tb_probe_launch(device, probe, output));
  return output;
}

void *tb_probe_simulate(const tb_probe *probe) {
  char entry[64];
  tb_program program;
  tb_binary binary;
  make_program(probe, &program, entry);
  ASSERT_OK(tb_compile(&program, HOPPER, &binary));
  tb_binary_free(&binary);

  tb_device *device = tb_open_simulator();
  void *first = run(device, probe);
  for (uint64_t seed = 1; seed < SCHEDULES; seed++) {
    tb_simulator_set_schedule(device, seed);
    void *output = run(device, probe);
    tb_expect_same_bytes("another schedule's output", output, first, probe->output_bytes);
    free(output);
  }
  device->calls->close(device);
  return first;
}

void *tb_probe_on_gpu(const tb_probe *probe) {
  tb_device *device = tb_open_gpu_or_skip(HOPPER);
  void *output = run(device, probe);
  device->calls->close(device);
  return output;
}

void tb_expect_same_bytes(const char *what, const void *actual, const void *expected, size_t bytes) {
  size_t differences = 0;
  for (size_t at = 0; at < bytes; at += sizeof(u32)) {
    u32 found = 0, wanted = 0;
    memcpy(&found, (const u8 *)actual + at, TB_MIN(sizeof found, bytes - at));
    memcpy(&wanted, (const u8 *)expected + at, TB_MIN(sizeof wanted, bytes - at));
    if (found != wanted && differences++ < SHOWN_DIFFERENCES)
      tb_test_fail(TB_HERE, "%s has %08x at byte %zu, not %08x", what, found, at, wanted);
  }
  EXPECT_THAT(differences == 0, "%s differs in %zu words of %zu", what, differences, bytes / sizeof(u32));
}

void tb_expect_gpu_agrees(const tb_probe *probe) {
  void *real = tb_probe_on_gpu(probe), *simulated = tb_probe_simulate(probe);
  tb_expect_same_bytes("the simulator's output", simulated, real, probe->output_bytes);
  free(real);
  free(simulated);
}

void tb_register_probe_tests(const char *name, void (*on_simulator)(const void *),
                             void (*on_gpu)(const void *), const void *context) {
  tb_test_register(&(tb_test){.suite = "Instruction", .name = name, .run = on_simulator, .context = context});
  tb_test_register(&(tb_test){
      .suite = "InstructionOnGpu", .name = name, .labels = "unit;gpu", .run = on_gpu, .context = context});
}
