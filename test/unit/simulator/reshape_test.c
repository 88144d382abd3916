/* Tensor maps that a kernel has changed, with boxes that our own kernels never use. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "unit/simulator/probe.h"

#include <stdlib.h>

enum { LENGTH = 16, LINES = 12, BOX_LINES = 16, FIRST_X = 4, FIRST_LINE = 2, BOX_ROOM = 4096 };

typedef struct {
  const char *name;
  int box, swizzle_mode, fills_with_nan, line_step;
} box_form;

static const box_form forms[] = {{"box_without_swizzle", 20, 0, 0, 1},
                                 {"box_filled_with_nan", 16, 2, 1, 1},
                                 {"box_narrower_than_its_swizzle", 8, 3, 0, 1},
                                 {"box_of_every_other_line", 32, 3, 0, 2}};

static tb_probe probe_of(const box_form *form) {
  static u32 tensor[LINES * LENGTH];
  for (u32 i = 0; i < TB_COUNT(tensor); i++) tensor[i] = 0x3f800000 + i;
  return (tb_probe){.file = "reshape.c",
                    .name = "reshape",
                    .threads = 32,
                    .shared_bytes = 2 * BOX_ROOM,
                    .arguments = {form->box, form->swizzle_mode, form->fills_with_nan, form->line_step},
                    .input = tensor,
                    .input_bytes = sizeof tensor,
                    .output_bytes = BOX_ROOM + 128,
                    .tensor = {.element_bytes = 4,
                               .line_length = LENGTH,
                               .lines = LINES,
                               .matrices = 1,
                               .line_stride_bytes = 4 * LENGTH,
                               .swizzle_bytes = 128,
                               .box_lines = BOX_LINES}};
}

static void on_simulator(const void *context) {
  const box_form *form = context;
  const tb_probe probe = probe_of(form);
  u32 *words = tb_probe_simulate(&probe);
  const int width = 16 << form->swizzle_mode, pitch = TB_MAX(4 * form->box, width);
  int wrong = 0;
  for (int row = 0; row < BOX_LINES / form->line_step; row++)
    for (int x = 0; x < form->box; x++) {
      const int line = FIRST_LINE + row * form->line_step, at = row * pitch + 4 * x;
      const u32 fill = form->fills_with_nan ? 0x7ff77ff7 : 0;
      const u32 expected =
          line < LINES && FIRST_X + x < LENGTH ? 0x3f800000 + (u32)(line * LENGTH + FIRST_X + x) : fill;
      wrong += words[(at ^ (at >> 3 & (width - 16))) / 4] != expected;
    }
  EXPECT_EQ(wrong, 0);
  free(words);
}

static void on_gpu(const void *context) {
  const tb_probe probe = probe_of(context);
  tb_expect_gpu_agrees(&probe);
}

TEST_GENERATOR(probe_reshape) {
  for (const box_form *form = forms; form < forms + TB_COUNT(forms); form++)
    tb_register_probe_tests(form->name, on_simulator, on_gpu, form);
}
