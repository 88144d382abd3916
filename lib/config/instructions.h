/* Which tensor-core instructions each architecture has. */
#ifndef TB_CONFIG_INSTRUCTIONS_H
#define TB_CONFIG_INSTRUCTIONS_H

#include "config/geometry.h"

/* The `index`th shape that the configuration's architecture has for its class (wmma or mma.sync) and input
 * type, best first; false past the last. */
bool tb_instruction_shape(const tb_config *config, int index, tb_shape *shape);

/* The most shared memory that a block may use; 0 for an architecture that tilebed does not know. */
int tb_arch_shared_bytes(int arch);

enum { TB_ARCHS = 6 };
extern const int tb_archs[TB_ARCHS];

#endif
