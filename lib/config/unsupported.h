/* Features that CUTLASS's names ask for and tilebed lacks. No similar name would do the same job, so a name
 * with one is called unsupported, and gets no suggestion. */
#ifndef TB_CONFIG_UNSUPPORTED_H
#define TB_CONFIG_UNSUPPORTED_H

#define TB_MIXED_INPUTS "products of A and B in different types, but for s8 with u8 and e4m3 with e5m2"

/* The first such feature in the name, such as "convolution"; NULL if there is none. */
const char *tb_unsupported_feature(const char *name);

#endif
