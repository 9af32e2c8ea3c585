// Running part of a test in a process of its own.
#ifndef ONCELOG_TESTS_SUPPORT_CHILD_H_
#define ONCELOG_TESTS_SUPPORT_CHILD_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

#include "gtest/gtest.h"

namespace oncelog::test {

// Whether `body`, in a child of fork(), passed its assertions and met no signal.
inline testing::AssertionResult InChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  if (status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the child ended with wait status " << status;
}

// EXPECT_TRUE() around a lambda would print all its code, with every macro expanded.
inline void ExpectInChild(const std::function<void()>& body, const char* file = __builtin_FILE(),
                          int line = __builtin_LINE()) {
  if (const auto result = InChild(body); !result) ADD_FAILURE_AT(file, line) << result.message();
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_CHILD_H_
