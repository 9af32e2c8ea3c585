#include "stream/keyed/restore.h"

#include <algorithm>
#include <cstdint>
#include <memory>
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
  // Returns the position afterwards.
  absl::StatusOr<Offset> Poll();
  absl::StatusOr<Result> FindLandmark(GoOn go_on);
  void Take(Offset position);

  Changelog& changelog_;
  Shard& shard_;
  Backend& backend_ = changelog_.backend();
  const TopicPartition partition_ = {changelog_.layout().topic, shard_.partition};
  const Timestamp began_ = backend_.WallTime();
  EntryDecoder decoder_{changelog_.layout(), shard_.scope};
  Watermarks marks_;
  Mark mark_;
  bool seeks_landmark_ = false;
  std::unique_ptr<Consumer> consumer_;
  Records records_;
  Duration wait_ = {};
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
  ASSIGN_OR_RETURN(consumer_,
                   backend_.NewConsumer({.reset = OffsetReset::kFail, .max_poll_records = 2000}));
  RETURN_IF_ERROR(consumer_->Assign({partition_}));
  if (seeks_landmark_) {
    ASSIGN_OR_RETURN(const Result found, FindLandmark(go_on));
    if (found != Result::kDone) return found;
  }
  RETURN_IF_ERROR(consumer_->Seek(partition_, mark_.next));
  for (bool resumes = mark_.landmark.has_value(); mark_.next < marks_.end; resumes = false) {
    ASSIGN_OR_RETURN(const Offset position, Poll());
    if (resumes) {  // The consumer tells only of the tombstones removed from now on.
      ASSIGN_OR_RETURN(const Watermarks now, backend_.WatermarksOf(partition_));
      if (now.tombstone_horizon > mark_.next) return Result::kMarkIsFalse;
    }
    Take(position);
    RETURN_IF_ERROR(changelog_.Check(shard_));
    RETURN_IF_ERROR(changelog_.SaveIfDue(Changelog::Urgency::kRestoring));
    ASSIGN_OR_RETURN(const bool wanted, go_on());
    if (!wanted) return Result::kGivenUp;
  }
  return Result::kDone;
}

// A poll that passes only markers sits out its wait, so the first ones are short.
absl::StatusOr<Offset> Restore::Poll() {
  RETURN_IF_ERROR(consumer_->Poll(wait_, records_));
  wait_ = records_.empty() ? std::clamp(2 * wait_, Duration(1), kPollWait) : Duration::zero();
  ASSIGN_OR_RETURN(Offsets positions, consumer_->Positions());
  return positions[partition_];
}

absl::StatusOr<Restore::Result> Restore::FindLandmark(GoOn go_on) {
  RETURN_IF_ERROR(consumer_->Seek(partition_, mark_.landmark->offset));
  while (true) {
    ASSIGN_OR_RETURN(const Offset position, Poll());
    if (position > mark_.landmark->offset) break;
    ASSIGN_OR_RETURN(const bool wanted, go_on());
    if (!wanted) return Result::kGivenUp;
  }
  const Records::Iterator first = records_.begin();
  const bool found =
      !records_.empty() && mark_.landmark == Landmark{first->offset, LandmarkHash(*first)};
  return found ? Result::kDone : Result::kMarkIsFalse;
}

void Restore::Take(Offset position) {
  entries_.clear();
  std::size_t bytes = 0;
  std::size_t left = records_.size();
  for (const StoredRecord& record : records_) {
    if (--left == 0 && (!mark_.landmark || record.offset >= mark_.landmark->offset)) {
      mark_.landmark = {record.offset, LandmarkHash(record)};
    }
    const std::optional<Entry> entry = decoder_.Decode(record);
    if (!entry) continue;
    entries_.emplace_back(*entry);
    bytes += entry->key.size() + entry->value.value_or("").size();
  }
  mark_.next = position;
  shard_.mark.reset();
  shard_.unproven.reset();
  shard_.state.Restore(absl::MakeSpan(entries_));
  changelog_.NoteUnsaved(shard_, records_.size(), bytes);
  if (!decoder_.refuses_any()) shard_.mark = mark_;
}

}  // namespace

absl::StatusOr<bool> CatchUp(Changelog& changelog, Shard& shard, GoOn go_on) {
  shard.state.MarkStale();
  shard.must_catch_up = false;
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
