/* What the simulator needs of a cubin, the ELF file in which the assembler leaves machine code. */
#ifndef TB_CUDART_CUBIN_H
#define TB_CUDART_CUBIN_H

#include <stddef.h>
#include <stdint.h>

/* The registers that each thread of the kernel has, or 0 if the cubin does not say. */
uint32_t tb_cubin_registers(const char *cubin, size_t bytes, const char *kernel);

#endif
