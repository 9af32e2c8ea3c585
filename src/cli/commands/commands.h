// The tool's commands. docs/tool.md is their contract.
#ifndef ONCELOG_CLI_COMMANDS_COMMANDS_H_
#define ONCELOG_CLI_COMMANDS_COMMANDS_H_

#include "absl/status/status.h"
#include "cli/commands/arguments.h"
#include "cli/io/console.h"

namespace oncelog::cli {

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
