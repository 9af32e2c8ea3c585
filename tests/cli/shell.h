// Runs the real programs as a user does: from a shell, in a directory of the test's own.
#ifndef ONCELOG_TESTS_CLI_SHELL_H_
#define ONCELOG_TESTS_CLI_SHELL_H_

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>

#include "gmock/gmock.h"
#include "oncelog/oncelog.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {

struct Ran {
  int code = 0;
  std::string out;
  std::string err;
};

class ShellTest : public testing::Test {
 protected:
  pid_t Start(const std::string& script) const {
    std::string all = "PATH='" ONCELOG_BIN_DIR "':$PATH; cd '" + directory_.path().string() +
                      "' || exit 99; export TMPDIR=$PWD; exec </dev/null\n" + script;
    std::string shell = "bash";
    std::string flag = "-c";
    const std::array<char*, 4> words = {shell.data(), flag.data(), all.data(), nullptr};
    pid_t child = 0;
    if (posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) != 0) std::abort();
    return child;
  }

  // As a shell reports it.
  static int ExitCodeOf(pid_t child) {
    int end = 0;
    waitpid(child, &end, 0);
    return WIFEXITED(end) ? WEXITSTATUS(end) : 128 + WTERMSIG(end);
  }

  Ran Run(const std::string& script) const {
    const int code = ExitCodeOf(Start("exec >.out 2>.err; set -eo pipefail\n" + script));
    return {code, Read(".out"), Read(".err")};
  }

  // The output of a script that must succeed.
  std::string Out(const std::string& script) const {
    const Ran ran = Run(script);
    EXPECT_EQ(ran.code, 0) << script << '\n' << ran.err;
    return ran.out;
  }

  testing::AssertionResult Fails(const std::string& script, int code, std::string_view text) const {
    const Ran ran = Run(script);
    if (ran.code == code && ran.err.find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << script << " gave " << ran.code << ": " << ran.err;
  }

  // What the script shows on a terminal, whose newlines are "\r\n". The script can watch it in the
  // file ".shown".
  std::string OnTerminal(const std::string& script) const {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    std::array<char, 4096> bytes = {};
    if (unlockpt(terminal) != 0 || ptsname_r(terminal, bytes.data(), bytes.size()) != 0) {
      std::abort();
    }
    std::ofstream shown(directory_ / ".shown", std::ios::binary);
    const pid_t child = Start("exec >" + std::string(bytes.data()) + " 2>&1\n" + script);
    for (ssize_t got = 0; (got = read(terminal, bytes.data(), bytes.size())) > 0;) {
      shown.write(bytes.data(), got).flush();
    }
    ExitCodeOf(child);
    close(terminal);
    return Read(".shown");
  }

  std::string Read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(directory_ / name, std::ios::binary).rdbuf();
    return std::move(bytes).str();
  }

  void Write(const std::string& name, std::string_view bytes) const {
    std::ofstream(directory_ / name, std::ios::binary) << bytes;
  }

  std::unique_ptr<Log> Host(const LogOptions& options = {.segment_bytes = 64 << 10}) const {
    return Must(Log::Open(directory_ / "log", options));
  }

  // These three work on the topic "t".

  static void Put(Log& log, std::string_view value, int time = 1000) {
    ASSERT_OK(log.Append({"t", 0}, {{.value = value, .timestamp = Timestamp(Duration(time))}}));
  }

  // Begins a transaction that no slow machine times out, and appends its name.
  static TransactionId Begin(Log& log, std::string_view name) {
    TransactionManager& transactions = log.transactions();
    const TransactionId id =
        Must(transactions.Begin(Must(transactions.Init(name, {std::chrono::hours(24)}))));
    EXPECT_OK(transactions.Append(id, {"t", 0}, 0, {{.value = name}}));
    return id;
  }

  std::unique_ptr<Log> HostWithTopic(const TopicOptions& options = {}) const {
    auto log = Host();
    EXPECT_OK(log->CreateTopic("t", options));
    return log;
  }

  TempDir directory_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_CLI_SHELL_H_
