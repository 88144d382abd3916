/* Timing contenders against each other on one workload, and verifying what they computed.
 *
 * A card's clock drifts with its power draw, so contenders are only ever compared within one race, in which
 * their laps alternate. */
#ifndef TB_TESTBED_BENCH_RACE_H
#define TB_TESTBED_BENCH_RACE_H

#include "bench/results.h"
#include "bench/timer.h"
#include "reference/device.h"

/* Where races are run. */
typedef struct {
  tilebed_handle *handle;
  tb_timer *timer;
  double budget_us; /* of device time, for one contender in one final */
  tb_arena arena;
  tb_device_reference reference;
  tb_operands operands; /* the present workload's */
} tb_track;

typedef struct {
  tb_lap lap;
  char name[TB_NAME_BYTES];
  char reason[TB_NOTE_BYTES]; /* why it was chosen, where that is known */
  double us;                  /* for one call: the median over the latest race's laps */
  double spread;              /* of those laps: the interquartile range over the median */
  int laps;
} tb_entrant;

typedef enum { TB_HEAT, TB_FINAL } tb_race_kind;

/* Borrows the handle and the timer. */
void tb_track_open(tb_track *track, tilebed_handle *handle, tb_timer *timer, double budget_us);
void tb_track_close(tb_track *track);
/* Places a workload's operands, and fills them with random values. */
tilebed_status tb_track_load(tb_track *track, const tb_workload *workload);

/* Warms a peer's contenders up, sizes their lap and records it. Fails as they do. After a success, the
 * entrant must be withdrawn before the next workload is loaded. */
tilebed_status tb_enter(tb_track *track, const tb_contender steps[TB_MOST_STEPS], tb_entrant *entrant);
/* The same for our own call, which is named for the kernel that it runs. `choice` is as in tb_lap. */
tilebed_status tb_enter_ours(tb_track *track, const tilebed_choice *choice, tb_entrant *entrant);
void tb_withdraw(tb_track *track, tb_entrant *entrant);

/* Times the entrants, and sorts them with the fastest first. */
tilebed_status tb_race(tb_track *track, tb_race_kind kind, tb_entrant **entrants, int count);

/* Runs the entrant on data whose products are exact, and checks every set's result. If one is wrong, `*right`
 * is false and tilebed_last_error() says how. This overwrites the random values, so it comes after the races.
 */
tilebed_status tb_verify(tb_track *track, const tb_entrant *entrant, bool *right);

#endif
