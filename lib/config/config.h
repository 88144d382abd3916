/* A name is a kernel: names parse into configurations, and a configuration determines a program. */
#ifndef TB_CONFIG_CONFIG_H
#define TB_CONFIG_CONFIG_H

#include "base/types.h"
#include "compile/program.h"
#include "device/device.h"

enum { TB_NAME_BYTES = 192 }; /* with the terminator; a longer name is refused */

enum { TB_OPTIONS = 4 }; /* that an operation may have of its own */

typedef struct tb_family tb_family;       /* see family.h */
typedef struct tb_operation tb_operation; /* see operation.h */

/* CUTLASS's operator class: the instruction that multiplies. */
typedef enum {
  TB_SIMT,
  TB_WMMA,  /* wmma_tensor_op */
  TB_MMA,   /* tensor_op */
  TB_WGMMA, /* tensor_op_gmma */
  TB_CLASSES
} tb_class;

typedef struct {
  int m, n, k;
} tb_shape;

static inline bool tb_same_shape(tb_shape x, tb_shape y) { return x.m == y.m && x.n == y.n && x.k == y.k; }

/* Parsing fills in whatever the name leaves out. There is no padding, so two can be compared as bytes. */
typedef struct {
  const tb_operation *operation;
  const tb_family *family;
  int arch;
  tilebed_batching
      batching; /* that the name's operation word says; single and strided kernels each serve both */
  tb_class kind;
  tb_types types;
  tilebed_layout a_layout, b_layout, d_layout;
  tb_shape tile;        /* of a block */
  tb_shape warp;        /* of a warp; for wgmma, of a warpgroup */
  tb_shape instruction; /* for SIMT, 1 x 1 x the products that one step sums */
  tb_shape cluster;     /* blocks that share operands by multicast; 1x1x1 except for wgmma */
  int stages;
  int intermediate_n; /* the most columns of a first product that it keeps on chip; 0 for one product */
  int conjugate_a, conjugate_b;
  int options[TB_OPTIONS]; /* the values of tb_operation.options */
} tb_config;

/* Whether the host knows the address of every matrix. */
static inline bool tb_is_strided(tilebed_batching batching) {
  return batching == TILEBED_SINGLE || batching == TILEBED_STRIDED;
}

/* A name that asks for a feature that tilebed lacks fails with TILEBED_UNSUPPORTED. Any other illegal name
 * fails with the rule that it breaks and, where there is one, the nearest legal name. */
tilebed_status tb_config_parse(const char *name, tb_config *config);
/* The words of a legal name that select nothing, as in "pingpong, fp8_fast_accum"; "" if there are none. */
void tb_config_ignored_words(const char *name, char words[TB_NAME_BYTES]);
/* A name that parses back to `config`. */
void tb_config_name(const tb_config *config, char name[TB_NAME_BYTES]);

/* What a caller of the kernel can, or must, ask for. */
typedef struct {
  tilebed_batching batching; /* TILEBED_STRIDED includes single problems */
  tilebed_math math;
  bool splits_k;
} tb_kernel_traits;

tb_kernel_traits tb_config_traits(const tb_config *config);

/* The launches that one product can take, in order: a prepass that rewrites A and B in the workspace, the
 * kernel that the name stands for, another for the data that it cannot take, and the reduction of partial
 * sums. */
typedef enum { TB_PREPASS, TB_MAINLOOP, TB_FALLBACK, TB_REDUCE, TB_PHASES } tb_phase;
/* False where the configuration never has that phase. */
bool tb_config_phase(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block);
/* Of TB_MAINLOOP. */
void tb_config_program(const tb_config *config, tb_program *program);

/* Fails with TILEBED_UNSUPPORTED and the reason where the device lacks the instructions or the memory. */
tilebed_status tb_config_runs_on(const tb_config *config, const tb_device_info *device);

/* Configurations that share a program have the same one. */
tb_config tb_shipped_form(const tb_config *config);

#endif
