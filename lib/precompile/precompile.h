/* Compiles kernels ahead of their first use, for `tilebed precompile` and for the library's own build. */
#ifndef TB_PRECOMPILE_PRECOMPILE_H
#define TB_PRECOMPILE_PRECOMPILE_H

#include <tilebed/tilebed.h>

typedef struct {
  char *const *kernels; /* names, and patterns over the dispatcher's kernels; ends in NULL */
  const int *archs;     /* compute capabilities; ends in 0 */
  int threads;          /* 0 for one on each core */
  const char *pack;     /* a file to write them to (compile/pack.h); may be NULL */
} tb_precompile_options;

typedef struct {
  size_t programs, bytes;
} tb_precompiled;

/* Compiles the kernels, and those that repack and reduce for them, into the disk cache. Without a pack, it
 * fails unless the cache holds them all in the end. */
tilebed_status tb_precompile(const tb_precompile_options *options, tb_precompiled *summary);

#endif
