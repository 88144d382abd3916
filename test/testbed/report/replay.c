#include "testbed/report/replay.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  FILE *out;
  tb_text_writer *put;
} line;

static void put_quoted(const line *to, const char *word) {
  static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,:/";
  if (*word && !word[strspn(word, plain)]) {
    to->put(word, to->out);
    return;
  }
  to->put("'", to->out);
  for (; *word; ++word) to->put(*word == '\'' ? "'\\''" : (char[]){*word, '\0'}, to->out);
  to->put("'", to->out);
}

static void put_word(const line *to, const char *word) {
  to->put(" ", to->out);
  put_quoted(to, word);
}

static void put_option(const line *to, const char *option, const char *value) {
  put_word(to, option);
  put_word(to, value);
}

static void put_number(const line *to, const char *option, uint64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, value);
  put_option(to, option, text);
}

static void put_subject(const line *to, const tb_settings *settings, const tb_outcome *outcome) {
  const char *subject = outcome->name;
  if (settings->origin == TB_FROM_DISPATCHER) put_word(to, "--dispatcher");
  if (settings->origin == TB_FROM_CUBLAS) put_word(to, "--cublas");
  if (settings->origin == TB_FROM_CBLAS) put_option(to, "--cblas", settings->library);
  char source[PATH_MAX];
  if (settings->cuda.file)
    put_option(to, "--cuda", realpath(settings->cuda.file, source) ? source : settings->cuda.file);
  else if (settings->origin == TB_FROM_PLUGIN)
    put_option(to, "--subject", settings->library);
  if (settings->cuda.call) put_option(to, "--call", settings->cuda.call);
  if (settings->epilogue[0]) put_option(to, "--epilogue", settings->epilogue);
  char domain[TB_DOMAIN_TEXT_BYTES];
  tb_domain_as_options(&outcome->domain, domain);
  to->put(domain, to->out);
  if (settings->origin != TB_FROM_DISPATCHER && *subject != '-') put_word(to, subject);
}

/* With one call, the dispatcher's problems too come in order in one process. */
static void put_sweep(const line *to, const tb_settings *settings, const tb_failure *failure) {
  put_option(to, "--level", tb_level_name(settings->level));
  put_number(to, "--seed", settings->seed);
  if (failure || settings->count)
    put_number(to, "--count", failure ? (uint64_t)failure->index + 1 : settings->count);
  if (failure && settings->origin == TB_FROM_DISPATCHER) put_number(to, "--jobs", 1);
}

/* The keywords to add to the call of tilebed.testing.check_gemm. An autotuned kernel's subjects are named
 * "NAME config NUMBER ...". */
static void put_keywords(const line *to, const tb_settings *settings, const tb_outcome *outcome,
                         const tb_failure *failure) {
  char problem[TB_PROBLEM_TEXT_BYTES], text[2 * TB_PROBLEM_TEXT_BYTES] = "check_gemm(..., ";
  memcpy(problem, settings->replay, sizeof problem);
  if (failure && !failure->needs_history) tb_problem_format(&failure->problem, problem);
  if (*problem)
    tb_append(text, sizeof text, "replay=\"%s\"", problem);
  else
    tb_append(text, sizeof text, "level=\"%s\", seed=%" PRIu64, tb_level_name(settings->level),
              settings->seed);
  if (!*problem && failure) tb_append(text, sizeof text, ", count=%" PRId64, failure->index + 1);
  const char *config = strstr(outcome->name, " config ");
  if (config) tb_append(text, sizeof text, ", config=%ld", strtol(config + strlen(" config "), NULL, 10));
  to->put(text, to->out);
  to->put(")", to->out);
}

void tb_write_replay(FILE *out, tb_text_writer *put, const tb_settings *settings, const tb_outcome *outcome,
                     const tb_failure *failure) {
  const line to = {out, put};
  if (settings->origin == TB_FROM_PYTHON) {
    put_keywords(&to, settings, outcome, failure);
    return;
  }
  char program[PATH_MAX] = "", folder[PATH_MAX];
  char *const *nvcc_arguments = settings->cuda.arguments;
  if (nvcc_arguments && getcwd(folder, sizeof folder)) { /* they may have relative paths */
    put("env", out);
    put_option(&to, "-C", folder);
    put(" ", out);
  }
  put_quoted(&to, readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? program : "tilebed");
  put_word(&to, "check");
  put_subject(&to, settings, outcome);
  if (settings->compile_for) {
    put_number(&to, "--compile-for", settings->compile_for);
    return;
  }
  if (outcome->profile.device.arch || !tb_is_foreign(settings)) put_option(&to, "--device", settings->device);
  if (settings->timeout) put_number(&to, "--timeout", settings->timeout);
  if (failure && !failure->needs_history) {
    char problem[TB_PROBLEM_TEXT_BYTES];
    tb_problem_format(&failure->problem, problem);
    put_option(&to, "--replay", problem);
  } else if (settings->replay[0]) {
    put_option(&to, "--replay", settings->replay);
  } else {
    put_sweep(&to, settings, failure);
  }
  if (nvcc_arguments) put_word(&to, "--");
  while (nvcc_arguments && *nvcc_arguments) put_word(&to, *nvcc_arguments++);
}
