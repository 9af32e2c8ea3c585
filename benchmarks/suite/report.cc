#include "suite/report.h"

#include <cmath>
#include <fstream>
#include <iterator>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

using Cells = std::vector<std::string>;

// Pads the columns, so that it reads as well in a terminal, and drops those without content.
std::string Markdown(std::vector<Cells> lines) {
  if (lines.size() < 2) return "";
  lines.insert(lines.begin() + 1, Cells(lines[0].size()));
  std::vector<std::string> text(lines.size(), "|");
  for (std::size_t column = 0; column < lines[0].size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 2; i < lines.size(); ++i) width = std::max(width, lines[i][column].size());
    if (width == 0) continue;
    width = std::max(width, lines[0][column].size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i][column].resize(width, i == 1 ? '-' : ' ');
      text[i] += ' ' + lines[i][column] + " |";
    }
  }
  return absl::StrJoin(text, "\n") + '\n';
}

std::string WithRange(const std::optional<Summary>& summary) {
  if (!summary) return "";
  if (Short(summary->low) == Short(summary->high)) return Short(summary->median);
  return absl::StrFormat("%s (%s-%s)", Short(summary->median), Short(summary->low),
                         Short(summary->high));
}

std::string Wording(const Target& target) {
  switch (target.kind) {
    case Target::kRatioAtLeast:
      return absl::StrFormat("%gx", target.bound);
    case Target::kRatioUnder:
      return absl::StrFormat("under %gx", target.bound);
    case Target::kAtLeast:
      return absl::StrFormat("%g or more", target.bound);
    case Target::kUnder:
      return absl::StrFormat("under %g", target.bound);
    case Target::kZero:
      return "0";
    case Target::kNone:
      break;
  }
  return "";
}

// A ratio is judged by medians. A bound must hold in every round.
bool Meets(const Target& target, const Summary& ours, double ratio) {
  if (target.kind == Target::kRatioAtLeast) return ratio >= target.bound;
  if (target.kind == Target::kRatioUnder) return ratio < target.bound;
  if (target.kind == Target::kAtLeast) return ours.low >= target.bound;
  return target.kind == Target::kZero ? ours.high == 0 : ours.high < target.bound;
}

Cells Compare(const Row& row, const Summary& ours, const Samples& samples) {
  std::optional<Summary> best;
  std::string other;
  bool complete = true;
  for (const Source& source : row.others) {
    const std::optional<Summary> summary = Summarize(samples, source);
    complete = complete && summary;
    if (!summary || (best && best->median >= summary->median)) continue;
    best = summary;
    other = source.label + ": " + WithRange(best);
  }
  const double ratio = best ? ours.median / best->median : 0;
  const auto limit = row.limit ? Summarize(samples, *row.limit) : std::nullopt;
  const double share = limit ? ours.median / limit->median : 0;

  std::string verdict;
  if (row.target.kind != Target::kNone) {
    verdict = share >= 0.9 ? "met by the limit" : "**missed**";
    if (Meets(row.target, ours, ratio)) verdict = "met";
    if (!complete) verdict = "not judged";
  }
  return {row.title,
          row.unit,
          WithRange(ours),
          other,
          best ? absl::StrFormat("%.2fx", ratio) : "",
          limit ? absl::StrFormat("%.0f%%", 100 * share) : "",
          Wording(row.target),
          verdict,
          std::to_string(ours.rounds)};
}

}  // namespace

std::optional<Summary> Summarize(const Samples& samples, const Source& source) {
  const auto trial = samples.find(source.trial);
  if (trial == samples.end()) return std::nullopt;
  Require(trial->second.contains(source.figure), source.trial + " gave no " + source.figure);
  std::vector<double> values = trial->second.at(source.figure);
  std::sort(values.begin(), values.end());
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return Summary{median, values.front(), values.back(), static_cast<int>(values.size())};
}

std::string Short(double value) {
  if (value >= 999.5e6) return absl::StrFormat("%.0fM", value / 1e6);
  if (value >= 999.5e3) return absl::StrFormat("%.3gM", value / 1e6);
  if (value >= 999.5) return absl::StrFormat("%.3gk", value / 1e3);
  return absl::StrFormat("%.3g", value);
}

std::string ComparisonTable(const Section& section, const Samples& samples) {
  std::vector<Cells> lines = {{"Case", "Unit", "oncelog", "Compared with", "Ratio", "Of the limit",
                               "Target", "Verdict", "Rounds"}};
  for (const Row& row : section.rows) {
    if (const auto ours = Summarize(samples, row.ours)) {
      lines.push_back(Compare(row, *ours, samples));
    }
  }
  return Markdown(std::move(lines));
}

std::string PeersTable(const Section& section, const Samples& samples) {
  std::vector<Cells> lines = {{"Case"}};
  for (const Row& row : section.rows) {
    std::vector<Source> sources = row.others;
    if (row.limit) sources.insert(sources.begin(), *row.limit);
    Cells cells = {row.title};
    for (const Source& source : sources) {
      const auto summary = Summarize(samples, source);
      if (!summary) continue;
      Cells& head = lines[0];
      const std::size_t column = std::find(head.begin(), head.end(), source.label) - head.begin();
      if (column == head.size()) head.push_back(source.label);
      cells.resize(head.size());
      cells[column] = WithRange(summary);
    }
    if (cells.size() > 1) lines.push_back(std::move(cells));
  }
  for (Cells& cells : lines) cells.resize(lines[0].size());
  return Markdown(std::move(lines));
}

void FillIn(const std::filesystem::path& page, const std::string& name, const std::string& text) {
  std::ifstream in(page);
  std::string content(std::istreambuf_iterator<char>(in), {});
  const std::string opening = "<!-- bench:" + name + " -->\n";
  const std::size_t start = content.find(opening);
  const std::size_t end = content.find("<!-- /bench -->", start);
  Require(end != std::string::npos, page.string() + " has no place for " + name);
  content.replace(start, end - start, opening + '\n' + text + '\n');
  Require(static_cast<bool>(std::ofstream(page) << content << std::flush),
          "cannot write " + page.string());
}

}  // namespace oncelog::bench
