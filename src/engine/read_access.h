// The log as a query sees it. The Store lends it to one function at a time, under its lock.
#ifndef ONCELOG_ENGINE_READ_ACCESS_H_
#define ONCELOG_ENGINE_READ_ACCESS_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/context.h"
#include "engine/deadlines.h"
#include "engine/group_coordinator.h"
#include "engine/visibility.h"
#include "state/state.h"

namespace oncelog::engine {

class WriteAccess;

// A writable log's is a WriteAccess, and a read-only log's is its Follower's.
class ReadAccess {
 public:
  virtual ~ReadAccess() = default;

  Context& context() const { return context_; }
  const state::State& state() const { return *state_; }
  const state::Topics& topics() const { return state_->topics(); }
  const storage::Catalog& catalog() const { return *catalog_; }
  const Deadlines& deadlines() const { return deadlines_; }
  Visibility& visibility() { return visibility_; }
  const Visibility& visibility() const { return visibility_; }
  GroupCoordinator& coordinator() { return coordinator_; }
  LogStats& counters() { return counters_; }

  // Null on a read-only log.
  virtual WriteAccess* writable() { return nullptr; }

  // The state is that of the journal up to end(). Frames up to acknowledged() have the log's
  // durability, and readers stop there.
  virtual Position end() const = 0;
  virtual Position acknowledged() const = 0;
  // How far the journal must be synced for all that is written to be acknowledged; 0 if it is.
  Position unacknowledged_end() const { return acknowledged() < end() ? end() : 0; }
  // The caller must destroy it without the lock.
  virtual storage::View Snapshot(Position up_to) = 0;

  // Whether an earlier opening may have issued `id`, and lost all that was done under it.
  virtual bool WasLost(std::int64_t id) const { return state_->ids().WasAbandoned(id); }

  // What the answer waits for. A success waits until all that is written so far is acknowledged,
  // and a refusal for nothing, unless these are called.

  // The answer promises nothing that a crash could undo, such as an offset in an open transaction.
  void MarkProvisional() { provisional_ = true; }
  // These three hold for a refusal and for a provisional answer too.
  void RequireSynced(Position position) { required_ = std::max(required_, position); }
  void RequireAcknowledged() { RequireSynced(unacknowledged_end()); }
  // Each Prepare(), and each end of a prepared transaction, survives a power cut in both modes.
  void RequireTwoPhaseSynced() { RequireSynced(two_phase_end_); }
  // How far the journal must be synced for a group's offset to be acknowledged; 0 if it is.
  Position UnacknowledgedEndOf(const state::GroupOffset& offset) const {
    return offset.commit > synced_commits_ ? unacknowledged_end() : 0;
  }

  // For a function that cannot go on under the lock. It returns what these do. The store then lets
  // go of its lock, waits or works, and calls the function again.

  absl::Status RetryAfter(Barrier barrier) { return Retry(barrier); }
  // An error from `work` is the answer instead.
  using Work = std::function<absl::Status()>;
  absl::Status RetryAfter(Work work) { return Retry(std::move(work)); }

  // Goes to the host's logger once the lock is released.
  template <typename... Args>
  void Report(Severity severity, const absl::FormatSpec<Args...>& format, const Args&... args) {
    if (!context_.options.logger) return;
    HadMemoryFor([&] { reports_.emplace_back(severity, Formatted(format, args...)); });
  }

 protected:
  struct Room {
    std::size_t size = 0;
    storage::Need need = {};
  };
  using Obstacle = std::variant<Barrier, Room, Work>;

  ReadAccess(Context& context, bool awaits_sync) : context_(context), visibility_(awaits_sync) {}

  absl::Status Retry(Obstacle obstacle) {
    obstacle_ = std::move(obstacle);
    return absl::CancelledError();  // The store drops it.
  }
  bool will_retry() const { return obstacle_.has_value(); }

  // The state was replaced, so anything may have changed.
  void ChangeLayout() {
    ++context_.layout;
    visibility_.WakeAll();
  }
  void NoteLayout(const format::Event& applied) {
    const format::FrameType type = format::TypeOf(applied);
    if (type == format::FrameType::kPutTopic || type == format::FrameType::kDeleteTopic) {
      ++context_.layout;
    }
  }

  Context& context_;
  std::unique_ptr<state::State> state_;
  std::unique_ptr<storage::Catalog> catalog_;
  bool is_torn_ = false;  // A frame is half applied, so no answer may come from the state.
  Position two_phase_end_ = 0;
  std::uint64_t synced_commits_ = 0;  // Groups::commits(), as of the last sync.
  Deadlines deadlines_;
  Visibility visibility_;
  LogStats counters_;
  absl::Status failed_growth_;  // Set by the store, for the one attempt that follows it.

 private:
  friend class Store;

  GroupCoordinator coordinator_{*this};
  // What the function that has the lock leaves for the store.
  bool provisional_ = false;
  Position required_ = 0;
  std::optional<Obstacle> obstacle_;
  std::vector<std::pair<Severity, std::string>> reports_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_ACCESS_H_
