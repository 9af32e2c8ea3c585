// The Consumer of a Log.
#ifndef ONCELOG_EMBEDDED_CONSUMER_H_
#define ONCELOG_EMBEDDED_CONSUMER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "embedded/places.h"
#include "engine/engine.h"
#include "oncelog/consumer.h"

namespace oncelog::embedded {

class LogConsumer final : public Consumer {
 public:
  LogConsumer(std::shared_ptr<engine::Engine> engine, ConsumerOptions options);
  ~LogConsumer() override;
  LogConsumer(const LogConsumer&) = delete;
  LogConsumer& operator=(const LogConsumer&) = delete;

  absl::Status Subscribe(std::vector<std::string> topics) override;
  absl::Status Assign(std::vector<TopicPartition> partitions) override;
  absl::Status Poll(Duration timeout, Records& records) override;
  absl::Status Seek(const TopicPartition& partition, Offset offset) override;
  absl::Status Rewind() override;
  absl::StatusOr<Offsets> Positions() override;
  absl::StatusOr<bool> AtEnd() override;
  absl::Status Commit() override;

  bool Reads(const engine::Engine& engine) const { return engine_.get() == &engine; }

  // Writes `offsets`, or else the positions, in one step with the check that they are still its
  // own.
  absl::Status WriteOffsets(std::optional<TransactionId> transaction, const Offsets* offsets);

 private:
  // Why a poll may have more to read than it found.
  struct Obstacles {
    bool pending_offsets = false;
    bool unsynced_records = false;
  };

  // Takes the lock, and learns of any rebalance.
  absl::Status Enter(engine::Lock& lock, engine::Access access);
  absl::Status CheckGroup() const;

  absl::Status PollUntil(os::Instant deadline, Records& records);
  absl::Status EnterToPoll(engine::Lock& lock, engine::Access access);
  // A `stale` state may lack what a position points to, so it resets none.
  absl::Status FindSources(bool stale, Obstacles& obstacles);
  // Moves a cursor that is out of the range of its partition, which ends at `end`.
  absl::Status Reset(Place& place, Offset end);
  // Errors: kIo if it has read all that it can, and only reopening the log would bring the rest.
  absl::Status CheckNotStuck();
  // `failures` counts the reads in a row that cleaning has spoilt.
  absl::Status ReadSources(engine::Lock& lock, Records& records, int& failures);
  void Wait(engine::Lock& lock, os::Instant until, bool waits_for_offsets);

  const std::shared_ptr<engine::Engine> engine_;
  engine::Core& core_;
  const ConsumerOptions options_;

  engine::Member member_;  // The log's lock guards it.
  std::optional<std::vector<TopicPartition>> assigned_;
  std::uint64_t seen_version_ = 0;  // The member's, or for Assign() the layout's.
  bool started_ = false;
  bool unannounced_ = false;

  Places places_;
  std::size_t first_to_read_ = 0;  // It moves on, so that a busy partition starves no other.
  std::vector<engine::Source> sources_;
  std::vector<std::pair<Place*, Offset>> read_from_;
  engine::Watcher watcher_;
  os::Instant auto_commit_due_;
};

absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(std::shared_ptr<engine::Engine> engine,
                                                      ConsumerOptions options);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_CONSUMER_H_
