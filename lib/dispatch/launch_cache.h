/* A small product takes the GPU less time than checking it takes the host. So where a plain call comes to one
 * launch, that is remembered, and a call that is the same in every field goes straight to it. */
#ifndef TB_DISPATCH_LAUNCH_CACHE_H
#define TB_DISPATCH_LAUNCH_CACHE_H

#include "base/memo.h"

#include <tilebed/tilebed.h>

/* NULL if there is no memory. */
tb_memo *tb_launch_cache_create(void);

/* Text behind a pointer may change from call to call. */
static inline bool tb_is_cacheable(const tilebed_problem *problem) {
  return !problem->choice.kernel && !problem->epilogue.source;
}

/* tilebed_gemm, for a problem that is cacheable. */
tilebed_status tb_run_cached(tilebed_handle *handle, const tilebed_problem *problem);

#endif
