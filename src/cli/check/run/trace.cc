#include "cli/check/run/trace.h"

#include <algorithm>
#include <climits>

#include "base/status.h"
#include "cli/check/run/requests.h"

namespace oncelog::cli::check {

bool Trace::IsIgnored(const std::string& topic) const {
  return std::ranges::count(options_.ignore_topics, topic) > 0;
}

void Trace::NoteNews(bool is_answer) {
  has_news_ = true;
  has_answered_ = is_answer;
  has_news_to_commit_ |= is_answer;
  useful_ = std::ssize(chances_);
  requests_at_news_ = requests_;
}

std::vector<Point> Trace::Request(int instance, const broker::Sighting& sighting) {
  using enum Summary::Kind;
  const Summary summary = Summarize(sighting);
  const bool may_repeat = summary.kind == kOffsets || summary.kind == kQuestion;
  const bool repeats = may_repeat && !asked_.emplace(instance, summary.api + summary.text).second;
  std::vector<Point> points;
  for (const std::string& topic : summary.topics) {
    if (!repeats) points.push_back({summary.api, topic, ++counts_[{summary.api, topic}]});
  }
  if (!points.empty()) {
    chances_.push_back({points.front(), summary.is_transactional, summary.can_be_rejected,
                        !log_.transactions().ListOpen().empty(), group_joined_});
  }

  // A program that waits may ask thousands of times. The last stands for them all.
  constexpr int kMostWithoutNews = 16;
  const bool follows_request = !timeline_.empty() && timeline_.back().number > 0;
  if (++requests_ - requests_at_news_ > kMostWithoutNews && follows_request &&
      timeline_.back().fault.empty()) {
    timeline_.pop_back();
  }
  timeline_.push_back({.text = (points.empty() ? summary.api : Spell(points.front())) +
                               (summary.text.empty() ? "" : " " + summary.text),
                       .number = requests_,
                       .instance = instance});

  if (summary.kind == kJoin || (may_repeat && !repeats)) NoteNews(summary.kind == kOffsets);
  if (summary.kind == kEndTransaction && has_news_to_commit_) {
    NoteNews(/*is_answer=*/true);
    has_news_to_commit_ = false;
  }
  for (const TopicPartition& each : summary.committed) pacer_.NoteCommit(each);
  has_committed_offsets_ |= summary.kind == kOffsets;
  group_joined_ |= std::holds_alternative<broker::Seen<broker::SyncGroupRequest>>(sighting);
  if (const auto* produce = std::get_if<broker::Seen<broker::ProduceRequest>>(&sighting)) {
    ends_before_.clear();
    for (const TopicPartition& each : broker::PartitionsOf(produce->request.topics)) {
      ends_before_[each] = log_.WatermarksOf(each).value_or(Watermarks()).end;
    }
  }
  return points;
}

void Trace::Strike(Fault fault) {
  timeline_.back().fault = Formatted("%s: %s", NameOf(fault).name, NameOf(fault).story);
  NoteNews(/*is_answer=*/false);
}

void Trace::Answer(const broker::Sighting& sighting) {
  timeline_.back().text += DescribeAnswer(sighting);
  waits_for_offsets_ |= ErrorIn(sighting) == broker::Code::kUnstableOffsetCommit;
  const auto note = [this](const auto& seen) {
    if constexpr (requires { NoteRecords(seen); }) NoteRecords(seen);
  };
  std::visit(note, sighting);
}

std::string Trace::Show(const TopicPartition& partition, Offset from, Offset end,
                        Isolation isolation) {
  Records records;
  const auto most = static_cast<int>(std::clamp<Offset>(end - from, 1, INT_MAX));
  log_.Read(partition, from, records, {isolation, most}).IgnoreError();
  return harness::Describe(records);
}

// Each partition gets a line, by which an explanation finds the request that stored a record.
void Trace::NoteRecords(const broker::Seen<broker::ProduceRequest>& seen) {
  const harness::Event request = timeline_.back();
  bool is_first = true;
  for (const auto& [partition, first] : ends_before_) {
    const Offset end = log_.WatermarksOf(partition).value_or(Watermarks()).end;
    if (end == first) continue;
    if (!is_first) timeline_.push_back({.text = "and", .instance = request.instance});
    harness::Event& line = timeline_.back();
    if (std::exchange(is_first, false)) line.text.erase(line.text.find(' '));
    line.text += Show(partition, first, end, Isolation::kReadUncommitted);
    line.stored = {partition, first, end};
    written_topics_.insert(partition.topic);
    if (!IsIgnored(partition.topic)) NoteNews(/*is_answer=*/true);
  }
  if (is_first && ErrorIn(seen) == broker::Code::kNone) timeline_.back().text += ": stored before";
}

void Trace::NoteRecords(const broker::Seen<broker::FetchRequest>& seen) {
  const Isolation isolation =
      seen.request.read_committed ? Isolation::kReadCommitted : Isolation::kReadUncommitted;
  // An answer has the shape of its request.
  for (std::size_t i = 0; i < seen.request.topics.size(); ++i) {
    const auto& topic = seen.request.topics[i];
    for (std::size_t j = 0; j < topic.partitions.size(); ++j) {
      const broker::FetchResponse::Partition& given = seen.response->topics[i].partitions[j];
      if (given.records.data.empty()) continue;
      const TopicPartition partition = broker::IdOf(topic, topic.partitions[j]);
      const Offset end = std::min(given.high_watermark, pacer_.LimitOf(partition));
      timeline_.back().text += Show(partition, topic.partitions[j].offset, end, isolation);
      pacer_.NoteDelivery(timeline_.back().instance, partition, end);
      if (!IsIgnored(topic.name)) NoteNews(/*is_answer=*/false);
    }
  }
}

void Trace::Scene(int instance, std::string text) {
  timeline_.push_back({harness::Event::Kind::kScene, std::move(text)});
  timeline_.back().instance = instance;
  NoteNews(/*is_answer=*/false);
}

void Trace::End(int instance, std::string text) {
  timeline_.push_back({harness::Event::Kind::kEnd, std::move(text)});
  timeline_.back().instance = instance;
}

}  // namespace oncelog::cli::check
