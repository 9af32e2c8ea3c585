#include "engine/core.h"

#include <algorithm>
#include <bit>
#include <thread>

#include "base/shortage.h"
#include "format/fields.h"
#include "format/hash.h"
#include "os/cpu.h"

namespace oncelog::engine {
namespace {

std::uint64_t NextSerial() {
  static std::atomic<std::uint64_t> serials = 0;
  return ++serials;
}

void Count(Latencies& latencies, std::chrono::nanoseconds time) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(time);
  const std::size_t bucket = std::bit_width(static_cast<std::uint64_t>(micros.count()));
  ++latencies.buckets[std::min(bucket, latencies.buckets.size() - 1)];
  ++latencies.count;
  latencies.total += micros;
  latencies.longest = std::max(latencies.longest, micros);
}

// The events of transactions that commit one after another, each in the memory that the last freed.
bool IsRoutine(const format::Event& event) {
  if (const auto* end = std::get_if<format::End>(&event)) return end->committed();
  return std::holds_alternative<format::Begin>(event) ||
         std::holds_alternative<format::SetOffsets>(event);
}

}  // namespace

Core::Core(const Environment& outside, const std::string& path, const LogOptions& chosen)
    : environment(outside),
      options(chosen),
      awaits_sync(!chosen.read_only && chosen.durability == Durability::kPowerLoss),
      files{{outside.files, path}, chosen.use_mmap, chosen.read_only},
      serial(NextSerial()),
      visibility(awaits_sync) {}

absl::Status Core::ClosedError() const {
  return MakeError(Error::kClosed,
                   forked() ? "this log was inherited across fork(); open the log anew in the child"
                            : "the log is closed; open it again");
}

absl::Status Core::EnterSlowly(Lock& lock, Access access) {
  absl::Status status;
  if (closed) {
    status = ClosedError();
  } else if (access == Access::kWrite || (state_is_torn && journal)) {
    status = journal ? journal->failure()
                     : MakeError(Error::kInvalidState,
                                 "the log was opened read-only; open it for writing to do this");
  } else if ((access == Access::kRead || state_is_torn) && follow) {
    status = follow();
  }
  if (!status.ok()) lock.unlock();
  return status;
}

absl::Status Core::MakeRoom(std::size_t size, storage::Journal::Need need) {
  RETURN_IF_ERROR(CheckOpen());
  const Position sealed = journal->sealed_end();
  absl::Status status = has_left_mark_ ? Grow(size, need) : LeaveMark(size, need);
  if (!status.ok()) {
    if (IsShortage(status) && journal->flushed_seal() < sealed) alarm(Job::kSync).Wake();
    return status;
  }
  if (journal->sealed_end() != sealed) alarm(Job::kUpkeep).Wake();
  if (journal->IsHalfCongested()) alarm(Job::kSync).Wake();
  if (options.background_threads && journal->NextPreparation()) alarm(Job::kPrepareSpace).Wake();
  return absl::OkStatus();
}

absl::Status Core::Grow(std::size_t size, storage::Journal::Need need) {
  while (!journal->FindRoom(size, need)) {
    storage::Growth growth = journal->BeginGrowth(size, need);
    growth.Run();
    RETURN_IF_ERROR(journal->EndGrowth(growth));
  }
  return absl::OkStatus();
}

// Makes room for the mark and the caller's frame at once, so that a refusal writes neither.
absl::Status Core::LeaveMark(std::size_t size, storage::Journal::Need need) {
  const state::Lineage lineage = state->lineage().ContinuedBy(
      clock().Random(), log_id, state->topics(), state->transactions());
  const format::Event mark = format::SetBookmark{.name = std::string(state::Lineage::kBookmark),
                                                 .value = format::Encode(lineage)};
  std::string bytes;
  format::EncodeEvent(mark, bytes);
  RETURN_IF_ERROR(Grow(format::Frame::kMaxOverhead + bytes.size() + size, need));
  const absl::Status status = Append(mark, bytes);
  has_left_mark_ = status.ok();
  if (status.ok()) return Grow(size, need);
  // Whatever became of the mark, the caller's own frame is certainly not stored.
  return journal->failure().ok() ? status : journal->failure();
}

absl::Status Core::MakeRoomFor(const format::Event& event, std::size_t ahead) {
  if (!IsRoutine(event)) RETURN_IF_ERROR(CheckSomeMemoryIsFree());
  return EncodeWithRoom(event, ahead);
}

absl::Status Core::EncodeWithRoom(const format::Event& event, std::size_t ahead) {
  format::EncodeEvent(event, event_bytes_);
  const std::size_t size = ahead + format::Frame::kMaxOverhead + event_bytes_.size();
  return journal->HasRoom(size) ? absl::OkStatus()
                                : MakeRoom(size, storage::Journal::Need::kEssential);
}

absl::Status Core::Write(const format::Event& event) {
  RETURN_IF_ERROR(MakeRoomFor(event, 0));
  return Append(event, event_bytes_);
}

absl::Status Core::WriteSequel(const format::Event& event) {
  RETURN_IF_ERROR(EncodeWithRoom(event, 0));
  return Append(event, event_bytes_);
}

absl::Status Core::Append(const format::Event& event, std::string_view bytes) {
  // The tables grow first, while a lack of memory still passes.
  state->MakeRoomFor(event);
  if (const auto* ending = std::get_if<format::End>(&event)) {
    journal->MakeRoomToIndex(*ending);
    for (const format::Marker& marker : ending->markers) {
      visibility.BeforeChange(*state->topics().Find(marker.stream).partition);
    }
  }
  return Indivisibly([&] { return StoreAndApply(event, bytes); });
}

absl::Status Core::StoreAndApply(const format::Event& event, std::string_view bytes) {
  const format::FrameBuilder frame = journal->Start(format::TypeOf(event));
  const std::string_view body(frame.head(), bytes.copy(frame.head(), bytes.size()));
  const auto* ending = std::get_if<format::End>(&event);
  if (!journal->Advance(frame.Finish(body, format::Hash(bytes)), ending)) {
    if (!journal->failure().ok() || journal->refusal_is_final()) return OnFailedWrite();
    const std::size_t size = format::Frame::kMaxOverhead + bytes.size();
    RETURN_IF_ERROR(Grow(size, storage::Journal::Need::kEssential));
    return StoreAndApply(event, bytes);
  }
  if (state->IsTwoPhase(event)) two_phase_end = journal->end();
  if (!state->Apply(event)) {
    StopWrites(MakeError(Error::kOther, "oncelog contradicted itself; please report this"));
    return journal->failure();
  }
  AfterEvent(event);
  return absl::OkStatus();
}

void Core::AfterEvent(const format::Event& event) {
  using enum format::FrameType;
  const format::FrameType type = format::TypeOf(event);
  if (const auto* ending = std::get_if<format::End>(&event)) {
    ++(ending->committed() ? counters.commits : counters.aborts);
    if (!ending->committed() && !ending->markers.empty()) ++deletions;
    visibility.Wake(Watcher::kAnyEnd);
  }
  if (type == kTrim || type == kDeleteTopic || type == kCompacted) ++deletions;
  if (type == kDeleteTopic) visibility.ForgetDeleted(state->topics());
  if (type == kPutTopic || type == kDeleteTopic) ChangeLayout();
}

void Core::ChangeLayout() {
  ++layout;
  visibility.WakeAll();
}

void Core::StopWrites(const absl::Status& cause) {
  journal->Fail(cause);
  visibility.WakeAll();
}

absl::Status Core::OnTornState() {
  state_is_torn = true;
  StopWrites(MakeError(Error::kIo, "memory ran out in the middle of a change"));
  return UnknownOutcome();
}

absl::Status Core::OnFailedWrite() {
  if (journal->failure().ok()) return journal->refusal();
  visibility.WakeAll();
  return UnknownOutcome();
}

absl::Status Core::UnknownOutcome() const {
  return Fail(Error::kOutcomeUnknown,
              "this may or may not have been stored; reopen the log and repeat the call (%s)",
              MessageOf(journal->failure()));
}

absl::Status Core::Confirm(Lock& lock) {
  const absl::Status status = Acknowledge(lock);
  return status.ok() ? status : Unconfirmed(status);
}

absl::Status Core::Sync(Lock& lock, Position position) {
  while (journal->durable() < position) {
    if (!journal->failure().ok() && !group_.busy()) {
      absl::Status unknown = UnknownOutcome();
      group_.Finish(lock, /*everyone=*/true);  // This caller may have been woken to lead them.
      return unknown;
    }
    group_.busy() ? group_.Follow(lock, position) : Flush(lock);
    if (durable_.load(std::memory_order_acquire) >= position) return absl::OkStatus();
    lock = Acquire();
  }
  lock.unlock();
  return absl::OkStatus();
}

absl::Status Core::Settle(Lock& lock) {
  const Position position = journal->end();
  const Position sealed = journal->sealed_end();
  while (journal->flushed_seal() < sealed && journal->failure().ok()) {
    group_.busy() ? group_.Follow(lock, 0) : Flush(lock);
    lock = Acquire();
  }
  return Sync(lock, journal->flushed_seal() < sealed ? UINT64_MAX : position);
}

void Core::Flush(Lock& lock) {
  group_.Lead(lock);
  if (!journal->failure().ok()) return group_.Finish(lock, /*everyone=*/true);
  storage::Flush* flush = nullptr;
  if (!HadMemoryFor([&] { flush = &journal->BeginFlush(); })) StopWrites(OutOfMemory());
  if (flush == nullptr) return group_.Finish(lock, /*everyone=*/true);
  visibility.BeginFlush();
  group_.Covers(flush->end);
  lock.unlock();
  const os::Instant start = clock().Now();
  const absl::Status status =
      OrOutOfMemory([&] { return flush->Run(disk->reserve, disk->manifest, disk->witness); });
  const os::Instant finish = clock().Now();
  NoteError(status);
  lock = Acquire();
  journal->EndFlush(status);
  Count(counters.syncs, finish - start);
  const bool failed = !journal->failure().ok();
  failed ? visibility.WakeAll() : visibility.EndFlush();
  durable_.store(journal->durable(), std::memory_order_release);
  group_.Finish(lock, /*everyone=*/failed);
}

absl::Status Core::CheckRetry(const storage::View& view, const absl::Status& failure, int attempt) {
  constexpr int kMostAttempts = 32;
  Lock lock;
  // A log that cannot tell what cleaning has removed must not report damage.
  RETURN_IF_ERROR(Enter(lock, Access::kRead));
  if (!catalog->ChangedSince(view) || IsShortage(failure)) return failure;
  if (attempt < kMostAttempts) return absl::OkStatus();
  return ErrorOf(failure) == Error::kCorrupt ? KeepsChanging() : failure;
}

absl::Status Core::KeepsChanging() const {
  return Fail(Error::kUnavailable,
              "the writer of %s keeps cleaning its files away as they are read; try again",
              Quoted(files.directory.path()));
}

void Core::NoteError(const absl::Status& status) {
  if (status.ok() || ErrorOf(status) == Error::kClosed) return;
  Lock lock = Acquire();
  ++counters.background_errors;
  const bool repeated = counters.last_background_error == MessageOf(status);
  HadMemoryFor([&] { counters.last_background_error = MessageOf(status); });
  lock.unlock();
  if (!repeated) Tell(Severity::kError, MessageOf(status));
}

void Core::Tell(Severity severity, std::string_view message) const {
  if (options.logger) HadMemoryFor([&] { options.logger(severity, message); });
}

}  // namespace oncelog::engine
