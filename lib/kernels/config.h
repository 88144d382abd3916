/* Every define that specialises a kernel. The host works them out from the kernel's name, in lib/families,
 * and passes them as -D options. A define that only some kernels get has its default here; a missing one is
 * an error.
 *
 * Matrices are pitch-linear, as in CUTLASS: an element has a contiguous index, and a strided index that steps
 * by the leading dimension. A "stored row" is a row of a row-major matrix, or a column of a column-major one.
 * An operand is K-major where k is its contiguous index, and MN-major otherwise.
 *
 * Problem
 *   A_TYPE, B_TYPE, D_TYPE   element types, as the mainloop reads them and the epilogue writes them
 *   A_BITS, B_BITS           the widths of the first two
 *   ACCUMULATOR_TYPE         of the matrix instruction
 *   WIDE_ACCUMULATOR_TYPE    of an accumulator after the mainloop: f32 for f16, otherwise the same
 *   SCALAR_TYPE              of alpha, beta and the epilogue's arithmetic
 *   A_K_MAJOR, B_K_MAJOR, D_ROW_MAJOR, INTERLEAVED    layouts, each 0 or 1
 *   BATCHING                 BATCH_STRIDED, which includes single problems, BATCH_ARRAY or BATCH_GROUPED
 *   PLANES                   sets of accumulators: 2 for the real and imaginary parts, otherwise 1
 *   INTERLEAVED_COMPLEX      memory holds each element's two parts side by side, and not in separate planes
 *   TRIANGULAR_D             only one triangle of C and D exists
 *   A_STRUCTURE              A_GENERAL; or where A is stored as one triangle, what the other holds
 *   CONJUGATE_A, CONJUGATE_B
 *   INTERMEDIATE_N           the most columns that a back-to-back kernel keeps on chip, otherwise 0
 *   PARAMETER_SETS           2 for two planes or two products, otherwise 1
 *   CONVOLUTION              which pass of a convolution it is, or 0: see conv_parameters.h
 *   SPARSE_A                 A is compressed: see sparse_layout.h. TILE_K and INSTRUCTION_K count all of k.
 *   XOR_POPCOUNT             b1 inputs are combined by exclusive or, and not by and
 *   USER_EPILOGUE            defined where the caller supplies epilogue source
 *
 * Shapes
 *   ARCH, TARGET_ARCH        the architecture in the name, and the one that is compiled for
 *   TILE_M, _N, _K           a block's tile
 *   WARP_M, _N, _K           a warp's, or with wgmma a warpgroup's
 *   WARPS_K                  warps that divide a tile's k between them
 *   INSTRUCTION_M, _N, _K    the matrix instruction, which MATRIX_MMA, MATRIX_WMMA or MATRIX_WGMMA selects
 *   LANES_M                  for SIMT instead: lanes of a warp along m
 *   MMA_THREADS              threads that issue one such instruction together: 1, 32 or 128
 *   MMA_HEADER               the family's header that defines `accumulators`, store_epi_tile, and the layout
 *                            of a stage: chunk_bytes and chunk_offset
 *   CLUSTER_M, CLUSTER_N     blocks that multicast operands to each other
 *   THREADS, LOADER_THREADS  of a block, and those of them that load
 *   BLOCKS_PER_SM            that the compiler must leave registers for
 *   MOST_BLOCKS              a cap on that, which is lowered to compile again a kernel that spills
 *   PROMOTES_ACCUMULATORS    tensor cores form short sums only, and ordinary arithmetic adds those
 *
 * Shared memory, in bytes
 *   STAGES, STAGE_BYTES      the pipeline; a stage holds a tile of A and, from A_BYTES on, one of B
 *   A_PITCH, B_PITCH         between stored rows of those tiles; for wgmma, the swizzle width
 *   A_MIRRORED_PITCH         the same for the tiles of a symmetric A that come from its other triangle
 *   INTERMEDIATE_AT          where a back-to-back kernel keeps its first product
 *   FETCH_BYTES              that L2 fetches around a cp.async
 *
 * Epilogue
 *   EPI_TILE_M, EPI_TILE_N   the part of D that EPI_TILE_THREADS threads finish at a time
 *   EPI_TILE_PITCH, _BYTES   its layout in shared memory
 *   EPI_TILES                of those that one warp holds
 *   VECTOR                   elements of D in the widest access
 *
 * SM90
 *   LOADS_BY_TMA             otherwise the producer uses cp.async
 *   A_IN_REGISTERS           wgmma takes A from registers, which lets it be transposed
 *   PRODUCER_REGISTERS, CONSUMER_REGISTERS    for setmaxnreg; 0 where the even share is enough
 *   EPI_SMEM_AT, WARP_EPI_SMEM_BYTES          each consumer warp's shared memory for the epilogue
 *   BARRIERS_AT              the pipeline's mbarriers
 *   STORE_BYTES              the width of a TMA store's box; 0 where there is no row-major register epilogue
 *   STORE_STAGE_BOXES        boxes in a stage of the store pipeline
 *   SPARE_REGISTERS          that can hold rounded outputs during the next tile's mainloop
 *   REGISTER_EPILOGUE_OPS    the register epilogue can apply scales, a bias and an activation,
 *   REGISTER_EPILOGUE_SOURCE and add C
 *   LIMBS                    narrow values whose weighted sum is one input of an emulated product, or 1
 *   SCALED_LIMBS             each row was scaled before it was cut into limbs, which the epilogue undoes
 *
 * SM90 with the width chosen at run time
 *   TILE_N, INSTRUCTION_N    here the greatest width
 *   CONSUMERS, PINGPONG      warpgroups that multiply, and whether they take whole tiles in turn
 *   CAN_SPLIT_K              blocks may divide k, in a cluster or by stream-K
 *
 * Direct kernels and prepasses
 *   SEVERAL_TILES            a warp has the registers to go from one tile of a matrix to another
 *   A_ELEMENT_BYTES, B_ELEMENT_BYTES    for repacking; 1 where elements share a byte
 */
#ifndef TB_KERNELS_CONFIG_H
#define TB_KERNELS_CONFIG_H

#ifdef __CUDACC_RTC__
#pragma nv_diag_error 193 /* -Wundef: an undefined name in #if is an error */
#endif

#define BATCH_STRIDED 0
#define BATCH_ARRAY 1
#define BATCH_GROUPED 2

#ifndef CONVOLUTION
#define CONVOLUTION 0
#endif
#define A_GENERAL 0
#define A_SYMMETRIC 1
#define A_HERMITIAN 2
#define A_TRIANGULAR 3

#ifndef INTERLEAVED_COMPLEX
#define INTERLEAVED_COMPLEX 0
#endif
#ifndef CONJUGATE_B
#define CONJUGATE_B 0
#endif
#ifndef A_MIRRORED_PITCH
#define A_MIRRORED_PITCH A_PITCH
#endif
#ifndef TRIANGULAR_D
#define TRIANGULAR_D 0
#endif
#ifndef A_STRUCTURE
#define A_STRUCTURE A_GENERAL
#endif
#define HAS_SYMMETRIC_A (A_STRUCTURE == A_SYMMETRIC || A_STRUCTURE == A_HERMITIAN)
/* The numbers in one element of a matrix, and the matrices that one operand is stored as. */
#define ELEMENT_PARTS (1 + INTERLEAVED_COMPLEX)
#define STORED_PLANES (PLANES / ELEMENT_PARTS)

#ifndef LIMBS
#define LIMBS 1
#endif
#ifndef SCALED_LIMBS
#define SCALED_LIMBS 0
#endif

#endif
