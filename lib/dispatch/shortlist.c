#include "dispatch/shortlist.h"

#include "base/arithmetic.h"

tb_decision *tb_shortlist_add(tb_shortlist *list, double time) {
  const bool has_room = list->count < list->most;
  tb_decision *decision = has_room ? &list->decisions[list->count++] : list->places[list->most - 1].decision;
  int at = list->count - 1;
  for (; at > 0 && list->places[at - 1].time > time; at--) list->places[at] = list->places[at - 1];
  list->places[at] = (tb_shortlisted){time, decision};
  if (list->count == list->most) list->cutoff = TB_MIN(list->cutoff, list->places[list->most - 1].time);
  return decision;
}
