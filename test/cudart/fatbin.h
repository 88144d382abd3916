/* A fat binary, the container in which nvcc embeds a file's device code. */
#ifndef TB_CUDART_FATBIN_H
#define TB_CUDART_FATBIN_H

#include <tilebed/tilebed.h>

bool tb_is_fatbin(const void *image);

/* The oldest architecture from `arch` on that can run some PTX of the fat binary, or 0 if none can. */
int tb_fatbin_oldest_arch(const void *fatbin, int arch);

/* The PTX that a GPU of `arch` would prefer, decompressed and ending in a NUL. The caller frees it. Where
 * there is none, the message gives the flags to compile with. */
tilebed_status tb_fatbin_read_ptx(const void *fatbin, int arch, char **text);

/* The registers of each thread in the machine code that a GPU of `arch` would run; 0 where there is none. */
uint32_t tb_fatbin_registers(const void *fatbin, int arch, const char *kernel);

#endif
