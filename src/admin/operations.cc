#include "admin/operations.h"

#include <sstream>
#include <vector>

#include "admin/lookup.h"
#include "base/formatted.h"
#include "base/ids.h"
#include "base/status.h"

namespace oncelog::admin {
namespace {

absl::Status Change(Log& /*log*/, const ReadCounters& /*request*/) { return absl::OkStatus(); }

absl::Status Change(Log& log, const CreateTopic& request) {
  if (log.OptionsOf(request.topic).value_or(request.options) == request.options) {
    return log.CreateTopic(request.topic, request.options);
  }
  return Fail(Error::kInvalidState,
              "topic %s exists with other options; `oncelog topics` shows them, and `oncelog "
              "topics alter` changes them",
              Quoted(request.topic));
}

absl::Status Change(Log& log, const AlterTopic& request) {
  ASSIGN_OR_RETURN(const TopicOptions options, OptionsOf(log, request.topic));
  return log.AlterTopic(request.topic, request.changes.AppliedTo(options));
}

absl::Status Change(Log& log, const DeleteTopic& request) { return log.DeleteTopic(request.topic); }

absl::StatusOr<std::vector<TopicPartition>> PartitionsToReset(Log& log, const ResetGroup& request) {
  if (!request.topic.empty()) return PartitionsOf(log, request.topic, request.partition);
  RETURN_IF_ERROR(GroupsOf(log, request.group).status());
  ASSIGN_OR_RETURN(const Offsets offsets, log.CommittedOffsets(request.group));
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, offset] : offsets) partitions.push_back(partition);
  return partitions;
}

absl::Status Change(Log& log, const ResetGroup& request) {
  ASSIGN_OR_RETURN(const auto partitions, PartitionsToReset(log, request));
  Offsets offsets;
  for (const TopicPartition& partition : partitions) {
    ASSIGN_OR_RETURN(offsets[partition], OffsetAt(log, partition, request.to));
  }
  return log.ResetOffsets(request.group, offsets);
}

absl::Status Change(Log& log, const DeleteGroup& request) {
  RETURN_IF_ERROR(GroupsOf(log, request.group).status());
  return log.DeleteGroup(request.group);
}

absl::Status Change(Log& log, const EndTransaction& request) {
  TransactionManager& transactions = log.transactions();
  ASSIGN_OR_RETURN(const TransactionState state, transactions.StateOf(request.id));
  if (state == TransactionState::kForgotten) {
    return absl::NotFoundError(Formatted(
        "transaction %d never began, or ended and is forgotten; `oncelog transactions` lists "
        "those that wait",
        NumberOf(request.id)));
  }
  if (!request.commit) return transactions.Abort(request.id);
  if (state != TransactionState::kOpen) return transactions.Commit(request.id);
  return Fail(Error::kInvalidState,
              "transaction %d is open and not prepared, so it may lack part of its work; abort it, "
              "and its owner will do that again",
              NumberOf(request.id));
}

absl::Status Change(Log& log, const Clean& /*request*/) { return log.Clean(); }

void Tell(std::ostream& out, const ReadCounters& /*request*/) { out << "read the counters"; }

void Tell(std::ostream& out, const CreateTopic& request) {
  out << "create topic " << Quoted(request.topic) << ' ' << request.options;
}

void Tell(std::ostream& out, const AlterTopic& request) {
  const TopicChanges& changes = request.changes;
  out << "alter topic " << Quoted(request.topic);
  if (changes.partitions) out << ", partitions " << *changes.partitions;
  if (const auto& time = changes.retention) {
    out << ", retention " << (*time ? Formatted("%d ms", (*time)->count()) : "none");
  }
  if (const auto& bytes = changes.retention_bytes) {
    out << ", retention_bytes " << (*bytes ? std::to_string(**bytes) : "none");
  }
  if (changes.compression) out << ", compression " << *changes.compression;
  if (const auto& time = changes.tombstone_retention) {
    out << ", tombstone_retention " << time->count() << " ms";
  }
}

void Tell(std::ostream& out, const DeleteTopic& request) {
  out << "delete topic " << Quoted(request.topic);
}

void Tell(std::ostream& out, const ResetGroup& request) {
  out << "reset group " << Quoted(request.group);
  if (!request.topic.empty()) out << " in topic " << Quoted(request.topic);
  if (request.partition) out << " partition " << *request.partition;
  const Offset offset = request.to.offset.value_or(Place::kStart);
  if (request.to.time) {
    out << " to the time " << request.to.time->time_since_epoch().count();
  } else if (offset == Place::kStart || offset == Place::kEnd) {
    out << (offset == Place::kStart ? " to the start" : " to the end");
  } else {
    out << " to offset " << offset;
  }
}

void Tell(std::ostream& out, const DeleteGroup& request) {
  out << "delete group " << Quoted(request.group);
}

void Tell(std::ostream& out, const EndTransaction& request) {
  out << (request.commit ? "commit" : "abort") << " transaction " << request.id;
}

void Tell(std::ostream& out, const Clean& /*request*/) { out << "clean the log"; }

}  // namespace

Reply CarryOut(Log& log, const Request& request) {
  if (std::holds_alternative<ReadCounters>(request)) return log.Stats();
  const auto change = [&](const auto& one) { return Change(log, one); };
  RETURN_IF_ERROR(OrOutOfMemory([&] { return std::visit(change, request); }));
  const absl::Status synced = log.Sync();
  // A log that is closing syncs by itself.
  if (synced.ok() || ErrorOf(synced) == Error::kClosed) return LogStats();
  return Fail(Error::kOutcomeUnknown, "the change is made, but a power cut may undo it: %s",
              MessageOf(synced));
}

std::string InWords(const Request& request) {
  std::ostringstream out;
  out.imbue(std::locale::classic());  // The host's might put commas in an id.
  std::visit([&](const auto& one) { Tell(out, one); }, request);
  return std::move(out).str();
}

}  // namespace oncelog::admin
