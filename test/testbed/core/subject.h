/* A subject as the testbed holds it: a declaration with its defaults filled in, and where it runs. */
#ifndef TB_TESTBED_CORE_SUBJECT_H
#define TB_TESTBED_CORE_SUBJECT_H

#include "testbed/core/domain.h"
#include "testbed/core/op.h"

#include <tilebed/subject.h>

struct tb_subject {
  tilebed_subject declared; /* `name` is NULL here; see below */
  char name[TB_NAME_BYTES];
  tb_device *device; /* whose memory holds the operands; NULL for the host's */
  /* Set for the library's own subjects, which are held to tilebed.h and not merely to BLAS. */
  tilebed_handle *handle;
  bool is_dispatcher; /* then it takes any types; otherwise `name` is the kernel to force */
  bool is_simt;       /* then it rounds each sum, whatever its types */
  int op;             /* as in tb_problem */
  /* The batches that a kernel is named for. TILEBED_SINGLE leaves it to the features. */
  tilebed_batching batching;
  bool interleaved, conjugate_a, conjugate_b;
  int options[TB_OPTIONS];     /* in a kernel's name: see tb_operation */
  bool splits_k;               /* takes split_k and stream_k */
  tilebed_math math;           /* that its problems ask for */
  int64_t widest_intermediate; /* of an operation that has one */
  const char *epilogue;        /* a user's source, which its plain problems then have; or NULL */
  /* Stands in for `declared.run`, and gets its context, where the call is not plain. */
  tilebed_status (*run_call)(const tb_call *call, void *context);
  /* Optional, for an interface that cannot say every problem of its operation: the last change to one that a
   * sweep has made, and the rules that it keeps. */
  void (*choose_call)(const tb_subject *subject, tb_problem *problem, tb_random *random);
  tilebed_status (*check_call)(const tb_subject *subject, const tb_problem *problem);
};

/* One of the testbed's own declarations is of another operation than the plain GEMM where its `run` is
 * tb_run_other_op. Its context then starts with these fields of tb_subject. */
typedef struct {
  int op, first_option;
  tilebed_status (*run_call)(const tb_call *call, void *context);
  void (*choose_call)(const tb_subject *subject, tb_problem *problem, tb_random *random);
  tilebed_status (*check_call)(const tb_subject *subject, const tb_problem *problem);
} tb_op_subject_context;

tilebed_status tb_run_other_op(const tilebed_problem *problem, void *context);

/* Somebody else's GEMM. Fails, naming the field, if the declaration is unsound. `device` is ignored unless
 * the subject declares `cuda`. Like the two below, it allocates nothing and the result may be copied. */
tilebed_status tb_subject_foreign(const tilebed_subject *declared, tb_device *device, tb_subject *subject);
/* One kernel of ours, through tilebed_gemm. The caller has checked tb_config_runs_on. */
void tb_subject_kernel(tilebed_handle *handle, const tb_config *config, tb_subject *subject);
void tb_subject_dispatcher(tilebed_handle *handle, tb_subject *subject);

/* What tilebed_choice.kernel must be. */
static inline const char *tb_forced_kernel(const tb_subject *subject) {
  return subject->handle && !subject->is_dispatcher ? subject->name : NULL;
}

tilebed_status tb_subject_run(const tb_subject *subject, const tb_call *call);

#endif
