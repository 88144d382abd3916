#include <sgemm.cu>
#include <tilebed/subject.h>

static tilebed_status run(const tilebed_problem *p, void *) {
  sgemm(p->m, p->n, p->k, (const float *)p->a.data, (const float *)p->b.data, (float *)p->d.data);
  return TILEBED_OK;
}

static tilebed_status do_nothing(const tilebed_problem *, void *) { return TILEBED_OK; }

static tilebed_subject declare(const char *name, decltype(run) *function) {
  tilebed_subject subject = {TILEBED_SUBJECT_VERSION, name, function, nullptr, true};
  subject.layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR);
  subject.limits =
      TILEBED_ONLY_ALPHA_ONE | TILEBED_ONLY_BETA_ZERO | TILEBED_ONLY_PACKED | TILEBED_ONLY_DEFAULT_STREAM;
  return subject;
}

static const tilebed_subject first = declare("first; [1]", run), second = declare("does nothing", do_nothing);
const tilebed_subject *const tilebed_subjects_under_test[] = {&first, &second, nullptr};
