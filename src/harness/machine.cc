#include "harness/machine.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "embedded/log_access.h"
#include "harness/aborted_input.h"

namespace oncelog::harness {

using internal::LogAccess;

namespace {

// A producer makes its requests, and waits to repeat them, under its lock.
thread_local bool may_hold_producer = false;

[[nodiscard]] auto HoldProducerIf(bool holds) {
  const bool before = may_hold_producer;
  may_hold_producer |= holds;
  return absl::Cleanup([before] { may_hold_producer = before; });
}

}  // namespace

// What one life of the engine is plugged into. Clients keep it alive, so it can be unplugged.
class Machine::Socket final : public engine::Interceptor, public os::Clock {
 public:
  explicit Socket(Machine& machine) : machine_(&machine), clock_(machine.clock_) {}
  void Unplug() { machine_ = nullptr; }

  // For the calls that a fault itself makes, which the director must not take for the app's.
  absl::Status Unwatched(Perform calls) {
    const bool before = std::exchange(watched_, false);
    absl::Status status = calls();
    watched_ = before;
    return status;
  }

  absl::Status Around(const engine::Request& request, Perform perform) override {
    if (!watched_) return perform();
    const auto hold = HoldProducerIf(request.kind != engine::Request::Kind::kPoll);
    if (request.kind == engine::Request::Kind::kInit) {
      return director().AroundInit(request, perform);
    }
    return director().Around(request, perform);
  }

  void Enter(const engine::HostCall& call) override { director().Enter(call); }
  void Leave() override { director().Leave(); }
  void Tell(const engine::Detail& detail) override {
    if (watched_) director().Tell(detail);
  }
  void CallHost(absl::FunctionRef<void()> callback) override { director().CallHost(callback); }
  bool CallsBackLate() override { return director().CallsBackLate(); }
  void Postpone(absl::AnyInvocable<void()> callback) override {
    director().Postpone(std::move(callback));
  }
  bool AdmitsOneThread() override { return true; }
  bool MayCallHost() override { return !may_hold_producer; }
  void BeforeWait() override {
    if (watched_) director().BeforeWait();
    is_wait_of_poll_ = true;
  }
  bool IsHostDead() override { return watched_ && director().IsHostDead(); }
  void Polled(const TopicPartition& partition, bool as_member) override {
    director().Polled(partition, as_member);
  }
  Timestamp TimeForApp(Timestamp now) override { return director().TimeForApp(now); }

  Timestamp WallTime() override { return clock_->WallTime(); }
  os::Instant Now() override { return clock_->Now(); }
  std::uint64_t Random() override { return clock_->Random(); }

  void ShortenNextWait() { last_deadline_ = {}; }

  // Stands in for the background threads, which may end the wait. Long waits take long strides.
  void Wait(os::Signal& signal, os::Instant deadline) override {
    const auto hold = HoldProducerIf(!std::exchange(is_wait_of_poll_, false));
    waited_ = deadline == last_deadline_ ? std::min<Duration>(2 * waited_, std::chrono::hours(1))
                                         : Duration(10);
    last_deadline_ = deadline;
    clock_->Wait(signal, std::min(deadline, os::After(Now(), waited_)));
    if (machine_ == nullptr || !watched_) return;
    machine_->Maintain();
    director().Waited();
  }

 private:
  class Nobody final : public Director {
    absl::Status Around(const engine::Request& /*request*/, Perform perform) override {
      return perform();
    }
  };

  Director& director() { return machine_ != nullptr ? machine_->director_ : nobody_; }

  Machine* machine_;
  Nobody nobody_;
  bool watched_ = true;
  bool is_wait_of_poll_ = false;
  const std::shared_ptr<SimClock> clock_;
  os::Instant last_deadline_;
  Duration waited_{};
};

Machine::Machine(std::uint64_t seed, Director& director)
    : director_(director),
      disk_(std::make_shared<SimDisk>(seed)),
      clock_(std::make_shared<SimClock>(seed)) {}

Machine::~Machine() {
  if (socket_ != nullptr) socket_->Unplug();
  Kill();
}

LogOptions Machine::DefaultOptions() { return {.segment_bytes = 64 << 10}; }

absl::Status Machine::Boot(LogOptions options) {
  if (socket_ != nullptr) socket_->Unplug();
  Kill();
  disk_->Revive();
  socket_ = std::make_shared<Socket>(*this);
  options.background_threads = false;
  auto fresh =
      LogAccess::Open({.files = disk_, .clock = socket_, .interceptor = socket_}, "/log", options);
  if (!fresh.ok()) {
    disk_->Kill();
    return fresh.status();
  }
  if (log_ == nullptr) {
    log_ = *std::move(fresh);
  } else {
    LogAccess::Replace(*log_, *std::move(fresh));
  }
  return absl::OkStatus();
}

void Machine::Kill() {
  disk_->Kill();
  if (log_ != nullptr) LogAccess::Kill(*log_);
}

void Machine::PowerCut() {
  Kill();
  disk_->PowerCut();
}

void Machine::Advance(Duration time) {
  clock_->Advance(time);
  Maintain();
}

void Machine::ShortenNextWait() { socket_->ShortenNextWait(); }

// As on a background thread, a failure here shows in later calls.
void Machine::Maintain() {
  if (log_ == nullptr || dead() || std::exchange(maintaining_, true)) return;
  constexpr int kRounds = 100;
  for (int i = 0; i < kRounds; ++i) {
    const absl::StatusOr<Duration> wait = log_->Maintain();
    if (!wait.ok() || *wait > Duration::zero()) break;
  }
  maintaining_ = false;
}

absl::Status Machine::Pass(const engine::Request& request, Perform perform) {
  if (dead()) Kill();  // The disk may have died inside an operation, unknown to the engine.
  absl::Status status = perform();
  if (request.kind == engine::Request::Kind::kBegin) {
    for (TransactionInfo& open : log_->transactions().ListOpen()) {
      transactional_ids_.insert(std::move(open.transactional_id));
    }
  }
  return status;
}

// Only a transaction tells whose a call is. So a begin is let through once, to open one; and for a
// call outside any, every known id is taken.
void Machine::Fence(const engine::Request& request, Perform perform) {
  const bool begun = request.kind == engine::Request::Kind::kBegin && Pass(request, perform).ok();
  const std::vector<TransactionInfo> all = log_->transactions().ListOpen();
  for (const TransactionInfo& open : all) {
    if (begun ? &open == &all.back() : open.id == request.transaction) {
      TakeId(open.transactional_id);
      return;
    }
  }
  TakeAllIds();
}

void Machine::TakeAllIds() {
  for (const std::string& id : transactional_ids_) TakeId(id);
}

void Machine::TakeId(const std::string& transactional_id) {
  const auto take = [&] { return log_->transactions().Init(transactional_id).status(); };
  socket_->Unwatched(take).IgnoreError();
}

std::vector<TransactionInfo> Machine::OpenTransactions() {
  std::vector<TransactionInfo> open;
  const auto list = [&] {
    open = log_->transactions().ListOpen();
    return absl::OkStatus();
  };
  if (!dead()) socket_->Unwatched(list).IgnoreError();
  return open;
}

void Machine::Abort(TransactionId transaction) {
  socket_->Unwatched([&] { return log_->transactions().Abort(transaction); }).IgnoreError();
}

bool Machine::IsWritable() { return !dead() && LogAccess::IsWritable(*log_); }

absl::Status Machine::AbortCopies(const std::set<TopicPartition>& partitions) {
  return socket_->Unwatched([&] { return harness::AbortCopies(*log_, partitions); });
}

absl::Status Machine::Strike(Fault fault, const engine::Request& request, Perform perform) {
  switch (fault) {
    case Fault::kLoseAck:
      if (request.kind != engine::Request::Kind::kPoll) RETURN_IF_ERROR(Pass(request, perform));
      [[fallthrough]];
    case Fault::kLoseRequest:
      return MakeError(Error::kOutcomeUnknown, "no answer came (simulated); repeat the call");
    case Fault::kDiskFull:
      return MakeError(Error::kDiskFull, "the disk is full (simulated); try again");
    case Fault::kKillAfter:
      Pass(request, perform).IgnoreError();
      Kill();
      return MakeError(Error::kClosed, "the process was killed (simulated); restart it");
    case Fault::kTimeOut:
      LogAccess::TimeOutTransactions(*log_).IgnoreError();
      break;
    case Fault::kStall: {
      absl::Status status = Pass(request, perform);
      LogAccess::EvictMembers(*log_);
      TakeAllIds();
      return status;
    }
    case Fault::kShortPoll:
    case Fault::kEmptyPoll:
      if (request.poll != nullptr) request.poll->most_records = fault == Fault::kShortPoll ? 1 : 0;
      break;
    case Fault::kZombie:
    case Fault::kStallAtCrashPoint:
      LogAccess::EvictMembers(*log_);
      [[fallthrough]];
    case Fault::kFence:
      Fence(request, perform);
      break;
    case Fault::kSlowStart: {
      absl::Status status = Pass(request, perform);
      TakeAllIds();
      return status;
    }
    case Fault::kAbortedInput:
      if (const auto all = FilledPartitions(*log_); all.ok()) AbortCopies(*all).IgnoreError();
      break;
    case Fault::kRebalance:
      LogAccess::EvictMembers(*log_);
      break;
    case Fault::kKill:
    case Fault::kKillApp:
    case Fault::kKillAtCrashPoint:
      Kill();
      break;
    case Fault::kPowerCut:
      PowerCut();
      break;
    case Fault::kDiskError:
      disk_->FailAfter(0, DiskFault::kIoError);
      break;
    case Fault::kPowerCutInDisk:
      disk_->FailAfter(0, DiskFault::kPowerCut);
      break;
  }
  return Pass(request, perform);
}

}  // namespace oncelog::harness
