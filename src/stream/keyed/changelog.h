// An app's states and the topic that is the truth about them: what goes there with each
// transaction, and when a store on disk follows.
#ifndef ONCELOG_STREAM_KEYED_CHANGELOG_H_
#define ONCELOG_STREAM_KEYED_CHANGELOG_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/shortage.h"
#include "oncelog/backend.h"
#include "os/sync.h"
#include "stream/keyed/layout.h"
#include "stream/keyed/mark.h"
#include "stream/keyed/own_writes.h"
#include "stream/keyed/state.h"
#include "stream/transactor.h"

namespace oncelog::stream {

// One scope's state in one partition of the topic.
struct Shard {
  Shard(std::string its_scope, int its_partition, std::unique_ptr<Database> database)
      : scope(std::move(its_scope)), partition(its_partition), state(std::move(database)) {}

  // If not, it needs CatchUp().
  bool is_current() const { return state.is_ready() && !must_catch_up; }

  const std::string scope;
  const int partition;
  State state;

  std::optional<Mark> mark = {};  // None: the state is to be cleared before it is used.
  // The store's, until the topic has borne it out.
  std::optional<Stamp> unproven = {};
  bool must_catch_up = false;  // Others may have written to the topic, though they had no turn.
  Offset look_again_at = 0;    // Before this offset, their writes do not make it so again.
  bool is_unsaved = false;
  bool is_in_transaction = false;
  // After a rebuild because its store failed: what the store has yet to do before a failure counts
  // as new damage, and not as a disk that no rebuild mends.
  enum class Trial : std::uint8_t { kPassed, kServeACommit, kSaveIt };
  Trial trial = Trial::kPassed;
};

// Errors: kInvalidArgument for a topic that would lose state.
absl::Status CheckKeepsState(std::string_view topic, const TopicOptions& options);
// Creates a state topic with `options` if it is missing, and checks one that exists.
absl::Status ProvideStateTopic(Backend& backend, std::string_view topic,
                               const TopicOptions& options);

// For one thread, except for Get() and the producer's callback.
class Changelog {
 public:
  // `storage` may be null. The others must outlive it, and the transactor's producer must have
  // OnDelivery() as its callback.
  Changelog(Backend& backend, Transactor& transactor, Layout layout,
            std::shared_ptr<StateStorage> storage)
      : backend_(backend),
        transactor_(transactor),
        layout_(std::move(layout)),
        storage_(std::move(storage)) {}

  Backend& backend() const { return backend_; }
  const Layout& layout() const { return layout_; }

  // ---- Which shards are open. Call these outside a transaction.

  // Opens it, if it is not open. A new one is not ready: see CatchUp() in restore.h.
  absl::StatusOr<Shard*> Open(const std::string& scope, int partition);
  Shard* Find(const std::string& scope, int partition) const;  // Null unless it is open.
  // Closes the others, after saving them if it can.
  void Retain(absl::FunctionRef<bool(const Shard&)> wanted);
  void MarkAllStale();

  // As State::GetCommitted(). Errors: also kUnavailable if the shard is not open.
  absl::StatusOr<std::optional<std::string>> Get(const std::string& scope, int partition,
                                                 std::string_view name,
                                                 std::optional<Timestamp> now) const;

  // Whether a shard may have ceased to be current since the last of these calls, other than by a
  // call of its owner that gave an error or asked for it.
  bool TakeNeedToCatchUp() { return need_to_catch_up_ && need_to_catch_up_.exchange(false); }

  // The failure of the shard's store. It is kUnavailable where a rebuild should mend it.
  absl::Status Check(const Shard& shard) const;

  // ---- A transaction.

  void OnDelivery(const TopicPartition& partition, const absl::StatusOr<Offset>& offset);

  // Call it before the shard is changed. The transaction must be one that cannot commit if anybody
  // else may have changed the shard since it was caught up.
  void Enlist(Shard& shard) {
    if (shard.is_in_transaction) return;
    enlisted_.push_back(&shard);
    shard.is_in_transaction = true;
  }
  absl::Span<Shard* const> enlisted() const { return enlisted_; }

  // Sends one record for each key that changed.
  absl::Status Send();
  // Sends a record that belongs to no scope, and waits until it is stored.
  absl::Status SendNothing(const Shard& shard);
  // These two need no memory.
  void Commit();
  void RollBack();

  // ---- Stores on disk. Call these outside a transaction.

  void NoteUnsaved(Shard& shard, std::size_t records, std::size_t bytes);
  enum class Urgency : std::uint8_t {
    kRestoring,  // Only if memory demands it, so that a restart is quick.
    kRunning,    // Once a restart would have much to read again.
    kClosing,
  };
  absl::Status SaveIfDue(Urgency urgency);
  // A failure only makes the next restore longer.
  void SaveAtClose() {
    OrOutOfMemory([&] { return SaveIfDue(Urgency::kClosing); }).IgnoreError();
  }

 private:
  // What the transaction sent to one partition.
  struct Sent {
    std::uint64_t last_hash = 0;
    std::size_t records = 0;
    std::size_t bytes = 0;
  };

  void MoveMark(Shard& shard, const Sent& sent);
  std::string OwnerOf(const Shard& shard) const;
  absl::StatusOr<std::string> StampOf(const Shard& shard);

  Backend& backend_;
  Transactor& transactor_;
  const Layout layout_;
  const std::shared_ptr<StateStorage> storage_;
  EntryEncoder encoder_{layout_};

  // The owner changes `shards_` under it, and reads that without.
  mutable os::Mutex mutex_;
  std::map<std::pair<int, std::string>, std::shared_ptr<Shard>> shards_;

  mutable std::atomic<bool> need_to_catch_up_ = false;

  std::vector<Shard*> enlisted_;
  OwnWrites own_writes_;
  std::map<int, Sent> sent_;
  Timestamp sent_at_ = {};

  std::size_t unsaved_records_ = 0;
  std::size_t unsaved_bytes_ = 0;
  Timestamp unsaved_since_ = {};
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_CHANGELOG_H_
