/* A and B as one kind of thing: `extent` rows (of m or of n) by TILE_K, in one stage of shared memory. */
#ifndef TB_KERNELS_OPERAND_H
#define TB_KERNELS_OPERAND_H

#include "common.h"

/* With separate planes, a stage holds the real planes of A and B, and then the imaginary ones. */
enum { PLANE_BYTES = STAGE_BYTES / STORED_PLANES };

/* Every field is a constant once the functions that take one are inlined. */
typedef struct {
  bool is_a;
  bool k_major; /* k is the contiguous index in global memory */
  int bits;     /* of an element, with both its parts where those are interleaved */
  int extent;
  int strided_extent, contiguous_bytes; /* of the tile in global memory */
  int pitch;         /* between stored rows in shared memory; for wgmma, the swizzle width */
  u32 offset;        /* in the stage */
  int share, shares; /* a copy of whole chunks moves only this one of so many equal shares of the tile */
} operand;

DEVICE operand operand_of(bool is_a, bool k_major, int bits, int extent, int pitch, u32 offset) {
  const operand x = {
      is_a,  k_major, bits, extent, k_major ? extent : TILE_K, (k_major ? TILE_K : extent) * bits / 8,
      pitch, offset,  0,    1};
  return x;
}

DEVICE operand operand_a(void) {
  return operand_of(true, A_K_MAJOR, ELEMENT_PARTS * A_BITS >> SPARSE_A, TILE_M, A_PITCH, 0);
}
DEVICE operand operand_b(void) {
  return operand_of(false, B_K_MAJOR, ELEMENT_PARTS * B_BITS, TILE_N, B_PITCH, A_BYTES);
}

/* A tile of a symmetric A that is read from the other triangle: see multistage/structured.h. */
DEVICE operand operand_mirrored_a(void) {
  return operand_of(true, !A_K_MAJOR, ELEMENT_PARTS * A_BITS, TILE_M, A_MIRRORED_PITCH, 0);
}

DEVICE operand share_of(operand x, int share, int shares) {
  x.share = share, x.shares = shares;
  return x;
}

/* Of the least access, which may hold several elements. A sparse A's elements count as half as wide, since
 * half are dropped. */
DEVICE int element_bytes(operand x) { return MAX(x.bits / 8, 1); }
DEVICE int bytes_of(operand x, int elements) {
  return x.bits >= 8 ? elements * (x.bits / 8) : quotient(elements * x.bits, 8);
}

/* With two planes, the product of A's plane `a` and B's plane `b` goes to the accumulators of plane a ^ b,
 * with this sign. epilogue/complex.h has the algebra. */
DEVICE bool is_negated(int a, int b) { return a == 1 && b == (CONJUGATE_A == CONJUGATE_B); }

/* A's tile where A is an intermediate matrix: see epilogue/intermediate.h. */
DEVICE u32 intermediate_tile(int k_tile) { return shared_base() + INTERMEDIATE_AT + (u32)k_tile * A_BYTES; }

/* wgmma's tiles are cut into panels one swizzle wide, each holding all the stored rows. This is where byte
 * `at` of a stored row lies before swizzling. */
DEVICE int panel_offset(operand x, int strided, int at) {
  return (quotient(at, x.pitch) * x.strided_extent + strided) * x.pitch + modulo(at, x.pitch);
}

#endif
