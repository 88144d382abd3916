#include "plan/launch_list.h"

#include "base/error.h"

#include <string.h>

void tb_add_launch(tb_launch_list *list, const tb_binding *binding, tb_phase phase, const void *parameters,
                   size_t bytes) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  tb_bound_launch *item = &list->items[list->count++];
  memcpy(item->parameters, parameters, bytes);
  item->launch = (tb_launch){.kernel = binding->loaded->kernels[phase],
                             .blocks = plan->blocks[phase],
                             .cluster = phase == TB_MAINLOOP ? plan->cluster : 1,
                             .extra_shared_bytes = phase == TB_MAINLOOP ? plan->extra_shared_bytes : 0,
                             .pdl = list->overlaps,
                             .parameter_bytes = bytes,
                             .stream = tb_main_args(binding->args)->problem.stream,
                             .workspace = binding->workspace,
                             .workspace_bytes = plan->workspace_bytes};
  list->overlaps = true;
}

tilebed_status tb_queue_launches(tb_device *device, const tb_bound_launch *launches, int count) {
  for (int i = 0; i < count; i++) {
    tb_launch launch = launches[i].launch;
    launch.parameters = launches[i].parameters;
    TB_TRY(device->calls->launch(device, &launch));
  }
  return TILEBED_OK;
}
