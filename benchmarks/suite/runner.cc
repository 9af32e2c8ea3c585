#include "suite/runner.h"

#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "benchmark/benchmark.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// Sets trials apart from what BENCHMARK() declared.
constexpr const char* kTrialPrefix = "trial/";
constexpr const char* kTargetCounter = "target_ms";

volatile std::sig_atomic_t interrupted = 0;

// Keeps each run's counters, and shows them as progress.
class Collector final : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(bool of_trials) : of_trials_(of_trials) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      std::string name = run.run_name.function_name;
      if (name.starts_with(kTrialPrefix) != of_trials_) continue;
      Figures figures(run.counters.begin(), run.counters.end());
      if (of_trials_) {
        name.erase(0, name.find('/', std::string_view(kTrialPrefix).size()) + 1);
      } else if (run.real_accumulated_time > 0) {
        if (!run.run_name.args.empty()) name += '/' + run.run_name.args;
        figures["ms"] = 1e3 * run.real_accumulated_time / static_cast<double>(run.iterations);
      }
      failed = failed || figures.empty();
      std::string line = absl::StrFormat("  %-36s%s", name, figures.empty() ? " FAILED" : "");
      for (const auto& [figure, value] : figures) {
        samples[name][figure].push_back(value);
        absl::StrAppendFormat(&line, " %s=%.4g", figure, value);
      }
      std::cerr << line << '\n';
    }
  }

  Samples samples;
  bool failed = false;

 private:
  const bool of_trials_;
};

bool Matches(const std::string& name, const std::string& pattern) {
  regex_t compiled;
  Require(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) == 0,
          "--filter is not a regular expression");
  const bool found = regexec(&compiled, name.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

}  // namespace

Runner::Runner(Setting setting, std::string filter, std::optional<int> rounds)
    : setting_(std::move(setting)), filter_(std::move(filter)), rounds_(rounds) {
  Matches("", filter_);
  std::string pattern = std::filesystem::absolute(setting_.directory) / "oncelog-bench-XXXXXX";
  Require(mkdtemp(pattern.data()) != nullptr, "cannot create " + pattern + "; choose a --dir");
  scratch_ = pattern;
  setting_.directory = scratch_ / "trial";
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
}

Runner::~Runner() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
}

bool Runner::ok() const { return !failed_ && interrupted == 0; }

void Runner::Register(const std::string& name, const Trial& trial) {
  const auto run = [this, &trial] {
    alarm(static_cast<unsigned>(600 + 50 * setting_.seconds));  // A trial that hangs fails.
    return trial.run(setting_);
  };
  const auto body = [this, &trial, run](benchmark::State& state) {
    while (state.KeepRunning()) {
      if (running_ != &trial) continue;  // A filter that was meant for others matched its name.
      std::filesystem::create_directory(setting_.directory);
      for (const auto& [figure, value] : InChild(run)) {
        state.counters[figure] = value;
      }
      std::filesystem::remove_all(setting_.directory);
      if (setting_.smoke) continue;
      // The next trial must not pay for what this one left to write.
      const int directory = open(scratch_.c_str(), O_RDONLY);
      syncfs(directory);
      close(directory);
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), body)->Iterations(1);
}

Samples Runner::Run(const Section& section) {
  const std::string prefix = kTrialPrefix + section.name + '/';
  std::vector<const Trial*> chosen;
  int rounds = 0;
  for (const Trial& trial : section.trials) {
    if (!Matches(trial.name, filter_)) continue;
    Register(prefix + trial.name, trial);
    chosen.push_back(&trial);
    rounds = std::max(rounds, rounds_.value_or(trial.rounds));
  }
  Collector collector(/*of_trials=*/true);
  for (int round = 0; round < rounds && interrupted == 0; ++round) {
    std::cerr << section.name << ", round " << round + 1 << " of " << rounds << '\n';
    for (const Trial* trial : chosen) {
      if (round >= rounds_.value_or(trial->rounds) || interrupted != 0) continue;
      running_ = trial;
      benchmark::RunSpecifiedBenchmarks(&collector, '^' + prefix + trial->name + '/');
      running_ = nullptr;
    }
    std::reverse(chosen.begin(), chosen.end());  // So that none always follows the same one.
  }
  if (section.finish && !chosen.empty()) section.finish(scratch_);
  failed_ = failed_ || collector.failed;
  return std::move(collector.samples);
}

Samples Runner::RunDeclared(Section& section) {
  Collector collector(/*of_trials=*/false);
  const std::string spec = filter_.empty() ? std::string("-^") + kTrialPrefix : filter_;
  for (int round = 0; round < rounds_.value_or(3) && interrupted == 0; ++round) {
    std::cerr << section.name << ", round " << round + 1 << '\n';
    benchmark::RunSpecifiedBenchmarks(&collector, spec);
  }
  for (const auto& [name, figures] : collector.samples) {
    for (const auto& [figure, values] : figures) {
      if (figure == kTargetCounter) continue;
      section.rows.push_back({name, figure, {name, "oncelog", figure}});
      if (figure == "ms" && figures.contains(kTargetCounter)) {
        section.rows.back().target = {Target::kUnder, figures.at(kTargetCounter).front()};
      }
    }
  }
  failed_ = failed_ || collector.failed;
  return std::move(collector.samples);
}

}  // namespace oncelog::bench
