// Fixtures for tests that run under many schedules. See scheduled.h for what such a test may do.
#ifndef ONCELOG_TESTS_SUPPORT_SCHEDULED_TEST_H_
#define ONCELOG_TESTS_SUPPORT_SCHEDULED_TEST_H_

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "support/scale.h"
#include "support/scheduled.h"
#include "support/status.h"

// As TEST_F(), but the body runs under each of `Fixture::kSchedules` seeds, on a new fixture each
// time. The fixture is a plain class, and is made and destroyed under the scheduler.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define SCHEDULED_TEST(Fixture, Name)                                              \
  struct Fixture##Name : Fixture {                                                 \
    void Run();                                                                    \
  };                                                                               \
  TEST(Fixture, Name) {                                                            \
    ::oncelog::test::ForEachSchedule(::oncelog::test::Scaled(Fixture::kSchedules), \
                                     [] { Fixture##Name().Run(); });               \
  }                                                                                \
  void Fixture##Name::Run()
// NOLINTEND(bugprone-macro-parentheses)

namespace oncelog::test {

inline bool IsScheduled() { return harness::SeededScheduler::Current() != nullptr; }

// For a test that runs both under the scheduler and on real threads. Destruction joins the thread.
inline std::unique_ptr<os::Thread> StartThread(const char* name, std::function<void()> body) {
  if (IsScheduled()) return Scheduler().StartClient(name, std::move(body));
  return Must(os::Thread::Start(name, std::move(body)));
}

// Whether `condition` comes true before `limit` of simulated time has passed.
inline bool Within(std::chrono::milliseconds limit, const std::function<bool()>& condition) {
  const os::Instant deadline = os::Now() + limit;
  while (!condition()) {
    if (os::Now() >= deadline) return false;
    SleepFor(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_SCHEDULED_TEST_H_
