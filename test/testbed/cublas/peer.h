/* A contender: one of a peer's ways of computing a plain problem. */
#ifndef TB_TESTBED_CUBLAS_PEER_H
#define TB_TESTBED_CUBLAS_PEER_H

#include "testbed/core/op.h"

typedef struct {
  char name[16];
  /* Queues the problem on its stream. TILEBED_UNSUPPORTED is a refusal. */
  tilebed_status (*run)(const tilebed_problem *problem, void *context);
  void *context;
  bool skips_activation; /* the peer cannot fuse it, and is timed without it */
} tb_contender;

enum { TB_PEER_ALGORITHMS = 8 };

/* Another library, to compare with. */
typedef struct tb_peer tb_peer;
struct tb_peer {
  char name[64]; /* with its version */
  tb_contender standard;
  /* Gives the peer's best guesses for problems like this one whose matrices all start at multiples of
   * `alignment` bytes, and returns how many. They last until the next search for the same step of a job. */
  int (*search)(tb_peer *peer, int step, const tilebed_problem *problem, uint32_t alignment,
                tb_contender found[TB_PEER_ALGORITHMS]);
  void (*close)(tb_peer *peer);
};

#endif
