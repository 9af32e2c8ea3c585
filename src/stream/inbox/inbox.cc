// The threads of an Inbox: who waits, and who works for them.
#include "oncelog/inbox.h"

#include <cstddef>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "base/status.h"
#include "oncelog/limits.h"
#include "os/fork_detector.h"
#include "os/sync.h"
#include "stream/inbox/receiver.h"

namespace oncelog {
namespace {

using stream::Request;

absl::StatusOr<Answer> TakeResult(Request& request) {
  if (!request.error.ok()) return std::move(request.error);
  return std::move(request.answer);
}

absl::Status Describe(std::string_view key, std::string_view bytes, Inbox::Handler handler,
                      Request& request) {
  if (key.empty()) {
    return Fail(Error::kInvalidArgument, "the idempotency key is empty; have the client send one");
  }
  RETURN_IF_ERROR(CheckLimit(key.size(), limits::kIdempotencyKeyBytes,
                             "bytes in an idempotency key", "use a UUID"));
  if (!handler) return Fail(Error::kInvalidArgument, "a request needs a handler; pass one");
  request.key = key;
  request.fingerprint = format::HashWide(bytes, 0);
  request.handler = std::move(handler);
  return absl::OkStatus();
}

}  // namespace

// Calls gather in a round while the one before is served. One thread at a time, the leader, serves
// a round: the first that waits for it, or else the inbox's own or the backend's stand-in.
class Inbox::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Backend& backend, const InboxOptions& options)
      : backend_(backend), receiver_(std::in_place, backend, options) {}

  absl::Status Start();
  void Close();
  bool forked() const { return fork_detector_.forked(); }

  absl::StatusOr<Answer> Await(Request& request);
  // It takes `request` unless it fails.
  absl::Status Post(Request& request);
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key);

 private:
  struct Round {
    std::vector<Request> requests;
    std::size_t waiters = 0;  // The calls that are not asynchronous.
    os::Futex is_served;
  };

  absl::Status CheckNotForked() const;
  absl::Status Enter(Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Lead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Serve(Round& round) ABSL_LOCKS_EXCLUDED(mutex_);

  bool NeedsLeader() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return leader_ == nullptr && forming_ != nullptr && forming_->waiters == 0;
  }
  void SummonLeader() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunThread();
  bool Step();

  Backend& backend_;
  std::optional<stream::Receiver> receiver_;  // The leader's, until Close().
  const os::ForkDetector fork_detector_;
  std::unique_ptr<os::Thread> thread_;  // Null if the backend allows none.

  os::Mutex mutex_;
  std::shared_ptr<Round> forming_ ABSL_GUARDED_BY(mutex_);
  const void* leader_ ABSL_GUARDED_BY(mutex_) = nullptr;  // Its thread.
  std::size_t expected_waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t queued_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_summoned_ ABSL_GUARDED_BY(mutex_) = false;  // The backend has Step() to call.
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  os::CondVar leader_left_;
  os::CondVar thread_needed_;
};

absl::Status Inbox::Impl::Start() {
  RETURN_IF_ERROR(receiver_->Start());
  if (backend_.RunWithoutThread([] { return false; })) return absl::OkStatus();
  ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-inbox", [this] { RunThread(); }));
  return absl::OkStatus();
}

void Inbox::Impl::Close() {
  {
    const os::Lock lock(mutex_);
    while (leader_ != nullptr || forming_ != nullptr) {
      leader_ != nullptr ? leader_left_.Wait(mutex_) : Lead();
    }
    is_closed_ = true;
    thread_needed_.NotifyAll();
  }
  thread_.reset();
  receiver_.reset();
}

absl::Status Inbox::Impl::CheckNotForked() const {
  if (!forked()) return absl::OkStatus();
  return Fail(Error::kClosed, "this inbox was inherited across fork(); open it in this process");
}

absl::Status Inbox::Impl::Enter(Request& request) {
  const std::size_t bytes = request.key.size();
  if (queued_calls_ >= limits::kQueuedCalls || queued_bytes_ + bytes > limits::kQueuedBytes) {
    return Fail(Error::kUnavailable,
                "%d calls with %d bytes of keys wait in this inbox, which is its limit; retry once "
                "some are answered",
                queued_calls_, queued_bytes_);
  }
  if (forming_ != nullptr) {
    forming_->requests.push_back(std::move(request));
  } else {  // Even if memory runs out, no round is empty.
    auto round = std::make_shared<Round>();
    round->requests.push_back(std::move(request));
    forming_ = std::move(round);
  }
  ++queued_calls_;
  queued_bytes_ += bytes;
  return absl::OkStatus();
}

absl::StatusOr<Answer> Inbox::Impl::Await(Request& request) {
  RETURN_IF_ERROR(CheckNotForked());
  std::shared_ptr<Round> round;
  std::size_t index = 0;
  {
    const os::Lock lock(mutex_);
    if (leader_ == os::ThisThread()) {
      return Fail(Error::kInvalidState,
                  "a handler or callback cannot wait for its own inbox; use HandleAsync()");
    }
    RETURN_IF_ERROR(Enter(request));
    round = forming_;
    index = round->requests.size() - 1;
    if (++round->waiters == 1) {
      while (forming_ == round) leader_ != nullptr ? leader_left_.Wait(mutex_) : Lead();
      SummonLeader();
    }
  }
  while (round->is_served == 0) round->is_served.WaitWhile(0);
  return TakeResult(round->requests[index]);
}

absl::Status Inbox::Impl::Post(Request& request) {
  RETURN_IF_ERROR(CheckNotForked());
  const os::Lock lock(mutex_);
  RETURN_IF_ERROR(Enter(request));
  SummonLeader();
  return absl::OkStatus();
}

void Inbox::Impl::Lead() {
  leader_ = os::ThisThread();
  // The callers of the last round have just been woken, and are worth a moment's wait.
  for (std::size_t seen = 0; forming_->waiters < expected_waiters_ && forming_->waiters != seen;) {
    seen = forming_->waiters;
    os::Without(mutex_, os::Yield);
  }
  const std::shared_ptr<Round> round = std::move(forming_);
  const absl::Cleanup leave = [&] {  // The harness may end a dead app with an exception.
    mutex_.AssertHeld();
    if (round->is_served == 0) {
      for (Request& request : round->requests) request.error = Undescribed(Error::kClosed);
      round->is_served.store(1);
      round->is_served.WakeAll();
    }
    leader_ = nullptr;
    leader_left_.NotifyAll();
  };
  os::Without(mutex_, [&] { Serve(*round); });
}

void Inbox::Impl::Serve(Round& round) {
  for (absl::Span<Request> left = absl::MakeSpan(round.requests); !left.empty();) {
    const absl::Span<Request> settled = left.first(receiver_->Settle(left));
    left.remove_prefix(settled.size());
    {
      const os::Lock lock(mutex_);
      queued_calls_ -= settled.size();
      for (const Request& request : settled) queued_bytes_ -= request.key.size();
      expected_waiters_ = round.waiters + (forming_ != nullptr ? forming_->waiters : 0);
    }
    for (Request& request : settled) {
      request.handler = nullptr;  // What it holds may not outlive its caller's wait.
      if (auto done = std::move(request.done)) HadMemoryFor([&] { done(TakeResult(request)); });
    }
  }
  round.is_served.store(1);
  if (round.waiters > 0) round.is_served.WakeAll();
}

void Inbox::Impl::SummonLeader() {
  if (!NeedsLeader()) return;
  if (thread_ != nullptr) return thread_needed_.NotifyAll();
  if (std::exchange(is_summoned_, true)) return;
  os::Without(mutex_, [&] {
    const auto step = [weak = weak_from_this()] {
      const std::shared_ptr<Impl> inbox = weak.lock();
      return inbox != nullptr && inbox->Step();
    };
    if (HadMemoryFor([&] { backend_.RunWithoutThread(step); })) return;
    while (step()) continue;
  });
}

void Inbox::Impl::RunThread() {
  const os::Lock lock(mutex_);
  while (!is_closed_) NeedsLeader() ? Lead() : thread_needed_.Wait(mutex_);
}

bool Inbox::Impl::Step() {
  const os::Lock lock(mutex_);
  if (NeedsLeader()) Lead();
  return is_summoned_ = NeedsLeader();
}

absl::StatusOr<std::optional<std::string>> Inbox::Impl::Get(std::string_view key) {
  RETURN_IF_ERROR(CheckNotForked());
  while (true) {
    absl::StatusOr<std::optional<std::string>> value = receiver_->Get(key);
    if (ErrorOf(value.status()) != Error::kUnavailable || IsShortage(value.status())) return value;
    Request restore;
    const absl::Status restored = Await(restore).status();
    if (!restored.ok()) return ErrorOf(restored) == Error::kInvalidState ? value : restored;
  }
}

absl::StatusOr<std::unique_ptr<Inbox>> Inbox::Open(Backend& backend, InboxOptions options) {
  if (options.name.empty()) {
    return Fail(Error::kInvalidArgument, "an inbox needs a name; set InboxOptions::name");
  }
  RETURN_IF_ERROR(CheckPositive(options.remember, "InboxOptions::remember"));
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Inbox>> {
    std::unique_ptr<Inbox> inbox(new Inbox(std::make_shared<Impl>(backend, options)));
    RETURN_IF_ERROR(inbox->impl_->Start());
    return inbox;
  });
}

Inbox::Inbox(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Inbox::~Inbox() {
  if (impl_->forked()) {
    new std::shared_ptr(impl_);  // NOLINT(*-unused-*,*Leaks): its thread stayed with the parent.
  } else {
    impl_->Close();
  }
}

absl::StatusOr<Answer> Inbox::Handle(std::string_view key, std::string_view request,
                                     Handler handler) {
  return OrOutOfMemory([&]() -> absl::StatusOr<Answer> {
    Request call;
    RETURN_IF_ERROR(Describe(key, request, std::move(handler), call));
    return impl_->Await(call);
  });
}

void Inbox::HandleAsync(std::string_view key, std::string_view request, Handler handler,
                        absl::AnyInvocable<void(absl::StatusOr<Answer>)> done) {
  Request call = {.done = std::move(done)};
  const absl::Status posted = OrOutOfMemory([&] {
    RETURN_IF_ERROR(Describe(key, request, std::move(handler), call));
    return impl_->Post(call);
  });
  if (!posted.ok() && call.done) call.done(posted);
}

absl::StatusOr<std::optional<std::string>> Inbox::Get(std::string_view key) const {
  return OrOutOfMemory([&] { return impl_->Get(key); });
}

std::ostream& operator<<(std::ostream& out, const Answer& answer) {
  return out << Quoted(answer.value) << (answer.duplicate ? " (duplicate)" : "");
}

}  // namespace oncelog
