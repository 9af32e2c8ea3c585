#include "stream/mirror/mirrored_topic.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/status.h"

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
  anchors_.WidenTo(committed_.partitions.size());
  // A full shard may have another after it, of partitions that the progress no longer has.
  for (int shard = 0; !committed_.partitions.empty() &&
                      shard * Anchors::kInShard <= std::ssize(anchors_.partitions);
       ++shard) {
    ASSIGN_OR_RETURN(const auto bookmark, route_.to.Bookmark(ShardName(shard)));
    if (bookmark && !anchors_.TakeBookmark(shard, *bookmark)) {
      return ForeignBookmark(ShardName(shard), *bookmark);
    }
  }
  anchors_.WidenTo(source.partitions);
  for (int i = 0; i < std::ssize(committed_.partitions); ++i) {  // Release 1.0 did not note this.
    const CopyProgress::Partition& copied = committed_.partitions[i];
    if (copied.untouched) anchors_.partitions[i].source.skipped = copied.next;
  }
  return TopicEnds::Of(route_, name_, source);
}

absl::StatusOr<Divergence> MirroredTopic::Examine(const TopicEnds& ends) {
  ASSIGN_OR_RETURN(Divergence divergence, FindDivergence(route_, ends, committed_, anchors_));
  must_note_divergence_ = !divergence.fell_short.empty();
  for (const int partition : divergence.fell_short) {
    anchors_.partitions[partition].source.offset = Anchor::kFellShort;
    anchors_.partitions[partition].source.history.clear();
    unsaved_shards_.insert(Anchors::ShardOf(partition));
  }
  return divergence;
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
  for (int i = 0; i < std::ssize(progress_.partitions); ++i) {
    const CopyProgress::Partition& copied = progress_.partitions[i];
    Anchor anchor = anchors_.partitions[i];
    if (anchor.source.offset != copied.next || anchor.source.history.empty()) {
      anchor.source.offset = copied.next;
      ASSIGN_OR_RETURN(anchor.source.history, route_.from.HistoryAt({name_, i}, copied.next));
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
  ASSIGN_OR_RETURN(const Divergence divergence, Examine(ends));
  if (divergence.at_source) return DivergenceError(name_, divergence);
  if (divergence.at_destination()) {
    ASSIGN_OR_RETURN(const bool afresh, MayStartAfresh(route_, ends, committed_, anchors_));
    if (!afresh) return DivergenceError(name_, divergence);
    progress_.partitions.clear();
  }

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
    if (copied.next < marks.start)
      copied.next = anchors_.partitions[i].source.skipped = marks.start;
    copied.horizon = marks.tombstone_horizon;
    deleted_.push_back(marks.start);
  }
  RETURN_IF_ERROR(Provide(ends));
  return SetAnchors();
}

absl::Status MirroredTopic::CheckSource() const {
  ASSIGN_OR_RETURN(const std::string identity, route_.from.IdentityOf(name_));
  const Anchor& first = anchors_.partitions[0];
  ASSIGN_OR_RETURN(const bool differs, Differs(route_.from, {name_, 0}, first.source));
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

absl::StatusOr<std::string> MirroredTopic::TokenAt(int partition, Offset position) {
  const TopicPartition id = {name_, partition};
  // The consumer reports removed tombstones itself, but only from its first read on.
  if (compact_ && read_since_seek_.insert(partition).second) {
    ASSIGN_OR_RETURN(const Watermarks marks, route_.from.WatermarksOf(id));
    if (const auto gap = GapBetween(progress_.partitions[partition], marks)) {
      return SourceHasGap(id, *gap, false);
    }
  }
  // In this order: if the old token holds last, the records and the new token are of its history.
  const Anchor& anchor = anchors_.partitions[partition];
  ASSIGN_OR_RETURN(std::string token, route_.from.HistoryAt(id, position));
  ASSIGN_OR_RETURN(const bool differs, Differs(route_.from, id, anchor.source));
  if (differs) return EndChanged(name_);
  return token;
}

void MirroredTopic::Advance(int partition, Offset position, std::string token) {
  anchors_.partitions[partition].source.offset = position;
  anchors_.partitions[partition].source.history = std::move(token);
  unsaved_shards_.insert(Anchors::ShardOf(partition));
  progress_.partitions[partition].next = position;
  progress_.partitions[partition].untouched = false;
}

// Where the destination has no tokens, this is the only sign that it went back during a run. It is
// committed, since these very records may make the partition long enough again.
void MirroredTopic::NoteLanded(int partition, Offset first, Offset end) {
  if (partition >= std::ssize(progress_.partitions)) return;
  Offset& landed = anchors_.partitions[partition].landed;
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
  const bool astray = std::ranges::count(anchors_.partitions, Anchor::kAstray, &Anchor::landed) > 0;
  return astray ? EndChanged(name_) : absl::OkStatus();
}

absl::Status MirroredTopic::DeleteCopied() {
  bool checked = false;
  for (int i = 0; i < std::ssize(committed_.partitions); ++i) {
    const Past& copied = anchors_.partitions[i].source;
    if (copied.offset != committed_.partitions[i].next || copied.offset <= deleted_[i]) continue;
    // A source that may be emptied but takes no transaction goes without the note.
    if (!std::exchange(noted_emptied_, true)) NoteEmptied(route_, name_).IgnoreError();
    // The commit may have waited out an outage, in which either end may have been replaced.
    if (!checked) RETURN_IF_ERROR(CheckDestination());
    if (!checked || copied.history.empty()) RETURN_IF_ERROR(CheckSource());
    checked = true;
    const absl::Status deleted =
        route_.from.DeleteBeforeIfSame({name_, i}, copied.offset, copied.history);
    if (ErrorOf(deleted) == Error::kInvalidState) {
      ASSIGN_OR_RETURN(const bool differs, Differs(route_.from, {name_, i}, copied));
      if (differs) return EndChanged(name_);
    }
    RETURN_IF_ERROR(deleted);
    deleted_[i] = copied.offset;
  }
  return absl::OkStatus();
}

}  // namespace oncelog::stream
