// What a run leaves to be judged.

#ifndef ONCELOG_CLI_CHECK_RUN_OUTCOME_H_
#define ONCELOG_CLI_CHECK_RUN_OUTCOME_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cli/check/plan/faults.h"
#include "harness/findings/comparison.h"
#include "harness/findings/timeline.h"

namespace oncelog::cli::check {

struct Outcome {
  enum class Ending : std::uint8_t {
    kFinished,  // The program is idle, or has exited with 0.
    kStalled,   // It has long been silent, with work left.
    kRestless,  // It was still busy at the deadline.
    kFailed,    // It exited with an error: before any fault, or again and again after one.
    kResetFailed,
    kVerifyFailed,
    kNoSecondCopy,  // One could not run beside the zombie, so that fault was not tried.
    kCancelled,
  };
  Ending ending = Ending::kFinished;
  std::string failure = {};  // As "exited with 1", for the three endings that have failed.
  std::string printed = {};  // By whatever has failed, or else by the program.

  bool has_struck = false;
  harness::Timeline timeline = {};
  std::vector<Chance> chances = {};
  harness::Output output = {};

  bool has_connected = false;
  Offsets committed = {};
  bool has_committed_all = false;
  bool reads_own_output = false;
  std::set<TopicPartition> unread = {};  // Of the input.
  std::set<std::string> missed = {};     // Topics that it asked for, and that never came to be.
  std::set<std::string> written = {};
  std::set<std::string> trimmed = {};  // Records were deleted from these.
  // Those of them that the program reads. Kafka Streams does so with its own topics, on a timer.
  std::set<std::string> drained = {};

  Duration time = {};
  Duration processor_time = {};
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_OUTCOME_H_
