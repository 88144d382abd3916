/* The messages between `tilebed check` and its workers: one request, then one reply, each a single packet.
 * Only workers load a subject, a driver or a compiler, so nothing that those do can end the run. */
#ifndef TB_TESTBED_WORKER_PROTOCOL_H
#define TB_TESTBED_WORKER_PROTOCOL_H

#include "testbed/core/verdict.h"
#include "testbed/worker/settings.h"

enum { TB_WORKER_SOCKET = 3 }; /* the worker's descriptor; its first packet is the tb_settings */

typedef struct {
  enum { TB_ASK_NAME, TB_ASK_OPEN, TB_ASK_COMPILE, TB_ASK_PROBLEM, TB_ASK_NEAREST, TB_ASK_RUN } kind;
  char subject[TB_NAME_BYTES]; /* OPEN, COMPILE */
  int64_t index;               /* NAME, PROBLEM */
  tb_problem problem;          /* NEAREST, RUN */
  tilebed_subject narrowing;   /* further limits on somebody else's subject, as for tb_domain_apply */
} tb_request;

/* An open subject, as seen from outside its worker. */
typedef struct {
  tb_device_info device; /* its name is "" for a subject on the host */
  int64_t problems;
  tb_ladder ladder;                  /* that follows those problems */
  char ignored_words[TB_NAME_BYTES]; /* of a kernel's name: those that select nothing, such as pingpong */
  tilebed_subject declared;          /* with its defaults; its pointers are the worker's */
  bool is_complex;                   /* its types are those of each part */
} tb_profile;

typedef struct {
  char summary[192]; /* "128 registers", and anything unusual */
  char fault[192];   /* what is wrong with code that did compile, or "" */
} tb_compilation;

typedef struct {
  tilebed_status status;
  double seconds; /* that a problem took, less any time for which other processes kept it from a core */
  char error[TB_MESSAGE_BYTES];
  union {
    char name[TB_NAME_BYTES];
    tb_profile profile; /* `device` is set even if the subject cannot run there */
    tb_compilation compilation;
    tb_problem problem;
    tb_verdict verdict;
  };
} tb_reply;

/* The subjects of TB_FROM_PYTHON, which the worker's own process provides. */
typedef struct {
  /* Subject number `index`; TILEBED_UNSUPPORTED after the last. */
  tilebed_status (*declare)(int index, tilebed_subject *declared);
  /* Gives the simulator that a declared subject runs on, or NULL. TILEBED_UNSUPPORTED skips the subject. */
  tilebed_status (*open)(const tilebed_subject *declared, tb_device **simulator);
  void (*begin_problem)(const tb_problem *problem);
  tilebed_status (*check_simulated)(void); /* as tb_cuda_check_simulated */
} tb_hosted_subjects;

/* A worker, which answers requests until the socket closes. `tilebed worker` passes NULL. */
int tb_worker_main(const tb_hosted_subjects *hosted);

#endif
