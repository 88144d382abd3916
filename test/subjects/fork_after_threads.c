/* Shows, with nothing of tilebed's, whether a cblas_sgemm still works after fork() once other threads have
 * called it and ended.
 *
 *     cc fork_after_threads.c -o fork_after_threads && ./fork_after_threads libmkl_rt.so.3 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 72, SIDE = 200, ROW_MAJOR = 101, NO_TRANSPOSE = 111 };

typedef void sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);

static sgemm *multiply;
static pthread_barrier_t all_called;
static float a[SIDE * SIDE], c[THREADS][SIDE * SIDE];

static void call(float *result) {
  multiply(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, SIDE, SIDE, SIDE, 1, a, SIDE, a, SIDE, 0, result, SIDE);
}

static void *call_and_wait(void *result) {
  call(result);
  pthread_barrier_wait(&all_called);
  return NULL;
}

int main(int argc, char **argv) {
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  multiply = library ? (sgemm *)dlsym(library, "cblas_sgemm") : NULL;
  if (!multiply) {
    fputs("Usage: fork_after_threads CBLAS_LIBRARY\n", stderr);
    return 2;
  }
  call(c[0]);
  pthread_t threads[THREADS];
  pthread_barrier_init(&all_called, NULL, THREADS);
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, call_and_wait, c[i]) != 0) return 2;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

  int status = 0;
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    call(c[0]);
    _exit(0);
  }
  if (child < 0 || waitpid(child, &status, 0) != child) return 2;
  printf("the forked process %s\n", status == 0 ? "finished" : "crashed or hung");
  return status != 0;
}
