/* Seeded damage to a text, for fuzzing the readers of users' files. */
#ifndef TB_UNIT_MANGLE_H
#define TB_UNIT_MANGLE_H

#include <stdlib.h>
#include <string.h>

enum { TB_MANGLED_BYTES = 4096 };

/* Copies `text`, which fills at most half of `mangled`, and makes a few cuts, repeats and changes of a byte.
 */
static inline void tb_mangle(const char *text, unsigned *seed, char mangled[TB_MANGLED_BYTES]) {
  static const char telling[] = ",;\t|\"\r\n #-.0919ex\xFF";
  memcpy(mangled, text, strlen(text) + 1);
  for (int edits = 1 + rand_r(seed) % 4; edits > 0 && *mangled; edits--) {
    char *at = mangled + (size_t)rand_r(seed) % strlen(mangled);
    const size_t rest = strlen(at), span = 1 + (size_t)rand_r(seed) % (rest < 20 ? rest : 20);
    switch (rand_r(seed) % 4) {
    case 0: memmove(at, at + span, rest - span + 1); break;
    case 1: memmove(at + span, at, rest + 1); break;
    case 2: *at = telling[(size_t)rand_r(seed) % strlen(telling)]; break;
    default: *at = (char)rand_r(seed);
    }
  }
}

#endif
