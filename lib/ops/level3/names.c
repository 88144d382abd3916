/* The names of complex and level-3 kernels, as CUTLASS spells them, and their rules:
 *
 *     Gemm_<A>_<B>_<D>                         with types such as cf64t, where c stands for complex
 *     Syrk_<A>_<D>[_l|_u]                      and Herk, Syr2k and Her2k, whose B is laid out as A is
 *     Symm_<A>_<B>[_<D>][_ls|_rs][_l|_u]       and Hemm; D is laid out as B is unless it is given
 *     Trmm_<A>_<B>_<D>[_ls|_rs][_l|_u][_nu|_un]
 *
 * The triangle and the kind of diagonal are arguments of the call, so their words select nothing. A name with
 * rs, for A on the right, is that of the transposed kernel.
 */
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "config/name_reader.h"
#include "config/rules.h"
#include "ops/level3/level3.h"

#include <ctype.h>
#include <strings.h>

/* The second option is set only between reading a name and completing it. */
enum { ROUTINE, IS_RIGHT_SIDED };
enum { MOST_ACCUMULATOR_REGISTERS = 128 };

static const char *const batching_suffixes[] = {"", "Batched", "Array", "Grouped"};

const char *tb_routine_name(tilebed_routine routine) {
  static const char *const names[] = {"Gemm", "Syrk", "Herk", "Syr2k", "Her2k", "Symm", "Hemm", "Trmm"};
  return names[routine];
}

static bool is_complex(const tb_config *c) { return c->operation->interleaves_parts; }

/* ---- Reading ---- */

static bool take_routine(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  if (tb_ignore_word(at, "GemmUniversal", ignored)) return true;
  for (tilebed_routine routine = TILEBED_GEMM; routine <= TILEBED_TRMM; routine++) {
    const size_t length = strlen(tb_routine_name(routine));
    if (strncasecmp(*at, tb_routine_name(routine), length) != 0) continue;
    c->options[ROUTINE] = (int)routine;
    *at += length;
    for (c->batching = TILEBED_SINGLE; c->batching <= TILEBED_GROUPED; c->batching++)
      if (tb_take_word(at, batching_suffixes[c->batching])) return true;
    return false;
  }
  return false;
}

static bool take_matrix(const char **at, const tb_config *c, tilebed_type *type, tilebed_layout *layout,
                        int *conjugate) {
  const char *rest = *at + is_complex(c);
  if ((tolower((unsigned char)**at) == 'c') != is_complex(c) ||
      !tb_take_matrix(&rest, type, layout, conjugate))
    return false;
  *at = rest;
  return true;
}

static bool take_matrices(const char **at, tb_config *c) {
  const tilebed_routine routine = tb_routine_of(c);
  if (!take_matrix(at, c, &c->types.a, &c->a_layout, &c->conjugate_a)) return false;
  if (tb_is_rank_update(routine)) {
    c->types.b = c->types.a, c->b_layout = tb_other_layout(c->a_layout);
    c->conjugate_b = c->conjugate_a ^ (is_complex(c) && tb_has_hermitian_d(routine));
  } else if (!take_matrix(at, c, &c->types.b, &c->b_layout, &c->conjugate_b)) {
    return false;
  }
  /* CUTLASS marks a Hermitian A, which it stores by columns, with an h. */
  if (routine == TILEBED_HEMM && c->conjugate_a) c->a_layout = TILEBED_COLUMN_MAJOR, c->conjugate_a = 0;
  if (take_matrix(at, c, &c->types.d, &c->d_layout, NULL)) return true;
  c->types.d = c->types.b == TILEBED_TF32 ? TILEBED_F32 : c->types.b, c->d_layout = c->b_layout;
  return routine == TILEBED_SYMM || routine == TILEBED_HEMM;
}

/* From the class to the tile. CUTLASS's fast_f32 and gaussian forms get the usual arithmetic, which is at
 * least as exact. */
static bool take_arithmetic(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  if (!tb_take_class(at, &c->kind)) {
    if (!tb_take_word(at, "tensorop")) return false;
    c->kind = TB_MMA;
  }
  tb_ignore_word(at, "fast", ignored);
  if (c->types.a == TILEBED_F32 && tb_take_word(at, "tf32")) c->types.a = c->types.b = TILEBED_TF32;
  if (is_complex(c) && tolower((unsigned char)**at) == 'c') ++*at;
  if (!tb_take_element_type(at, &c->types.accumulator, 0)) return false;
  tb_ignore_word(at, "gaussian", ignored);
  return true;
}

bool tb_level3_read_name(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  static const char *const run_time_words[] = {"l", "u", "nu", "un"};
  if (!take_routine(at, c, ignored) || (tb_routine_of(c) == TILEBED_GEMM && !is_complex(c)) ||
      !take_matrices(at, c))
    return false;
  if (tb_has_square_a(tb_routine_of(c)) && !tb_take_word(at, "ls"))
    c->options[IS_RIGHT_SIDED] = tb_take_word(at, "rs");
  for (size_t i = 0; i < TB_COUNT(run_time_words); i++) tb_ignore_word(at, run_time_words[i], ignored);
  return take_arithmetic(at, c, ignored);
}

/* ---- Writing ---- */

static void append_matrix(char text[TB_NAME_BYTES], const tb_config *c, tilebed_type type,
                          tilebed_layout layout, int conjugate) {
  tb_append(text, TB_NAME_BYTES, "_%s%s%c", is_complex(c) ? "c" : "", tb_type_name(type),
            tb_layout_letter(layout, conjugate));
}

void tb_level3_write_name(const tb_config *c, char text[TB_NAME_BYTES]) {
  text[0] = '\0';
  tb_append(text, TB_NAME_BYTES, "%s%s", tb_routine_name(tb_routine_of(c)), batching_suffixes[c->batching]);
  append_matrix(text, c, c->types.a, c->a_layout, c->conjugate_a);
  if (!tb_is_rank_update(tb_routine_of(c))) append_matrix(text, c, c->types.b, c->b_layout, c->conjugate_b);
  append_matrix(text, c, c->types.d, c->d_layout, false);
  tb_append(text, TB_NAME_BYTES, "_%s_%s", tb_class_name(c->kind), tb_type_name(c->types.accumulator));
}

/* ---- Rules ---- */

tilebed_status tb_level3_check_batching(tilebed_routine routine, tilebed_batching batching) {
  TB_REQUIRE(tb_is_strided(batching) || routine == TILEBED_GEMM ||
                 (batching == TILEBED_GROUPED && tb_is_rank_2k(routine)),
             "%s takes no %s", tb_routine_name(routine),
             batching == TILEBED_ARRAY ? "pointer arrays" : "groups");
  return TILEBED_OK;
}

static void transpose(tb_config *c) {
  c->a_layout = tb_other_layout(c->a_layout), c->b_layout = tb_other_layout(c->b_layout);
  c->d_layout = tb_other_layout(c->d_layout);
  c->tile = (tb_shape){c->tile.n, c->tile.m, c->tile.k};
  c->warp = (tb_shape){c->warp.n, c->warp.m, c->warp.k};
}

static bool has_legal_conjugates(const tb_config *c) {
  const tilebed_routine routine = tb_routine_of(c);
  if (tb_has_hermitian_d(routine)) return c->conjugate_a != c->conjugate_b;
  return routine == TILEBED_GEMM || !(c->conjugate_b || (c->conjugate_a && routine != TILEBED_TRMM));
}

tilebed_status tb_level3_complete(tb_config *c) {
  const tilebed_routine routine = tb_routine_of(c);
  const tb_types types = c->types;
  c->family = &tb_multistage_level3;
  if (c->options[IS_RIGHT_SIDED]) transpose(c), c->options[IS_RIGHT_SIDED] = 0;
  TB_REQUIRE(is_complex(c) || (routine != TILEBED_GEMM && !tb_is_hermitian(routine)),
             "%s takes complex types, such as cf64", tb_routine_name(routine));
  TB_REQUIRE((types.a == TILEBED_F32 || types.a == TILEBED_F64 || types.a == TILEBED_TF32) &&
                 types.b == types.a && types.d == types.accumulator,
             "complex and level-3 kernels are in f32 or f64 throughout, or have tf32 inputs and an f32 D");
  TB_REQUIRE(c->kind == TB_SIMT || c->kind == TB_MMA, "complex and level-3 kernels are simt or tensor_op");
  TB_REQUIRE(has_legal_conjugates(c), "%s cannot conjugate that operand", tb_routine_name(routine));
  TB_REQUIRE(!tb_is_rank_update(routine) || c->a_layout != c->b_layout, "a rank update's B is transposed");
  TB_REQUIRE(!tb_is_rank_update(routine) || TB_MAX(c->tile.m, c->tile.n) % TB_MIN(c->tile.m, c->tile.n) == 0,
             "one side of a rank update's tile must be a multiple of the other");
  /* CUTLASS's larger f32 tiles have no room for f64 accumulators, so they keep f32 ones. */
  if (tb_widens_to_f64(c) && !c->instruction.m &&
      c->warp.m * c->warp.n * c->operation->planes / 16 > MOST_ACCUMULATOR_REGISTERS)
    c->kind = TB_SIMT;
  return tb_level3_check_batching(routine, c->batching);
}
