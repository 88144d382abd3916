/* Twins of gpu/warp_matrix.h and gpu/wgmma.h. */
#ifndef TB_ISA_CPU_MATRIX_H
#define TB_ISA_CPU_MATRIX_H

static const tb_instruction tb_twin_instruction = {
    .m = INSTRUCTION_M,
    .n = INSTRUCTION_N,
    .k = INSTRUCTION_K,
    .a_type = FORMAT(A_TYPE),
    .b_type = FORMAT(B_TYPE),
    .sum_type = FORMAT(ACCUMULATOR_TYPE),
    .a_k_major = A_K_MAJOR,
    .b_k_major = B_K_MAJOR,
};

#if defined(MATRIX_MMA)
#define warp_mma(d, a, b) tb_twin.mma.multiply(&tb_twin_instruction, d, a, b, TWIN_SITE)

#elif defined(MATRIX_WMMA)
#define wmma_load_a(a, address, stride) \
  tb_twin.wmma.load_a(&tb_twin_instruction, a, address, stride, TWIN_SITE)
#define wmma_load_b(b, address, stride) \
  tb_twin.wmma.load_b(&tb_twin_instruction, b, address, stride, TWIN_SITE)
#define wmma_store(address, stride, d) \
  tb_twin.wmma.store(&tb_twin_instruction, address, stride, D_ROW_MAJOR, d, TWIN_SITE)
#define warp_mma(d, a, b) tb_twin.wmma.multiply(&tb_twin_instruction, d, a, b, TWIN_SITE)

#else
#define wgmma_fence() tb_twin.wgmma.fence()
#define wgmma_commit_group() tb_twin.wgmma.commit()
#define wgmma_wait_group(pending) tb_twin.wgmma.wait(pending, TWIN_SITE)
#define wgmma(d, a, b, accumulate) \
  tb_twin.wgmma.multiply(&tb_twin_instruction, d, a, b, accumulate, false, TWIN_SITE)
#define wgmma_negated(d, a, b) tb_twin.wgmma.multiply(&tb_twin_instruction, d, a, b, true, true, TWIN_SITE)
#define wgmma_from_registers(d, a, b) \
  tb_twin.wgmma.multiply_registers(&tb_twin_instruction, d, a, b, TWIN_SITE)

/* The C compiler already assumes that any call into the simulator may change the sums. */
DEVICE void fence_operands(accumulator_register *d, int count) {}
DEVICE void fence_a_operands(u32 *a) {}
#endif

#endif
