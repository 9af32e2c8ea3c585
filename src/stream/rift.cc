#include "stream/rift.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace oncelog::stream {
namespace {

absl::StatusOr<std::optional<Offset>> RestartAtSource(Backend& source,
                                                      const TopicPartition& partition,
                                                      const CopyProgress::Partition& copied,
                                                      const Anchor& anchor) {
  if (copied.untouched) return 0;
  if (anchor.history.empty()) return std::nullopt;
  const auto fork = source.DivergedAt(partition, anchor.offset, anchor.history);
  if (ErrorOf(fork.status()) == Error::kInvalidArgument) return std::nullopt;
  // The anchor says nothing of what was copied past it.
  if (fork.ok() && *fork == anchor.offset && anchor.offset != copied.next) return std::nullopt;
  return fork;
}

absl::Status ExamineSource(const Route& route, const TopicEnds& topic, const CopyProgress& progress,
                           const Anchors& anchors, Rift& rift) {
  const bool is_another =
      topic.identity != progress.identity || topic.marks.size() < progress.partitions.size();
  rift.at_source = is_another;
  for (int i = 0; i < std::min(std::ssize(topic.marks), std::ssize(progress.partitions)); ++i) {
    const CopyProgress::Partition& copied = progress.partitions[i];
    const Anchor& anchor = anchors.partitions[i];
    rift.restart[i] = copied.next;
    ASSIGN_OR_RETURN(const bool differs,
                     Differs(route.from, {topic.name, i}, anchor.offset, anchor.history));
    if (!is_another && !differs && copied.next <= topic.marks[i].end) continue;
    rift.at_source = true;
    ASSIGN_OR_RETURN(rift.restart[i], RestartAtSource(route.from, {topic.name, i}, copied, anchor));
  }
  return absl::OkStatus();
}

// Retention there raises only a partition's start, which is not looked at.
absl::Status ExamineDestination(const Route& route, const TopicEnds& topic,
                                const CopyProgress& progress, const Anchors& anchors, Rift& rift) {
  const int partitions_there = topic.destination ? topic.destination->partitions : 0;
  bool is_another = !topic.destination;
  if (!is_another) {
    ASSIGN_OR_RETURN(is_another, IsReborn(route.to, topic.name, anchors.destination));
  }
  for (int i = 0; i < std::min(std::ssize(topic.marks), std::ssize(progress.partitions)); ++i) {
    if (progress.partitions[i].untouched) continue;
    Watermarks there;
    if (i < partitions_there) {
      ASSIGN_OR_RETURN(there, route.to.WatermarksOf({topic.name, i}));
      if (!is_another && there.end >= anchors.partitions[i].landed) continue;
    }
    rift.at_destination = true;
    rift.restart[i] = there.end == 0 ? std::optional<Offset>(0) : std::nullopt;
  }
  return absl::OkStatus();
}

std::string ListOffsets(const std::vector<std::optional<Offset>>& offsets) {
  constexpr std::size_t kMostShown = 256;
  const auto show = [](std::string* out, const std::optional<Offset>& offset) {
    *out += offset ? std::to_string(*offset) : "?";
  };
  return absl::StrJoin(absl::MakeSpan(offsets).subspan(0, kMostShown), ",", show) +
         (offsets.size() > kMostShown ? ",..." : "");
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

absl::StatusOr<Rift> FindRift(const Route& route, const TopicEnds& topic,
                              const CopyProgress& progress, const Anchors& anchors) {
  Rift rift;
  rift.restart.resize(topic.marks.size(), 0);
  if (progress.partitions.empty()) return rift;
  RETURN_IF_ERROR(ExamineSource(route, topic, progress, anchors, rift));
  RETURN_IF_ERROR(ExamineDestination(route, topic, progress, anchors, rift));
  return rift;
}

absl::Status RiftError(const std::string& topic, const Rift& rift) {
  std::string way;
  if (std::ranges::count(rift.restart, std::optional<Offset>()) == 0) {
    way = absl::StrFormat("(--realign=%s), which goes on from the offsets %s", topic,
                          ListOffsets(rift.restart));
  } else {
    way = absl::StrFormat(
        "(--realign=%s=%s), and for each ? give the source offset from which the destination "
        "lacks that partition's records: 0 if it has none of them",
        topic, ListOffsets(rift.restart));
  }
  return Fail(Error::kInvalidState,
              "the %s topic %s was replaced or went back since the mirror copied it, so nothing "
              "more is copied or deleted%s. To go on without copying a record twice, call "
              "Realign() for this topic %s. Under another name the mirror would copy every topic "
              "again; do not use another name",
              !rift.at_destination ? "source"
              : rift.at_source     ? "source and destination"
                                   : "destination",
              Quoted(topic),
              rift.at_destination ? "; what the source has deleted cannot be sent again" : "", way);
}

}  // namespace oncelog::stream
