/* A launch plan: one way to run a problem. It names the kernel, what is repacked first, and how the work is
 * split. */
#ifndef TB_PLAN_PLAN_H
#define TB_PLAN_PLAN_H

#include "config/family.h"
#include "kernels/parameters.h"
#include "plan/key.h"

typedef enum { TB_SPLIT_NONE, TB_SPLIT_IN_CLUSTER, TB_SPLIT_IN_WORKSPACE, TB_SPLIT_STREAM } tb_split;

/* What the dispatcher decides. Everything else in a plan follows from this and the key. */
typedef struct {
  tb_config config;
  tb_geometry geometry;
  bool swapped;    /* the kernel computes D' = B' A' */
  bool realign[2]; /* repack that operand of the kernel even if it could be read where it is */
  tb_split split;
  int splits; /* of k, at most, in a cluster or the workspace */
} tb_decision;

/* An operand's copy in the workspace, which a prepass makes. */
typedef struct {
  bool needed, transposed;
  int64_t stride_bytes, matrix_bytes;
  size_t at;
} tb_copy;

typedef struct tb_launch_plan {
  tb_decision decision;
  tb_problem_key key; /* as the kernel sees it: swapped, if the decision says so */
  tb_copy copies[2];
  schedule_parameters schedule;
  schedule_parameters other_schedule; /* of the first of two products, or of the fallback */
  int64_t blocks[TB_PHASES];          /* 0 where the plan has no such phase */
  int cluster;                        /* blocks in each of the mainloop's */
  int resident;                       /* blocks of the mainloop that the device runs at once */
  int extra_shared_bytes;             /* as in tb_launch */
  size_t partial_sums_at, workspace_bytes;
  bool uses_flags; /* of a tb_workspace; such a plan also has workspace_bytes */
} tb_launch_plan;

/* Blocks in each cluster of the decision's launch. */
int tb_decision_cluster(const tb_decision *decision, const tb_problem_key *key);

/* Fails with TILEBED_UNSUPPORTED and the reason where the kernel cannot run the problem. */
tilebed_status tb_make_plan(const tb_problem_key *key, const tb_decision *decision, int resident,
                            tb_launch_plan *plan);

/* In bytes up to 128, of the stored rows that the mainloop reads. */
int tb_plan_alignment(const tb_launch_plan *plan, tb_side side);

/* ---- For families ---- */

/* Takes `count` times `bytes` of the workspace. */
tilebed_status tb_plan_reserve(tb_launch_plan *plan, int64_t count, int64_t bytes, size_t *at);
/* Blocks, or clusters of them, that run at once. */
int64_t tb_plan_workers(const tb_launch_plan *plan);
/* A schedule in which every tile is data-parallel. */
tilebed_status tb_schedule_tiles(const tb_problem_key *key, const tb_config *config, int64_t workers,
                                 schedule_parameters *schedule);
/* Fills in the schedule and the grids of a mainloop that uses kernels/scheduler, with the decision's split.
 */
tilebed_status tb_plan_schedule(tb_launch_plan *plan);

#endif
