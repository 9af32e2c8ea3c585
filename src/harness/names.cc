#include "harness/names.h"

#include <algorithm>
#include <ostream>

#include "base/print.h"

namespace oncelog::harness {

const FaultName& NameOf(Fault fault) {
  static constexpr FaultName kUnknown = {{}, "no such fault", ""};
  const auto* found = std::ranges::find(kFaultNames, fault, &FaultName::fault);
  return found != kFaultNames.end() ? *found : kUnknown;
}

Call CallOf(const engine::Request& request) {
  using Kind = engine::Request::Kind;
  switch (request.kind) {
    case Kind::kAppend:
      return Call::kAppend;
    case Kind::kBegin:
      return Call::kBeginTransaction;
    case Kind::kPrepare:
      return Call::kPrepareTransaction;
    case Kind::kCommit:
      return Call::kCommitTransaction;
    case Kind::kAbort:
      return Call::kAbortTransaction;
    case Kind::kCommitOffsets:
      return Call::kCommitOffsets;
    case Kind::kInit:  // No Call: see Machine::Director.
    case Kind::kPoll:
      break;
  }
  return Call::kPoll;
}

std::ostream& operator<<(std::ostream& out, Call call) {
  return PrintEnum(out, call,
                   {"kAppend", "kCommitTransaction", "kAbortTransaction", "kCommitOffsets", "kPoll",
                    "kBeginTransaction", "kPrepareTransaction"});
}

std::ostream& operator<<(std::ostream& out, Fault fault) { return out << NameOf(fault).name; }

std::ostream& operator<<(std::ostream& out, DiskCall call) {
  return PrintEnum(out, call, {"kRead", "kWrite", "kSync"});
}

std::ostream& operator<<(std::ostream& out, Finding finding) {
  return PrintEnum(
      out, finding,
      {"kNone", "kDuplicate", "kLost", "kDiffers", "kVerifyFailed", "kStuck", "kBadScenario"});
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  return out << report.finding << " after " << report.runs << " runs. " << report.explanation;
}

}  // namespace oncelog::harness
