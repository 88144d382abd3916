/* Reading case lists. Names need not be legal at this stage, so short ones serve. */
#include "base/arithmetic.h"
#include "base/text.h"
#include "common/scratch.h"
#include "common/shim.h"
#include "testbed/cases/braces.h"
#include "testbed/cases/case_list.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The cases of `text` as "name:line", with a star after those marked quick; or the error message. */
static const char *parsed_bytes(const char *text, size_t bytes) {
  static char result[TB_MESSAGE_BYTES];
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/list", tb_scratch_folder());
  FILE *file = fopen(path, "w");
  ASSERT(file && fwrite(text, 1, bytes, file) == bytes && fclose(file) == 0);
  tb_case_list list = {0};
  const tilebed_status status = tb_case_list_read(&list, path);
  snprintf(result, sizeof result, "%s", status == TILEBED_OK ? "" : tilebed_last_error());
  for (size_t i = 0; status == TILEBED_OK && i < list.count; ++i)
    tb_append(result, sizeof result, "%s%s:%d%s", i ? " " : "", list.cases[i]->name, list.cases[i]->line,
              list.cases[i]->quick ? "*" : "");
  tb_case_list_free(&list);
  return result;
}

static const char *parsed(const char *text) { return parsed_bytes(text, strlen(text)); }

TEST(CaseList, expands_braces_as_a_shell_does) {
  EXPECT_STREQ(parsed("a{n,t}b{1,2}"), "anb1:1 anb2:1 atb1:1 atb2:1");
  EXPECT_STREQ(parsed("x{,_s{2,3}}"), "x:1 x_s2:1 x_s3:1");
  EXPECT_STREQ(parsed("{{a,b}c,d}e"), "ace:1 bce:1 de:1");
}

TEST(CaseList, skips_comments_and_counts_lines) {
  EXPECT_STREQ(parsed("# a {\n\n  a  # b\n\tc#d\n# caf\xC3\xA9"), "a:3 c:4");
  EXPECT_STREQ(parsed(""), "");
}

TEST(CaseList, reads_files_from_any_editor) {
  EXPECT_STREQ(parsed("\xEF\xBB\xBF"
                      "a\r\n\r\nb \r\n"),
               "a:1 b:3");
  EXPECT_STREQ(parsed("a\rb"), "a:1 b:2");
  EXPECT_CONTAINS(parsed_bytes("\xFF\xFE"
                               "a\0",
                               4),
                  "UTF-16");
  EXPECT_CONTAINS(parsed("a\nb\xC2\xA0"), "list:2: byte 0xC2 in column 2");
}

TEST(CaseList, holds_each_name_once_in_its_underscore_form) {
  EXPECT_STREQ(parsed("a.1\nb\nA_1\na_1"), "a_1:1 b:2");
}

TEST(CaseList, is_quick_only_where_every_mention_is) {
  EXPECT_STREQ(parsed("{a,b,c} quick\nb\nc\tQUICK # again\nd\nd quick"), "a:1* b:1 c:1* d:4");
}

TEST(CaseList, names_the_line_of_a_mistake) {
  EXPECT_CONTAINS(parsed("a\nb{c"), "list:2: a '{' is never closed");
  EXPECT_CONTAINS(parsed("a}{"), "list:1: a '}' closes no '{'");
  EXPECT_CONTAINS(parsed("\n\na{n, t}"), "list:3: 't}' follows a space");
  EXPECT_CONTAINS(parsed("a quick b"), "list:1: 'b' follows a space");
}

static const char *parsed_repeat(const char *unit, size_t times) {
  const size_t length = strlen(unit);
  char *text = malloc(length * times);
  ASSERT(text);
  for (size_t i = 0; i < length * times; ++i) text[i] = unit[i % length];
  const char *result = parsed_bytes(text, length * times);
  free(text);
  return result;
}

TEST(CaseList, refuses_what_is_past_its_limits) {
  EXPECT_CONTAINS(parsed_repeat("a", TB_NAME_BYTES - 1), "aaa:1");
  EXPECT_CONTAINS(parsed_repeat("a", TB_NAME_BYTES), "a name may have 191 characters");
  EXPECT_CONTAINS(parsed_repeat("{", TB_BRACES_TEXT_BYTES), "a line may have 1023 characters");
  EXPECT_CONTAINS(parsed_repeat("{a,b}", 100), "100000 names at most");
  EXPECT_CONTAINS(parsed_repeat("a{,,,}\n", TB_CASES_PER_FILE / 4 + 1), "100000 names at most");
  EXPECT_CONTAINS(parsed_repeat("\n", TB_CASE_FILE_BYTES + 1), "limit of 4194304 bytes");
}

/* Any text gives either a message with its place, or names with no syntax left in them. */
TEST(CaseList, survives_random_text) {
  static const char *const pieces[] = {"{",  "}",    ",", "{a,b}",  "{,}", "a",           "SM80_",
                                       "\n", "\r\n", "#", " quick", " ",   "\xEF\xBB\xBF"};
  unsigned seed = 1;
  int accepted = 0, refused = 0;
  for (int round = 0; round < 20000; ++round) {
    char text[256] = "", *end = text;
    for (int count = rand_r(&seed) % 12; count > 0; --count)
      end = stpcpy(end, rand_r(&seed) % 32 ? pieces[(size_t)rand_r(&seed) % TB_COUNT(pieces)]
                                           : (char[]){(char)rand_r(&seed), 0});
    tb_case_list list = {0};
    const bool read = tb_case_list_parse(&list, "list", text) == TILEBED_OK;
    ++*(read ? &accepted : &refused);
    if (!read) EXPECT_THAT(strncmp(tilebed_last_error(), "list:", 5) == 0, "%s", tilebed_last_error());
    for (size_t i = 0; i < list.count; ++i)
      EXPECT_THAT(!strpbrk(list.cases[i]->name, "{}# \t\r\n"), "'%s' gave the name '%s'", text,
                  list.cases[i]->name);
    tb_case_list_free(&list);
  }
  EXPECT(accepted > 2000 && refused > 2000);
}
