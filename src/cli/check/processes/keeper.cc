#include "cli/check/processes/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "cli/io/console.h"

namespace oncelog::cli::check {
namespace {

constexpr int kExitCannotRun = 127;  // As from a shell.

// Parents come before their children.
std::vector<pid_t> Descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry.path().filename().native(), &pid)) continue;
    std::string stat;  // "PID (NAME) STATE PARENT ...", where NAME may hold anything.
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    const std::size_t name_end = stat.rfind(") ");
    if (name_end == std::string::npos) continue;  // It has just ended.
    pid_t parent = 0;
    std::istringstream(stat.substr(name_end + 3)) >> parent;
    children.emplace(parent, pid);
  }
  std::vector<pid_t> found = {getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

// The group goes first and at once, so that no part of a pipeline acts on the end of another.
// `program` must not have been waited for, or its number might be another's by now.
void SignalAll(pid_t program, int signal) {
  kill(-program, signal);
  for (const pid_t each : Descendants()) kill(each, signal);
}

// It does not wait for a process that it may not kill, such as one that sudo has started.
int KillAll(pid_t program) {
  kill(-program, SIGKILL);
  int code = kExitCannotRun;
  // Whoever is left is a child, or becomes one as its parent dies.
  for (bool may_wait = true; may_wait;) {
    int end = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &end, WNOHANG)) > 0) {
      if (ended == program) code = ExitCodeOf(end);
    }
    if (ended < 0) break;
    may_wait = false;
    for (const pid_t each : Descendants()) may_wait |= kill(each, SIGKILL) == 0;
    poll(nullptr, 0, 1);
  }
  return code;
}

// Also clears away the orphans that have ended.
bool HasEnded(pid_t program) {
  while (true) {
    siginfo_t ended = {};
    waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid == 0 || ended.si_pid == program) return ended.si_pid == program;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

[[noreturn]] void Become(char* const* command, const sigset_t& blocked) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case the keeper itself is killed.
  sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  execvp(command[0], command);
  PrintMessage(Formatted("cannot run %s: %s; check the command", Quoted(command[0]),
                         std::generic_category().message(errno)));
  _exit(kExitCannotRun);
}

}  // namespace

int ExitCodeOf(int end) { return WIFEXITED(end) ? WEXITSTATUS(end) : 128 + WTERMSIG(end); }

int Keep(char* const* command) {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGPIPE}) sigaddset(&watched, signal);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  const int signals = signalfd(-1, &watched, SFD_CLOEXEC);
  fcntl(kKeeperSocket, F_SETFD, FD_CLOEXEC);
  const pid_t program = signals >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? fork() : -1;
  if (program == 0) Become(command, watched);
  if (program < 0) {
    PrintMessage(Formatted("cannot start a process: %s; lower --jobs",
                           std::generic_category().message(errno)));
    return kExitCannotRun;
  }
  setpgid(program, program);  // Whichever of the two comes first.

  while (!HasEnded(program)) {
    std::array<pollfd, 2> ready = {{{signals, POLLIN, 0}, {kKeeperSocket, POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    if (ready[0].revents != 0) {
      signalfd_siginfo got = {};
      if (read(signals, &got, sizeof got) < 0 || got.ssi_signo != SIGCHLD) break;
    } else if (ready[1].revents != 0) {
      char signal = 0;
      if (read(kKeeperSocket, &signal, 1) != 1) break;
      SignalAll(program, signal);
      if (write(kKeeperSocket, &signal, 1) != 1) break;
    }
  }
  return KillAll(program);
}

}  // namespace oncelog::cli::check
