// A sink's transactions in its database, and the rule that makes them happen once.
#ifndef ONCELOG_STREAM_SINK_DATABASE_H_
#define ONCELOG_STREAM_SINK_DATABASE_H_

#include <cstdint>
#include <string>
#include <utility>

#include "oncelog/sink.h"
#include "stream/sink/progress.h"

namespace oncelog::stream {

// Records are written only if the stored progress is still the one that they were read from. So
// neither two instances nor a commit in doubt can write any twice. The instances' numbers only
// settle which of two has to stop.
class SinkDatabase {
 public:
  explicit SinkDatabase(Sink::Write write) : write_(std::move(write)) {}

  bool has_claimed() const { return instance_ != 0; }

  // The stored progress. It writes that back, so that a commit which seemed to fail cannot turn up
  // later. Errors, here and below: kFenced; kInvalidState if the progress has vanished.
  absl::StatusOr<SinkProgress> Load();
  // The same, and makes this the newest instance unless it has been that before.
  absl::StatusOr<SinkProgress> Claim();

  // After any error, load again. Errors: also kTransactionAborted if the progress has changed
  // since the last of these calls.
  absl::Status Commit(const Records& records, const SinkProgress& progress);

 private:
  absl::StatusOr<SinkProgress> ParseUnlessFenced(std::string_view stored) const;
  absl::Status Transact(const Records& records, Sink::Advance advance);

  const Sink::Write write_;
  std::int64_t instance_ = 0;
  std::string stored_;  // What the last transaction stored.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_SINK_DATABASE_H_
