#include "engine/store.h"

#include <algorithm>
#include <bit>

#include "oncelog/limits.h"

namespace oncelog::engine {
namespace {

void Count(Latencies& latencies, std::chrono::nanoseconds time) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(time);
  const std::size_t bucket = std::bit_width(static_cast<std::uint64_t>(micros.count()));
  ++latencies.buckets[std::min(bucket, latencies.buckets.size() - 1)];
  ++latencies.count;
  latencies.total += micros;
  latencies.longest = std::max(latencies.longest, micros);
}

}  // namespace

Store::Store(Context& context, std::unique_ptr<ReadAccess> log)
    : context_(context), log_(std::move(log)), writable_(log_->writable()) {}

absl::Status Store::Refuse(const absl::Status& setback, bool is_change) {
  if (context_.closed) return context_.ClosedError();
  RETURN_IF_ERROR(setback);
  if (writable_ != nullptr) return writable_->journal().failure();
  // A read-only log whose state is torn loads it anew.
  if (!is_change) return log_->RetryAfter([this] { return CatchUp(); });
  return MakeError(Error::kInvalidState,
                   "the log was opened read-only; open it for writing to do this");
}

absl::Status Store::PassObstacle() {
  const ReadAccess::Obstacle obstacle = *std::exchange(log_->obstacle_, std::nullopt);
  log_->failed_growth_ = absl::OkStatus();
  if (const auto* room = std::get_if<ReadAccess::Room>(&obstacle)) {
    // The next attempt follows under the same hold of the lock, so no other takes the room. It is
    // given any error, since some requests can do without their write.
    log_->failed_growth_ = Grow(*room);
    return absl::OkStatus();
  }
  return os::Without(mutex_, [&] {
    if (const auto* work = std::get_if<ReadAccess::Work>(&obstacle)) return OrOutOfMemory(*work);
    Wait(std::get<Barrier>(obstacle)).IgnoreError();  // The next attempt sees the failure.
    return absl::OkStatus();
  });
}

absl::Status Store::Grow(ReadAccess::Room room) {
  mutex_.unlock();
  const os::Lock one_at_a_time(growth_mutex_);
  mutex_.lock();
  storage::Journal& journal = writable_->journal_;
  const Position sealed_end = journal.sealed_end();
  const absl::Status status = OrOutOfMemory([&] {
    mutex_.AssertHeld();
    if (Admit<WriteAccess>() == nullptr || journal.FindRoom(room.size, room.need)) {
      return absl::OkStatus();
    }
    storage::Growth growth = journal.BeginGrowth(room.size, room.need);
    os::Without(mutex_, [&] { growth.Run(); });
    return journal.EndGrowth(growth);
  });
  if (journal.sealed_end() != sealed_end) context_.alarm(Job::kUpkeep).Wake();
  // Each sealed segment holds a descriptor and a buffer until it is flushed.
  if (IsShortage(status) && journal.flushed_seal() < sealed_end) context_.alarm(Job::kSync).Wake();
  return status;
}

void Store::TidyAndUnlock() {
  log_->failed_growth_ = absl::OkStatus();
  const auto reports = std::exchange(log_->reports_, {});
  mutex_.unlock();
  for (const auto& [severity, message] : reports) context_.Report(severity, message);
}

absl::Status Store::ReserveCallback() {
  mutex_.AssertHeld();
  const bool is_overrun = log_->unacknowledged_end() != 0 && writable_->journal().IsOverrun();
  if (is_overrun || callbacks_.size() >= limits::kQueuedCalls) return writable_->RefuseToQueue();
  CallbackQueue::Reserve(ticket_);
  return absl::OkStatus();
}

void Store::RunCallbacks(bool wait) {
  if (context_.MayCallHost()) return callbacks_.Run(wait && !context_.admits_one_thread());
  if (callbacks_.size() > 0) context_.alarm(Job::kSync).Wake();
}

absl::Status Store::Wait(Barrier barrier) {
  while (!context_.progress.HasReached(barrier)) {
    mutex_.lock();
    RETURN_IF_ERROR(JoinFlush(barrier));
  }
  return absl::OkStatus();
}

absl::Status Store::Flush() {
  ASSIGN_OR_RETURN(const Barrier barrier, Upkeep(std::mem_fn(&WriteAccess::everything)));
  return Wait(barrier);
}

absl::Status Store::Sync() {
  const auto require = [](WriteAccess& log) {
    log.RequireSynced(log.end());
    return absl::OkStatus();
  };
  return Change(require).Await();
}

absl::Status Store::JoinFlush(Barrier barrier) {
  if (context_.progress.HasReached(barrier)) {
    mutex_.unlock();
  } else if (group_.busy()) {
    // Which flush will list a sealed segment is not known, so its waiter looks after each.
    const bool is_listed = context_.progress.HasReached({.sealed = barrier.sealed});
    group_.Follow(mutex_, is_listed ? barrier.synced : 0);
  } else if (context_.progress.failed()) {
    group_.Finish(mutex_, /*everyone=*/true);  // This caller may have been woken to lead them.
    return context_.progress.UnknownOutcome();
  } else {
    LeadFlush();
  }
  return absl::OkStatus();
}

void Store::LeadFlush() {
  WriteAccess& log = *log_->writable();
  storage::Journal& journal = log.journal_;
  group_.Lead(mutex_);
  storage::Flush* flush = nullptr;
  if (!journal.failure().ok() || !HadMemoryFor([&] { flush = &journal.BeginFlush(); })) {
    log.StopWrites(OutOfMemory());  // An earlier failure stands.
    return group_.Finish(mutex_, /*everyone=*/true);
  }
  log.visibility().BeginFlush();
  const std::uint64_t commits = log.state().groups().commits();
  group_.Covers(flush->end);
  mutex_.unlock();

  WriterFiles& files = *context_.writer;
  const os::Instant start = context_.clock().Now();
  // Writing the manifest takes several syncs, which a background thread can wait for instead.
  const auto listing =
      context_.options.background_threads ? storage::Listing::kLater : storage::Listing::kNow;
  const absl::Status status = OrOutOfMemory(
      [&] { return flush->Run(files.reserve, files.manifest, files.witness, listing); });
  const os::Instant finish = context_.clock().Now();
  NoteError(status);
  if (listing == storage::Listing::kLater && flush->lists_segments())
    context_.alarm(Job::kUpkeep).Wake();

  mutex_.lock();
  journal.EndFlush(status);
  Count(log.counters().syncs, finish - start);
  const bool failed = !journal.failure().ok();
  if (failed) {
    log.StopWrites(journal.failure());
  } else {
    log.visibility().EndFlush();
    log.synced_commits_ = commits;
    context_.progress.Advance({journal.durable(), journal.flushed_seal()});
  }
  group_.Finish(mutex_, /*everyone=*/failed);
}

void Store::NoteError(const absl::Status& status) {
  if (status.ok() || ErrorOf(status) == Error::kClosed) return;
  bool is_repeat = false;
  Bookkeep([&](ReadAccess& log) {
    LogStats& counters = log.counters();
    ++counters.background_errors;
    is_repeat = counters.last_background_error == MessageOf(status);
    HadMemoryFor([&] { counters.last_background_error = MessageOf(status); });
  });
  if (!is_repeat) context_.Report(Severity::kError, MessageOf(status));
}

void Store::RefuseAll() {
  Bookkeep([&](ReadAccess& log) {
    context_.closed = true;
    log.visibility().WakeAll();
  });
  const os::Lock no_growth(growth_mutex_);
}

void Store::StopWriting() {
  if (context_.writer == nullptr) return;
  storage::Journal::OpenFiles to_close;
  Bookkeep([&](ReadAccess& log) {
    to_close = log.writable()->journal_.Abandon();
    log.writable()->StopWrites(log.writable()->journal().failure());
  });
  Wait({UINT64_MAX}).IgnoreError();  // For a flush that is under way.
}

void Store::ReleaseSegments() {
  storage::Catalog* catalog = nullptr;
  Bookkeep([&](ReadAccess& log) { catalog = log.catalog_.get(); });
  if (catalog != nullptr) catalog->Clear();
}

}  // namespace oncelog::engine
