#include "stream/route.h"

#include "base/status.h"
#include "stream/runner.h"

namespace oncelog::stream {

absl::StatusOr<std::optional<std::string>> Route::SourceBookmark(const std::string& name) const {
  absl::StatusOr<std::optional<std::string>> value = from.Bookmark(name);
  if (value.ok() || IsOutage(value.status())) return value;
  return std::nullopt;
}

absl::StatusOr<bool> Differs(Backend& backend, const TopicPartition& partition, const Past& past) {
  if (past.history.empty()) return false;
  const absl::StatusOr<Continuity> continuity =
      backend.CheckHistory(partition, past.offset, past.history);
  if (ErrorOf(continuity.status()) == Error::kInvalidArgument) return true;
  RETURN_IF_ERROR(continuity.status());
  return *continuity == Continuity::kDiffers;
}

absl::StatusOr<std::string> BirthOf(Backend& backend, const std::string& topic) {
  return backend.HistoryAt({topic, 0}, 0);
}

absl::StatusOr<bool> IsReborn(Backend& backend, const std::string& topic,
                              const std::string& birth) {
  return Differs(backend, {topic, 0}, {0, birth});
}

absl::StatusOr<bool> WasNeverWritten(Backend& backend, const std::string& topic) {
  ASSIGN_OR_RETURN(const std::optional<TopicOptions> options, FindTopic(backend, topic));
  for (int i = 0; options && i < options->partitions; ++i) {
    ASSIGN_OR_RETURN(const Watermarks marks, backend.WatermarksOf({topic, i}));
    if (marks.end > 0) return false;
  }
  return true;
}

absl::StatusOr<std::optional<TopicOptions>> FindTopic(Backend& backend, const std::string& topic) {
  const absl::StatusOr<TopicOptions> options = backend.OptionsOf(topic);
  if (ErrorOf(options.status()) == Error::kUnknownTopic) return std::nullopt;
  RETURN_IF_ERROR(options.status());
  return *options;
}

}  // namespace oncelog::stream
