/* The `tilebed` command: finds the subcommand and hands over to it. */
#include "base/arithmetic.h"
#include "cli/command.h"
#include "testbed/worker/protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  int (*main)(int argc, char **argv);
  const char *purpose;
} subcommands[] = {
    {"list", tb_list_main, "print the listed cases, one name a line"},
    {"check", tb_check_main, "check kernels, the dispatcher, or somebody else's GEMM"},
    {"simulate", tb_simulate_main, "run a CUDA program with its kernels on the simulator"},
    {"bench", tb_bench_main, "time problems or kernels on a GPU, beside cuBLAS if asked"},
    {"tune", tb_tune_main, "find the fastest kernel for each problem, and write a tuning file"},
    {"precompile", tb_precompile_main, "compile kernels ahead of their first call"},
    {"resources", tb_resources_main, "print this machine's GPUs as a CTest resource file"},
};

static void print_help(FILE *out) {
  fputs("Usage: tilebed COMMAND [OPTION...] [NAME|PATTERN...]\n\n", out);
  for (size_t i = 0; i < TB_COUNT(subcommands); ++i)
    fprintf(out, "  %-11s %s\n", subcommands[i].name, subcommands[i].purpose);
  fputs("\n`tilebed COMMAND --help` gives a command's options, and `tilebed --version` the version.\n"
        "Exit status: 0 all passed; 1 a check failed; 2 bad usage or an illegal name;\n"
        "3 nothing ran, or the device that was asked for is missing.\n",
        out);
}

static int run(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return TB_EXIT_USAGE;
  }
  if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
    print_help(stdout);
    return TB_EXIT_PASSED;
  }
  if (strcmp(argv[1], "--version") == 0) {
    puts("tilebed " TB_VERSION);
    return TB_EXIT_PASSED;
  }
  if (strcmp(argv[1], "worker") == 0) return tb_worker_main(NULL);
  for (size_t i = 0; i < TB_COUNT(subcommands); ++i) {
    if (strcmp(argv[1], subcommands[i].name) != 0) continue;
    static char title[32]; /* getopt starts its messages with argv[0] */
    snprintf(title, sizeof title, "tilebed %s", subcommands[i].name);
    argv[1] = title;
    return subcommands[i].main(argc - 1, argv + 1);
  }
  return tb_complain(TB_EXIT_USAGE, "there is no command '%s'; `tilebed --help` lists them", argv[1]);
}

int main(int argc, char **argv) {
  /* A check's shapes are random, and a benchmark compiles what it needs first, so neither gains from guesses.
   */
  setenv("TILEBED_COMPILE_AHEAD", "0", 0);
  const int status = run(argc, argv);
  if (status == TB_EXIT_PASSED && (fflush(stdout) != 0 || ferror(stdout)))
    return tb_complain(TB_EXIT_FAILED, "cannot write to standard output");
  return status;
}
