#include "kafka/admin/groups.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/config/text.h"

namespace oncelog::kafka {
namespace {

using GroupResults = absl::Span<const rd_kafka_group_result_t* const>;

constexpr Duration kWaitForMarkers(500);

// The error of the group itself, or else of the first of its partitions to have one.
Code ErrorIn(GroupResults results) {
  if (results.empty()) return RD_KAFKA_RESP_ERR__BAD_MSG;
  const Code code = rd_kafka_error_code(rd_kafka_group_result_error(results[0]));
  return code != RD_KAFKA_RESP_ERR_NO_ERROR
             ? code
             : FirstError(rd_kafka_group_result_partitions(results[0]));
}

absl::Status GroupHasMembers(const std::string& group) {
  return Fail(Error::kInvalidState, "group %s has members; stop them first", Quoted(group));
}

absl::StatusOr<GroupAdmin::Stored> StoredIn(rd_kafka_event_t* answer, const Client& client,
                                            const std::string& what) {
  RETURN_IF_ERROR(
      client.Check(rd_kafka_event_error(answer), what, rd_kafka_event_error_string(answer)));
  const GroupResults results = ArrayOf(rd_kafka_ListConsumerGroupOffsets_result_groups, answer);
  if (const Code code = ErrorIn(results); code != RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT) {
    RETURN_IF_ERROR(client.Check(code, what));
  }
  GroupAdmin::Stored stored;
  for (const auto& entry : Entries(rd_kafka_group_result_partitions(results[0]))) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      stored.pending.push_back({entry.topic, entry.partition});
    } else if (entry.offset >= 0) {
      stored.offsets[{entry.topic, entry.partition}] = entry.offset;
    }
  }
  return stored;
}

// Whether an error is librdkafka's word that the broker did not answer.
bool IsSilence(Code code) {
  return code < RD_KAFKA_RESP_ERR__END && MeaningOf(code).error == Error::kUnavailable;
}

// A coordinator that is cut off from the controller goes on giving the offsets that it last had. To
// learn which brokers could have taken over would take a right to Kafka's own topic. So all in
// service are asked, and each that answers must deny being the coordinator or give the same
// offsets. Once one has given them, the others get a short wait, or none if they missed the last.
absl::StatusOr<GroupAdmin::Stored> AskEveryBroker(Cluster& cluster, const Client& client,
                                                  const std::string& what, Deadline part,
                                                  Client::Request send) {
  constexpr auto kOperation = RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS;
  const std::string& topic = cluster.settings().bookmark_topic;
  RETURN_IF_ERROR(client.ViewOf(topic, part).status());  // It learns the brokers' addresses.
  ASSIGN_OR_RETURN(const ConfirmedView confirmed, cluster.Consult(topic, part));
  std::set<int> awaited = confirmed.broker_ids();
  std::vector<int> brokers(awaited.begin(), awaited.end());
  for (const int broker : cluster.SilentOnGroups()) awaited.erase(broker);
  const Queue queue = client.Post(absl::MakeSpan(brokers), kOperation, part.left(), send);

  std::optional<GroupAdmin::Stored> agreed;
  Deadline wait = part;
  for (std::size_t i = 0; i < brokers.size(); ++i) {
    if (agreed && awaited.empty()) wait = Deadline();
    const Event answer(rd_kafka_queue_poll(queue.get(), wait.ms()));
    if (answer == nullptr) break;
    const int broker = *static_cast<const int*>(rd_kafka_event_opaque(answer.get()));
    const Code code = rd_kafka_event_error(answer.get());
    awaited.erase(broker);
    cluster.NoteAnswerOnGroups(broker, !IsSilence(code));
    if (IsSilence(code) || code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR) continue;
    ASSIGN_OR_RETURN(GroupAdmin::Stored stored, StoredIn(answer.get(), client, what));
    if (!confirmed.VouchesFor(broker) ||
        (agreed && (agreed->offsets != stored.offsets || agreed->pending != stored.pending))) {
      return Fail(Error::kUnavailable,
                  "cannot %s: the brokers disagree about its coordinator, as when one is cut off "
                  "from the controller; try again",
                  what);
    }
    agreed = std::move(stored);
    wait = wait.Within(kWaitForSilentBroker);
  }
  if (!agreed) {
    // A new cluster has no coordinator until a client has looked for one.
    RETURN_IF_ERROR(client.Ask(kOperation, what, part, send).status());
    return client.Check(RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE, what);
  }
  for (const int broker : awaited) cluster.NoteAnswerOnGroups(broker, /*answered=*/false);
  return *std::move(agreed);
}

}  // namespace

absl::StatusOr<GroupAdmin::Stored> GroupAdmin::Fetch(const std::string& group,
                                                     absl::Span<const TopicPartition> partitions,
                                                     bool stable) {
  RETURN_IF_ERROR(CheckId(group, "group"));
  const std::string what = "read the offsets of group " + Quoted(group);
  const PartitionList list =
      partitions.empty() ? nullptr : ToList(partitions, RD_KAFKA_OFFSET_INVALID);
  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
      request(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), list.get()));
  const auto send = [&](rd_kafka_t* handle, auto* options, auto* queue) {
    const OwnedError unused(
        rd_kafka_AdminOptions_set_require_stable_offsets(options, stable ? 1 : 0));
    RequestFor<rd_kafka_ListConsumerGroupOffsets>(request)(handle, options, queue);
  };
  Stored stored;
  RETURN_IF_ERROR(cluster_.AskCoordinator(deadline_, [&](const Client& client, Deadline part) {
    ASSIGN_OR_RETURN(stored, AskEveryBroker(cluster_, client, what, part, send));
    return absl::OkStatus();
  }));
  return stored;
}

absl::StatusOr<GroupAdmin::Stored> GroupAdmin::FetchAfterMarkers(
    const std::string& group, absl::Span<const TopicPartition> partitions) {
  for (const Deadline wait(std::min(kWaitForMarkers, deadline_.left() / 2));;
       wait.SleepAtMost(Duration(10))) {
    ASSIGN_OR_RETURN(Stored stored, Fetch(group, partitions));
    if (stored.pending.empty() || wait.passed()) return stored;
  }
}

absl::StatusOr<Offsets> GroupAdmin::CommittedOffsets(const std::string& group) {
  if (!CheckId(group, "group").ok()) return Offsets();  // No such group can exist.
  ASSIGN_OR_RETURN(Stored stored, FetchAfterMarkers(group, {}));
  if (!stored.pending.empty()) {
    ASSIGN_OR_RETURN(stored, Fetch(group, {}, /*stable=*/false));
  }
  return std::move(stored.offsets);
}

absl::Status GroupAdmin::RefusePending(const std::string& group,
                                       absl::Span<const TopicPartition> partitions) {
  ASSIGN_OR_RETURN(const Stored stored, FetchAfterMarkers(group, partitions));
  if (stored.pending.empty()) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "group %s has offsets pending in a transaction; wait for it to end", Quoted(group));
}

absl::StatusOr<std::vector<std::string>> GroupAdmin::List() {
  std::map<std::string, bool> has_members;
  const std::string what = "list groups";
  RETURN_IF_ERROR(cluster_.AskCoordinator(deadline_, [&](const Client& client, Deadline part) {
    ASSIGN_OR_RETURN(const Event answer, client.Ask(RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS, what,
                                                    part, rd_kafka_ListConsumerGroups));
    for (const auto* error : ArrayOf(rd_kafka_ListConsumerGroups_result_errors, answer.get())) {
      RETURN_IF_ERROR(client.Check(rd_kafka_error_code(error), what, rd_kafka_error_string(error)));
    }
    for (const auto* group : ArrayOf(rd_kafka_ListConsumerGroups_result_valid, answer.get())) {
      const auto state = rd_kafka_ConsumerGroupListing_state(group);
      has_members[rd_kafka_ConsumerGroupListing_group_id(group)] =
          state != RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY &&
          state != RD_KAFKA_CONSUMER_GROUP_STATE_DEAD;
    }
    return absl::OkStatus();
  }));
  std::vector<std::string> groups;
  for (const auto& [group, in_use] : has_members) {
    if (!in_use && CheckId(group, "group").ok()) {
      ASSIGN_OR_RETURN(const Stored stored, Fetch(group, {}, /*stable=*/false));
      if (stored.offsets.empty()) continue;
    }
    groups.push_back(group);
  }
  return groups;
}

absl::Status GroupAdmin::Reset(const std::string& group, const Offsets& offsets) {
  RETURN_IF_ERROR(CheckId(group, "group"));
  if (offsets.empty()) return absl::OkStatus();
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, offset] : offsets) partitions.push_back(partition);
  ASSIGN_OR_RETURN(Offsets ends, cluster_.OffsetsAt(partitions, Watermark::kEnd, deadline_));
  for (const auto& [partition, offset] : offsets) {
    RETURN_IF_ERROR(CheckOffset(offset));
    if (offset > ends[partition]) return NoSuchOffset(partition, offset, ends[partition]);
  }
  RETURN_IF_ERROR(RefusePending(group, partitions));

  const std::string what = "set the offsets of group " + Quoted(group);
  const Owned<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>
      request(rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), ToList(offsets).get()));
  const auto send = RequestFor<rd_kafka_AlterConsumerGroupOffsets>(request);
  const auto attempt = [&](const Client& client, Deadline part) {
    ASSIGN_OR_RETURN(const Event answer,
                     client.Ask(RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, what, part, send));
    const auto results = ArrayOf(rd_kafka_AlterConsumerGroupOffsets_result_groups, answer.get());
    return client.Check(ErrorIn(results), what);
  };
  absl::Status status = cluster_.AskCoordinator(deadline_, attempt);
  // To the coordinator, this is a commit from a member that it does not know.
  return ErrorOf(status) == Error::kTransactionAborted ? GroupHasMembers(group) : status;
}

absl::Status GroupAdmin::Delete(const std::string& group) {
  RETURN_IF_ERROR(RefusePending(group, {}));
  const std::string what = "delete group " + Quoted(group);
  const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> request(
      rd_kafka_DeleteGroup_new(group.c_str()));
  return cluster_.AskCoordinator(deadline_, [&](const Client& client, Deadline part) {
    ASSIGN_OR_RETURN(const Event answer, client.Ask(RD_KAFKA_ADMIN_OP_DELETEGROUPS, what, part,
                                                    RequestFor<rd_kafka_DeleteGroups>(request)));
    const Code code = ErrorIn(ArrayOf(rd_kafka_DeleteGroups_result_groups, answer.get()));
    if (code == RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP) return GroupHasMembers(group);
    return code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND ? absl::OkStatus()
                                                        : client.Check(code, what);
  });
}

absl::Status GroupAdmin::CheckHasCoordinator(const std::string& group) {
  const absl::Status asked = CommittedOffsets(group).status();
  if (ErrorOf(asked) != Error::kUnavailable) return absl::OkStatus();
  return Fail(Error::kUnavailable,
              "group %s has no coordinator; if that lasts, check that the cluster has as many "
              "brokers as 'offsets.topic.replication.factor' asks for. The cause: %s",
              Quoted(group), MessageOf(asked));
}

}  // namespace oncelog::kafka
