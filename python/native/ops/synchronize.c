/* Waits for the stream on an array's device, for frameworks whose own streams are out of reach. */
#include "operation.h"

static tilebed_status synchronize(tb_py_call *call) {
  return tilebed_synchronize(call->handle, call->stream);
}

static const tb_py_parameter parameters[] = {{"array", .kind = TB_PY_INPUT}, {0}};
TB_PY_OPERATION(synchronize, parameters)
