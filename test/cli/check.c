/* `tilebed check`: from the command line to a run. */
#include "cli/check_options.h"
#include "cli/check_run.h"
#include "cli/command.h"
#include "cli/subjects.h"
#include "testbed/cases/selection.h"
#include "testbed/report/html.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* With "-", the JSON has standard output to itself, and the usual report goes to standard error. */
static FILE *open_json(const char *path) {
  if (strcmp(path, "-") != 0) return fopen(path, "we");
  FILE *json = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return json;
}

static int run_with_json(tb_run *run, const char *path) {
  if (!path) return tb_run_checks(run);
  run->json = open_json(path);
  const int status = run->json ? tb_run_checks(run) : 0;
  if (run->json && (ferror(run->json) | fclose(run->json)) == 0) return status;
  return tb_complain(status ? (tb_exit_status)status : TB_EXIT_USAGE, "cannot write %s: %s", path,
                     strerror(errno));
}

static int run_subjects(const tb_check_options *options, const char *const *subjects, size_t count,
                        int interrupt) {
  if (options->settings.replay[0] && count > 1)
    return tb_complain(TB_EXIT_USAGE, "--replay needs the name of one subject, and %zu are chosen", count);
  tb_run run = {&options->settings, subjects, count, (int)options->jobs, .interrupt = interrupt};
  if (options->report && tb_html_open(options->report, "index.html", &run.page) != TILEBED_OK)
    return tb_complain_of(TILEBED_INVALID_ARGUMENT);
  const int status = run_with_json(&run, options->json);
  const int report_status = run.page ? tb_complain_of(tb_html_close(run.page)) : 0;
  return status ? status : report_status;
}

static int check_cases(const tb_check_options *options, int interrupt) {
  tb_case_list list = {0};
  int status = tb_complain_of(tb_select_cases(&options->selection, &list));
  const char **names = calloc(list.count + 1, sizeof *names);
  for (size_t i = 0; names && i < list.count; ++i) names[i] = list.cases[i]->name;
  if (status == 0)
    status = names ? run_subjects(options, names, list.count, interrupt)
                   : tb_complain(TB_EXIT_NOTHING_RAN, "out of memory");
  free(names);
  tb_case_list_free(&list);
  return status;
}

static int check_foreign(const tb_check_options *options, int interrupt) {
  tb_subject_names chosen = {0};
  int status =
      tb_complain_of(tb_choose_subjects(&options->settings, options->selection.words, interrupt, &chosen));
  if (status == 0) status = run_subjects(options, (const char *const *)chosen.names, chosen.count, interrupt);
  tb_subject_names_free(&chosen);
  return status;
}

static int check(const tb_check_options *options, int interrupt) {
  if (options->settings.origin == TB_FROM_CASES) return check_cases(options, interrupt);
  if (tb_is_foreign(&options->settings)) return check_foreign(options, interrupt);
  return run_subjects(options, (const char *[]){"dispatcher"}, 1, interrupt);
}

int tb_check_main(int argc, char **argv) {
  tb_check_options options;
  int status = 0;
  if (!tb_read_check_options(argc, argv, &options, &status)) return status;

  /* The signals stay pending, where every thread sees them through the descriptor, and workers inherit the
   * mask. So Ctrl-C is never taken for a crash, the report is written, and then the signal has its effect. */
  sigset_t endings, before;
  sigemptyset(&endings);
  sigaddset(&endings, SIGINT);
  sigaddset(&endings, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &endings, &before);
  signal(SIGCHLD, SIG_DFL); /* were it ignored, workers' exit statuses would be lost */
  const int interrupt = signalfd(-1, &endings, SFD_CLOEXEC);
  status = check(&options, interrupt);
  close(interrupt);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}
