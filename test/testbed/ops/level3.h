/* Complex products with interleaved parts, and the level-3 routines, as the testbed holds them. Each is a
 * plain product:
 *
 *     a rank update     has n = m, and the transpose of the caller's B, or for rank k of A, as its B
 *     SYMM, HEMM, TRMM  have k = m and A on the left; with `right_side` the subject is given the transpose
 */
#ifndef TB_TESTBED_OPS_LEVEL3_H
#define TB_TESTBED_OPS_LEVEL3_H

#include "base/routines.h"
#include "testbed/core/subject.h"

#include <string.h>

/* They lie in op_fields. */
typedef struct {
  tilebed_routine routine;
  tilebed_triangle triangle;
  bool right_side, unit_diagonal;
  bool in_place; /* TRMM's D starts as B, and is given as B */
} tb_level3_fields;

static inline tb_level3_fields tb_level3_fields_in(const char *op_fields) {
  tb_level3_fields fields;
  memcpy(&fields, op_fields, sizeof fields);
  return fields;
}

/* In lower case, by tilebed_routine, and ending in NULL. */
extern const char *const tb_routine_names[];

/* The operation's row in tb_op_modules. */
int tb_level3_op(bool complex_numbers);

/* What the library is called with. The result points into `scalars`. */
tilebed_level3_problem tb_level3_arguments(const tb_call *call, tilebed_complex scalars[2]);

/* ---- level3_data.c: tb_op_module's functions for the data and the reference ---- */

tilebed_status tb_level3_finish_data(struct tb_fixture *fixture);
tilebed_status tb_level3_rebuild_a(struct tb_product *product);
void tb_level3_apply_linear_terms(const struct tb_product *product);

#endif
