/* A kernel as the machine runs it: PTX decoded into an array of operations, with calls inlined and virtual
 * registers packed into slots. A slot holds 32 bits for each lane of a warp. Wider registers take two or four
 * slots, and a predicate is a mask of lanes in the first word of one. Constants and special registers have
 * slots too, so every operand is read in the same way. */
#ifndef TB_SIMULATOR_CODE_H
#define TB_SIMULATOR_CODE_H

#include <stdbool.h>
#include <stdint.h>

enum { TB_LANES = 32, TB_SLOT_BYTES = 4 * TB_LANES };

typedef struct tb_instruction tb_instruction;
typedef struct tb_warp tb_warp;

typedef enum {
  TB_PRED,
  TB_B1,
  TB_B8,
  TB_B16,
  TB_B32,
  TB_B64,
  TB_B128,
  TB_U4,
  TB_U8,
  TB_U16,
  TB_U16X2,
  TB_U32,
  TB_U64,
  TB_S4,
  TB_S8,
  TB_S16,
  TB_S16X2,
  TB_S32,
  TB_S64,
  TB_E4M3,
  TB_E4M3X2,
  TB_E5M2,
  TB_E5M2X2,
  TB_F16,
  TB_F16X2,
  TB_BF16,
  TB_BF16X2,
  TB_TF32,
  TB_F32,
  TB_F32X2,
  TB_F64,
  TB_SCALAR_COUNT
} tb_scalar;

typedef struct {
  const char *name;
  int bits;
  tb_scalar element; /* itself, unless it is a pair */
} tb_scalar_info;

extern const tb_scalar_info tb_scalars[TB_SCALAR_COUNT];

static inline uint32_t tb_scalar_bytes(tb_scalar type) { return (uint32_t)tb_scalars[type].bits / 8; }
static inline bool tb_is_signed(tb_scalar type) { return type >= TB_S4 && type <= TB_S64; }
static inline bool tb_is_float(tb_scalar type) { return type >= TB_E4M3; }
static inline bool tb_is_pair(tb_scalar type) { return tb_scalars[type].element != type; }

/* Constant memory and kernel parameters are read-only global memory, and a call's parameters are local. */
typedef enum { TB_GENERIC, TB_GLOBAL, TB_SHARED, TB_CLUSTER_SHARED, TB_LOCAL } tb_state_space;

/* As on a GPU, a shared address holds its block's rank in the cluster from bit 24 up, and the first KiB is
 * reserved. Generic addresses are the host's own, but for two windows where no host has memory. */
enum { TB_RANK_SHIFT = 24, TB_SHARED_START = 1024 };
#define TB_SHARED_WINDOW UINT64_C(0x7100000000000000)
#define TB_LOCAL_WINDOW UINT64_C(0x7200000000000000)

typedef struct {
  int32_t offset; /* that an address adds to its register */
  uint16_t slot;
  uint8_t bytes; /* of the register; 0 for a predicate */
  bool negated : 1;
  bool is_data : 1; /* it is only moved, so it may be undefined: see tb_flow */
} tb_operand;

/* What an instruction does to the warp's program counters. */
typedef enum {
  TB_STRAIGHT,
  TB_BRANCH,
  TB_CASE, /* a branch for the lanes whose operand equals `variant` */
  TB_EXIT,
  TB_MAY_WAIT,  /* `run` may put lanes to sleep, as may the rest */
  TB_MEMBERS,   /* the lanes that the last operand names execute it together */
  TB_LIVE_WARP, /* all lanes that have not exited do */
  TB_WHOLE_WARP /* all 32 lanes do */
} tb_control;

/* How undefined values get from an instruction's inputs to its results (undefined.h). */
typedef enum {
  TB_MIXES,  /* every byte of a result depends on every byte of every input */
  TB_HALVES, /* the same for each half */
  TB_PACKS,  /* the second input makes the lowest element, the first the next, and a third the rest */
  TB_BYTES,  /* the same for each byte */
  TB_MASKS,  /* as TB_BYTES, but a defined zero hides the other input */
  TB_MOVES,  /* bits of the data inputs are moved about, as the others direct */
  TB_ACTS,   /* it has effects, so its inputs must be defined; `run` deals with the data inputs */
  TB_TRACKS  /* as TB_ACTS, and `run` deals with all results too */
} tb_flow;

typedef enum { TB_NEAREST, TB_TO_ZERO, TB_DOWN, TB_UP, TB_NEAREST_AWAY } tb_rounding;

typedef struct {
  uint16_t m, n, k;
  uint8_t a_type, b_type, c_type, d_type; /* tb_scalar */
  bool sparse;                            /* A holds half of its k values, and metadata says which */
} tb_mma_shape;

/* What becomes of an instruction's results, directly or after further arithmetic. */
enum {
  TB_COMPUTED_WITH = 1, /* as floating-point numbers, or as matrices */
  TB_COMPARED = 2,
  TB_EXPECTED_BY_CAS = 4
};

typedef void tb_handler(tb_warp *warp, const tb_instruction *op, uint32_t lanes);
typedef uint64_t tb_lane_function(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

struct tb_instruction {
  tb_handler *run;            /* for the lanes that execute it, of which there is at least one */
  const tb_operand *operands; /* results, and then inputs */
  tb_operand guard;
  uint8_t control, flow;
  bool is_copy : 1;      /* a mov */
  bool is_wgmma : 1;     /* its data operands and sparse metadata stay in use until a wait covers it */
  bool near_wgmma : 1;   /* one of its registers is a wgmma's, or a copy of one */
  bool meets_others : 1; /* lanes may meet in different instances of it */
  bool is_compare_and_swap : 1, multiplies_matrices : 1, loads_tensor_memory : 1;
  bool is_block_scoped : 1; /* an atomic or strong access with .cta */
  bool is_non_coherent : 1; /* ld.global.nc */
  uint8_t uses;
  uint16_t results, count;
  uint16_t site;               /* numbers the instructions that have effects, from 1 */
  uint16_t stored_tensor_load; /* the site of the latest tcgen05.ld whose result it stores, or 0 */
  uint32_t target;
  /* These mean what the instruction's group says. */
  uint8_t type, input_type, rounding, space;
  uint32_t variant, flags;
  union {
    tb_lane_function *compute;
    tb_mma_shape shape;
  };
  /* For reports. */
  uint32_t location, ptx_line;
  const char *text;
};

/* A line of source, and the location of the call that it was inlined at. Location 0 is unknown. */
typedef struct {
  const char *file;
  uint32_t line, caller;
} tb_location;

/* What a slot holds from the start. The three-dimensional ones take the axis as their value. */
typedef enum {
  TB_CONSTANT,
  TB_SHARED_ADDRESS,    /* of the static variable at this offset */
  TB_DYNAMIC_ADDRESS,   /* of dynamic shared memory */
  TB_PARAMETER_ADDRESS, /* of the kernel parameter at this offset */
  TB_TID,
  TB_NTID,
  TB_CTAID,
  TB_NCTAID,
  TB_CLUSTERID,
  TB_NCLUSTERID,
  TB_CLUSTER_CTAID,
  TB_CLUSTER_NCTAID,
  TB_CLUSTER_CTARANK,
  TB_CLUSTER_NCTARANK,
  TB_LANEID,
  TB_WARPID,
  TB_SMID,
  TB_NSMID,
  TB_LANEMASK,     /* the value's bits 0, 1 and 2 choose the lanes below, this lane, and those above */
  TB_GRID_BARRIER, /* the address that cooperative groups use, shifted down by the value */
  TB_DYNAMIC_SMEM_SIZE,
  TB_TOTAL_SMEM_SIZE
} tb_preset_kind;

typedef struct {
  tb_preset_kind kind;
  tb_operand operand;
  uint64_t value;
} tb_preset;

typedef struct {
  const tb_instruction *instructions;
  const uint32_t *sites; /* the instruction of each */
  const tb_location *locations;
  const tb_preset *presets;
  uint32_t preset_count;
  uint32_t slots;                /* the last TB_SCRATCH_SLOTS are free for the machine's own use */
  uint32_t dynamic_shared_start; /* after the static variables */
  uint32_t group_scratch_end;    /* of the zeroed shared memory that cooperative groups use, or 0 */
  uint32_t local_bytes;
  int target_arch;
  uint32_t entry_registers; /* that each thread has to give to setmaxnreg; 0 where that is unknown */
} tb_code;

enum { TB_GROUP_SCRATCH_BYTES = 512 };
enum { TB_MOST_PURE_OPERANDS = 6, TB_SCRATCH_SLOTS = 4 * TB_MOST_PURE_OPERANDS };

#endif
