/* The examination of one subject: open, compile, sweep, explain. Usually one thread does it all; the
 * dispatcher's sweep is long, and several threads share it, each with its own worker. */
#ifndef TB_TESTBED_CHECK_EXAMINATION_H
#define TB_TESTBED_CHECK_EXAMINATION_H

#include "testbed/explain/outcome.h"
#include "testbed/worker/worker.h"

#include <pthread.h>

typedef struct {
  tb_outcome *outcome;
  pthread_mutex_t *lock; /* guards all of this, until the examination is concluded */
  int examiners;         /* those who have yet to finish */

  double started, first_failed, lost_seconds;
  double largest_seconds; /* that the outcome's largest problem took */
  int64_t next_index;
  bool stopped;
} tb_examination;

/* Takes part. Fails only for what must end the whole run: the user's mistake, or a missing device.
 * `concluded` tells the last examiner that the outcome is final. */
tilebed_status tb_examine(tb_examination *examination, tb_worker *worker, bool *concluded);
void tb_outcome_free(tb_outcome *outcome);

#endif
