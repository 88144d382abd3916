#include "common/tensor.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "device/gpu.h"
#include "reference/numbers.h"
#include "simulator/simulator.h"

#include <string.h>
#include <unistd.h>

enum {
  ALIGNMENT = 256,
  LEAST_GUARD = 512,
  MOST_GUARD = 32 << 10,
  MOST_PADDING = 32 << 20 /* bytes; a tensor with more is mapped sparsely */
};

static const tb_tensor_memory *memory_of(const tb_tensor *tensor) {
  return tensor->is_sparse ? &tensor->sparse : &tensor->dense;
}

static int64_t bytes_of(const tb_tensor *tensor, int64_t elements) {
  return tb_bytes_of(tensor->form.type, elements) << tensor->form.is_complex;
}

tb_lines tb_lines_of(int64_t rows, int64_t columns, tilebed_layout layout, bool interleaved) {
  const tb_lines plain = layout == TILEBED_ROW_MAJOR ? (tb_lines){rows, columns} : (tb_lines){columns, rows};
  return interleaved ? (tb_lines){tb_divide_up(plain.length, TB_INTERLEAVE), plain.count * TB_INTERLEAVE}
                     : plain;
}

int64_t tb_packed_bytes(tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns) {
  const tb_lines shape = tb_lines_of(rows, columns, layout, false);
  return shape.count * tb_bytes_of(type, shape.length);
}

tb_view tb_packed_view(void *data, tilebed_type type, tilebed_layout layout, int64_t rows, int64_t columns) {
  const int64_t length = tb_lines_of(rows, columns, layout, false).length;
  return tb_matrix_view(data, type, layout, tb_elements_in(type, tb_bytes_of(type, length)));
}

/* A matrix as runs of contiguous bytes, the first of which is `begin` bytes into the tensor. */
typedef struct {
  int64_t count, begin, bytes, step;
  int tail_bits; /* of each run's last byte that are elements, or 0 where all are */
} lines;

static lines lines_of(const tb_tensor *tensor, int64_t index) {
  const tb_matrix matrix = tb_tensor_matrix(tensor, index);
  const tb_lines shape =
      tb_lines_of(matrix.rows, matrix.columns, tensor->form.layout, tensor->form.interleaved);
  const int64_t begin = bytes_of(tensor, matrix.start), bytes = bytes_of(tensor, shape.length);
  if (shape.length == matrix.ld) return (lines){shape.count > 0, begin, shape.count * bytes, bytes, 0};
  return (lines){bytes ? shape.count : 0, begin, bytes, bytes_of(tensor, matrix.ld),
                 (int)(shape.length * tb_type_bits(tensor->form.type) % 8)};
}

/* ---- Views ---- */

tb_matrix tb_tensor_matrix(const tb_tensor *tensor, int64_t index) {
  return ((const tb_matrix *)tensor->matrices.data)[tensor->count == 1 ? 0 : index];
}

static tb_view view_in(const tb_tensor *tensor, const tb_space *space, int64_t index) {
  tb_view view = (tensor->form.interleaved ? tb_interleaved_view : tb_matrix_view)(
      space->base + tensor->span.begin + lines_of(tensor, index).begin, tensor->form.type,
      tensor->form.layout, tb_tensor_matrix(tensor, index).ld);
  if (tensor->form.is_complex) view.row_stride *= 2, view.column_stride *= 2;
  return view;
}

tb_view tb_tensor_image(const tb_tensor *tensor, int64_t index) {
  return view_in(tensor, &memory_of(tensor)->image, index);
}

tb_view tb_tensor_live(const tb_tensor *tensor, int64_t index) {
  return view_in(tensor, &memory_of(tensor)->live, index);
}

/* ---- Access ---- */

/* Makes whole pages between a matrix's lines read-only, or writable again. */
static tilebed_status protect_padding(const tb_tensor *tensor, bool protect) {
  enum { MOST_LINES = 256 };
  const lines l = lines_of(tensor, 0);
  const int64_t page = sysconf(_SC_PAGESIZE);
  for (int64_t line = 1; line < l.count && l.count <= MOST_LINES && tensor->count == 1; line++) {
    const int64_t next = tensor->span.begin + l.begin + line * l.step;
    const tb_byte_range pages = {tb_round_up(next - l.step + l.bytes, page), next / page * page};
    if (pages.begin < pages.end) TB_TRY(tb_space_set_writable(&memory_of(tensor)->live, pages, !protect));
  }
  return TILEBED_OK;
}

/* The simulator enforces a role to the byte. On the host, a tensor that touches an unmapped page also has its
 * input or its padding made read-only, which catches a subject that writes back the values that were there.
 */
static tilebed_status set_access(tb_tensor *tensor, bool sent) {
  const tb_space *live = &memory_of(tensor)->live;
  const tb_byte_range span = tensor->span;
  const tb_role role = tensor->form.role;
  if (tensor->is_sent == sent) return TILEBED_OK;
  tensor->is_sent = sent;
  if (tb_as_gpu(tensor->device) || role == TB_FORBIDDEN || span.begin == span.end) return TILEBED_OK;
  if (!tensor->device && (!tensor->form.edge || tensor->is_sparse)) return TILEBED_OK;
  if (!tensor->device)
    return role == TB_INPUT ? tb_space_set_writable(live, span, !sent) : protect_padding(tensor, sent);
  /* Only what is mapped, so that a stray access is reported with its line, and does not crash. */
  const tb_byte_range *pieces = tensor->pieces.data;
  for (int64_t i = 0; i < tensor->piece_count; i++) {
    const int64_t begin = TB_MAX(pieces[i].begin, span.begin), end = TB_MIN(pieces[i].end, span.end);
    if (sent)
      TB_TRY(
          tb_simulator_expose(tensor->device, live->base + begin, (size_t)(end - begin), role != TB_INPUT));
    else
      tb_simulator_hide(tensor->device, live->base + begin);
  }
  return TILEBED_OK;
}

/* ---- Laying out ---- */

static void close_memory(tb_tensor_memory *memory) {
  tb_space_close(&memory->image);
  tb_space_close(&memory->live);
  tb_space_close(&memory->seen);
}

static tilebed_status open_memory(tb_tensor_memory *memory, tb_device *gpu, int64_t bytes,
                                  const tb_byte_range *ranges, int64_t count) {
  close_memory(memory);
  tilebed_status status = tb_space_open(&memory->image, NULL, bytes, ranges, count);
  if (status == TILEBED_OK) status = tb_space_open(&memory->live, gpu, bytes, ranges, count);
  if (status == TILEBED_OK && gpu) status = tb_space_open(&memory->seen, NULL, bytes, ranges, count);
  if (status != TILEBED_OK) close_memory(memory);
  return status;
}

void tb_tensor_close(tb_tensor *tensor) {
  set_access(tensor, false);
  close_memory(&tensor->dense);
  close_memory(&tensor->sparse);
  free(tensor->matrices.data);
  free(tensor->pieces.data);
}

tilebed_status tb_tensor_begin(tb_tensor *tensor, int64_t count, tb_matrix **matrices) {
  TB_TRY(set_access(tensor, false));
  close_memory(&tensor->sparse);
  TB_TRY(tb_reserve(&tensor->matrices, count, sizeof(tb_matrix)));
  tensor->count = count;
  *matrices = tensor->matrices.data;
  return TILEBED_OK;
}

typedef struct {
  int64_t span_bytes, element_bytes, lines, widest_step;
} extent;

static extent measure(const tb_tensor *tensor) {
  extent total = {0};
  for (int64_t i = 0; i < tensor->count; i++) {
    const lines l = lines_of(tensor, i);
    if (l.count == 0) continue;
    total.span_bytes = TB_MAX(total.span_bytes, l.begin + (l.count - 1) * l.step + l.bytes);
    total.element_bytes += l.count * l.bytes;
    total.lines += l.count;
    total.widest_step = TB_MAX(total.widest_step, l.step);
  }
  return total;
}

static int64_t first_byte(const tb_tensor *tensor, int64_t span_bytes, int64_t space_bytes) {
  const int64_t offset = bytes_of(tensor, tensor->form.offset);
  const int64_t alignment = TB_MAX(tensor->form.alignment, bytes_of(tensor, 1));
  if (tensor->form.edge == TB_EDGE_END)
    return (space_bytes - span_bytes - offset) / alignment * alignment + offset;
  return (tensor->form.edge == TB_EDGE_START ? 0 : MOST_GUARD) + offset;
}

static tilebed_status choose_pieces(tb_tensor *tensor, extent total, int64_t space_bytes) {
  TB_TRY(tb_reserve(&tensor->pieces, tensor->is_sparse ? total.lines : 1, sizeof(tb_byte_range)));
  tb_byte_range *pieces = tensor->pieces.data;
  int64_t count = 0;
  if (!tensor->is_sparse) pieces[count++] = tensor->span;
  for (int64_t i = 0; tensor->is_sparse && i < tensor->count; i++) {
    const lines l = lines_of(tensor, i);
    for (int64_t line = 0, at = tensor->span.begin + l.begin; line < l.count; line++, at += l.step)
      pieces[count++] = (tb_byte_range){at, at + l.bytes};
  }
  /* A guard is wide enough to catch a line too many. */
  const int64_t guard = LEAST_GUARD + (tensor->is_sparse ? 0 : TB_MIN(2 * total.widest_step, MOST_GUARD));
  for (int64_t i = 0; i < count; i++)
    pieces[i] =
        (tb_byte_range){TB_MAX(pieces[i].begin - guard, 0), TB_MIN(pieces[i].end + guard, space_bytes)};
  tensor->piece_count = tb_join_ranges(pieces, count);
  return TILEBED_OK;
}

/* One bit tells outputs from inputs, so that copying one's padding to the other shows too. */
static uint64_t guard_pattern(tb_tensor_form form) {
  const uint64_t output = form.role == TB_OUTPUT || form.role == TB_SCRATCH;
  switch (form.type) {
  case TILEBED_F64: return 0x7ff5a5a5a5a5a5a4u + output;
  case TILEBED_F32:
  case TILEBED_TF32: return 0x7fa5a5a4u + output;
  case TILEBED_F16: return 0x7d54u + output;
  case TILEBED_BF16: return 0x7fa4u + output;
  case TILEBED_E4M3:
  case TILEBED_E5M2: return output ? 0xff : 0x7f;
  default: return 0xa5a5a5a4u + output;
  }
}

static void fill_guards(const tb_tensor *tensor) {
  const uint64_t pattern = guard_pattern(tensor->form);
  const tb_byte_range *pieces = tensor->pieces.data;
  for (int64_t i = 0; i < tensor->piece_count; i++) {
    char *piece = memory_of(tensor)->image.base + pieces[i].begin;
    const int64_t bytes = pieces[i].end - pieces[i].begin;
    memcpy(piece, &pattern, (size_t)tb_bytes_of(tensor->form.type, 1));
    for (int64_t done = tb_bytes_of(tensor->form.type, 1); done < bytes; done *= 2)
      memcpy(piece + done, piece, (size_t)TB_MIN(done, bytes - done));
  }
}

tilebed_status tb_tensor_lay_out(tb_tensor *tensor, tb_tensor_form form) {
  tensor->form = form;
  const extent total = measure(tensor);
  tensor->is_sparse =
      !form.dense && total.span_bytes - total.element_bytes > MOST_PADDING + total.lines * LEAST_GUARD;

  const int64_t slack = 2 * MOST_GUARD + LEAST_GUARD + ALIGNMENT + bytes_of(tensor, form.offset);
  int64_t bytes = tb_round_up(total.span_bytes + slack, TB_SPACE_UNIT);
  if (!tensor->is_sparse) bytes = TB_MAX(bytes, tensor->dense.live.bytes);
  tensor->span.begin = first_byte(tensor, total.span_bytes, bytes);
  tensor->span.end = tensor->span.begin + total.span_bytes;
  TB_TRY(choose_pieces(tensor, total, bytes));

  if (tensor->is_sparse)
    TB_TRY(open_memory(&tensor->sparse, tb_as_gpu(tensor->device), bytes, tensor->pieces.data,
                       tensor->piece_count));
  else if (bytes > tensor->dense.live.bytes)
    TB_TRY(open_memory(&tensor->dense, tb_as_gpu(tensor->device), bytes, &(tb_byte_range){0, bytes}, 1));
  fill_guards(tensor);
  return TILEBED_OK;
}

/* ---- There and back ---- */

static tilebed_status copy_range(const tb_tensor *tensor, const tb_space *to, const tb_space *from,
                                 tb_byte_range range) {
  tb_device *gpu = tb_as_gpu(tensor->device);
  const size_t bytes = (size_t)(range.end - range.begin);
  char *target = to->base + range.begin, *source = from->base + range.begin;
  if (!gpu || !bytes) {
    memcpy(target, source, bytes);
    return TILEBED_OK;
  }
  /* Not the device's own copy, which waits: on a GPU that tests share, each wait costs a time slice. */
  CUcontext previous = tb_gpu_enter(gpu);
  const tilebed_status status =
      TB_CUDA(tb_gpu_driver(gpu), cuMemcpy, (CUdeviceptr)target, (CUdeviceptr)source, bytes);
  tb_gpu_leave(gpu, previous);
  return status;
}

tilebed_status tb_tensor_send(tb_tensor *tensor) {
  const tb_tensor_memory *memory = memory_of(tensor);
  const tb_byte_range *pieces = tensor->pieces.data;
  TB_TRY(set_access(tensor, false));
  for (int64_t i = 0; i < tensor->piece_count; i++)
    TB_TRY(copy_range(tensor, &memory->live, &memory->image, pieces[i]));
  return set_access(tensor, true);
}

/* Takes the elements out of `seen` and puts the image's back, so that only stray writes still differ. */
static void extract_elements(const tb_tensor *tensor, char *seen, const char *image, char *packed) {
  for (int64_t i = 0; i < tensor->count; i++) {
    const lines l = lines_of(tensor, i);
    for (int64_t line = 0, at = tensor->span.begin + l.begin; line < l.count; line++, at += l.step) {
      packed = mempcpy(packed, seen + at, (size_t)l.bytes);
      const int64_t last = at + l.bytes - 1;
      const int stray_bits = l.tail_bits ? (seen[last] ^ image[last]) & 0xff << l.tail_bits : 0;
      memcpy(seen + at, image + at, (size_t)l.bytes);
      if (stray_bits) seen[last] = (char)(image[last] ^ stray_bits);
    }
  }
}

/* The same for complex elements, whose parts are packed apart. */
static void extract_complex(const tb_tensor *tensor, char *seen, const char *image, char *packed) {
  const int64_t part = tb_type_bytes(tensor->form.type), plane = measure(tensor).element_bytes / 2;
  for (int64_t i = 0; i < tensor->count; i++) {
    const lines l = lines_of(tensor, i);
    for (int64_t line = 0, at = tensor->span.begin + l.begin; line < l.count; line++, at += l.step) {
      for (const char *element = seen + at; element < seen + at + l.bytes;
           element += 2 * part, packed += part) {
        memcpy(packed, element, (size_t)part);
        memcpy(packed + plane, element + part, (size_t)part);
      }
      memcpy(seen + at, image + at, (size_t)l.bytes);
    }
  }
}

/* The same for a matrix whose last group may have holes, which count as padding. */
static void extract_interleaved(const tb_tensor *tensor, const tb_space *seen, char *packed) {
  const tb_matrix matrix = tb_tensor_matrix(tensor, 0);
  for (int64_t row = 0; row < matrix.rows; row++)
    for (int64_t column = 0; column < matrix.columns; column += TB_INTERLEAVE) {
      const size_t bytes = (size_t)bytes_of(tensor, TB_MIN(matrix.columns - column, TB_INTERLEAVE));
      void *run = tb_view_at(view_in(tensor, seen, 0), 0, row, column).data;
      packed = mempcpy(packed, run, bytes);
      memcpy(run, tb_view_at(tb_tensor_image(tensor, 0), 0, row, column).data, bytes);
    }
}

tilebed_status tb_tensor_collect(tb_tensor *tensor, void *packed, tb_stray_write *stray) {
  const tb_tensor_memory *memory = memory_of(tensor);
  const tb_space *seen = tb_as_gpu(tensor->device) ? &memory->seen : &memory->live;
  const char *image = memory->image.base;
  const tb_byte_range *pieces = tensor->pieces.data;
  const tb_byte_range guards[] = {{pieces->begin, tensor->span.begin}, {tensor->span.end, pieces->end}};
  const bool only_guards = tensor->form.role == TB_SCRATCH;
  const tb_byte_range *ranges = only_guards ? guards : pieces;
  const int64_t count = only_guards ? 2 : tensor->piece_count;

  for (int64_t i = 0; tb_as_gpu(tensor->device) && i < count; i++)
    TB_TRY(copy_range(tensor, seen, &memory->live, ranges[i]));
  if (tensor->form.role == TB_OUTPUT && tensor->form.interleaved)
    extract_interleaved(tensor, seen, packed);
  else if (tensor->form.role == TB_OUTPUT && tensor->form.is_complex)
    extract_complex(tensor, seen->base, image, packed);
  else if (tensor->form.role == TB_OUTPUT)
    extract_elements(tensor, seen->base, image, packed);
  *stray = (tb_stray_write){0};
  for (int64_t i = 0; i < count && !stray->found; i++) {
    int64_t at = ranges[i].begin;
    if (memcmp(seen->base + at, image + at, (size_t)(ranges[i].end - at)) == 0) continue;
    while (at < ranges[i].end && seen->base[at] == image[at]) at++;
    *stray = (tb_stray_write){true, tb_elements_in(tensor->form.type, at) -
                                        tb_elements_in(tensor->form.type, tensor->span.begin)};
    stray->element >>= tensor->form.is_complex;
  }
  return TILEBED_OK;
}
