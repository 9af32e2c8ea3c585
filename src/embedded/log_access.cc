#include "embedded/log_access.h"

#include <utility>

#include "base/shortage.h"
#include "engine/engine.h"

namespace oncelog::internal {

absl::StatusOr<std::unique_ptr<Log>> LogAccess::Open(const engine::Environment& environment,
                                                     const std::string& directory,
                                                     const LogOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Log>> {
    ASSIGN_OR_RETURN(auto engine, engine::Engine::Open(environment, directory, options));
    return std::unique_ptr<Log>(new Log(std::move(engine)));
  });
}

void LogAccess::Kill(Log& log) { log.engine_->Kill(); }

void LogAccess::Replace(Log& log, std::unique_ptr<Log> fresh) {
  Kill(log);
  log.engine_ = std::move(fresh->engine_);
}

absl::Status LogAccess::TimeOutTransactions(Log& log) {
  return log.engine_->transactions.AbortOverdue(os::kNever).status();
}

void LogAccess::EvictMembers(Log& log) {
  const engine::Lock lock = log.engine_->core.Acquire();
  log.engine_->coordinator.Evict(os::kNever);
}

absl::Status LogAccess::Checkpoint(Log& log) {
  engine::Lock lock;
  RETURN_IF_ERROR(log.engine_->core.Enter(lock, engine::Access::kWrite));
  lock.unlock();
  return log.engine_->checkpointer.SaveNow();
}

std::string LogAccess::StateBytes(Log& log) {
  const engine::Lock lock = log.engine_->core.Acquire();
  return log.engine_->core.state->Serialize();
}

}  // namespace oncelog::internal
