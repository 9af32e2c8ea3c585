#include "cli/check/run/requests.h"

#include <algorithm>
#include <type_traits>

#include "base/status.h"
#include "harness/findings/timeline.h"

namespace oncelog::cli::check {
namespace {

using broker::Code;
using Kind = Summary::Kind;

template <typename Partition>
std::string Listed(const broker::ByTopic<Partition>& topics) {
  std::string text;
  for (const auto& [topic, partition] : broker::PartitionsOf(topics)) {
    text += Formatted("%s%s/%d", text.empty() ? "" : ", ", topic, partition);
  }
  return text;
}

template <typename Partition>
std::string ListedOffsets(const broker::ByTopic<Partition>& topics) {
  Offsets offsets;
  for (const auto& topic : topics) {
    for (const Partition& each : topic.partitions) {
      if (each.offset >= 0) offsets[broker::IdOf(topic, each)] = each.offset;
    }
  }
  return ": " + harness::Describe(offsets);
}

Summary SummaryOf(const broker::ProduceRequest& request) {
  Summary summary = {Kind::kRecords, "to " + Listed(request.topics), {}};
  for (const auto& topic : request.topics) summary.topics.push_back(topic.name);
  std::ranges::sort(summary.topics);
  return summary;
}
Summary SummaryOf(const broker::FetchRequest& /*request*/) { return {Kind::kRecords}; }
Summary SummaryOf(const broker::ListOffsetsRequest& request) {
  return {Kind::kQuestion, "of " + Listed(request.topics)};
}
Summary SummaryOf(const broker::OffsetFetchRequest& request) {
  return {Kind::kQuestion, "of " + Quoted(request.group)};
}
Summary SummaryOf(const broker::InitProducerIdRequest& request) {
  return {Kind::kJoin, request.transactional_id ? "as " + Quoted(*request.transactional_id) : ""};
}
Summary SummaryOf(const broker::JoinGroupRequest& request) {
  return {Kind::kJoin, Quoted(request.group)};
}
Summary SummaryOf(const broker::SyncGroupRequest& request) {
  return {Kind::kJoin, Quoted(request.group)};
}
Summary SummaryOf(const broker::AddPartitionsToTxnRequest& request) {
  return {Kind::kAddToTransaction, Listed(request.topics)};
}
Summary SummaryOf(const broker::AddOffsetsToTxnRequest& request) {
  return {Kind::kAddToTransaction, "of " + Quoted(request.group)};
}
Summary SummaryOfCommit(const auto& request) {
  return {.kind = Kind::kOffsets,
          .text = "of " + Quoted(request.group) + ListedOffsets(request.topics),
          .committed = broker::PartitionsOf(request.topics)};
}
Summary SummaryOf(const broker::TxnOffsetCommitRequest& request) {
  return SummaryOfCommit(request);
}
Summary SummaryOf(const broker::OffsetCommitRequest& request) { return SummaryOfCommit(request); }
Summary SummaryOf(const broker::EndTxnRequest& request) {
  return {Kind::kEndTransaction, request.commit ? "commit" : "abort"};
}

// As clients print those that faults lead to.
std::string NameOf(Code code) {
  switch (code) {
    case Code::kIllegalGeneration:
      return "ILLEGAL_GENERATION";
    case Code::kUnknownMemberId:
      return "UNKNOWN_MEMBER_ID";
    case Code::kInvalidProducerEpoch:
      return "INVALID_PRODUCER_EPOCH";
    case Code::kInvalidTxnState:
      return "INVALID_TXN_STATE";
    case Code::kUnknownProducerId:
      return "UNKNOWN_PRODUCER_ID";
    case Code::kUnstableOffsetCommit:
      return "UNSTABLE_OFFSET_COMMIT";
    case Code::kProducerFenced:
      return "PRODUCER_FENCED";
    default:
      return Formatted("Kafka's error %d", static_cast<int>(code));
  }
}

}  // namespace

Summary Summarize(const broker::Sighting& sighting) {
  const auto summarize = []<typename Request>(const broker::Seen<Request>& seen) {
    Summary summary = SummaryOf(seen.request);
    summary.api = Request::kApi.name;
    if constexpr (requires { seen.request.transactional_id; }) {
      summary.is_transactional = broker::NullableString(seen.request.transactional_id).has_value();
    }
    if constexpr (requires { Rejection(seen.request); }) {
      summary.can_be_rejected = summary.is_transactional;
    }
    if constexpr (requires { seen.request.commit; }) summary.can_be_rejected = seen.request.commit;
    return summary;
  };
  return std::visit(summarize, sighting);
}

Code ErrorIn(const broker::Sighting& sighting) {
  return std::visit([](const auto& seen) { return broker::FirstErrorIn(*seen.response); },
                    sighting);
}

std::string DescribeAnswer(const broker::Sighting& sighting) {
  if (const Code error = ErrorIn(sighting); error != Code::kNone) return ": " + NameOf(error);
  if (const auto* seen = std::get_if<broker::Seen<broker::OffsetFetchRequest>>(&sighting)) {
    return ListedOffsets(seen->response->topics);
  }
  std::string text;
  if (const auto* seen = std::get_if<broker::Seen<broker::ListOffsetsRequest>>(&sighting)) {
    for (const auto& topic : seen->response->topics) {
      for (const auto& each : topic.partitions) {
        text += Formatted("%s %d", text.empty() ? ":" : ",", each.offset);
      }
    }
  }
  return text;
}

}  // namespace oncelog::cli::check
