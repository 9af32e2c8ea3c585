#include "engine/engine.h"

#include <algorithm>

#include "base/checks.h"
#include "base/shortage.h"
#include "engine/recovery.h"

namespace oncelog::engine {
namespace {

absl::Status CheckLogOptions(const LogOptions& options) {
  constexpr std::int64_t kLeast = 64 << 10;
  constexpr std::int64_t kMost = 1 << 30;
  if (options.segment_bytes < kLeast || options.segment_bytes > kMost) {
    return Fail(Error::kInvalidArgument, "segment_bytes cannot be %d; choose from %d to %d",
                options.segment_bytes, kLeast, kMost);
  }
  if (options.max_bytes.value_or(kLeast) < kLeast) {
    return Fail(Error::kInvalidArgument, "max_bytes cannot be %d; choose at least %d",
                options.max_bytes.value_or(0), kLeast);
  }
  if (options.durability != Durability::kPowerLoss &&
      options.durability != Durability::kProcessKill) {
    return Fail(Error::kInvalidArgument, "%d is no Durability; use kPowerLoss or kProcessKill",
                static_cast<int>(options.durability));
  }
  RETURN_IF_ERROR(CheckPositive(options.producer_expiry, "producer_expiry"));
  RETURN_IF_ERROR(CheckPositive(options.transactional_id_expiry, "transactional_id_expiry"));
  return CheckPositive(options.group_expiry, "group_expiry");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> Engine::Open(const Environment& environment,
                                                     const std::string& path,
                                                     const LogOptions& options) {
  RETURN_IF_ERROR(CheckLogOptions(options));
  // In a forked child its locks may be held by threads that stayed behind, so it is left alone.
  const auto destroy = [](Engine* engine) {
    if (engine->core.forked()) return;
    engine->Kill();  // It is closed by now, unless opening it failed.
    delete engine;
  };
  const std::shared_ptr<Engine> engine(new Engine(environment, path, options), destroy);
  RETURN_IF_ERROR(options.read_only ? engine->StartReading() : engine->StartWriting());
  return engine;
}

absl::Status Engine::StartReading() {
  const Lock lock = core.Acquire();
  core.follow = [this] { return follower_.CatchUp(); };
  return follower_.CatchUp();
}

absl::Status Engine::StartWriting() {
  RETURN_IF_ERROR(RecoverForWriting(core));
  transactions.DoomRecovered();
  // Where there is no room for the aborts, the log must still open; they follow when there is.
  absl::Status status = transactions.AbortOverdue(core.clock().Now()).status();
  if (ErrorOf(status) == Error::kDiskFull) status = absl::OkStatus();
  // Under kProcessKill readers need not wait for the recovered tail to be synced, so nor does this.
  Lock lock = core.Acquire();
  if (core.awaits_sync) status.Update(core.Settle(lock));
  if (lock) lock.unlock();
  RETURN_IF_ERROR(core.journal->failure());
  RETURN_IF_ERROR(status);
  return maintenance.Start();
}

absl::Status Engine::Sync() {
  Lock lock;
  if (core.options.read_only) {
    RETURN_IF_ERROR(core.Enter(lock, Access::kReadCached));
    return follower_.Sync();
  }
  absl::Status status = core.Enter(lock, Access::kWrite);
  if (ErrorOf(status) == Error::kClosed) return status;
  if (status.ok()) status = core.Sync(lock, core.end());
  completions.Run();
  return status;
}

absl::Status Engine::Close() {
  if (core.forked()) return core.CheckOpen();
  const std::lock_guard guard(close_mutex_);
  if (core.closed) return close_failure_;
  const absl::Status sent = timers.Close();
  HadMemoryFor([&] { maintenance.TidyBeforeClose(); });
  Refuse();
  absl::Status status = core.journal ? SaveAll() : absl::OkStatus();
  Release();
  status.Update(sent);
  close_failure_ = RemedyFor(status) == Remedy::kRetry ? Core::Unconfirmed(status) : status;
  return status;
}

void Engine::Kill() {
  if (core.forked() || core.closed) return;
  if (const Lock lock = core.Acquire(); core.journal) std::ignore = core.journal->Abandon();
  Refuse();
  Release();
}

// Once this returns, no call begins, and no background work or cleaning is under way.
void Engine::Refuse() {
  Lock lock = core.Acquire();
  core.closed = true;
  core.visibility.WakeAll();
  lock.unlock();
  maintenance.Stop();
  cleaner.Hold().unlock();
}

absl::Status Engine::SaveAll() {
  Lock lock = core.Acquire();
  RETURN_IF_ERROR(core.journal->failure());
  HadMemoryFor([&] { core.journal->Seal(); });  // Otherwise the next opening does.
  const Position end = core.end();
  RETURN_IF_ERROR(core.Settle(lock));
  core.disk->witness.Sync();
  // The journal holds everything, so what follows only makes the next opening quicker.
  if (core.disk->manifest.NewestCheckpoint() < end) {
    core.NoteError(OrOutOfMemory([&] { return checkpointer.SaveNow(); }));
  }
  core.NoteError(OrOutOfMemory([&] { return maintenance.SaveIndexes(); }));
  return absl::OkStatus();
}

void Engine::Release() {
  Lock lock = core.Acquire();
  if (core.journal) {
    std::ignore = core.journal->Abandon();
    core.Sync(lock, UINT64_MAX).IgnoreError();  // Waits for a flush that is under way.
    completions.Run(/*wait=*/true);
    lock.lock();
    core.disk->witness.Close();
  }
  follower_.Stop();
  if (core.catalog) core.catalog->Clear();
  if (core.disk) core.disk->directory_lock.reset();
  core.files.directory.Close();
}

}  // namespace oncelog::engine
