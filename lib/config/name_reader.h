/* The words of a kernel's name, in any letter case. Each tb_take_ function moves `*at` past what it reads and
 * the separator after it, or else returns false and leaves it alone. */
#ifndef TB_CONFIG_NAME_READER_H
#define TB_CONFIG_NAME_READER_H

#include "config/config.h"

bool tb_take_word(const char **at, const char *word);
/* Takes a word that selects nothing, and adds it to the list `ignored`. */
bool tb_ignore_word(const char **at, const char *word, char ignored[TB_NAME_BYTES]);
/* The same for any number of the words in remarks.c. */
void tb_take_remarks(const char **at, char ignored[TB_NAME_BYTES]);
/* `prefix` and a number from 1 to 9999. */
bool tb_take_number(const char **at, const char *prefix, int *number);
bool tb_take_shape(const char **at, tb_shape *shape);
/* The type's name is followed by `spare` more letters. */
bool tb_take_element_type(const char **at, tilebed_type *type, size_t spare);
/* A type and a layout, as in f16t. Where `conjugate` is NULL, the matrix cannot be one. */
bool tb_take_matrix(const char **at, tilebed_type *type, tilebed_layout *layout, int *conjugate);
bool tb_take_class(const char **at, tb_class *kind);

char tb_layout_letter(tilebed_layout layout, int conjugate);

#endif
