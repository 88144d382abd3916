/* What the subcommands of `tilebed` share: exit statuses, complaints, option values and the choice of device.
 */
#ifndef TB_TESTBED_COMMAND_COMMAND_H
#define TB_TESTBED_COMMAND_COMMAND_H

#include "base/error.h"

typedef enum {
  TB_EXIT_PASSED = 0,
  TB_EXIT_FAILED = 1,     /* a check failed */
  TB_EXIT_USAGE = 2,      /* bad usage, or an illegal name */
  TB_EXIT_NOTHING_RAN = 3 /* or the device that was asked for is missing */
} tb_exit_status;

/* Prints "tilebed: ..." on stderr, and returns `status`. */
int tb_complain(tb_exit_status status, const char *format, ...) TB_PRINTF(2, 3);
/* Complains with tilebed_last_error() of a failure to get started: bad usage for TILEBED_INVALID_ARGUMENT,
 * otherwise nothing ran. Returns 0 for TILEBED_OK. */
int tb_complain_of(tilebed_status status);

/* Reads an option's value as a whole decimal number from `least` to `most`. */
tilebed_status tb_parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
                              uint64_t *value);
/* Reads a compute capability: 90, sm90 or sm_90. */
tilebed_status tb_parse_arch(const char *option, const char *text, uint64_t *arch);

/* The name to open the device by: `requested` (from --device; may be NULL), or else $TILEBED_DEVICE, or else
 * "gpu" where a driver is installed and "sim" where none is. Under CTest's resource groups, "gpu" is the GPU
 * that CTest assigned. */
const char *tb_choose_device(const char *requested);

/* The subcommands. Each takes its own name, such as "tilebed list", as argv[0], and handles --help. */
int tb_list_main(int argc, char **argv);
int tb_check_main(int argc, char **argv);
int tb_simulate_main(int argc, char **argv);
int tb_precompile_main(int argc, char **argv);
int tb_resources_main(int argc, char **argv);
int tb_bench_main(int argc, char **argv);
int tb_tune_main(int argc, char **argv);

#endif
