// Checking a mirror's stored progress against both ends, and finding where it could go on.
#ifndef ONCELOG_STREAM_MIRROR_DIVERGENCE_H_
#define ONCELOG_STREAM_MIRROR_DIVERGENCE_H_

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stream/mirror/copy_progress.h"
#include "stream/mirror/route.h"

namespace oncelog::stream {

// One topic, as its two ends have it.
struct TopicEnds {
  std::string name = {};
  TopicOptions source = {};
  std::string identity = {};           // The source's.
  std::vector<Watermarks> marks = {};  // Likewise, for each partition.
  std::optional<TopicOptions> destination = {};

  static absl::StatusOr<TopicEnds> Of(const Route& route, const std::string& name,
                                      const TopicOptions& source);
};

// How the progress has stopped holding, if it has.
struct Divergence {
  bool at_source = false;
  bool is_other_backend = false;  // As far as identities tell, which a backup changes too.
  // The partitions whose anchors must now say Anchor::kFellShort.
  std::set<int> fell_short = {};
  // Those whose records the destination no longer has where they landed.
  std::set<int> lost = {};
  // For each source partition, from where on the destination lacks its records, if that is known.
  std::vector<std::optional<Offset>> restart = {};

  bool at_destination() const { return !lost.empty(); }
  bool is_proven() const { return std::ranges::count(restart, std::optional<Offset>()) == 0; }
  bool found() const { return at_source || at_destination(); }
};

// `anchors` has at least one for each partition of `progress` and of the source.
absl::StatusOr<Divergence> FindDivergence(const Route& route, const TopicEnds& topic,
                                          const CopyProgress& progress, const Anchors& anchors);

// Whether release 1.0 left the progress, the destination's topic was never written, and the source
// has deleted nothing. All that was read may have been aborted, and reading it again doubles
// nothing.
absl::StatusOr<bool> MayStartAfresh(const Route& route, const TopicEnds& topic,
                                    const CopyProgress& progress, const Anchors& anchors);

// How far the partition has that past: its offset if all of it, 0 if nothing. None if that cannot
// be proven.
absl::StatusOr<std::optional<Offset>> SharedWith(Backend& source, const TopicPartition& partition,
                                                 const Past& past);

// The error for a divergence that was found, with the way on.
absl::Status DivergenceError(const std::string& topic, const Divergence& divergence);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_DIVERGENCE_H_
