#include "stream/mirror/loop_guard.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <optional>
#include <utility>

#include "base/status.h"
#include "stream/mirror/bookmark_words.h"

namespace oncelog::stream {
namespace {

std::string OriginsBookmark(const std::string& topic) { return "mirror-origins/" + topic; }

std::string RelayBookmark(const Route& route, const std::string& topic) {
  return route.BookmarkName("mirror-relay", topic);
}

// A bookmark outlives its topic.
absl::StatusOr<Origins> OriginsIn(Backend& backend, const std::string& topic,
                                  const std::optional<std::string>& bookmark) {
  const Origins origins = Origins::FromBookmark(bookmark.value_or(""));
  ASSIGN_OR_RETURN(const bool is_another, IsReborn(backend, topic, origins.birth));
  return is_another ? Origins() : origins;
}

absl::StatusOr<Origins> OriginsAtSource(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const auto bookmark, route.SourceBookmark(OriginsBookmark(topic)));
  return OriginsIn(route.from, topic, bookmark);
}

absl::StatusOr<Origins> OriginsAtDestination(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const auto bookmark, route.to.Bookmark(OriginsBookmark(topic)));
  return OriginsIn(route.to, topic, bookmark);
}

// A topic's identity, which a backup changes, and its birth, which on Kafka depends on the client.
absl::StatusOr<std::vector<std::string>> NamesOf(Backend& backend, const std::string& topic) {
  std::vector<std::string> names(2);
  ASSIGN_OR_RETURN(names[0], backend.IdentityOf(topic));
  ASSIGN_OR_RETURN(names[1], BirthOf(backend, topic));
  std::erase(names, "");
  return names;
}

}  // namespace

// The source's own bookmark goes with the records, when it is restored or its topic is deleted.
absl::StatusOr<bool> WasFilledByAMirror(const Route& route, const std::string& topic) {
  ASSIGN_OR_RETURN(const Origins origins, OriginsAtSource(route, topic));
  if (!origins.upstream.empty()) return true;
  ASSIGN_OR_RETURN(const auto note, route.to.Bookmark(RelayBookmark(route, topic)));
  return note.has_value();
}

absl::Status LoopGuard::LoopError(const std::string& topic) {
  return Fail(Error::kInvalidArgument,
              "records of the source topic %s came there from the destination, so the mirror would "
              "copy them back, and again; mirror each topic in one direction only. To turn it "
              "round, stop the other mirror, and call Realign() for this topic "
              "(--realign=%s=OFFSET,...) with the offset from which each partition holds records "
              "that the destination lacks",
              Quoted(topic), topic);
}

absl::StatusOr<bool> LoopGuard::Look(const std::string& topic, bool take_turn) {
  ASSIGN_OR_RETURN(std::vector<std::string> source, NamesOf(route_.from, topic));
  ASSIGN_OR_RETURN(std::vector<std::string> destination, NamesOf(route_.to, topic));
  // A name that both have, as a backup has its original's birth, tells nothing.
  std::erase_if(source, [&](const std::string& name) { return std::erase(destination, name) > 0; });
  if (source.empty()) return false;
  ASSIGN_OR_RETURN(const Origins theirs, OriginsAtSource(route_, topic));
  const std::optional<int> opposite_turn = theirs.TurnOf(destination);
  std::vector<std::string> upstream;
  for (const Origins::Origin& origin : theirs.upstream) {
    if (std::ranges::count(destination, origin.name) == 0) upstream.push_back(origin.name);
  }
  upstream.insert(upstream.end(), source.begin(), source.end());
  if (!opposite_turn && upstream == known_[topic].upstream) return false;

  ASSIGN_OR_RETURN(Origins ours, OriginsAtDestination(route_, topic));
  bool changed = false;
  bool loops = false;
  if (opposite_turn && ours.TurnOf(source).value_or(0) <= *opposite_turn) {
    // Filling a topic that was lost from its copy doubles nothing.
    ASSIGN_OR_RETURN(const bool is_restore, WasNeverWritten(route_.to, topic));
    loops = !is_restore;
    if (loops && !take_turn) return true;
    for (const std::string& name : source)
      ours.Add(name, std::min(*opposite_turn, INT_MAX - 1) + 1);
    changed = has_unsaved_turn_ = true;
  }
  for (const std::string& name : upstream) changed |= ours.Add(name);
  if (changed) unsaved_[topic] = std::move(ours);
  known_[topic].upstream = std::move(upstream);
  known_[topic].is_relay = !theirs.upstream.empty();
  return loops;
}

absl::Status LoopGuard::Check(const std::string& topic) {
  // A look takes microseconds on a Log and far longer on Kafka, so it is given a share of the time.
  constexpr int kWorkPerLook = 50;
  const os::Instant start = os::Now();
  Known& known = known_[topic];
  if (start < known.due && start >= known.wary_until) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool loops, Look(topic, /*take_turn=*/false));
  if (loops) return LoopError(topic);
  known.due = start + (os::Now() - start) * kWorkPerLook * std::ssize(known_);
  return absl::OkStatus();
}

absl::StatusOr<bool> LoopGuard::TakeTurn(const std::string& topic) {
  return Look(topic, /*take_turn=*/true);
}

// Other mirrors may have added to a bookmark since the look.
absl::StatusOr<std::map<std::string, std::string>> LoopGuard::Bookmarks() const {
  std::map<std::string, std::string> bookmarks;
  for (const auto& [topic, ours] : unsaved_) {
    ASSIGN_OR_RETURN(Origins merged, OriginsAtDestination(route_, topic));
    ASSIGN_OR_RETURN(merged.birth, BirthOf(route_.to, topic));
    for (const auto& [name, turn] : ours.upstream) merged.Add(name, turn);
    bookmarks[OriginsBookmark(topic)] = merged.ToBookmark();
    if (known_.at(topic).is_relay) bookmarks[RelayBookmark(route_, topic)] = BookmarkWords().Join();
  }
  return bookmarks;
}

// An opposite mirror that looked just before this commit may commit for as long as its transaction
// lasts. Until then every poll is checked, so that not one of its records is copied back.
void LoopGuard::NoteCommitted() {
  const Duration wary =
      std::min<Duration>(route_.options.transaction_timeout, std::chrono::days(1));
  for (const auto& [topic, origins] : unsaved_) known_[topic].wary_until = os::Now() + wary;
  unsaved_.clear();
  has_unsaved_turn_ = false;
}

void LoopGuard::LookAgain() {
  for (auto& [topic, known] : known_) known.due = {};
}

void LoopGuard::Forget() {
  NoteCommitted();  // A commit whose answer was lost may have taken effect.
  for (auto& [topic, known] : known_) known = {.wary_until = known.wary_until};
}

}  // namespace oncelog::stream
