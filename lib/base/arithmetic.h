/* Small integer helpers for host code. */
#ifndef TB_BASE_ARITHMETIC_H
#define TB_BASE_ARITHMETIC_H

#include <stdint.h>

#define TB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TB_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The largest power of two that divides `value`. */
static inline int tb_power_of_two_in(int value) { return value & -value; }

/* Both take a value of 0 or more and a positive unit. */
static inline int64_t tb_divide_up(int64_t value, int64_t unit) { return value / unit + (value % unit != 0); }
static inline int64_t tb_round_up(int64_t value, int64_t unit) { return tb_divide_up(value, unit) * unit; }

#endif
