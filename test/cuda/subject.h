/* Subjects written in CUDA C++: compiling one, and running it on the simulator through the stand-in runtime.
 */
#ifndef TB_CUDA_SUBJECT_H
#define TB_CUDA_SUBJECT_H

#include "base/types.h"
#include "device/device.h"

#include <limits.h>
#include <tilebed/subject.h>

/* What `--cuda FILE --call CALL -- ARGUMENTS` says. */
typedef struct {
  const char *file;
  const char *call;       /* NULL where the file declares its own subjects */
  char *const *arguments; /* for nvcc, ending in NULL; may be NULL */
} tb_cuda_source;

/* Compiles the source for the named device, or finds it in the cache. nvcc's messages go to standard error.
 * `types` are those of a call's operands. `library` gets a path that lasts as long as this process. */
tilebed_status tb_cuda_build(const tb_cuda_source *source, tb_types types, const char *device,
                             char library[PATH_MAX]);

/* dlopen for a library of subjects. For a simulated device, it puts the stand-in runtime in place first. */
tilebed_status tb_cuda_load(const char *path, const char *device, void **library);

/* Makes broken rules the failures of a subject that tb_cuda_load loaded from `path`. A subject that
 * declares `cuda` gets the simulated device, which must not be closed. It serves one subject at a time. */
tilebed_status tb_cuda_simulate(const char *path, tilebed_subject *declared, tb_device **device);

/* Fails with TILEBED_NO_DEVICE once such a subject has needed a call or an instruction that the simulator
 * lacks. That is no fault of the subject's, so it must not become a verdict. */
tilebed_status tb_cuda_check_simulated(void);

/* Where the stand-in runtime is: a fixed path from the running program, in the build tree and installed. */
tilebed_status tb_cuda_find_stand_in(char path[PATH_MAX]);

/* Whether a device's name is "sim" or "sim:ARCH". */
bool tb_names_simulator(const char *device);

#endif
