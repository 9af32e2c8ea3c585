// `oncelog check`: searches for a fault under which a Kafka program commits something else.
#include <atomic>
#include <csignal>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "cli/check/input.h"
#include "cli/check/search.h"
#include "cli/commands/commands.h"
#include "cli/io/table.h"

namespace oncelog::cli {
namespace {

using harness::Finding;

constexpr const char* kFindingPayload = "oncelog/finding";

std::atomic<int> interruption = 0;  // NOLINT(*-non-const-global-*): a signal handler sets it.

absl::StatusOr<check::Setup> SetUp(const Arguments& arguments) {
  if (arguments.check.command.empty()) {
    return Fail(Error::kInvalidArgument,
                "a command is required after --; see `oncelog check --help`");
  }
  check::Setup setup = {arguments.check};
  ASSIGN_OR_RETURN(setup.topics, ByName(arguments.new_topics));
  const std::map<std::string, TopicOptions> given = setup.topics;
  const LineFormat format = {.json = arguments.json_input,
                             .key_separator = arguments.key_separator};
  for (const auto& [topic, file] : arguments.inputs) {
    RETURN_IF_ERROR(check::AddInput(topic, file, format, !given.contains(topic), setup));
  }
  return setup;
}

// A signal ends the tool as it would have, but only once the runs are cleared away.
absl::StatusOr<check::Result> SearchUntilSignalled(const check::Setup& setup) {
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, no exit code can be had.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    const auto note = [](int received) { interruption = received; };
    if (std::signal(signal, SIG_IGN) != SIG_IGN) std::signal(signal, note);
  }
  absl::StatusOr<check::Result> result = check::Search(setup, [] { return interruption != 0; });
  if (interruption != 0) {
    std::signal(interruption, SIG_DFL);
    std::raise(interruption);
  }
  return result;
}

const char* JsonName(Finding finding) {
  switch (finding) {
    case Finding::kDuplicate:
      return "duplicate";
    case Finding::kLost:
      return "lost";
    case Finding::kDiffers:
      return "differs";
    case Finding::kVerifyFailed:
      return "verify_failed";
    case Finding::kStuck:
      return "stuck";
    case Finding::kBadScenario:
      return "bad_clean_run";
    case Finding::kNone:
      break;
  }
  return "none";
}

Row RowOf(const check::Result& result) {
  std::vector<Row> not_reached;
  not_reached.reserve(result.not_reached.size());
  for (const check::Injection& each : result.not_reached) {
    not_reached.push_back({Text("replay", Spell(each))});
  }
  return {Text("finding", JsonName(result.finding)),
          TextUnlessEmpty("replay", result.replay ? Spell(*result.replay) : ""),
          Number("runs", result.runs),
          Number("points", result.points),
          Number("tried", result.tried),
          Nested("not_reached", not_reached),
          Text("explanation", result.explanation)};
}

}  // namespace

bool IsFinding(const absl::Status& status) {
  return status.GetPayload(kFindingPayload).has_value();
}

absl::Status RunCheck(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const check::Setup setup, SetUp(arguments));
  ASSIGN_OR_RETURN(const check::Result result, SearchUntilSignalled(setup));
  if (arguments.json) out.Write(JsonLine(RowOf(result)));
  if (result.finding == Finding::kBadScenario) {
    const std::vector<std::string> lines =
        absl::StrSplit(result.explanation, '\n', absl::SkipEmpty());
    for (const std::string& line : lines) PrintMessage(absl::StrReplaceAll(line, {{"\t", "    "}}));
    return Fail(Error::kInvalidArgument, "a check needs a clean run that works and repeats");
  }
  if (!arguments.json) out.Write(result.explanation);
  if (result.finding == Finding::kNone) return absl::OkStatus();
  absl::Status found =
      Fail(Error::kInvalidState, "found a fault that the program does not survive: %s",
           Spell(*result.replay));
  found.SetPayload(kFindingPayload, absl::Cord());
  return found;
}

}  // namespace oncelog::cli
