/* What `tilebed check` asks of the stand-in CUDA runtime, which it loads with dlopen. */
#ifndef TB_CUDART_CHECKER_H
#define TB_CUDART_CHECKER_H

#include "device/device.h"

typedef struct {
  /* Call this before a subject is loaded. `device` is "sim" or "sim:ARCH". From then on a broken rule is kept
   * for `finish`, and does not end the process. `leave` is called where the stand-in lacks a call, and need
   * not return. */
  void (*begin)(const char *device, void (*leave)(void));
  /* Opens the simulator, for an architecture that suits the code loaded so far. Fails where that code has
   * kernels but no PTX. The device is the stand-in's, and lasts as long as the process. */
  tilebed_status (*open)(tb_device **device);
  /* Whether any code from nvcc has registered itself with the stand-in. */
  bool (*has_code)(void);
  /* Gives, and forgets, the first broken rule or missing feature since the last call. Failing that, it gives
   * the thread's latest refused call: any if `subject_failed`, or else only a launch whose error the subject
   * never read. A refusal is TILEBED_INVALID_ARGUMENT. */
  tilebed_status (*finish)(bool subject_failed);
  /* The stand-in has its own copy of tilebed_last_error. */
  const char *(*last_error)(void);
} tb_cudart_checker;

#define TB_CUDART_CHECKER_SYMBOL "tilebed_cudart_checker"

#endif
