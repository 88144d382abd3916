/* Where the two references are run side by side. */
#ifndef TB_UNIT_REFERENCE_STAGE_H
#define TB_UNIT_REFERENCE_STAGE_H

#include "common/random.h"
#include "reference/device.h"

#include <math.h>

enum { TB_STAGE_ELEMENTS = 1 << 16 }; /* elements of each operand */

/* Operands on the host, and room for their copies on the device. */
typedef struct {
  tilebed_handle *handle;
  tb_device_reference reference;
  double host[4][TB_STAGE_ELEMENTS], from_device[TB_STAGE_ELEMENTS];
  void *device[4];
} tb_stage;

static inline bool tb_is_same(double x, double y) { return x == y || (isnan(x) && isnan(y)); }

/* There is one, which lasts as long as the process. */
tb_stage *tb_open_stage(void);
void tb_send_stage(tb_stage *s);
/* Everywhere in D's memory, which is the fourth buffer. */
void tb_expect_agreement(tb_stage *s, tilebed_type input, tilebed_type output);
/* Fills `memory` for a batch of up to four, and returns a view with random strides and no address. */
tb_view tb_random_operand(tb_random *random, double *memory, tilebed_type type, int64_t rows,
                          int64_t columns);

#endif
