// The tool's commands, and the parsed command line that they receive. docs/tool.md is their
// contract.
#ifndef ONCELOG_CLI_COMMANDS_COMMANDS_H_
#define ONCELOG_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/io/console.h"
#include "oncelog/backend.h"
#include "oncelog/types.h"

namespace oncelog::cli {

// A place in each partition, as an offset or as a time.
struct Place {
  static constexpr Offset kStart = -1;
  static constexpr Offset kEnd = -2;  // The last stable offset, so that no commit is skipped.
  std::optional<Offset> offset = {};
  std::optional<Timestamp> time = {};
};

// The arguments of Mirror::Realign().
struct Realignment {
  std::string topic = {};
  std::vector<Offset> offsets = {};
};

// Each command reads the fields whose flags it offers.
struct Arguments {
  std::string directory;
  std::string destination;
  std::string topic;
  std::string group;
  std::string name;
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
  Place place;
  std::optional<std::int64_t> count;
  Isolation isolation = Isolation::kReadCommitted;

  // A topic's options. The outer optional tells whether the flag was given.
  std::optional<int> partitions;
  bool compact = false;
  std::optional<std::optional<Duration>> retention;
  std::optional<std::optional<std::int64_t>> retention_bytes;
  std::optional<Duration> tombstone_retention;
  std::optional<Compression> compression;

  // transactions commit, transactions abort
  std::int64_t transaction = 0;

  // mirror, whose FROM is `directory`
  std::string config;
  std::vector<std::string> topics;
  bool delete_after_copy = false;
  bool skip_gaps = false;
  std::vector<Realignment> realignments;
  std::string set_aside;
};

// `options`, changed as the flags say.
inline TopicOptions WithFlags(TopicOptions options, const Arguments& arguments) {
  options.partitions = arguments.partitions.value_or(options.partitions);
  options.compact |= arguments.compact;
  options.retention = arguments.retention.value_or(options.retention);
  options.retention_bytes = arguments.retention_bytes.value_or(options.retention_bytes);
  options.compression = arguments.compression.value_or(options.compression);
  options.tombstone_retention = arguments.tombstone_retention.value_or(options.tombstone_retention);
  return options;
}

// Results go to `out`, and the error's kind becomes the exit code.
using Command = absl::Status(const Arguments& arguments, Output& out);

Command Produce, Consume;
Command ListTopics, CreateTopic, AlterTopic, DeleteTopic;
Command ListGroups, ResetGroup, DeleteGroup;
Command ListTransactions, CommitTransaction, AbortTransaction;
Command ShowStats, Backup, Clean;
Command Dump, Verify, Salvage;
Command RunMirror;

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_COMMANDS_H_
