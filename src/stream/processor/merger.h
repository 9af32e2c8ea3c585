// A source for inputs that belong together: it holds records back until partition N of every input
// is ready for them.
#ifndef ONCELOG_STREAM_PROCESSOR_MERGER_H_
#define ONCELOG_STREAM_PROCESSOR_MERGER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "oncelog/processor.h"
#include "stream/processor/source.h"

namespace oncelog::stream {

// Of the records that wait in partition N of the inputs, it gives the oldest. It does so only while
// each of those has a position, and under order_by_timestamp only once each has a record, or is
// known to have had none when the oldest was polled.
class Merger final : public Source {
 public:
  // Both must outlive it.
  Merger(Backend& backend, const ProcessorOptions& options) : Source(backend), options_(options) {}

  void NoteAssignment(absl::Span<const TopicPartition> held) override;
  absl::Status Poll(Duration wait, Records& records) override;
  absl::Status Rewind() override;
  absl::StatusOr<Offsets> Positions() override;
  absl::StatusOr<Offsets> TakeMovedPositions() override;
  absl::StatusOr<Progress> WhyIdle(absl::Span<const TopicPartition> held) override;

 private:
  using Round = std::int64_t;  // Counts the member's polls.

  // Copies of one partition's records from one poll.
  struct Chunk {
    Round round = 0;
    Records records = {};
    std::size_t bytes = 0;
  };
  // A partition's end, and the last poll before it was asked for.
  struct End {
    Offset offset = 0;
    Round round = 0;
  };
  struct Queue {
    Offset next() const;  // It needs a position.

    TopicPartition input = {};
    std::list<Chunk> chunks = {};
    Records::Iterator head = {};  // In the first chunk.
    std::size_t bytes = 0;
    std::optional<Offset> position = {};  // The member's.
    std::optional<End> awaited = {};
    Round confirmed = 0;  // The records of polls up to this one need not wait for this queue.
    bool is_paused = false;
  };
  using Queues = std::vector<Queue>;  // Of one partition number, in the order of the inputs.

  Queue* Find(std::string_view topic, int partition);
  absl::Status Fetch(Duration wait);
  absl::Status Give(Records& records);
  // Null if there is none, or it must wait.
  absl::StatusOr<Queue*> NextOf(Queues& queues);
  absl::StatusOr<bool> Confirm(Queue& empty, Round round);
  void Pop(Queue& queue, Records& records);
  absl::Status Throttle(Queues& queues);

  const ProcessorOptions& options_;
  std::vector<TopicPartition> held_;
  bool is_reassigned_ = false;
  std::map<int, Queues> queues_;
  std::set<int> filled_;  // The numbers with records that wait.
  int last_served_ = -1;  // The next turn starts after it, so that none starves.
  std::set<Queue*> moved_;
  Round round_ = 0;
  std::size_t bytes_ = 0;
  bool gave_any_ = false;  // At the last Poll().
  Records polled_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_MERGER_H_
