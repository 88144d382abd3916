/* Twins of gpu/memory.h. */
#ifndef TB_ISA_CPU_MEMORY_H
#define TB_ISA_CPU_MEMORY_H

DEVICE u32 shared_base(void) { return TB_SHARED_BASE; }

/* `bytes` is a constant, so it may be evaluated twice. */
#define load_global(registers, address, bytes) \
  copy_bits(registers, tb_twin.memory.load_global(address, bytes, TWIN_SITE), bytes)
#define load_shared(registers, address, bytes) \
  copy_bits(registers, tb_twin.memory.load_shared(address, bytes, TWIN_SITE), bytes)
#define load_shared_cluster(registers, address, rank, bytes) \
  copy_bits(registers, tb_twin.memory.load_peer(address, rank, bytes, TWIN_SITE), bytes)

#define store_global(address, registers, bytes) \
  tb_twin.memory.store_global(address, registers, bytes, TWIN_SITE)
#define store_shared(address, registers, bytes) \
  tb_twin.memory.store_shared(address, registers, bytes, TWIN_SITE)
#define prefetch_global(address) tb_twin.memory.prefetch_global(address, TWIN_SITE)

#define cp_async(to, from, bytes, valid) tb_twin.memory.copy_async(to, from, bytes, valid, TWIN_SITE)
#define cp_async_if(wanted, to, from, bytes, inside) \
  ((wanted) ? cp_async(to, from, bytes, (inside) ? (bytes) : 0) : (void)0)
#define cp_async_commit_group() tb_twin.memory.copy_async_commit()
#define cp_async_wait_group(pending) tb_twin.memory.copy_async_wait(pending)

DEVICE void allow_junk(u32 address, int bytes) {
  const u32 junk[4] = {~0u, ~0u, ~0u, ~0u};
  for (int at = 0; at < bytes; at += 16) store_shared(address + (u32)at, junk, 16);
  tb_twin.memory.async_proxy_fence(TWIN_SITE);
}

#define ldmatrix(r, row, count) tb_twin.mma.load(r, row, count, false, TWIN_SITE)
#define ldmatrix_trans(r, row, count) tb_twin.mma.load(r, row, count, true, TWIN_SITE)
#define stmatrix(row, r) tb_twin.mma.store(row, r, TWIN_SITE)

#endif
