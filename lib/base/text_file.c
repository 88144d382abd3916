/* Reading a user's text file whole. */
#include "base/text_file.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tilebed_status read_into(FILE *file, const char *path, size_t most_bytes, char *text) {
  const size_t bytes = fread(text, 1, most_bytes + 1, file);
  TB_REQUIRE(!ferror(file), "cannot read %s: %s", path, strerror(errno));
  TB_REQUIRE(bytes <= most_bytes, "%s is larger than the limit of %zu bytes", path, most_bytes);
  TB_REQUIRE(!memchr(text, '\0', bytes), "%s is UTF-16 or binary; save it as UTF-8 text", path);
  text[bytes] = '\0';
  static const char mark[] = "\xEF\xBB\xBF";
  if (strncmp(text, mark, strlen(mark)) == 0) memmove(text, text + strlen(mark), bytes - strlen(mark) + 1);
  return TILEBED_OK;
}

tilebed_status tb_read_text_file(const char *path, size_t most_bytes, char **text) {
  *text = NULL;
  FILE *file = fopen(path, "re");
  TB_REQUIRE(file, "cannot open %s: %s", path, strerror(errno));
  char *buffer = malloc(most_bytes + 1);
  const tilebed_status status = buffer ? read_into(file, path, most_bytes, buffer)
                                       : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to read %s", path);
  fclose(file);
  if (status == TILEBED_OK)
    *text = buffer;
  else
    free(buffer);
  return status;
}

char *tb_take_line(char **rest) {
  char *end = *rest + strcspn(*rest, "\r\n");
  if (end[0] == '\r' && end[1] == '\n') *end = ' ';
  return strsep(rest, "\r\n");
}
