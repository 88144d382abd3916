/* Twins of gpu/memory.h. */
#ifndef TB_ISA_CPU_MEMORY_H
#define TB_ISA_CPU_MEMORY_H

DEVICE u32 shared_base(void) { return TB_SHARED_BASE; }

/* `bytes` is a constant, so it may be evaluated twice. */
#define load_global(registers, address, bytes) \
  copy_bits(registers, tb_twin.memory.load_global(address, bytes, TWIN_SITE), bytes)
#define load_shared(registers, address, bytes) \
  copy_bits(registers, tb_twin.memory.load_shared(address, bytes, TWIN_SITE), bytes)
#define load_peer(registers, address, rank, bytes) \
  copy_bits(registers, tb_twin.memory.load_peer(address, rank, bytes, TWIN_SITE), bytes)

#define store_global(address, registers, bytes) \
  tb_twin.memory.store_global(address, registers, bytes, TWIN_SITE)
#define store_shared(address, registers, bytes) \
  tb_twin.memory.store_shared(address, registers, bytes, TWIN_SITE)
#define prefetch_global(address) tb_twin.memory.prefetch_global(address, TWIN_SITE)

#define copy_async(to, from, bytes, valid) tb_twin.memory.copy_async(to, from, bytes, valid, TWIN_SITE)
#define copy_async_if(wanted, to, from, bytes) ((wanted) ? copy_async(to, from, bytes, bytes) : (void)0)
#define copy_async_commit() tb_twin.memory.copy_async_commit()
#define copy_async_wait(pending) tb_twin.memory.copy_async_wait(pending)

#define load_matrices(r, row, count) tb_twin.mma.load(r, row, count, false, TWIN_SITE)
#define load_matrices_transposed(r, row, count) tb_twin.mma.load(r, row, count, true, TWIN_SITE)
#define store_matrices(row, r) tb_twin.mma.store(row, r, TWIN_SITE)

#endif
