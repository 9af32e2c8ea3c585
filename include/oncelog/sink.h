// Copying committed records into a database, exactly once.
#ifndef ONCELOG_SINK_H_
#define ONCELOG_SINK_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/records.h"
#include "oncelog/types.h"

namespace oncelog {

struct SinkOptions {
  // Each is copied from its first record on, partitions that are added later too. A topic that is
  // left out for a while goes on from where it was.
  std::vector<std::string> topics = {};
  int max_records_per_transaction = 10'000;
  // Told of each failure that the sink is about to retry. It runs on the thread of the run, may
  // Stop(), and must not throw.
  std::function<void(const absl::Status&)> on_retry = {};
};

// The database keeps the sink's *progress*, one line of ASCII, in the same transactions as the
// records. That holds the offsets, the history that they belong to, and which instance is the
// newest. The sink writes nothing to its source, which may be read-only, and starts no thread.
//
// For one thread at a time, except for Stop().
class ONCELOG_API Sink {
 public:
  // Gives the progress to store in place of `stored`, which is empty if there is none yet.
  using Advance = absl::FunctionRef<absl::StatusOr<std::string>(std::string_view stored)>;

  // All that is particular to a database. In one transaction of it:
  //   1. read the stored progress, and keep all others from changing it, as BEGIN IMMEDIATE or
  //      SELECT ... FOR UPDATE does;
  //   2. call `advance` with it, and if that fails, roll back and return its error;
  //   3. write `records`, which may be none, and the new progress; commit.
  // After an error the transaction must be over, but it may have committed: the sink looks. For a
  // failure that may pass, return MakeError(Error::kUnavailable, ...), and the sink retries. It
  // must not throw.
  using Write = std::function<absl::Status(const Records& records, Advance advance)>;

  // `source` must outlive the sink. It touches neither that nor the database.
  // Errors: kInvalidArgument without topics or `write`, or for max_records_per_transaction below 1.
  static absl::StatusOr<std::unique_ptr<Sink>> Create(Backend& source, SinkOptions options,
                                                      Write write);

  ~Sink();  // No run may be under way.
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  // Checks that the source is the one that the database was filled from, fences earlier instances,
  // and copies until Stop(). It rides out outages of either side, with backoff. After an error it
  // may be called again.
  // Errors: kInvalidState if a topic was replaced, or went back to before records that the database
  // has, and kOffsetOutOfRange if it deleted records or tombstones that the database lacks (for
  // both, see Realign()); kFenced, at its next write after a newer instance took over;
  // kInvalidArgument if the stored progress is no sink's, and kInvalidState if it vanishes;
  // kUnknownTopic; and those of `write` and of the source.
  absl::Status Run();

  // As Run(), but also returns once all that can be read is copied. If an open transaction holds
  // the source back, it waits three seconds for that to end.
  absl::Status RunUntilIdle();

  // The way on for partitions that runs refuse, once a person has looked: each goes on from this
  // offset of the source as it is now, where 0 means all that it has. The refusal's message says
  // where the new records start, if that is known. A partition that is not refused stays where it
  // is, so the call is safe to repeat. It fences earlier instances.
  // Errors: kOffsetOutOfRange; kInvalidArgument for a topic that is not the sink's; and as a run's.
  absl::Status Realign(const Offsets& offsets);

  // Ends the run under way, or else the next one, after the current transaction. Safe from any
  // thread and from a signal handler.
  void Stop();

 private:
  class Impl;
  explicit Sink(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace oncelog

#endif  // ONCELOG_SINK_H_
