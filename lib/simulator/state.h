/* A simulated device, as simulator.c and ptx.c both see it. */
#ifndef TB_SIMULATOR_DEVICE_STATE_H
#define TB_SIMULATOR_DEVICE_STATE_H

#include "simulator/machine/regions.h"
#include "simulator/ptx.h"

#include <pthread.h>

enum { TB_FIRST_CLUSTER_ARCH = 90 };

typedef struct {
  tb_device device;
  pthread_mutex_t lock; /* held for the whole of a launch, so launches take turns as on one stream */
  tb_machine *machine;
  tb_regions regions;
  tb_ptx_module *modules;
  struct tb_kernel *kernels;
  struct tb_loan *loans;
  uint64_t seed, patience;
  bool skips_kernels;
} tb_simulator;

static inline tb_simulator *tb_simulator_lock(tb_device *device) {
  tb_simulator *self = (tb_simulator *)device;
  pthread_mutex_lock(&self->lock);
  return self;
}

static inline void tb_simulator_unlock(tb_simulator *self) { pthread_mutex_unlock(&self->lock); }

tilebed_status tb_simulator_check_cluster(const tb_device *device, uint64_t blocks);
/* tb_ptx_run, with the lock held. `own` is given for our own kernels, which keep stricter rules. */
tilebed_status tb_simulator_run(tb_simulator *self, const tb_ptx_launch *launch, const tb_launch *own);

#endif
