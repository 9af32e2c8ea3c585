#include "harness/findings/verdict.h"

#include "absl/strings/str_format.h"
#include "harness/findings/explanation.h"

namespace oncelog::harness {

Verdict VerdictOnDifference(const Difference& difference) {
  std::string evidence = ListCulprits("Extra records", difference.extra) +
                         ListCulprits("Missing records, as in the clean run", difference.missing);
  if (difference.extra.empty()) return {Finding::kLost, "Records were lost", evidence};
  if (difference.missing.empty()) {
    return {Finding::kDuplicate, "Records were duplicated", evidence, difference.extra};
  }
  return {Finding::kDiffers, "Records differ from the clean run's", evidence, difference.extra};
}

Verdict VerdictOnOrder(const Culprit& overtaker) {
  return {Finding::kDiffers, "Records were reordered",
          ListCulprits("Overtook an earlier record, as placed in the clean run", {overtaker})};
}

std::string Explain(const Verdict& verdict, std::string_view when, const Timeline& timeline) {
  return absl::StrFormat("%s %s.\n%s%s", verdict.headline, when, Retell(timeline, verdict.extra),
                         verdict.evidence);
}

}  // namespace oncelog::harness
