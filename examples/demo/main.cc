// Loads transfers, settles them while the worker is killed again and again, and audits the result.
// Exits with 0 if the audit is clean, 2 for bad arguments or input, and otherwise 1.
#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <system_error>

#include "absl/strings/numbers.h"
#include "csv/money.h"
#include "csv/names.h"
#include "csv/statement.h"
#include "settlement/audit.h"
#include "worker.h"

namespace demo {
namespace {

constexpr int kKills = 8;
constexpr const char* kUsage = R"(Usage: oncelog_demo [FILE] [--transfers N] [--keep DIR]
  FILE           a CSV of from,to,amount to settle
  --transfers N  without FILE, how many transfers to make up (default: 1000000)
  --keep DIR     leave the log in this new directory, to look into with oncelog
)";

volatile std::sig_atomic_t interrupted = 0;

struct Settings {
  std::string file;
  std::string keep;
  std::size_t transfers = 1'000'000;
};

bool ParseSettings(const std::vector<std::string>& words, Settings& settings) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (words[i] == "--transfers" && has_value) {
      if (!absl::SimpleAtoi(words[++i], &settings.transfers)) return false;
    } else if (words[i] == "--keep" && has_value) {
      settings.keep = words[++i];
    } else if (words[i].empty() || words[i].starts_with('-') || !settings.file.empty()) {
      return false;
    } else {
      settings.file = words[i];
    }
  }
  return settings.transfers >= 1 && settings.transfers <= 100'000'000;
}

absl::StatusOr<Statement> ReadStatement(const std::string& path) {
  constexpr std::size_t kLargest = std::size_t{1} << 30;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block = {};
  while (file && text.size() <= kLargest) {
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (file) return absl::InvalidArgumentError("the demo takes files of up to 1 GiB");
  if (!file.eof()) return absl::InvalidArgumentError(std::generic_category().message(errno));
  return ParseStatement(text);
}

absl::Status SettleUnderFire(const std::filesystem::path& log, std::int64_t transfers) {
  // Each transfer is three records of work. The doomed workers' shares leave some for the last.
  const std::int64_t share = std::max<std::int64_t>(3 * transfers / (kKills + 1), 1);
  std::random_device random;
  for (int kill = 1; kill <= kKills && interrupted == 0; ++kill) {
    const Doom doom = {.after = share - random() % (share / 4 + 1),
                       .delay = std::chrono::microseconds(random() % 5000),
                       .latest = share};
    if (absl::Status killed = RunWorkerAndKillIt(log, doom); !killed.ok()) return killed;
    std::cout << absl::StrFormat("  SIGKILL %d of %d: the worker had reached its record %d\n", kill,
                                 kKills, doom.after);
  }
  return interrupted == 0 ? RunWorkerToTheEnd(log) : absl::CancelledError();
}

void PrintResult(const settlement::Findings& findings, int decimals, double seconds) {
  constexpr std::size_t kBalancesShown = 20;
  if (findings.balances.size() <= kBalancesShown) {
    std::cout << '\n';
    for (const auto& [account, balance] : findings.balances) {
      std::cout << absl::StrFormat("%16s  %s\n", FormatAmount(balance, decimals), Shown(account));
    }
  }
  const auto row = [](std::string_view name, const std::string& value) {
    std::cout << absl::StrFormat("%-16s %s\n", name, value);
  };
  std::cout << '\n';
  row("in", std::to_string(findings.in));
  row("out", std::to_string(findings.out));
  row("duplicates", std::to_string(findings.duplicates));
  row("missing", std::to_string(findings.missing));
  if (findings.strays > 0) row("strays", std::to_string(findings.strays));
  row("balances right", absl::StrFormat("%d of %d", findings.balances_right, findings.accounts));
  row("rate", absl::StrFormat("%.0f transfers/s, restarts included",
                              static_cast<double>(findings.out) / seconds));
}

absl::Status RunDemo(const std::filesystem::path& directory, const Statement& statement) {
  std::cout << "Loading " << statement.transfers.size() << " transfers\n" << std::flush;
  auto log = oncelog::Log::Open(directory);
  absl::Status status = log.ok() ? settlement::Load(**log, statement.transfers) : log.status();
  if (status.ok()) status = (*log)->Close();
  if (!status.ok()) return status;

  std::cout << "Settling them, with a sync to disk for each transaction\n";
  const auto start = std::chrono::steady_clock::now();
  status = SettleUnderFire(directory, std::ssize(statement.transfers));
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  if (!status.ok()) return status;

  std::cout << "Auditing the ledger against the input\n" << std::flush;
  log = oncelog::Log::Open(directory);
  const auto findings = log.ok() ? settlement::Audit(**log, statement.transfers) : log.status();
  if (!findings.ok()) return findings.status();
  PrintResult(*findings, statement.decimals, took.count());
  return findings->clean() ? absl::OkStatus() : absl::DataLossError("the audit FAILED");
}

int Complain(int exit_code, const std::string& message) {
  std::cerr << "oncelog_demo: " << message << '\n';
  return exit_code;
}

int Main(const Settings& settings) {
  const absl::StatusOr<Statement> statement =
      settings.file.empty() ? Statement{settlement::MakeTransfers(settings.transfers)}
                            : ReadStatement(settings.file);
  if (!statement.ok()) {
    return Complain(2, Shown(settings.file) + ": " + std::string(statement.status().message()) +
                           ". Nothing was stored");
  }
  for (const std::string& note : statement->notes) std::cerr << "oncelog_demo: " << note << '\n';

  std::error_code error;
  std::string directory = settings.keep;
  if (directory.empty()) {
    directory = std::filesystem::temp_directory_path(error) / "oncelog-demo-XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) return Complain(1, "cannot make " + Shown(directory));
  } else if (std::filesystem::exists(directory, error)) {
    return Complain(2, Shown(directory) + " exists; name a new directory");
  }
  // An interrupted demo finishes its step, and then clears its log away.
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) {
    std::signal(signal, [](int /*signal*/) { interrupted = 1; });
  }
  const absl::Status status = RunDemo(directory, *statement);
  if (settings.keep.empty()) std::filesystem::remove_all(directory, error);
  if (status.ok()) return 0;
  return Complain(1, interrupted != 0 ? "interrupted" : std::string(status.message()));
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  demo::Settings settings;
  if (demo::ParseSettings(words, settings)) return demo::Main(settings);
  const bool asked = words.size() == 1 && (words[0] == "--help" || words[0] == "-h");
  (asked ? std::cout : std::cerr) << demo::kUsage;
  return asked ? 0 : 2;
}
