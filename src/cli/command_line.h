// The tool's commands and flags, and their help.
#ifndef ONCELOG_CLI_COMMAND_LINE_H_
#define ONCELOG_CLI_COMMAND_LINE_H_

#include "absl/status/status.h"
#include "cli/io/console.h"

namespace oncelog::cli {

// Runs the command that `argv` names, or prints the help or the version that it asks for.
// Errors: kInvalidArgument if `argv` cannot be parsed; otherwise those of the command.
absl::Status RunCommandLine(int argc, const char* const* argv, Output& out);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMAND_LINE_H_
