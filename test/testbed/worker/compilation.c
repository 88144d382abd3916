#include "testbed/worker/compilation.h"

#include "compile/compile.h"
#include "dispatch/catalogue.h"

#include <stdio.h>

static tilebed_status compile(const tb_config *config, int arch, tb_compilation *compilation) {
  tb_program program;
  tb_binary binary;
  tb_config_program(config, &program);
  TB_TRY(tb_compile(&program, arch, &binary));

  char spills[48] = "", other_arch[24] = "";
  if (binary.spill_bytes) snprintf(spills, sizeof spills, ", %d bytes spilt", binary.spill_bytes);
  if (arch != config->arch) snprintf(other_arch, sizeof other_arch, " on sm_%d", arch);
  snprintf(compilation->summary, sizeof compilation->summary, "%d registers%s%s", binary.registers, spills,
           other_arch);

  if (binary.serialised)
    snprintf(compilation->fault, sizeof compilation->fault,
             "the assembler serialised wgmma or ignored setmaxnreg");
  else if (binary.spill_bytes && arch == config->arch && tb_catalogue_contains(config))
    snprintf(compilation->fault, sizeof compilation->fault,
             "%d bytes are spilt, and a kernel that the library ships may spill none", binary.spill_bytes);
  tb_binary_free(&binary);
  return TILEBED_OK;
}

tilebed_status tb_compile_case_for(const char *name, int arch, tb_compilation *compilation) {
  tb_config config;
  TB_TRY(tb_config_parse(name, &config));
  tb_device_info device = {.arch = arch, .shared_bytes_per_block = INT_MAX};
  snprintf(device.name, sizeof device.name, "sm_%d", arch);
  TB_TRY(tb_config_runs_on(&config, &device));
  return compile(&config, arch, compilation);
}

tilebed_status tb_compile_case_on(const char *name, const tb_device_info *device,
                                  tb_compilation *compilation) {
  enum { OLDEST_OF_CUDA_13 = 75 };
  tb_config config;
  TB_TRY(tb_config_parse(name, &config));
  const tilebed_status status = compile(&config, device->simulated ? config.arch : device->arch, compilation);
  if (status != TILEBED_UNSUPPORTED || !device->simulated || config.arch >= OLDEST_OF_CUDA_13) return status;

  TB_TRY(compile(&config, OLDEST_OF_CUDA_13, compilation));
  const tb_compilation plain = *compilation;
  snprintf(compilation->summary, sizeof compilation->summary,
           "%.100s; NOT compiled for sm_%d, which needs the NVRTC of CUDA 12", plain.summary, config.arch);
  return TILEBED_OK;
}
