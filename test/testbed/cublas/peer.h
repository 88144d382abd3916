/* A peer is a library that tilebed is compared with. It offers one or more algorithms for a plain GEMM. */
#ifndef TB_TESTBED_CUBLAS_PEER_H
#define TB_TESTBED_CUBLAS_PEER_H

#include "testbed/core/op.h"

typedef struct {
  char name[16];
  /* Queues the problem on its stream. TILEBED_UNSUPPORTED is a refusal. */
  tilebed_status (*run)(const tilebed_problem *problem, void *context);
  void *context;
  bool skips_activation; /* the peer cannot fuse it, and is timed without it */
} tb_peer_gemm;

enum { TB_PEER_ALGORITHMS = 8 };

typedef struct tb_peer tb_peer;
struct tb_peer {
  char name[64]; /* with its version */
  tb_peer_gemm standard;
  /* Gives the algorithms that the peer's heuristic suggests for problems like this one whose matrices all
   * start at multiples of `alignment` bytes, and returns how many. They last until the next search for the
   * same step of an operation. */
  int (*search)(tb_peer *peer, int step, const tilebed_problem *problem, uint32_t alignment,
                tb_peer_gemm found[TB_PEER_ALGORITHMS]);
  void (*close)(tb_peer *peer);
};

#endif
