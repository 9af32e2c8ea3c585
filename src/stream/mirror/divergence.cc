#include "stream/mirror/divergence.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_join.h"
#include "base/formatted.h"
#include "base/status.h"
#include "stream/mirror/loop_guard.h"

namespace oncelog::stream {
namespace {

// Whether, of its first `shared` offsets, the source has records again that the mirror never saw.
bool HasSkipped(const Watermarks& marks, const Past& past, Offset shared) {
  return marks.start < std::min(past.skipped, shared);
}

// The destination holds each past that the mirror has copied, so it lacks what none of them shares.
absl::StatusOr<std::optional<Offset>> RestartAtSource(Backend& source,
                                                      const TopicPartition& partition,
                                                      const Watermarks& marks,
                                                      const CopyProgress::Partition& copied,
                                                      const Anchor& anchor) {
  const Past& latest = anchor.source;
  ASSIGN_OR_RETURN(std::optional<Offset> restart, SharedWith(source, partition, latest));
  if (copied.untouched) {
    restart = std::min(restart.value_or(0), marks.start);
  } else if (!restart || HasSkipped(marks, latest, *restart) ||
             (restart == latest.offset && latest.offset != copied.next)) {
    return std::nullopt;  // In the last case, the anchor says nothing of what was copied past it.
  }
  for (const Past& past : anchor.left_behind) {
    ASSIGN_OR_RETURN(const auto shared, SharedWith(source, partition, past));
    if (!shared || HasSkipped(marks, past, *shared)) return std::nullopt;
    restart = std::max(restart, shared);
  }
  return restart;
}

// Whether the progress is of the partition's past, and no further back than the destination is.
absl::StatusOr<bool> Holds(Backend& source, const TopicPartition& partition, Offset next,
                           const Anchor& anchor) {
  ASSIGN_OR_RETURN(const bool differs, Differs(source, partition, anchor.source));
  if (differs || anchor.source.offset == Anchor::kFellShort) return false;
  for (const Past& past : anchor.left_behind) {
    if (past.offset <= next) continue;
    ASSIGN_OR_RETURN(const auto shared, SharedWith(source, partition, past));
    if (shared > next) return false;
  }
  return true;
}

// For a partition that ends before the progress: whether its anchor would still show that something
// is wrong once it has grown.
absl::StatusOr<bool> WillAlwaysDiffer(Backend& source, const TopicPartition& partition,
                                      const Past& latest) {
  if (latest.offset == Anchor::kFellShort) return true;
  if (source.HistoryCoversRecords()) return Differs(source, partition, latest);
  ASSIGN_OR_RETURN(const auto shared, SharedWith(source, partition, latest));
  return shared && shared < latest.offset;  // It is another topic.
}

absl::Status ExamineSource(const Route& route, const TopicEnds& topic, const CopyProgress& progress,
                           const Anchors& anchors, Divergence& divergence) {
  divergence.is_other_backend = topic.identity != progress.identity;
  const bool is_another =
      divergence.is_other_backend || topic.marks.size() < progress.partitions.size();
  divergence.at_source = is_another;
  std::vector<int> moved;
  for (int i = 0; i < std::ssize(topic.marks); ++i) {
    const CopyProgress::Partition copied = progress.Of(i);
    const Anchor& anchor = anchors.partitions[i];
    divergence.restart[i] = copied.next;
    const TopicPartition partition = {topic.name, i};
    const Watermarks& marks = topic.marks[i];
    ASSIGN_OR_RETURN(const bool holds, Holds(route.from, partition, copied.next, anchor));
    const bool is_short = marks.end < copied.next;
    const bool has_skipped = HasSkipped(marks, anchor.source, copied.next);
    if (holds && !is_another && !is_short && !has_skipped) continue;
    divergence.at_source = true;
    ASSIGN_OR_RETURN(divergence.restart[i],
                     RestartAtSource(route.from, partition, marks, copied, anchor));
    if (copied.untouched) continue;
    if (divergence.restart[i] != copied.next) moved.push_back(i);
    if (is_short && !is_another) {
      ASSIGN_OR_RETURN(const bool lasts, WillAlwaysDiffer(route.from, partition, anchor.source));
      if (!lasts) divergence.fell_short.insert(i);
    }
  }
  if (moved.empty()) return absl::OkStatus();
  // A mirror that fills the source brings the same records again, at offsets that look new.
  ASSIGN_OR_RETURN(const bool is_filled, WasFilledByAMirror(route, topic.name));
  if (is_filled) std::ranges::for_each(moved, [&](int i) { divergence.restart[i].reset(); });
  return absl::OkStatus();
}

// Progress that has no anchors yet says only that something was copied.
absl::StatusOr<bool> LacksUnanchored(const Route& route, const TopicEnds& topic,
                                     const CopyProgress& progress, const Anchors& anchors) {
  const auto is_set = [](const Anchor& anchor) { return anchor.source.offset > 0; };
  if (!progress.touched() || std::ranges::any_of(anchors.partitions, is_set)) return false;
  return WasNeverWritten(route.to, topic.name);
}

// Retention there raises only a partition's start, which is not looked at.
absl::Status ExamineDestination(const Route& route, const TopicEnds& topic,
                                const CopyProgress& progress, const Anchors& anchors,
                                Divergence& divergence) {
  const int partitions_there = topic.destination ? topic.destination->partitions : 0;
  ASSIGN_OR_RETURN(bool is_another, LacksUnanchored(route, topic, progress, anchors));
  if (topic.destination && !is_another) {
    ASSIGN_OR_RETURN(is_another, IsReborn(route.to, topic.name, anchors.destination));
  }
  for (int i = 0; i < std::ssize(anchors.partitions); ++i) {
    const Anchor& anchor = anchors.partitions[i];
    if (progress.Of(i).untouched && anchor.left_behind.empty()) continue;
    Watermarks there;
    if (i < partitions_there) {
      ASSIGN_OR_RETURN(there, route.to.WatermarksOf({topic.name, i}));
      if (!is_another && there.end >= anchor.landed) continue;
    }
    divergence.lost.insert(i);
    if (i >= std::ssize(divergence.restart)) continue;
    divergence.restart[i] = there.end == 0 ? std::optional<Offset>(0) : std::nullopt;
  }
  return absl::OkStatus();
}

std::string ListOffsets(absl::Span<const std::optional<Offset>> offsets) {
  return absl::StrJoin(offsets, ",", [](std::string* out, const std::optional<Offset>& offset) {
    *out += offset ? std::to_string(*offset) : "?";
  });
}

std::string WayOn(const std::string& topic, const Divergence& divergence) {
  constexpr std::size_t kMostShown = 32;
  if (divergence.is_proven()) {
    return Formatted("(--realign=%s), which goes on from the offsets %s%s", topic,
                     ListOffsets(absl::MakeSpan(divergence.restart).subspan(0, kMostShown)),
                     divergence.restart.size() > kMostShown ? ",.." : "");
  }
  return Formatted(
      "(--realign=%s=%s), and for each ? give the source offset from which the destination lacks "
      "that partition's records: 0 if it has none of them",
      topic, ListOffsets(divergence.restart));
}

}  // namespace

absl::StatusOr<TopicEnds> TopicEnds::Of(const Route& route, const std::string& name,
                                        const TopicOptions& source) {
  TopicEnds topic = {name, source};
  ASSIGN_OR_RETURN(topic.identity, route.from.IdentityOf(name));
  for (int i = 0; i < source.partitions; ++i) {
    ASSIGN_OR_RETURN(topic.marks.emplace_back(), route.from.WatermarksOf({name, i}));
  }
  ASSIGN_OR_RETURN(topic.destination, FindTopic(route.to, name));
  return topic;
}

absl::StatusOr<Divergence> FindDivergence(const Route& route, const TopicEnds& topic,
                                          const CopyProgress& progress, const Anchors& anchors) {
  Divergence divergence;
  divergence.restart.resize(topic.marks.size(), 0);
  if (progress.partitions.empty()) return divergence;
  RETURN_IF_ERROR(ExamineSource(route, topic, progress, anchors, divergence));
  RETURN_IF_ERROR(ExamineDestination(route, topic, progress, anchors, divergence));
  return divergence;
}

absl::StatusOr<bool> MayStartAfresh(const Route& route, const TopicEnds& topic,
                                    const CopyProgress& progress, const Anchors& anchors) {
  const auto is_whole = [](const Watermarks& marks) { return marks.start == 0; };
  if (!topic.destination || !std::ranges::all_of(topic.marks, is_whole)) return false;
  return LacksUnanchored(route, topic, progress, anchors);
}

absl::StatusOr<std::optional<Offset>> SharedWith(Backend& source, const TopicPartition& partition,
                                                 const Past& past) {
  if (past.history.empty()) return std::nullopt;
  const absl::StatusOr<std::optional<Offset>> fork =
      source.DivergedAt(partition, past.offset, past.history);
  if (ErrorOf(fork.status()) == Error::kInvalidArgument) return std::nullopt;  // Another backend's.
  return fork;
}

absl::Status DivergenceError(const std::string& topic, const Divergence& divergence) {
  const char* const end = !divergence.at_destination() ? "source"
                          : divergence.at_source       ? "source and destination"
                                                       : "destination";
  return Fail(
      Error::kInvalidState,
      "the %s topic %s was replaced or went back since the mirror copied it, so nothing "
      "more is copied or deleted%s. To go on without copying a record twice, call "
      "Realign() for this topic %s. Under another name the mirror would copy every topic "
      "again%s",
      end, Quoted(topic),
      divergence.at_destination() ? "; what the source has deleted cannot be sent again" : "",
      WayOn(topic, divergence),
      divergence.is_other_backend ? ", which is right only if this is a second source" : "");
}

}  // namespace oncelog::stream
