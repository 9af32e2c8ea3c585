// Where a harness stands between the host and the engine.
#ifndef ONCELOG_ENGINE_INTERCEPTOR_H_
#define ONCELOG_ENGINE_INTERCEPTOR_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "oncelog/backend.h"
#include "oncelog/records.h"
#include "oncelog/types.h"

namespace oncelog::engine {

// One call of the public API. It makes any number of requests.
struct HostCall {
  enum class Kind : std::uint8_t {
    kOrdinary,
    kOfProducer,     // It takes the producer's lock, and may run on_delivery.
    kSend,           // Producer::Send(), which mostly only fills a batch.
    kRunsCallbacks,  // It does not return while one is owed.
    kInfallible,     // It has no error to give, and may be a destructor.
  };
  const char* name = "";
  Kind kind = Kind::kOrdinary;
};

// What a call that makes no request has set or found, for a report. It has the parts that apply.
struct Detail {
  std::string_view bookmark = {};
  std::optional<std::string_view> value = {};  // The bookmark's.
  std::string_view group = {};
  absl::Span<const TopicPartition> partitions = {};
  std::optional<Offset> offset = {};
  const Offsets* offsets = nullptr;
  const Watermarks* watermarks = nullptr;
};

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
  struct Poll {
    std::uint64_t consumer = 0;  // No other in the process has had this number.
    int most_records = 0;        // An interceptor may lower it, down to 0.
  };

  Kind kind = Kind::kAppend;
  std::optional<TransactionId> transaction = {};
  // The topic of an append or read, the transactional id of an init; otherwise the group, if any.
  std::string_view name = {};
  int partition = 0;
  std::size_t records = 0;           // Of an append.
  const Offsets* offsets = nullptr;  // Those to commit.
  const Records* polled = nullptr;   // What a poll or a read fills.
  Poll* poll = nullptr;              // Null for a read.
};

// The engine's lock is not held in any of these calls but IsHostDead().
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Runs `perform` or not, and returns what the caller is to be told: never OK unless `perform` ran
  // and succeeded. It may call the log, but a producer's lock may be held.
  virtual absl::Status Around(const Request& request,
                              absl::FunctionRef<absl::Status()> perform) = 0;

  // These enclose each call of the public API, outside all of the log's locks. Calls nest.
  virtual void Enter(const HostCall& /*call*/) {}
  virtual void Leave() {}
  // Between the two. It must not call the log.
  virtual void Tell(const Detail& /*detail*/) {}

  // Runs a callback of the host's, before it returns.
  virtual void CallHost(absl::FunctionRef<void()> callback) { callback(); }
  // Whether the callbacks of asynchronous calls are to go to Postpone() instead.
  virtual bool CallsBackLate() { return false; }
  virtual void Postpone(absl::AnyInvocable<void()> callback) { callback(); }

  // Whether other threads stay out of the log while one is in it, unless that runs a callback. A
  // call must then not wait for another's callback to end.
  virtual bool AdmitsOneThread() { return false; }

  // False while it has a background job run within a call that may hold a producer's lock. That job
  // leaves the host's callbacks for later.
  virtual bool MayCallHost() { return true; }

  // A poll is about to wait for records, and holds no lock.
  virtual void BeforeWait() {}

  // While it is, the log lives on but refuses each call as if it were closed.
  virtual bool IsHostDead() { return false; }

  // Told after a consumer's poll of each partition that it holds, as a group's member or by
  // Assign(). It must not call the log.
  virtual void Polled(const TopicPartition& /*partition*/, bool /*as_member*/) {}

  // What Log::WallTime() tells the app when the engine's clock shows `now`.
  virtual Timestamp TimeForApp(Timestamp now) { return now; }
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_INTERCEPTOR_H_
