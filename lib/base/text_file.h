/* Reading a user's text file whole. */
#ifndef TB_BASE_TEXT_FILE_H
#define TB_BASE_TEXT_FILE_H

#include <tilebed/tilebed.h>

/* Gives the text without any byte order mark, ending in a NUL; the caller frees it. A file of more than
 * `most_bytes`, or one that holds a NUL, is refused. */
tilebed_status tb_read_text_file(const char *path, size_t most_bytes, char **text);
/* Cuts the next line off `*rest`, which becomes NULL after the last. A line ends in LF, CR LF or CR. */
char *tb_take_line(char **rest);

#endif
