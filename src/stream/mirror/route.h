// The two ends of a mirror, and the questions that all its parts ask of either.
#ifndef ONCELOG_STREAM_MIRROR_ROUTE_H_
#define ONCELOG_STREAM_MIRROR_ROUTE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/mirror.h"
#include "stream/mirror/copy_progress.h"

namespace oncelog::stream {

struct Route {
  Backend& from;
  Backend& to;
  const MirrorOptions& options;

  // The name of this mirror's bookmark of that kind for the topic.
  std::string BookmarkName(const std::string& kind, const std::string& topic) const {
    return kind + "/" + options.name + "/" + topic;
  }

  // A bookmark at the source. A mirror needs no right to read it, so only an outage is an error.
  absl::StatusOr<std::optional<std::string>> SourceBookmark(const std::string& name) const;
};

// Whether that past is known not to be the partition's, as with another backend's token.
absl::StatusOr<bool> Differs(Backend& backend, const TopicPartition& partition, const Past& past);

// A token for the topic itself, whatever it comes to hold; and whether this is another topic.
absl::StatusOr<std::string> BirthOf(Backend& backend, const std::string& topic);
absl::StatusOr<bool> IsReborn(Backend& backend, const std::string& topic, const std::string& birth);

// Also true if there is no such topic.
absl::StatusOr<bool> WasNeverWritten(Backend& backend, const std::string& topic);

// None if there is no such topic.
absl::StatusOr<std::optional<TopicOptions>> FindTopic(Backend& backend, const std::string& topic);

// A mirror that deletes a topic's records after copying them notes that at its source. Otherwise a
// destination that has lost them, and its bookmarks too, would pass for one never copied to.
absl::StatusOr<bool> WasEmptied(const Route& route, const std::string& topic);
absl::Status NoteEmptied(const Route& route, const std::string& topic);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_ROUTE_H_
