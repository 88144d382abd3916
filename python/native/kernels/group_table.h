#ifndef TB_PYTHON_GROUP_TABLE_H
#define TB_PYTHON_GROUP_TABLE_H

#define GROUP_TABLE_THREADS 128
#define GROUP_WORDS 11 /* the 64-bit fields of a tilebed_group */

/* Each field of group g is first + g * per_group + start * per_start + length * per_length, where the group
 * covers `length` indices from `start` of the size that is divided. */
typedef struct {
  long long first[GROUP_WORDS], per_group[GROUP_WORDS], per_start[GROUP_WORDS], per_length[GROUP_WORDS];
  const int *ends;
  long long *table;
  long long count, total; /* of the groups, and of the size */
} group_table_parameters;

#endif
