// The topics that a mirror copies: which they are, how far each has got, and whether it may go on.
#ifndef ONCELOG_STREAM_MIRRORED_TOPICS_H_
#define ONCELOG_STREAM_MIRRORED_TOPICS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/mirror.h"
#include "stream/copy_progress.h"

namespace oncelog::stream {

// Not thread-safe, except for StoredPositions().
class MirroredTopics {
 public:
  // All three must outlive it.
  MirroredTopics(Backend& from, Backend& to, const MirrorOptions& options)
      : from_(from), to_(to), options_(options) {}

  // Starts afresh from the bookmarks, and creates or widens the destination's topics. Returns the
  // offsets from which to read the source, with a new consumer.
  absl::StatusOr<Offsets> Load();

  // Whether the source has other topics or partitions than at Load().
  absl::StatusOr<bool> Changed() const;

  // Takes in the consumer's positions, and tells whether there is anything to commit.
  absl::StatusOr<bool> Advance(const Offsets& positions);

  // Puts the progress into the open transaction; NoteCommitted() follows its commit.
  absl::Status SetBookmarks(Producer& producer) const;
  void NoteCommitted();

  // Under delete_after_copy, deletes from the source what is committed at the destination.
  absl::Status DeleteCopied();

  // Whether a bookmark holds progress that this instance did not make.
  absl::StatusOr<bool> Overtaken() const;

  // As Mirror::Positions().
  absl::StatusOr<Offsets> StoredPositions() const;

 private:
  using Listing = std::map<std::string, TopicOptions>;
  struct Topic {
    CopyProgress progress = {};
    CopyProgress committed = {};
    bool compact = false;
    std::vector<Offset> deleted = {};  // For each partition, how far the source was told to delete.
  };

  std::string BookmarkOf(const std::string& topic) const;
  absl::StatusOr<Listing> Sources() const;
  absl::StatusOr<CopyProgress> Stored(const std::string& topic) const;
  absl::StatusOr<Topic> Plan(const std::string& name, const TopicOptions& options);
  absl::Status RefuseCopyOntoItself(const std::string& name, const CopyProgress& progress);
  absl::Status CheckSameSource(const std::string& name, const Topic& topic) const;
  absl::Status Provide(const std::string& topic, const TopicOptions& source, const Listing& there);

  Backend& from_;
  Backend& to_;
  const MirrorOptions& options_;
  std::map<std::string, Topic> topics_;
  std::set<TopicPartition> moved_;  // Those that the consumer has read from since Load().
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRRORED_TOPICS_H_
