#include "testbed/report/drawing.h"

#include "base/arithmetic.h"

#include <inttypes.h>

/* One side of a drawing, in marks that each cover `step` rows or columns of D. */
typedef struct {
  int64_t size, step, marks;
  int64_t cells; /* of the verdict's map, in a mark */
  int64_t tile;  /* 0 where tiles are unknown or too small to draw */
} axis;

static axis make_axis(int64_t size, int64_t cell, int tile, int64_t most_marks) {
  int64_t step = cell;
  while (tb_divide_up(size, step) > most_marks) step *= 2;
  return (axis){size, step, tb_divide_up(size, step), step / cell, tile >= 2 * step ? tile : 0};
}

static bool starts_tile(const axis *side, int64_t mark) {
  return mark > 0 && side->tile && mark * side->step / side->tile != (mark - 1) * side->step / side->tile;
}

static bool is_wrong(const tb_wrong_elements *wrong, const axis *down, const axis *across, int64_t y,
                     int64_t x) {
  for (int64_t i = y * down->cells; i < TB_MIN((y + 1) * down->cells, TB_MAP_SIDE); ++i)
    for (int64_t j = x * across->cells; j < TB_MIN((x + 1) * across->cells, TB_MAP_SIDE); ++j)
      if (wrong->map[i][j]) return true;
  return false;
}

void tb_draw_as_text(FILE *out, const char *indent, const tb_wrong_elements *wrong,
                     const tb_profile *profile) {
  const axis down = make_axis(wrong->m, wrong->cell_rows, profile->declared.tile_m, 16);
  const axis across = make_axis(wrong->n, wrong->cell_columns, profile->declared.tile_n, 64);
  for (int64_t y = 0; y < down.marks; ++y) {
    if (starts_tile(&down, y)) {
      fputs(indent, out);
      for (int64_t x = 0; x < across.marks; ++x) fputs(starts_tile(&across, x) ? "+-" : "-", out);
      fputc('\n', out);
    }
    fputs(indent, out);
    for (int64_t x = 0; x < across.marks; ++x)
      fprintf(out, "%s%c", starts_tile(&across, x) ? "|" : "",
              is_wrong(wrong, &down, &across, y, x) ? '#' : '.');
    fputc('\n', out);
  }
  fprintf(out, "%s(a mark covers %" PRId64 " x %" PRId64 " elements; # holds a wrong one)\n", indent,
          TB_MIN(down.step, wrong->m), TB_MIN(across.step, wrong->n));
}

/* The coordinates are marks, and the browser stretches them. A thin matrix is widened to stay visible. */
void tb_draw_as_svg(FILE *out, const tb_wrong_elements *wrong, const tb_profile *profile) {
  const axis down = make_axis(wrong->m, wrong->cell_rows, profile->declared.tile_m, TB_MAP_SIDE);
  const axis across = make_axis(wrong->n, wrong->cell_columns, profile->declared.tile_n, TB_MAP_SIDE);
  const double pixels = 420 / (double)TB_MAX(TB_MAX(wrong->m, wrong->n), 10);
  fprintf(out,
          "<svg role=\"img\" aria-label=\"The wrong elements of D\" width=\"%.0f\" height=\"%.0f\" "
          "viewBox=\"0 0 %" PRId64 " %" PRId64 "\" preserveAspectRatio=\"none\">"
          "<rect class=\"right\" width=\"100%%\" height=\"100%%\"/><path class=\"wrong\" d=\"",
          TB_MAX(pixels * (double)wrong->n, 42), TB_MAX(pixels * (double)wrong->m, 42), across.marks,
          down.marks);
  for (int64_t y = 0; y < down.marks; ++y)
    for (int64_t x = 0, run = 0; x <= across.marks; ++x) {
      const bool marked = x < across.marks && is_wrong(wrong, &down, &across, y, x);
      if (!marked && run) fprintf(out, "M%" PRId64 " %" PRId64 "v1h-%" PRId64 "v-1z", x, y, run);
      run = marked ? run + 1 : 0;
    }
  fputs("\"/><path class=\"grid\" d=\"", out);
  for (int64_t row = down.tile; row && row < down.size; row += down.tile)
    fprintf(out, "M0 %gh%" PRId64, (double)row / (double)down.step, across.marks);
  for (int64_t column = across.tile; column && column < across.size; column += across.tile)
    fprintf(out, "M%g 0v%" PRId64, (double)column / (double)across.step, down.marks);
  fputs("\"/></svg>\n", out);
}
