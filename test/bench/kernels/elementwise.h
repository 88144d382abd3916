#ifndef TB_BENCH_ELEMENTWISE_H
#define TB_BENCH_ELEMENTWISE_H

#define ELEMENTWISE_THREADS 256

typedef struct {
  char *data;
  long long vectors; /* of 16 bytes; one for each thread */
  unsigned zero;     /* which the compiler cannot see, so that it keeps the store */
} elementwise_parameters;

#endif
