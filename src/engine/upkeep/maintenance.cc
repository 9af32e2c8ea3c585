#include "engine/upkeep/maintenance.h"

#include <algorithm>
#include <functional>

#include "base/shortage.h"
#include "engine/write/transactions.h"

namespace oncelog::engine {
namespace {

constexpr std::chrono::seconds kPeriod(1);

}  // namespace

const std::array<Maintenance::JobSpec, kJobs> Maintenance::kJobSpecs = {{
    {Job::kTimers, "oncelog-timers", &Maintenance::EnforceTimeouts},
    {Job::kLinger, "oncelog-linger", &Maintenance::FireLingerTimers},
    {Job::kSync, "oncelog-sync", &Maintenance::Sync},
    {Job::kPrepareSpace, "oncelog-space", &Maintenance::PrepareSpace},
    {Job::kUpkeep, "oncelog-upkeep", &Maintenance::Upkeep},
    {Job::kClean, "oncelog-clean", &Maintenance::Clean},
}};

absl::Status Maintenance::Start() {
  threads_.reserve(kJobs);  // A thread that found no place here would be joined before its time.
  for (const JobSpec& spec : kJobSpecs) {
    Alarm& alarm = context_.alarm(spec.job);
    if (spec.job != Job::kPrepareSpace) alarm.WakeBy(context_.clock().Now() + kPeriod);
    if (!context_.options.background_threads) continue;
    const auto loop = [this, &spec, &alarm] {
      while (alarm.Wait(context_.clock())) Run(spec).IgnoreError();
    };
    ASSIGN_OR_RETURN(threads_.emplace_back(), os::Thread::Start(spec.thread_name, loop));
  }
  return absl::OkStatus();
}

void Maintenance::Stop() {
  for (const JobSpec& spec : kJobSpecs) context_.alarm(spec.job).Stop();
  threads_.clear();
  cleaner.WhilePaused([] { return absl::OkStatus(); }).IgnoreError();
  const os::Lock no_upkeep(keeping_up_);
  const os::Lock no_preparing(preparing_);
}

absl::StatusOr<Duration> Maintenance::Tick() {
  RETURN_IF_ERROR(context_.CheckOpen());
  const bool has_steps_left = deferred_steps.Run();
  absl::Status status;
  for (const JobSpec& spec : kJobSpecs) {
    if (context_.alarm(spec.job).Take(context_.clock().Now())) status.Update(Run(spec));
  }
  RETURN_IF_ERROR(status);
  const os::Instant now = context_.clock().Now();
  os::Instant next = has_steps_left ? now : now + kPeriod;
  for (const JobSpec& spec : kJobSpecs) next = std::min(next, context_.alarm(spec.job).due());
  return std::chrono::ceil<Duration>(std::max(next, now) - now);
}

os::Instant Maintenance::TickForPoll() {
  for (const JobSpec& spec : kJobSpecs) {
    if (spec.job != Job::kTimers && spec.job != Job::kLinger) continue;
    if (context_.alarm(spec.job).Take(context_.clock().Now())) Run(spec).IgnoreError();
  }
  store_.Wait({context_.requested_sync()}).IgnoreError();  // Whoever asked for it will be told.
  return std::min(context_.alarm(Job::kTimers).due(), context_.alarm(Job::kLinger).due());
}

absl::Status Maintenance::Run(const JobSpec& spec) {
  absl::Status status = OrOutOfMemory([&] { return (this->*spec.work)(); });
  // It may have stopped before it set its alarm.
  if (IsShortage(status)) context_.alarm(spec.job).WakeBy(context_.clock().Now() + kPeriod);
  if (spec.job != Job::kSync) store_.NoteError(status);  // A flush notes its own failure.
  return status;
}

absl::Status Maintenance::FireLingerTimers() {
  context_.alarm(Job::kLinger).WakeBy(linger_timers.Fire(context_.clock().Now()));
  return absl::OkStatus();
}

absl::Status Maintenance::Sync() {
  const os::Instant now = context_.clock().Now();
  context_.alarm(Job::kSync).WakeBy(now + kPeriod);
  absl::Status status = store_.Flush();
  if (ErrorOf(status) == Error::kClosed) return status;
  store_.RunCallbacks();
  if (now >= witness_due_.load()) {
    witness_due_ = now + kPeriod;
    SplitPages().IgnoreError();
    context_.writer->witness.Sync();
  }
  return status;
}

absl::Status Maintenance::SplitPages() {
  ASSIGN_OR_RETURN(const auto split, store_.Upkeep(std::mem_fn(&WriteAccess::NextPageSplit)));
  if (!split) return absl::OkStatus();
  const os::Lock lock(preparing_);
  split->Run();
  return absl::OkStatus();
}

absl::Status Maintenance::EnforceTimeouts() {
  Alarm& alarm = context_.alarm(Job::kTimers);
  const os::Instant now = context_.clock().Now();
  RETURN_IF_ERROR(
      store_.Peek([&](ReadAccess& log) { alarm.WakeBy(log.coordinator().Evict(now)); }));
  if (context_.options.read_only) return absl::OkStatus();
  const absl::StatusOr<os::Instant> next = AbortOverdue(store_, now);
  alarm.WakeBy(next.value_or(now + kPeriod));
  return next.status();
}

absl::Status Maintenance::PrepareSpace() {
  const os::Lock lock(preparing_);
  const auto next = [](WriteAccess& log) { return log.journal().NextPreparation(); };
  ASSIGN_OR_RETURN(const auto preparation, store_.Upkeep(next));
  absl::Status status = preparation ? preparation->Run(context_.writer->reserve) : absl::OkStatus();
  if (!status.ok()) store_.Bookkeep([&](ReadAccess& log) { log.writable()->StopWrites(status); });
  return status;
}

absl::Status Maintenance::Upkeep() {
  const os::Lock lock(keeping_up_);
  context_.alarm(Job::kUpkeep).WakeBy(context_.clock().Now() + kPeriod);
  // It goes first, since a large checkpoint takes long. An error shows at the second try below.
  if (context_.options.background_threads) context_.writer->manifest.Retry().IgnoreError();
  const absl::StatusOr<bool> waiting = OrOutOfMemory([&] { return checkpointer.SaveIfDue(); });
  if (waiting.value_or(false))
    context_.alarm(Job::kUpkeep).WakeBy(context_.clock().Now() + Duration(50));
  absl::Status status = waiting.status();
  if (!status.ok() && RemedyFor(status) != Remedy::kRetry) return status;
  status.Update(SaveIndexes());
  status.Update(context_.writer->manifest.Retry());
  status.Update(expiry.RunIfDue());
  RenewReserve().IgnoreError();
  return status;
}

// Appends renew it too, but others may fill the disk before the next one comes.
absl::Status Maintenance::RenewReserve() {
  storage::Reserve& reserve = context_.writer->reserve;
  if (reserve.size() != 0) return absl::OkStatus();
  const auto wanted = [](WriteAccess& log) {
    return log.journal().size() > 0 ? log.journal().ReserveFor(0) : 0;
  };
  ASSIGN_OR_RETURN(const std::uint64_t bytes, store_.Upkeep(wanted));
  return reserve.Hold(bytes);
}

absl::Status Maintenance::SaveIndexes() {
  storage::View view;
  std::size_t written = 0;
  // A segment that the cleaner has written may lie anywhere.
  const std::uint64_t replacements = cleaner.replacements();
  if (std::exchange(indexed_.replacements, replacements) != replacements) indexed_.end = 0;
  store_.Bookkeep([&](ReadAccess& log) {
    // An index that is lost is rebuilt from the file, so that must hold all of the segment first.
    const storage::Journal& journal = log.writable()->journal();
    const bool is_buffered = context_.options.durability == Durability::kPowerLoss;
    view = log.Snapshot(log.acknowledged());
    written = view.OrdinalOf(is_buffered ? journal.flushed_seal() : journal.sealed_end());
  });
  for (std::size_t ordinal = view.OrdinalOf(indexed_.end); ordinal < written; ++ordinal) {
    RETURN_IF_ERROR(view.segment(ordinal).SaveIndex());
    indexed_.end = view.InfoOf(ordinal).base + 1;
  }
  return absl::OkStatus();
}

absl::Status Maintenance::Clean() {
  const os::Instant start = context_.clock().Now();
  absl::Status status = OrOutOfMemory([&] { return cleaner.RunPass(); });
  // A pass that took long, to plan or to copy, is followed by a pause as long.
  const os::Instant now = context_.clock().Now();
  context_.alarm(Job::kClean).WakeBy(now + std::max<os::Instant::duration>(kPeriod, now - start));
  return status;
}

void Maintenance::TidyBeforeClose() {
  constexpr std::ptrdiff_t kManySmall = 64;
  std::vector<storage::CatalogEntry> segments;
  std::uint64_t small = 0;
  const auto list = [&](WriteAccess& log) {
    segments = log.catalog().segments();
    small = log.journal().segment_bytes() / 8;
  };
  store_.Upkeep(list).IgnoreError();
  const auto is_small = [&](const storage::CatalogEntry& segment) {
    return segment.info.generation == 0 && segment.info.length < small;
  };
  if (std::ranges::count_if(segments, is_small) < kManySmall) return;
  segments.clear();  // They would keep the space of removed files.
  store_.NoteError(cleaner.RunPass());
}

}  // namespace oncelog::engine
