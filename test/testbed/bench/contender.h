/* A contender: one way of computing a problem, ours or a peer's. */
#ifndef TB_TESTBED_BENCH_CONTENDER_H
#define TB_TESTBED_BENCH_CONTENDER_H

#include "config/config.h"

enum { TB_NOTE_BYTES = 512 };

typedef struct {
  char name[TB_NAME_BYTES];
  char reason[TB_NOTE_BYTES]; /* why it was chosen, where that is known */
  /* Queues the problem on its stream. TILEBED_UNSUPPORTED is a refusal. */
  tilebed_status (*run)(const tilebed_problem *problem, void *context);
  void *context;
} tb_contender;

enum { TB_PEER_ALGORITHMS = 8 };

/* Another library, to compare with. */
typedef struct tb_peer tb_peer;
struct tb_peer {
  char name[64]; /* with its version */
  tb_contender standard;
  /* Gives the peer's best guesses for problems like this one whose matrices all start at multiples of
   * `alignment` bytes, and returns how many. They last until the next search. */
  int (*search)(tb_peer *peer, const tilebed_problem *problem, uint32_t alignment,
                tb_contender found[TB_PEER_ALGORITHMS]);
  void (*close)(tb_peer *peer);
};

#endif
