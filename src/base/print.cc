// operator<< for the public value types.
#include "base/print.h"

#include <ostream>

#include "base/ids.h"
#include "base/status.h"
#include "oncelog/log.h"

namespace oncelog {
namespace {

std::string QuotedOrNull(std::optional<std::string_view> bytes) {
  return bytes ? Quoted(*bytes) : "null";
}

}  // namespace

std::ostream& operator<<(std::ostream& out, ProducerId id) { return out << NumberOf(id); }

std::ostream& operator<<(std::ostream& out, Epoch epoch) { return out << NumberOf(epoch); }

std::ostream& operator<<(std::ostream& out, TransactionId id) { return out << NumberOf(id); }

std::ostream& operator<<(std::ostream& out, Compression compression) {
  return PrintEnum(out, compression, {"kNone", "kLz4", "kZstd"});
}

std::ostream& operator<<(std::ostream& out, Isolation isolation) {
  return PrintEnum(out, isolation, {"kReadCommitted", "kReadUncommitted", "kCommitOrder"});
}

std::ostream& operator<<(std::ostream& out, Remedy remedy) {
  return PrintEnum(out, remedy,
                   {"kNone", "kRetry", "kAbortTransaction", "kFixInput", "kRestart", "kResend"});
}

std::ostream& operator<<(std::ostream& out, OffsetReset reset) {
  return PrintEnum(out, reset, {"kEarliest", "kLatest", "kFail"});
}

std::ostream& operator<<(std::ostream& out, Continuity continuity) {
  return PrintEnum(out, continuity, {"kSame", "kDiffers", "kUnknown"});
}

std::ostream& operator<<(std::ostream& out, TransactionState state) {
  return PrintEnum(out, state, {"kOpen", "kPrepared", "kCommitted", "kAborted", "kForgotten"});
}

std::ostream& operator<<(std::ostream& out, Durability durability) {
  return PrintEnum(out, durability, {"kPowerLoss", "kProcessKill"});
}

std::ostream& operator<<(std::ostream& out, Severity severity) {
  return PrintEnum(out, severity, {"kInfo", "kWarning", "kError"});
}

std::ostream& operator<<(std::ostream& out, const TopicPartition& partition) {
  return out << partition.topic << '/' << partition.partition;
}

std::ostream& operator<<(std::ostream& out, const ProducerIdentity& producer) {
  return out << "{id " << producer.id << ", epoch " << producer.epoch << '}';
}

std::ostream& operator<<(std::ostream& out, const Header& header) {
  return out << Quoted(header.name) << '=' << QuotedOrNull(header.value);
}

std::ostream& operator<<(std::ostream& out, const Record& record) {
  out << "{key " << QuotedOrNull(record.key) << ", value " << QuotedOrNull(record.value);
  for (const Header& header : record.headers) out << ", header " << header;
  if (record.timestamp) out << ", time " << record.timestamp->time_since_epoch().count();
  return out << '}';
}

std::ostream& operator<<(std::ostream& out, const StoredRecord& record) {
  return out << record.topic << '/' << record.partition << '@' << record.offset << ' '
             << Record(record);
}

std::ostream& operator<<(std::ostream& out, const TopicOptions& options) {
  out << "{partitions " << options.partitions;
  if (options.compact) {
    out << ", compact, tombstones " << options.tombstone_retention.count() << " ms";
  }
  if (options.retention) out << ", retention " << options.retention->count() << " ms";
  if (options.retention_bytes) out << ", retention " << *options.retention_bytes << " bytes";
  if (options.compression != Compression::kNone) out << ", " << options.compression;
  return out << '}';
}

std::ostream& operator<<(std::ostream& out, const Watermarks& watermarks) {
  out << "{start " << watermarks.start << ", last_stable " << watermarks.last_stable << ", end "
      << watermarks.end;
  if (watermarks.tombstone_horizon != 0) {
    out << ", tombstone_horizon " << watermarks.tombstone_horizon;
  }
  return out << '}';
}

std::ostream& operator<<(std::ostream& out, const Appended& appended) {
  out << (appended.duplicate ? "{duplicate" : "{appended");
  if (appended.first_offset) out << " at " << *appended.first_offset;
  return out << '}';
}

std::ostream& operator<<(std::ostream& out, const ProducerInfo& info) {
  out << '{' << info.identity;
  if (!info.name.empty()) out << ", named " << Quoted(info.name);
  if (!info.transactional_id.empty()) out << ", holds " << Quoted(info.transactional_id);
  if (info.transaction) out << ", in transaction " << *info.transaction;
  out << ", last used " << info.last_used.time_since_epoch().count();
  for (const auto& [partition, next] : info.next_sequences) {
    out << ", " << partition << " at " << next;
  }
  return out << '}';
}

std::ostream& operator<<(std::ostream& out, const TransactionInfo& info) {
  out << "{transaction " << info.id << " of " << Quoted(info.transactional_id) << ", "
      << info.state;
  for (const TopicPartition& partition : info.partitions) out << ", " << partition;
  return out << '}';
}

}  // namespace oncelog
