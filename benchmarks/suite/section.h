// What the suite is made of: trials that measure, and rows that compare their figures.
#ifndef ONCELOG_BENCHMARKS_SUITE_SECTION_H_
#define ONCELOG_BENCHMARKS_SUITE_SECTION_H_

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace oncelog::bench {

inline constexpr std::int64_t kMB = 1'000'000;
inline constexpr std::int64_t kGB = 1'000 * kMB;

struct Setting {
  std::filesystem::path directory = {};  // Empty when a trial starts, and removed after it.
  double seconds = 0.4;                  // Of a burst. Longer trials take multiples of it.
  bool smoke = false;

  // A count or size: as given, or in a smoke run a thousandth of it.
  std::int64_t Size(std::int64_t full) const {
    return smoke ? std::max<std::int64_t>(full / 1000, 1) : full;
  }
};

using Figures = std::map<std::string, double>;

// One measurement. It runs in a process of its own, which it ends if anything goes wrong.
struct Trial {
  std::string name = {};  // "workload/subject", unique in its section.
  std::function<Figures(const Setting&)> run = {};
  int rounds = 5;  // Unless the command line says otherwise.
};

// One figure of one trial.
struct Source {
  std::string trial = {};
  std::string label = {};
  std::string figure = "rate";
};

struct Target {
  enum Kind { kNone, kRatioAtLeast, kRatioUnder, kAtLeast, kUnder, kZero };
  Kind kind = kNone;
  double bound = 0;
};

struct Row {
  std::string title = {};
  std::string unit = {};
  Source ours = {};
  std::vector<Source> others = {};  // The one with the highest median is compared.
  Target target = {};
  std::optional<Source> limit = {};  // Reaching 90% of it also meets the target.
};

struct Section {
  std::string name = {};
  std::vector<Trial> trials = {};
  std::vector<Row> rows = {};
  // Ends what the trials left running, given the directory that held theirs.
  std::function<void(const std::filesystem::path&)> finish = {};

  // Adds the trial, and returns its rate under `label`.
  Source Add(Trial trial, std::string label = "oncelog") {
    trials.push_back(std::move(trial));
    return {trials.back().name, std::move(label)};
  }
};

// Another figure of the same trial.
inline Source Figure(Source source, std::string figure) {
  source.figure = std::move(figure);
  return source;
}

// For each trial and figure, the value from each round.
using Samples = std::map<std::string, std::map<std::string, std::vector<double>>>;

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_SECTION_H_
