/* The defines and helper kernels that families share. kernels/config.h explains each define. */
#ifndef TB_CONFIG_PROGRAM_H
#define TB_CONFIG_PROGRAM_H

#include "config/geometry.h"

/* Starts the program of a mainloop, with what every family's kernels need. */
void tb_start_program(tb_program *program, const char *file, const char *entry, const tb_config *config,
                      const tb_geometry *g, tilebed_type accumulator);
/* Adds what a pipeline of stages and the general epilogue need. */
void tb_define_pipeline(tb_program *program, const tb_config *config, const tb_geometry *g,
                        const char *mma_header, int loader_threads);
/* As tb_config_phase, for the repack and the reduction. */
bool tb_helper_program(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block);

#endif
