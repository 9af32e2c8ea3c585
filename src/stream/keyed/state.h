// One partition's keyed state: what is committed, and the open transaction's changes over it.
#ifndef ONCELOG_STREAM_KEYED_STATE_H_
#define ONCELOG_STREAM_KEYED_STATE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "os/sync.h"
#include "stream/keyed/store.h"

namespace oncelog::stream {

// A read of its store may fail, in calls that cannot say so. They then find nothing, and failure()
// keeps the error until Clear(): look there before anything that was read takes effect.
//
// For one thread, its owner. Only GetCommitted() may be called by others.
class State {
 public:
  // `database` may be null.
  explicit State(std::unique_ptr<Database> database) : store_(std::move(database)) {}

  // ---- With the transaction's changes.

  // Null, or an entry without a value, if the key is not there. One that has expired may still be.
  // It lasts until the next call.
  const PackedEntry* Find(const HashedKey& key) {
    const PackedEntry* const changed = changes_.Find(key);
    return changed != nullptr ? changed : FindCommitted(key);
  }
  Page Read(const Range& range);
  void Put(PackedEntry packed);
  std::size_t changes() const { return changes_.size(); }

  // The record time. It is Timestamp::min() before the first record.
  Timestamp clock() const { return clock_; }
  void AdvanceClock(Timestamp to) { clock_ = std::max(clock_, to); }

  // No entry is due before this time, though none may be due at it either.
  Timestamp soonest() const { return DueOf(floor_.rank); }
  bool AnyDue(Timestamp now);
  // Erases what has expired by `now`, oldest first, until it comes to a timer that is due, and
  // returns that. Each entry takes one from `budget`, and it stops when that is spent.
  std::optional<PackedEntry> ExpireUpToTimer(Timestamp now, std::size_t& budget);

  // ---- The end of the transaction.

  // Gives each key that it changed, once.
  absl::Status ForEachChange(absl::FunctionRef<absl::Status(const Entry&)> sink);
  void Commit();
  void RollBack();  // It needs no memory.

  // ---- Committed entries, between transactions.

  // Whether they are those of the state topic, as far as the owner knows.
  bool is_ready() const { return ready_; }
  void MarkStale() { ready_ = false; }
  absl::Status MarkReady();

  void Restore(absl::Span<PackedEntry> entries);
  absl::Status Clear();
  bool on_disk() const { return store_.on_disk(); }
  absl::StatusOr<std::string> LoadStamp() { return store_.LoadStamp(); }
  absl::Status Save(std::string_view stamp);

  // Not OK once the entries cannot be trusted, which also makes the state stale.
  absl::Status failure() const;

  // A handler's value, unless it has expired by `now`, or without that by the record time.
  // Errors: kUnavailable unless the state is ready.
  absl::StatusOr<std::optional<std::string>> GetCommitted(std::string_view name,
                                                          std::optional<Timestamp> now) const;

 private:
  // Calls `visit` for the entries that are due by `now`, in order. False keeps one for next time.
  void WalkDue(Timestamp now, absl::FunctionRef<bool(const Entry&)> visit);
  void Apply(absl::Span<PackedEntry> entries) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const PackedEntry* FindCommitted(const HashedKey& key);
  absl::Status NoteFailure(absl::Status status) const ABSL_LOCKS_EXCLUDED(mutex_);

  // The owner changes the store and the committed clock under it, and reads them without.
  mutable os::Mutex mutex_;
  Store store_;
  Timestamp committed_clock_ = Timestamp::min();
  mutable std::atomic<bool> ready_ = false;
  mutable absl::Status failure_ ABSL_GUARDED_BY(mutex_);

  Table changes_;
  Timestamp clock_ = Timestamp::min();
  // No entry lies before it in the order by due time. It spares each walk the erased entries that
  // an overlay or a database still has to step over.
  Position floor_;
  Rank committed_floor_ = 0;
  Store::Scratch scratch_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_STATE_H_
