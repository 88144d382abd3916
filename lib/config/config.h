/* A name is a kernel: names parse into configurations, and a configuration determines a program. */
#ifndef TB_CONFIG_CONFIG_H
#define TB_CONFIG_CONFIG_H

#include "base/types.h"
#include "compile/program.h"
#include "device/device.h"

enum { TB_NAME_BYTES = 192 }; /* with the terminator; a longer name is refused */
enum { TB_WIDEST_MIDDLE = 256 };

/* Gemm and GemmBatched kernels each serve both single and strided problems. */
typedef enum {
  TB_GEMM,
  TB_GEMM_BATCHED,
  TB_GEMM_ARRAY,
  TB_GEMM_GROUPED,
  TB_GEMM_PLANAR,
  TB_GEMM_PLANAR_ARRAY,
  TB_B2B_GEMM
} tb_operation;

typedef enum {
  TB_SIMT,
  TB_WMMA, /* wmma_tensor_op */
  TB_MMA,  /* tensor_op */
  TB_WGMMA /* tensor_op_gmma */
} tb_class;

typedef struct {
  int m, n, k;
} tb_shape;

static inline bool tb_same_shape(tb_shape x, tb_shape y) { return x.m == y.m && x.n == y.n && x.k == y.k; }

/* Complete: parsing fills in whatever the name leaves out. */
typedef struct {
  int arch;
  tb_operation operation;
  tb_class kind;
  tb_types types;
  tilebed_layout a_layout, b_layout, d_layout;
  tb_shape tile;        /* of a block */
  tb_shape warp;        /* of a warp; for wgmma, of a warpgroup */
  tb_shape instruction; /* for SIMT, 1 x 1 x the products that one step sums */
  tb_shape cluster;     /* blocks that share operands by multicast; 1x1x1 except for wgmma */
  int stages;
  int middle;                    /* B2bGemm: the widest middle matrix that it keeps on chip */
  bool conjugate_a, conjugate_b; /* planar operations */
  bool split;                    /* f32 or s32 inputs are cut into parts that tensor cores take */
  bool direct;                   /* `tile` is one thread's or warp's, and a block takes many matrices */
} tb_config;

static inline bool tb_is_planar(tb_operation operation) {
  return operation == TB_GEMM_PLANAR || operation == TB_GEMM_PLANAR_ARRAY;
}

/* TILEBED_STRIDED stands for single problems too. */
static inline tilebed_batching tb_batching_of(tb_operation operation) {
  if (operation == TB_GEMM_ARRAY || operation == TB_GEMM_PLANAR_ARRAY) return TILEBED_ARRAY;
  if (operation == TB_GEMM_GROUPED) return TILEBED_GROUPED;
  return operation == TB_B2B_GEMM ? TILEBED_SINGLE : TILEBED_STRIDED;
}

/* Whether it gives f32 inputs to the f64 tensor cores, and holds their sums in f64. */
static inline bool tb_widens_to_f64(const tb_config *config) {
  return config->kind == TB_MMA && config->types.a == TILEBED_F32;
}

/* Whether its operands can be repacked or split first. */
static inline bool tb_config_prepares(const tb_config *config) {
  return config->operation <= TB_GEMM_BATCHED && config->a_layout != TILEBED_INTERLEAVED_32;
}

/* A name that asks for a feature that tilebed lacks fails with TILEBED_UNSUPPORTED. Any other illegal name
 * fails with the rule that it breaks and, where there is one, the nearest legal name. */
tilebed_status tb_config_parse(const char *name, tb_config *config);
/* The words of a legal name that select nothing, as in "pingpong, fp8_fast_accum"; "" if there are none. */
void tb_config_ignored_words(const char *name, char words[TB_NAME_BYTES]);
/* A name that parses back to `config`. */
void tb_config_name(const tb_config *config, char name[TB_NAME_BYTES]);

void tb_config_program(const tb_config *config, tb_program *program);
tb_block_shape tb_config_block(const tb_config *config);

/* The programs that may run before and after it, which many configurations share: one that repacks or splits
 * the operands, one that reduces partial sums, and the plain kernel for data that a split cannot take. */
typedef enum { TB_PREPARE, TB_MULTIPLY, TB_REDUCE, TB_FALL_BACK, TB_PHASES } tb_phase;
/* False where the configuration never has that phase. */
bool tb_config_phase(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block);
/* The plain kernel that takes over from a split f32 one whose operands have these layouts. */
tb_config tb_config_fallback(const tb_config *config);

/* Fails with TILEBED_UNSUPPORTED and the reason where the device lacks the instructions or the memory. */
tilebed_status tb_config_runs_on(const tb_config *config, const tb_device_info *device);

#endif
