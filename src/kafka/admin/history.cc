#include "kafka/admin/history.h"

#include <cstdint>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/formatted.h"
#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

// A token is this, the cluster's id in base64, the topic's id and the offset, with dots between.
constexpr const char* kTokenKind = "kafka1";

bool IdsDiffer(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

// One request, to `broker` if librdkafka can choose one.
absl::StatusOr<Incarnation> AskIncarnation(const Client& client,
                                           [[maybe_unused]] std::optional<int> broker,
                                           const std::string& topic, Deadline part) {
#if RD_KAFKA_VERSION >= 0x02030000
  const std::string what = "look up topic " + Quoted(topic);
  const char* name = topic.c_str();
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  const auto send = [&](rd_kafka_t* handle, auto* options, auto* queue) {
    rd_kafka_DescribeTopics(handle, topics.get(), options, queue);
  };
  ASSIGN_OR_RETURN(const Event answer,
                   client.Ask(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, what, part, send, broker));
  const auto found = ArrayOf(rd_kafka_DescribeTopics_result_topics, answer.get());
  if (found.empty()) return UnknownTopic(topic);
  RETURN_IF_ERROR(
      client.Check(rd_kafka_error_code(rd_kafka_TopicDescription_error(found[0])), what));
  const auto partitions = ArrayOf(rd_kafka_TopicDescription_partitions, found[0]);
  Incarnation incarnation = {.cluster_id = client.ClusterId(),
                             .partitions = static_cast<int>(partitions.size())};
  const rd_kafka_Uuid_t* const id = rd_kafka_TopicDescription_topic_id(found[0]);
  const auto high = static_cast<std::uint64_t>(rd_kafka_Uuid_most_significant_bits(id));
  const auto low = static_cast<std::uint64_t>(rd_kafka_Uuid_least_significant_bits(id));
  // Brokers before 2.8 have no ids, and librdkafka then gives zero.
  if (high != 0 || low != 0) incarnation.topic_id = Formatted("%016x%016x", high, low);
  return incarnation;
#else
  ASSIGN_OR_RETURN(const View view, client.ViewOf(topic, part));
  RETURN_IF_ERROR(view.refusal);
  return Incarnation{.cluster_id = view.cluster_id, .partitions = view.partition_count()};
#endif
}

}  // namespace

// The leader of a partition cannot be wrong about which topic that belongs to.
absl::StatusOr<Incarnation> Histories::ConfirmedIncarnationOf(const std::string& topic,
                                                              Deadline part) {
  ASSIGN_OR_RETURN(const View view, cluster_.LookUp(cluster_.admin(), {topic, 0}, part));
  if (!kHasTopicIds) return Incarnation{cluster_.admin().ClusterId(), "", view.partition_count()};
  ASSIGN_OR_RETURN(const int leader, cluster_.LeaderOf({topic, 0}, view, part));
  return AskIncarnation(cluster_.admin(), leader, topic, part);
}

absl::StatusOr<Incarnation> Histories::IncarnationOf(const std::string& topic, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto found = confirmed_.find(topic);
  const auto before = found != confirmed_.end() ? std::optional(found->second) : std::nullopt;
  lock.unlock();
  if (before) {
    absl::StatusOr<Incarnation> now = AskIncarnation(cluster_.admin(), std::nullopt, topic,
                                                     deadline.Within(kFirstAttemptTimeout));
    if (now.ok() && *now == before) return now;
  }
  absl::StatusOr<Incarnation> incarnation =
      Retry(deadline, [&](Deadline part) { return ConfirmedIncarnationOf(topic, part); });
  lock.lock();
  confirmed_.erase(topic);
  if (incarnation.ok()) confirmed_[topic] = *incarnation;
  return incarnation;
}

absl::StatusOr<std::string> Histories::TokenAt(const TopicPartition& partition, Offset offset) {
  const Deadline deadline = cluster_.NewDeadline();
  ASSIGN_OR_RETURN(const Incarnation incarnation, IncarnationOf(partition.topic, deadline));
  if (partition.partition < 0 || partition.partition >= incarnation.partitions) {
    RETURN_IF_ERROR(cluster_.CheckExist({partition}, deadline));
  }
  ASSIGN_OR_RETURN(const bool reached, cluster_.Reaches(partition, offset, deadline));
  if (offset < 0 || !reached) return NoSuchOffset(partition, offset, std::nullopt);
  return Formatted("%s.%s.%s.%d", kTokenKind, absl::WebSafeBase64Escape(incarnation.cluster_id),
                   incarnation.topic_id, offset);
}

absl::StatusOr<Histories::Verdict> Histories::Check(const TopicPartition& partition, Offset offset,
                                                    std::string_view token) {
  Incarnation then;
  if (!token.empty()) {
    const std::vector<std::string> fields = absl::StrSplit(std::string(token), '.');
    Offset made_for = 0;
    if (fields.size() != 4 || fields[0] != kTokenKind ||
        !absl::WebSafeBase64Unescape(fields[1], &then.cluster_id) ||
        !absl::SimpleAtoi(fields[3], &made_for)) {
      return NotAHistoryToken(token);
    }
    if (made_for != offset) return TokenOfAnotherOffset(made_for, offset);
    then.topic_id = fields[2];
  }
  const Deadline deadline = cluster_.NewDeadline();
  ASSIGN_OR_RETURN(const Incarnation now, IncarnationOf(partition.topic, deadline));
  if (IdsDiffer(then.cluster_id, now.cluster_id) || IdsDiffer(then.topic_id, now.topic_id)) {
    return Verdict{Continuity::kDiffers, 0};
  }
  if (partition.partition < 0 || partition.partition >= now.partitions) {
    RETURN_IF_ERROR(cluster_.CheckExist({partition}, deadline));
  }
  if (token.empty()) return Verdict();
  ASSIGN_OR_RETURN(const bool reached, cluster_.Reaches(partition, offset, deadline));
  // It may have grown again since it went back, so its end does not tell where that was.
  if (!reached) return Verdict{Continuity::kDiffers};
  if (then.topic_id.empty() || now.topic_id.empty()) return Verdict();
  return Verdict{Continuity::kSame, offset};
}

}  // namespace oncelog::kafka
