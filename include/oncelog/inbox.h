// Each request once, by its idempotency key, on a Log or on Kafka.
#ifndef ONCELOG_INBOX_H_
#define ONCELOG_INBOX_H_

#include <chrono>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/processor.h"
#include "oncelog/types.h"

namespace oncelog {

struct InboxOptions {
  // It uses the transactional id "inbox/NAME" and the compacted topic "oncelog.inbox.NAME", which
  // it creates. So the name is made of [a-zA-Z0-9._-].
  std::string name = {};
  // How long a key is known at least: from its commit, by the wall clock. Within a minute after
  // that it is forgotten, and makes a new request. A change holds for the keys that come after it.
  Duration remember = std::chrono::hours(24);
  // None: in memory. The topic stays the truth; a store is a cache of it.
  std::shared_ptr<StateStorage> storage = {};
};

struct Answer {
  std::string value = {};
  bool duplicate = false;  // The handler did not run: this is what it returned the first time.
  bool operator==(const Answer&) const = default;
};

// Handles each request once, by the idempotency key that its client chose. Thread-safe. Handlers
// run one at a time, in the order of the calls, each seeing the state that the one before left;
// many share one commit. No caller hears anything before all that it rests on is durable.
//
// A handler may run on another caller's thread, and again after an abort: only what it does through
// its Context happens once. A send that the backend refuses fails its own request alone.
//
// A std::exception from a handler counts as its error, and std::bad_alloc as a lack of memory.
// Otherwise handlers and callbacks must not throw, destroy the inbox or close its backend. They may
// call Get() and HandleAsync(); Handle() there gives kInvalidState, since it would wait for itself.
class ONCELOG_API Inbox {
 public:
  using Handler = absl::AnyInvocable<absl::StatusOr<std::string>(Context&)>;

  // Fences an earlier instance with this name, and restores the keys and the state. `backend` must
  // outlive the inbox.
  // Errors: kInvalidArgument for a bad name, a `remember` of 0 or less, or a topic of that name
  // that would lose state; those of the store; and the backend's own.
  static absl::StatusOr<std::unique_ptr<Inbox>> Open(Backend& backend, InboxOptions options);

  ~Inbox();  // Answers the asynchronous calls that still wait. No other call may be under way.
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  // Returns once the key, the answer, and the handler's sends and state are durable, all or none.
  // `request` is whatever a retry repeats byte for byte; only a hash of it is kept.
  //
  // A handler's error stores nothing, and means "try again". Return a decline as an answer, or a
  // delayed copy of the request may succeed after its client has heard no.
  //
  // Errors: kKeyReused if the key is known with another `request`; kInvalidArgument for an empty
  // key or no handler; kTooLarge for a key or an answer past limits.h; the handler's own, and the
  // refusal of a send. After these others, send the same request again, which is always safe:
  // kUnavailable, also at once while too many calls wait (limits.h); kOutcomeUnknown; kDiskFull;
  // kTransactionAborted; kIo and kClosed, once the log and the inbox are open again; kFenced, to
  // the instance that took over or, if a transaction on Kafka timed out, to one opened anew.
  absl::StatusOr<Answer> Handle(std::string_view key, std::string_view request, Handler handler);

  // Handle() for event loops: it copies the key, takes its place in the order at once and never
  // waits for the disk. `done` may be empty. It runs exactly once: inside this call if that is
  // refused, and otherwise in the order of the calls, on the thread that commits.
  //
  // That is the inbox's own thread, or one that waits in Handle(). On a Log without background
  // threads the inbox has none either, and Log::Maintain() does the work. In the harness this call
  // does it, and so `done` has run when the outermost call of the inbox returns, unless a check
  // has late_callbacks.
  void HandleAsync(std::string_view key, std::string_view request, Handler handler,
                   absl::AnyInvocable<void(absl::StatusOr<Answer>)> done);

  // The handlers' committed state, which is apart from the idempotency keys. It may be stale on an
  // instance that does not know yet that it was fenced. It waits only after a failure, for the
  // state to be restored; a handler or callback gets kUnavailable then.
  // Errors: those of Handle() that are not the request's.
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const;

 private:
  class Impl;
  explicit Inbox(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, const Answer& answer);

}  // namespace oncelog

#endif  // ONCELOG_INBOX_H_
