/* Function tables for libraries that are loaded at run time. List the calls once:
 *
 *     #define CALLS(X) X(first) X(second)
 *     typedef struct { CALLS(TB_SYMBOL_FIELD) } table;
 *     tb_bind_symbols(library, (const char *[]){CALLS(TB_SYMBOL_NAME) NULL}, &calls);
 *
 * Each field takes its type from the library's own header. Where that header renames a call with a macro, as
 * cuda.h makes cuMemAlloc_v2 of cuMemAlloc, the field and the symbol both follow. */
#ifndef TB_BASE_SYMBOLS_H
#define TB_BASE_SYMBOLS_H

#define TB_SYMBOL_FIELD(name) __typeof__(name) *(name);
#define TB_SYMBOL_NAME(name) TB_SYMBOL_QUOTE(name),
#define TB_SYMBOL_QUOTE(name) #name

/* Fills `table` from a dlopen handle. Returns the first name that the library lacks, or NULL. */
const char *tb_bind_symbols(void *library, const char *const *names, void *table);

#endif
