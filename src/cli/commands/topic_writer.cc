#include "cli/commands/topic_writer.h"

#include <chrono>
#include <sstream>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "cli/commands/lookup.h"
#include "cli/io/console.h"
#include "cli/text/units.h"
#include "oncelog/limits.h"

namespace oncelog::cli {
namespace {

// The part of a topic's identity that a backup keeps, and a topic that is created again does not.
// That is enough, since a bookmark is never in any log but the one that wrote it, or a copy.
std::string_view WithinLog(std::string_view identity) {
  return identity.substr(identity.rfind('-') + 1);
}

}  // namespace

// A named load's bookmark. Later releases must go on reading it.
struct TopicWriter::Bookmark {
  InputPrefix loaded;
  std::string topic_identity;

  std::string Serialize() const {
    return Formatted("1 %d %d %s", loaded.bytes, loaded.hash, topic_identity);
  }

  bool Parse(const std::string& text) {
    std::istringstream in(text);
    int version = 0;
    in >> version >> loaded.bytes >> loaded.hash;
    if (version != 1 || in.get() != ' ') return false;
    topic_identity = text.substr(in.tellg());
    return true;
  }
};

TopicOptions NewTopicOptions(const Arguments& arguments) {
  return WithFlags({.partitions = arguments.partition.value_or(0) + 1}, arguments);
}

std::string TopicWriter::BookmarkName() const {
  return "oncelog-produce/" + arguments_.topic + "/" + arguments_.name;
}

absl::StatusOr<InputPrefix> TopicWriter::Start() {
  if (ErrorOf(OptionsOf(log_, arguments_.topic).status()) == Error::kUnknownTopic) {
    RETURN_IF_ERROR(log_.CreateTopic(arguments_.topic, NewTopicOptions(arguments_)));
    may_grow_ = !arguments_.partitions;
  }
  ASSIGN_OR_RETURN(options_, OptionsOf(log_, arguments_.topic));
  RETURN_IF_ERROR(PartitionsOf(log_, arguments_.topic, arguments_.partition).status());
  ASSIGN_OR_RETURN(identity_, log_.IdentityOf(arguments_.topic));
  if (arguments_.name.empty()) return InputPrefix();

  // The log's lock keeps out every other load, and opening it has aborted what they left open.
  ASSIGN_OR_RETURN(const auto saved, log_.Bookmark(BookmarkName()));
  if (!saved) return InputPrefix();
  Bookmark bookmark;
  if (!bookmark.Parse(*saved)) {
    return Fail(Error::kUnsupported, "this release cannot read the bookmark %s; use another --name",
                Quoted(BookmarkName()));
  }
  if (WithinLog(bookmark.topic_identity) == WithinLog(identity_)) return bookmark.loaded;
  PrintMessage("the topic was deleted since this name last loaded it, so the load starts again");
  return InputPrefix();
}

absl::StatusOr<int> TopicWriter::PartitionOf(const DecodedLine& line) {
  if (arguments_.partition) return *arguments_.partition;
  if (!line.partition || arguments_.repartition) {
    const std::optional<std::string_view> key = line.record.key;
    return key ? PartitionFor(*key, options_.partitions) : keyless_partition_;
  }
  if (*line.partition < options_.partitions) return *line.partition;
  if (!may_grow_) {
    return Fail(Error::kUnknownTopic,
                "it names partition %d, but the topic has %s; add more with `oncelog topics "
                "alter`, or place records by key with --repartition",
                *line.partition, Counted(options_.partitions, "partition"));
  }
  options_.partitions = *line.partition + 1;
  RETURN_IF_ERROR(log_.AlterTopic(arguments_.topic, options_));
  return *line.partition;
}

absl::Status TopicWriter::Add(const DecodedLine& line) {
  const Record& record = line.record;
  std::size_t bytes = record.key.value_or("").size() + record.value.value_or("").size();
  for (const Header& header : record.headers) {
    bytes += header.name.size() + header.value.value_or("").size();
  }
  if (bytes > limits::kRecordBytes) {
    return Fail(Error::kTooLarge,
                "the line is too long: its record has %d bytes, and the limit is %d", bytes,
                limits::kRecordBytes);
  }
  if (options_.compact && !record.key) {
    return Fail(Error::kInvalidArgument,
                "it has no key, which a compacted topic needs; use --key-separator or --json");
  }
  ASSIGN_OR_RETURN(const int partition, PartitionOf(line));
  RecordBatch& batch = chunk_[partition];
  if (!HadMemoryFor([&] { batch.Add(record); })) {
    if (batch.empty()) chunk_.erase(partition);  // The lines before it are still to be stored.
    return OutOfMemory();
  }
  ++pending_;
  pending_bytes_ += bytes + record.headers.size() * sizeof(Header);
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> TopicWriter::Store(const InputPrefix& loaded) {
  absl::Status stored;
  if (arguments_.name.empty() && chunk_.size() == 1) {
    const auto& [partition, batch] = *chunk_.begin();
    stored = log_.Append({arguments_.topic, partition}, batch).status();
  } else if (!chunk_.empty()) {
    stored = StoreInTransaction(loaded);
  }
  chunk_.clear();
  keyless_partition_ = (keyless_partition_ + 1) % options_.partitions;
  pending_bytes_ = 0;
  const std::int64_t records = std::exchange(pending_, 0);
  RETURN_IF_ERROR(stored);
  return records;
}

// The transaction is open only while the chunk is written, so slow input cannot time it out.
absl::Status TopicWriter::StoreInTransaction(const InputPrefix& loaded) {
  TransactionManager& transactions = log_.transactions();
  if (!producer_) {
    ASSIGN_OR_RETURN(producer_, transactions.Init("oncelog-produce", {std::chrono::hours(24)}));
  }
  ASSIGN_OR_RETURN(const TransactionId id, transactions.Begin(*producer_));
  absl::Status status;
  for (const auto& [partition, batch] : chunk_) {
    status = transactions.Append(id, {arguments_.topic, partition}, 0, batch).status();
    if (!status.ok()) break;
  }
  if (status.ok() && !arguments_.name.empty()) {
    status = transactions.SetBookmark(id, BookmarkName(), Bookmark{loaded, identity_}.Serialize());
  }
  if (status.ok()) return transactions.Commit(id);
  transactions.Abort(id).IgnoreError();
  return status;
}

}  // namespace oncelog::cli
