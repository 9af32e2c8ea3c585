// Runs trials through Google Benchmark, in interleaved rounds.
#ifndef ONCELOG_BENCHMARKS_SUITE_RUNNER_H_
#define ONCELOG_BENCHMARKS_SUITE_RUNNER_H_

#include <optional>
#include <string>

#include "suite/section.h"

namespace oncelog::bench {

class Runner {
 public:
  // Works in a new directory inside `setting.directory`. Runs only trials whose names match the
  // regular expression `filter`. SIGINT and SIGTERM stop it after the trial under way.
  Runner(Setting setting, std::string filter, std::optional<int> rounds);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  Samples Run(const Section& section);

  // Runs what was declared with BENCHMARK(), and gives `section` a row for each figure. A counter
  // named "target_ms" is what one iteration must stay under.
  Samples RunDeclared(Section& section);

  bool ok() const;  // No trial failed, and nothing interrupted.

 private:
  void Register(const std::string& name, const Trial& trial);

  Setting setting_;
  std::filesystem::path scratch_;
  std::string filter_;
  std::optional<int> rounds_;
  const Trial* running_ = nullptr;
  bool failed_ = false;
};

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_RUNNER_H_
