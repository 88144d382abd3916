/* The catalogue never changes, so the lists belong to the process and are only ever added to. Once they are
 * full, further patterns are matched anew each time. */
#include "dispatch/matches.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_LISTS = 512, MOST_ENTRIES = 4096 };

typedef struct {
  tb_config pattern; /* with the device's architecture */
  size_t first, end;
} list;

static list lists[MOST_LISTS];
static tb_catalogue_entry entries[MOST_ENTRIES];
static atomic_size_t list_count; /* readers take no lock, and see only finished lists */
static atomic_bool is_full;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static const list *find_list(const tb_config *pattern) {
  for (const list *l = lists, *end = lists + list_count; l < end; l++)
    if (l->pattern.types.a == pattern->types.a && memcmp(&l->pattern, pattern, sizeof *pattern) == 0)
      return l;
  return NULL;
}

static void add_entry(const tb_catalogue_entry *entry, void *context) {
  list *l = context;
  if (l->end < MOST_ENTRIES) entries[l->end] = *entry;
  l->end++;
}

/* NULL if there is no room, or if another thread is adding one. */
static const list *add_list(const tb_config *pattern) {
  if (is_full || pthread_mutex_trylock(&adding) != 0) return NULL;
  const size_t count = list_count, first = count ? lists[count - 1].end : 0;
  list added = {*pattern, first, first};
  tb_catalogue_match(pattern->arch, pattern, add_entry, &added);
  const bool fits = count < MOST_LISTS && added.end <= MOST_ENTRIES;
  if (fits)
    lists[count] = added, list_count = count + 1;
  else
    is_full = true;
  pthread_mutex_unlock(&adding);
  return fits ? &lists[count] : NULL;
}

void tb_visit_matches(int arch, const tb_config *pattern,
                      void (*visit)(const tb_catalogue_entry *entry, void *context), void *context) {
  tb_config key = *pattern;
  key.arch = arch;
  const list *l = find_list(&key);
  if (!l) l = add_list(&key);
  if (!l) tb_catalogue_match(arch, pattern, visit, context);
  for (size_t i = l ? l->first : 0; l && i < l->end; i++) visit(&entries[i], context);
}
