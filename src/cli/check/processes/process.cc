#include "cli/check/processes/process.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string_view>
#include <system_error>

#include "base/status.h"
#include "cli/check/processes/keeper.h"
#include "cli/text/escape.h"

namespace oncelog::cli::check {
namespace {

absl::Status CannotStart(int error) {
  return Shortage(Formatted("cannot start a run: %s; lower --jobs, or raise the limit",
                            std::generic_category().message(error)));
}

std::vector<std::string> EnvironmentWith(const Process::Variables& variables) {
  std::vector<std::string> entries;
  for (char** each = environ; *each != nullptr; ++each) {
    std::string entry = *each;
    if (!variables.contains(entry.substr(0, entry.find('=')))) entries.push_back(std::move(entry));
  }
  for (const auto& [name, value] : variables) entries.push_back(Formatted("%s=%s", name, value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

Duration DurationOf(timeval time) { return Duration(time.tv_sec * 1000 + time.tv_usec / 1000); }

}  // namespace

absl::StatusOr<Printout> Printout::Open() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return CannotStart(errno);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Printout(ends[0], ends[1]);
}

void Printout::Drain() {
  constexpr std::size_t kKeptBytes = 16 << 10;
  std::array<char, 64 << 10> piece;  // As much as a pipe holds.
  const ssize_t got = read(reading_end(), piece.data(), piece.size());
  if (got > 0) kept_.append(piece.data(), got);
  if (kept_.size() > kKeptBytes) kept_.erase(0, kept_.size() - kKeptBytes);
}

std::string Printout::TakeTail() {
  constexpr int kLines = 60;
  Drain();
  std::string tail = std::exchange(kept_, {});
  if (!tail.empty() && !tail.ends_with('\n')) tail += '\n';
  std::size_t start = tail.size();
  for (int lines = 0; start > 0; --start) {
    if (tail[start - 1] == '\n' && lines++ == kLines) break;
  }
  return Printable(std::string_view(tail).substr(start), "\t\n");
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(std::vector<std::string> command,
                                                        const Variables& variables,
                                                        const Printout& printout) {
  command.emplace(command.begin(), kKeeperName);
  std::vector<std::string> environment = EnvironmentWith(variables);
  const std::vector<char*> words = Pointers(command);
  const std::vector<char*> entries = Pointers(environment);
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return CannotStart(errno);
  }
  os::Descriptor ours(ends[0]);
  const os::Descriptor theirs(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, printout.writing_end(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, printout.writing_end(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, theirs.number(), kKeeperSocket);
  // In a session of its own, no signal for the check's terminal or process group reaches it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  pid_t keeper = 0;
  const int error =
      posix_spawn(&keeper, "/proc/self/exe", &files, &attributes, words.data(), entries.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return CannotStart(error);
  return std::unique_ptr<Process>(new Process(keeper, std::move(ours)));
}

// If the program has ended, both calls fail.
void Process::Signal(int signal) {
  char byte = static_cast<char>(signal);
  send(socket_.number(), &byte, 1, MSG_NOSIGNAL);
  os::Uninterrupted([&] { return recv(socket_.number(), &byte, 1, 0); });
}

void Process::Kill() {
  shutdown(socket_.number(), SHUT_RDWR);
  Wait(0);
}

std::optional<int> Process::ExitCode() {
  Wait(WNOHANG);
  return exit_code_;
}

void Process::Wait(int options) {
  if (exit_code_) return;
  int end = 0;
  rusage usage = {};
  if (os::Uninterrupted([&] { return wait4(keeper_, &end, options, &usage); }) == 0) return;
  exit_code_ = ExitCodeOf(end);
  processor_time_ = DurationOf(usage.ru_utime) + DurationOf(usage.ru_stime);
}

}  // namespace oncelog::cli::check
