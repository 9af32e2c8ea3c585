// From argv to a command and its arguments.
#ifndef ONCELOG_CLI_COMMAND_LINE_H_
#define ONCELOG_CLI_COMMAND_LINE_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/commands.h"

namespace oncelog::cli {

struct Invocation {
  Command* command = nullptr;  // Null if all that is wanted is `text`.
  Arguments arguments;
  std::string text;  // The help, or the version.
};

// Errors: kInvalidArgument.
absl::StatusOr<Invocation> ParseCommandLine(int argc, const char* const* argv);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMAND_LINE_H_
