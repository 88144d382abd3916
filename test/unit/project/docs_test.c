/* Compiles the code in README.md and docs/: every ```c block as C, C++ and CUDA, and every ```cuda block that
 * declares a subject. A C block without an #include is taken for statements, and may use the names that
 * `prelude` declares. */
#include "common/shell.h"
#include "common/shim.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INCLUDE "-I'" TB_SOURCE_DIR "/lib/include' "

static const char prelude[] = "#include <stdio.h>\n#include <stdlib.h>\n#include <tilebed/subject.h>\n"
                              "extern tilebed_handle *handle;\nextern tilebed_problem problem;\n"
                              "extern void *a, *b, *c, *d, *bias, *stream;\nextern int64_t m, n, k;\n";

typedef void block_visitor(const char *page, int line, const char *code);

static int visit_page(const char *page, const char *fence, block_visitor *visit) {
  static char text[1 << 20];
  FILE *file = fopen(page, "r");
  ASSERT_THAT(file, "cannot read %s", page);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);

  int blocks = 0, line = 1;
  for (char *at = text; *at; ++at) {
    line += *at == '\n';
    if (strncmp(at, fence, strlen(fence)) != 0) continue;
    char *code = at + strlen(fence), *end = strstr(code, "```");
    ASSERT_THAT(end, "%s:%d: the block is never closed", page, line);
    *end = '\0';
    visit(page, line + 1, code);
    *end = '`';
    ++blocks;
  }
  return blocks;
}

static int visit_blocks(const char *fence, block_visitor *visit) {
  glob_t pages;
  ASSERT(glob(TB_SOURCE_DIR "/{README.md,docs/*.md}", GLOB_BRACE, NULL, &pages) == 0);
  int blocks = 0;
  for (size_t i = 0; i < pages.gl_pathc; ++i) blocks += visit_page(pages.gl_pathv[i], fence, visit);
  globfree(&pages);
  return blocks;
}

static FILE *combined; /* one source file for them all, so that each compiler starts once */

static void append_block(const char *page, int line, const char *code) {
  static int count;
  if (strstr(code, "#include"))
    fprintf(combined, "#define tilebed_subject_under_test subject_%d\n#line %d \"%s\"\n%s#undef %s\n",
            ++count, line, page, code, "tilebed_subject_under_test");
  else
    fprintf(combined, "int block_%d(void) {\n#line %d \"%s\"\n%sreturn 0;\n}\n", ++count, line, page, code);
}

static void expect_blocks_to_compile(const char *compiler, const char *file) {
  char *source = NULL;
  size_t bytes = 0;
  ASSERT((combined = open_memstream(&source, &bytes)));
  fputs(prelude, combined);
  EXPECT(visit_blocks("```c\n", append_block) > 0);
  fclose(combined);
  tb_shell_write(file, source);
  free(source);
  EXPECT_EXIT(tb_shell("%s " INCLUDE "-c %s", compiler, file), 0, "");
}

TEST(Docs, c_blocks_compile) {
  expect_blocks_to_compile("'" TB_CC "' -std=c11 -Wall -Wextra -Wno-unused -Werror", "blocks.c");
}

TEST(Docs, c_blocks_compile_as_cxx) {
  expect_blocks_to_compile("'" TB_CXX "' -std=c++17 -Wall -Wno-unused -Werror", "blocks.cpp");
}

TEST(Docs, c_blocks_compile_as_cuda) {
  if (access(TB_NVCC, X_OK) != 0) SKIP("nvcc is not installed");
  expect_blocks_to_compile("'" TB_NVCC "' -w", "blocks.cu");
}

static int checked_subjects;

static void check_cuda_subject(const char *page, int line, const char *code) {
  (void)page, (void)line;
  if (!strstr(code, "tilebed_subject_under_test")) return;
  tb_shell_write("mine.cu", code);
  EXPECT_EXIT(tb_shell("CUDACXX='" TB_NVCC "' " TILEBED "check --cuda mine.cu --level quick"), 0, "1 passed");
  checked_subjects++;
}

TEST(Docs, the_cuda_subject_passes) {
  if (access(TB_NVCC, X_OK) != 0) SKIP("nvcc is not installed");
  visit_blocks("```cuda\n", check_cuda_subject);
  EXPECT(checked_subjects > 0);
}
