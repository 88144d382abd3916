/* Case lists: one name a line, with # comments, braces, and optionally the word `quick` after the name. */
#ifndef TB_TESTBED_CASES_CASE_LIST_H
#define TB_TESTBED_CASES_CASE_LIST_H

#include "config/config.h"

enum { TB_CASE_FILE_BYTES = 4 << 20, TB_CASES_PER_FILE = 100000 };

typedef struct {
  char name[TB_NAME_BYTES]; /* as it was written, but with an underscore for the dot */
  const char *file;         /* where it was first written, or NULL */
  int line;
  bool quick; /* on the simulator, CTest runs it at `quick` */
} tb_case;

/* Holds each name once, in the order of first mention. Start from {0}. Names need not be legal. */
typedef struct {
  tb_case **cases;
  size_t count;
  void *by_name; /* a tsearch tree */
} tb_case_list;

/* Adds `name` with the other fields of `origin`. A case is `quick` only if every mention of it is. */
tilebed_status tb_case_list_add(tb_case_list *list, const char *name, const tb_case *origin);
/* `file` names the text in messages, and must outlast the list. */
tilebed_status tb_case_list_parse(tb_case_list *list, const char *file, const char *text);
tilebed_status tb_case_list_read(tb_case_list *list, const char *path);
void tb_case_list_free(tb_case_list *list);

/* As tb_config_parse, with the file and line in the message. */
tilebed_status tb_case_config(const tb_case *listed, tb_config *config);

#endif
