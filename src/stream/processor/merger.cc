#include "stream/processor/merger.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace oncelog::stream {
namespace {

// Pausing makes a Kafka consumer fetch again, so a queue may hold several of its fetches.
constexpr std::size_t kQueueBytes = std::size_t{8} << 20;
constexpr std::size_t kAllQueuesBytes = std::size_t{64} << 20;

std::size_t BytesToHold(const StoredRecord& record) {
  std::size_t bytes =
      sizeof(internal::Slice) + record.key.value_or("").size() + record.value.value_or("").size();
  for (const Header& header : record.headers) {
    bytes += sizeof header + header.name.size() + header.value.value_or("").size();
  }
  return bytes;
}

}  // namespace

void Merger::NoteAssignment(absl::Span<const TopicPartition> held) {
  is_reassigned_ = true;
  held_.assign(held.begin(), held.end());
}

absl::Status Merger::Rewind() {
  RETURN_IF_ERROR(Source::Rewind());
  moved_.clear();
  filled_.clear();
  queues_.clear();
  bytes_ = 0;
  for (const std::string& topic : options_.inputs) {
    for (const TopicPartition& input : held_) {
      if (input.topic != topic || Find(topic, input.partition) != nullptr) continue;
      queues_[input.partition].push_back({.input = input});
      // If the member has lost it meanwhile, another assignment follows, and another rewind.
      const absl::Status resumed = member().Resume({input});
      if (ErrorOf(resumed) != Error::kInvalidState) RETURN_IF_ERROR(resumed);
    }
  }
  is_reassigned_ = false;
  return absl::OkStatus();
}

Merger::Queue* Merger::Find(std::string_view topic, int partition) {
  const auto queues = queues_.find(partition);
  if (queues == queues_.end()) return nullptr;
  for (Queue& queue : queues->second) {
    if (queue.input.topic == topic) return &queue;
  }
  return nullptr;
}

absl::Status Merger::Poll(Duration wait, Records& records) {
  records.Clear();
  RETURN_IF_ERROR(Fetch(gave_any_ && !filled_.empty() ? Duration::zero() : wait));
  RETURN_IF_ERROR(Give(records));
  gave_any_ = !records.empty();
  return absl::OkStatus();
}

absl::Status Merger::Fetch(Duration wait) {
  RETURN_IF_ERROR(member().Poll(wait, polled_));
  // Another instance may have handled the records that wait, even those of a partition that stays.
  while (is_reassigned_) {
    RETURN_IF_ERROR(Rewind());
    RETURN_IF_ERROR(member().Poll(Duration::zero(), polled_));
  }
  ++round_;
  Queue* queue = nullptr;
  for (const StoredRecord& record : polled_) {
    if (queue == nullptr || queue->input.partition != record.partition ||
        queue->input.topic != record.topic) {
      queue = Find(record.topic, record.partition);
      filled_.insert(record.partition);
      queue->chunks.push_back({round_});
    }
    const std::size_t bytes = BytesToHold(record);
    queue->chunks.back().records.Add(record);
    for (std::size_t* sum : {&queue->chunks.back().bytes, &queue->bytes, &bytes_}) *sum += bytes;
  }
  ASSIGN_OR_RETURN(const Offsets positions, Source::TakeMovedPositions());
  for (const auto& [input, position] : positions) {
    queue = Find(input.topic, input.partition);
    if (queue != nullptr && std::exchange(queue->position, position) != position) {
      moved_.insert(queue);
    }
  }
  return absl::OkStatus();
}

absl::Status Merger::Give(Records& records) {
  const auto limit = static_cast<std::size_t>(options_.max_records_per_transaction);
  std::vector<int> turns(filled_.upper_bound(last_served_), filled_.end());
  turns.insert(turns.end(), filled_.begin(), filled_.upper_bound(last_served_));
  for (const int partition : turns) {
    Queues& queues = queues_[partition];
    while (records.size() < limit) {
      ASSIGN_OR_RETURN(Queue* const next, NextOf(queues));
      if (next == nullptr) break;
      Pop(*next, records);
      last_served_ = partition;
    }
    RETURN_IF_ERROR(Throttle(queues));
    const auto is_empty = [](const Queue& queue) { return queue.chunks.empty(); };
    if (std::ranges::all_of(queues, is_empty)) filled_.erase(partition);
  }
  return absl::OkStatus();
}

absl::StatusOr<Merger::Queue*> Merger::NextOf(Queues& queues) {
  Queue* oldest = nullptr;
  for (Queue& queue : queues) {
    if (!queue.position) return nullptr;
    if (queue.chunks.empty()) continue;
    if (queue.head == std::default_sentinel) queue.head = queue.chunks.front().records.begin();
    if (oldest == nullptr || queue.head->timestamp < oldest->head->timestamp) oldest = &queue;
  }
  if (oldest == nullptr || !options_.order_by_timestamp) return oldest;
  for (Queue& queue : queues) {
    if (!queue.chunks.empty()) continue;
    ASSIGN_OR_RETURN(const bool confirmed, Confirm(queue, oldest->chunks.front().round));
    if (!confirmed) return nullptr;
  }
  return oldest;
}

// An empty poll proves nothing, and nor does an end that was asked for before the other record
// came. The end counts an open transaction's records, which may be older, so those are waited for.
absl::StatusOr<bool> Merger::Confirm(Queue& empty, Round round) {
  while (empty.confirmed < round) {
    if (!empty.awaited) {
      ASSIGN_OR_RETURN(const Watermarks marks, backend().WatermarksOf(empty.input));
      empty.awaited = {marks.end, round_};
    }
    if (*empty.position < empty.awaited->offset) return false;
    empty.confirmed = std::exchange(empty.awaited, std::nullopt)->round;
  }
  return true;
}

void Merger::Pop(Queue& queue, Records& records) {
  records.Add(*queue.head);
  moved_.insert(&queue);
  if (++queue.head != std::default_sentinel) return;
  for (std::size_t* sum : {&queue.bytes, &bytes_}) *sum -= queue.chunks.front().bytes;
  queue.chunks.pop_front();
}

// An empty queue is never paused, so whatever the others wait for can come.
absl::Status Merger::Throttle(Queues& queues) {
  for (Queue& queue : queues) {
    const bool is_full = queue.bytes >= kQueueBytes || bytes_ >= kAllQueuesBytes;
    const bool pause = !queue.chunks.empty() && (is_full || queue.is_paused);
    if (pause == queue.is_paused) continue;
    const absl::Status status =
        pause ? member().Pause({queue.input}) : member().Resume({queue.input});
    if (ErrorOf(status) == Error::kInvalidState) {
      return MakeError(Error::kTransactionAborted, "a rebalance took a partition; poll again");
    }
    RETURN_IF_ERROR(status);
    queue.is_paused = pause;
  }
  return absl::OkStatus();
}

Offset Merger::Queue::next() const {
  if (chunks.empty()) return *position;
  return head != std::default_sentinel ? head->offset : chunks.front().records.begin()->offset;
}

absl::StatusOr<Offsets> Merger::Positions() {
  Offsets positions;
  for (const auto& [partition, queues] : queues_) {
    for (const Queue& queue : queues) {
      if (queue.position) positions[queue.input] = queue.next();
    }
  }
  return positions;
}

absl::StatusOr<Offsets> Merger::TakeMovedPositions() {
  Offsets positions;
  for (const Queue* queue : moved_) positions[queue->input] = queue->next();
  moved_.clear();
  return positions;
}

absl::StatusOr<Progress> Merger::WhyIdle(absl::Span<const TopicPartition> held) {
  std::vector<TopicPartition> read;
  for (const TopicPartition& input : held) {
    const Queue* const queue = Find(input.topic, input.partition);
    if (queue == nullptr || !queue->is_paused) read.push_back(input);
  }
  ASSIGN_OR_RETURN(const Progress progress, Source::WhyIdle(read));
  return progress == Progress::kAtEnd && !filled_.empty() ? Progress::kWaiting : progress;
}

}  // namespace oncelog::stream
