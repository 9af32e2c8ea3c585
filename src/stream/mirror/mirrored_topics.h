// The topics that a mirror copies: which they are, how far each has got, and whether it may go on.
#ifndef ONCELOG_STREAM_MIRROR_MIRRORED_TOPICS_H_
#define ONCELOG_STREAM_MIRROR_MIRRORED_TOPICS_H_

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stream/mirror/loop_guard.h"
#include "stream/mirror/mirrored_topic.h"
#include "stream/mirror/route.h"

namespace oncelog::stream {

// For each partition, where one transaction's records lie at the destination.
struct Landing {
  Offset first = 0;
  Offset end = 0;
};
using Landings = std::map<TopicPartition, Landing>;

// What a transaction will note of its progress. It is found out before the transaction begins: that
// takes requests for each topic and partition, and many could outlast its timeout.
struct ProgressUpdate {
  std::map<TopicPartition, std::pair<Offset, std::string>> ends = {};  // Positions and tokens.
  std::map<std::string, std::string> bookmarks = {};                   // The loop guard's.
};

// After any failure, Load() it again. Not thread-safe, except for StoredPositions().
class MirroredTopics {
 public:
  explicit MirroredTopics(const Route& route) : route_(route), guard_(route) {}

  // Starts afresh from the bookmarks, and creates or widens the destination's topics.
  absl::Status Load();

  // In place of Load(): as MirroredTopic::Realign(), for that topic alone.
  absl::StatusOr<bool> Realign(const std::string& name, const std::vector<Offset>& offsets);

  // After either has failed: drops all but the topics that must_note_divergence(). True if there
  // are any; a transaction without records must then note them.
  bool KeepDivergencesToNote();

  // The offsets from which to read the source. The consumer must then be moved to them.
  Offsets Rewind();

  // Other mirrors may have begun since the last run.
  void NoteNewRun() { guard_.LookAgain(); }

  // Whether the source has other topics or partitions than at Load().
  absl::StatusOr<bool> Changed() const;
  // Whether each topic is still the same at both ends, even if it has nothing to copy.
  absl::Status CheckEnds() const;

  std::size_t size() const { return topics_.size(); }

  // Takes the positions that a poll moved: whether there is anything to commit, and whether it may
  // be copied.
  absl::StatusOr<bool> Prepare(const Offsets& positions);
  // Whether, after that, a transaction without records has to come first.
  bool must_commit_first() const { return guard_.has_unsaved_turn(); }

  // For a transaction that will copy up to `positions`.
  absl::StatusOr<ProgressUpdate> UpdateTo(const Offsets& positions);
  // Puts the progress into that transaction. NoteCommitted() follows its commit.
  absl::Status SetBookmarks(Producer& producer, const ProgressUpdate& update,
                            const Landings& landings);
  absl::Status NoteCommitted();

  // Under delete_after_copy, deletes from the source what is committed at the destination.
  absl::Status DeleteCopied();

  // Whether a bookmark holds progress that this instance did not make.
  absl::StatusOr<bool> Overtaken() const;

  // As Mirror::Positions().
  absl::StatusOr<Offsets> StoredPositions() const;

 private:
  using Listing = std::map<std::string, TopicOptions>;

  absl::StatusOr<Listing> Sources() const;
  void Clear();
  MirroredTopic& Add(const std::string& name);

  const Route route_;
  LoopGuard guard_;
  std::map<std::string, MirroredTopic> topics_;
  // So that a transaction costs nothing for the topics that it leaves alone.
  std::set<std::string> unsaved_;    // All that may have bookmarks to set.
  std::set<std::string> undeleted_;  // All whose source may have copied records to delete.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_MIRRORED_TOPICS_H_
