// The part of MirroredTopic that moves its progress, so that it can go on after a refusal.
#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/status.h"
#include "stream/mirror/loop_guard.h"
#include "stream/mirror/mirrored_topic.h"

namespace oncelog::stream {
namespace {

// One for each partition. Those before a partition's start pass if they are not to be read from.
absl::StatusOr<std::vector<Offset>> CheckedOffsets(const TopicEnds& topic,
                                                   std::vector<Offset> offsets, bool to_read) {
  if (offsets == std::vector<Offset>{0}) offsets.resize(topic.marks.size());
  if (offsets.size() != topic.marks.size()) {
    return Fail(Error::kInvalidArgument,
                "the source topic %s has %d partitions, not %d; give one offset for each, or a "
                "single 0 to copy all",
                Quoted(topic.name), topic.marks.size(), offsets.size());
  }
  for (int i = 0; i < std::ssize(offsets); ++i) {
    const Watermarks& marks = topic.marks[i];
    const Offset least = to_read ? marks.start : 0;
    if (offsets[i] == 0 || (offsets[i] >= least && offsets[i] <= marks.end)) continue;
    return Fail(Error::kOffsetOutOfRange,
                "the source's %s partition %d has no offset %d; choose 0, or from %d to %d",
                Quoted(topic.name), i, offsets[i], marks.start, marks.end);
  }
  return offsets;
}

}  // namespace

absl::StatusOr<bool> MirroredTopic::Realign(const TopicOptions& source, bool loops,
                                            const std::vector<Offset>& offsets) {
  ASSIGN_OR_RETURN(const TopicEnds ends, ReadAll(source));
  ASSIGN_OR_RETURN(Divergence divergence, Examine(ends));
  const bool refused = divergence.found() || loops;
  const bool chosen = !offsets.empty();
  if (!chosen && !refused) return false;
  if (!chosen && loops) return LoopGuard::LoopError(name_);
  const bool is_new = committed_.partitions.empty();
  if (is_new) RETURN_IF_ERROR(RefuseCopyOntoItself(ends));
  if (chosen) {
    ASSIGN_OR_RETURN(const std::vector<Offset> checked,
                     CheckedOffsets(ends, offsets, refused || is_new));
    divergence.restart.assign(checked.begin(), checked.end());
  }
  if (!divergence.is_proven()) return DivergenceError(name_, divergence);

  must_note_divergence_ = false;  // From here on the progress is only fit to commit as a whole.
  progress_.identity = ends.identity;
  // Partitions that the source has lost may come back with their pasts.
  for (int i = source.partitions; refused && i < std::ssize(anchors_.partitions); ++i) {
    std::vector<Past> pasts = Unanchor(i);
    if (!divergence.lost.contains(i)) anchors_.partitions[i].left_behind = std::move(pasts);
  }
  progress_.partitions.resize(source.partitions);
  bool moved = false;
  for (int i = 0; i < source.partitions; ++i) {
    // Going back would double records, each time that the same call is repeated.
    if (!refused && !is_new && divergence.restart[i] <= progress_.partitions[i].next) continue;
    RETURN_IF_ERROR(Restart(i, ends.marks[i], divergence, chosen));
    moved = true;
  }
  if (!moved) return false;
  RETURN_IF_ERROR(Provide(ends));
  RETURN_IF_ERROR(SetAnchors());
  return true;
}

std::vector<Past> MirroredTopic::Unanchor(int partition) {
  Anchor old = std::exchange(anchors_.partitions[partition], {});
  unsaved_shards_.insert(Anchors::ShardOf(partition));
  const CopyProgress::Partition copied = committed_.Of(partition);
  if (old.source.offset == Anchor::kFellShort) {
    old.left_behind.push_back({copied.next});
  } else if (!old.source.history.empty() && !copied.untouched) {
    old.left_behind.push_back(std::move(old.source));
  }
  return std::move(old.left_behind);
}

absl::Status MirroredTopic::Restart(int partition, const Watermarks& marks,
                                    const Divergence& divergence, bool chosen) {
  CopyProgress::Partition& copied = progress_.partitions[partition];
  const Offset next = *divergence.restart[partition];
  const bool moves = next != copied.next;
  if (next == 0 && (moves || chosen)) {
    // What a source deleted before it was ever copied is a gap, unless the caller asks for all.
    copied = {chosen || divergence.at_destination() ? marks.start : 0, marks.tombstone_horizon};
  } else {
    copied.horizon =
        chosen ? marks.tombstone_horizon : std::min(copied.horizon, marks.tombstone_horizon);
    copied.untouched &= !moves || (!chosen && next <= marks.start);
    copied.next = next;
  }

  const bool lost = divergence.lost.contains(partition);
  Anchor& anchor = anchors_.partitions[partition];
  Offset skipped = anchor.source.skipped;
  std::vector<Past> pasts = Unanchor(partition);
  if (lost && (moves || next == 0)) pasts.clear();
  std::vector<Past>& kept = anchor.left_behind;
  for (const Past& past : pasts) {
    skipped = std::max(skipped, past.skipped);
    ASSIGN_OR_RETURN(const auto shared, SharedWith(route_.from, {name_, partition}, past));
    if (next > 0 && shared == next) copied.untouched = false;
    // Unless it is part of the present past, or the caller wants it copied again.
    if (past.offset > 0 && shared != past.offset && shared <= copied.next) kept.push_back(past);
  }
  // What the source still has is settled now. Of the rest, the destination may have none.
  if (lost || copied.untouched) skipped = marks.start;
  anchor.source.skipped = std::min({skipped, marks.start, copied.next});
  if (kept.size() > Anchor::kMostLeftBehind) kept.erase(kept.begin());
  return absl::OkStatus();
}

}  // namespace oncelog::stream
