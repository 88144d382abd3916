/* The shape of the source tree. */
#include "common/shell.h"
#include "common/shim.h"

/* Reads `grep -r` of the #include lines, and prints each pair of folders that include each other. A header is
 * looked for beside the file, and then in the build's include folders. */
static const char find_cycles[] =
    "function folder(path) { sub(/\\/[^\\/]*$/, \"\", path); return path }\n"
    "BEGIN { FS = \"\\\"\" }\n"
    "{ sub(/:.*/, \"\", $1); from = folder($1)\n"
    "  count = split(from \"/:lib/:lib/kernels/:test/:\", roots, \":\")\n"
    "  for (i = 1; i <= count; i++) {\n"
    "    path = roots[i] $2\n"
    "    while (sub(/[^\\/.]+\\/\\.\\.\\//, \"\", path)) {}\n"
    "    found = (getline ignored < path) >= 0; close(path)\n"
    "    if (found) { includes[from, folder(path)] = $1 \" includes \" path; break } } }\n"
    "END { for (pair in includes) { split(pair, ends, SUBSEP)\n"
    "  if (ends[1] < ends[2] && (ends[2], ends[1]) in includes) {\n"
    "    print includes[pair] \", and \" includes[ends[2], ends[1]]; failed = 1 } }\n"
    "  exit failed || !NR }\n";

static tb_shell_result cycles_in(const char *root) {
  tb_shell_write("cycles.awk", find_cycles);
  return tb_shell("program=$PWD/cycles.awk; cd '%s' && grep -rI '^ *# *include \"' lib reference test | "
                  "awk -f \"$program\"",
                  root);
}

TEST(Folders, no_two_include_each_other) { EXPECT_EXIT(cycles_in(TB_SOURCE_DIR), 0, ""); }

TEST(Folders, a_cycle_is_noticed) {
  tb_shell("mkdir -p lib/a lib/b reference test");
  tb_shell_write("lib/a/x.h", "#include \"b/y.h\"\n");
  tb_shell_write("lib/b/y.h", "#include \"../a/x.h\"\n");
  EXPECT_EXIT(cycles_in("."), 1, "lib/a/x.h includes lib/b/y.h, and lib/b/y.h includes lib/a/x.h");
}
