#include "reference/sparse.h"

#include "base/error.h"
#include "reference/numbers.h"

#define REFERENCE_FUNCTION static
#include "reference/kernels/reference_sparse.h"

#include <stdlib.h>

static bool write_on_host(const reference_sparse_parameters *p, tb_view to, tb_view dense) {
  double *written = malloc((size_t)(p->written.columns + p->dense.columns) * sizeof *written);
  if (!written) return false;
  double *read = written + p->written.columns;
  for (int64_t batch = 0; batch < p->written.count; batch++)
    for (int64_t row = 0; row < p->written.rows; row++) {
      tb_read_matrix(tb_view_at(dense, batch, row, 0), 1, p->dense.columns, read);
      for (int64_t column = 0; column < p->written.columns; column++) {
        const int64_t from = p->part == REFERENCE_METADATA ? -1 : dense_column(p, batch, row, column);
        written[column] = p->part == REFERENCE_METADATA ? metadata_byte(p, batch, row, column)
                          : from < 0                    ? 0
                                                        : read[from];
      }
      tb_write_matrix(tb_view_at(to, batch, row, 0), 1, p->written.columns, written);
    }
  free(written);
  return true;
}

tilebed_status tb_prune_and_compress(tb_device_reference *reference, const tb_sparse_matrix *matrix) {
  const int64_t m = matrix->m, k = matrix->k;
  const int bits = tb_format_of(matrix->dense.type)->bits;
  const int64_t row_bytes = (k * bits + 2047) / 2048 * 128, kept = row_bytes * 8 / bits,
                block_bytes = row_bytes * (bits > 8 ? 8 : 16);
  tb_view views[] = {
      matrix->dense, tb_matrix_view(matrix->compressed, matrix->dense.type, TILEBED_ROW_MAJOR, kept),
      tb_matrix_view((char *)matrix->compressed + m * row_bytes, TILEBED_U8, TILEBED_ROW_MAJOR, block_bytes)};
  views[REFERENCE_VALUES].batch_stride = matrix->compressed_stride * 8 / bits;
  views[REFERENCE_METADATA].batch_stride = matrix->compressed_stride;
  const int64_t rows[] = {m, m, (m + 63) / 64}, columns[] = {k, kept, block_bytes};
  reference_sparse_parameters p = {
      .dense = {tb_device_view(matrix->dense), m, k, matrix->count}, .seed = matrix->seed, .bits = bits};
  for (p.part = 0; p.part < REFERENCE_SPARSE_PARTS && k > 0; p.part++) {
    p.written =
        (reference_output){tb_device_view(views[p.part]), rows[p.part], columns[p.part], matrix->count};
    TB_TRY(reference->device ? tb_reference_launch(reference, "reference_sparse", &p, sizeof p)
                             : tb_host_status(write_on_host(&p, views[p.part], matrix->dense)));
  }
  return TILEBED_OK;
}
