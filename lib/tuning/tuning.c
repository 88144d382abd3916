/* The tuning file's format: reading it, looking a problem up, and writing one line. */
#include "tuning/tuning.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text_file.h"
#include "base/types.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The words of a line. Those before KERNEL are its key. */
enum { ARCH, A, B, D, ACCUMULATOR, M, N, K, BATCHING, COUNT, KERNEL, SPLIT_K, STREAM_K, WORDS };

static const char *const word_names[WORDS] = {"arch",   "a",       "b",       "d",        "accumulator",
                                              "m",      "n",       "k",       "batching", "count",
                                              "kernel", "split_k", "stream_k"};
/* Part of the file format: these spellings never change. */
static const char *const batchings[] = {"single", "strided", "array", "grouped"};

typedef struct {
  int64_t values[KERNEL];
} key;

typedef struct {
  key key;
  tilebed_choice choice;
} entry;

struct tb_tuning {
  char *text; /* cut into words; the kernels' names point into it */
  entry *entries;
  size_t count, capacity;
};

static int64_t operand_value(tilebed_type type, tilebed_layout layout) { return 2 * (int64_t)type + layout; }

static key key_of(int arch, const tilebed_problem *problem) {
  return (key){{arch, operand_value(problem->a.type, problem->a.layout),
                operand_value(problem->b.type, problem->b.layout),
                operand_value(problem->d.type, problem->d.layout), problem->accumulator, problem->m,
                problem->n, problem->k, problem->batch.kind, problem->batch.kind ? problem->batch.count : 1}};
}

/* Each reader gives the word's value, or -1 if it is malformed. */

static int64_t read_number(const char *word, int64_t most) {
  char *end;
  errno = 0;
  const int64_t value = strtoll(word, &end, 10);
  return isdigit((unsigned char)*word) && !*end && errno == 0 && value <= most ? value : -1;
}

static int64_t read_type(const char *word, size_t length) {
  const tilebed_type type = tb_type_from_name(word, length);
  return type ? (int64_t)type : -1;
}

static int64_t read_operand(const char *word) {
  const size_t last = strlen(word) - 1;
  const int64_t type = read_type(word, last);
  const int letter = tolower((unsigned char)word[last]);
  if (type < 0 || (letter != 'n' && letter != 't')) return -1;
  return operand_value((tilebed_type)type, letter == 'n' ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR);
}

static int64_t read_batching(const char *word) {
  for (size_t kind = 0; kind < TB_COUNT(batchings); kind++)
    if (strcasecmp(word, batchings[kind]) == 0) return (int64_t)kind;
  return -1;
}

static int64_t read_word(int place, const char *word) {
  switch (place) {
  case ARCH: return strncasecmp(word, "SM", 2) == 0 ? read_number(word + 2, INT32_MAX) : -1;
  case A:
  case B:
  case D: return read_operand(word);
  case ACCUMULATOR: return read_type(word, strlen(word));
  case BATCHING: return read_batching(word);
  case KERNEL: return 0; /* judged when it is used, so that one retired kernel does not spoil a file */
  case SPLIT_K: return read_number(word, INT32_MAX);
  case STREAM_K: return read_number(word, 1);
  default: return read_number(word, INT64_MAX);
  }
}

static tilebed_status add_entry(tb_tuning *tuning, char *const *words, int count) {
  TB_REQUIRE(count == WORDS, "the line has %d words, but needs %d", count, WORDS);
  int64_t values[WORDS];
  for (int place = 0; place < WORDS; place++) {
    values[place] = read_word(place, words[place]);
    TB_REQUIRE(values[place] >= 0, "%s cannot be \"%.80s\"", word_names[place], words[place]);
  }
  if (tuning->count == tuning->capacity) {
    tuning->capacity = 2 * tuning->capacity + 16;
    entry *grown = realloc(tuning->entries, tuning->capacity * sizeof *grown);
    if (!grown) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for its entries");
    tuning->entries = grown;
  }
  entry *added = &tuning->entries[tuning->count++];
  memcpy(added->key.values, values, sizeof added->key.values);
  added->choice = (tilebed_choice){
      .kernel = words[KERNEL], .split_k = (int32_t)values[SPLIT_K], .stream_k = values[STREAM_K]};
  return TILEBED_OK;
}

static tilebed_status check_version(char *const *words, int count) {
  const bool titled = count == 2 && strcasecmp(words[0], "tilebed-tuning") == 0;
  const int64_t version = titled ? read_number(words[1], INT64_MAX) : -1;
  TB_REQUIRE(version >= 1, "not a tuning file, which starts \"tilebed-tuning VERSION\"");
  if (version > TB_TUNING_VERSION)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the file's version is %" PRId64 ", but this release reads up to %d",
                   version, TB_TUNING_VERSION);
  return TILEBED_OK;
}

/* Counts all the words before any comment, and keeps the first WORDS. */
static int split(char *line, char *words[WORDS]) {
  line[strcspn(line, "#")] = '\0';
  int count = 0;
  char *rest;
  for (char *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest), count++)
    if (count < WORDS) words[count] = word;
  return count;
}

static tilebed_status read_lines(const char *origin, tb_tuning *tuning) {
  bool versioned = false;
  char *rest = tuning->text;
  for (int line = 1; rest; line++) {
    char *words[WORDS];
    const int count = split(tb_take_line(&rest), words);
    if (count == 0 && (versioned || rest)) continue;
    const tilebed_status status = versioned ? add_entry(tuning, words, count) : check_version(words, count);
    if (status != TILEBED_OK) return TB_FAIL(status, "%s:%d: %s", origin, line, tilebed_last_error());
    versioned = true;
  }
  return TILEBED_OK;
}

tilebed_status tb_tuning_parse(const char *origin, const char *text, tb_tuning **tuning) {
  *tuning = NULL;
  tb_tuning *parsed = calloc(1, sizeof *parsed);
  if (parsed) parsed->text = strdup(text);
  const tilebed_status status = parsed && parsed->text
                                    ? read_lines(origin, parsed)
                                    : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to read %s", origin);
  if (status == TILEBED_OK)
    *tuning = parsed;
  else
    tb_tuning_free(parsed);
  return status;
}

tilebed_status tb_tuning_load(const char *path, tb_tuning **tuning) {
  *tuning = NULL;
  char *text;
  TB_TRY(tb_read_text_file(path, TB_TUNING_MAX_BYTES, &text));
  const tilebed_status status = tb_tuning_parse(path, text, tuning);
  free(text);
  return status;
}

void tb_tuning_free(tb_tuning *tuning) {
  if (!tuning) return;
  free(tuning->entries);
  free(tuning->text);
  free(tuning);
}

bool tb_tuning_find(const tb_tuning *tuning, int arch, const tilebed_problem *problem,
                    tilebed_choice *choice) {
  const key wanted = key_of(arch, problem);
  for (size_t at = tuning ? tuning->count : 0; at-- > 0;) { /* the latest line wins */
    if (memcmp(&tuning->entries[at].key, &wanted, sizeof wanted) != 0) continue;
    *choice = tuning->entries[at].choice;
    return true;
  }
  return false;
}

static char letter_of(tilebed_layout layout) { return layout == TILEBED_COLUMN_MAJOR ? 'n' : 't'; }

void tb_tuning_line(int arch, const tilebed_problem *problem, const tilebed_choice *choice,
                    char line[TB_TUNING_LINE_BYTES]) {
  snprintf(line, TB_TUNING_LINE_BYTES,
           "SM%d %s%c %s%c %s%c %s %" PRId64 " %" PRId64 " %" PRId64 " %s %" PRId64 " %s %" PRId32 " %d\n",
           arch, tb_type_name(problem->a.type), letter_of(problem->a.layout), tb_type_name(problem->b.type),
           letter_of(problem->b.layout), tb_type_name(problem->d.type), letter_of(problem->d.layout),
           tb_type_name(problem->accumulator), problem->m, problem->n, problem->k,
           batchings[problem->batch.kind], key_of(arch, problem).values[COUNT], choice->kernel,
           choice->split_k, choice->stream_k);
}
