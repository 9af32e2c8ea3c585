// Starting, stopping and killing a user's program, with all that it starts in turn.

#ifndef ONCELOG_CLI_CHECK_PROCESSES_PROCESS_H_
#define ONCELOG_CLI_CHECK_PROCESSES_PROCESS_H_

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/types.h"
#include "os/posix.h"

namespace oncelog::cli::check {

// A pipe for programs to print to, of which the end is kept.
class Printout {
 public:
  static absl::StatusOr<Printout> Open();

  int reading_end() const { return reading_.number(); }
  int writing_end() const { return writing_.number(); }

  // Takes what has been printed, and does not wait.
  void Drain();
  // The last lines, with control characters escaped. It starts afresh.
  std::string TakeTail();

 private:
  Printout(int reading, int writing) : reading_(reading), writing_(writing) {}

  os::Descriptor reading_;
  os::Descriptor writing_;
  std::string kept_;
};

class Process {
 public:
  using Variables = std::map<std::string, std::string>;

  // `variables` are laid over this process's environment. A command that cannot be run says so in
  // its output, and exits with 127.
  static absl::StatusOr<std::unique_ptr<Process>> Start(std::vector<std::string> command,
                                                        const Variables& variables,
                                                        const Printout& printout);
  ~Process() { Kill(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void Signal(int signal);
  // Returns once nothing of it is left.
  void Kill();

  // None while it runs.
  std::optional<int> ExitCode();
  // Known once it has ended.
  Duration processor_time() const { return processor_time_; }

 private:
  Process(pid_t keeper, os::Descriptor socket) : keeper_(keeper), socket_(std::move(socket)) {}
  void Wait(int options);

  const pid_t keeper_;
  os::Descriptor socket_;
  std::optional<int> exit_code_;
  Duration processor_time_ = {};
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_PROCESSES_PROCESS_H_
