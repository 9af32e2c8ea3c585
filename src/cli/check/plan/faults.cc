#include "cli/check/plan/faults.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace oncelog::cli::check {
namespace {

constexpr const char* kAdviceOnKills =
    "Commit the output, the input's offsets and any state in one transaction, and restore the "
    "state at each start.\n";
constexpr const char* kAdviceOnAborts =
    "After an abort, seek back to the committed offsets, and drop the state that was built "
    "since.\n";
constexpr const char* kAdviceOnLosses =
    "Turn idempotence on, and repeat a commit that timed out: it may have taken effect.\n";
constexpr const char* kAdviceOnFences =
    "A fenced producer's open transaction is aborted. Start again from the committed offsets.\n";

constexpr auto kFaults = std::to_array<FaultName>({
    {Fault::kKillAfter, "kill-after", 0, "it takes effect, then the program is killed",
     kAdviceOnKills},
    {Fault::kKill, "kill", 0, "the program is killed", kAdviceOnKills},
    {Fault::kAbort, "abort", 0, "it gets an error that calls for an abort", kAdviceOnAborts},
    {Fault::kLoseReply, "lose-reply", 1, "it takes effect, but the answer is lost",
     kAdviceOnLosses},
    {Fault::kZombie, "zombie", 2, "this instance stalls, and loses its partitions",
     "Commit offsets with the consumer's group metadata, and reload state when partitions are "
     "assigned. If the program never runs twice at once, give --skip zombie.\n"},
    {Fault::kRebalance, "rebalance", 2, "a rebalance has just taken the partitions",
     "When partitions are taken away, abort, and drop what was read from them.\n"},
    {Fault::kTimeout, "timeout", 2, "the transaction has just timed out", kAdviceOnFences},
    {Fault::kFence, "fence", 3, "another instance has just taken the transactional id",
     kAdviceOnFences},
    {Fault::kLoseRequest, "lose-request", 3, "the request is lost", kAdviceOnLosses},
});

// Bugs live where output and offsets are stored.
int RarityOf(const std::string& api) {
  if (api == "EndTxn" || api == "OffsetCommit" || api == "Produce") return 0;
  if (api == "TxnOffsetCommit") return 1;
  return api == "Fetch" || api.starts_with("Add") ? 3 : 6;
}

// The second of its kind has state behind it and input ahead. Then come the first and the last.
int RarityOf(int count, int of) {
  if (count == 2 || of == 1) return 0;
  return count == 1 ? 2 : count == of ? 4 : 2 * count;
}

}  // namespace

const FaultName& NameOf(Fault fault) {
  return *std::ranges::find(kFaults, fault, &FaultName::fault);
}

bool Suits(Fault fault, const Chance& chance) {
  switch (fault) {
    case Fault::kAbort:
      return chance.can_be_rejected;
    case Fault::kTimeout:
      return chance.transaction_open;
    case Fault::kFence:
      return chance.is_transactional && chance.point.api != "InitProducerId";
    case Fault::kRebalance:
      return chance.group_joined;
    default:
      return true;
  }
}

std::vector<Injection> Agenda(const std::vector<Chance>& chances, const std::vector<Fault>& skip) {
  std::map<std::pair<std::string, std::string>, int> totals;
  for (const Chance& each : chances) totals[{each.point.api, each.point.topic}] = each.point.count;
  std::multimap<int, Injection> by_rarity;
  for (const FaultName& named : kFaults) {
    if (std::ranges::count(skip, named.fault) > 0) continue;
    for (const Chance& chance : chances) {
      const auto& [api, topic, count] = chance.point;
      const int rarity = named.rarity + RarityOf(api) + RarityOf(count, totals[{api, topic}]);
      if (Suits(named.fault, chance)) by_rarity.insert({rarity, {named.fault, chance.point}});
    }
  }
  std::vector<Injection> agenda;
  agenda.reserve(by_rarity.size());
  for (const auto& [rarity, injection] : by_rarity) agenda.push_back(injection);
  return agenda;
}

std::string Spell(const Point& point) {
  return Formatted("%s%s%s:%d", point.api, point.topic.empty() ? "" : ":", point.topic,
                   point.count);
}

std::string Spell(const Injection& injection) {
  return Formatted("%s@%s", NameOf(injection.fault).name, Spell(injection.point));
}

absl::StatusOr<Fault> ParseFault(const std::string& text) {
  std::string names;
  for (const FaultName& named : kFaults) {
    if (absl::EqualsIgnoreCase(text, named.name)) return named.fault;
    names += Formatted(" %s", named.name);
  }
  return Fail(Error::kInvalidArgument, "%s is no fault; choose from%s", Quoted(text), names);
}

absl::StatusOr<Injection> ParseInjection(std::string_view text) {
  const std::pair<std::string, std::string> halves =
      absl::StrSplit(std::string(text), absl::MaxSplits('@', 1));
  const std::vector<std::string> parts = absl::StrSplit(halves.second, ':');
  Point point = {parts.front(), parts.size() == 3 ? parts[1] : ""};
  if (parts.size() < 2 || parts.size() > 3 || !absl::SimpleAtoi(parts.back(), &point.count) ||
      point.count < 1) {
    return Fail(Error::kInvalidArgument, "%s is not FAULT@REQUEST; give one such as kill@EndTxn:2",
                Quoted(text));
  }
  ASSIGN_OR_RETURN(const Fault fault, ParseFault(halves.first));
  return Injection{fault, std::move(point)};
}

}  // namespace oncelog::cli::check
