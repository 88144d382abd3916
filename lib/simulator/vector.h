/* The library is built for any CPU of its kind, so the few hot loops get a second copy that uses AVX2. */
#ifndef TB_SIMULATOR_VECTOR_H
#define TB_SIMULATOR_VECTOR_H

/* The choice is made while the program is being linked, which is before ThreadSanitizer can run. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define TB_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define TB_VECTORISED
#endif

/* For the helpers of such a function, which get its instructions only by being part of it. */
#define TB_INLINE static inline __attribute__((always_inline))

#endif
