// A panel of bars for each row, two panels abreast.
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "suite/report.h"

namespace oncelog::bench {
namespace {

constexpr int kPanelWidth = 470;
constexpr int kPanelHeight = 148;
constexpr int kLabelWidth = 160;
constexpr int kBarWidth = 240;
constexpr int kLineHeight = 21;

struct Bar {
  std::string label;
  const char* colour;
  Summary summary;
};

// Ours, then each peer at its best, then the limit.
std::vector<Bar> BarsOf(const Row& row, const Samples& samples) {
  std::vector<Bar> bars;
  const auto add = [&](const Source& source, const char* colour) {
    const std::optional<Summary> summary = Summarize(samples, source);
    if (!summary) return;
    if (bars.empty() || !source.label.starts_with(bars.back().label)) {
      bars.push_back({source.label, colour, *summary});
    } else if (summary->median > bars.back().summary.median) {
      bars.back() = {source.label, colour, *summary};
    }
  };
  add(row.ours, "#1a66c2");
  for (const Source& source : row.others) add(source, "#8a94a0");
  if (row.limit) add(*row.limit, "#d9dde2");
  return bars;
}

std::string Panel(const Row& row, const Samples& samples) {
  const std::vector<Bar> bars = BarsOf(row, samples);
  double highest = 0;
  for (const Bar& bar : bars) highest = std::max(highest, bar.summary.high);
  const auto x = [&](double value) { return kLabelWidth + kBarWidth * value / highest; };

  std::string svg = absl::StrFormat("<text x='12' y='22' font-weight='bold'>%s (%s)</text>\n",
                                    row.title, row.unit);
  int y = 22;
  for (const auto& [label, colour, summary] : bars) {
    y += kLineHeight;
    absl::StrAppendFormat(&svg,
                          "<text x='%d' y='%d' text-anchor='end'>%s</text>"
                          "<path d='M%d %dH%.1f' stroke='%s' stroke-width='15'/>"
                          "<path d='M%.1f %dH%.1f' stroke='#111'/>"
                          "<text x='%.1f' y='%d'>%s</text>\n",
                          kLabelWidth - 8, y, label, kLabelWidth, y - 4, x(summary.median), colour,
                          x(summary.low), y - 4, x(summary.high), x(summary.high) + 6, y,
                          Short(summary.median));
  }
  return svg;
}

}  // namespace

std::string Chart(const Section& section, const Samples& samples) {
  const int panels = static_cast<int>(section.rows.size());
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
      "font-size='12' fill='#111'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
      2 * kPanelWidth, (panels + 1) / 2 * kPanelHeight);
  for (int i = 0; i < panels; ++i) {
    absl::StrAppendFormat(&svg, "<g transform='translate(%d %d)'>\n%s</g>\n", i % 2 * kPanelWidth,
                          i / 2 * kPanelHeight, Panel(section.rows[i], samples));
  }
  return svg + "</svg>\n";
}

}  // namespace oncelog::bench
