// What the harness calls things.
#ifndef ONCELOG_HARNESS_NAMES_H_
#define ONCELOG_HARNESS_NAMES_H_

#include <array>
#include <optional>
#include <sstream>
#include <string>

#include "engine/environment.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

struct FaultName {
  Fault fault;
  const char* name;
  const char* story;        // For a timeline.
  const char* advice = "";  // If a finding under this fault has one usual cause.
  std::optional<Fault> skipped_with = {};
};

inline constexpr const char* kAdviceOnStalls =
    "What an instance has read may be stale by the time it acts, so each store must fence it. If "
    "the app never runs twice at once, skip kZombie.\n";

// In the order in which a check tries them: the plainest first, as it stops at the first finding.
inline constexpr auto kFaultNames = std::to_array<FaultName>({
    {Fault::kKill, "kKill", "the process is killed"},
    {Fault::kKillAfter, "kKillAfter", "it takes effect, then the process is killed"},
    {Fault::kPowerCut, "kPowerCut", "the power fails"},
    {Fault::kTimeOut, "kTimeOut", "the transaction has just timed out"},
    {Fault::kLoseAck, "kLoseAck", "it takes effect, but the answer is lost"},
    {Fault::kLoseRequest, "kLoseRequest", "the request is lost"},
    {Fault::kFence, "kFence", "another instance has just taken the transactional id"},
    {Fault::kDiskFull, "kDiskFull", "the disk is full"},
    {Fault::kRebalance, "kRebalance", "a rebalance has just taken the partitions"},
    {Fault::kZombie, "kZombie", "this instance has just woken up"},
    {Fault::kSlowStart, "kSlowStart", "it takes effect, then InitTransactions() does",
     "Read state, offsets and bookmarks only after InitTransactions().\n"},
    {Fault::kAbortedInput, "kAbortedInput", "copies of the input have just been added and aborted",
     "Read with kReadCommitted, and allow for gaps in offsets. If no transaction ever writes to "
     "the input, skip this fault.\n"},
    {Fault::kKillAtCrashPoint, "kKillAtCrashPoint", "the process is killed", "", Fault::kKill},
    {Fault::kKillApp, "kKillApp", "the app is killed, and the log lives on", "", Fault::kKill},
    {Fault::kStall, "kStall", "it stalls, and loses its partitions", kAdviceOnStalls,
     Fault::kZombie},
    {Fault::kStallAtCrashPoint, "kStallAtCrashPoint", "it stalls, and loses its partitions",
     kAdviceOnStalls, Fault::kZombie},
    {Fault::kShortPoll, "kShortPoll", "more records wait",
     "Nothing may depend on where a poll's records begin and end, not even after a restart.\n"},
    {Fault::kEmptyPoll, "kEmptyPoll", "records wait",
     "An empty poll is not the end of a partition. Ask AtEnd(). If a topic rightly depends on when "
     "records come, put it in ignore_topics.\n"},
    {Fault::kPowerCutInDisk, "kPowerCutInDisk", "the power fails inside a disk operation"},
    {Fault::kDiskError, "kDiskError", "a disk operation fails"},
});

const FaultName& NameOf(Fault fault);
Call CallOf(const engine::Request& request);

template <typename T>
std::string Printed(const T& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_NAMES_H_
