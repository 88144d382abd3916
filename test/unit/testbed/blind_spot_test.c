/* Faults that only a particular size, history, arrangement or caller shows. Each subject is the host's
 * reference with one of them, and must be rejected at every seed. Only the problems that could show the fault
 * are run. */
#include "common/shim.h"
#include "reference/device.h"
#include "reference/numbers.h"
#include "testbed/core/geometry.h"
#include "testbed/harness/harness.h"
#include "unit/testbed/rejection.h"

#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static tb_view view_of(const void *data, tilebed_layout layout, int64_t ld, int64_t batch_stride) {
  tb_view view = tb_matrix_view((void *)data, TILEBED_F32, layout, ld);
  view.batch_stride = batch_stride;
  return view;
}

static tb_reference_problem reference_of(const tilebed_problem *p) {
  double scalars[] = {*p->alpha, *p->beta};
  tb_round_to(p->d.type == TILEBED_S32 ? TILEBED_S32 : TILEBED_F32, scalars, 2);
  const tb_view d = view_of(p->d.data, p->d.layout, p->d.ld, p->d.batch_stride);
  return (tb_reference_problem){p->m,
                                p->n,
                                p->k,
                                view_of(p->a.data, p->a.layout, p->a.ld, p->a.batch_stride),
                                view_of(p->b.data, p->b.layout, p->b.ld, p->b.batch_stride),
                                d,
                                d,
                                scalars[0],
                                .beta = scalars[1]};
}

static void multiply(tb_reference_problem p) { EXPECT(tb_host_gemm(&p)); }
static float *element(tb_view view, int64_t row, int64_t column) {
  return tb_view_at(view, 0, row, column).data;
}
static double products(const tb_problem *p) { return (double)p->m * (double)p->n * (double)p->k; }

/* ---- Sizes. These subjects are given only the problems on which they go wrong. ---- */

static void drops_last_k(tb_reference_problem p) { p.k--, multiply(p); }
static void drops_last_row(tb_reference_problem p) { p.m--, multiply(p); }
static void ignores_beta(tb_reference_problem p) { p.beta = 0, multiply(p); }
static void ignores_alpha(tb_reference_problem p) { p.alpha = 1, multiply(p); }
static void stops_k_at_2_to_23(tb_reference_problem p) { p.k = 1 << 23, multiply(p); }
static void uses_tf32(tb_reference_problem p) { p.a.type = p.b.type = TILEBED_TF32, multiply(p); }
static void repeats_a_row_block(tb_reference_problem p) {
  multiply(p);
  for (int64_t j = 0; j < p.n; j++) *element(p.d, p.m - 1, j) = *element(p.d, p.m - 257, j);
}
static void flushes_results(tb_reference_problem p) {
  multiply(p);
  for (int64_t i = 0; i < p.m * p.n; i++)
    *element(p.d, i / p.n, i % p.n) *= (float)(fabsf(*element(p.d, i / p.n, i % p.n)) >= 0x1p-126f);
}

static bool past_2_to_31(const tb_problem *p) { return products(p) > 0x1p31; }
static bool large_and_ragged(const tb_problem *p) {
  return products(p) > 0x1p28 && p->m % 4 && p->alpha != 0;
}
static bool large_and_round(const tb_problem *p) {
  return (p->m | p->n | p->k) % 64 == 0 && TB_MIN(p->m, TB_MIN(p->n, p->k)) >= 512;
}
static bool decoding(const tb_problem *p) {
  return p->n == 4096 && p->k == 4096 && p->m <= 8 && p->beta != 0;
}
static bool bert(const tb_problem *p) { return p->n == 3072 && p->k == 768; }
static bool long_m(const tb_problem *p) { return p->m > 1 << 23; }
static bool long_n(const tb_problem *p) { return p->n > 1 << 23; }
static bool long_k(const tb_problem *p) { return p->k > 1 << 23; }
static bool large_d(const tb_problem *p) { return p->m * p->n > 1 << 24 && p->m > 257; }
static bool large_subnormal(const tb_problem *p) {
  return products(p) > 0x1p22 && p->data == TB_DATA_SUBNORMAL;
}
static bool large_update(const tb_problem *p) {
  return TB_MIN(p->m, TB_MIN(p->n, p->k)) >= 128 && p->n % 2 && p->alpha == -1 && p->beta == 1;
}
static bool large_power_of_two_ld(const tb_problem *p) {
  const tb_storage a = tb_storage_of(p, TB_A);
  return products(p) > 0x1p27 && a.ld > a.length && (a.ld & (a.ld - 1)) == 0;
}
static bool tall_and_deep(const tb_problem *p) { return p->m > 4096 && p->k > 512 && p->n > 8; }
static bool ld_of_4096(const tb_problem *p) {
  return tb_storage_of(p, TB_B).ld == 4096 && p->n < 256 && p->k < 256 && p->m > 0;
}
static bool three_cubed_and_transposed(const tb_problem *p) {
  return p->m == 3 && p->n == 3 && p->k == 3 && p->a_layout && !p->b_layout && !p->d_layout && p->beta == 1;
}
static bool rank_1_update(const tb_problem *p) {
  return p->k == 1 && TB_MIN(p->m, p->n) >= 128 && p->beta == 1 && p->alpha == -1 && !p->d_layout;
}
static bool large_gram(const tb_problem *p) { return p->b_is_a && p->m >= 128 && p->beta != 0; }
static bool huge_batch(const tb_problem *p) { return p->count > 65535; }

/* ---- History ---- */

static bool is_same_call(tb_reference_problem x, tb_reference_problem y) {
  return x.m == y.m && x.n == y.n && x.k == y.k && x.a.data == y.a.data && x.b.data == y.b.data &&
         x.d.data == y.d.data;
}

static void keeps_the_first_ldd(tb_reference_problem p) {
  static tb_reference_problem last;
  if (!is_same_call(last, p)) last = p;
  p.c = p.d = last.d;
  multiply(p);
}
static bool changes_only_ldd(const tb_problem *p) { return p->history == TB_OTHER_D_STRIDE; }

/* Keeps a copy of B while its address, its sizes and 64 samples of its memory stay the same. */
static void caches_b(tb_reference_problem p) {
  static tb_reference_problem last;
  static double *copy, checksum;
  double sum = 0;
  for (int64_t i = 0; i < 64; i++) sum += (double)(i + 1) * ((float *)p.b.data)[i];
  if (!is_same_call(last, p) || sum != checksum) {
    free(copy);
    ASSERT((copy = malloc((size_t)(p.k * p.n) * sizeof(double))));
    tb_read_matrix(p.b, p.k, p.n, copy);
  }
  last = p, checksum = sum;
  p.b = tb_view_of_doubles(copy, p.n);
  multiply(p);
}

static int64_t times_called(tb_reference_problem p) {
  static tb_reference_problem last;
  static int64_t count;
  count = is_same_call(last, p) ? count + 1 : 1;
  last = p;
  return count;
}

static void skips_work_once_warm(tb_reference_problem p) {
  if (times_called(p) <= 100) multiply(p);
}
static void counts_calls_in_16_bits(tb_reference_problem p) {
  if (times_called(p) % 65536) multiply(p);
}

static void keeps_the_first_alpha(tb_reference_problem p) {
  static double alpha;
  alpha = times_called(p) > 1 ? alpha : p.alpha;
  p.alpha = alpha, multiply(p);
}

static bool edits_a_mebibyte_of_b(const tb_problem *p) {
  return p->history == TB_OTHER_B && p->k * p->n >= 1 << 18;
}
static bool reinterprets_b(const tb_problem *p) {
  return p->history >= TB_OTHER_STRIDES && p->k * p->n >= 64;
}
static bool changes_scalars(const tb_problem *p) { return p->history == TB_OTHER_SCALARS; }
static bool long_run(const tb_problem *p) { return p->repeats > 100; }

/* ---- Related operands and neighbours ---- */

/* Takes a D whose span overlaps A's for an operation in place, which has no C. */
static void misjudges_overlap(tb_reference_problem p) {
  if (element(p.a, 0, 0) < element(p.d, p.m - 1, p.n - 1) &&
      element(p.d, 0, 0) < element(p.a, p.m - 1, p.k - 1))
    p.beta = 0;
  multiply(p);
}

static void takes_one_pointer_for_one_stride(tb_reference_problem p) {
  if (p.a.data == p.b.data && p.m == p.n && p.a.column_stride == p.b.row_stride) p.b = tb_transposed(p.a);
  multiply(p);
}

/* Stores whole vectors of 8, with the old values in the lanes past the end of every line but the last. */
static void rewrites_padding(tb_reference_problem p) {
  const tb_view d = p.d.column_stride == 1 ? p.d : tb_transposed(p.d);
  const int64_t lines = p.d.column_stride == 1 ? p.m : p.n, length = p.d.column_stride == 1 ? p.n : p.m;
  float old[256];
  const bool rewrites = length % 8 && d.row_stride > length && lines <= 256;
  for (int64_t i = 0; rewrites && i < lines - 1; i++) old[i] = *(volatile float *)element(d, i, length);
  multiply(p);
  for (int64_t i = 0; rewrites && i < lines - 1; i++) *(volatile float *)element(d, i, length) = old[i];
}

static bool related(const tb_problem *p) { return p->relation && products(p) < 0x1p20; }
static bool fenced(const tb_problem *p) {
  return p->edge && p->place[TB_D].pad > 2048 && p->place[TB_D].pad < 4096;
}
static bool has_neighbour(const tb_problem *p) { return p->caller == TB_CALLER_NEIGHBOUR; }

/* ---- The caller ---- */

static void has_buffers_for_seven_threads(tb_reference_problem p) {
  static atomic_int inside;
  if (++inside >= 8) p.k--;
  multiply(p);
  --inside;
}

/* Says that it is ready before it is. */
static void sets_itself_up_lazily(tb_reference_problem p) {
  static atomic_bool begun, ready;
  static atomic_int callers;
  callers++;
  const bool is_first = !atomic_exchange(&begun, true);
  while (is_first && callers < 2) sched_yield();
  if (!is_first && !ready) p.k--;
  multiply(p);
  if (!is_first) ready = true;
}

static void never_frees_a_threads_slot(tb_reference_problem p) {
  static _Thread_local int slot;
  static int slots;
  if (!slot) slot = ++slots;
  if (slot <= 256) multiply(p);
}

static void *multiply_later(void *argument) {
  usleep(200000);
  multiply(*(tb_reference_problem *)argument);
  return NULL;
}

static void leaves_work_on_a_thread(tb_reference_problem p) {
  static tb_reference_problem queued;
  pthread_t thread;
  queued = p;
  if (pthread_create(&thread, NULL, multiply_later, &queued) == 0) pthread_detach(thread);
}

static void loses_its_workers_in_a_fork(tb_reference_problem p) {
  static pid_t first;
  if (!first) first = getpid();
  if (getpid() != first) p.m /= 2;
  multiply(p);
}

static void packs_on_the_stack(tb_reference_problem p) {
  volatile char panel[256 << 10];
  panel[0] = 0;
  p.k += panel[0], multiply(p);
}

static void *volatile lost;
static void leaks_heap(tb_reference_problem p) { lost = malloc(16), multiply(p); }
static void leaks_on_an_early_return(tb_reference_problem p) {
  lost = p.alpha == 0 ? malloc(64) : NULL, multiply(p);
}
static void leaks_pages(tb_reference_problem p) {
  lost = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), multiply(p);
}
static void leaks_files(tb_reference_problem p) { EXPECT(open("/dev/null", O_RDONLY) >= 0), multiply(p); }

static void resets_rounding(tb_reference_problem p) { fesetround(FE_TONEAREST), multiply(p); }

static bool eight_on_a_tall_problem(const tb_problem *p) { return p->contended >= 7 && p->m >= 100000; }
static bool medium(const tb_problem *p) { return p->repeats == 0 && products(p) > 1e5 && products(p) < 1e6; }
static bool first_calls(const tb_problem *p) { return p->contended == 7 && p->repeats == 0; }
static bool on_new_threads(const tb_problem *p) { return p->caller == TB_CALLER_NEW_THREAD; }
static bool only_scaling(const tb_problem *p) { return p->alpha == 0; }
static bool forked(const tb_problem *p) { return p->caller == TB_CALLER_FORKED; }
static bool has_caller(const tb_problem *p) {
  return p->caller && p->caller != TB_CALLER_NEIGHBOUR && p->m + p->n + p->k < 200;
}

#ifdef __x86_64__
static void forgets_emms(tb_reference_problem p) {
  multiply(p);
  __asm__ volatile("pxor %%mm0, %%mm0" ::: "mm0");
}

static void lowers_x87_precision(tb_reference_problem p) {
  const uint16_t single_precision = 0x7f;
  multiply(p);
  __asm__ volatile("fldcw %0" : : "m"(single_precision));
}
#endif

/* ---- The tests ---- */

typedef struct {
  const char *name;
  void (*multiply)(tb_reference_problem p);
  bool (*may_fail)(const tb_problem *problem);
  tb_check check; /* TB_PASSED for any */
  tb_level level;

} mutant;

#define MUTANT(fault, when, check, level) \
  { #fault "_when_" #when, fault, when, check, level }

static const mutant mutants[] = {
    MUTANT(drops_last_k, past_2_to_31, TB_PASSED, TB_GATE),
    MUTANT(uses_tf32, past_2_to_31, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, large_and_ragged, TB_CHECK_UNWRITTEN, TB_GATE),
    MUTANT(drops_last_k, large_and_round, TB_PASSED, TB_GATE),
    MUTANT(ignores_beta, decoding, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, bert, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, long_m, TB_CHECK_UNWRITTEN, TB_GATE),
    MUTANT(drops_last_k, long_n, TB_CHECK_EXACT, TB_GATE),
    MUTANT(stops_k_at_2_to_23, long_k, TB_CHECK_EXACT, TB_GATE),
    MUTANT(repeats_a_row_block, large_d, TB_PASSED, TB_GATE),
    MUTANT(flushes_results, large_subnormal, TB_PASSED, TB_GATE),
    MUTANT(ignores_alpha, large_update, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, large_power_of_two_ld, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, tall_and_deep, TB_PASSED, TB_GATE),
    MUTANT(drops_last_row, ld_of_4096, TB_PASSED, TB_GATE),
    MUTANT(ignores_beta, three_cubed_and_transposed, TB_PASSED, TB_GATE),
    MUTANT(ignores_alpha, rank_1_update, TB_PASSED, TB_GATE),
    MUTANT(ignores_beta, large_gram, TB_PASSED, TB_GATE),
    MUTANT(keeps_the_first_ldd, changes_only_ldd, TB_PASSED, TB_GATE),
    MUTANT(multiply, huge_batch, TB_CHECK_UNWRITTEN, TB_GATE),
    MUTANT(caches_b, edits_a_mebibyte_of_b, TB_CHECK_EXACT, TB_GATE),
    MUTANT(caches_b, reinterprets_b, TB_PASSED, TB_GATE),
    MUTANT(keeps_the_first_alpha, changes_scalars, TB_PASSED, TB_GATE),
    MUTANT(skips_work_once_warm, long_run, TB_CHECK_REPEAT, TB_GATE),
    MUTANT(counts_calls_in_16_bits, long_run, TB_CHECK_REPEAT, TB_GATE),
    MUTANT(misjudges_overlap, related, TB_PASSED, TB_GATE),
    MUTANT(takes_one_pointer_for_one_stride, related, TB_PASSED, TB_GATE),
    MUTANT(rewrites_padding, fenced, TB_CHECK_CRASH, TB_GATE),
    MUTANT(rewrites_padding, has_neighbour, TB_CHECK_NEIGHBOUR, TB_GATE),
    MUTANT(has_buffers_for_seven_threads, eight_on_a_tall_problem, TB_PASSED, TB_GATE),
    MUTANT(sets_itself_up_lazily, first_calls, TB_PASSED, TB_GATE),
    MUTANT(never_frees_a_threads_slot, on_new_threads, TB_PASSED, TB_GATE),
    MUTANT(leaves_work_on_a_thread, medium, TB_CHECK_UNWRITTEN, TB_GATE),
    MUTANT(loses_its_workers_in_a_fork, forked, TB_CHECK_UNWRITTEN, TB_FULL),
    MUTANT(packs_on_the_stack, has_caller, TB_CHECK_CRASH, TB_FULL),
#ifndef __SANITIZE_ADDRESS__ /* whose allocator the leak check cannot see into */
    MUTANT(leaks_heap, medium, TB_CHECK_LEAK, TB_GATE),
    MUTANT(leaks_on_an_early_return, only_scaling, TB_CHECK_LEAK, TB_GATE),
    MUTANT(leaks_pages, medium, TB_CHECK_LEAK, TB_GATE),
#endif
    MUTANT(leaks_files, medium, TB_CHECK_LEAK, TB_GATE),
    MUTANT(resets_rounding, has_caller, TB_CHECK_ENVIRONMENT, TB_GATE),
#ifdef __x86_64__
    MUTANT(forgets_emms, medium, TB_CHECK_ENVIRONMENT, TB_GATE),
    MUTANT(lowers_x87_precision, medium, TB_CHECK_ENVIRONMENT, TB_GATE),
#endif
};

/* Every subject also stops at 65535 products, which only huge_batch shows. */
static tilebed_status run(const tilebed_problem *args, void *context) {
  const mutant *planted = context;
  for (int64_t i = 0; i < (args->batch.kind ? TB_MIN(args->batch.count, 65535) : 1); i++) {
    tb_reference_problem p = reference_of(args);
    p.a = tb_view_at(p.a, i, 0, 0), p.b = tb_view_at(p.b, i, 0, 0), p.c = p.d = tb_view_at(p.d, i, 0, 0);
    planted->multiply(p);
  }
  return TILEBED_OK;
}

static tilebed_status run_rightly(const tilebed_problem *args, void *context) {
  (void)context;
  tb_reference_problem p = reference_of(args);
  p.c = view_of(args->c.data, args->d.layout, args->c.ld, args->c.batch_stride);
  p.a.type = args->a.type, p.b.type = args->b.type, p.c.type = p.d.type = args->d.type;

  return tb_host_status(tb_host_gemm_batched(&p, args->batch.kind ? args->batch.count : 1));
}

/* The same kinds of problem raise no false alarm in other types. With $TILEBED_MUTANT_SEEDS, none is left
 * out. */
TEST(BlindSpot, a_right_subject_of_any_type_passes) {
  static const tb_types types[] = {{.a = TILEBED_BF16},
                                   {.a = TILEBED_S8, .d = TILEBED_S32},
                                   {.a = TILEBED_E4M3, .d = TILEBED_F16},
                                   {.a = TILEBED_F16, .d = TILEBED_F32},
                                   {.a = TILEBED_U8},
                                   {.a = TILEBED_TF32}};
  static tb_verdict verdict;
  const bool all = getenv("TILEBED_MUTANT_SEEDS");
  for (uint64_t t = 0; t < TB_COUNT(types); t++) {
    const tilebed_subject declared = {
        TILEBED_SUBJECT_VERSION, .run = run_rightly, .a = types[t].a, .d = types[t].d,
        .features = TILEBED_HAS_THREAD_SAFETY | TILEBED_HAS_STRIDED | TILEBED_HAS_SEPARATE_C};
    tb_subject subject;
    tb_harness *harness;
    ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
    ASSERT_OK(tb_harness_open(&subject, &harness));
    const int64_t length = tb_sweep_length(&subject, TB_GATE);
    for (int64_t i = length - 300; i < length + tb_ladder_of(&subject, TB_GATE).required; i += all ? 1 : 5) {
      const tb_problem problem = tb_sweep_problem(&subject, TB_GATE, t, i);
      if (!all && (tb_problem_flops(&problem) + 32 * tb_problem_bytes(&problem)) *
                          (double)((1 + problem.repeats) * (1 + problem.contended)) >
                      0x1p26)
        continue;
      char text[TB_PROBLEM_TEXT_BYTES];
      tb_problem_format(&problem, text);
      ASSERT_OK(tb_harness_run(harness, &problem, &verdict));
      EXPECT_THAT(verdict.check == TB_PASSED, "%s: %s", text, verdict.message);
    }
    tb_harness_close(harness);
  }
}

static bool poses(const tb_rejection *wanted) {
  const tb_subject *subject = &wanted->subject;
  for (int64_t i =
           tb_sweep_length(subject, wanted->level) + tb_ladder_of(subject, wanted->level).required - 1;
       i >= 0; i--)
    if (wanted->may_fail((tb_problem[]){tb_sweep_problem(subject, wanted->level, wanted->seed, i)}))
      return true;
  return false;
}

static bool split_activation(const tb_problem *p) {
  return p->activation == TILEBED_RELU && !p->bias && p->k >= 4096;
}
static bool changes_activation(const tb_problem *p) {
  return p->history == TB_OTHER_EPILOGUE && p->activation;
}
static bool large_shared_b(const tb_problem *p) {
  return p->count > 1 && p->place[TB_B].spacing == TB_SHARED && products(p) >= 0x1p24 && p->beta != 0;
}
static bool paired_b(const tb_problem *p) { return p->place[TB_B].spacing == TB_PAIRED && p->count > 2; }
static bool large_group(const tb_problem *p) { return p->low_hints && p->m >= 256; }

TEST(BlindSpot, special_paths_of_batches_and_epilogues_are_posed_at_every_seed) {
  bool (*const kinds[])(const tb_problem *) = {split_activation, changes_activation, large_shared_b, paired_b,
                                               large_group};
  const tilebed_subject declared = {TILEBED_SUBJECT_VERSION, .run = run_rightly,
                                    .features = TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY |
                                                TILEBED_HAS_GROUPED | TILEBED_HAS_ACTIVATION};
  tb_rejection wanted = {.level = TB_GATE};
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &wanted.subject));
  for (size_t i = 0; i < 10 * TB_COUNT(kinds); i++) {
    wanted.seed = 1 + i % 10, wanted.may_fail = kinds[i / 10];
    EXPECT_THAT(poses(&wanted), "seed %d poses no problem of kind %zu", (int)wanted.seed, i / 10);
  }
}

/* To save time only the first seed is run, and nine more must pose such a problem. $TILEBED_MUTANT_SEEDS runs
 * that many. */
static void try_mutant(const void *context) {
  const mutant *planted = context;
  const tilebed_subject declared = {TILEBED_SUBJECT_VERSION, .run = run, .context = (void *)planted,
                                    .features = TILEBED_HAS_THREAD_SAFETY |
                                                (planted->may_fail == huge_batch ? TILEBED_HAS_STRIDED : 0)};
  tb_rejection wanted = {.level = planted->level, .check = planted->check, .may_fail = planted->may_fail};
  ASSERT_OK(tb_subject_foreign(&declared, NULL, &wanted.subject));
  const char *asked = getenv("TILEBED_MUTANT_SEEDS");
  const uint64_t seeds = asked ? strtoull(asked, NULL, 10) : 1;
  for (wanted.seed = 1; wanted.seed <= TB_MAX(seeds, 10); wanted.seed++)
    if (wanted.seed <= seeds)
      tb_expect_rejected(&wanted);
    else
      EXPECT_THAT(poses(&wanted), "seed %d poses no such problem", (int)wanted.seed);
}

TEST_GENERATOR(blind_spots) {
  for (size_t i = 0; i < TB_COUNT(mutants); i++)
    tb_test_register(&(tb_test){"BlindSpotMutant", mutants[i].name, NULL, "mutant", try_mutant, &mutants[i]});
}
