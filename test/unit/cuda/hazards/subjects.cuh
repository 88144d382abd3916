/* Each file here is one correct GEMM, in which a template argument plants one hazard at a time. The file
 * lists them in HAZARDS(X), and defines `template <Hazard> launch` and `declare_domain`. Each becomes a
 * subject, and `correct` has no hazard. A comment that starts with @ names its line for hazards_test.c. */
#pragma once

#include <tilebed/subject.h>

#define ENUMERATOR(name) name
enum Hazard { correct, HAZARDS(ENUMERATOR) };

template <Hazard H> void launch(const tilebed_problem &problem, cudaStream_t stream);
static void declare_domain(tilebed_subject &subject);

template <Hazard H> tilebed_status run(const tilebed_problem *problem, void *) {
  launch<H>(*problem, (cudaStream_t)problem->stream);
  return cudaGetLastError() == cudaSuccess ? TILEBED_OK : TILEBED_DEVICE_ERROR;
}

template <Hazard H> const tilebed_subject *declare(const char *name) {
  static tilebed_subject subject = {TILEBED_SUBJECT_VERSION, name, run<H>, nullptr, true};
  subject.layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR);
  subject.limits =
      TILEBED_ONLY_ALPHA_ONE | TILEBED_ONLY_BETA_ZERO | TILEBED_ONLY_PACKED | TILEBED_ONLY_NONEMPTY;
  subject.max_size = 8192;
  declare_domain(subject);
  return &subject;
}

#define DECLARE(name) declare<name>(#name)
#define DECLARE_SUBJECTS \
  const tilebed_subject *const tilebed_subjects_under_test[] = {DECLARE(correct), HAZARDS(DECLARE), nullptr}
