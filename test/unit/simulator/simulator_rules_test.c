/* Every rule of the simulator: a kernel that keeps it passes, and one that breaks it is reported, by name and
 * by line, under every schedule tried. */
#include "base/arithmetic.h"
#include "common/shim.h"
#include "simulator/simulator.h"
#include "unit/simulator/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCHEDULES = 6, BUFFER_BYTES = 1024 };

/* Under which schedules a breach is found, and in whose kernels, if not in anyone's. */
enum { ALWAYS = 0, WHEN_LATE = 1, ONCE = 2, OURS = 4, FOREIGN = 8 };

typedef struct {
  const char *test;
  const char *kernel; /* in rules.c */
  int fault;
  const char *rule;
  const char *culprit; /* part of a source line that the report must point to */
  int tried;
} breach;

static const breach breaches[] = {
    {"global_read_past_the_end", "addresses", 1, "out-of-range", "FAULT(1)", ALWAYS},
    {"misaligned_global_read", "addresses", 2, "misaligned", "FAULT(2)", ALWAYS},
    {"write_to_an_input", "addresses", 3, "read-only", "FAULT(3)", ALWAYS},
    {"shared_write_past_the_end", "addresses", 4, "out-of-range", "FAULT(4)", ALWAYS},
    {"misaligned_shared_write", "addresses", 5, "misaligned", "FAULT(5)", ALWAYS},
    {"read_of_nothing", "addresses", 6, "unwritten", "FAULT(6)", ALWAYS},
    {"copy_of_too_many_bytes", "addresses", 7, "bad-operand", "FAULT(7)", ALWAYS},
    {"shuffle_for_a_warp_sync", "ordering", 1, "race", "mine ^ 1", ALWAYS},
    {"overwrite_while_others_read", "ordering", 2, "race", "mine ^ 32", ALWAYS},
    {"two_writers", "ordering", 3, "race", "FAULT(3)", ALWAYS},
    {"uncommitted_copy", "copies", 1, "missing-wait", "p->in + mine", ALWAYS},
    {"wait_for_too_few_groups", "copies", 2, "missing-wait", "p->in + mine", ALWAYS},
    {"copy_over_unread_data", "copies", 3, "early-reuse", "p->in, 4", ALWAYS},
    {"exit_during_a_copy", "copies", 4, "exit-in-flight", "p->in, 4", OURS},
    {"mbarrier_of_no_arrivals", "loads", 1, "mbarrier", "FAULT(1)", ALWAYS},
    {"arrival_that_never_comes", "loads", 2, "deadlock", "mbarrier_wait(empty", ALWAYS},
    {"mbarrier_not_fenced", "loads", 3, "mbarrier", "tma_load(", OURS},
    {"mbarrier_not_published", "loads", 4, "mbarrier", "mbarrier_wait(full", ALWAYS},
    {"bytes_that_never_come", "loads", 5, "deadlock", "mbarrier_wait(full", ALWAYS},
    {"misaligned_box", "loads", 6, "misaligned", "tma_load(", ALWAYS},
    {"misaligned_coordinate", "loads", 7, "misaligned", "tma_load(", ALWAYS},
    {"exit_during_a_tensor_load", "loads", 8, "exit-in-flight", "tma_load(", ALWAYS},
    {"stage_released_before_it_is_read", "loads", 9, "early-reuse", "tma_load(", ALWAYS},
    {"map_never_encoded", "counts", 1, "bad-operand", "FAULT(1)", ALWAYS},
    {"too_few_bytes_announced", "counts", 2, "mbarrier", "FAULT(2)", WHEN_LATE},
    {"too_many_arrivals", "counts", 3, "mbarrier", "FAULT(3)", WHEN_LATE},
    {"read_during_a_tensor_load", "counts", 4, "missing-wait", "FAULT(1)", ALWAYS},
    {"mbarrier_overwritten", "counts", 5, "mbarrier", "FAULT(5)", ALWAYS},
    {"endless_loop", "counts", 6, "limit", "FAULT(6)", ONCE},
    {"proxy_fence_before_the_writes", "stores", 1, "proxy-fence", "tma_store(", ALWAYS},
    {"proxy_fence_by_one_lane", "stores", 2, "proxy-fence", "tma_store(", ALWAYS},
    {"tensor_store_without_warp_sync", "stores", 3, "store-before-sync", "tma_store(", ALWAYS},
    {"exit_during_a_tensor_store", "stores", 4, "exit-in-flight", "tma_store(", ALWAYS},
    {"box_refilled_during_its_store", "stores", 5, "early-reuse", "tma_store(", ALWAYS},
    {"box_refilled_by_lanes_that_did_not_wait", "stores", 6, "early-reuse", "tma_store(", ALWAYS},
    {"wgmma_without_proxy_fence", "products", 1, "proxy-fence", "wgmma(d", ALWAYS},
    {"wgmma_without_its_fence", "products", 2, "wgmma-fence", "wgmma(d", ALWAYS},
    {"warps_with_different_descriptors", "products", 3, "divergence", "wgmma(d", ALWAYS},
    {"descriptor_with_a_base_offset", "products", 4, "bad-operand", "wgmma(d", OURS},
    {"sums_written_in_flight", "products", 5, "accumulator-in-flight", "FAULT(5)", ALWAYS},
    {"sums_read_in_flight", "products", 6, "accumulator-in-flight", "FAULT(6)", ALWAYS},
    {"sums_read_before_the_commit", "products", 9, "accumulator-in-flight", "FAULT(9)", OURS},
    {"wgmma_never_committed", "products", 10, "accumulator-in-flight", "d[0] += 1", ALWAYS},
    {"exit_during_a_wgmma", "products", 7, "exit-in-flight", "wgmma(d", ALWAYS},
    {"operand_overwritten_under_another_warp", "products", 8, "early-reuse", "wgmma(d", ALWAYS},
    {"register_count_not_in_eights", "registers", 1, "register-budget", "FAULT(1)", ALWAYS},
    {"registers_over_budget", "registers", 2, "register-budget", "setmaxnreg_inc(", ALWAYS},
    {"acquire_that_lowers", "registers", 3, "register-budget", "FAULT(3)", OURS},
    {"peer_not_started", "cluster", 1, "absent-peer", "load_shared_cluster(", ALWAYS},
    {"peer_outside_the_cluster", "cluster", 2, "absent-peer", "load_shared_cluster(", ALWAYS},
    {"peer_exits_too_soon", "cluster", 3, "absent-peer", "load_shared_cluster(", ALWAYS},
    {"write_before_earlier_kernels_end", "overlap", 1, "overlap", "store_global(", OURS},
    {"dependents_triggered_before_the_wait", "overlap", 2, "early-trigger", "FAULT(2)", OURS},
    {"flag_set_before_the_barrier", "handover", 1, "global-race", "= 42", ALWAYS},
    {"flag_set_without_a_fence", "handover", 2, "global-race", "= 42", ALWAYS},
    {"flag_never_set", "handover", 3, "deadlock", "volatile", ONCE},
    {"flag_not_waited_for", "handover", 4, "global-race", "= 42", ALWAYS},
    {"blocks_store_to_one_word", "handover", 5, "global-race", "FAULT(5)", ALWAYS},
    {"atomics_not_ordered_after_a_store", "handover", 6, "global-race", "FAULT(6)", ALWAYS},
    {"junk_stored", "junk", 1, "unwritten", "8192", FOREIGN},
    {"junk_as_an_address", "junk", 2, "unwritten", "FAULT(2)", FOREIGN},
    {"junk_decides_a_branch", "junk", 3, "unwritten", "FAULT(3)", FOREIGN},
    {"racing_read_is_used", "junk", 4, "race", "racing =", FOREIGN},
    {"trap", "junk", 5, "trap", "FAULT(5)", FOREIGN},
    {"lanes_in_different_collectives", "collectives", 1, "divergence", "FAULT(1)", ALWAYS},
    {"shuffle_with_an_exited_lane", "collectives", 2, "divergence", "warp_shuffle(", ALWAYS},
    {"no_such_barrier", "collectives", 3, "bad-operand", "FAULT(3)", ALWAYS},
    {"barrier_of_two_sizes", "collectives", 4, "divergence", "FAULT(4)", ALWAYS},
    {"warps_at_different_barriers", "collectives", 5, "deadlock", "FAULT(5)", ALWAYS},
};

static tilebed_status launch(tb_device *device, const char *kernel, int fault, bool foreign) {
  static u8 input[BUFFER_BYTES], output[2 * BUFFER_BYTES];
  const bool stores = strcmp(kernel, "stores") == 0; /* two boxes */
  const tb_probe probe = {.file = "rules.c",
                          .name = kernel,
                          .defines =
                              "MATRIX_WGMMA=1 INSTRUCTION_M=64 INSTRUCTION_N=8 INSTRUCTION_K=16 A_TYPE=f16 "
                              "B_TYPE=f16 ACCUMULATOR_TYPE=f32 A_K_MAJOR=1 B_K_MAJOR=1",
                          .threads = 256,
                          .shared_bytes = 32768,
                          .blocks = strcmp(kernel, "handover") == 0 ? 4 : 2,
                          .cluster = 2,
                          .pdl = strcmp(kernel, "overlap") == 0,
                          .foreign = foreign,
                          .arguments = {fault},
                          .input = input,
                          .input_bytes = sizeof input,
                          .output_bytes = stores ? sizeof output : BUFFER_BYTES,
                          .tensor = {NULL, 4, false, 32, stores ? 16 : 8, 1, 128, 0, 128, 8},
                          .tensor_is_output = stores};
  return tb_probe_launch(device, &probe, output);
}

/* Whether `report` gives the file and number of a line that contains `text`. */
static bool points_to(const char *report, const char *text) {
  for (size_t i = 0; i < tb_unit_sources.count; i++) {
    const tb_source source = tb_unit_sources.files[i];
    for (const char *site = report; (site = strstr(site, source.name)); site++) {
      const char *line = source.text;
      for (long number = strtol(site + strlen(source.name) + 1, NULL, 10); number > 1; number--)
        line = strchr(line, '\n') + 1;
      if (memmem(line, strcspn(line, "\n"), text, strlen(text))) return true;
    }
  }
  return false;
}

static void is_reported(const void *context) {
  const breach *b = context;
  char opening[64];
  snprintf(opening, sizeof opening, "simulator: %s: ", b->rule);
  tb_device *device = tb_open_simulator();
  if (strcmp(b->rule, "limit") == 0) tb_simulator_set_patience(device, 1 << 20);
  for (uint64_t run = 0; run < (b->tried & ONCE ? 2 : 2 * SCHEDULES); run++) {
    const uint64_t seed = run / 2;
    const bool foreign = run % 2;
    if (b->tried & (foreign ? OURS : FOREIGN) || (b->tried & WHEN_LATE && seed % 2)) continue;
    tb_simulator_set_schedule(device, seed);
    if (EXPECT_ERROR(launch(device, b->kernel, b->fault, foreign), TILEBED_DEVICE_ERROR, opening))
      EXPECT_THAT(points_to(tilebed_last_error(), b->culprit), "no line with %s in: %s", b->culprit,
                  tilebed_last_error());
    EXPECT_OK(launch(device, b->kernel, 0, foreign));
  }
  device->calls->close(device);
}

TEST_GENERATOR(simulator_rules) {
  for (const breach *b = breaches; b < breaches + TB_COUNT(breaches); b++)
    tb_test_register(&(tb_test){.suite = "SimulatorRule", .name = b->test, .run = is_reported, .context = b});
}
