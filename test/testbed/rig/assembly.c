#include "testbed/rig/assembly.h"

void tb_assembly_open(tb_assembly *assembly, const tb_subject *subject) {
  *assembly = (tb_assembly){0};
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++) tb_scene_open(&assembly->scenes[part], subject, part);
}

void tb_assembly_close(tb_assembly *assembly) {
  for (tb_part part = TB_MAIN; part < TB_PARTS; part++) tb_scene_close(&assembly->scenes[part]);
  free(assembly->doubt.data);
}

tb_job tb_bare_job(const tb_trial *trial) {
  return (tb_job){trial->family, .conjugate_a = trial->conjugate_a, .conjugate_b = trial->conjugate_b};
}

/* Exactly as many bytes as the plan asks for. If there can be no plan, the call itself will say why. */
static tilebed_status add_workspace(tb_assembly *assembly) {
  tb_scene *scene = &assembly->scenes[TB_MAIN];
  tilebed_plan *plan;
  if (tb_job_plan(scene->subject->handle, &assembly->job, &plan) != TILEBED_OK) return TILEBED_OK;
  const size_t bytes = tilebed_plan_describe(plan).workspace_bytes;
  tilebed_plan_destroy(plan);
  if (bytes) TB_TRY(tb_scene_add_workspace(scene, bytes));
  assembly->job.parts[TB_MAIN] = scene->problem;
  return TILEBED_OK;
}

tilebed_status tb_assembly_arrange(tb_assembly *assembly, const tb_trial *trial) {
  assembly->job = tb_bare_job(trial);
  assembly->has_doubt = false;
  for (int part = 0; part < tb_part_count(trial->family); part++) {
    TB_TRY(tb_scene_arrange(&assembly->scenes[part], trial));
    assembly->job.parts[part] = assembly->scenes[part].problem;
  }
  if (trial->own_sizes) TB_TRY(tb_scene_add_sizes(&assembly->scenes[TB_MAIN], &assembly->job.sizes));
  return trial->workspace ? add_workspace(assembly) : TILEBED_OK;
}

tilebed_status tb_assembly_send(tb_assembly *assembly) {
  for (int part = 0; part < tb_part_count(assembly->job.family); part++)
    TB_TRY(tb_scene_send(&assembly->scenes[part]));
  return TILEBED_OK;
}

tilebed_status tb_assembly_reset(tb_assembly *assembly) {
  for (int part = 0; part < tb_output_count(assembly->job.family); part++)
    TB_TRY(tb_tensor_send(&assembly->scenes[part].tensors[TB_D]));
  return TILEBED_OK;
}

int64_t tb_result_bytes(const tb_assembly *assembly) {
  const tb_tensor *d = &assembly->scenes[TB_MAIN].tensors[TB_D];
  int64_t elements = 0;
  for (int64_t i = 0; i < d->count; i++)
    elements += tb_tensor_matrix(d, i).rows * tb_tensor_matrix(d, i).columns;
  return elements * tb_type_bytes(d->form.type);
}

tilebed_status tb_assembly_collect(tb_assembly *assembly, tb_growable *result, tb_verdict *verdict) {
  const int64_t bytes = tb_result_bytes(assembly);
  TB_TRY(tb_reserve(result, tb_output_count(assembly->job.family) * bytes, 1));
  for (int part = 0; part < tb_part_count(assembly->job.family); part++)
    TB_TRY(tb_scene_collect(&assembly->scenes[part], (char *)result->data + part * bytes, verdict));
  return TILEBED_OK;
}
