#include "embedded/repairs.h"

#include <vector>

#include "admin/lookup.h"
#include "base/formatted.h"
#include "base/ids.h"
#include "base/inbox_topic.h"
#include "base/status.h"
#include "embedded/log_access.h"
#include "engine/write/admin.h"
#include "engine/write/group_offsets.h"
#include "engine/write/transactions.h"

namespace oncelog::embedded {
namespace {

// The host goes on meanwhile, so what a change depends on is checked under the same lock.
class Repairer {
 public:
  explicit Repairer(Log& log) : log_(log), store_(internal::LogAccess::StoreOf(log)) {}

  absl::Status operator()(const admin::ReadCounters& /*request*/) const { return {}; }
  absl::Status operator()(const admin::CreateTopic& request) const;
  absl::Status operator()(const admin::AlterTopic& request) const;
  absl::Status operator()(const admin::DeleteTopic& request) const {
    return log_.DeleteTopic(request.topic);
  }
  absl::Status operator()(const admin::ResetGroup& request) const;
  absl::Status operator()(const admin::DeleteGroup& request) const;
  absl::Status operator()(const admin::EndTransaction& request) const;
  absl::Status operator()(const admin::Clean& /*request*/) const { return log_.Clean(); }

 private:
  absl::StatusOr<std::vector<TopicPartition>> PartitionsOf(const admin::ResetGroup& request) const;

  Log& log_;
  engine::Store& store_;
};

// The host's own calls may pass such a consumer by, since the host knows when to rewind it.
absl::Status CheckNoOutsiders(engine::ReadAccess& log, const std::string& group) {
  if (!log.coordinator().HasOutsiders(group)) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "a live consumer uses the offsets of group %s under Assign(); stop it first",
              Quoted(group));
}

// A running inbox would not notice that retention deletes its balances and keys.
absl::Status CheckSparesInbox(const admin::AlterTopic& request, const TopicOptions& options) {
  const TopicOptions given = request.changes.AppliedTo({});
  const bool is_inbox = options.compact && request.topic.starts_with(kInboxTopicPrefix);
  if (!is_inbox || (!given.retention && !given.retention_bytes)) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "%s holds an inbox's state, which a retention would delete; to keep its keys for "
              "less time, lower InboxOptions::remember",
              Quoted(request.topic));
}

absl::Status Repairer::operator()(const admin::CreateTopic& request) const {
  if (log_.OptionsOf(request.topic).value_or(request.options) == request.options) {
    return log_.CreateTopic(request.topic, request.options);
  }
  return Fail(Error::kInvalidState,
              "topic %s exists with other options; `oncelog topics` shows them, and `oncelog "
              "topics alter` changes them",
              Quoted(request.topic));
}

absl::Status Repairer::operator()(const admin::AlterTopic& request) const {
  RETURN_IF_ERROR(admin::OptionsOf(log_, request.topic).status());
  const auto alter = [&](engine::WriteAccess& log) {
    ASSIGN_OR_RETURN(const TopicOptions options, engine::OptionsOf(log, request.topic));
    RETURN_IF_ERROR(CheckSparesInbox(request, options));
    return engine::AlterTopic(log, request.topic, request.changes.AppliedTo(options));
  };
  return store_.Change(alter).Await();
}

absl::StatusOr<std::vector<TopicPartition>> Repairer::PartitionsOf(
    const admin::ResetGroup& request) const {
  if (!request.topic.empty()) return admin::PartitionsOf(log_, request.topic, request.partition);
  RETURN_IF_ERROR(admin::GroupsOf(log_, request.group).status());
  ASSIGN_OR_RETURN(const Offsets offsets, log_.CommittedOffsets(request.group));
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, offset] : offsets) partitions.push_back(partition);
  return partitions;
}

absl::Status Repairer::operator()(const admin::ResetGroup& request) const {
  ASSIGN_OR_RETURN(const auto partitions, PartitionsOf(request));
  Offsets offsets;
  for (const TopicPartition& partition : partitions) {
    ASSIGN_OR_RETURN(offsets[partition], admin::OffsetAt(log_, partition, request.to));
  }
  const auto reset = [&](engine::WriteAccess& log) {
    RETURN_IF_ERROR(CheckNoOutsiders(log, request.group));
    return engine::ResetOffsets(log, request.group, offsets);
  };
  return store_.Change(reset).Await();
}

absl::Status Repairer::operator()(const admin::DeleteGroup& request) const {
  RETURN_IF_ERROR(admin::GroupsOf(log_, request.group).status());
  const auto forget = [&](engine::WriteAccess& log) {
    RETURN_IF_ERROR(CheckNoOutsiders(log, request.group));
    return engine::DeleteGroup(log, request.group);
  };
  return store_.Change(forget).Await();
}

absl::Status Repairer::operator()(const admin::EndTransaction& request) const {
  ASSIGN_OR_RETURN(const TransactionState state, engine::StateOf(store_, request.id));
  if (state == TransactionState::kForgotten) {
    return absl::NotFoundError(Formatted(
        "transaction %d never began, or ended and is forgotten; `oncelog transactions` lists "
        "those that wait",
        NumberOf(request.id)));
  }
  if (request.way == admin::Ending::kAbort) return engine::Abort(store_, request.id);
  if (request.way != admin::Ending::kCommit) return engine::AbortUnlessPrepared(store_, request.id);
  if (state != TransactionState::kOpen) return engine::Commit(store_, request.id);
  return Fail(Error::kInvalidState,
              "transaction %d is open and not prepared, so it may lack part of its work; abort it, "
              "and its owner will do that again",
              NumberOf(request.id));
}

}  // namespace

admin::Reply CarryOut(Log& log, const admin::Request& request) {
  if (std::holds_alternative<admin::ReadCounters>(request)) return log.Stats();
  RETURN_IF_ERROR(OrOutOfMemory([&] { return std::visit(Repairer(log), request); }));
  // Not Log::Sync(), which waits for the host's callbacks: a stuck one may be why help is needed.
  const absl::Status synced = internal::LogAccess::StoreOf(log).Sync();
  if (synced.ok()) return LogStats();
  return Fail(Error::kOutcomeUnknown, "the change is made, but a power cut may undo it: %s",
              MessageOf(synced));
}

}  // namespace oncelog::embedded
