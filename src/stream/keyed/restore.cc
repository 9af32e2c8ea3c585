#include "stream/keyed/restore.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "os/clock.h"
#include "stream/runner.h"

namespace oncelog::stream {
namespace {

// One try, from the shard's mark or else from the start.
class Restore {
 public:
  enum class Result : std::uint8_t { kDone, kGivenUp, kMarkIsFalse };

  Restore(Changelog& changelog, Shard& shard) : changelog_(changelog), shard_(shard) {}
  absl::StatusOr<Result> Run(GoOn go_on);

 private:
  absl::Status ChooseStart();
  absl::StatusOr<bool> MayBelieveMark(std::string_view identity);
  absl::StatusOr<Result> Read(GoOn go_on);
  // False if the landmark should be among them, and is not.
  bool Take(const Records& records, Offset position);

  Changelog& changelog_;
  Shard& shard_;
  Backend& backend_ = changelog_.backend();
  const TopicPartition partition_ = {changelog_.layout().topic, shard_.partition};
  const Timestamp began_ = backend_.WallTime();
  EntryDecoder decoder_{changelog_.layout(), shard_.scope};
  Watermarks marks_;
  Mark mark_;
  bool seeks_landmark_ = false;
  std::vector<PackedEntry> entries_;
};

absl::StatusOr<Restore::Result> Restore::Run(GoOn go_on) {
  RETURN_IF_ERROR(ChooseStart());
  if (seeks_landmark_ || mark_.next < marks_.end) {
    absl::StatusOr<Result> read = Read(go_on);
    // Compaction removed a tombstone ahead of us, perhaps for a key that we have read.
    if (ErrorOf(read.status()) == Error::kOffsetOutOfRange) return Result::kMarkIsFalse;
    if (!read.ok() || *read != Result::kDone) return read;
    RETURN_IF_ERROR(decoder_.Verdict());
  }
  mark_.time = began_;
  shard_.mark = mark_;
  shard_.unproven.reset();
  absl::Status ready = shard_.state.MarkReady();
  RETURN_IF_ERROR(changelog_.Check(shard_));
  RETURN_IF_ERROR(ready);
  return Result::kDone;
}

absl::Status Restore::ChooseStart() {
  // To the end, not to the last stable offset: the last owner's commit may lie behind another's
  // open transaction, or on Kafka still lack its marker.
  ASSIGN_OR_RETURN(marks_, backend_.WatermarksOf(partition_));
  ASSIGN_OR_RETURN(std::string identity, backend_.IdentityOf(partition_.topic));
  ASSIGN_OR_RETURN(const bool believed, MayBelieveMark(identity));
  if (believed) {
    mark_ = *shard_.mark;
    return absl::OkStatus();
  }
  shard_.mark.reset();
  shard_.unproven.reset();
  seeks_landmark_ = false;
  mark_ = {std::move(identity), marks_.start, marks_.start, std::nullopt, began_};
  return shard_.state.Clear();
}

absl::StatusOr<bool> Restore::MayBelieveMark(std::string_view identity) {
  if (!shard_.mark || !shard_.mark->landmark) return false;
  const bool keeps_history = backend_.HistoryCoversRecords();
  std::optional<Timestamp> tombstones_kept_since;
  if (!keeps_history && marks_.end > shard_.mark->next) {
    ASSIGN_OR_RETURN(const TopicOptions options, backend_.OptionsOf(partition_.topic));
    tombstones_kept_since = os::Ago(began_, options.tombstone_retention);
  }
  if (!CanReadOn(*shard_.mark, identity, marks_, tombstones_kept_since)) return false;
  if (!shard_.unproven) {
    // A Log cannot go back while it is open.
    seeks_landmark_ = !keeps_history && marks_.end != shard_.mark->next;
    return true;
  }
  const absl::StatusOr<Continuity> continuity =
      backend_.CheckHistory(partition_, shard_.unproven->history_at, shard_.unproven->history);
  if (ErrorOf(continuity.status()) == Error::kInvalidArgument) return false;  // Another backend's.
  RETURN_IF_ERROR(continuity.status());
  seeks_landmark_ = !keeps_history || *continuity != Continuity::kSame;
  return *continuity != Continuity::kDiffers;
}

absl::StatusOr<Restore::Result> Restore::Read(GoOn go_on) {
  const bool resumes = mark_.landmark.has_value();
  ASSIGN_OR_RETURN(const auto consumer,
                   backend_.NewConsumer({.reset = OffsetReset::kFail, .max_poll_records = 10'000}));
  RETURN_IF_ERROR(consumer->Assign({partition_}));
  Offset position = seeks_landmark_ ? mark_.landmark->offset : mark_.next;
  RETURN_IF_ERROR(consumer->Seek(partition_, position));
  Records records;
  // A poll that passes only markers sits out its wait, so the first ones are short.
  Duration wait{};
  for (bool is_first = true; position < marks_.end; is_first = false) {
    RETURN_IF_ERROR(consumer->Poll(wait, records));
    if (is_first && resumes) {  // The consumer tells only of the tombstones removed from now on.
      ASSIGN_OR_RETURN(const Watermarks now, backend_.WatermarksOf(partition_));
      if (now.tombstone_horizon > mark_.next) return Result::kMarkIsFalse;
    }
    wait = records.empty() ? std::clamp(2 * wait, Duration(1), kPollWait) : Duration::zero();
    ASSIGN_OR_RETURN(Offsets positions, consumer->Positions());
    if (!Take(records, position = positions[partition_])) return Result::kMarkIsFalse;
    RETURN_IF_ERROR(changelog_.Check(shard_));
    RETURN_IF_ERROR(changelog_.SaveIfDue(Changelog::Urgency::kRestoring));
    ASSIGN_OR_RETURN(const bool wanted, go_on());
    if (!wanted) return Result::kGivenUp;
  }
  return Result::kDone;
}

bool Restore::Take(const Records& records, Offset position) {
  if (seeks_landmark_) {
    if (records.empty()) return position <= mark_.landmark->offset;
    const StoredRecord first = *records.begin();
    if (mark_.landmark != Landmark{first.offset, LandmarkHash(first)}) return false;
    seeks_landmark_ = false;
  }
  entries_.clear();
  std::size_t bytes = 0;
  std::size_t left = records.size();
  for (const StoredRecord& record : records) {
    if (--left == 0) mark_.landmark = {record.offset, LandmarkHash(record)};
    if (record.offset < mark_.next) continue;
    const std::optional<Entry> entry = decoder_.Decode(record);
    if (!entry) continue;
    entries_.emplace_back(*entry);
    bytes += entry->key.size() + entry->value.value_or("").size();
  }
  mark_.next = std::max(mark_.next, position);
  shard_.mark.reset();
  shard_.unproven.reset();
  shard_.state.Restore(absl::MakeSpan(entries_));
  changelog_.NoteUnsaved(shard_, records.size(), bytes);
  if (!decoder_.refuses_any()) shard_.mark = mark_;
  return true;
}

}  // namespace

absl::StatusOr<bool> CatchUp(Changelog& changelog, Shard& shard, GoOn go_on) {
  shard.state.MarkStale();
  if (const absl::Status failure = shard.state.failure(); !failure.ok()) {
    if (!IsShortage(failure)) shard.trial = Shard::Trial::kServeACommit;
    shard.mark.reset();
  }
  while (true) {
    ASSIGN_OR_RETURN(const Restore::Result result, Restore(changelog, shard).Run(go_on));
    if (result != Restore::Result::kMarkIsFalse) return result == Restore::Result::kDone;
    shard.mark.reset();
  }
}

}  // namespace oncelog::stream
