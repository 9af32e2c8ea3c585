// What a run keeps of one life of the app. No I/O.
#ifndef ONCELOG_HARNESS_CHECK_INSTANCE_H_
#define ONCELOG_HARNESS_CHECK_INSTANCE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "absl/status/status.h"
#include "engine/interceptor.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

// The records that faults have kept from an instance's consumers.
class Withheld {
 public:
  // Before a poll, which `fault` may strike. An app that gives up only after a few empty polls is
  // as wrong as one that gives up after the first, so they come in a row.
  void BeforePoll(engine::Request::Poll& poll, std::optional<Fault> fault) {
    constexpr int kEmptyPollsInARow = 10;
    if (fault == Fault::kShortPoll) empty_polls_to_come_[poll.consumer] = 0;
    if (fault == Fault::kEmptyPoll) empty_polls_to_come_[poll.consumer] = kEmptyPollsInARow;
    const auto found = empty_polls_to_come_.find(poll.consumer);
    if (found == empty_polls_to_come_.end() || found->second == 0) return;
    --found->second;
    poll.most_records = 0;
  }

  void AfterPoll(const engine::Request::Poll& poll, const Records& records) {
    if (records.empty() && poll.most_records > 0) empty_polls_to_come_.erase(poll.consumer);
  }

  // Whether some consumer has not been seen to read them since.
  bool any() const { return !empty_polls_to_come_.empty(); }

 private:
  std::map<std::uint64_t, int> empty_polls_to_come_;  // By consumer.
};

struct Instance {
  int number = 0;
  bool is_second = false;  // It runs beside one that is stalled.
  absl::Status status = {};
  Duration stalled_elapsed = {};  // The time that the stalled one has seen pass.
  bool is_killed = false;         // Apart from the log.
  bool owes_deliveries = false;
  bool has_initialised = false;
  bool heard_of_disk_failure = false;
  std::set<TransactionId> transactions = {};
  Withheld withheld = {};

  int steps = 0;             // Calls that a Call names, and waits.
  int calls_since_step = 0;  // Of any kind.
  int calls_while_dead = 0;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_INSTANCE_H_
