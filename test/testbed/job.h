/* A job: one call of the library, of any family, held as one or two plain problems. So the code that lays
 * out, fills and verifies plain problems serves back-to-back and planar ones too. */
#ifndef TB_TESTBED_JOB_H
#define TB_TESTBED_JOB_H

#include "config/config.h"

typedef enum { TB_PLAIN, TB_FUSED, TB_PLANAR } tb_family;

/*             TB_MAIN               TB_OTHER
 *   plain     the problem
 *   fused     the second product    the first, whose D is the second's A
 *   planar    the real parts        the imaginary parts, of alpha and beta too
 *
 * The main part has the stream, the choice and the workspace. */
typedef enum { TB_MAIN, TB_OTHER, TB_PARTS } tb_part;

/* Every type is filled in, and so are alpha and beta unless they are on the device. */
typedef struct {
  tb_family family;
  tilebed_problem parts[TB_PARTS];
  bool conjugate_a, conjugate_b;
  tilebed_sizes sizes;
} tb_job;

/* The words for each enumeration, by value and ending in NULL. */
extern const char *const tb_family_names[], *const tb_batching_names[], *const tb_tiling_names[],
                                                                            *const tb_math_names[];

tb_family tb_family_of(tb_operation operation);

static inline int tb_part_count(tb_family family) { return family == TB_PLAIN ? 1 : 2; }
/* How many of the parts, from the first, have a D that the caller sees. */
static inline int tb_output_count(tb_family family) { return family == TB_PLANAR ? 2 : 1; }

/* What follows an operand's name in a message: " (imaginary)", or "". */
const char *tb_part_remark(tb_family family, tb_part part);

tilebed_status tb_job_run(tilebed_handle *handle, const tb_job *job);
tilebed_status tb_job_plan(tilebed_handle *handle, const tb_job *job, tilebed_plan **plan);

/* A job as the plain products that another library would need for it: one, two or four. A planar job's alpha
 * and beta must be real. */
enum { TB_MOST_STEPS = 4 };
int tb_step_count(tb_family family);
/* The step may point into `scalars`. A planar job's even steps start a plane of D, and the odd ones add to
 * it. */
tilebed_problem tb_job_step(const tb_job *job, int step, double scalars[2]);

#endif
