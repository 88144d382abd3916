/* The best few decisions so far, by some measure of time. */
#ifndef TB_DISPATCH_SHORTLIST_H
#define TB_DISPATCH_SHORTLIST_H

#include "plan/plan.h"

typedef struct {
  double time;
  tb_decision *decision;
} tb_shortlisted;

/* Start it with room for `most` of both, and with an infinite cutoff or a lower one. */
typedef struct {
  tb_shortlisted *places; /* with the quickest first */
  tb_decision *decisions; /* in any order */
  int most;
  double cutoff; /* it takes nothing that is as slow as this */
  int count;
} tb_shortlist;

/* Returns where to write a decision whose time is under the cutoff. If need be, it replaces the slowest. */
tb_decision *tb_shortlist_add(tb_shortlist *list, double time);

#endif
