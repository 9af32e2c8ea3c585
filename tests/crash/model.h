// What a log should hold, worked out from the public contract alone: no frames, files or indexes.
#ifndef ONCELOG_TESTS_CRASH_MODEL_H_
#define ONCELOG_TESTS_CRASH_MODEL_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oncelog/log.h"

namespace oncelog::crash {

// An upper bound on what any clock could take for the time since the history began: all time that
// passed, and all steps forward. Nothing may be deleted for its age before it is so old by this.
using Age = Duration;

inline constexpr Duration kExpiry = std::chrono::hours(10);

// Of everything in a record but its timestamp.
std::uint64_t DigestOf(const Record& record, std::optional<TransactionId> transaction);

// The same records for the same seed.
RecordBatch BatchFrom(std::uint64_t seed);

struct Model {
  struct Entry {
    Offset offset = 0;
    std::uint64_t digest = 0;
    std::string key;
    bool tombstone = false;
    std::int64_t bytes = 0;  // Of its value.
    Age born = {};
    std::optional<TransactionId> transaction;
    TransactionState state = TransactionState::kCommitted;
    Offset decided_at = 0;  // Its marker's offset, or its own.
  };

  struct Batch {
    std::uint64_t seed = 0;
    Sequence sequence = 0;
    Sequence next = 0;
    Offset offset = 0;
    std::int64_t event = 0;  // Which of the history's events stored it.
  };
  using Batches = std::vector<Batch>;

  struct Partition {
    std::vector<Entry> entries;
    Offset start = 0;
    Offset deletable = 0;  // Retention may have raised the start as far as this.
    Offset end = 0;
    std::map<ProducerId, Batches> batches;

    Offset LastStable() const;
  };

  struct Topic {
    TopicOptions options;
    std::vector<Partition> partitions;
  };

  struct Producer {
    std::string name;
    Age used = {};
  };

  // A group's offset. Of two, the one that was sent later holds, whichever commits first.
  struct Position {
    Offset offset = 0;
    std::int64_t sent = 0;
  };

  struct Transaction {
    std::string owner;
    Age begun = {};
    std::chrono::steady_clock::time_point deadline = {};
    TransactionState state = TransactionState::kOpen;
    std::map<TopicPartition, Batches> batches = {};
    std::map<std::string, std::map<TopicPartition, Position>> offsets = {};
    std::map<std::string, std::string> bookmarks = {};
    bool left_records = false;
    bool maybe_lost = false;  // A crash may have taken all trace of it, which looks the same.

    bool undecided() const {
      return state == TransactionState::kOpen || state == TransactionState::kPrepared;
    }
  };

  struct Group {
    Offsets offsets;
    std::map<TopicPartition, std::int64_t> sent;
    Age used = {};
  };

  Partition& At(const TopicPartition& partition);
  const Partition& At(const TopicPartition& partition) const;

  void SetTopic(const std::string& name, const TopicOptions& options);
  void DeleteTopic(const std::string& name);
  void Append(const TopicPartition& partition, Batch batch, std::optional<ProducerId> producer,
              std::optional<TransactionId> transaction);
  void SetOffsets(const std::string& group, const Offsets& offsets);
  void AddOffset(TransactionId id, const std::string& group, const TopicPartition& partition,
                 Offset offset);
  void End(TransactionId id, TransactionState outcome);

  // What recovery does.
  void AbortUnprepared();

  // Notes what retention could delete now.
  void AllowRetention();

  bool MayHaveExpired(Age used) const { return now - used >= kExpiry; }
  bool MayForget(TransactionId id) const;
  Offset EndOf(const TopicPartition& partition) const;  // -1 if there is no such partition.
  std::optional<TransactionId> UndecidedOf(const std::string& owner) const;
  bool HasPendingOffsets(const std::string& group) const;

  Age now = {};
  std::int64_t offsets_sent = 0;
  std::map<std::string, Topic> topics;
  std::map<ProducerId, Producer> producers;
  std::map<TransactionId, Transaction> transactions;
  std::map<std::string, TransactionId> last_begun;  // By transactional id.
  std::map<std::string, Group> groups;
  std::map<std::string, std::string> bookmarks;

 private:
  void Store(const std::string& name, const TopicPartition& partition, Position position);
};

inline Sequence NextAfter(const Model::Batches& batches) {
  return batches.empty() ? 0 : batches.back().next;
}

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_MODEL_H_
