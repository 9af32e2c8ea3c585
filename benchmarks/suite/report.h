// Turns samples into Markdown and SVG.
#ifndef ONCELOG_BENCHMARKS_SUITE_REPORT_H_
#define ONCELOG_BENCHMARKS_SUITE_REPORT_H_

#include <filesystem>
#include <optional>
#include <string>

#include "suite/section.h"

namespace oncelog::bench {

struct Summary {
  double median = 0;
  double low = 0;
  double high = 0;
  int rounds = 0;
};

// None if the trial did not run.
std::optional<Summary> Summarize(const Samples& samples, const Source& source);

// Three significant digits, with k or M.
std::string Short(double value);

// Each row beside the best of its others, with its verdict. Empty if no row was measured.
std::string ComparisonTable(const Section& section, const Samples& samples);

// Each row beside all its others.
std::string PeersTable(const Section& section, const Samples& samples);
std::string Chart(const Section& section, const Samples& samples);

// Replaces what stands in the page between "<!-- bench:NAME -->" and "<!-- /bench -->".
void FillIn(const std::filesystem::path& page, const std::string& name, const std::string& text);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_REPORT_H_
