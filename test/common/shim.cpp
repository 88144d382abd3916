// The project's one C++ file: it hands C tests to GoogleTest, and lists them for CTest.
#include "common/shim.h"

#include <gtest/gtest.h>

#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace {
constexpr int exit_skipped = 77; // as cmake/register_tests.cmake.in tells CTest

std::jmp_buf end_of_test;
bool listing_for_ctest;

// Constructors in other files fill this, possibly before this file's own have run.
std::vector<void (*)()> &generators() {
  static std::vector<void (*)()> all;
  return all;
}

class CTest : public testing::Test {
public:
  explicit CTest(const tb_test &test) : run(test.run), context(test.context) {}

private:
  // The jump crosses C frames only, so it skips no destructor.
  void TestBody() override {
    if (setjmp(end_of_test) == 0) run(context);
  }
  void (*run)(const void *);
  const void *context;
};

std::string formatted(const char *format, va_list arguments) {
  char *text = nullptr;
  if (vasprintf(&text, format, arguments) < 0) return format;
  std::string copy = text;
  std::free(text);
  return copy;
}

} // namespace

void tb_test_add_generator(void (*generate)()) { generators().push_back(generate); }

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): GoogleTest keeps what RegisterTest allocates.
void tb_test_register(const tb_test *test) {
  if (listing_for_ctest) {
    const std::string filter = std::string(test->suite) + "." + test->name;
    std::printf("tilebed_discovered([=[%s]=] [=[%s]=] [=[%s]=])\n",
                test->ctest_name ? test->ctest_name : filter.c_str(), filter.c_str(),
                test->labels ? test->labels : "unit");
    return;
  }
  testing::RegisterTest(test->suite, test->name, nullptr, nullptr, __FILE__, __LINE__,
                        [copy = *test]() -> testing::Test * { return new CTest(copy); });
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

void tb_test_record(const char *key, const char *value) { testing::Test::RecordProperty(key, value); }

bool tb_test_fail(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  ADD_FAILURE_AT(file, line) << formatted(format, arguments);
  va_end(arguments);
  return false;
}

void tb_test_skip(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string reason = formatted(format, arguments);
  va_end(arguments);
  GTEST_SKIP() << reason;
}

void tb_test_end() { std::longjmp(end_of_test, 1); }

bool tb_test_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected) {
  return actual == expected ||
         tb_test_fail(file, line, "%s is %jd, not %jd", what, intmax_t{actual}, intmax_t{expected});
}

bool tb_test_same_text(const char *file, int line, const char *what, const char *actual,
                       const char *expected) {
  if (actual && std::strcmp(actual, expected) == 0) return true;
  return tb_test_fail(file, line, "%s is \"%s\", not \"%s\"", what, actual ? actual : "NULL", expected);
}

bool tb_test_contains(const char *file, int line, const char *what, const char *text, const char *part) {
  if (text && std::strstr(text, part)) return true;
  return tb_test_fail(file, line, "%s lacks \"%s\":\n%s", what, part, text ? text : "NULL");
}

bool tb_test_status(const char *file, int line, const char *what, tilebed_status actual,
                    tilebed_status expected, const char *part) {
  const char *message = actual == TILEBED_OK ? "" : tilebed_last_error();
  if (actual != expected)
    return tb_test_fail(file, line, "%s gave status %d, not %d. %s", what, actual, expected, message);
  return tb_test_contains(file, line, "the error message", message, part);
}

int main(int argc, char **argv) {
  setenv("TILEBED_COMPILE_AHEAD", "0", 0); // tests share the cores, and their shapes are random
  testing::InitGoogleTest(&argc, argv);
  listing_for_ctest = argc == 2 && std::strcmp(argv[1], "--list-for-ctest") == 0;
  for (auto generate : generators()) generate();
  if (listing_for_ctest) return 0;
  const int status = RUN_ALL_TESTS();
  if (status != 0 || testing::GTEST_FLAG(list_tests)) return status;
  // Neither a skip nor a filter that selects nothing may look like a pass.
  const testing::UnitTest &tests = *testing::UnitTest::GetInstance();
  if (tests.successful_test_count() > 0) return 0;
  return tests.skipped_test_count() > 0 ? exit_skipped : 1;
}

// NVRTC's constructors run under the loader's lock, which ThreadSanitizer cannot see.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's own name
extern "C" __attribute__((visibility("default"))) const char *__tsan_default_suppressions() {
  return "race:libnvrtc.so";
}
