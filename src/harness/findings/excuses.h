// Which differences in an app's output follow only from the portions in which it got its input.
// No I/O.
#ifndef ONCELOG_HARNESS_FINDINGS_EXCUSES_H_
#define ONCELOG_HARNESS_FINDINGS_EXCUSES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/findings/comparison.h"
#include "oncelog/export.h"

namespace oncelog::harness {

// An app may rightly write a marker for each poll, a running total for each key of a poll, or the
// number of its batch. *Probes* show where it does: runs with other polls and no other fault.
// Nothing excuses a probe that only repeats the clean run's other records, or only loses some.
class ONCELOG_API Excuses {
 public:
  explicit Excuses(const Output& clean) : clean_(&clean) {}

  // `finest` had one record in each poll, and each of `shifted` one short poll.
  void LearnFromShortPolls(const Output& finest, const std::vector<Output>& shifted);
  // An empty poll changes no other poll, so all that it excuses is one more batch.
  void LearnFromEmptyPoll(const Output& probe);

  // `output` without markers, and of a topic that follows the polls with only the last values that
  // no probe changed.
  Output Reduce(Output output) const;

  bool empty() const { return markers_.empty() && steady_keys_.empty(); }
  // Those that Reduce() leaves only last values of.
  std::set<std::string> topics() const;

 private:
  using Keys = std::set<std::string>;

  void Excuse(const std::string& topic, const Output& probe);

  const Output* clean_;
  std::map<std::string, std::vector<Message>> markers_;  // By topic.
  std::map<std::string, Keys> steady_keys_;              // Of each topic that follows the polls.
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_EXCUSES_H_
