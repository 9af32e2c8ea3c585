// An Inbox without its threads: turns a list of requests into transactions and answers.
#ifndef ONCELOG_STREAM_INBOX_RECEIVER_H_
#define ONCELOG_STREAM_INBOX_RECEIVER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "format/hash.h"
#include "oncelog/inbox.h"
#include "stream/keyed/changelog.h"
#include "stream/keyed/effects.h"
#include "stream/transactor.h"

namespace oncelog::stream {

struct Request {
  std::string key = {};
  format::WideHash fingerprint = {};
  Inbox::Handler handler = {};  // None: it asks only that the state be restored.
  absl::AnyInvocable<void(absl::StatusOr<Answer>)> done = {};  // The receiver leaves it alone.

  absl::Status error = {};
  Answer answer = {};       // Unless there is an error.
  bool is_refused = false;  // `error` is final: the backend would not take what it wrote.
};

// For one thread at a time, except for Get().
class Receiver {
 public:
  // `backend` must outlive it.
  Receiver(Backend& backend, const InboxOptions& options);
  ~Receiver() { changelog_.SaveAtClose(); }

  absl::Status Start();

  // Settles the first of `requests`, at least one, and returns how many. What their results rest on
  // is durable by then. It throws nothing, not even for a lack of memory.
  std::size_t Settle(absl::Span<Request> requests);

  // As Inbox::Get(). Errors: kUnavailable until a Settle() has restored the state.
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const {
    return changelog_.Get("", 0, key, backend_.WallTime());
  }

 private:
  // One transaction.
  struct Attempt {
    absl::Span<Request> requests = {};  // It may stop before their end.
    Timestamp began = {};
    Timestamp forget_before = {};
    std::size_t taken = 0;
    std::size_t writers = 0;  // Of those, the ones whose handler has succeeded.
    Request* last_writer = nullptr;
    bool has_failed_handler = false;
    std::size_t bytes = 0;
    std::optional<std::size_t> retry_with = {};  // After a refusal: how many requests to take.
  };

  absl::Status ProvideTopic();
  absl::Status Recover();
  absl::StatusOr<std::size_t> CommitSome(absl::Span<Request> requests);
  absl::Status Transact(Attempt& attempt);
  absl::Status Take(Request& request, Attempt& attempt);
  void Recall(std::string_view remembered, Request& request) const;
  absl::Status Run(Request& request, Context& context);
  absl::Status Begin();
  absl::Status CheckHoldsId();
  absl::Status Commit(Attempt& attempt);
  absl::Status ForCaller(const absl::Status& cause) const;
  Timestamp ForgetBefore(Timestamp now) const;

  Backend& backend_;
  const Duration remember_;
  Runner runner_;
  Changelog changelog_;
  Transactor transactor_;
  Effects effects_;
  Shard* shard_ = nullptr;

  std::size_t limit_;  // Requests in the next transaction.
  int outages_ = 0;    // In this Settle().
  bool interrupted_ = true;
  bool commit_may_stand_ = false;  // It failed, in this Settle(), but may have taken effect.
  absl::Status fenced_;
  Timestamp restored_at_ = {};
  bool has_committed_ = false;  // Since then.
  Duration slowest_commit_ = {};
  std::string remembered_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_INBOX_RECEIVER_H_
