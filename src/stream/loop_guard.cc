#include "stream/loop_guard.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <optional>
#include <utility>

#include "base/status.h"
#include "stream/origins.h"

namespace oncelog::stream {
namespace {

std::string OriginsBookmark(const std::string& topic) { return "mirror-origins/" + topic; }

// A bookmark outlives its topic.
absl::StatusOr<Origins> OriginsIn(Backend& backend, const std::string& topic,
                                  const std::optional<std::string>& bookmark) {
  const Origins origins = Origins::FromBookmark(bookmark.value_or(""));
  ASSIGN_OR_RETURN(const bool is_another, IsReborn(backend, topic, origins.birth));
  return is_another ? Origins() : origins;
}

absl::StatusOr<bool> WasNeverWritten(Backend& backend, const std::string& topic) {
  ASSIGN_OR_RETURN(const std::optional<TopicOptions> options, FindTopic(backend, topic));
  for (int i = 0; options && i < options->partitions; ++i) {
    ASSIGN_OR_RETURN(const Watermarks marks, backend.WatermarksOf({topic, i}));
    if (marks.end > 0) return false;
  }
  return true;
}

}  // namespace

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
  ASSIGN_OR_RETURN(const std::string source, route_.from.IdentityOf(topic));
  ASSIGN_OR_RETURN(const std::string destination, route_.to.IdentityOf(topic));
  if (source.empty() || source == destination) return false;
  ASSIGN_OR_RETURN(const auto at_source, route_.SourceBookmark(OriginsBookmark(topic)));
  ASSIGN_OR_RETURN(const Origins theirs, OriginsIn(route_.from, topic, at_source));
  const std::optional<int> opposite_turn = theirs.TurnOf(destination);
  std::vector<std::string> upstream;
  for (const Origins::Origin& origin : theirs.upstream) {
    if (origin.identity != destination) upstream.push_back(origin.identity);
  }
  upstream.push_back(source);
  if (!opposite_turn && upstream == known_[topic].upstream) return false;

  ASSIGN_OR_RETURN(const auto at_destination, route_.to.Bookmark(OriginsBookmark(topic)));
  ASSIGN_OR_RETURN(Origins ours, OriginsIn(route_.to, topic, at_destination));
  bool changed = false;
  bool loops = false;
  if (opposite_turn && ours.TurnOf(source).value_or(0) <= *opposite_turn) {
    // Filling a topic that was lost from its copy doubles nothing.
    ASSIGN_OR_RETURN(const bool is_restore, WasNeverWritten(route_.to, topic));
    loops = !is_restore;
    if (loops && !take_turn) return true;
    changed = ours.Add(source, std::min(*opposite_turn, INT_MAX - 1) + 1);
  }
  for (const std::string& identity : upstream) changed |= ours.Add(identity);
  if (changed) {
    ASSIGN_OR_RETURN(ours.birth, BirthOf(route_.to, topic));
    unsaved_[topic] = ours.ToBookmark();
  }
  known_[topic].upstream = std::move(upstream);
  return loops;
}

absl::Status LoopGuard::Check(const std::string& topic) {
  // A look takes microseconds on a Log and far longer on Kafka, so it is given a share of the time.
  constexpr int kWorkPerLook = 50;
  const Clock::time_point start = Clock::now();
  Known& known = known_[topic];
  if (start < known.due && start >= known.wary_until) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool loops, Look(topic, /*take_turn=*/false));
  if (loops) return LoopError(topic);
  known.due = start + (Clock::now() - start) * kWorkPerLook * std::ssize(known_);
  return absl::OkStatus();
}

absl::StatusOr<bool> LoopGuard::TakeTurn(const std::string& topic) {
  return Look(topic, /*take_turn=*/true);
}

absl::Status LoopGuard::SetBookmarks(Producer& producer) const {
  for (const auto& [topic, value] : unsaved_) {
    RETURN_IF_ERROR(producer.SetBookmark(OriginsBookmark(topic), value));
  }
  return absl::OkStatus();
}

// An opposite mirror that looked just before this commit may commit for as long as its transaction
// lasts. Until then every poll is checked, so that not one of its records is copied back.
void LoopGuard::NoteCommitted() {
  const Duration wary =
      std::min<Duration>(route_.options.transaction_timeout, std::chrono::days(1));
  for (const auto& [topic, value] : unsaved_) known_[topic].wary_until = Clock::now() + wary;
  unsaved_.clear();
}

void LoopGuard::LookAgain() {
  for (auto& [topic, known] : known_) known.due = {};
}

void LoopGuard::Forget() {
  NoteCommitted();  // A commit whose answer was lost may have taken effect.
  for (auto& [topic, known] : known_) known = {.wary_until = known.wary_until};
}

}  // namespace oncelog::stream
