/* The library is built for any CPU of its kind, so hot loops get further copies that use wider vectors. */
#ifndef TB_SIMULATOR_VECTOR_H
#define TB_SIMULATOR_VECTOR_H

/* The choice is made while the program is being linked, which is before ThreadSanitizer can run. */
#if !defined(__x86_64__) || defined(__SANITIZE_THREAD__)
#define TB_VECTORISED
#elif __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wdangling-pointer" /* GCC 12 takes such a function for a local variable */
#define TB_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(TB_WANTS_FMA) /* other compilers take one feature for each copy */
#define TB_VECTORISED __attribute__((target_clones("fma", "default")))
#else
#define TB_VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

/* For the helpers of such a function, which get its instructions only by being part of it. */
#define TB_INLINE static inline __attribute__((always_inline))

#endif
