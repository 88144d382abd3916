/* The ways to divide one kernel's k among blocks that are worth weighing. */
#ifndef TB_DISPATCH_SPLITS_H
#define TB_DISPATCH_SPLITS_H

#include "plan/plan.h"

enum { TB_MOST_SPLIT_CHOICES = 24 };

typedef struct {
  tb_split split;
  int splits;
} tb_split_choice;

typedef struct {
  tb_split_choice items[TB_MOST_SPLIT_CHOICES];
  int count;
} tb_split_choices;

/* `tiles` is the kernel's number of them in the problem. Where the key asks for a split, there is one choice.
 */
void tb_list_splits(const tb_problem_key *key, const tb_config *config, const tb_geometry *geometry,
                    double tiles, const tb_device_info *device, tb_split_choices *choices);

#endif
