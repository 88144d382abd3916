/* The legal configuration nearest to an illegal one: a search of its neighbours, each change at a price. */
#include "config/rules.h"

#include "config/instructions.h"

#include <math.h>

/* Doubling or halving a side of the tile costs 1. */
static const double DROP_PRICE = 0.3, FAMILY_PRICE = 1, TYPE_PRICE = 3, ARCH_PRICE = 4, CLASS_PRICE = 6;

typedef struct {
  tb_config best;
  double price;
} search;

/* Tries each subset of the optional parts. */
static void vary_options(search *s, const tb_config *base, double price) {
  for (unsigned dropped = 0; dropped < 16; dropped++) {
    tb_config c = *base;
    const double total = price + DROP_PRICE * __builtin_popcount(dropped) +
                         (dropped & 8 && base->family->option ? FAMILY_PRICE : 0);
    if (dropped & 1) c.stages = 0;
    if (dropped & 2) c.instruction = (tb_shape){0};
    if (dropped & 4) c.warp = c.cluster = (tb_shape){0};
    if (dropped & 8)
      c.intermediate_n = c.conjugate_a = c.conjugate_b = 0, c.family = tb_default_family(c.kind);
    if (total < s->price && tb_config_complete(&c) == TILEBED_OK) *s = (search){c, total};
  }
}

/* Choice 0 is the side as it was. */
static int side(int wanted, int choice) {
  static const int usual[] = {8, 16, 32, 48, 64, 96, 128, 192, 256};
  return choice ? usual[choice - 1] : wanted;
}

static double side_price(int wanted, int taken) { return fabs(log2((double)taken / wanted)); }

static void vary_tile(search *s, tb_config c, double price) {
  enum { CHOICES = 10 };
  const tb_shape wanted = c.tile;
  for (int i = 0; i < CHOICES * CHOICES * CHOICES && price < s->price; i++) {
    c.tile = (tb_shape){side(wanted.m, i % CHOICES), side(wanted.n, i / CHOICES % CHOICES),
                        side(wanted.k, i / CHOICES / CHOICES)};
    vary_options(s, &c,
                 price + side_price(wanted.m, c.tile.m) + side_price(wanted.n, c.tile.n) +
                     side_price(wanted.k, c.tile.k));
  }
}

static void vary_class_and_arch(search *s, const tb_config *wanted, double price) {
  for (int kind = 0; kind < TB_CLASSES; kind++) {
    for (int i = 0; i < TB_ARCHS; i++) {
      tb_config c = *wanted;
      c.kind = (tb_class)((wanted->kind + (unsigned)kind) % TB_CLASSES);
      if (!c.family->option) c.family = tb_default_family(c.kind);
      c.arch = tb_archs[i];
      if (tb_names_cluster(c.kind) != tb_names_cluster(wanted->kind)) c.warp = c.cluster = (tb_shape){0};
      const double moved = c.arch == wanted->arch ? 0 : ARCH_PRICE + fabs(c.arch - wanted->arch + 0.0) / 100;
      vary_tile(s, c, price + moved + (kind ? CLASS_PRICE : 0));
    }
  }
}

bool tb_config_nearest(const tb_config *wanted, tb_config *nearest) {
  search s = {.price = INFINITY};
  for (unsigned reset = 0; reset < 16; reset++) {
    tb_config c = *wanted;
    if (reset & 1) c.types.b = TILEBED_DEFAULT_TYPE;
    if (reset & 2) c.types.d = TILEBED_DEFAULT_TYPE;
    if (reset & 4) c.types.accumulator = TILEBED_DEFAULT_TYPE;
    if (reset & 8) {
      if (c.types.a != TILEBED_F32 || c.kind == TB_SIMT) break;
      c.types.a = c.types.b = TILEBED_TF32;
    }
    c.types = tb_types_with_defaults(c.types);
    if (tb_types_check(c.types) == TILEBED_OK)
      vary_class_and_arch(&s, &c, TYPE_PRICE * __builtin_popcount(reset));
  }
  *nearest = s.best;
  return s.price < INFINITY;
}
