// The faults of a check, the requests that they can strike, and how a user spells the two. No I/O.

#ifndef ONCELOG_CLI_CHECK_PLAN_FAULTS_H_
#define ONCELOG_CLI_CHECK_PLAN_FAULTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace oncelog::cli::check {

enum class Fault : std::uint8_t {
  kKillAfter,
  kKill,
  kAbort,
  kLoseReply,
  kZombie,
  kRebalance,
  kTimeout,
  kFence,
  kLoseRequest,
};

struct FaultName {
  Fault fault;
  const char* name;
  int rarity;          // Of the bugs that it finds. A check starts with the lowest.
  const char* story;   // For a timeline.
  const char* advice;  // The usual cause of a finding.
};
const FaultName& NameOf(Fault fault);

// Clients' threads send in no fixed order, so each API is counted by itself, and Produce for each
// topic.
struct Point {
  std::string api = {};
  std::string topic = {};
  int count = 0;  // From 1.
  bool operator==(const Point&) const = default;
};

struct Injection {
  Fault fault = Fault::kKill;
  Point point = {};
};

// A request of a clean run, with what decides which faults would mean anything there.
struct Chance {
  Point point = {};
  bool is_transactional = false;  // It names a transactional id.
  bool can_be_rejected = false;
  bool transaction_open = false;
  bool group_joined = false;
};

// Whether the fault would change anything there.
bool Suits(Fault fault, const Chance& chance);

// Every fault at every chance that it suits, the likeliest to find a bug first.
std::vector<Injection> Agenda(const std::vector<Chance>& chances, const std::vector<Fault>& skip);

// As "EndTxn:2" and "lose-reply@Produce:orders:1". The parsers give kInvalidArgument.
std::string Spell(const Point& point);
std::string Spell(const Injection& injection);
absl::StatusOr<Fault> ParseFault(const std::string& text);
absl::StatusOr<Injection> ParseInjection(std::string_view text);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_PLAN_FAULTS_H_
