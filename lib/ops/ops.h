/* The operations, for the families' tables of tiles to name. */
#ifndef TB_OPS_OPS_H
#define TB_OPS_OPS_H

#include "config/operation.h"

extern const tb_operation tb_gemm, tb_planar, tb_b2b;

#endif
