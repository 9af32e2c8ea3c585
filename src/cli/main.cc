// The command-line tool: runs one command, and turns its result into an exit code.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/shortage.h"
#include "base/status.h"
#include "cli/check/processes/keeper.h"
#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "cli/io/console.h"

namespace oncelog::cli {
namespace {

enum ExitCode {
  kExitDone = 0,
  kExitFailed = 1,
  kExitBadInput = 2,
  kExitNotFound = 3,
  kExitBusy = 4,
  kExitDamaged = 5,
  kExitDiskFull = 6,
  kExitFinding = 7,
  kExitReaderLeft = 128 + SIGPIPE,  // What a shell reports for any other filter.
};

ExitCode ExitCodeOf(const absl::Status& status) {
  if (IsFinding(status)) return kExitFinding;
  if (absl::IsNotFound(status)) return kExitNotFound;
  if (IsShortage(status)) return kExitFailed;  // A limit of this process: waiting would not help.
  switch (ErrorOf(status)) {
    case Error::kNone:
      return kExitDone;
    case Error::kInvalidArgument:
    case Error::kTooLarge:
      return kExitBadInput;
    case Error::kOffsetOutOfRange:
      return kExitNotFound;
    case Error::kLocked:
    case Error::kUnavailable:
      return kExitBusy;
    case Error::kCorrupt:
      return kExitDamaged;
    case Error::kDiskFull:
      return kExitDiskFull;
    default:
      return kExitFailed;
  }
}

// If a standard stream was left closed, a file of the log would take its number, and be printed to.
// The stand-in is opened the wrong way round, so that using it still fails.
void OccupyStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace
}  // namespace oncelog::cli

int main(int argc, char** argv) {
  namespace cli = oncelog::cli;
  if (argc > 1 && argv[0] == cli::check::kKeeperName) return cli::check::Keep(argv + 1);
  cli::OccupyStandardDescriptors();
  // Ignored, these become failed writes, so that the log is closed and the cause is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  cli::Output out;
  absl::Status status =
      oncelog::OrOutOfMemory([&] { return cli::RunCommandLine(argc, argv, out); });
  const absl::Status flushed = oncelog::OrOutOfMemory([&] { return out.Flush(); });
  status.Update(flushed);
  if (out.reader_left() && status == flushed) return cli::kExitReaderLeft;
  if (!status.ok()) cli::PrintMessage(oncelog::MessageOf(status));
  return cli::ExitCodeOf(status);
}
