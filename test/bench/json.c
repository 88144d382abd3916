/* Results in the schema of Google Benchmark, so that its tools read them. */
#include "bench/formats.h"

#include "testbed/report/json.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static void write_string(FILE *file, const char *key, const char *text) {
  fprintf(file, ", \"%s\": \"", key);
  tb_json_text(text, file);
  fputc('"', file);
}

static void write_name(FILE *file, const char *library, const tb_benchmark *benchmark) {
  char label[TB_LABEL_BYTES];
  tb_benchmark_label(benchmark, label);
  fputc('"', file);
  tb_json_text(library, file);
  fputc('/', file);
  tb_json_text(benchmark->class_name, file);
  fprintf(file, "/%s%s%s\"", label, *benchmark->kernel ? "/" : "", benchmark->kernel);
}

static void write_group_rows(FILE *file, const tb_benchmark *benchmark) {
  int64_t rows[TB_MAX_GROUPS];
  tb_group_rows(&benchmark->problem, rows);
  fputs(", \"group_rows\": \"", file);
  for (int64_t group = 0; group < benchmark->problem.count; group++)
    fprintf(file, "%s%" PRId64, group ? " " : "", rows[group]);
  fputc('"', file);
}

/* Leaves out a result that is not verified: compare.py cannot read an entry that has no time. */
static void write_benchmark(FILE *file, size_t *written, const char *library, const tb_benchmark *benchmark,
                            const tb_timing *timing) {
  if (timing->status != TB_VERIFIED) return;
  const size_t index = (*written)++;
  fprintf(file, "%s\n    {\"name\": ", index ? "," : "");
  write_name(file, library, benchmark);
  fputs(", \"run_name\": ", file);
  write_name(file, library, benchmark);
  fprintf(file,
          ", \"family_index\": %zu, \"per_family_instance_index\": 0, \"run_type\": \"iteration\", "
          "\"repetitions\": 1, \"repetition_index\": 0, \"threads\": 1",
          index);

  const double flops = tb_problem_flops(&benchmark->problem), seconds = timing->us / 1e6;
  fprintf(file,
          ", \"iterations\": %" PRId64 ", \"real_time\": %.6g, \"cpu_time\": %.6g, \"time_unit\": \"us\"",
          timing->calls, timing->us, timing->us);
  fprintf(file,
          ", \"M\": %" PRId64 ", \"N\": %" PRId64 ", \"K\": %" PRId64
          ", \"num_elements\": %.0f, \"flops\": %.6g, \"bytes_per_second\": %.6g",
          benchmark->problem.m, benchmark->problem.n, benchmark->problem.k, flops / 2, flops / seconds,
          tb_problem_bytes(&benchmark->problem) / seconds);
  write_string(file, "label", timing->name);
  if (benchmark->problem.batching == TILEBED_GROUPED) write_group_rows(file, benchmark);
  fputc('}', file);
}

void tb_results_json(FILE *file, const tb_bench_results *results) {
  char date[32];
  strftime(date, sizeof date, "%FT%T+00:00", gmtime(&(time_t){time(NULL)}));
  fprintf(file, "{\n  \"context\": {\"date\": \"%s\", \"executable\": \"tilebed\", \"num_cpus\": %ld", date,
          sysconf(_SC_NPROCESSORS_ONLN));
  write_string(file, "tilebed_version", TB_VERSION);
  if (results->device) write_string(file, "device", results->device);
  if (results->peer) write_string(file, "peer", results->peer);
  fputs(", \"json_schema_version\": 1},\n  \"benchmarks\": [", file);
  size_t written = 0;
  for (const tb_bench_result *result = results->items; result < results->items + results->count; result++) {
    write_benchmark(file, &written, "tilebed", result->benchmark, &result->ours);
    write_benchmark(file, &written, "cublas", result->benchmark, &result->peer);
    if (result->benchmark->subject)
      write_benchmark(file, &written, result->benchmark->subject->name, result->benchmark, &result->subject);
  }
  fputs("\n  ]\n}\n", file);
}
