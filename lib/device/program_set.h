/* The programs that many plans need, each once, so that they can be compiled side by side. */
#ifndef TB_DEVICE_PROGRAM_SET_H
#define TB_DEVICE_PROGRAM_SET_H

#include "device/device.h"

typedef struct {
  tb_program program;
  tb_block_shape block; /* of the first plan that needed it */
  void *memory;         /* that the program's overlay lies in, or NULL */
  tb_digest digest;
  int uses;
} tb_needed_program;

/* Start it at zero. */
typedef struct {
  tb_needed_program *items;
  size_t count;
} tb_program_set;

/* The set takes over `memory`, whatever the status. */
tilebed_status tb_program_set_add(tb_program_set *set, const tb_program *program, tb_block_shape block,
                                  void *memory);
/* Leaves only the first `most` of those that the device would have to compile. */
void tb_program_set_keep_uncompiled(tb_program_set *set, tb_device *device, size_t most);
/* `threads` is as in tb_parallel_for. */
tilebed_status tb_program_set_load(const tb_program_set *set, tb_device *device, int threads);
void tb_program_set_free(tb_program_set *set);

#endif
