/* Traits: things that a problem may have and a fault may need, such as padding in A or a beta of 0. */
#ifndef TB_TESTBED_EXPLAIN_TRAITS_H
#define TB_TESTBED_EXPLAIN_TRAITS_H

#include "testbed/worker/protocol.h"

typedef __uint128_t tb_traits; /* a bit for each */
enum { TB_TRAITS = 8 * sizeof(tb_traits) };

/* Removing a trait from this number on makes a problem plainer. Removing an earlier one only makes it
 * different. */
extern const int tb_first_simplifying_trait;

/* Returns what a report says after "only", as "with padding in A"; NULL if the problem lacks the trait. The
 * result may be outside the subject's domain. */
const char *tb_trait_remove(int index, const tb_profile *profile, tb_problem *problem);
/* Bit i is set where the problem has trait i. */
tb_traits tb_traits_of(const tb_problem *problem, const tb_profile *profile);

#endif
