// What a run's requests show: its timeline, its points, and whether the program is getting on.

#ifndef ONCELOG_CLI_CHECK_RUN_TRACE_H_
#define ONCELOG_CLI_CHECK_RUN_TRACE_H_

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/director.h"
#include "cli/check/plan/setup.h"
#include "cli/check/run/pacer.h"
#include "harness/findings/timeline.h"
#include "oncelog/log.h"

namespace oncelog::cli::check {

class Trace {
 public:
  // It tells `pacer` what is delivered and committed.
  Trace(Log& log, const Options& options, Pacer& pacer)
      : log_(log), options_(options), pacer_(pacer) {}

  // Returns the points that the request is: one, or for a Produce one for each topic. It is none if
  // it only repeats what the instance has asked before, as a program does while it waits.
  std::vector<Point> Request(int instance, const broker::Sighting& sighting);
  // These two are about the last request.
  void Strike(Fault fault);
  void Answer(const broker::Sighting& sighting);

  // `instance` is 0 for what the check does.
  void Scene(int instance, std::string text);
  void End(int instance, std::string text);

  // Whether anything new has happened since the last call. Asking the same again is nothing new,
  // nor is an empty transaction, or a record of an ignored topic.
  bool TakeNews() { return std::exchange(has_news_, false); }
  // Whether the latest news was of something stored, so that what was fetched has had its answer.
  bool has_answered() const { return has_answered_; }
  // Whether an OffsetFetch was put off for an open transaction, since the last call.
  bool TakeWaitForOffsets() { return std::exchange(waits_for_offsets_, false); }

  const harness::Timeline& timeline() const { return timeline_; }
  // Up to the latest news.
  std::vector<Chance> chances() const { return {chances_.begin(), chances_.begin() + useful_}; }
  bool has_committed_offsets() const { return has_committed_offsets_; }
  const std::set<std::string>& written_topics() const { return written_topics_; }

 private:
  void NoteNews(bool is_answer);
  void NoteRecords(const broker::Seen<broker::ProduceRequest>& seen);
  void NoteRecords(const broker::Seen<broker::FetchRequest>& seen);
  std::string Show(const TopicPartition& partition, Offset from, Offset end, Isolation isolation);
  bool IsIgnored(const std::string& topic) const;

  Log& log_;
  const Options& options_;
  Pacer& pacer_;

  harness::Timeline timeline_;
  std::vector<Chance> chances_;
  std::ptrdiff_t useful_ = 0;
  std::map<std::pair<std::string, std::string>, int> counts_;  // By API and topic.
  std::set<std::pair<int, std::string>> asked_;                // By instance and text.
  Offsets ends_before_;                                        // Of the last Produce.
  std::set<std::string> written_topics_;
  int requests_ = 0;
  int requests_at_news_ = 0;
  bool has_news_ = false;
  bool has_answered_ = false;
  bool has_news_to_commit_ = false;
  bool waits_for_offsets_ = false;
  bool has_committed_offsets_ = false;
  bool group_joined_ = false;
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_TRACE_H_
