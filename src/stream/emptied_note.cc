#include "stream/emptied_note.h"

#include "base/status.h"
#include "stream/bookmark_words.h"

namespace oncelog::stream {
namespace {

std::string EmptiedBookmark(const Route& route, const std::string& topic) {
  return route.BookmarkName("mirror-emptied", topic);
}

}  // namespace

absl::StatusOr<bool> WasEmptied(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const auto note, route.SourceBookmark(EmptiedBookmark(route, topic)));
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
      producer->SetBookmark(EmptiedBookmark(route, topic), BookmarkWords{birth}.Join()));
  return producer->CommitTransaction();
}

}  // namespace oncelog::stream
