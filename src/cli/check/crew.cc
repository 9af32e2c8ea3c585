#include "cli/check/crew.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "os/sync.h"

namespace oncelog::cli::check {

Crew Crew::For(const Outcome& clean) {
  constexpr std::int64_t kMostForEachCore = 12;
  constexpr std::int64_t kMost = 48;  // Their descriptors must fit the usual limit of 1,024.
  const std::int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  const std::int64_t fit = cores * clean.time / std::max(clean.processor_time, Duration(1)) * 3 / 4;
  const std::int64_t size = std::min(std::clamp(fit, cores, cores * kMostForEachCore), kMost);
  return {static_cast<int>(size), std::min(clean.processor_time / cores, Duration(200))};
}

absl::Status Crew::ForEach(std::size_t count, const std::function<bool(std::size_t)>& work) const {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> has_ended = false;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count && work(index);) index = next++;
    has_ended = true;
  };
  std::vector<std::unique_ptr<os::Thread>> threads;
  while (std::ssize(threads) < size && threads.size() < count && !has_ended) {
    absl::StatusOr<std::unique_ptr<os::Thread>> thread = os::Thread::Start("check", take_turns);
    if (!thread.ok()) return threads.empty() ? thread.status() : absl::OkStatus();
    threads.push_back(*std::move(thread));
    os::SleepUntil(os::Now() + stagger);
  }
  return absl::OkStatus();
}

}  // namespace oncelog::cli::check
