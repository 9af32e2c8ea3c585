#include "harness/explanation.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

std::string DescribeCall(const Event& event) {
  const char* where = event.transactional ? " in the transaction" : "";
  switch (event.call) {
    case Call::kAppend:
      return absl::StrFormat("append %d record%s to %s%s", event.records,
                             event.records == 1 ? "" : "s", Printed(event.target), where);
    case Call::kCommitOffsets:
      return absl::StrFormat("%s the offsets of %s%s", event.transactional ? "put" : "commit",
                             Quoted(event.target.topic), where);
    case Call::kBeginTransaction:
      return "begin a transaction";
    case Call::kPrepareTransaction:
      return "prepare the transaction";
    case Call::kCommitTransaction:
      return "commit the transaction";
    case Call::kAbortTransaction:
      return "abort the transaction";
    case Call::kPoll:
      break;
  }
  return "poll";
}

std::string DescribeEvent(const Event& event) {
  switch (event.kind) {
    case Event::Kind::kDiskFault:
      return "in the disk";
    case Event::Kind::kStall:
      if (event.fault == Fault::kSlowStart) {
        return "-- the app stalls just before InitTransactions(); an older instance is at work";
      }
      return "-- the app stalls and loses its partitions; a second instance starts";
    case Event::Kind::kResume:
      return "-- InitTransactions() returns, and the stalled app goes on";
    case Event::Kind::kStart:
      return "-- the log is reopened and the app restarts";
    case Event::Kind::kExit:
      if (event.result.ok()) return "-- the app finishes";
      if (ErrorOf(event.result) == Error::kClosed) return "-- the app is dead";
      return absl::StrFormat("-- the app ends: %s", Quoted(MessageOf(event.result)));
    case Event::Kind::kCall:
      break;
  }
  return DescribeCall(event) + (event.result.ok() ? "" : ": " + Printed(ErrorOf(event.result)));
}

std::string LineOf(const Event& event) {
  std::string line =
      absl::StrFormat("  %5s  %s%s", event.number > 0 ? std::to_string(event.number) : "",
                      event.second_instance ? "| " : "", DescribeEvent(event));
  if (event.fault && event.kind != Event::Kind::kStall) {
    const FaultName& named = NameOf(*event.fault);
    absl::StrAppendFormat(&line, "   <== %s: %s", named.name, named.story);
  }
  return line + '\n';
}

std::vector<bool> WorthShowing(const std::vector<Event>& events) {
  constexpr std::ptrdiff_t kAround = 5;
  std::vector<bool> shown(events.size());
  const auto show = [&](std::ptrdiff_t first, std::ptrdiff_t last) {
    first = std::max<std::ptrdiff_t>(first, 0);
    for (auto i = first; i <= last && i < std::ssize(events); ++i) shown[i] = true;
  };
  int restarts_since_fault = 0;
  for (std::ptrdiff_t i = 0; i < std::ssize(events); ++i) {
    if (events[i].fault) {
      restarts_since_fault = 0;
      show(i - kAround, i + kAround);
    }
    if (events[i].kind == Event::Kind::kResume) show(i - 1, i + kAround);
    if (events[i].kind == Event::Kind::kStart && ++restarts_since_fault == 1) {
      show(i - 1, i + kAround);
    }
  }
  const bool finished =
      !events.empty() && events.back().kind == Event::Kind::kExit && events.back().result.ok();
  show(std::ssize(events) - (finished ? 1 : kAround), std::ssize(events));
  return shown;
}

}  // namespace

std::string Timeline(const std::vector<Event>& events) {
  const std::vector<bool> shown = WorthShowing(events);
  std::string text;
  std::size_t hidden = 0;
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (!shown[i]) {
      ++hidden;
      continue;
    }
    if (hidden == 1) text += LineOf(events[i - 1]);
    if (hidden > 1) absl::StrAppendFormat(&text, "         ... %d more\n", hidden);
    hidden = 0;
    text += LineOf(events[i]);
  }
  return text;
}

std::string ListCulprits(const char* heading, const std::vector<Culprit>& culprits) {
  constexpr std::size_t kListed = 5;
  if (culprits.empty()) return "";
  std::string text = absl::StrFormat("%s (%d):\n", heading, culprits.size());
  for (std::size_t i = 0; i < std::min(culprits.size(), kListed); ++i) {
    const auto& [topic, message] = culprits[i];
    absl::StrAppendFormat(&text, "  %s/%d offset %d %s\n", topic, message.partition.value_or(0),
                          message.offset, Printed(message));
  }
  return culprits.size() > kListed ? text + "  ...\n" : text;
}

}  // namespace oncelog::harness
