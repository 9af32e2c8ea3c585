// Waiting for what another thread or process does.
#ifndef ONCELOG_TESTS_SUPPORT_EVENTUALLY_H_
#define ONCELOG_TESTS_SUPPORT_EVENTUALLY_H_

#include <chrono>
#include <functional>
#include <thread>

namespace oncelog::test {

// Whether `condition` comes true. The limit is only there to end a test that has failed.
inline bool Eventually(const std::function<bool()>& condition,
                       std::chrono::seconds limit = std::chrono::minutes(2)) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_EVENTUALLY_H_
