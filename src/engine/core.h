// What all parts of the engine share: one lock, the state, and the journal behind it.
//
// Every change takes one path under that lock: decide against the state, write the frame, apply the
// frame. Waiting for the disk, reading records and cleaning all happen without it. Any other mutex
// in the engine is taken before this one.
#ifndef ONCELOG_ENGINE_CORE_H_
#define ONCELOG_ENGINE_CORE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/shortage.h"
#include "base/status.h"
#include "engine/alarm.h"
#include "engine/environment.h"
#include "engine/group_commit.h"
#include "engine/visibility.h"
#include "oncelog/log.h"
#include "os/fork_detector.h"
#include "state/state.h"
#include "storage/journal/journal.h"

namespace oncelog::engine {

using format::Position;

enum class Access : std::uint8_t {
  kRead,
  kReadCached,  // A read-only log need not look for what its writer has added.
  kWrite,
};

// Each has a thread of its own, so that none delays another.
enum class Job : std::uint8_t { kSync, kTimers, kLinger, kPrepareSpace, kUpkeep, kClean };
inline constexpr std::size_t kJobs = 6;

// What only a writable log has.
struct Disk {
  Disk(storage::Directory& directory, format::Manifest initial)
      : reserve(directory),
        witness(directory, initial.log_id),
        manifest(directory, reserve, std::move(initial)) {}

  storage::Reserve reserve;
  storage::Witness witness;
  storage::ManifestFile manifest;
  std::unique_ptr<os::FileLock> directory_lock;
};

class Core {
 public:
  Core(const Environment& outside, const std::string& path, const LogOptions& chosen);

  // Takes the lock for a caller's request. Errors leave it free: kClosed; for a write,
  // kInvalidState on a read-only log and kIo after a failed sync.
  absl::Status Enter(Lock& lock, Access access) {
    if (forked()) [[unlikely]]
      return ClosedError();
    Touch();
    lock = Acquire();
    if (closed || options.read_only || !journal->failure().ok()) [[unlikely]] {
      return EnterSlowly(lock, access);
    }
    return absl::OkStatus();
  }

  Lock Acquire() { return Lock(mutex); }

  bool forked() const { return fork_detector_.forked(); }
  [[gnu::always_inline]] absl::Status CheckOpen() const {
    Touch();
    os::Interleave();
    return forked() || closed ? ClosedError() : absl::OkStatus();
  }

  // With the lock:

  // Writes and applies an event that was decided against the current state.
  absl::Status Write(const format::Event& event);
  // Before an opening's first frame, this also leaves its mark in the log's lineage. So an opening
  // that changes nothing writes nothing.
  absl::Status MakeRoom(std::size_t size, storage::Journal::Need need);
  bool has_left_mark() const { return has_left_mark_; }
  // Makes room for the event and for `ahead` bytes of frames before it. As long as the lock is
  // held, none of those is then refused for lack of room, unless a copy or snapshot shares the
  // journal's blocks: see Journal::refusal().
  absl::Status MakeRoomFor(const format::Event& event, std::size_t ahead);
  // Write() for the second and later of those frames, within Indivisibly(). It is too late to
  // refuse them, so it does not ask whether memory is short.
  absl::Status WriteSequel(const format::Event& event);

  // Runs `change`, which stores a frame or brings the state in line with one. If memory runs out
  // half-way, the state is no longer that of the journal, and only recovery can tell what it should
  // be. So that counts as a failed write, and gives kOutcomeUnknown; all later calls give kIo.
  template <typename Change>
  [[gnu::always_inline]] absl::Status Indivisibly(const Change& change) {
    return WithMemoryOr(change, [this] { return OnTornState(); });
  }

  // Whether a write or sync has failed, so that nothing more will be written.
  bool has_failed() const { return journal && !journal->failure().ok(); }
  // Makes it so, and wakes the polls that wait for what will not come.
  void StopWrites(const absl::Status& cause);
  // For the caller whose frame Journal::Advance() failed to write.
  absl::Status OnFailedWrite();
  absl::Status UnknownOutcome() const;

  Position end() const { return journal ? journal->end() : followed_end; }
  // Whether all that is written so far has the log's durability.
  bool IsAcknowledged() const { return !awaits_sync || journal->durable() == journal->end(); }
  storage::View Snapshot() const { return Snapshot(journal ? journal->readable() : followed_end); }
  storage::View Snapshot(Position readable) const {
    return journal ? journal->Snapshot(readable) : catalog->Snapshot(readable);
  }

  // These four release the lock, and wait until all that is written so far ...
  // ... has the log's durability. Errors: kOutcomeUnknown.
  absl::Status Acknowledge(Lock& lock) { return Acknowledge(lock, end()); }
  absl::Status Acknowledge(Lock& lock, Position position) {
    if (awaits_sync) return Sync(lock, position);
    lock.unlock();
    return absl::OkStatus();
  }
  // ... has it, for a caller who only read. Errors: kIo.
  absl::Status Confirm(Lock& lock);
  // ... is safe from a power cut. Errors: kOutcomeUnknown.
  absl::Status Sync(Lock& lock, Position position);
  // ... is safe, and the manifest knows each sealed segment's length.
  absl::Status Settle(Lock& lock);

  // Without the lock:

  // For a read of `view` whose `attempt`, counted from 1, ended in `failure`. OK if cleaning may
  // have removed its files, so that it should start again; otherwise the error to give.
  absl::Status CheckRetry(const storage::View& view, const absl::Status& failure, int attempt);
  // For a reader that has given up, since each attempt missed another file.
  absl::Status KeepsChanging() const;
  void NoteError(const absl::Status& status);

  // With it or without:

  void Tell(Severity severity, std::string_view message) const;
  Alarm& alarm(Job job) { return alarms_[static_cast<std::size_t>(job)]; }
  os::Clock& clock() const { return *environment.clock; }

  template <typename Perform>
  absl::Status Intercept(const Request& request, const Perform& perform) const {
    return environment.interceptor ? environment.interceptor->Around(request, perform) : perform();
  }

  // In place of kOutcomeUnknown, for a caller who only read or has been told already.
  static absl::Status Unconfirmed(const absl::Status& unknown) {
    return MakeError(Error::kIo, MessageOf(unknown));
  }

  // Topics or partitions came or went.
  void ChangeLayout();

  const Environment environment;
  const LogOptions options;
  const bool awaits_sync;  // A writable log under kPowerLoss.
  storage::LogFiles files;
  std::unique_ptr<Disk> disk;
  std::uint64_t log_id = 0;
  const std::uint64_t serial;  // Tells this opening from all others in the process.

  // The lock guards the rest. The atomic ones may be read without it.
  os::BusyMutex mutex{os::LockRank::kStore};
  std::atomic<bool> closed = false;
  std::atomic<std::uint64_t> layout = 1;
  std::unique_ptr<state::State> state;
  std::unique_ptr<storage::Catalog> catalog;
  std::unique_ptr<storage::Journal> journal;  // Null on a read-only log.
  Visibility visibility;
  bool state_is_torn = false;  // A frame is half applied, so no answer may come from the state.
  LogStats counters;
  std::uint64_t deletions = 0;  // Counts the events that leave data to clean.
  Position two_phase_end = 0;   // No event for which State::IsTwoPhase() holds lies past it.

  // On a read-only log: reads what the writer has added, and moves `followed_end`.
  std::function<absl::Status()> follow;
  Position followed_end = 0;

 private:
  void Touch() const {
    if (environment.interceptor) [[unlikely]]
      environment.interceptor->Touched();
  }
  absl::Status ClosedError() const;
  absl::Status EnterSlowly(Lock& lock, Access access);
  absl::Status OnTornState();
  absl::Status Grow(std::size_t size, storage::Journal::Need need);
  absl::Status LeaveMark(std::size_t size, storage::Journal::Need need);
  absl::Status EncodeWithRoom(const format::Event& event, std::size_t ahead);
  absl::Status Append(const format::Event& event, std::string_view bytes);
  absl::Status StoreAndApply(const format::Event& event, std::string_view bytes);
  void AfterEvent(const format::Event& event);
  void Flush(Lock& lock);

  const os::ForkDetector fork_detector_;
  std::array<Alarm, kJobs> alarms_;
  GroupCommit group_;
  std::atomic<Position> durable_ = 0;  // The journal's, for waiters who no longer hold the lock.
  std::string event_bytes_;
  bool has_left_mark_ = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CORE_H_
