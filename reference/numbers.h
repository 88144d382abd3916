/* The host reference's own conversions between each element type and f64, which holds them all exactly. */
#ifndef TB_REFERENCE_NUMBERS_H
#define TB_REFERENCE_NUMBERS_H

#include "reference/gemm.h"

/* Marks a hot loop: on x86 it is also compiled for 256-bit vectors, and chosen when the program loads. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define TB_VECTORISED __attribute__((target_clones("fma", "default")))
#else
#define TB_VECTORISED
#endif

typedef struct {
  int bits;
  bool integer;
  int precision;                  /* significant bits, the hidden one included and the sign not */
  int min_exponent, max_exponent; /* of normal numbers; 0 for integers */
  double lowest, highest;         /* finite values */
} tb_format;

const tb_format *tb_format_of(tilebed_type type);

/* Replaces each value by the one that `type` would store: the nearest, ties to even. Types of up to 8 bits
 * saturate, with NaN giving an integer 0, and 6 in e2m1, and infinity giving NaN in e4m3; s32 wraps; the
 * others overflow to infinity.
 */
void tb_round_to(tilebed_type type, double *values, int64_t count);

/* Between the first matrix of a view and a packed row-major array. Reading tf32 rounds to nearest.
 * Writing first rounds `values` in place. */
void tb_read_matrix(tb_view view, int64_t rows, int64_t columns, double *values);
void tb_write_matrix(tb_view view, int64_t rows, int64_t columns, double *values);

/* How many elements into its matrix an element lies. */
int64_t tb_view_offset(tb_view view, int64_t row, int64_t column);
/* The view whose first element is element (row, column) of matrix `batch`. Where that is inside an
 * interleaved group, the view is good up to the group's end. */
tb_view tb_view_at(tb_view view, int64_t batch, int64_t row, int64_t column);
tb_view tb_transposed(tb_view view);
/* Row-major or column-major. */
tb_view tb_matrix_view(void *data, tilebed_type type, tilebed_layout layout, int64_t ld);
/* TILEBED_INTERLEAVED_32. Within a group, A, C and D are row-major and B is column-major. */
tb_view tb_interleaved_view(void *data, tilebed_type type, tilebed_layout within, int64_t ld);
/* Packed row-major f64. */
tb_view tb_view_of_doubles(double *values, int64_t columns);

#endif
