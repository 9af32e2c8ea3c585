// Everything outside the engine that it touches: a harness replaces each part.
#ifndef ONCELOG_ENGINE_ENVIRONMENT_H_
#define ONCELOG_ENGINE_ENVIRONMENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "oncelog/types.h"
#include "os/clock.h"
#include "os/file_system.h"

namespace oncelog::engine {

// One call that would cross the network if the log were a broker.
struct Request {
  enum class Kind : std::uint8_t {
    kAppend,  // One batch, from a Log, a TransactionManager or a Producer.
    kInit,    // Of a transactional id.
    kBegin,
    kPrepare,
    kCommit,
    kAbort,
    kCommitOffsets,  // Inside a transaction or not.
    kPoll,           // Consumer::Poll() or Log::Read().
  };
  Kind kind = Kind::kAppend;
  std::optional<TransactionId> transaction = {};
  std::string_view name = {};  // The topic of an append or read; otherwise the group, if any.
  int partition = 0;
  std::size_t records = 0;  // Of an append.
};

// Stands between the callers and the engine, to lose requests and answers.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Runs `perform` or not, and returns what the caller is to be told: never OK unless `perform` ran
  // and succeeded. The engine's lock is not held, so it may call the log.
  virtual absl::Status Around(const Request& request,
                              absl::FunctionRef<absl::Status()> perform) = 0;

  // Told at least once of any call, also one that is refused or is no Request, so that a harness
  // can tell a caller who spins. It must not call the log.
  virtual void Touched() {}

  // Told after a consumer's poll of each partition that it holds, as a group's member or by
  // Assign(). It must not call the log.
  virtual void Polled(const TopicPartition& /*partition*/, bool /*as_member*/) {}

  // What Log::WallTime() tells the app when the engine's clock shows `now`.
  virtual Timestamp TimeForApp(Timestamp now) { return now; }
};

struct Environment {
  std::shared_ptr<os::FileSystem> files;
  std::shared_ptr<os::Clock> clock;
  std::shared_ptr<Interceptor> interceptor = {};      // Optional.
  std::shared_ptr<os::FileSystem> backup_files = {};  // Where backups go, if not to `files`.
  std::size_t compaction_keys = 450'000;              // As many as compaction keeps in memory.
  std::size_t small_state = 500'000;  // Fields that may be serialised under the store's lock.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ENVIRONMENT_H_
