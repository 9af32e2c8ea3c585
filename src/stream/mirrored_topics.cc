#include "stream/mirrored_topics.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/status.h"

namespace oncelog::stream {
namespace {

absl::Status SourceReplaced(const std::string& topic) {
  return Fail(Error::kInvalidState,
              "the source topic %s was replaced since the mirror began to copy it; to copy the new "
              "one from its start, give the mirror another name",
              Quoted(topic));
}

absl::Status SourceHasGap(const TopicPartition& partition, const std::string& gap) {
  return Fail(Error::kOffsetOutOfRange,
              "cannot copy all of %s partition %d: %s before the mirror reached them; set "
              "skip_gaps to go on without them",
              Quoted(partition.topic), partition.partition, gap);
}

}  // namespace

std::string MirroredTopics::BookmarkOf(const std::string& topic) const {
  return "mirror/" + options_.name + "/" + topic;
}

absl::StatusOr<MirroredTopics::Listing> MirroredTopics::Sources() const {
  ASSIGN_OR_RETURN(Listing all, from_.ListTopics());
  if (options_.topics.empty()) return all;
  Listing chosen;
  for (const std::string& name : options_.topics) {
    const auto found = all.find(name);
    if (found == all.end()) {
      return Fail(Error::kUnknownTopic, "the source has no topic %s; create it first",
                  Quoted(name));
    }
    chosen.insert(*found);
  }
  return chosen;
}

absl::StatusOr<CopyProgress> MirroredTopics::Stored(const std::string& topic) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> bookmark, to_.Bookmark(BookmarkOf(topic)));
  if (!bookmark) return CopyProgress();
  if (auto progress = FromBookmark(*bookmark)) return *std::move(progress);
  return Fail(Error::kInvalidState,
              "the bookmark %s holds %s, which no mirror of this release wrote; give the mirror "
              "another name",
              Quoted(BookmarkOf(topic)), Quoted(*bookmark));
}

absl::Status MirroredTopics::Provide(const std::string& topic, const TopicOptions& source,
                                     const Listing& there) {
  const auto existing = there.find(topic);
  if (existing == there.end()) return to_.CreateTopic(topic, source);
  if (existing->second.partitions >= source.partitions) return absl::OkStatus();
  TopicOptions widened = existing->second;
  widened.partitions = source.partitions;
  return to_.AlterTopic(topic, widened);
}

// Two handles on one log or cluster would copy for ever. The watermarks tell simulations apart,
// whose identities follow from their seeds.
absl::Status MirroredTopics::RefuseCopyOntoItself(const std::string& name,
                                                  const CopyProgress& progress) {
  const absl::StatusOr<std::string> identity = to_.IdentityOf(name);
  if (ErrorOf(identity.status()) == Error::kUnknownTopic) return absl::OkStatus();
  RETURN_IF_ERROR(identity.status());
  if (identity->empty() || *identity != progress.identity) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Watermarks source, from_.WatermarksOf({name, 0}));
  ASSIGN_OR_RETURN(const Watermarks destination, to_.WatermarksOf({name, 0}));
  if (destination.end < source.end) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "the source and the destination are the same topic %s; choose another destination",
              Quoted(name));
}

absl::StatusOr<MirroredTopics::Topic> MirroredTopics::Plan(const std::string& name,
                                                           const TopicOptions& options) {
  ASSIGN_OR_RETURN(const CopyProgress stored, Stored(name));
  Topic topic = {.progress = stored, .committed = stored, .compact = options.compact};
  CopyProgress& progress = topic.progress;
  ASSIGN_OR_RETURN(progress.identity, from_.IdentityOf(name));
  const bool is_new = stored.partitions.empty();
  if (is_new) {
    RETURN_IF_ERROR(RefuseCopyOntoItself(name, progress));
  } else if (progress.identity != stored.identity ||
             std::ssize(stored.partitions) > options.partitions) {
    return SourceReplaced(name);
  }
  progress.partitions.resize(options.partitions);
  for (int i = 0; i < options.partitions; ++i) {
    CopyProgress::Partition& copied = progress.partitions[i];
    ASSIGN_OR_RETURN(const Watermarks marks, from_.WatermarksOf({name, i}));
    if (copied.next > marks.end) return SourceReplaced(name);
    const std::optional<std::string> gap = GapBetween(copied, marks);
    if (gap && !is_new && !options_.skip_gaps) return SourceHasGap({name, i}, *gap);
    copied.next = std::max(copied.next, marks.start);
    copied.horizon = marks.tombstone_horizon;
  }
  return topic;
}

absl::StatusOr<Offsets> MirroredTopics::Load() {
  topics_.clear();
  moved_.clear();
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  ASSIGN_OR_RETURN(const Listing there, to_.ListTopics());
  Offsets next;
  for (const auto& [name, options] : sources) {
    ASSIGN_OR_RETURN(Topic topic, Plan(name, options));
    RETURN_IF_ERROR(Provide(name, options, there));
    for (int i = 0; i < options.partitions; ++i) {
      next[{name, i}] = topic.progress.partitions[i].next;
    }
    topics_[name] = std::move(topic);
  }
  return next;
}

absl::StatusOr<bool> MirroredTopics::Changed() const {
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  return !std::ranges::equal(sources, topics_, [](const auto& source, const auto& known) {
    return source.first == known.first &&
           source.second.partitions == std::ssize(known.second.progress.partitions);
  });
}

absl::Status MirroredTopics::CheckSameSource(const std::string& name, const Topic& topic) const {
  ASSIGN_OR_RETURN(const std::string identity, from_.IdentityOf(name));
  return identity == topic.progress.identity ? absl::OkStatus() : SourceReplaced(name);
}

absl::StatusOr<bool> MirroredTopics::Advance(const Offsets& positions) {
  for (const auto& [partition, position] : positions) {
    Topic& topic = topics_[partition.topic];
    CopyProgress::Partition& copied = topic.progress.partitions[partition.partition];
    if (position == copied.next) continue;
    // The consumer reports removed tombstones itself, but only from its first read on.
    if (topic.compact && moved_.insert(partition).second) {
      ASSIGN_OR_RETURN(const Watermarks marks, from_.WatermarksOf(partition));
      if (auto gap = GapBetween(copied, marks)) return SourceHasGap(partition, *gap);
    }
    copied.next = position;
    copied.untouched = false;
  }
  bool advanced = false;
  for (const auto& [name, topic] : topics_) {
    if (topic.progress == topic.committed) continue;
    RETURN_IF_ERROR(CheckSameSource(name, topic));
    advanced = true;
  }
  return advanced;
}

absl::Status MirroredTopics::SetBookmarks(Producer& producer) const {
  for (const auto& [name, topic] : topics_) {
    if (topic.progress == topic.committed) continue;
    RETURN_IF_ERROR(producer.SetBookmark(BookmarkOf(name), ToBookmark(topic.progress)));
  }
  return absl::OkStatus();
}

void MirroredTopics::NoteCommitted() {
  for (auto& [name, topic] : topics_) topic.committed = topic.progress;
}

absl::Status MirroredTopics::DeleteCopied() {
  if (!options_.delete_after_copy) return absl::OkStatus();
  RETURN_IF_ERROR(to_.Sync());
  for (auto& [name, topic] : topics_) {
    topic.deleted.resize(topic.committed.partitions.size());
    for (int i = 0; i < std::ssize(topic.deleted); ++i) {
      const Offset copied = topic.committed.partitions[i].next;
      if (copied <= topic.deleted[i]) continue;
      // The commit may have waited out an outage, and offsets mean nothing in a replacement.
      RETURN_IF_ERROR(CheckSameSource(name, topic));
      RETURN_IF_ERROR(from_.DeleteBefore({name, i}, copied));
      topic.deleted[i] = copied;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> MirroredTopics::Overtaken() const {
  for (const auto& [name, topic] : topics_) {
    ASSIGN_OR_RETURN(const CopyProgress stored, Stored(name));
    if (stored != topic.committed && stored != topic.progress) return true;
  }
  return false;
}

absl::StatusOr<Offsets> MirroredTopics::StoredPositions() const {
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  Offsets positions;
  for (const auto& [name, options] : sources) {
    ASSIGN_OR_RETURN(CopyProgress stored, Stored(name));
    stored.partitions.resize(options.partitions);
    for (int i = 0; i < options.partitions; ++i) positions[{name, i}] = stored.partitions[i].next;
  }
  return positions;
}

}  // namespace oncelog::stream
