// Assertions on absl::Status and absl::StatusOr.
#ifndef ONCELOG_TESTS_SUPPORT_STATUS_H_
#define ONCELOG_TESTS_SUPPORT_STATUS_H_

#include <cstdlib>
#include <iostream>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "oncelog/error.h"
#include "os/scheduler.h"

namespace oncelog::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Whether `status` is `error`, with `text` in its message.
inline testing::AssertionResult Is(const absl::Status& status, Error error,
                                   std::string_view text = "") {
  if (ErrorOf(status) == error && status.ToString().find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "wanted " << error << " '" << text << "', got " << status;
}

// The value of a result that the test cannot go on without.
template <typename T>
T Must(absl::StatusOr<T> result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!result.ok()) {
    std::cerr << file << ':' << line << ": " << result.status() << '\n';
    // A scheduler fails the test with its seed, which is needed to see the error again.
    if (os::Scheduler* scheduler = os::Scheduler::Current()) scheduler->Fail("Must() failed");
    std::abort();
  }
  return *std::move(result);
}

}  // namespace oncelog::test

#define ONCELOG_IS(result, ...) \
  ::oncelog::test::Is(::oncelog::test::StatusOf(result), ::oncelog::Error::__VA_ARGS__)
#define EXPECT_OK(...) EXPECT_TRUE(ONCELOG_IS((__VA_ARGS__), kNone))
#define ASSERT_OK(...) ASSERT_TRUE(ONCELOG_IS((__VA_ARGS__), kNone))
// EXPECT_ERROR(log.Sync(), kClosed) or EXPECT_ERROR(log.Sync(), kClosed, "part of the message").
#define EXPECT_ERROR(result, ...) EXPECT_TRUE(ONCELOG_IS(result, __VA_ARGS__))

#endif  // ONCELOG_TESTS_SUPPORT_STATUS_H_
