#include "compile/user_epilogue.h"

#include "base/error.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the compiler's messages call the caller's source. */
#define SOURCE_NAME "epilogue"

/* NVRTC only warns of a missing return (940) and of a return without a value (117). */
static const char opening[] =
    "#pragma nv_diagnostic push\n"
    "#pragma nv_diag_error 117, 940\n"
    "#pragma pack(push)\n"
    "static __device__ __forceinline__\n"
    "scalar user_epilogue(scalar x, long long row, long long column, long long batch, const void *data) {\n"
    "#line 1 \"" SOURCE_NAME "\"\n";

/* No function may hold a namespace, so a brace that the caller left open is an error on this line, and not
 * somewhere in our sources. */
static const char closing[] =
    "\n} /* the end of the epilogue */\n"
    "namespace {} /* an error here: the epilogue leaves a brace or a comment open */\n"
    "#pragma pack(pop)\n"
    "#pragma nv_diagnostic pop\n";

/* NVRTC has <math.h>'s functions, but no headers to define these. */
static const char standard_constants[] =
    "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#endif\n"
    "#ifndef NAN\n#define NAN __int_as_float(0x7fffffff)\n#endif\n"
    "#ifndef NULL\n#define NULL nullptr\n#endif\n";

/* Skips backslashes that join two lines. */
static const char *skip_splices(const char *at) {
  while (at[0] == '\\' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n'))) at += at[1] == '\n' ? 2 : 3;
  return at;
}

/* Skips what may stand between the words of a directive. */
static const char *skip_blanks(const char *at) {
  for (const char *end;;) {
    at = skip_splices(at);
    if (*at && strchr(" \t\v\f", *at))
      at++;
    else if (at[0] == '/' && at[1] == '*' && (end = strstr(at + 2, "*/")))
      at = end + 2;
    else
      return at;
  }
}

/* What follows `word` if the text starts with it; otherwise NULL. */
static const char *after_word(const char *at, const char *word) {
  for (; *word; word++, at = skip_splices(at + 1))
    if (*at != *word) return NULL;
  return at;
}

static bool is_in_name(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

/* Writes an #undef for each #define of the source, since NVRTC has no #pragma push_macro. One for a
 * directive that is commented out or skipped does no harm. */
static void undefine_macros(FILE *out, const char *source) {
  for (const char *at = source; *at; at++) {
    const char *directive = *at == '#' ? at + 1 : after_word(at, "%:");
    const char *rest = directive ? after_word(skip_blanks(directive), "define") : NULL;
    const char *name = rest ? skip_blanks(rest) : NULL;
    if (name == rest || !is_in_name(*name) || isdigit((unsigned char)*name)) continue;
    fputs("#undef ", out);
    for (; is_in_name(*name); name = skip_splices(name + 1)) fputc(*name, out);
    fputc('\n', out);
  }
}

static void write_file(FILE *out, const char *source, tilebed_type scalar) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  if (strncmp(source, byte_order_mark, strlen(byte_order_mark)) == 0) source += strlen(byte_order_mark);
  fprintf(out, "#ifndef TB_USER_EPILOGUE\n#define TB_USER_EPILOGUE\n%stypedef %s scalar;\n",
          standard_constants,
          scalar == TILEBED_F64   ? "double"
          : scalar == TILEBED_S32 ? "int"
                                  : "float");
  fprintf(out, "%s%s%s", opening, source, closing);
  undefine_macros(out, source);
  fprintf(out, "%s#endif\n", standard_constants); /* again, in case the source has undefined one */
}

tilebed_status tb_program_add_epilogue(tb_program *program, const char *source, tilebed_type scalar,
                                       void **memory) {
  /* One allocation holds the list of files, and then the new file's text. */
  const size_t count = program->overlay.count + 1;
  char *buffer = NULL;
  size_t bytes;
  FILE *out = open_memstream(&buffer, &bytes);
  bool written = false;
  if (out) {
    fwrite(&(tb_source){0}, sizeof(tb_source), 1, out);
    if (count > 1) fwrite(program->overlay.files, sizeof(tb_source), count - 1, out);
    write_file(out, source, scalar);
    written = !ferror(out);
    if (fclose(out) != 0) written = false;
  }
  if (!written || !buffer) {
    free(buffer);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for the epilogue's source");
  }
  tb_source *files = *memory = buffer;
  files[0] = (tb_source){TB_USER_EPILOGUE_FILE, (const char *)(files + count)};
  program->overlay = (tb_sources){files, count};
  tb_program_define_number(program, "USER_EPILOGUE", 1);
  return TILEBED_OK;
}

/* A message starts its line with the file's name, and what it quotes is indented. */
const char *tb_epilogue_error_in(char *log) {
  const char *first = NULL;
  for (char *line = log, *end; *line; line = *end ? end + 1 : end) {
    end = strchrnul(line, '\n');
    const char *kind = memmem(line, (size_t)(end - line), "): ", 3);
    if (*line == ' ' || !kind) continue;
    const bool is_users = strncmp(line, SOURCE_NAME "(", strlen(SOURCE_NAME "(")) == 0;
    const bool is_error = strncmp(kind, "): error", 8) == 0 || strncmp(kind, "): catastrophic", 15) == 0;
    if (!is_users && first) *line = '\0';
    if (!is_users && (first || is_error)) break;
    if (is_error && !first) first = line;
  }
  return first;
}
