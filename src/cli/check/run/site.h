// What each run has for itself: a log with the input, a broker on a port, and a directory.

#ifndef ONCELOG_CLI_CHECK_RUN_SITE_H_
#define ONCELOG_CLI_CHECK_RUN_SITE_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/listener.h"
#include "broker/node.h"
#include "cli/check/plan/setup.h"
#include "cli/check/processes/process.h"

namespace oncelog::cli::check {

// For one thread. Its processes must be destroyed first.
class Site {
 public:
  static absl::StatusOr<std::unique_ptr<Site>> Open(const Setup& setup, broker::Director& director);
  ~Site();  // It removes the directory.
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  // Tells the command where the broker is, and gives it the state directory of that number.
  absl::StatusOr<std::unique_ptr<Process>> Start(std::vector<std::string> command, int state);
  // Likewise, but in its environment alone, since a shell reads the text.
  absl::StatusOr<std::unique_ptr<Process>> StartInShell(const std::string& script);

  // Serve() carries out the requests that have come. Exchange() sends their answers, and waits a
  // moment for more.
  absl::Status Serve();
  void Exchange();

  // Since it was opened. A stretch in which this thread could not run counts for little: its
  // clients could not get on either.
  Duration elapsed() const { return std::chrono::duration_cast<Duration>(elapsed_); }

  Log& log() { return *log_; }
  broker::Node& node() { return node_; }
  Printout& printout() { return printout_; }

 private:
  Site(std::unique_ptr<Log> log, broker::Listener listener, Printout printout,
       broker::Director& director);
  absl::StatusOr<Process::Variables> VariablesFor(int state) const;

  const std::unique_ptr<Log> log_;
  broker::Listener listener_;
  Printout printout_;
  os::Readiness readiness_;  // Nobody waits for it, as only this thread changes the log.
  broker::Node node_;
  std::filesystem::path directory_;
  os::Instant next_ = os::kNever;
  os::Instant last_turn_ = os::Now();
  os::Instant::duration elapsed_ = {};
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_SITE_H_
