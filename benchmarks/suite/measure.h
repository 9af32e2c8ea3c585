// Instruments for trials.
#ifndef ONCELOG_BENCHMARKS_SUITE_MEASURE_H_
#define ONCELOG_BENCHMARKS_SUITE_MEASURE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "suite/section.h"

namespace oncelog::bench {

// Fails the trial.
[[noreturn]] void Abandon(std::string_view why);

inline void Require(bool condition, std::string_view what) {
  if (!condition) [[unlikely]] {
    Abandon(what);
  }
}
inline void Must(const absl::Status& status) {
  if (!status.ok()) [[unlikely]] {
    Abandon(status.ToString());
  }
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Seconds on the monotonic clock.
double Now();

inline double PerSecond(std::int64_t count, double seconds) {
  return static_cast<double>(count) / seconds;
}
inline double Ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

// A process that runs `body`. It leaves by SIGKILL, so that nothing is closed or flushed, and does
// not outlive the thread that started it.
class Child {
 public:
  explicit Child(const std::function<Figures()>& body);

  // Waits for its end, and returns its figures: none if it failed. Call it once.
  Figures Join() const;

 private:
  int process_ = 0;
  int output_ = -1;
};

inline Figures InChild(const std::function<Figures()>& body) { return Child(body).Join(); }

// Reads lines of a name and a number.
Figures ParseFigures(const std::string& text);

struct Driven {
  std::vector<std::int64_t> calls;  // By each thread.
  double seconds = 0;
};

// Starts the threads together, and sets their flag after `seconds`. Each returns its calls.
Driven RunThreads(int threads, double seconds,
                  const std::function<std::int64_t(int, const std::atomic<bool>&)>& body);

// Calls step(thread, 0), step(thread, 1), ... on each thread: once at least, and until `seconds`
// have passed or it has made `max_calls`.
template <typename Step>
Driven Drive(int threads, double seconds, std::int64_t max_calls, Step step) {
  return RunThreads(threads, seconds, [&](int thread, const std::atomic<bool>& stop) {
    std::int64_t call = 0;
    do {
      step(thread, call);
    } while (++call < max_calls && !stop.load(std::memory_order_relaxed));
    return call;
  });
}

// Samples the process's anonymous resident memory: the heap, stacks and private mappings.
class HeapWatch {
 public:
  HeapWatch();
  double PeakMegabytes();

 private:
  std::atomic<std::int64_t> peak_ = 0;
  std::jthread sampler_;
};

// How often this thread has called operator new.
std::int64_t AllocationsByThisThread();

// The number after `field` in a file such as /proc/self/io.
std::int64_t ProcNumber(const char* file, std::string_view field);

// Touches and frees memory. On a virtual machine the first use of an idle page is several times
// slower, which would count against whoever fills the page cache fastest.
void WarmMemory(std::int64_t bytes);

// The blocks that the directory's files hold, and their removal from the page cache.
std::int64_t DiskUse(const std::filesystem::path& directory);
void Evict(const std::filesystem::path& directory);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_MEASURE_H_
