/* The variants of the arithmetic instructions, which integers and floats share. */
#ifndef TB_SIMULATOR_ARITHMETIC_H
#define TB_SIMULATOR_ARITHMETIC_H

typedef enum {
  TB_ADD,
  TB_SUB,
  TB_MUL,
  TB_MAD,
  TB_DIV,
  TB_NEG,
  TB_ABS,
  TB_LESSER,
  TB_GREATER,
  /* Integers only. */
  TB_REM,
  TB_SAD,
  TB_MUL24,
  TB_MAD24,
  /* Floats only. */
  TB_COPYSIGN,
  TB_RCP,
  TB_SQRT,
  TB_RSQRT,
  TB_SIN,
  TB_COS,
  TB_LG2,
  TB_EX2,
  TB_TANH
} tb_arithmetic;

static inline int tb_input_count(tb_arithmetic operation) {
  if (operation == TB_MAD || operation == TB_SAD || operation == TB_MAD24) return 3;
  return operation == TB_NEG || operation == TB_ABS || operation > TB_COPYSIGN ? 1 : 2;
}

#endif
