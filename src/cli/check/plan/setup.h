// What a user asks of a check, and what one of its runs is to do.

#ifndef ONCELOG_CLI_CHECK_PLAN_SETUP_H_
#define ONCELOG_CLI_CHECK_PLAN_SETUP_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/check/plan/faults.h"
#include "oncelog/harness.h"

namespace oncelog::cli::check {

// What a command's words may have in them, and the variables whose values take their place.
inline constexpr std::array<std::pair<const char*, const char*>, 3> kPlaceholders = {
    {{"{bootstrap}", "KAFKA_BOOTSTRAP_SERVERS"},
     {"{run}", "ONCELOG_RUN_DIR"},
     {"{state}", "ONCELOG_STATE_DIR"}}};

// The flags of the same names.
struct Options {
  std::vector<std::string> command = {};
  Duration budget = std::chrono::seconds(60);
  Duration patience = std::chrono::seconds(6);
  std::optional<int> jobs = {};
  std::optional<Injection> replay = {};
  std::vector<Fault> skip = {};
  std::vector<std::string> ignore_topics = {};
  std::vector<std::string> ignore_headers = {};
  std::string reset = {};
  std::string verify = {};
};

struct Setup {
  Options options = {};
  std::map<std::string, TopicOptions> topics = {};  // The inputs are among them.
  // By topic, in the order of the files. Each has its partition and time, so all runs get the same.
  std::map<std::string, std::vector<harness::Message>> input = {};
};

// How much of the input a program gets at a time.
enum class Portions : std::uint8_t { kUsual, kSmallest, kAllAtOnce };

struct Plan {
  std::optional<Injection> injection = {};
  Portions portions = Portions::kUsual;
  // Inputs that the program commits no offsets for, unlike the others. It looks things up in them,
  // so it gets them whole.
  std::set<std::string> tables = {};
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_PLAN_SETUP_H_
