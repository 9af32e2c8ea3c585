// The tool's commands, and the parsed command line that they receive. docs/tool.md is their
// contract.
#ifndef ONCELOG_CLI_COMMANDS_COMMANDS_H_
#define ONCELOG_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "admin/requests.h"
#include "cli/check/plan/setup.h"
#include "cli/io/console.h"
#include "oncelog/backend.h"
#include "oncelog/types.h"

namespace oncelog::cli {

// The arguments of Mirror::Realign().
struct Realignment {
  std::string topic = {};
  std::vector<Offset> offsets = {};
};

// A topic that the test broker starts with.
struct NewTopic {
  std::string name = {};
  TopicOptions options = {};
};

// Errors: kInvalidArgument if a topic is given twice, in different ways.
absl::StatusOr<std::map<std::string, TopicOptions>> ByName(const std::vector<NewTopic>& topics);

struct InputFile {
  std::string topic = {};
  std::string path = {};
};

// Each command reads the fields whose flags it offers.
struct Arguments {
  std::string directory;
  std::string destination;
  std::string topic;
  std::string group;
  std::string name;  // Or the start of one.
  bool json = false;
  bool raw = false;
  bool prometheus = false;
  bool follow = false;
  std::optional<std::string> key_separator;
  std::optional<int> partition;

  // produce
  std::string file;
  bool repartition = false;
  bool whole_lines = false;

  // consume, groups reset
  admin::Place place;
  std::optional<std::int64_t> count;
  Isolation isolation = Isolation::kReadCommitted;

  // produce, topics create, topics alter
  admin::TopicChanges changes;

  // transactions commit, transactions abort
  std::int64_t transaction = 0;
  bool if_open = false;

  // mirror, whose FROM is `directory`
  std::string config;
  std::vector<std::string> topics;
  bool delete_after_copy = false;
  bool skip_gaps = false;
  std::vector<Realignment> realignments;
  std::string set_aside;

  // broker, check
  int port = 0;
  std::vector<NewTopic> new_topics;

  // check
  std::vector<InputFile> inputs;
  bool json_input = false;
  check::Options check;
};

// Results go to `out`, and the error's kind becomes the exit code.
using Command = absl::Status(const Arguments& arguments, Output& out);

Command Produce, Consume;
Command ListTopics, CreateTopic, AlterTopic, DeleteTopic;
Command ListGroups, ResetGroup, DeleteGroup;
Command ListTransactions, CommitTransaction, AbortTransaction;
Command ListProducers, ListBookmarks;
Command ShowStats, Backup, Clean;
Command Dump, Verify, Salvage;
Command RunMirror;
Command RunBroker, RunCheck;

// Whether the error says that `check` has found a bug.
bool IsFinding(const absl::Status& status);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_COMMANDS_H_
