#include "engine/write_access.h"

#include <algorithm>
#include <utility>

#include "format/fields.h"
#include "format/hash.h"

namespace oncelog::engine {
namespace {

// The events of transactions that commit one after another, each in the memory that the last freed.
bool IsRoutine(const format::Event& event) {
  if (const auto* end = std::get_if<format::End>(&event)) return end->committed();
  return std::holds_alternative<format::Begin>(event) ||
         std::holds_alternative<format::SetOffsets>(event);
}

}  // namespace

WriteAccess::WriteAccess(Context& context, Recovered recovered, storage::Journal::Options options)
    : ReadAccess(context, /*awaits_sync=*/options.durability == Durability::kPowerLoss),
      journal_(*recovered.catalog, reserve_, context.clock(), options, std::move(recovered.tail)) {
  state_ = std::move(recovered.state);
  catalog_ = std::move(recovered.catalog);
  two_phase_end_ = recovered.any_two_phase ? end() : 0;
  synced_commits_ = state_->groups().commits();  // Open() sees to that.
  counters_.bytes_dropped_in_recovery = static_cast<std::int64_t>(recovered.bytes_dropped);
  for (const auto& [id, open] : state_->transactions().open()) {
    if (!open.prepared) deadlines_.Add(id, {});
  }
  for (const auto& [name, topic] : topics().all()) changes_.Note(topic);
  context.progress.Advance({journal_.durable(), journal_.flushed_seal()});
}

absl::Status WriteAccess::Write(const format::Event& event) {
  if (!IsRoutine(event)) RETURN_IF_ERROR(CheckSomeMemoryIsFree());
  RETURN_IF_ERROR(Encode(event, 0));
  return WriteEncoded(event, event_bytes_);
}

absl::Status WriteAccess::AbortFor(const format::Event& reason, absl::Span<const TransactionId> ids,
                                   format::Outcome outcome) {
  if (ids.empty()) return Write(reason);
  std::size_t bytes = 0;
  for (const TransactionId id : ids) {
    const std::size_t markers = state_->transactions().FindOpen(id)->first_offsets.size();
    bytes += format::Frame::kMaxOverhead + format::End::MostBytes(markers);
  }
  RETURN_IF_ERROR(Encode(reason, bytes));
  state_->MakeRoomFor(reason);
  changes_.Note(reason, topics());
  state_->MakeRoomForEnds(ids.size());
  const Timestamp now = context_.clock().WallTime();
  RETURN_IF_ERROR(Write(state_->DecideEnd(ids.front(), outcome, now)));
  // It is too late to refuse the rest, so they do not ask whether memory is short.
  const auto write_next = [&](const format::Event& event) {
    RETURN_IF_ERROR(Encode(event, 0));
    return WriteEncoded(event, event_bytes_);
  };
  return Indivisibly([&] {
    for (const TransactionId id : ids.subspan(1)) {
      RETURN_IF_ERROR(write_next(state_->DecideEnd(id, outcome, now)));
    }
    return write_next(reason);
  });
}

absl::StatusOr<std::int64_t> WriteAccess::NextId() {
  const state::Ids& ids = state_->ids();
  const bool is_first = id_blocks_.size == 0;
  // The next block is reserved ahead, so that it is usually durable before it is needed. It should
  // outlast the second until the next sync, or a Begin() has to wait for the disk.
  if (const std::int64_t limit = ids.limit();
      is_first || limit - ids.next() < id_blocks_.size / 2) {
    const std::int64_t size = std::clamp<std::int64_t>(16 * id_blocks_.size, 1 << 16, 1 << 24);
    RETURN_IF_ERROR(Write(format::ReserveIds{limit + size, is_first}));
    id_blocks_ = {size, is_first ? 0 : limit, end(), id_blocks_.last_end};
  }
  if (EndOfIdBlock() > journal_.durable()) RequireSynced(EndOfIdBlock());
  return ids.next();
}

absl::StatusOr<std::int64_t> WriteAccess::NextSafeId() {
  absl::StatusOr<std::int64_t> id = NextId();
  if (id.ok() && EndOfIdBlock() > journal_.durable()) return RetryAfter(Barrier{EndOfIdBlock()});
  return id;
}

// The first reservation will abandon what is left of an earlier opening's.
bool WriteAccess::WasLost(std::int64_t id) const {
  const state::Ids& ids = state_->ids();
  return (id_blocks_.size == 0 && id >= ids.next() && id < ids.limit()) || ids.WasAbandoned(id);
}

absl::Status WriteAccess::RefuseToQueue() {
  context_.alarm(Job::kSync).Wake();
  return Fail(Error::kUnavailable,
              "too many calls, with %d bytes, are waiting for the disk; retry when some have "
              "completed",
              journal_.unsynced_bytes());
}

bool WriteAccess::NoteFullDisk() {
  if (reclaimed_at_ == activity()) return false;
  if (!std::exchange(found_disk_full_, true)) context_.alarm(Job::kClean).Wake();
  return true;
}

absl::Status WriteAccess::MakeRoomForBatch(std::size_t size) {
  if (journal_.size() < max_bytes_) return MakeRoom({size, storage::Need::kBatch});
  return Fail(Error::kDiskFull,
              "the log holds %d bytes, and max_bytes is %d; delete records or raise the limit, "
              "then retry",
              journal_.size(), max_bytes_);
}

absl::Status WriteAccess::MakeRoom(Room room) {
  RETURN_IF_ERROR(journal_.failure());
  RETURN_IF_ERROR(has_left_mark_ ? FindRoom(room) : LeaveMark(room));
  if (journal_.IsHalfCongested()) context_.alarm(Job::kSync).Wake();
  if (context_.options.background_threads && journal_.NextPreparation()) {
    context_.alarm(Job::kPrepareSpace).Wake();
  }
  return absl::OkStatus();
}

absl::Status WriteAccess::FindRoom(Room room) {
  if (journal_.FindRoom(room.size, room.need)) return absl::OkStatus();
  return failed_growth_.ok() ? Retry(room) : failed_growth_;
}

// Finds room for the mark and the caller's frame at once, so that a refusal writes neither.
absl::Status WriteAccess::LeaveMark(Room room) {
  if (!opening_name_) opening_name_ = context_.clock().Random();
  const state::Lineage lineage = state_->lineage().ContinuedBy(*opening_name_, context_.log_id,
                                                               topics(), state_->transactions());
  const format::Event mark = format::SetBookmark{.name = std::string(state::Lineage::kBookmark),
                                                 .value = format::Encode(lineage)};
  std::string bytes;
  format::EncodeEvent(mark, bytes);
  RETURN_IF_ERROR(FindRoom({format::Frame::kMaxOverhead + bytes.size() + room.size, room.need}));
  const absl::Status status = WriteEncoded(mark, bytes);
  has_left_mark_ = status.ok();
  // Whatever became of the mark, the caller's own frame is certainly not stored.
  return journal_.failure().ok() ? status : journal_.failure();
}

absl::Status WriteAccess::Encode(const format::Event& event, std::size_t ahead) {
  if (will_retry()) return absl::CancelledError();  // It must not overtake the write that waits.
  format::EncodeEvent(event, event_bytes_);
  const std::size_t size = ahead + format::Frame::kMaxOverhead + event_bytes_.size();
  return HasRoom(size) ? absl::OkStatus() : MakeRoom({size, storage::Need::kEssential});
}

absl::Status WriteAccess::WriteEncoded(const format::Event& event, std::string_view bytes) {
  // The tables grow first, while a lack of memory still passes.
  state_->MakeRoomFor(event);
  changes_.Note(event, topics());
  if (std::holds_alternative<format::Begin>(event)) deadlines_.MakeRoom();
  if (const auto* ending = std::get_if<format::End>(&event)) {
    journal_.MakeRoomToIndex(*ending);
  }
  visibility_.BeforeEvent(event, *state_);
  return Indivisibly([&] { return StoreAndApply(event, bytes); });
}

absl::Status WriteAccess::StoreAndApply(const format::Event& event, std::string_view bytes) {
  const format::FrameBuilder frame = journal_.Start(format::TypeOf(event));
  const std::string_view body(frame.head(), bytes.copy(frame.head(), bytes.size()));
  if (!journal_.Advance(frame.Finish(body, format::Hash(bytes)),
                        std::get_if<format::End>(&event))) {
    return OnFailedWrite({format::Frame::kMaxOverhead + bytes.size(), storage::Need::kEssential});
  }
  if (state_->IsTwoPhase(event)) RequireSynced(two_phase_end_ = end());
  const bool follows = state_->Apply(event);
  ONCELOG_INVARIANT(follows);
  if (!follows) {
    StopWrites(MakeError(Error::kOther, "oncelog contradicted itself; please report this"));
    return journal_.failure();
  }
  AfterEvent(event);
  return absl::OkStatus();
}

// Brings what is not stored in line with the state.
void WriteAccess::AfterEvent(const format::Event& event) {
  if (const auto* begin = std::get_if<format::Begin>(&event)) {
    const os::Instant now = context_.clock().Now();
    const os::Instant deadline =
        os::After(now, state_->transactions().FindHolder(begin->producer)->timeout);
    deadlines_.Add(begin->transaction, {now, deadline});
    context_.alarm(Job::kTimers).WakeBy(deadline);
  } else if (const auto* prepare = std::get_if<format::Prepare>(&event)) {
    deadlines_.Remove(prepare->transaction);
  } else if (const auto* ending = std::get_if<format::End>(&event)) {
    deadlines_.Remove(ending->transaction);
    ringer_.NoteFrame(ending->time);
    ++(ending->committed() ? counters_.commits : counters_.aborts);
    if (!ending->committed() && !ending->markers.empty()) ++deletions_;
  }
  using enum format::FrameType;
  const format::FrameType type = format::TypeOf(event);
  if (type == kTrim || type == kDeleteTopic || type == kCompacted) ++deletions_;
  NoteLayout(event);
}

absl::Status WriteAccess::OnFailedWrite(Room room) {
  if (journal_.failure().ok()) {
    return journal_.refusal_is_final() || !failed_growth_.ok() ? journal_.refusal() : Retry(room);
  }
  StopWrites(journal_.failure());
  return context_.progress.UnknownOutcome();
}

absl::Status WriteAccess::OnTornState() {
  is_torn_ = true;
  StopWrites(MakeError(Error::kIo, "memory ran out in the middle of a change"));
  return context_.progress.UnknownOutcome();
}

void WriteAccess::StopWrites(const absl::Status& cause) {
  journal_.Fail(cause);
  context_.progress.Fail(journal_.failure());
  visibility_.WakeAll();
}

}  // namespace oncelog::engine
