/* A greedy set cover. It reads names and not configurations, so a new family or type joins by itself. */
#include "unit/cases/sample.h"

#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARCH, TYPE_A, TYPE_B, TYPE_D, FAMILY_AND_OPERATION, TRAITS };

typedef struct {
  char text[TRAITS][TB_NAME_BYTES]; /* "" once a chosen case has the same */
} traits;

/* A name is ARCH_Device_OPERATION_A_B_D_..., where each operand is a type and a letter for its layout. The
 * later words that hold no digit, such as `tensor_op_gmma` and `direct`, give the family. */
static void read_traits(const char *name, traits *found) {
  char copy[TB_NAME_BYTES], *rest = copy, *kind = found->text[FAMILY_AND_OPERATION];
  tb_config config;
  snprintf(copy, sizeof copy, "%s", name);
  if (tb_config_parse(name, &config) == TILEBED_OK) tb_config_name(&config, copy); /* without ignored words */
  int index = 0;
  for (const char *word; (word = strtok_r(rest, "_", &rest)); index++) {
    const size_t length = strlen(word), used = strlen(kind);
    if (index == 0)
      memcpy(found->text[ARCH], word, length);
    else if (index >= 3 && index <= 5)
      memcpy(found->text[TYPE_A + index - 3], word, length - 1);
    else if (index == 2 || !strpbrk(word, "0123456789"))
      snprintf(kind + used, TB_NAME_BYTES - used, "%s ", word);
  }
}

/* More new traits win, and among equals a case that is checked at `quick`. */
static int worth(const traits *open, const tb_case *listed) {
  int count = 0;
  for (int i = 0; i < TRAITS; i++) count += open->text[i][0] != '\0';
  return count ? 2 * count + listed->quick : 0;
}

void tb_sample_cases(const tb_case_list *list, bool *chosen) {
  traits *open = calloc(list->count + 1, sizeof *open);
  if (!open) abort();
  for (size_t i = 0; i < list->count; i++) read_traits(list->cases[i]->name, &open[i]);
  while (list->count) {
    size_t best = 0;
    for (size_t i = 1; i < list->count; i++)
      if (worth(&open[i], list->cases[i]) > worth(&open[best], list->cases[best])) best = i;
    if (!worth(&open[best], list->cases[best])) break;
    chosen[best] = true;
    const traits covered = open[best];
    for (size_t i = 0; i < list->count; i++)
      for (int j = 0; j < TRAITS; j++)
        if (strcmp(open[i].text[j], covered.text[j]) == 0) open[i].text[j][0] = '\0';
  }
  free(open);
}
