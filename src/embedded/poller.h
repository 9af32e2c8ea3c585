// Consumer::Poll() on a Log: a plan, made under the store's lock, and a loop that carries it out.
#ifndef ONCELOG_EMBEDDED_POLLER_H_
#define ONCELOG_EMBEDDED_POLLER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "embedded/subscription.h"
#include "engine/open/engine.h"
#include "os/readiness.h"

namespace oncelog::embedded {

// For one thread, except for Wake().
class Poller {
 public:
  Poller(engine::Engine& engine, const ConsumerOptions& options, Subscription& subscription)
      : engine_(engine), options_(options), subscription_(subscription) {}

  // With no room for any record, it returns as soon as there is one.
  absl::Status Poll(os::Instant deadline, int most_records, Records& records);
  // Takes back the records of the last Poll(), which the caller never got.
  void Undo();

  void Wake();
  os::Readiness& readiness() { return readiness_; }
  // Leaves the descriptor readable if a poll has anything to give or to do, and otherwise until one
  // has, or for `at_most`. Undo() no longer works afterwards.
  void UpdateReadiness(Duration at_most);

  // Errors: kIo if it has read all that it can, and only reopening the log would bring the rest.
  absl::Status CheckNotStuck(const engine::ReadAccess& log) const;

 private:
  enum class Step : std::uint8_t {
    kAnnounce,  // Call on_assignment.
    kCatchUp,   // A read-only log may lack what it needs.
    kFetch,     // Read `sources_` from the view.
    kWait,      // Until `watcher_` is woken.
    kReturn,    // The time is up.
  };
  // What one Poll() knows.
  struct Round {
    os::Instant deadline;
    int most_records;
    bool is_stale = false;    // It is on a read-only log that has not caught up yet.
    bool has_synced = false;  // For records of open transactions, since it last waited.
    int failed_fetches = 0;   // In a row, because cleaning removed a file.
    int empty_fetches = 0;
  };

  absl::StatusOr<Step> Plan(engine::ReadAccess& log, Round& round, storage::View& view);
  bool HasTimeLeft(const Round& round) const;
  absl::StatusOr<bool> HasWork(engine::ReadAccess& log);
  absl::Status FindSources(engine::ReadAccess& log, bool is_stale);
  // Makes the place a source, or else watches its partition.
  absl::Status Examine(engine::ReadAccess& log, std::size_t index, bool is_stale);
  // Moves a cursor that is out of the range of its partition, which ends at `end`.
  absl::Status Reset(engine::ReadAccess& log, Place& place, Offset end);
  void Suspend(engine::ReadAccess& log);
  void Resume();

  // True if the poll is over.
  absl::StatusOr<bool> Fetch(const storage::View& view, Round& round, Records& records);

  engine::Engine& engine_;
  const ConsumerOptions& options_;
  Subscription& subscription_;
  Places& places_ = subscription_.places();

  std::size_t first_to_read_ = 0;  // It moves on, so that a busy partition starves no other.
  std::vector<engine::Source> sources_;
  std::vector<Place*> source_places_;
  bool needs_sync_ = false;  // There is more to read than `sources_` once the journal is synced.
  engine::Watcher& watcher_ = subscription_.watcher();
  bool is_suspended_ = false;
  os::Readiness readiness_;
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_POLLER_H_
