// Tells what is wrong with a run, given the clean ones. No I/O.

#ifndef ONCELOG_CLI_CHECK_JUDGE_H_
#define ONCELOG_CLI_CHECK_JUDGE_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "cli/check/plan/setup.h"
#include "cli/check/run/outcome.h"
#include "harness/findings/excuses.h"
#include "harness/findings/verdict.h"

namespace oncelog::cli::check {

// What is wrong with a run without a fault, taken by itself. It is kBadScenario, or nothing.
harness::Verdict VerdictOnCleanRun(const Outcome& run);

// A fault changes the portions in which a program gets its input, and its output may rightly follow
// those. Two clean runs with other portions show where it does.
struct CleanRuns {
  Outcome first;
  Outcome second;
  Outcome smallest_portions;
  Outcome all_at_once;
};

// Once it is made, any thread may use it.
class Judge {
 public:
  // Each of the runs must have passed VerdictOnCleanRun().
  Judge(const Setup& setup, CleanRuns clean);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  // kBadScenario if the clean runs disagree, or leave nothing to compare.
  harness::Verdict VerdictOnAgreement() const;

  // For a run in which the fault has struck.
  harness::Verdict VerdictOn(const Outcome& run) const;
  bool LacksRecords(const Outcome& run) const { return !DifferenceOf(run).missing.empty(); }

  const Outcome& clean() const { return clean_.first; }
  // In the topics that the program writes, as far as they are compared.
  int compared_records() const;
  // What is compared and what is not, in lines for a person. `drained` is that of all later runs.
  std::string Scope(const std::set<std::string>& drained) const;

 private:
  using Content =
      std::tuple<std::string, decltype(harness::Message::key), decltype(harness::Message::value),
                 decltype(harness::Message::headers)>;
  static Content ContentOf(const std::string& topic, const harness::Message& record) {
    return {topic, record.key, record.value, record.headers};
  }

  void FindSteadyRecords();
  // Both give what is left of `output` to compare, when `judged` is held against the first run.
  harness::Output Comparable(const harness::Output& output, const Outcome& judged) const;
  harness::Output SteadyRecordsOf(const harness::Output& output, const Outcome& judged) const;
  bool IsLeftOut(const std::string& topic, const Outcome& judged) const;
  harness::Difference DifferenceOf(const Outcome& run) const;
  std::optional<harness::Culprit> OutOfOrder(const Outcome& run) const;
  std::map<std::string, std::size_t> ComparedByTopic() const;

  const Setup& setup_;
  CleanRuns clean_;
  std::set<std::string> trimmed_;  // In a clean run.
  harness::Excuses excuses_{clean_.first.output};
  // Of the excused topics, the records that every clean run has equally often. So a summary of each
  // batch does not excuse the records beside it.
  std::set<Content> steady_;
  bool interleaves_ = false;  // The program reads more than one partition.
  bool compares_order_ = false;
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_JUDGE_H_
