#include "stream/inbox/receiver.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <new>
#include <utility>

#include "base/checks.h"
#include "base/inbox_topic.h"
#include "base/status.h"
#include "oncelog/limits.h"
#include "stream/keyed/restore.h"
#include "stream/refused_record.h"

namespace oncelog::stream {
namespace {

// A transaction takes no further request once it has reached one of these.
constexpr std::size_t kMostRequests = 4096;
constexpr std::size_t kMostAnswerBytes = std::size_t{16} << 20;
constexpr Duration kLongestHandling{100};

constexpr Duration kTransactionTimeout = std::chrono::seconds(60);
constexpr int kOutagesBeforeGivingUp = 3;  // Callers wait meanwhile, and can try again.

// A remembered request is its fingerprint, and then its answer.
constexpr std::size_t kFingerprintBytes = 16;

void AppendFingerprint(std::string& bytes, format::WideHash fingerprint) {
  internal::WireWriter out(bytes);
  out.Word(fingerprint.first);
  out.Word(fingerprint.second);
}

// The thread may be another caller's, so an exception must not leave through it. A lack of memory
// is dealt with further out, and the harness's own exception is no std::exception.
absl::StatusOr<std::string> CallHandler(Inbox::Handler& handler, Context& context) {
#ifdef __cpp_exceptions
  try {
    return handler(context);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& thrown) {
    return absl::UnknownError(Formatted(
        "the handler threw %s, so nothing of this request is stored; have it return an answer or "
        "an error instead",
        Quoted(thrown.what())));
  }
#else
  return handler(context);
#endif
}

}  // namespace

Receiver::Receiver(Backend& backend, const InboxOptions& options)
    : backend_(backend),
      remember_(options.remember),
      runner_([this](const absl::Status& why) {
        if (IsOutage(why) && ++outages_ >= kOutagesBeforeGivingUp) runner_.Stop();
      }),
      changelog_(backend, transactor_, {kInboxTopicPrefix + options.name}, options.storage),
      transactor_(backend,
                  {.transactional_id = "inbox/" + options.name,
                   .transaction_timeout = kTransactionTimeout,
                   .on_delivery = std::bind_front(&Changelog::OnDelivery, &changelog_)},
                  runner_),
      effects_(backend, MakeError(Error::kInvalidState,
                                  "an Inbox has no timers; send a record to a Processor that has")),
      limit_(kMostRequests) {}

absl::Status Receiver::Start() {
  RETURN_IF_ERROR(ProvideTopic());
  Request restore;
  Settle({&restore, 1});
  return restore.error;
}

absl::Status Receiver::ProvideTopic() {
  const std::string& topic = changelog_.layout().topic;
  RETURN_IF_ERROR(CheckTopicName(topic));
  TopicOptions options = {.compact = true};
  // Each key ends as a tombstone. On Kafka a restore must finish while those are kept.
  if (backend_.HistoryCoversRecords()) {
    options.tombstone_retention = std::min(options.tombstone_retention, remember_);
  }
  return ProvideStateTopic(backend_, topic, options);
}

std::size_t Receiver::Settle(absl::Span<Request> requests) {
  std::size_t settled = 0;
  outages_ = 0;
  commit_may_stand_ = false;
  const auto step = [&](Duration /*wait*/) -> absl::StatusOr<Progress> {
    const absl::StatusOr<std::size_t> count = OrOutOfMemory([&] { return CommitSome(requests); });
    if (count.ok()) settled = *count;
    if (count.ok()) return Progress::kAtEnd;
    if (shard_ != nullptr) shard_->state.MarkStale();
    interrupted_ = true;
    // If it does stand, another try would take these requests for their own retries.
    return commit_may_stand_ ? runner_.Final(count.status()) : count.status();
  };
  const absl::Status cause = fenced_.ok() ? runner_.Run(Runner::Until::kIdle, step) : fenced_;
  if (settled > 0) return settled;

  if (ErrorOf(cause) == Error::kFenced) fenced_ = cause;
  if (!commit_may_stand_ && !IsOutage(cause)) {  // The outputs' readers should not wait for us.
    const auto abort = [&](Duration /*wait*/) {
      transactor_.EndTransaction().IgnoreError();
      return absl::StatusOr<Progress>(Progress::kAtEnd);
    };
    runner_.Run(Runner::Until::kIdle, abort).IgnoreError();
  }
  for (Request& request : requests) {
    request.error = OrOutOfMemory([&] { return ForCaller(cause); });
  }
  return requests.size();
}

// Each gets a status of its own. Copies share a count inside Abseil's library, which the host's
// ThreadSanitizer cannot see, and so it would report a race.
absl::Status Receiver::ForCaller(const absl::Status& cause) const {
  if (commit_may_stand_) {
    return Fail(Error::kOutcomeUnknown,
                "the request may or may not be stored; retry it with the same key. The cause: %s",
                cause.message());
  }
  if (ErrorOf(cause) == Error::kFenced) {
    return Fail(Error::kFenced,
                "this inbox is finished; retry the request with the same key, at the instance that "
                "took over. The cause: %s",
                cause.message());
  }
  // The runner gives no cause if it was stopped in the middle of a step.
  if (cause.ok()) return Fail(Error::kUnavailable, "the backend cannot be reached; retry");
  if (ErrorOf(cause) == Error::kOther) return Reworded(cause, std::string(MessageOf(cause)));
  return MakeError(ErrorOf(cause), MessageOf(cause));
}

absl::Status Receiver::Recover() {
  if (!interrupted_ && shard_->is_current()) return absl::OkStatus();
  effects_.Reject();
  changelog_.RollBack();
  RETURN_IF_ERROR(transactor_.EndTransaction());
  RETURN_IF_ERROR(transactor_.Connect());
  ASSIGN_OR_RETURN(shard_, changelog_.Open("", 0));
  if (!shard_->is_current()) {
    RETURN_IF_ERROR(CatchUp(changelog_, *shard_, [] { return true; }).status());
    restored_at_ = backend_.WallTime();
    has_committed_ = false;
  }
  interrupted_ = false;
  return absl::OkStatus();
}

// A send that is refused dooms its transaction, and may be reported at a later send. So a request
// takes the blame only if it is refused as the only one that wrote.
absl::StatusOr<std::size_t> Receiver::CommitSome(absl::Span<Request> requests) {
  for (std::size_t most = limit_;;) {
    RETURN_IF_ERROR(Recover());
    // The first callers after a restore have waited long enough.
    if (has_committed_) RETURN_IF_ERROR(changelog_.SaveIfDue(Changelog::Urgency::kRunning));
    Attempt attempt = {requests.subspan(0, most), backend_.WallTime()};
    attempt.forget_before = ForgetBefore(attempt.began);
    interrupted_ = true;
    absl::Status status = Transact(attempt);
    if (status.ok()) {
      interrupted_ = false;
      limit_ = std::min(2 * limit_, kMostRequests);
      return attempt.taken;
    }
    if (ErrorOf(status) == Error::kTransactionAborted) limit_ = attempt.taken / 2 + 1;
    if (!attempt.retry_with) return status;
    if (attempt.writers > 1) {
      most = *attempt.retry_with;
    } else {
      attempt.last_writer->error = std::move(status);
      attempt.last_writer->is_refused = true;
    }
  }
}

absl::Status Receiver::Transact(Attempt& attempt) {
  changelog_.Enlist(*shard_);
  for (Request& request : attempt.requests) {
    ++attempt.taken;
    RETURN_IF_ERROR(Take(request, attempt));
    attempt.bytes += request.answer.value.size();
    if (attempt.bytes >= kMostAnswerBytes) break;
    if (backend_.WallTime() - attempt.began >= kLongestHandling) break;
  }
  if (attempt.writers > 0) return Commit(attempt);
  changelog_.RollBack();
  return attempt.has_failed_handler ? CheckHoldsId() : absl::OkStatus();
}

// A handler's error may be due to stale state, and would be the same at each retry. Kafka tells of
// a fence only when a transaction reaches it, so we send a record that changes nothing, and abort.
absl::Status Receiver::CheckHoldsId() {
  RETURN_IF_ERROR(Begin());
  RETURN_IF_ERROR(changelog_.SendNothing(*shard_));
  return transactor_.EndTransaction();
}

absl::Status Receiver::Take(Request& request, Attempt& attempt) {
  if (request.is_refused) return absl::OkStatus();
  request.error = absl::OkStatus();
  if (!request.handler) return absl::OkStatus();
  Context& context = effects_.Begin(&shard_->state, std::nullopt);
  const Entry known = EntryAt(effects_.Find(Kind::kRequest, request.key));
  if (known.IsLiveAt(attempt.forget_before)) {
    Recall(*known.value, request);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(changelog_.Check(*shard_));
  request.error = Run(request, context);
  RETURN_IF_ERROR(changelog_.Check(*shard_));
  if (!request.error.ok()) {
    effects_.Reject();
    attempt.has_failed_handler = true;
    return absl::OkStatus();
  }
  attempt.last_writer = &request;
  if (++attempt.writers == 1) RETURN_IF_ERROR(Begin());
  absl::Status sent = effects_.Accept(transactor_.producer());
  if (sent.ok()) return sent;
  sent = transactor_.CheckSends(std::move(sent));
  if (IsRefusal(sent)) attempt.retry_with = attempt.taken - 1;
  return sent;
}

void Receiver::Recall(std::string_view remembered, Request& request) const {
  std::string fingerprint;
  AppendFingerprint(fingerprint, request.fingerprint);
  if (remembered.starts_with(fingerprint)) {
    request.answer = {std::string(remembered.substr(kFingerprintBytes)), /*duplicate=*/true};
    return;
  }
  request.error = Fail(Error::kKeyReused,
                       "the idempotency key %s was used for another request; give each request a "
                       "key of its own, and repeat it unchanged",
                       Quoted(request.key));
}

absl::Status Receiver::Run(Request& request, Context& context) {
  ASSIGN_OR_RETURN(std::string answer, CallHandler(request.handler, context));
  RETURN_IF_ERROR(CheckLimit(answer.size(), limits::kAnswerBytes, "bytes in an answer",
                             "store them elsewhere, and answer with their name"));
  remembered_.clear();
  AppendFingerprint(remembered_, request.fingerprint);
  remembered_ += answer;
  request.answer = {std::move(answer)};
  return effects_.Change(Kind::kRequest, request.key, remembered_,
                         Later(effects_.Now(), remember_));
}

absl::Status Receiver::Begin() {
  RETURN_IF_ERROR(transactor_.Begin());
  if (!transactor_.TakeReconnected()) return absl::OkStatus();
  return MakeError(Error::kTransactionAborted, "the transactional id had expired; try again");
}

absl::Status Receiver::Commit(Attempt& attempt) {
  // More than the requests can have added, so that memory levels off at any rate.
  std::size_t expiries = 2 * shard_->state.changes() + 256;
  shard_->state.ExpireUpToTimer(attempt.forget_before, expiries);
  absl::Status sent = transactor_.CheckSends(changelog_.Send());
  if (IsRefusal(sent)) attempt.retry_with = attempt.taken / 2;
  RETURN_IF_ERROR(sent);

  commit_may_stand_ = true;
  absl::Status committed = transactor_.Commit();
  const Error error = ErrorOf(committed);
  commit_may_stand_ =
      transactor_.in_doubt() || (error != Error::kNone && error != Error::kTransactionAborted &&
                                 error != Error::kFenced && error != Error::kDiskFull);
  RETURN_IF_ERROR(committed);
  changelog_.Commit();
  has_committed_ = true;
  slowest_commit_ =
      std::clamp(backend_.WallTime() - attempt.began, slowest_commit_, kTransactionTimeout);
  return absl::OkStatus();
}

// A key's due time is set before its commit, and `remember` counts from that commit. So keys are
// kept longer by the most that a commit has taken. Of an earlier instance's commits we know only
// that they came before the timeout, and before our restore.
Timestamp Receiver::ForgetBefore(Timestamp now) const {
  return now - (now < Later(restored_at_, remember_) ? kTransactionTimeout : slowest_commit_);
}

}  // namespace oncelog::stream
