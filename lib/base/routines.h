/* The kinds of level-3 routine. */
#ifndef TB_BASE_ROUTINES_H
#define TB_BASE_ROUTINES_H

#include <tilebed/level3.h>

static inline bool tb_is_rank_update(tilebed_routine r) { return r >= TILEBED_SYRK && r <= TILEBED_HER2K; }
static inline bool tb_is_rank_k(tilebed_routine r) { return r == TILEBED_SYRK || r == TILEBED_HERK; }
static inline bool tb_is_rank_2k(tilebed_routine r) { return r == TILEBED_SYR2K || r == TILEBED_HER2K; }
static inline bool tb_has_square_a(tilebed_routine r) { return r >= TILEBED_SYMM; }
static inline bool tb_has_hermitian_d(tilebed_routine r) { return r == TILEBED_HERK || r == TILEBED_HER2K; }
static inline bool tb_is_hermitian(tilebed_routine r) { return tb_has_hermitian_d(r) || r == TILEBED_HEMM; }

#endif
