/* Accesses to any state space, for the instructions that make them. */
#ifndef TB_SIMULATOR_ACCESS_H
#define TB_SIMULATOR_ACCESS_H

#include "simulator/instructions/groups.h"
#include "simulator/machine/global.h"
#include "simulator/machine/sync.h"

enum { TB_MOST_ACCESS_BYTES = 32 };

/* TB_GENERIC if the instruction names none. */
tb_state_space tb_take_space(tb_decoder *decoder);
/* Takes what only tunes caches. True if a cache policy follows the other operands. */
bool tb_take_cache_hints(tb_decoder *decoder);

/* How an access or a fence is ordered, as flags of its instruction. */
enum { TB_IS_STRONG = 1, TB_RELEASES = 2, TB_BEYOND_BLOCK = 4 };
uint32_t tb_take_ordering(tb_decoder *decoder);

/* What a generic address points into. */
static inline tb_state_space tb_space_of(uint64_t address) {
  return address >> 32 == TB_SHARED_WINDOW >> 32  ? TB_CLUSTER_SHARED
         : address >> 32 == TB_LOCAL_WINDOW >> 32 ? TB_LOCAL
                                                  : TB_GLOBAL;
}

/* Between a lane of a register and `bytes` bytes, which are extended to fill it. */
void tb_get_bytes(const tb_warp *warp, tb_operand operand, uint32_t lane, void *to, uint32_t bytes);
void tb_set_bytes(tb_warp *warp, tb_operand operand, uint32_t lane, const void *from, uint32_t bytes,
                  bool is_signed);

/* What a warp moves in one instruction. Lane l has `bytes` bytes of data and origins, from l * bytes on. */
typedef struct {
  _Alignas(64) uint8_t data[TB_LANES * TB_MOST_ACCESS_BYTES];
  uint8_t origins[TB_LANES * TB_MOST_ACCESS_BYTES];
  uint64_t addresses[TB_LANES];
  uint32_t bytes;     /* a power of two, and the alignment */
  uint32_t undefined; /* the lanes whose origins are filled in */
} tb_warp_access;

void tb_access_start(tb_warp_access *access, const tb_warp *warp, tb_operand address, uint32_t bytes);
/* The actor's lane is ignored. */
void tb_load_lanes(tb_actor actor, tb_state_space space, uint32_t lanes, tb_warp_access *access);
void tb_store_lanes(tb_actor actor, tb_state_space space, uint32_t lanes, const tb_warp_access *access);

/* Between an access and `count` registers of `type`. */
void tb_access_to_registers(tb_warp *warp, const tb_warp_access *access, uint32_t lanes,
                            const tb_operand *registers, uint32_t count, tb_scalar type);
void tb_access_from_registers(const tb_warp *warp, tb_warp_access *access, uint32_t lanes,
                              const tb_operand *registers, uint32_t count);

/* For a strong access that a lane has just made: where the host keeps the word; NULL in local memory. */
const void *tb_flag_at(tb_warp *warp, uint32_t lane, tb_state_space space, uint64_t address);
/* Lets the lanes doze if this instruction has just read the same value from the same address again. */
void tb_note_poll(tb_warp *warp, uint32_t lanes, uint64_t address, uint64_t value);

/* The lane's mbarrier at an operand's address. */
tb_mbarrier *tb_mbarrier_of(tb_warp *warp, uint32_t lane, tb_state_space space, tb_operand address);

#endif
