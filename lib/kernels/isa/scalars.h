/* Scalar types and preprocessor helpers for kernels, which NVRTC compiles as C++ with no standard headers.
 * The host reads them as C11, and lays out structs built from them alike. */
#ifndef TB_ISA_SCALARS_H
#define TB_ISA_SCALARS_H

#ifndef __CUDACC_RTC__
#include <assert.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#elif !defined(NULL)
#define NULL nullptr
#endif

typedef signed char s8;
typedef unsigned char u8;
typedef unsigned short u16;
typedef int s32;
typedef unsigned u32;
typedef long long s64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

/* Formats that C has no arithmetic for are held as their bits. */
typedef u16 f16;
typedef u16 bf16;
typedef u32 tf32;
typedef u8 e4m3;
typedef u8 e5m2;

/* So are those that share bytes. */
typedef u8 s4;
typedef u8 u4;
typedef u8 b1;

typedef struct {
  alignas(128) u64 opaque[16];
} tensor_map;

#define STRING_(x) #x
#define STRING(x) STRING_(x)
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

/* A define such as A_TYPE=bf16 serves as a C type, as a PTX suffix, and through these in #if. */
#define FORMAT(type) PASTE(FORMAT_, type)
#define FORMAT_f32 1
#define FORMAT_f64 2
#define FORMAT_f16 3
#define FORMAT_bf16 4
#define FORMAT_tf32 5
#define FORMAT_e4m3 6
#define FORMAT_e5m2 7
#define FORMAT_s8 8
#define FORMAT_u8 9
#define FORMAT_s32 10
#define FORMAT_s4 11
#define FORMAT_u4 12
#define FORMAT_b1 13
#define FORMAT_e2m1 14

#endif
