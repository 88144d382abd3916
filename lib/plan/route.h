/* A route: one way to run a task. It names the kernel, what is repacked first, and how the work is split. */
#ifndef TB_PLAN_ROUTE_H
#define TB_PLAN_ROUTE_H

#include "kernels/parameters.h"
#include "plan/task.h"

typedef enum { TB_SPLIT_NONE, TB_SPLIT_IN_CLUSTER, TB_SPLIT_IN_WORKSPACE, TB_SPLIT_STREAM } tb_split;

/* What is decided. Everything else in a route follows from this and the task. */
typedef struct {
  tb_config config;
  tb_geometry geometry;
  bool swapped;    /* the kernel computes D' = B' A' */
  bool realign[2]; /* repack that operand of the kernel even if it could be read where it is */
  tb_split split;
  int slices; /* at most, in a cluster or the workspace */
} tb_decision;

/* An operand's copy in the workspace. */
typedef struct {
  bool needed, transposed;
  int64_t stride_bytes, matrix_bytes;
  size_t at;
  int lanes_across; /* these three are repack_job's */
  int64_t warps_across, warps_down;
} tb_repack;

/* An operand's parts in the workspace, for a split kernel. For f32 it has scales and flags too. */
typedef struct {
  int64_t stride_bytes, part_bytes;
  int strips;
  size_t at, scales_at, flags_at;
} tb_parts;

typedef struct {
  tb_decision decision;
  tb_task task; /* as the kernel sees it: swapped, if the decision says so */
  tb_repack repacks[2];
  tb_parts parts[2];
  schedule_parameters schedule;
  schedule_parameters other_schedule; /* of the first product back to back, or of a split's plain kernel */
  int64_t blocks[TB_PHASES];          /* 0 where the route has no such phase */
  int cluster, resident;
  int extra_shared_bytes; /* as in tb_launch */
  int register_epilogue;  /* as in gemm_parameters */
  int spare_rows[2];      /* as in sm90_parameters */
  bool store_middle_quickly, maps_inputs;
  size_t partial_sums_at, workspace_bytes;
} tb_route;

/* Blocks in each cluster of the decision's launch. */
int tb_decision_cluster(const tb_decision *decision, const tb_task *task);

/* `resident` is how many blocks of the kernel the device runs at once, in clusters of that size. Fails with
 * TILEBED_UNSUPPORTED and the reason where the kernel cannot run the task. */
tilebed_status tb_route_make(const tb_task *task, const tb_decision *decision, int resident, tb_route *route);

/* In bytes up to 128, of the lines that the mainloop reads. */
int tb_route_line_alignment(const tb_route *route, tb_side side);

/* The rows of an MN-major operand as its tensor map has them. TMA is slow where a box is cut, so that of a
 * repacked one takes in the padding. */
int64_t tb_route_mapped_rows(const tb_route *route, tb_side side);

/* The route's kernel, but in the task's layouts, which are what a split kernel's other phases read. */
tb_config tb_route_config(const tb_route *route);

#endif
