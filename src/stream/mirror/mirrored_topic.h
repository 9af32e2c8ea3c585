// One topic of a mirror: how far it has got, and whether that still holds at both ends.
#ifndef ONCELOG_STREAM_MIRROR_MIRRORED_TOPIC_H_
#define ONCELOG_STREAM_MIRROR_MIRRORED_TOPIC_H_

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stream/mirror/copy_progress.h"
#include "stream/mirror/divergence.h"
#include "stream/mirror/route.h"

namespace oncelog::stream {

// Once it is loaded, a call that finds an end changed gives kUnknownTopic. Loading it anew then
// says how. Not thread-safe.
class MirroredTopic {
 public:
  MirroredTopic(const Route& route, std::string name) : route_(route), name_(std::move(name)) {}

  // As committed at the destination. Without partitions if nothing is.
  absl::StatusOr<CopyProgress> ReadProgress() const;

  // Starts from the bookmarks, and creates or widens the destination's topic.
  // Errors: kInvalidState for a divergence; kOffsetOutOfRange for a gap.
  absl::Status Load(const TopicOptions& source);

  // In place of Load(): as Mirror::Realign(). False if nothing moves; otherwise the bookmarks are
  // to be committed.
  absl::StatusOr<bool> Realign(const TopicOptions& source, bool loops,
                               const std::vector<Offset>& offsets);

  // Whether either failed because a source partition ends before the progress, which nothing would
  // show once it has grown again. The bookmarks are then to be committed.
  bool must_note_divergence() const { return must_note_divergence_; }

  const CopyProgress& progress() const { return progress_; }
  bool is_saved() const { return progress_ == committed_ && unsaved_shards_.empty(); }
  bool IsOurs(const CopyProgress& stored) const {
    return stored == committed_ || stored == progress_;
  }

  // Whether each end is still the same topic.
  absl::Status CheckSource() const;
  absl::Status CheckDestination() const;

  // The source's token at `position`, if the partition's records are those that were read before.
  absl::StatusOr<std::string> TokenAt(int partition, Offset position);
  // The partition is read up to `position`, which has that token.
  void Advance(int partition, Offset position, std::string token);
  // The open transaction's records lie from `first` to before `end` at the destination.
  void NoteLanded(int partition, Offset first, Offset end);
  // The consumer has been moved, and so reports removed tombstones only from its next read on.
  void NoteSeek() { read_since_seek_.clear(); }

  absl::Status SetBookmarks(Producer& producer) const;
  absl::Status NoteCommitted();

  // Deletes from the source what is committed, and durable, at the destination.
  absl::Status DeleteCopied();

 private:
  absl::StatusOr<TopicEnds> ReadAll(const TopicOptions& source);
  // As FindDivergence(), and notes in the anchors which partitions fell short.
  absl::StatusOr<Divergence> Examine(const TopicEnds& ends);
  absl::Status RefuseCopyOntoItself(const TopicEnds& ends) const;
  absl::Status Provide(const TopicEnds& ends) const;
  absl::Status SetAnchors();
  // Moves the progress to the divergence's offset for it, which the caller may have `chosen`.
  absl::Status Restart(int partition, const Watermarks& marks, const Divergence& divergence,
                       bool chosen);
  // Empties the partition's anchor, and returns the pasts that the destination holds of it.
  std::vector<Past> Unanchor(int partition);
  std::string ShardName(int shard) const;

  const Route route_;
  const std::string name_;
  bool compact_ = false;
  CopyProgress progress_;
  CopyProgress committed_;
  Anchors anchors_;  // They go with `progress_`.
  std::set<int> unsaved_shards_;
  bool must_note_divergence_ = false;
  std::set<int> read_since_seek_;
  std::vector<Offset> deleted_;  // For each partition, where the source is known to start.
  bool noted_emptied_ = false;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_MIRRORED_TOPIC_H_
