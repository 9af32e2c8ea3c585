#include "cli/check/judge.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"
#include "cli/text/units.h"

namespace oncelog::cli::check {
namespace {

using harness::Finding;
using harness::Verdict;
using Ending = Outcome::Ending;

Verdict Refusal(std::string headline, std::string advice = "") {
  return {Finding::kBadScenario, std::move(headline), std::move(advice)};
}

bool HasOneInputPartition(const Setup& setup) {
  const std::vector<harness::Message>& records = setup.input.begin()->second;
  return setup.input.size() == 1 && std::ranges::all_of(records, [&](const harness::Message& each) {
           return each.partition == records.front().partition;
         });
}

}  // namespace

Verdict VerdictOnCleanRun(const Outcome& run) {
  if (run.ending == Ending::kResetFailed) return Refusal("--reset " + run.failure);
  if (run.ending == Ending::kFailed) return Refusal("The program " + run.failure);
  if (run.ending == Ending::kRestless) {
    return Refusal("The program never became idle",
                   "Give --ignore-topic for a topic that it writes all the time. If it is only "
                   "slow, raise --patience.\n");
  }
  if (!run.has_connected) {
    const bool is_alive = run.ending == Ending::kStalled;
    return Refusal("The program never connected to the broker",
                   Formatted("It must take the address from $KAFKA_BOOTSTRAP_SERVERS, or from "
                             "{bootstrap} in its command. %s.\n",
                             is_alive ? "If it is only slow to start, raise --patience"
                                      : "It must stay in the foreground"));
  }
  if (!run.unread.empty()) {
    const auto& [topic, partition] = *run.unread.begin();
    return Refusal(Formatted("The program did not read all of %s/%d", topic, partition),
                   "Check the topic's name. The input is there before the program starts, so "
                   "auto.offset.reset must be earliest.\n");
  }
  if (run.ending == Ending::kVerifyFailed) return Refusal("--verify " + run.failure);
  return {};
}

Judge::Judge(const Setup& setup, CleanRuns clean) : setup_(setup), clean_(std::move(clean)) {
  const std::array runs = {&clean_.first, &clean_.second, &clean_.smallest_portions,
                           &clean_.all_at_once};
  for (const Outcome* run : runs) trimmed_.insert(run->trimmed.begin(), run->trimmed.end());
  for (Outcome* run : runs) {
    for (const std::string& topic : trimmed_) run->output.erase(topic);
  }
  excuses_.LearnFromShortPolls(clean_.smallest_portions.output, {clean_.all_at_once.output});
  FindSteadyRecords();
  // Nothing then shows which order the program must keep.
  interleaves_ = !HasOneInputPartition(setup) || clean_.first.reads_own_output;
  compares_order_ = !interleaves_ && std::ranges::none_of(runs, [&](const Outcome* run) {
    return OutOfOrder(*run).has_value();
  });
}

void Judge::FindSteadyRecords() {
  for (const std::string& topic : excuses_.topics()) {
    const harness::TopicOutput& wanted = clean().output.at(topic);
    if (wanted.options.compact) continue;
    for (const harness::Message& each : wanted.messages) steady_.insert(ContentOf(topic, each));
  }
  for (const Outcome* run : {&clean_.second, &clean_.smallest_portions, &clean_.all_at_once}) {
    const harness::Difference difference = Compare(clean().output, run->output);
    for (const auto* culprits : {&difference.extra, &difference.missing}) {
      for (const auto& [topic, record] : *culprits) steady_.erase(ContentOf(topic, record));
    }
  }
}

// A fault may keep a program running until it drains a topic. But records that it deletes unread,
// and only after a fault, are lost.
bool Judge::IsLeftOut(const std::string& topic, const Outcome& judged) const {
  return trimmed_.contains(topic) || judged.drained.contains(topic);
}

harness::Output Judge::SteadyRecordsOf(const harness::Output& output, const Outcome& judged) const {
  harness::Output kept;
  for (const auto& [topic, contents] : output) {
    if (IsLeftOut(topic, judged)) continue;
    for (const harness::Message& each : contents.messages) {
      if (steady_.contains(ContentOf(topic, each))) kept[topic].messages.push_back(each);
    }
  }
  return kept;
}

harness::Output Judge::Comparable(const harness::Output& output, const Outcome& judged) const {
  harness::Output kept = excuses_.Reduce(output);
  std::erase_if(kept, [&](const auto& entry) { return IsLeftOut(entry.first, judged); });
  return kept;
}

harness::Difference Judge::DifferenceOf(const Outcome& run) const {
  const harness::Output& wanted = clean().output;
  harness::Difference difference = Compare(Comparable(wanted, run), Comparable(run.output, run));
  if (!difference.empty() || steady_.empty()) return difference;
  difference = Compare(SteadyRecordsOf(wanted, run), SteadyRecordsOf(run.output, run));
  // Four runs may agree on a record by chance, which another interleaving changes.
  if (interleaves_) difference.missing.clear();
  return difference;
}

std::optional<harness::Culprit> Judge::OutOfOrder(const Outcome& run) const {
  return FirstOutOfOrder(Comparable(clean().output, run), Comparable(run.output, run));
}

// Of the topics that the program writes. A last value is a steady record too, as a rule.
std::map<std::string, std::size_t> Judge::ComparedByTopic() const {
  std::map<std::string, std::size_t> counts;
  const harness::Output& all = clean().output;
  for (const harness::Output& kept : {Comparable(all, clean()), SteadyRecordsOf(all, clean())}) {
    for (const auto& [topic, contents] : kept) {
      if (!clean().written.contains(topic)) continue;
      counts[topic] = std::max(counts[topic], contents.messages.size());
    }
  }
  return counts;
}

int Judge::compared_records() const {
  std::size_t sum = 0;
  for (const auto& [topic, count] : ComparedByTopic()) sum += count;
  return static_cast<int>(sum);
}

std::string Judge::Scope(const std::set<std::string>& drained) const {
  std::string text;
  for (const auto& [topic, count] : ComparedByTopic()) {
    const std::size_t all = clean().output.at(topic).messages.size();
    if (all == 0) continue;
    if (clean().output.at(topic).options.compact) {
      text +=
          Formatted("Compared in %s, which is compacted: each key's last value.\n", Quoted(topic));
      continue;
    }
    text += Formatted("Compared in %s: %s%s%s.\n", Quoted(topic),
                      count < all ? Formatted("%d of ", count) : "",
                      Counted(static_cast<std::int64_t>(all), "record"),
                      count < all ? "; the rest follow the portions of the input" : "");
  }
  for (const std::string& topic : trimmed_) {
    text += Formatted("Not compared: %s, which the program deletes from.\n", Quoted(topic));
  }
  for (const std::string& topic : drained) {
    if (trimmed_.contains(topic)) continue;
    text += Formatted("Not compared in some runs: %s, which the program deleted from.\n",
                      Quoted(topic));
  }
  if (!compares_order_) {
    text += "Not compared: the order, since partitions or portions interleave.\n";
  }
  return text;
}

Verdict Judge::VerdictOnAgreement() const {
  const auto refuse = [](const char* headline, const harness::Difference& difference,
                         const char* advice) {
    return Refusal(headline, harness::VerdictOnDifference(difference).evidence + advice);
  };
  // Timing may change the portions too, but what excuses leave of a topic must still say something.
  // Otherwise a clock or a random number in each record would excuse them all.
  harness::Difference difference = DifferenceOf(clean_.second);
  const harness::Output left = Comparable(clean().output, clean());
  for (const std::string& topic : excuses_.topics()) {
    if (!difference.empty() || !left.at(topic).messages.empty()) continue;
    const auto again = clean_.second.output.find(topic);
    difference =
        Compare({{topic, clean().output.at(topic)}},
                again == clean_.second.output.end() ? harness::Output() : harness::Output{*again});
  }
  if (!difference.empty()) {
    return refuse("The clean run does not repeat", difference,
                  "Look for randomness, the clock, state that outlives a run, or output that "
                  "depends on how inputs interleave; see --reset, "
                  "--ignore-topic and --ignore-header.\n");
  }
  for (const Outcome* run : {&clean_.smallest_portions, &clean_.all_at_once}) {
    if (difference = DifferenceOf(*run); difference.empty()) continue;
    return refuse("The clean run does not repeat when its input comes in other portions",
                  difference, "If a topic may rightly differ so, give --ignore-topic.\n");
  }
  if (compared_records() > 0 || !setup_.options.verify.empty()) return {};
  return Refusal("The clean run left nothing to compare",
                 "If the program writes to an outside store, give --verify. If it is only slow to "
                 "write, raise --patience.\n");
}

Verdict Judge::VerdictOn(const Outcome& run) const {
  const harness::Difference difference = DifferenceOf(run);
  Verdict verdict = difference.empty() ? Verdict() : harness::VerdictOnDifference(difference);
  if (verdict.finding == Finding::kDiffers && interleaves_) {
    verdict.evidence +=
        "If a topic rightly depends on how partitions interleave, as a join's may, give "
        "--ignore-topic.\n";
  }
  // However long the program went on, it could not take such a record back.
  const auto is_final = [&, excused = excuses_.topics()](const harness::Culprit& one) {
    return !run.output.at(one.topic).options.compact && !excused.contains(one.topic);
  };
  if (std::ranges::any_of(difference.extra, is_final)) return verdict;

  const auto stuck = [&](std::string headline) {
    return Verdict{Finding::kStuck, std::move(headline), verdict.evidence};
  };
  if (run.ending == Ending::kFailed) {
    return stuck(Formatted("The program %s each time it was restarted", run.failure));
  }
  if (run.ending == Ending::kRestless) return stuck("The program never became idle");
  const bool has_input_left = clean().has_committed_all && !run.has_committed_all;
  if (run.ending == Ending::kStalled && has_input_left) {
    verdict.evidence +=
        "It did not exit, so it was not restarted. It must exit if a part of it dies.\n";
    return stuck("The program stopped working");
  }
  if (!difference.empty()) return verdict;
  if (run.ending == Ending::kVerifyFailed) {
    return {Finding::kVerifyFailed, "--verify " + run.failure};
  }
  const std::optional<harness::Culprit> culprit = compares_order_ ? OutOfOrder(run) : std::nullopt;
  return culprit ? harness::VerdictOnOrder(*culprit) : Verdict();
}

}  // namespace oncelog::cli::check
