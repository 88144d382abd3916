/* GoogleTest for C. A test registers itself, and becomes the CTest test "Suite.name":
 *
 *     TEST(Config, parses_a_tile) {
 *       tb_config config;
 *       ASSERT_OK(tb_config_parse(name, &config));
 *       EXPECT_EQ(config.tile.m, 128);
 *       EXPECT_THAT(config.stages > 1, "%s has %d stages", name, config.stages);
 *     }
 *
 * EXPECT_* records a failure and goes on; any thread may use it. ASSERT_* and SKIP end the test at once, even
 * from a function that it called, and belong to the test's own thread. */
#ifndef TB_COMMON_SHIM_H
#define TB_COMMON_SHIM_H

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *suite, *name;
  const char *ctest_name; /* default: "suite.name" */
  const char *labels;     /* CTest labels, separated by semicolons; default: "unit" */
  void (*run)(const void *context);
  const void *context; /* must last as long as the program */
} tb_test;

/* Copies the strings. Call it from a TEST_GENERATOR. */
void tb_test_register(const tb_test *test);
/* Attaches a value to the running test in GoogleTest's XML output. */
void tb_test_record(const char *key, const char *value);

#define TEST(suite_, name_)                                                                        \
  static void test_##suite_##_##name_(void);                                                       \
  static void run_##suite_##_##name_(const void *context) {                                        \
    (void)context;                                                                                 \
    test_##suite_##_##name_();                                                                     \
  }                                                                                                \
  TEST_GENERATOR(suite_##_##name_) {                                                               \
    tb_test_register(&(tb_test){.suite = #suite_, .name = #name_, .run = run_##suite_##_##name_}); \
  }                                                                                                \
  static void test_##suite_##_##name_(void)

/* A function that registers tests when the program starts. What it registers must not depend on a GPU. */
#define TEST_GENERATOR(name)                                                                            \
  static void generate_##name(void);                                                                    \
  __attribute__((constructor)) static void add_##name(void) { tb_test_add_generator(generate_##name); } \
  static void generate_##name(void)

#define TB_HERE __FILE__, __LINE__

/* Each of these is true when the expectation holds. */
#define EXPECT_THAT(condition, ...) ((condition) ? true : tb_test_fail(TB_HERE, __VA_ARGS__))
#define EXPECT(condition) EXPECT_THAT(condition, "expected %s", #condition)
#define EXPECT_EQ(actual, expected) tb_test_equal(TB_HERE, #actual, (int64_t)(actual), (int64_t)(expected))
#define EXPECT_STREQ(actual, expected) tb_test_same_text(TB_HERE, #actual, actual, expected)
#define EXPECT_CONTAINS(text, part) tb_test_contains(TB_HERE, #text, text, part)
#define EXPECT_OK(call) tb_test_status(TB_HERE, #call, call, TILEBED_OK, "")
/* The call returns `status`, and tilebed_last_error() contains `part`. */
#define EXPECT_ERROR(call, status, part) tb_test_status(TB_HERE, #call, call, status, part)

#define ASSERT_THAT(condition, ...) \
  ((condition) ? (void)0 : (tb_test_fail(TB_HERE, __VA_ARGS__), tb_test_end()))
#define ASSERT(condition) ASSERT_THAT(condition, "expected %s", #condition)
#define ASSERT_EQ(actual, expected) (EXPECT_EQ(actual, expected) ? (void)0 : tb_test_end())
#define ASSERT_OK(call) (EXPECT_OK(call) ? (void)0 : tb_test_end())
#define SKIP(...) (tb_test_skip(__VA_ARGS__), tb_test_end())

/* What the macros are made of. */
void tb_test_add_generator(void (*generate)(void));
bool tb_test_fail(const char *file, int line, const char *format, ...) TB_PRINTF(3, 4); /* returns false */
void tb_test_skip(const char *format, ...) TB_PRINTF(1, 2);
void tb_test_end(void) __attribute__((noreturn));
bool tb_test_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);
bool tb_test_same_text(const char *file, int line, const char *what, const char *actual,
                       const char *expected);
bool tb_test_contains(const char *file, int line, const char *what, const char *text, const char *part);
bool tb_test_status(const char *file, int line, const char *what, tilebed_status actual,
                    tilebed_status expected, const char *part);

#ifdef __cplusplus
}
#endif
#endif
