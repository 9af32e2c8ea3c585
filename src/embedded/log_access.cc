#include "embedded/log_access.h"

#include <chrono>
#include <functional>
#include <utility>

#include "base/shortage.h"
#include "embedded/repairs.h"
#include "engine/open/engine.h"
#include "engine/write/transactions.h"

namespace oncelog::internal {

absl::StatusOr<std::unique_ptr<Log>> LogAccess::Open(const engine::Environment& environment,
                                                     const std::string& directory,
                                                     const LogOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Log>> {
    ASSIGN_OR_RETURN(auto engine, engine::Engine::Open(environment, directory, options));
    std::unique_ptr<Log> log(new Log(std::move(engine)));
    RETURN_IF_ERROR(
        log->engine_->OpenAdminSocket(std::bind_front(embedded::CarryOut, std::ref(*log))));
    return log;
  });
}

engine::Store& LogAccess::StoreOf(Log& log) { return log.engine_->store; }

void LogAccess::Kill(Log& log) {
  log.engine_->Kill();
  // An earlier kill, inside a request, may have had to leave some.
  log.engine_->store.RunCallbacks();
}

void LogAccess::Replace(Log& log, std::unique_ptr<Log> fresh) {
  Kill(log);
  log.engine_ = std::move(fresh->engine_);
}

absl::Status LogAccess::TimeOutTransactions(Log& log) {
  return engine::AbortOverdue(log.engine_->store, os::kNever).status();
}

void LogAccess::EvictMembers(Log& log) {
  const auto evict = [](engine::ReadAccess& access) { access.coordinator().Evict(os::kNever); };
  log.engine_->store.Peek(evict).IgnoreError();
}

void LogAccess::SendLingering(Log& log) {
  log.engine_->maintenance.linger_timers.Fire(log.engine_->context.clock().Now() +
                                              std::chrono::years(1));
}

void LogAccess::WakeJobs(Log& log) {
  for (std::size_t job = 0; job < engine::kJobs; ++job) {
    log.engine_->context.alarm(static_cast<engine::Job>(job)).Wake();
  }
}

bool LogAccess::IsWritable(Log& log) { return log.engine_->store.CheckWritable().ok(); }

Offset LogAccess::EndOf(Log& log, std::string_view topic, int partition) {
  Offset end = 0;
  log.engine_->store.Bookkeep([&](engine::ReadAccess& access) {
    if (const auto found = access.topics().Find(topic, partition)) end = found->end;
  });
  return end;
}

std::set<TopicPartition> LogAccess::PendingOffsets(Log& log, std::string_view group) {
  std::set<TopicPartition> partitions;
  log.engine_->store.CatchUp().IgnoreError();
  log.engine_->store.Bookkeep([&](engine::ReadAccess& access) {
    const state::Group* stored = access.state().groups().Find(group);
    if (stored == nullptr) return;
    for (const auto& [transaction, offsets] : stored->pending) {
      for (const auto& [stream, offset] : offsets) {
        partitions.insert(access.topics().Find(stream).id());
      }
    }
  });
  return partitions;
}

bool LogAccess::IsSimulated(Log& log) { return log.engine_->context.intercepted(); }

absl::Status LogAccess::Checkpoint(Log& log) {
  RETURN_IF_ERROR(log.engine_->store.CheckWritable());
  absl::Status status = log.engine_->maintenance.checkpointer.SaveNow();
  if (!status.ok()) RETURN_IF_ERROR(log.engine_->context.CheckOpen());  // Close() overtook it.
  return status;
}

std::string LogAccess::StateBytes(Log& log) {
  std::string bytes;
  log.engine_->store.Bookkeep(
      [&](engine::ReadAccess& access) { bytes = access.state().Serialize(); });
  return bytes;
}

}  // namespace oncelog::internal
