#include "stream/mirror/mirrored_topics.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>

#include "base/status.h"
#include "stream/runner.h"

namespace oncelog::stream {

absl::StatusOr<MirroredTopics::Listing> MirroredTopics::Sources() const {
  if (route_.options.topics.empty()) return route_.from.ListTopics();
  Listing chosen;
  for (const std::string& name : route_.options.topics) {
    ASSIGN_OR_RETURN(const std::optional<TopicOptions> options, FindTopic(route_.from, name));
    if (!options) {
      return Fail(Error::kUnknownTopic, "the source has no topic %s; create it first",
                  Quoted(name));
    }
    chosen[name] = *options;
  }
  return chosen;
}

void MirroredTopics::Clear() {
  topics_.clear();
  unsaved_.clear();
  undeleted_.clear();
  guard_.Forget();
}

MirroredTopic& MirroredTopics::Add(const std::string& name) {
  unsaved_.insert(name);
  undeleted_.insert(name);
  return topics_.try_emplace(name, route_, name).first->second;
}

absl::Status MirroredTopics::Load() {
  Clear();
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  absl::Status first;
  for (const auto& [name, options] : sources) {
    const absl::Status loaded = Add(name).Load(options);
    first.Update(loaded);
    // What stops one topic may have shortened others, which must be noted before they grow again.
    if (IsOutage(loaded)) break;
  }
  return first;
}

bool MirroredTopics::KeepDivergencesToNote() {
  guard_.Forget();
  std::erase_if(topics_, [](const auto& entry) { return !entry.second.must_note_divergence(); });
  for (std::set<std::string>* names : {&unsaved_, &undeleted_}) {
    std::erase_if(*names, [&](const std::string& name) { return !topics_.contains(name); });
  }
  return !topics_.empty();
}

absl::StatusOr<bool> MirroredTopics::Realign(const std::string& name,
                                             const std::vector<Offset>& offsets) {
  Clear();
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  const auto source = sources.find(name);
  if (source == sources.end()) {
    return Fail(Error::kUnknownTopic, "the mirror copies no topic %s; check the name",
                Quoted(name));
  }
  ASSIGN_OR_RETURN(const std::optional<TopicOptions> there, FindTopic(route_.to, name));
  ASSIGN_OR_RETURN(const bool loops, there ? guard_.TakeTurn(name) : false);
  return Add(name).Realign(source->second, loops, offsets);
}

Offsets MirroredTopics::Rewind() {
  Offsets next;
  for (auto& [name, topic] : topics_) {
    topic.NoteSeek();
    int number = 0;
    for (const auto& partition : topic.progress().partitions)
      next[{name, number++}] = partition.next;
  }
  return next;
}

absl::StatusOr<bool> MirroredTopics::Changed() const {
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  return !std::ranges::equal(sources, topics_, [](const auto& source, const auto& known) {
    return source.first == known.first &&
           source.second.partitions == std::ssize(known.second.progress().partitions);
  });
}

absl::Status MirroredTopics::CheckEnds() const {
  for (const auto& [name, topic] : topics_) {
    RETURN_IF_ERROR(topic.CheckSource());
    RETURN_IF_ERROR(topic.CheckDestination());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> MirroredTopics::Prepare(const Offsets& positions) {
  std::set<std::string> moved;
  for (const auto& [partition, position] : positions) {
    const CopyProgress& progress = topics_.at(partition.topic).progress();
    if (position != progress.partitions[partition.partition].next) moved.insert(partition.topic);
  }
  std::erase_if(unsaved_, [&](const std::string& name) { return topics_.at(name).is_saved(); });
  unsaved_.insert(moved.begin(), moved.end());
  for (const std::string& name : unsaved_) {
    const MirroredTopic& topic = topics_.at(name);
    RETURN_IF_ERROR(topic.CheckSource());
    RETURN_IF_ERROR(topic.CheckDestination());
    if (moved.contains(name) || topic.progress().touched()) RETURN_IF_ERROR(guard_.Check(name));
  }
  return !unsaved_.empty();
}

absl::StatusOr<ProgressUpdate> MirroredTopics::UpdateTo(const Offsets& positions) {
  ProgressUpdate update;
  for (const auto& [partition, position] : positions) {
    MirroredTopic& topic = topics_.at(partition.topic);
    if (position == topic.progress().partitions[partition.partition].next) continue;
    ASSIGN_OR_RETURN(std::string token, topic.TokenAt(partition.partition, position));
    update.ends[partition] = {position, std::move(token)};
  }
  ASSIGN_OR_RETURN(update.bookmarks, guard_.Bookmarks());
  return update;
}

absl::Status MirroredTopics::SetBookmarks(Producer& producer, const ProgressUpdate& update,
                                          const Landings& landings) {
  for (const auto& [name, value] : update.bookmarks) {
    RETURN_IF_ERROR(producer.SetBookmark(name, value));
  }
  for (const auto& [partition, end] : update.ends) {
    unsaved_.insert(partition.topic);
    topics_.at(partition.topic).Advance(partition.partition, end.first, end.second);
  }
  for (const auto& [partition, landing] : landings) {
    const auto topic = topics_.find(partition.topic);  // on_error may send to any.
    if (topic == topics_.end()) continue;
    unsaved_.insert(partition.topic);
    topic->second.NoteLanded(partition.partition, landing.first, landing.end);
  }
  for (const std::string& name : unsaved_) RETURN_IF_ERROR(topics_.at(name).SetBookmarks(producer));
  return absl::OkStatus();
}

absl::Status MirroredTopics::NoteCommitted() {
  guard_.NoteCommitted();
  absl::Status status;
  for (const std::string& name : unsaved_) status.Update(topics_.at(name).NoteCommitted());
  undeleted_.merge(unsaved_);
  unsaved_.clear();
  return status;
}

absl::Status MirroredTopics::DeleteCopied() {
  if (!route_.options.delete_after_copy) return absl::OkStatus();
  RETURN_IF_ERROR(route_.to.Sync());
  for (const std::string& name : undeleted_) RETURN_IF_ERROR(topics_.at(name).DeleteCopied());
  undeleted_.clear();
  return absl::OkStatus();
}

absl::StatusOr<bool> MirroredTopics::Overtaken() const {
  for (const auto& [name, topic] : topics_) {
    ASSIGN_OR_RETURN(const CopyProgress stored, topic.ReadProgress());
    if (!topic.IsOurs(stored)) return true;
  }
  return false;
}

absl::StatusOr<Offsets> MirroredTopics::StoredPositions() const {
  ASSIGN_OR_RETURN(const Listing sources, Sources());
  Offsets positions;
  for (const auto& [name, options] : sources) {
    ASSIGN_OR_RETURN(CopyProgress stored, MirroredTopic(route_, name).ReadProgress());
    stored.partitions.resize(options.partitions);
    for (int i = 0; i < options.partitions; ++i) positions[{name, i}] = stored.partitions[i].next;
  }
  return positions;
}

}  // namespace oncelog::stream
