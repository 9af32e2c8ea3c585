// Copying committed records from one backend to another, exactly once.
#ifndef ONCELOG_MIRROR_H_
#define ONCELOG_MIRROR_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/processor.h"
#include "oncelog/record.h"
#include "oncelog/types.h"

namespace oncelog {

struct MirrorOptions {
  // Tells this mirror from others with the same destination. There, it uses the transactional id
  // "mirror/NAME", and for each topic the bookmark "mirror/NAME/TOPIC" and others that start with
  // "mirror-".
  std::string name = {};
  std::vector<std::string> topics = {};  // Empty: all the source's topics, later ones too.
  // Deletes records from the source once they are durable at the destination: a spool.
  bool delete_after_copy = false;
  // Goes on with what is left if the source has deleted records before they were copied.
  bool skip_gaps = false;
  int max_records_per_transaction = 10'000;
  // Told of each abort, lost answer or outage that the mirror is about to retry. It runs on
  // the thread of the run, may Stop(), and must not throw.
  std::function<void(const absl::Status&)> on_retry = {};

  // As in ProducerOptions.
  Duration transaction_timeout = std::chrono::seconds(60);
  Duration call_timeout = std::chrono::seconds(60);

  // Gets a record that the destination refuses (kTooLarge or kInvalidArgument), to set it aside. If
  // it succeeds, the record counts as copied, and a spool deletes it. What it sends through the
  // Context, which has no state, commits at the destination exactly once; whatever else it does may
  // be done again after a crash. None, or an error: that partition stops at the record. It runs on
  // the thread of the run, may Stop(), and must not throw.
  std::function<absl::Status(const StoredRecord&, const absl::Status&, Context&)> on_error = {};
};

// Keeps each record's topic, partition, order, key, value, headers and time; offsets and the
// boundaries of transactions differ. It creates missing topics with the source's options, and adds
// partitions when the source does. Its progress commits with the records at the destination, so
// the source may be read-only, and is checked against the history of both. It starts no thread.
//
// For one thread at a time, except for Stop() and Positions().
class ONCELOG_API Mirror {
 public:
  // Fences any earlier mirror with this name. If `to` cannot be reached, it succeeds, and the
  // first run keeps trying. Both backends must outlive the mirror.
  // Errors: kInvalidArgument without a name, for max_records_per_transaction below 1, or if `from`
  // is `to`; and those of the destination.
  static absl::StatusOr<std::unique_ptr<Mirror>> Create(Backend& from, Backend& to,
                                                        MirrorOptions options);

  ~Mirror();  // No run may be under way.
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  // Copies until Stop(). It rides out aborts, lost answers and, with backoff, outages of either
  // side. After an error it may be called again.
  // Errors: kOffsetOutOfRange if the source deleted records or tombstones that the destination
  // lacks (see skip_gaps); kInvalidState if a topic was replaced or went back at either end, and
  // kInvalidArgument if it would copy records back to where they came from (for both, see
  // Realign()); kInvalidArgument if both backends are one log or cluster; kTooLarge or
  // kInvalidArgument for a record that the destination refuses, once the records before it and
  // those of other partitions are copied (see on_error); kUnknownTopic for one of `topics`;
  // kFenced, when a newer instance took over; kTransactionAborted, if transactions keep being
  // aborted and none commits (raise the timeouts); kDiskFull; and the backends' own.
  absl::Status Run();

  // As Run(), but also returns once all that can be read is copied. If an open transaction holds
  // the source back, it waits three seconds for that to end. If Stop() interrupts an outage, it
  // returns the outage's error.
  absl::Status RunUntilIdle();

  // The way on for a topic that runs refuse because an end was replaced or went back, or because it
  // is copied in the other direction too. It moves that topic's progress to where the destination
  // lacks the source's records. In a topic that is not refused it only moves forward, so it is safe
  // to repeat.
  //
  // Without `offsets` it goes where the histories show, and gives the runs' error if they do not.
  // Otherwise give one for each source partition, where 0 means all that it has; or a single 0.
  // Errors: also kInvalidArgument or kOffsetOutOfRange for `offsets`; kUnknownTopic; and the
  // backends' own, after which it may be called again.
  absl::Status Realign(std::string_view topic, const std::vector<Offset>& offsets = {});

  // Ends the run under way, or else the next one, after the current transaction. Safe from any
  // thread and from a signal handler.
  void Stop();

  // For each source partition, the next offset to copy, as committed at the destination; 0 where
  // nothing is. Safe from any thread. It does not ride out an outage.
  // Errors: kUnknownTopic for one of `topics`; and the backends' own.
  absl::StatusOr<Offsets> Positions();

 private:
  class Impl;
  explicit Mirror(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace oncelog

#endif  // ONCELOG_MIRROR_H_
