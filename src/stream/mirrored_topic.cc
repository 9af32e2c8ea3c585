#include "stream/mirrored_topic.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/status.h"
#include "stream/emptied_note.h"
#include "stream/loop_guard.h"

namespace oncelog::stream {
namespace {

absl::Status EndChanged(const std::string& topic) {
  return Fail(Error::kUnknownTopic, "topic %s was replaced or went back while it was being copied",
              Quoted(topic));
}

absl::Status SourceHasGap(const TopicPartition& partition, const std::string& gap, bool emptied) {
  return Fail(Error::kOffsetOutOfRange,
              "cannot copy all of %s partition %d: %s%s; set skip_gaps to go on without them",
              Quoted(partition.topic), partition.partition, gap,
              emptied ? ", and the destination lacks them. If this spool deleted them, the "
                        "destination was replaced or went back since: look for them in the one "
                        "that it was"
                      : " before the mirror reached them");
}

absl::Status ForeignBookmark(const std::string& name, const std::string& value) {
  return Fail(Error::kInvalidState,
              "the bookmark %s holds %s, which no mirror of this release wrote; give the mirror "
              "another name",
              Quoted(name), Quoted(value));
}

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

std::string MirroredTopic::ShardName(int shard) const {
  return route_.BookmarkName("mirror-ends", name_) + "/" + std::to_string(shard);
}

absl::StatusOr<CopyProgress> MirroredTopic::ReadProgress() const {
  const std::string name = route_.BookmarkName("mirror", name_);
  ASSIGN_OR_RETURN(const std::optional<std::string> bookmark, route_.to.Bookmark(name));
  if (!bookmark) return CopyProgress();
  if (auto progress = FromBookmark(*bookmark)) return *std::move(progress);
  return ForeignBookmark(name, *bookmark);
}

absl::StatusOr<TopicEnds> MirroredTopic::ReadAll(const TopicOptions& source) {
  ASSIGN_OR_RETURN(committed_, ReadProgress());
  progress_ = committed_;
  anchors_.partitions.resize(committed_.partitions.size());
  for (int shard = 0; shard * Anchors::kInShard < std::ssize(anchors_.partitions); ++shard) {
    ASSIGN_OR_RETURN(const auto bookmark, route_.to.Bookmark(ShardName(shard)));
    if (bookmark && !anchors_.TakeBookmark(shard, *bookmark)) {
      return ForeignBookmark(ShardName(shard), *bookmark);
    }
  }
  return TopicEnds::Of(route_, name_, source);
}

// Two handles on one log or cluster would copy for ever. The watermarks tell simulations apart,
// whose identities follow from their seeds.
absl::Status MirroredTopic::RefuseCopyOntoItself(const TopicEnds& ends) const {
  if (!ends.destination || ends.identity.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string identity, route_.to.IdentityOf(name_));
  if (identity != ends.identity) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Watermarks there, route_.to.WatermarksOf({name_, 0}));
  if (there.end < ends.marks[0].end) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "the source and the destination are the same topic %s; choose another destination",
              Quoted(name_));
}

absl::Status MirroredTopic::Provide(const TopicEnds& ends) const {
  if (!ends.destination) return route_.to.CreateTopic(name_, ends.source);
  if (ends.destination->partitions >= ends.source.partitions) return absl::OkStatus();
  TopicOptions widened = *ends.destination;
  widened.partitions = ends.source.partitions;
  return route_.to.AlterTopic(name_, widened);
}

// Ties the progress to both ends as they are, where it is not yet: it may be new, or release 1.0's.
absl::Status MirroredTopic::SetAnchors() {
  ASSIGN_OR_RETURN(const std::string birth, BirthOf(route_.to, name_));
  if (!birth.empty() && std::exchange(anchors_.destination, birth) != birth) {
    unsaved_shards_.insert(0);
  }
  anchors_.partitions.resize(progress_.partitions.size());
  for (int i = 0; i < std::ssize(progress_.partitions); ++i) {
    const CopyProgress::Partition& copied = progress_.partitions[i];
    Anchor anchor = anchors_.partitions[i];
    if (anchor.offset != copied.next || anchor.history.empty()) {
      anchor.offset = copied.next;
      ASSIGN_OR_RETURN(anchor.history, route_.from.HistoryAt({name_, i}, copied.next));
    }
    if (copied.untouched) {
      anchor.landed = 0;  // What on_error sent there is no progress.
    } else if (anchor.landed == 0) {
      ASSIGN_OR_RETURN(const Watermarks there, route_.to.WatermarksOf({name_, i}));
      anchor.landed = there.last_stable;
    }
    if (std::exchange(anchors_.partitions[i], anchor) != anchor) {
      unsaved_shards_.insert(Anchors::ShardOf(i));
    }
  }
  return absl::OkStatus();
}

absl::Status MirroredTopic::Load(const TopicOptions& source) {
  ASSIGN_OR_RETURN(const TopicEnds ends, ReadAll(source));
  const bool is_new = committed_.partitions.empty();
  if (is_new) RETURN_IF_ERROR(RefuseCopyOntoItself(ends));
  ASSIGN_OR_RETURN(const Rift rift, FindRift(route_, ends, committed_, anchors_));
  if (rift.found()) return RiftError(name_, rift);

  compact_ = source.compact;
  progress_.identity = ends.identity;
  progress_.partitions.resize(source.partitions);
  std::optional<bool> emptied;
  for (int i = 0; i < source.partitions; ++i) {
    CopyProgress::Partition& copied = progress_.partitions[i];
    const Watermarks& marks = ends.marks[i];
    if (const auto gap = GapBetween(copied, marks); gap && !route_.options.skip_gaps) {
      if (!emptied) {
        ASSIGN_OR_RETURN(emptied,
                         route_.options.delete_after_copy ? WasEmptied(route_, name_) : false);
      }
      // What went before the mirror began is no gap.
      if (!is_new || *emptied) return SourceHasGap({name_, i}, *gap, *emptied);
    }
    copied.next = std::max(copied.next, marks.start);
    copied.horizon = marks.tombstone_horizon;
    deleted_.push_back(marks.start);
  }
  RETURN_IF_ERROR(Provide(ends));
  return SetAnchors();
}

absl::StatusOr<bool> MirroredTopic::Realign(const TopicOptions& source, bool loops,
                                            const std::vector<Offset>& offsets) {
  ASSIGN_OR_RETURN(const TopicEnds ends, ReadAll(source));
  ASSIGN_OR_RETURN(Rift rift, FindRift(route_, ends, committed_, anchors_));
  const bool refused = rift.found() || loops;
  const bool chosen = !offsets.empty();
  if (!chosen && !refused) return false;
  if (!chosen && loops) return LoopGuard::LoopError(name_);
  const bool is_new = committed_.partitions.empty();
  if (is_new) RETURN_IF_ERROR(RefuseCopyOntoItself(ends));
  progress_.identity = ends.identity;
  progress_.partitions.resize(source.partitions);
  anchors_.partitions.resize(source.partitions);
  if (chosen) {
    ASSIGN_OR_RETURN(const std::vector<Offset> checked,
                     CheckedOffsets(ends, offsets, refused || is_new));
    rift.restart.assign(checked.begin(), checked.end());
  }
  bool moved = false;
  for (int i = 0; i < source.partitions; ++i) {
    if (!rift.restart[i]) return RiftError(name_, rift);
    // Going back would double records, each time that the same call is repeated.
    if (!refused && !is_new && rift.restart[i] <= progress_.partitions[i].next) continue;
    RETURN_IF_ERROR(Restart(i, ends.marks[i], rift, chosen));
    moved = true;
  }
  if (!moved) return false;
  RETURN_IF_ERROR(Provide(ends));
  RETURN_IF_ERROR(SetAnchors());
  return true;
}

absl::Status MirroredTopic::Restart(int partition, const Watermarks& marks, const Rift& rift,
                                    bool chosen) {
  CopyProgress::Partition& copied = progress_.partitions[partition];
  const Offset next = *rift.restart[partition];
  const bool moves = next != copied.next;
  if (next == 0 && (moves || chosen)) {
    // What a source deleted before it was ever copied is a gap, unless the caller asks for all.
    copied = {chosen || rift.at_destination ? marks.start : 0, marks.tombstone_horizon};
  } else {
    copied.horizon =
        chosen ? marks.tombstone_horizon : std::min(copied.horizon, marks.tombstone_horizon);
    copied.untouched &= !moves;
    copied.next = next;
  }

  Anchor old = std::exchange(anchors_.partitions[partition], {});
  if (!old.history.empty()) old.left_behind.emplace_back(old.offset, old.history);
  if (rift.at_destination && moves) old.left_behind.clear();
  auto& kept = anchors_.partitions[partition].left_behind;
  for (const auto& [offset, history] : old.left_behind) {
    ASSIGN_OR_RETURN(const auto shared,
                     SharedWith(route_.from, {name_, partition}, offset, history));
    // Unless it is part of the present past, or the caller wants it copied again.
    if (offset > 0 && shared != offset && shared <= copied.next) kept.emplace_back(offset, history);
  }
  if (kept.size() > Anchor::kMostLeftBehind) kept.erase(kept.begin());
  unsaved_shards_.insert(Anchors::ShardOf(partition));
  return absl::OkStatus();
}

absl::Status MirroredTopic::CheckSource() const {
  ASSIGN_OR_RETURN(const std::string identity, route_.from.IdentityOf(name_));
  const Anchor& first = anchors_.partitions[0];
  ASSIGN_OR_RETURN(const bool differs,
                   Differs(route_.from, {name_, 0}, first.offset, first.history));
  return differs || identity != progress_.identity ? EndChanged(name_) : absl::OkStatus();
}

absl::Status MirroredTopic::CheckDestination() const {
  ASSIGN_OR_RETURN(const bool is_another, IsReborn(route_.to, name_, anchors_.destination));
  if (is_another) return EndChanged(name_);
  // Where births tell nothing, a new topic is too short, which the longest partition shows best.
  const auto longest = std::ranges::max_element(anchors_.partitions, {}, &Anchor::landed);
  if (longest->landed == 0) return absl::OkStatus();
  const TopicPartition partition = {name_, static_cast<int>(longest - anchors_.partitions.begin())};
  const absl::Status reached = route_.to.HistoryAt(partition, longest->landed).status();
  return ErrorOf(reached) == Error::kOffsetOutOfRange ? EndChanged(name_) : reached;
}

absl::Status MirroredTopic::Advance(int partition, Offset position) {
  CopyProgress::Partition& copied = progress_.partitions[partition];
  if (position == copied.next) return absl::OkStatus();
  const TopicPartition id = {name_, partition};
  // The consumer reports removed tombstones itself, but only from its first read on.
  if (compact_ && read_since_seek_.insert(partition).second) {
    ASSIGN_OR_RETURN(const Watermarks marks, route_.from.WatermarksOf(id));
    if (const auto gap = GapBetween(copied, marks)) return SourceHasGap(id, *gap, false);
  }
  // In this order: if the old token holds last, the records and the new token are of its history.
  Anchor& anchor = anchors_.partitions[partition];
  ASSIGN_OR_RETURN(std::string history, route_.from.HistoryAt(id, position));
  ASSIGN_OR_RETURN(const bool differs, Differs(route_.from, id, anchor.offset, anchor.history));
  if (differs) return EndChanged(name_);
  anchor.offset = position;
  anchor.history = std::move(history);
  unsaved_shards_.insert(Anchors::ShardOf(partition));
  copied.next = position;
  copied.untouched = false;
  return absl::OkStatus();
}

// Where the destination has no tokens, this is the only sign that it went back during a run. It is
// committed, since these very records may make the partition long enough again.
void MirroredTopic::NoteLanded(int partition, Offset first, Offset end) {
  if (partition >= std::ssize(anchors_.partitions)) return;
  Offset& landed = anchors_.partitions[partition].landed;
  astray_ |= first < landed;
  landed = first < landed ? Anchor::kAstray : end;
  unsaved_shards_.insert(Anchors::ShardOf(partition));
}

absl::Status MirroredTopic::SetBookmarks(Producer& producer) const {
  if (progress_ != committed_) {
    RETURN_IF_ERROR(
        producer.SetBookmark(route_.BookmarkName("mirror", name_), ToBookmark(progress_)));
  }
  for (const int shard : unsaved_shards_) {
    RETURN_IF_ERROR(producer.SetBookmark(ShardName(shard), anchors_.ToBookmark(shard)));
  }
  return absl::OkStatus();
}

absl::Status MirroredTopic::NoteCommitted() {
  committed_ = progress_;
  unsaved_shards_.clear();
  return astray_ ? EndChanged(name_) : absl::OkStatus();
}

absl::Status MirroredTopic::DeleteCopied() {
  bool checked = false;
  for (int i = 0; i < std::ssize(committed_.partitions); ++i) {
    const Anchor& anchor = anchors_.partitions[i];
    if (anchor.offset != committed_.partitions[i].next || anchor.offset <= deleted_[i]) continue;
    // A source that may be emptied but takes no transaction goes without the note.
    if (!std::exchange(noted_emptied_, true)) NoteEmptied(route_, name_).IgnoreError();
    // The commit may have waited out an outage, in which either end may have been replaced.
    if (!checked) RETURN_IF_ERROR(CheckDestination());
    if (!checked || anchor.history.empty()) RETURN_IF_ERROR(CheckSource());
    checked = true;
    const absl::Status deleted =
        route_.from.DeleteBeforeIfSame({name_, i}, anchor.offset, anchor.history);
    if (ErrorOf(deleted) == Error::kInvalidState) {
      ASSIGN_OR_RETURN(const bool differs,
                       Differs(route_.from, {name_, i}, anchor.offset, anchor.history));
      if (differs) return EndChanged(name_);
    }
    RETURN_IF_ERROR(deleted);
    deleted_[i] = anchor.offset;
  }
  return absl::OkStatus();
}

}  // namespace oncelog::stream
