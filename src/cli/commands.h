// The tool's commands, and what each is told. docs/tool.md is their contract.
#ifndef ONCELOG_CLI_COMMANDS_H_
#define ONCELOG_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/console.h"
#include "cli/logs.h"
#include "oncelog/types.h"

namespace oncelog::cli {

// The parsed command line. Each command reads the fields whose flags it offers.
struct Arguments {
  std::string directory;
  std::string destination;
  std::string topic;
  std::string group;
  std::string name;
  std::string file;
  bool json = false;
  bool raw = false;
  bool prometheus = false;
  bool follow = false;
  std::optional<std::string> key_separator;
  std::optional<int> partition;

  // produce
  bool repartition = false;
  bool whole_lines = false;

  // consume, groups reset
  Place place;
  std::optional<std::int64_t> count;
  std::optional<Isolation> isolation;

  // A topic's options. The outer optional tells whether the flag was given.
  std::optional<int> partitions;
  bool compact = false;
  std::optional<std::optional<Duration>> retention;
  std::optional<std::optional<std::int64_t>> retention_bytes;
  std::optional<Duration> tombstone_retention;
  std::optional<Compression> compression;

  // transactions commit, transactions abort
  std::optional<std::int64_t> transaction;

  // mirror
  std::vector<std::string> topics;
  bool delete_after_copy = false;
  bool skip_gaps = false;
};

using Command = absl::Status(const Arguments& arguments, Output& out);

Command Produce, Consume;
Command ListTopics, CreateTopic, AlterTopic, DeleteTopic;
Command ListGroups, ResetGroup, DeleteGroup;
Command ListTransactions, CommitTransaction, AbortTransaction;
Command ShowStats, Backup, Clean;
Command Dump, Verify, Salvage;
Command RunMirror;

// `options`, changed as the flags say.
TopicOptions WithFlags(TopicOptions options, const Arguments& arguments);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_H_
