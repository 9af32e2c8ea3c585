// What one opening of a log has that needs no lock: its options, its files and its alarms.
#ifndef ONCELOG_ENGINE_CONTEXT_H_
#define ONCELOG_ENGINE_CONTEXT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "engine/alarm.h"
#include "engine/environment.h"
#include "engine/sync_progress.h"
#include "oncelog/log.h"
#include "os/fork_detector.h"
#include "storage/journal/journal.h"

namespace oncelog::engine {

// Each has a thread of its own, so that none delays another.
enum class Job : std::uint8_t { kSync, kTimers, kLinger, kPrepareSpace, kUpkeep, kClean };
inline constexpr std::size_t kJobs = 6;

// The files that a writer keeps beside the journal. Each is thread-safe.
struct WriterFiles {
  WriterFiles(storage::Directory& directory, format::Manifest initial, bool use_mmap)
      : reserve(directory),
        witness(directory, initial.log_id, use_mmap),
        manifest(directory, reserve, std::move(initial)) {}

  storage::Reserve reserve;
  storage::Witness witness;
  storage::ManifestFile manifest;
  std::unique_ptr<os::FileLock> directory_lock;
};

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Thread-safe once the log has opened.
class Context {
 public:
  Context(const Environment& outside, const std::string& path, const LogOptions& chosen);

  os::Clock& clock() const { return *environment.clock; }
  Alarm& alarm(Job job) { return alarms_[static_cast<std::size_t>(job)]; }

  // In a child of fork(), any lock may be held by a thread that stayed with the parent.
  bool forked() const { return fork_detector_.forked(); }
  // Errors: kClosed.
  [[gnu::always_inline]] absl::Status CheckOpen() const {
    os::Interleave();
    return IsCutOff() || closed ? ClosedError() : absl::OkStatus();
  }
  absl::Status ClosedError() const;

  // Has the journal synced up to `position` soon, for something that no caller waits for.
  void RequestSync(Position position);
  Position requested_sync() const { return requested_sync_; }

  // Calls the host's logger. Under the store's lock, use ReadAccess::Report() instead.
  void Report(Severity severity, std::string_view message) const;

  bool intercepted() const { return environment.interceptor != nullptr; }
  bool admits_one_thread() const {
    return intercepted() && environment.interceptor->AdmitsOneThread();
  }
  bool MayCallHost() const { return !intercepted() || environment.interceptor->MayCallHost(); }
  // Whether the caller is to get ClosedError(), even from a log that is open.
  [[gnu::always_inline]] bool IsCutOff() const {
    return forked() || (intercepted() && environment.interceptor->IsHostDead());
  }
  // What `perform` returns, unless an interceptor loses the request or the answer.
  template <typename Perform>
  [[gnu::always_inline]] auto Intercept(const Request& request, const Perform& perform) const
      -> decltype(perform()) {
    if (!intercepted()) [[likely]]
      return perform();
    decltype(perform()) result;
    RETURN_IF_ERROR(OrOutOfMemory([&] {
      return environment.interceptor->Around(request, [&] { return StatusOf(result = perform()); });
    }));
    return result;
  }
  void Tell(const Detail& detail) const {
    if (intercepted()) HadMemoryFor([&] { environment.interceptor->Tell(detail); });
  }
  // Leaves the answer of an asynchronous call to the interceptor, which there must be.
  template <typename Answer>
  void CallBack(Answer answer) const {
    Interceptor& interceptor = *environment.interceptor;
    if (interceptor.CallsBackLate()) return interceptor.Postpone(std::move(answer));
    interceptor.CallHost([&] { answer(); });
  }

  const Environment environment;
  const LogOptions options;
  const std::uint64_t serial;  // Tells this opening from all others in the process.
  std::uint64_t log_id = 0;
  storage::LogFiles files;
  std::unique_ptr<WriterFiles> writer;  // Null on a read-only log.

  // These change under the store's lock.
  SyncProgress progress;
  std::atomic<bool> closed = false;
  std::atomic<std::uint64_t> layout = 1;  // Rises when topics or partitions come or go.

 private:
  const os::ForkDetector fork_detector_;
  std::array<Alarm, kJobs> alarms_;
  std::atomic<Position> requested_sync_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CONTEXT_H_
