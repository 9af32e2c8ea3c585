#include "broker/services/offsets.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/status.h"
#include "embedded/log_access.h"

namespace oncelog::broker {
namespace {

constexpr std::size_t kMostMetadataBytes = 4096;
constexpr const char* kOwnTransactionalId = "broker/offsets";

// No topic's name has a slash, so no two share a bookmark.
std::string BookmarksOf(const std::string& topic) { return "broker/offsets/" + topic + "/"; }
std::string BookmarkOf(const std::string& group, const TopicPartition& partition) {
  return Formatted("%s%d/%s", BookmarksOf(partition.topic), partition.partition, group);
}

// A bookmark starts with the offset, so it lapses if that is changed through the log.
std::string StartOfBookmark(Offset offset) { return Formatted("%d ", offset); }

ByTopic<std::int32_t> ByTopicOf(const std::set<TopicPartition>& partitions) {
  ByTopic<std::int32_t> topics;
  for (const auto& [topic, index] : partitions) {
    if (topics.empty() || topics.back().name != topic) topics.push_back({topic});
    topics.back().partitions.push_back(index);
  }
  return topics;
}

}  // namespace

absl::Status OffsetService::Add(TransactionId transaction, const std::string& group,
                                const TopicPartition& partition, Offset offset,
                                const std::string& metadata) {
  TransactionManager& manager = log_.transactions();
  RETURN_IF_ERROR(manager.AddOffsets(transaction, group, {{partition, offset}}));
  // Most clients have no metadata, and need no bookmark unless one is there to be replaced.
  const std::string name = BookmarkOf(group, partition);
  if (metadata.empty() && !setters_.contains(name)) {
    if (!log_.Bookmark(name).value_or(std::nullopt)) return absl::OkStatus();
  }
  const std::string value = StartOfBookmark(offset) + metadata;
  RETURN_IF_ERROR(manager.SetBookmark(transaction, name, value));
  // Of two offsets the one that is set later wins, but of two bookmarks the one that commits later.
  // So an earlier transaction that is still open gets this value too.
  TransactionId& earlier = setters_.try_emplace(name, transaction).first->second;
  if (earlier != transaction && !manager.SetBookmark(earlier, name, value).ok()) {
    earlier = transaction;
  }
  return absl::OkStatus();
}

template <typename Partition>
ByTopic<PartitionResult> OffsetService::AddAll(TransactionId transaction, const std::string& group,
                                               const ByTopic<Partition>& topics) {
  return AnswerEach(topics, [&](const TopicPartition& partition, const Partition& sent) {
    const std::string metadata = sent.metadata.value_or("");
    return PartitionResult{
        .error = metadata.size() > kMostMetadataBytes
                     ? Code::kOffsetMetadataTooLarge
                     : CodeOf(Add(transaction, group, partition, sent.offset, metadata))};
  });
}

// It takes a transaction of the broker's own: Log::ResetOffsets() refuses some of what Kafka
// allows, and could not set the bookmarks at the same instant.
OffsetCommitResponse OffsetService::Handle(const OffsetCommitRequest& request,
                                           const Arrival& arrival) {
  OffsetCommitResponse response;
  const auto commit = [&]() -> absl::Status {
    TransactionManager& manager = log_.transactions();
    ASSIGN_OR_RETURN(const ProducerIdentity own, manager.Init(kOwnTransactionalId));
    ASSIGN_OR_RETURN(const TransactionId transaction, manager.Begin(own));
    response.topics = AddAll(transaction, request.group, request.topics);
    const absl::Status status = manager.Commit(transaction);
    if (!status.ok()) manager.Abort(transaction).IgnoreError();
    return status;
  };
  Code error = groups_.Find(request.group).CheckCommit(request.member, arrival.now);
  if (!IsGroupName(request.group)) error = Code::kInvalidGroupId;
  if (error == Code::kNone) error = CodeOf(commit());
  // Another broker on this log has taken the id meanwhile, which is not the client's fault.
  if (error == Code::kInvalidProducerEpoch) error = Code::kCoordinatorNotAvailable;
  if (error != Code::kNone) response.topics = EachWith<PartitionResult>(request.topics, error);
  return response;
}

TxnOffsetCommitResponse OffsetService::Handle(const TxnOffsetCommitRequest& request) {
  auto [error, transaction] =
      transactions_.TransactionFor(request.transactional_id, request.producer, request.group);
  if (error == Code::kNone) {
    error = groups_.Find(request.group).CheckTransactionalCommit(request.member);
  }
  if (!IsGroupName(request.group)) error = Code::kInvalidGroupId;
  if (error != Code::kNone) return {.topics = EachWith<PartitionResult>(request.topics, error)};
  return {.topics = AddAll(transaction, request.group, request.topics)};
}

absl::StatusOr<OffsetFetchResponse> OffsetService::Handle(const OffsetFetchRequest& request) {
  // In this order, a transaction that commits in between cannot be missed by both.
  std::set<TopicPartition> unstable;
  if (request.require_stable) unstable = internal::LogAccess::PendingOffsets(log_, request.group);
  ASSIGN_OR_RETURN(const Offsets committed, log_.CommittedOffsets(request.group));

  const auto find = [&](const TopicPartition& partition, std::int32_t /*index*/) {
    using Found = OffsetFetchResponse::Partition;
    if (unstable.contains(partition)) return Found{.error = Code::kUnstableOffsetCommit};
    const auto entry = committed.find(partition);
    if (entry == committed.end()) return Found();
    const std::string start = StartOfBookmark(entry->second);
    const auto bookmark = log_.Bookmark(BookmarkOf(request.group, partition));
    if (!bookmark.ok()) return Found{.error = CodeOf(bookmark.status())};
    const bool has_metadata = *bookmark && (*bookmark)->starts_with(start);
    return Found{
        .offset = entry->second,
        .metadata = has_metadata ? (*bookmark)->substr(start.size(), kMostMetadataBytes) : ""};
  };
  std::set<TopicPartition> wanted;
  if (request.topics) {
    for (TopicPartition& each : PartitionsOf(*request.topics)) wanted.insert(std::move(each));
  } else {
    wanted = unstable;
    for (const auto& [partition, offset] : committed) wanted.insert(partition);
  }
  return OffsetFetchResponse{.topics = AnswerEach(ByTopicOf(wanted), find)};
}

DeleteGroupsResponse OffsetService::Handle(const DeleteGroupsRequest& request) {
  DeleteGroupsResponse response;
  for (const std::string& group : request.groups) {
    const absl::StatusOr<Code> error = Delete(group);
    response.groups.push_back({group, error.ok() ? *error : CodeOf(error.status())});
  }
  return response;
}

absl::StatusOr<Code> OffsetService::Delete(const std::string& group) {
  if (!IsGroupName(group)) return Code::kInvalidGroupId;
  if (!groups_.Find(group).empty()) return Code::kNonEmptyGroup;
  ASSIGN_OR_RETURN(const Offsets offsets, log_.CommittedOffsets(group));
  const absl::Status status = log_.DeleteGroup(group);
  if (ErrorOf(status) == Error::kInvalidState) return Code::kNonEmptyGroup;
  RETURN_IF_ERROR(status);
  for (const auto& [partition, offset] : offsets) {
    RETURN_IF_ERROR(log_.DeleteBookmark(BookmarkOf(group, partition)));
  }
  return groups_.Forget(group) || !offsets.empty() ? Code::kNone : Code::kGroupIdNotFound;
}

absl::Status OffsetService::ForgetTopic(const std::string& topic) {
  ASSIGN_OR_RETURN(const auto bookmarks, log_.ListBookmarks(BookmarksOf(topic)));
  for (const auto& [name, value] : bookmarks) RETURN_IF_ERROR(log_.DeleteBookmark(name));
  return absl::OkStatus();
}

}  // namespace oncelog::broker
