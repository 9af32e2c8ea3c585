#include "crash/model.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "harness/dice.h"
#include "harness/sim_clock.h"

namespace oncelog::crash {
namespace {

// More than a record's share of a frame, or a marker, takes.
constexpr std::int64_t kOverheadBytes = 150;

// Mostly small; some that fill segments; zeros and noise, for recovery and for the codecs.
std::string ValueFrom(harness::Dice& dice) {
  const std::size_t size = dice.Below(dice.Percent(96) ? 200U : dice.Percent(90) ? 9000U : 90'000U);
  std::string value(size, dice.Percent(10) ? '\0' : 'v');
  const std::size_t noise = dice.Percent(50) ? std::min<std::size_t>(size, 8) : size;
  for (std::size_t i = 0; i < noise; i += 2) value[i] = static_cast<char>(dice.Next());
  return value;
}

}  // namespace

std::uint64_t DigestOf(const Record& record, std::optional<TransactionId> transaction) {
  auto digest = static_cast<std::uint64_t>(transaction.value_or(TransactionId{-1}));
  const auto mix = [&](std::optional<std::string_view> bytes) {
    digest = harness::Dice(digest + (bytes ? std::hash<std::string_view>()(*bytes) : 0)).Next();
  };
  mix(record.key);
  mix(record.value);
  for (const Header& header : record.headers) {
    mix(header.name);
    mix(header.value);
  }
  return digest;
}

RecordBatch BatchFrom(std::uint64_t seed) {
  harness::Dice dice(seed);
  const std::string tag = std::to_string(seed);
  const Header header = {"seed", tag};
  RecordBatch batch;
  for (std::uint64_t count = 1 + seed % 4; count > 0; --count) {
    const std::string key(1, static_cast<char>('a' + dice.Below(6)));
    const std::string value = ValueFrom(dice);
    Record record = {.key = key, .value = value};
    if (dice.Percent(12)) record.value = std::nullopt;
    if (dice.Percent(20) || batch.empty()) record.headers = {&header, 1};
    batch.Add(record);
  }
  return batch;
}

Offset Model::Partition::LastStable() const {
  for (const Entry& entry : entries) {
    if (entry.state == TransactionState::kOpen) return entry.offset;
  }
  return end;
}

Model::Partition& Model::At(const TopicPartition& partition) {
  return topics.at(partition.topic).partitions.at(partition.partition);
}

const Model::Partition& Model::At(const TopicPartition& partition) const {
  return topics.at(partition.topic).partitions.at(partition.partition);
}

void Model::SetTopic(const std::string& name, const TopicOptions& options) {
  topics[name].options = options;
  topics[name].partitions.resize(options.partitions);
}

void Model::DeleteTopic(const std::string& name) {
  const auto in_topic = [&](const auto& pair) { return pair.first.topic == name; };
  for (auto& [id, transaction] : transactions) {
    if (transaction.undecided() && std::ranges::any_of(transaction.batches, in_topic)) {
      End(id, TransactionState::kAborted);
    }
    for (auto& pending : transaction.offsets) std::erase_if(pending.second, in_topic);
    std::erase_if(transaction.offsets, [](const auto& pending) { return pending.second.empty(); });
  }
  for (auto& group : groups) std::erase_if(group.second.offsets, in_topic);
  std::erase_if(groups, [](const auto& group) { return group.second.offsets.empty(); });
  topics.erase(name);
}

void Model::Append(const TopicPartition& partition, Batch batch, std::optional<ProducerId> producer,
                   std::optional<TransactionId> transaction) {
  Partition& target = At(partition);
  const RecordBatch records = BatchFrom(batch.seed);
  batch.offset = target.end;
  batch.next = batch.sequence + static_cast<Sequence>(records.size());
  for (const Record& record : absl::Span<const Record>(records)) {
    target.entries.push_back({
        .offset = target.end,
        .digest = DigestOf(record, transaction),
        .key = std::string(record.key.value_or("")),
        .tombstone = !record.value,
        .bytes = static_cast<std::int64_t>(record.value.value_or("").size()),
        .born = now,
        .transaction = transaction,
        .state = transaction ? TransactionState::kOpen : TransactionState::kCommitted,
        .decided_at = target.end,
    });
    ++target.end;
  }
  if (transaction) transactions.at(*transaction).batches[partition].push_back(batch);
  if (producer) {
    target.batches[*producer].push_back(batch);
    producers.at(*producer).used = now;
  }
}

void Model::Store(const std::string& name, const TopicPartition& partition, Position position) {
  Group& group = groups[name];
  group.used = now;
  if (group.sent[partition] > position.sent) return;
  group.sent[partition] = position.sent;
  group.offsets[partition] = position.offset;
}

void Model::SetOffsets(const std::string& group, const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) Store(group, partition, {offset, ++offsets_sent});
}

void Model::AddOffset(TransactionId id, const std::string& group, const TopicPartition& partition,
                      Offset offset) {
  transactions.at(id).offsets[group][partition] = {offset, ++offsets_sent};
}

void Model::End(TransactionId id, TransactionState outcome) {
  Transaction& transaction = transactions.at(id);
  transaction.state = outcome;
  transaction.left_records = !transaction.batches.empty();
  for (const auto& touched : transaction.batches) {
    Partition& partition = At(touched.first);
    for (Entry& entry : partition.entries) {
      if (entry.transaction != id) continue;
      entry.state = outcome;
      entry.decided_at = partition.end;
    }
    ++partition.end;
  }
  if (outcome == TransactionState::kCommitted) {
    for (const auto& [group, positions] : transaction.offsets) {
      for (const auto& [partition, position] : positions) Store(group, partition, position);
    }
    for (const auto& [name, value] : transaction.bookmarks) bookmarks[name] = value;
  }
  transaction.batches.clear();
  transaction.offsets.clear();
  transaction.bookmarks.clear();
}

void Model::AbortUnprepared() {
  for (auto& [id, transaction] : transactions) {
    if (transaction.state == TransactionState::kOpen) End(id, TransactionState::kAborted);
    transaction.maybe_lost =
        transaction.state == TransactionState::kAborted && !transaction.left_records;
  }
  AllowRetention();  // A timeout may have aborted them before the crash.
}

void Model::AllowRetention() {
  for (auto& [name, topic] : topics) {
    const TopicOptions& options = topic.options;
    if (!options.retention && !options.retention_bytes) continue;
    for (Partition& partition : topic.partitions) {
      // Walks back to the oldest record that must stay.
      Offset kept = partition.end;
      std::int64_t later_bytes = 0;
      for (auto entry = partition.entries.rbegin(); entry != partition.entries.rend(); ++entry) {
        const std::int64_t remaining =
            later_bytes + (partition.end - entry->offset) * kOverheadBytes;
        if (options.retention && now - entry->born >= *options.retention) break;
        if (options.retention_bytes && remaining >= *options.retention_bytes) break;
        later_bytes += entry->bytes;
        kept = entry->offset;
      }
      partition.deletable = std::max(partition.deletable, kept);
    }
  }
}

bool Model::MayForget(TransactionId id) const {
  const auto known = transactions.find(id);
  if (known == transactions.end() || known->second.maybe_lost) return true;
  const auto last = last_begun.find(known->second.owner);
  return last == last_begun.end() || last->second != id || MayHaveExpired(known->second.begun);
}

Offset Model::EndOf(const TopicPartition& partition) const {
  const auto topic = topics.find(partition.topic);
  const bool exists =
      topic != topics.end() && partition.partition < topic->second.options.partitions;
  return exists ? At(partition).end : -1;
}

std::optional<TransactionId> Model::UndecidedOf(const std::string& owner) const {
  const auto last = last_begun.find(owner);
  if (last == last_begun.end() || !transactions.at(last->second).undecided()) return std::nullopt;
  return last->second;
}

bool Model::HasPendingOffsets(const std::string& group) const {
  return std::ranges::any_of(transactions,
                             [&](const auto& pair) { return pair.second.offsets.contains(group); });
}

}  // namespace oncelog::crash
