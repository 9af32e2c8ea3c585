// One life of a history's log: how clients call it, and how it ends.
#ifndef ONCELOG_TESTS_THREADS_OPENING_H_
#define ONCELOG_TESTS_THREADS_OPENING_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/log.h"
#include "os/sync.h"
#include "support/scheduled.h"
#include "support/status.h"
#include "threads/world.h"

// Each makes a call through `opening`, under the call's own text. CALL_OR names the errors that the
// call may give in a sound log, and WAIT_OR is for one that may wait for time to pass.
#define CALL(...) CALL_OR({}, __VA_ARGS__)
#define CALL_OR(errors, ...) \
  opening.Call(#__VA_ARGS__, errors, Pace::kPrompt, [&] { return __VA_ARGS__; })
#define WAIT_OR(errors, ...) \
  opening.Call(#__VA_ARGS__, errors, Pace::kMayWait, [&] { return __VA_ARGS__; })

namespace oncelog::threads {

using Errors = std::initializer_list<Error>;

enum class Pace : std::uint8_t { kPrompt, kMayWait };

class Opening {
 public:
  // Lives as long as one blocking append, and counts how that met others.
  class Appending {
   public:
    explicit Appending(Opening& opening);
    ~Appending();

   private:
    Opening& opening_;
    const int syncs_before_;
  };

  explicit Opening(World& shared);
  ~Opening();

  // Opens the log. With `may_crash`, that may fail, and then this opening is over.
  bool Open(bool may_crash);
  absl::StatusOr<std::unique_ptr<Log>> OpenAnother(const std::shared_ptr<os::FileSystem>& files,
                                                   const std::string& directory,
                                                   bool read_only = false);

  // Chooses how the opening will end: by a Close(), a kill, a power cut or a failing disk, at some
  // point within about `calls` calls of the clients, or else once they are done.
  void ChooseEnding(int calls);
  void Spawn(std::string name, std::function<absl::Status()> client);
  // Returns when the log is closed or dead, and the clients have ended.
  void RunToEnd();

  // Fails the history if the call gives an error without a reason, or takes idle time. An answer
  // that comes after a crash was never heard, and becomes kOutcomeUnknown.
  template <typename Function>
  auto Call(std::string_view what, Errors expected, Pace pace, const Function& function) {
    const IdleTime start = BeginCall(what);
    auto result = function();
    EndCall(what, pace, start);
    if (absl::Status heard = Hear(what, expected, test::StatusOf(result)); !heard.ok()) {
      result = std::move(heard);
    }
    return result;
  }

  // As the second half of Call(), for an answer that a callback got.
  absl::Status Hear(std::string_view what, Errors expected, const absl::Status& status);

  // Call between a client's steps. It sometimes sleeps, so that timers fire among the calls.
  void Pause();

  // Call after an answer is noted, where no further call follows at once. The end may come here.
  void Step();

  // Runs `check` after a Close() that succeeded on a sound disk, once the clients have ended.
  void IfClosedCleanly(std::function<void()> check) { after_close_.push_back(std::move(check)); }

  bool crashed() const { return world.disk->dead(); }
  bool disk_failed() const { return crashed() || world.disk->faults() > earlier_faults_; }
  bool disturbed() const { return disk_failed() || closing_; }
  IdleTime closed_at() const { return closed_at_; }  // The greatest, while the log is open.

  // Whether a read-only opener may lack what was acknowledged at `tick`. It shows only what is
  // proven durable, and under kProcessKill a writer takes a second to prove what it has recovered.
  bool MayHideFromReadOnly(Tick tick) const {
    return disk_failed() || (options_.durability == Durability::kProcessKill && tick < audited_);
  }

  // Whether the disk may still lack what an earlier opening failed to sync, so that a read-only
  // opener's Sync() is refused. Under kProcessKill this one's first sync stores that.
  bool MayLackRecoveredTail() const {
    return options_.durability == Durability::kProcessKill && earlier_faults_ > 0;
  }

  // The asynchronous calls whose callbacks have yet to start, oldest first.
  struct AsyncCall {
    Tick began = 0;
    Tick returned = kNotYet;
  };
  std::vector<std::shared_ptr<AsyncCall>> awaited_callbacks;

  // Producers that hold a record for a topic that is deleted, or about to be.
  std::vector<std::unique_ptr<Producer>> stranded;
  bool must_fail_to_close = false;

  World& world;
  std::unique_ptr<Log> log;
  std::unique_ptr<Log> mirror;  // The destination of mirrors, on the same disk.

 private:
  enum class Ending : std::uint8_t { kClose, kKill, kPowerCut, kDiskError };
  enum class Trigger : std::uint8_t { kStep, kDiskOperation, kMiddleOfSync };

  IdleTime BeginCall(std::string_view what);
  void EndCall(std::string_view what, Pace pace, IdleTime start) const;
  void Note(std::string_view what, std::string_view outcome = {}, Error error = Error::kNone);

  void OnDiskOperation(harness::DiskOperation operation);
  void CountDown(Trigger trigger);
  void Strike();
  void CutPower();
  void Close();

  LogOptions options_;
  const bool slow_disk_;
  const std::int64_t earlier_faults_;
  const os::Instant start_ = os::Now();

  int syncs_under_way_ = 0;
  int syncs_ended_ = 0;
  int appends_under_way_ = 0;
  int last_sync_of_append_ = 0;

  Tick audited_ = 0;
  Ending ending_ = Ending::kClose;
  Trigger trigger_ = Trigger::kStep;
  int countdown_ = 0;  // It strikes on reaching 0.
  test::Gate over_;    // Opens when it has struck, or the clients are done.

  std::deque<test::Client> clients_;
  int busy_clients_ = 0;
  bool all_spawned_ = false;
  bool closing_ = false;
  bool closed_cleanly_ = false;
  IdleTime closed_at_ = IdleTime::max();
  std::vector<std::function<void()>> after_close_;
};

// Call at the start of any of the host's callbacks.
inline void RequireNoLocksInCallback() {
  test::Scheduler().ForbidLocks(os::LockRank::kProducer, os::LockRank::kLeaf, "a host's callback");
}

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_OPENING_H_
