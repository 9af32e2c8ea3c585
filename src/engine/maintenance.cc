#include "engine/maintenance.h"

#include <algorithm>
#include <array>

#include "base/shortage.h"

namespace oncelog::engine {
namespace {

constexpr std::chrono::seconds kPeriod(1);

constexpr std::array<std::pair<Job, const char*>, kJobs> kJobNames = {{
    {Job::kTimers, "oncelog-timers"},
    {Job::kLinger, "oncelog-linger"},
    {Job::kSync, "oncelog-sync"},
    {Job::kPrepareSpace, "oncelog-space"},
    {Job::kUpkeep, "oncelog-upkeep"},
    {Job::kClean, "oncelog-clean"},
}};

}  // namespace

absl::Status Maintenance::Start() {
  threads_.reserve(kJobs);  // A thread that found no place here would be joined before its time.
  for (const auto& [job, name] : kJobNames) {
    if (job != Job::kPrepareSpace) core_.alarm(job).WakeBy(core_.clock().Now() + kPeriod);
    if (!core_.options.background_threads) continue;
    ASSIGN_OR_RETURN(threads_.emplace_back(), os::Thread::Start(name, [this, which = job] {
                       while (core_.alarm(which).Wait(core_.clock())) Run(which).IgnoreError();
                     }));
  }
  return absl::OkStatus();
}

void Maintenance::Stop() {
  for (const auto& [job, name] : kJobNames) core_.alarm(job).Stop();
  threads_.clear();
  const std::scoped_lock idle(preparing_, keeping_up_);
}

absl::StatusOr<Duration> Maintenance::Tick() {
  RETURN_IF_ERROR(core_.CheckOpen());
  absl::Status status;
  for (const auto& [job, name] : kJobNames) {
    if (core_.alarm(job).Take(core_.clock().Now())) status.Update(Run(job));
  }
  RETURN_IF_ERROR(status);
  const os::Instant now = core_.clock().Now();
  os::Instant next = now + kPeriod;
  for (const auto& [job, name] : kJobNames) next = std::min(next, core_.alarm(job).due());
  return std::chrono::ceil<Duration>(std::max(next, now) - now);
}

os::Instant Maintenance::TickForPoll() {
  for (const Job job : {Job::kTimers, Job::kLinger}) {
    if (core_.alarm(job).Take(core_.clock().Now())) Run(job).IgnoreError();
  }
  Lock lock;
  if (core_.awaits_sync && core_.Enter(lock, Access::kWrite).ok() && !parts_.completions.empty()) {
    core_.Acknowledge(lock).IgnoreError();  // The callbacks will be told.
  }
  return std::min(core_.alarm(Job::kTimers).due(), core_.alarm(Job::kLinger).due());
}

absl::Status Maintenance::Run(Job job) {
  absl::Status status = OrOutOfMemory([&] { return Do(job); });
  // It may have stopped before it set its alarm.
  if (IsShortage(status)) core_.alarm(job).WakeBy(core_.clock().Now() + kPeriod);
  if (job != Job::kSync) core_.NoteError(status);  // A flush notes its own failure.
  return status;
}

absl::Status Maintenance::Do(Job job) {
  switch (job) {
    case Job::kSync:
      return Sync();
    case Job::kTimers:
      return EnforceTimeouts();
    case Job::kLinger:
      core_.alarm(job).WakeBy(parts_.timers.Fire(core_.clock().Now()));
      break;
    case Job::kPrepareSpace:
      return PrepareSpace();
    case Job::kUpkeep:
      return Upkeep();
    case Job::kClean:
      return Clean();
  }
  return absl::OkStatus();
}

absl::Status Maintenance::Sync() {
  const os::Instant now = core_.clock().Now();
  core_.alarm(Job::kSync).WakeBy(now + kPeriod);
  Lock lock;
  absl::Status status = core_.Enter(lock, Access::kWrite);
  if (ErrorOf(status) == Error::kClosed) return status;
  if (status.ok()) status = core_.Settle(lock);
  parts_.completions.Run();
  if (now >= witness_due_.load()) {
    witness_due_ = now + kPeriod;
    EaseTrickle();
    core_.disk->witness.Sync();
  }
  return status;
}

void Maintenance::EaseTrickle() {
  Lock lock;
  if (!core_.Enter(lock, Access::kWrite).ok()) return;
  const std::optional<storage::PageSplit> trickle = core_.journal->NextPageSplit();
  lock.unlock();
  if (!trickle) return;
  const std::lock_guard guard(preparing_);
  trickle->Run();
}

absl::Status Maintenance::EnforceTimeouts() {
  Alarm& alarm = core_.alarm(Job::kTimers);
  const os::Instant now = core_.clock().Now();
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kReadCached));
  alarm.WakeBy(parts_.coordinator.Evict(now));
  lock.unlock();
  if (core_.options.read_only) return absl::OkStatus();
  const absl::StatusOr<os::Instant> next = parts_.transactions.AbortOverdue(now);
  alarm.WakeBy(next.value_or(now + kPeriod));
  return next.status();
}

absl::Status Maintenance::PrepareSpace() {
  const std::lock_guard guard(preparing_);
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const std::optional<storage::Preparation> preparation = core_.journal->NextPreparation();
  lock.unlock();
  const absl::Status status =
      preparation ? preparation->Run(core_.disk->reserve) : absl::OkStatus();
  if (status.ok()) return status;
  lock.lock();
  core_.StopWrites(status);
  return status;
}

absl::Status Maintenance::Upkeep() {
  const std::lock_guard guard(keeping_up_);
  core_.alarm(Job::kUpkeep).WakeBy(core_.clock().Now() + kPeriod);
  const absl::StatusOr<bool> waiting = OrOutOfMemory([&] { return parts_.checkpointer.Tend(); });
  if (waiting.value_or(false)) core_.alarm(Job::kUpkeep).WakeBy(core_.clock().Now() + Duration(50));
  absl::Status status = waiting.status();
  if (!status.ok() && RemedyFor(status) != Remedy::kRetry) return status;
  status.Update(SaveIndexes());
  status.Update(core_.disk->manifest.Retry());
  status.Update(parts_.expiry.Tend());
  RenewReserve();
  return status;
}

// Appends renew it too, but others may fill the disk before the next one comes.
void Maintenance::RenewReserve() {
  Lock lock;
  if (core_.disk->reserve.size() != 0 || !core_.Enter(lock, Access::kWrite).ok()) return;
  if (core_.journal->size() == 0) return;
  const std::uint64_t bytes = core_.journal->ReserveFor(0);
  lock.unlock();
  core_.disk->reserve.Hold(bytes).IgnoreError();
}

absl::Status Maintenance::SaveIndexes() {
  Lock lock = core_.Acquire();
  // An index that is lost is rebuilt from the file, so that must hold all of the segment first.
  const storage::View view = core_.Snapshot();
  const std::size_t written = view.OrdinalOf(core_.awaits_sync ? core_.journal->flushed_seal()
                                                               : core_.journal->sealed_end());
  lock.unlock();
  for (std::size_t ordinal = 0; ordinal < written; ++ordinal) {
    RETURN_IF_ERROR(view.segment(ordinal).SaveIndex());
  }
  return absl::OkStatus();
}

absl::Status Maintenance::Clean() {
  const os::Instant start = core_.clock().Now();
  absl::Status status = OrOutOfMemory([&] { return parts_.cleaner.Tend(); });
  // A pass that took long, to plan or to copy, is followed by a pause as long.
  const os::Instant now = core_.clock().Now();
  core_.alarm(Job::kClean).WakeBy(now + std::max<os::Instant::duration>(kPeriod, now - start));
  return status;
}

void Maintenance::TidyBeforeClose() {
  constexpr std::ptrdiff_t kManySmall = 64;
  Lock lock;
  if (!core_.Enter(lock, Access::kWrite).ok()) return;
  const auto small = [&](const storage::CatalogEntry& listed) {
    return listed.info.generation == 0 && listed.info.length < core_.journal->segment_bytes() / 8;
  };
  const auto& segments = core_.catalog->segments();
  if (std::count_if(segments.begin(), segments.end(), small) < kManySmall) return;
  lock.unlock();
  core_.NoteError(parts_.cleaner.Tend());
}

}  // namespace oncelog::engine
