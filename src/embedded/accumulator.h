// The batches that a producer is filling, one for each partition.
#ifndef ONCELOG_EMBEDDED_ACCUMULATOR_H_
#define ONCELOG_EMBEDDED_ACCUMULATOR_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/refusals.h"
#include "engine/store.h"
#include "format/records.h"
#include "state/rules.h"

namespace oncelog::embedded {

// Which records a call of on_delivery is owed for.
struct Delivery {
  TopicPartition partition = {};
  std::size_t count = 0;
};

// One partition's batch, already encoded.
struct PartitionBatch {
  [[gnu::always_inline]] void MakeRoom(std::size_t most) {
    if (room.size() < size + most) [[unlikely]]
      room.resize(std::max(2 * room.size(), size + most));
  }
  // It needs room, and then cannot fail.
  [[gnu::always_inline]] void Add(const Record& record) {
    summary.Add(record);
    size = static_cast<std::size_t>(encoder.Put(room.data() + size, record) - room.data());
  }
  void Clear();

  TopicPartition id = {};
  format::StreamId stream = 0;
  std::vector<char> room = {};
  std::size_t size = 0;
  format::RecordsSummary summary = {};
  format::RecordEncoder encoder = {};
  // With on_delivery. These are made before the batch takes its first record, so that no lack of
  // memory can keep the host from hearing of one.
  std::unique_ptr<Delivery> delivery = {};
  engine::CallbackQueue::Ticket ticket = {};
  engine::CallbackQueue::Ticket reminder = {};  // To run the producer's queue after the sync.
  bool listed = false;                          // In Accumulator::filled().

  // The next batch's sequence, which counts only under the same transaction or producer id.
  Sequence sequence = 0;
  std::int64_t sequence_owner = 0;
};

// Needs its producer's lock, and asks the store only when topics have changed.
class Accumulator {
 public:
  explicit Accumulator(engine::Store& store) : store_(store) {}

  // Finds the record's batch: that of `partition` if there is one, else by its key. It then
  // has room for the record.
  // Errors: kUnknownTopic; and those of a record that could never be stored.
  [[gnu::always_inline]] absl::Status Route(std::string_view topic, std::optional<int> partition,
                                            const Record& record, PartitionBatch*& batch) {
    if (!IsLast(topic)) [[unlikely]] {
      RETURN_IF_ERROR(LookUp(topic));
    }
    Topic& known = last_->second;
    format::RecordsSummary summary;
    const std::size_t most = summary.Add(record);
    if (!state::IsStorable(summary, known.compact)) [[unlikely]]
      return WhyRefused(record);
    const std::size_t number =
        partition ? static_cast<std::size_t>(*partition) : known.Choose(record);
    if (number >= known.batches.size()) [[unlikely]]
      return UnknownPartition(topic, partition.value_or(0), known.batches.size());
    batch = known.batches[number].get();
    if (batch == nullptr || !batch->listed) [[unlikely]]
      batch = List(number);
    batch->MakeRoom(most);
    return absl::OkStatus();
  }

  // The batches that records were routed to since it was last cleared, in that order.
  std::vector<std::shared_ptr<PartitionBatch>>& filled() { return filled_; }

 private:
  struct Topic {
    bool compact = false;
    std::uint64_t layout = 0;
    std::vector<format::StreamId> streams = {};
    std::vector<std::shared_ptr<PartitionBatch>> batches = {};  // Null until used.
    std::size_t keyless = 0;  // Records without a key go here until a batch has left.

    std::size_t Choose(const Record& record);
  };

  [[gnu::always_inline]] bool IsLast(std::string_view name) const {
    return last_ != nullptr && last_->first.size() == name.size() &&
           std::memcmp(last_->first.data(), name.data(), name.size()) == 0 &&
           last_->second.layout == layout_.load(std::memory_order_relaxed);
  }
  absl::Status LookUp(std::string_view name);
  absl::Status Refresh(const engine::ReadAccess& log, std::string_view name);
  // These two are for the topic that was last looked up.
  absl::Status WhyRefused(const Record& record) const;
  PartitionBatch* List(std::size_t number);

  engine::Store& store_;
  const std::atomic<std::uint64_t>& layout_ = store_.context().layout;
  std::map<std::string, Topic, std::less<>> topics_;
  std::pair<const std::string, Topic>* last_ = nullptr;
  std::size_t refreshes_ = 0;  // Since deleted topics were last dropped.
  std::vector<std::shared_ptr<PartitionBatch>> filled_;
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_ACCUMULATOR_H_
