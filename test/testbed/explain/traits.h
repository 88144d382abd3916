/* Traits: things that a problem may have and a fault may need, such as padding in A or a beta of 0. */
#ifndef TB_TESTBED_EXPLAIN_TRAITS_H
#define TB_TESTBED_EXPLAIN_TRAITS_H

#include "testbed/worker/protocol.h"

typedef __uint128_t tb_traits; /* a bit for each */

/* Traits are numbered from 0. Removing one of the first `tb_simplifying_traits` makes a problem plainer;
 * removing a later one only makes it different. */
extern const int tb_simplifying_traits, tb_trait_count;

/* Returns whether the problem had it. The result may be outside the subject's domain. */
bool tb_trait_remove(int index, const tb_profile *profile, tb_problem *problem);
/* What follows "only": "with padding in A". */
const char *tb_trait_condition(int index);
/* Bit i is set where the problem has trait i. */
tb_traits tb_traits_of(const tb_problem *problem, const tb_profile *profile);

#endif
