/* A program: one kernel source file and the defines that specialise it. */
#ifndef TB_COMPILE_PROGRAM_H
#define TB_COMPILE_PROGRAM_H

#include "compile/digest.h"

typedef struct {
  const char *name; /* as #include spells it, from the root of lib/kernels: "isa/gpu/memory.h" */
  const char *text;
} tb_source;

typedef struct {
  const tb_source *files;
  size_t count;
} tb_sources;

/* Every file under lib/kernels, embedded by the build. */
extern const tb_sources tb_kernel_sources;

enum { TB_DEFINES_BYTES = 1024, TB_MOST_SOURCES = 256 /* in tb_kernel_sources */ };

/* Some of tb_kernel_sources, as bits. */
typedef struct {
  uint64_t words[TB_MOST_SOURCES / 64];
} tb_source_set;

static inline bool tb_has_source(const tb_source_set *set, size_t i) {
  return set->words[i / 64] >> i % 64 & 1;
}

typedef struct {
  const char *file;               /* "sm90/gemm.c" */
  const char *entry;              /* the name that its KERNEL line gives */
  char defines[TB_DEFINES_BYTES]; /* "TILE_M=128 A_TYPE=f16"; the compiler adds TARGET_ARCH */
  tb_sources overlay;             /* files that add to tb_kernel_sources, or hide those of the same name */
  int blocks_per_sm;              /* in its launch bounds, which the compiler lowers if the kernel spills */
  int oldest_nvrtc;               /* that has its instructions: 1204 for 12.4, or 0 for any */
} tb_program;

void tb_program_define(tb_program *program, const char *name, const char *value);
void tb_program_define_number(tb_program *program, const char *name, int value);

/* The text of the file that `name` means in this program, the overlay's first; NULL if there is none. */
const char *tb_program_source(const tb_program *program, const char *name);
/* Those that the program may include. The compiler sees no others, so editing one recompiles nothing. */
tb_source_set tb_program_embedded_sources(const tb_program *program);
/* Covers the program's file, entry and defines, its overlay, and those sources. */
tb_digest tb_program_digest(const tb_program *program);

#endif
