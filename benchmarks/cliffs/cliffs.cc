#include "cliffs/cliffs.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "sections.h"

namespace oncelog::bench {
namespace {

std::string WithCommas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace

void AddCliff(Section& section, const Cliff& cliff) {
  // Ten times as many things fit the processor's caches less well, so the ratio cannot be 1.
  constexpr double kMostRatio = 3;
  const auto add = [&](std::int64_t count) {
    const auto run = [cost = cliff.cost, count](const Setting& setting) {
      return Figures{{"rate", cost(setting, std::max<std::int64_t>(setting.Size(count), 2))}};
    };
    return section.Add({cliff.name + '/' + std::to_string(count), run, cliff.rounds},
                       WithCommas(count));
  };
  section.rows.push_back(
      {.title = absl::StrReplaceAll(cliff.title, {{"%s", WithCommas(cliff.count)}}),
       .unit = cliff.unit,
       .ours = add(cliff.count),
       .others = {add(cliff.count / 10)},
       .target = {Target::kRatioUnder, kMostRatio}});
}

Section CliffsSection() {
  Section section{.name = "cliffs"};
  AddConsumers(section);
  AddSeeks(section);
  AddUpkeep(section);
  AddCounts(section);
  return section;
}

}  // namespace oncelog::bench
