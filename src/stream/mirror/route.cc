#include "stream/mirror/route.h"

#include "base/status.h"
#include "stream/mirror/bookmark_words.h"
#include "stream/runner.h"

namespace oncelog::stream {
namespace {

constexpr const char* kEmptied = "mirror-emptied";

}  // namespace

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

absl::StatusOr<bool> WasEmptied(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const auto note, route.SourceBookmark(route.BookmarkName(kEmptied, topic)));
  const std::optional<BookmarkWords> words = BookmarkWords::Split(note.value_or(""), 0);
  if (!words) return false;
  ASSIGN_OR_RETURN(const bool is_another, IsReborn(route.from, topic, words->head));
  return !is_another;
}

absl::Status NoteEmptied(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const bool noted, WasEmptied(route, topic));
  if (noted) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string birth, BirthOf(route.from, topic));
  ASSIGN_OR_RETURN(
      const auto producer,
      route.from.NewProducer({.transactional_id = "mirror-source/" + route.options.name,
                              .call_timeout = route.options.call_timeout}));
  RETURN_IF_ERROR(producer->InitTransactions());
  RETURN_IF_ERROR(producer->BeginTransaction());
  RETURN_IF_ERROR(
      producer->SetBookmark(route.BookmarkName(kEmptied, topic), BookmarkWords{birth}.Join()));
  return producer->CommitTransaction();
}

}  // namespace oncelog::stream
