/* A scene: one part of a trial set out in memory, as guarded tensors and the tilebed_problem that points at
 * them. */
#ifndef TB_TESTBED_RIG_SCENE_H
#define TB_TESTBED_RIG_SCENE_H

#include "testbed/rig/data.h"
#include "testbed/verdict.h"

/* The tensors that follow the four of tb_operand. */
enum {
  TB_SCALE_A = TB_OPERANDS,
  TB_SCALE_B,
  TB_BIAS,
  TB_EPILOGUE_DATA,
  TB_SCALARS,
  TB_TABLE,
  TB_SIZES,
  TB_WORKSPACE,
  TB_TENSORS
};

/* A user's epilogue gets as many scalars for its `data` as there are rows, columns or products, or this many.
 */
enum { TB_LEAST_EPILOGUE_DATA = 1024 };

typedef struct {
  const tb_subject *subject;
  tb_part part;
  tb_trial trial; /* that part's */
  tb_data_plan plan;
  tilebed_problem problem;
  tb_tensor tensors[TB_TENSORS];
  bool used[TB_TENSORS];
  tb_growable values;
} tb_scene;

void tb_scene_open(tb_scene *scene, const tb_subject *subject, tb_part part);
void tb_scene_close(tb_scene *scene);

/* Lays its part of the trial out and builds its problem. Every operand then holds poison, until
 * tb_scene_fill. */
tilebed_status tb_scene_arrange(tb_scene *scene, const tb_trial *given);
/* These two come after that. The first gives the job's table of sizes, and the second the problem a
 * workspace. */
tilebed_status tb_scene_add_sizes(tb_scene *scene, tilebed_sizes *sizes);
tilebed_status tb_scene_add_workspace(tb_scene *scene, size_t bytes);
/* Leaves a middle matrix alone. */
tilebed_status tb_scene_fill(tb_scene *scene);
tilebed_status tb_scene_send(tb_scene *scene);
/* Copies D to `result`, as tb_tensor_collect does, and fails the verdict if anything else was written. */
tilebed_status tb_scene_collect(tb_scene *scene, void *result, tb_verdict *verdict);

/* One product's matrix of an operand, as it was before the call: on the host, or in the subject's memory. */
tb_view tb_scene_image(const tb_scene *scene, tb_operand operand, int64_t product);
tb_view tb_scene_live(const tb_scene *scene, tb_operand operand, int64_t product);

/* Whether a part's operand is the caller's memory: it is no other operand's, and not the middle matrix. */
bool tb_is_given(const tb_trial *trial, tb_part part, tb_operand operand);
/* A part's problem with the given operands, and no vector, table or workspace. It points into `trial`. */
tilebed_problem tb_bare_problem(const tb_subject *subject, const tb_trial *trial,
                                void *const data[TB_OPERANDS]);

#endif
