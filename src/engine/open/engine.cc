#include "engine/open/engine.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/checks.h"
#include "base/shortage.h"
#include "engine/open/recovery.h"
#include "engine/write/transactions.h"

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
  if (options.wait_for_lock < Duration::zero()) {
    return Fail(Error::kInvalidArgument,
                "wait_for_lock cannot be negative; leave it 0 not to wait");
  }
  RETURN_IF_ERROR(CheckPositive(options.producer_expiry, "producer_expiry"));
  RETURN_IF_ERROR(CheckPositive(options.transactional_id_expiry, "transactional_id_expiry"));
  return CheckPositive(options.group_expiry, "group_expiry");
}

// False if a writer still has the log at `deadline`. It goes by the path each time, since the log
// may be replaced meanwhile. The kernel cannot wait for a lock with a time limit, so it looks
// often.
bool AwaitUnlocked(const Environment& environment, const std::string& path, os::Instant deadline) {
  constexpr Duration kLookEvery(5);
  os::Clock& clock = *environment.clock;
  for (os::Signal never; clock.Now() < deadline;) {
    clock.Wait(never, std::min(deadline, clock.Now() + kLookEvery));
    if (ErrorOf(environment.files->Lock(path).status()) != Error::kLocked) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> Engine::Open(const Environment& environment,
                                                     const std::string& path,
                                                     const LogOptions& options) {
  RETURN_IF_ERROR(CheckLogOptions(options));
  const os::Instant deadline = os::After(environment.clock->Now(), options.wait_for_lock);
  absl::StatusOr<std::shared_ptr<Engine>> engine = TryToOpen(environment, path, options);
  if (ErrorOf(engine.status()) != Error::kLocked) return engine;
  // There was a log. If none is there now, it is being replaced: an empty one would lose it all.
  LogOptions existing = options;
  existing.create_if_missing = false;
  const auto may_pass = [](Error error) {
    return error == Error::kLocked || error == Error::kInvalidArgument;
  };
  while (may_pass(ErrorOf(engine.status())) && AwaitUnlocked(environment, path, deadline)) {
    engine = TryToOpen(environment, path, existing);
  }
  return engine;
}

absl::StatusOr<std::shared_ptr<Engine>> Engine::TryToOpen(const Environment& environment,
                                                          const std::string& path,
                                                          const LogOptions& options) {
  auto context = std::make_unique<Context>(environment, path, options);
  std::unique_ptr<ReadAccess> log;
  if (options.read_only) {
    log = Follower::NewReplica(*context);
  } else {
    ASSIGN_OR_RETURN(log, RecoverForWriting(*context));
  }
  // In a forked child its locks may be held by threads that stayed behind, so it is left alone.
  const auto destroy = [](Engine* engine) {
    if (engine->context.forked()) return;
    engine->Kill();  // It is closed by now, unless opening it failed.
    delete engine;
  };
  const std::shared_ptr<Engine> engine(new Engine(std::move(context), std::move(log)), destroy);
  RETURN_IF_ERROR(options.read_only ? engine->StartReading() : engine->StartWriting());
  return engine;
}

absl::Status Engine::StartReading() {
  store.SetCatchUp([this] { return follower_.CatchUp(); });
  return store.CatchUp();
}

absl::Status Engine::StartWriting() {
  // Where there is no room for the aborts, the log must still open; they follow when there is.
  absl::Status status = AbortOverdue(store, context.clock().Now()).status();
  if (ErrorOf(status) == Error::kDiskFull) status = absl::OkStatus();
  // Under kProcessKill readers need not wait for the recovered tail to be synced, so nor does this.
  if (context.options.durability == Durability::kPowerLoss) status.Update(store.Flush());
  RETURN_IF_ERROR(context.progress.failure());
  RETURN_IF_ERROR(status);
  return maintenance.Start();
}

absl::Status Engine::OpenAdminSocket(admin::Server::Handler handler) {
  if (context.options.read_only) return absl::OkStatus();
  context.files.directory.RemoveSocket(admin::kSocketName);  // A killed host leaves its own.
  if (!context.options.admin_socket) return absl::OkStatus();
  auto socket = context.files.directory.Listen(admin::kSocketName);
  // The log must open on a full disk, so that room can be made.
  if (ErrorOf(socket.status()) == Error::kDiskFull) {
    store.NoteError(Fail(Error::kDiskFull, "there is no admin socket until the log is reopened: %s",
                         MessageOf(socket.status())));
    return absl::OkStatus();
  }
  if (socket.value_or(nullptr) == nullptr) return socket.status();
  admin_ = std::make_unique<admin::Server>(std::move(handler), *std::move(socket),
                                           std::bind_front(&Context::Report, &context));
  return context.options.background_threads ? admin_->Start() : absl::OkStatus();
}

// The socket goes first: a log whose jobs fail may need an operator most.
absl::StatusOr<Duration> Engine::Maintain() {
  RETURN_IF_ERROR(context.CheckOpen());
  const Duration until_admin = admin_ != nullptr ? admin_->Serve() : Duration::max();
  ASSIGN_OR_RETURN(const Duration until_jobs, maintenance.Tick());
  return std::min(until_admin, until_jobs);
}

absl::Status Engine::Sync() {
  if (context.options.read_only) return OrOutOfMemory([&] { return follower_.Sync(); });
  absl::Status status = store.Sync();
  if (ErrorOf(status) != Error::kClosed) store.RunCallbacks();
  return status;
}

absl::Status Engine::Close() {
  if (context.forked()) return context.CheckOpen();
  maintenance.deferred_steps.Close();
  const os::Lock lock(close_mutex_);
  if (context.closed) return close_failure_;
  if (admin_ != nullptr) admin_->Withdraw();
  const absl::Status sent = maintenance.linger_timers.Close();
  HadMemoryFor([&] { maintenance.TidyBeforeClose(); });
  store.RefuseAll();
  maintenance.Stop();
  if (admin_ != nullptr) admin_->Stop();
  absl::Status status = context.writer ? SaveAll() : absl::OkStatus();
  Release();
  status.Update(sent);
  close_failure_ = RemedyFor(status) == Remedy::kRetry ? Unconfirmed(status) : status;
  return status;
}

void Engine::Kill() {
  if (context.forked() || context.closed) return;
  if (admin_ != nullptr) admin_->Withdraw();
  store.RefuseAll();
  store.StopWriting();
  maintenance.Stop();
  if (admin_ != nullptr) admin_->Stop();
  Release();
}

absl::Status Engine::SaveAll() {
  RETURN_IF_ERROR(context.progress.failure());
  Barrier everything;
  store.Bookkeep([&](ReadAccess& log) {
    HadMemoryFor([&] { log.writable()->Seal(); });  // Otherwise the next opening does.
    everything = log.writable()->everything();
  });
  RETURN_IF_ERROR(store.Wait(everything));
  context.writer->witness.Sync();
  // The journal holds everything, so what follows only makes the next opening quicker.
  store.NoteError(context.writer->manifest.Retry());
  if (context.writer->manifest.NewestCheckpoint() < everything.synced) {
    store.NoteError(OrOutOfMemory([&] { return maintenance.checkpointer.SaveNow(); }));
  }
  store.NoteError(OrOutOfMemory([&] { return maintenance.SaveIndexes(); }));
  return absl::OkStatus();
}

void Engine::Release() {
  store.StopWriting();
  store.RunCallbacks(/*wait=*/true);
  follower_.Stop();
  listener.Stop();
  store.ReleaseSegments();
  if (context.writer) {
    context.writer->witness.Close();
    context.writer->directory_lock.reset();
  }
  context.files.directory.Close();
}

}  // namespace oncelog::engine
