#include "engine/read/history.h"

#include <utility>

#include "base/refusals.h"
#include "engine/read/reader.h"
#include "state/history.h"
#include "storage/segments/scanner.h"

namespace oncelog::engine {
namespace {

absl::StatusOr<std::optional<state::Landmark>> LandmarkAt(const storage::View& view,
                                                          StreamId stream, Offset offset) {
  storage::Scanner scanner(view, stream, offset);
  if (!scanner.Next() || scanner.first_offset() > offset) {
    RETURN_IF_ERROR(scanner.status());
    return std::nullopt;
  }
  if (!scanner.at_batch()) {
    const format::End& end = scanner.end();
    return state::Landmark{offset, end.time, static_cast<std::uint64_t>(end.outcome)};
  }
  const format::BatchHead& batch = scanner.batch();
  state::Landmark landmark = {batch.first, batch.append_time};
  if (batch.end - batch.first == batch.count) landmark.fingerprint = batch.fingerprint;
  return landmark;
}

struct Present {
  state::History history = {};
  bool latest_is_over = false;  // As state::Fork() takes it.
};

// The whole partition's history, with the landmark for `offset`.
absl::StatusOr<Present> PresentOf(Store& store, const TopicPartition& partition, Offset offset) {
  return WithRetries(store, [&](std::optional<storage::View>& view) -> absl::StatusOr<Present> {
    const auto look = [&](ReadAccess& log) -> absl::StatusOr<Present> {
      ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
      const state::Lineage& lineage = log.state().lineage();
      if (offset > found->start && offset <= found->end) view = log.Snapshot(log.end());
      return Present{
          {found->stream, offset, lineage.SpansOf(*found.partition, log.context().log_id)},
          log.writable() != nullptr && !log.writable()->has_left_mark()};
    };
    ASSIGN_OR_RETURN(Present now, store.Query(look).Await());
    if (!view) return now;
    ASSIGN_OR_RETURN(now.history.landmark, LandmarkAt(*view, now.history.stream, offset - 1));
    return now;
  });
}

// None for an empty token.
absl::StatusOr<std::optional<state::History>> PastOf(std::string_view token, Offset offset) {
  if (token.empty()) return std::nullopt;
  std::optional<state::History> then = state::ParseToken(token);
  if (!then) return NotAHistoryToken(token);
  if (then->offset == offset) return then;
  return TokenOfAnotherOffset(then->offset, offset);
}

}  // namespace

absl::StatusOr<std::string> HistoryAt(Store& store, const TopicPartition& partition,
                                      Offset offset) {
  ASSIGN_OR_RETURN(Present now, PresentOf(store, partition, offset));
  if (offset < 0 || offset > now.history.end()) {
    return NoSuchOffset(partition, offset, now.history.end());
  }
  return state::TokenOf(std::move(now.history));
}

absl::StatusOr<Continuity> CheckHistory(Store& store, const TopicPartition& partition,
                                        Offset offset, std::string_view token) {
  ASSIGN_OR_RETURN(const std::optional<state::History> then, PastOf(token, offset));
  ASSIGN_OR_RETURN(const Present now, PresentOf(store, partition, offset));
  return then ? state::Compare(*then, now.history) : Continuity::kUnknown;
}

absl::StatusOr<std::optional<Offset>> DivergedAt(Store& store, const TopicPartition& partition,
                                                 Offset offset, std::string_view token) {
  ASSIGN_OR_RETURN(const std::optional<state::History> then, PastOf(token, offset));
  ASSIGN_OR_RETURN(const Present now, PresentOf(store, partition, offset));
  if (!then) return std::nullopt;
  const Continuity continuity = state::Compare(*then, now.history);
  if (continuity == Continuity::kSame) return offset;
  if (continuity == Continuity::kUnknown) return std::nullopt;
  const std::optional<Offset> fork = state::Fork(*then, now.history, now.latest_is_over);
  if (!fork || !then->landmark) return fork;
  // What both share cannot be newer than the token's last record. If it is, an opening was itself
  // put back before it wrote that far.
  ASSIGN_OR_RETURN(const Present shared, PresentOf(store, partition, *fork));
  const std::optional<state::Landmark>& last = shared.history.landmark;
  return last && last->written > then->landmark->written ? std::nullopt : fork;
}

absl::StatusOr<std::optional<StreamId>> CheckSame(Store& store, const TopicPartition& partition,
                                                  Offset offset, std::string_view token) {
  ASSIGN_OR_RETURN(const std::optional<state::History> then, PastOf(token, offset));
  if (!then) return std::nullopt;
  ASSIGN_OR_RETURN(const Present now, PresentOf(store, partition, offset));
  if (state::Compare(*then, now.history) != Continuity::kDiffers) return then->stream;
  return HistoryDiffers(partition, offset);
}

}  // namespace oncelog::engine
