#include <exception>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/ids.h"
#include "base/status.h"
#include "embedded/log_access.h"
#include "harness/check/stage.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

using CallKind = engine::HostCall::Kind;

// After so many idle calls in a row, an app is taken to wait: first for its other tasks, and then
// for the world, or for a transaction that is in its way.
constexpr int kIdleCallsOfTask = 16;
constexpr int kIdleCallsOfApp = 100;
// Within one poll. They double in length, so this is some ten seconds.
constexpr int kWaitsForWorld = 10;

absl::Status AppIsDead() {
  return MakeError(Error::kClosed, "the process was killed (simulated); return at once");
}

}  // namespace

// ---- The app's calls of the public API.

void Stage::Enter(const engine::HostCall& call) {
  if (!turns_.Enter()) return;
  call_ = {call};
  if (!is_watching_app() || call.kind == CallKind::kInfallible) return;
  // On a thread that is no task, nobody would catch it.
  if (IsHopeless() && Turns::OfThisThread() == &turns_) {
    turns_.Leave();
    throw Unwind();
  }
  // Once the call has taken its producer's lock, it is too late for this.
  if (call.kind != CallKind::kSend && !is_app_dead() && script_.IsDueNext(Fault::kKillApp)) {
    sending_what_lingers_ = true;
    internal::LogAccess::SendLingering(machine_.log());
    sending_what_lingers_ = false;
  }
}

void Stage::Leave() {
  const absl::Cleanup leave = [this] { turns_.Leave(); };
  if (!turns_.is_nested() && std::uncaught_exceptions() == 0) FinishCall(std::nullopt);
}

absl::Status Stage::AtCrashPoint(std::string_view name) {
  Enter({"CrashPoint"});
  const absl::Cleanup leave = [this] { turns_.Leave(); };
  if (!turns_.is_nested()) {
    call_.did_work = std::exchange(last_crash_point_, name) != name;
    FinishCall(name);
  }
  return is_watching_app() && is_app_dead() ? AppIsDead() : absl::OkStatus();
}

void Stage::FinishCall(std::optional<std::string_view> crash_point) {
  const CallKind kind = call_.call.kind;
  if (kind == CallKind::kInfallible) return;
  const bool is_idle = !call_.did_work && kind != CallKind::kSend;
  idle_calls_ = is_idle ? idle_calls_ + 1 : 0;
  if (is_watching_app() && !is_app_dead()) {
    // Between two calls that only fill a batch, nothing has changed.
    const bool only_sent = kind == CallKind::kSend && !call_.made_request;
    if (!std::exchange(last_call_only_sent_, only_sent) || !only_sent) PassMoment(crash_point);
    if (idle_calls_ >= kIdleCallsOfApp) EndLongWait();
  }
  if (kind == CallKind::kRunsCallbacks) KeepingCall([&] { turns_.AwaitCallbacks(); });
  KeepingCall([&] { turns_.Offer(call_.found_nothing || idle_calls_ >= kIdleCallsOfTask); });
}

void Stage::PassMoment(std::optional<std::string_view> crash_point) {
  const std::optional<Fault> fault = script_.Advance(Counter::kMoments, [&](Fault due) {
    return (due == Fault::kStall) != crash_point.has_value() &&
           (due == Fault::kKillAtCrashPoint || !is_beside_stalled());
  });
  result_.points.moments.push_back(
      {crash_point.has_value(), steps_to_come(), turns_.order().has_handed_over()});
  if (crash_point) {
    Note({.text = "CrashPoint " + Quoted(*crash_point), .fault = fault});
  } else if (fault) {
    Note({.text = absl::StrCat(call_.call.name, "() returns"), .fault = fault});
  }
  if (fault == Fault::kKillAtCrashPoint) {
    machine_.Kill();
  } else if (fault) {
    RunSecondInstance("starts beside it");
  }
  FollowCues();
}

void Stage::EndLongWait() {
  if (is_app_dead()) return;
  if (pace_->NoteSpin(is_beside_stalled())) {
    work_may_wait_ = true;
  } else if (TryNextStep()) {
    idle_calls_ = 0;
  }
}

void Stage::WillWait() {
  // Elsewhere than in a poll, a producer's lock is held.
  if (call_.is_polling) KeepingCall([&] { turns_.Offer(/*waits=*/true); });
}

void Stage::Waited() {
  if (!is_watching_app() || is_app_dead()) return;
  work_may_wait_ |= pace_->has_orphans();
  if (pace_->NoteWait(is_beside_stalled())) CountStep();
  if (call_.is_polling && ++call_.waits % kWaitsForWorld == 0) TryNextStep();
}

void Stage::CallHost(absl::FunctionRef<void()> callback) {
  if (!turns_.is_inside()) return callback();
  KeepingCall([&] { turns_.RunOutside(callback); });
}

void Stage::Postpone(absl::AnyInvocable<void()> callback) {
  KeepingCall([&] { turns_.Postpone(std::move(callback)); });
}

void Stage::Tell(const engine::Detail& detail) {
  if (is_watching_app() && !is_app_dead()) Note({.text = Describe(call_.call.name, detail)});
}

void Stage::Polled(const TopicPartition& partition, bool as_member) {
  if (!is_watching_app()) return;
  if (terms_.clean == nullptr) result_.points.read.insert(partition);
  result_.points.has_groups |= as_member;
}

// ---- The requests that those calls make.

absl::Status Stage::Around(const engine::Request& request, Perform perform) {
  if (!is_watching_app()) return perform();
  if (instance_->is_killed) return AppIsDead();
  CountStep();
  if (machine_.dead()) return machine_.Pass(request, perform);
  if (sending_what_lingers_) return Record(request, perform, Note({.text = Describe(request)}));
  pace_->NoteCall(CallOf(request));
  const std::size_t point = NotePoint(request);

  const std::optional<Fault> fault =
      script_.Advance(Counter::kCalls, [&](Fault due) { return CanStrike(due, request); });
  const int number = script_.now()[Counter::kCalls];
  if (fault == Fault::kZombie) {
    Note({Event::Kind::kScene, "stalls, and loses its partitions"});
    RunSecondInstance("starts beside it");
  }
  if (request.poll != nullptr) {
    if (terms_.plan.one_by_one) request.poll->most_records = 1;
    instance_->withheld.BeforePoll(*request.poll, fault);
    if (request.poll->most_records == 0) pace_->NoteDelay();
  }
  const std::size_t line = Note({.text = Describe(request), .fault = fault, .number = number});
  absl::Status status = Carry(fault, request, [&] { return Record(request, perform, line); });
  if (!status.ok()) result_.timeline[line].text += ": " + Printed(ErrorOf(status));
  NoteAnswer(request, status, point);
  if (fault) pace_->NoteFault();
  pace_->FollowTransactions();
  return status;
}

// Both instances share one stack, so the older runs inside the newer's call. That call takes effect
// when the fault is due, which fences the older; but it returns only once the older has ended.
absl::Status Stage::AroundInit(const engine::Request& request, Perform perform) {
  if (!is_watching_app() || is_app_dead()) return perform();
  HeldInit held = {perform};
  if (!is_beside_stalled() && !std::exchange(instance_->has_initialised, true)) {
    std::optional<int>& calls_before = result_.points.calls_before_init;
    if (!calls_before) calls_before = script_.now()[Counter::kCalls];
    if (script_.LiesAhead(Fault::kSlowStart)) {
      Note({Event::Kind::kScene, "stalls just before InitTransactions()"});
      held_init_ = &held;
      RunSecondInstance("is older, and still at work");
      held_init_ = nullptr;
    }
  }
  Note({.text = Describe(request)});
  absl::Status status = held.answer ? *held.answer : perform();
  pace_->FollowTransactions();
  return status;
}

bool Stage::CanStrike(Fault fault, const engine::Request& request) const {
  switch (fault) {
    case Fault::kSlowStart:
      return held_init_ != nullptr && !held_init_->answer;
    case Fault::kZombie:
      return !is_beside_stalled();
    case Fault::kShortPoll:
    case Fault::kEmptyPoll:
      return request.poll != nullptr;
    default:
      return true;
  }
}

// The machine knows neither of instances nor what the input is.
absl::Status Stage::Carry(std::optional<Fault> fault, const engine::Request& request,
                          Perform perform) {
  if (!fault) return machine_.Pass(request, perform);
  switch (*fault) {
    case Fault::kZombie:
      return machine_.Pass(request, perform);
    case Fault::kSlowStart: {
      absl::Status status = machine_.Pass(request, perform);
      held_init_->answer = held_init_->perform();
      return status;
    }
    case Fault::kAbortedInput:
      // No disk error may leave that producer's transaction open.
      Aside(/*watched=*/false,
            [&] { machine_.AbortCopies(terms_.clean->survey.sources).IgnoreError(); });
      return machine_.Pass(request, perform);
    case Fault::kKillApp:
      KillApp();
      return AppIsDead();
    default:
      return machine_.Strike(*fault, request, perform);
  }
}

// Performs the request, and adds to its line of the timeline what that did.
absl::Status Stage::Record(const engine::Request& request, Perform perform, std::size_t line) {
  using Kind = engine::Request::Kind;
  const auto end = [&] {
    return internal::LogAccess::EndOf(machine_.log(), request.name, request.partition);
  };
  const Offset first = request.kind == Kind::kAppend ? end() : 0;
  if (request.transaction) instance_->transactions.insert(*request.transaction);
  const bool was_polling = std::exchange(call_.is_polling, request.poll != nullptr);
  const absl::Status status = perform();
  call_.is_polling = was_polling;
  RETURN_IF_ERROR(status);

  Event& event = result_.timeline[line];
  if (request.kind == Kind::kPoll) {
    // What on_assignment did comes first, since the records depend on it.
    const bool is_last = line + 1 == result_.timeline.size();
    const std::string answer = Describe(*request.polled);
    is_last ? void(event.text += answer) : void(Note({.text = "the poll returns" + answer}));
  } else if (request.kind == Kind::kAppend) {
    event.stored = {{std::string(request.name), request.partition}, first, end()};
    event.text += Describe(*event.stored);
  } else if (request.kind == Kind::kBegin) {
    const std::vector<TransactionInfo> open = machine_.OpenTransactions();
    if (open.empty()) return status;
    absl::StrAppend(&event.text, " transaction ", NumberOf(open.back().id), " as ",
                    Quoted(open.back().transactional_id));
  }
  return status;
}

std::size_t Stage::NotePoint(const engine::Request& request) {
  Points& points = result_.points;
  const Call call = CallOf(request);
  points.calls.push_back({.call = call,
                          .behind_orphan = pace_->has_orphans(),
                          .after_handover = turns_.order().has_handed_over(),
                          .opens_host_call = !call_.made_request,
                          .instance = instance_->number});
  if (terms_.plan.faults.empty()) {
    points.calls.back().transaction_open = !machine_.OpenTransactions().empty();
    points.has_transactions |= points.calls.back().transaction_open;
    const TopicPartition partition = {std::string(request.name), request.partition};
    if (call == Call::kAppend) points.written.insert(partition);
    if (call == Call::kPoll && request.poll == nullptr) points.read.insert(partition);
  }
  return points.calls.size() - 1;
}

void Stage::NoteAnswer(const engine::Request& request, const absl::Status& status,
                       std::size_t point) {
  call_.made_request = true;
  call_.found_nothing = request.polled != nullptr && request.polled->empty();
  call_.did_work |= status.ok() && !call_.found_nothing;
  instance_->heard_of_disk_failure |= ErrorOf(status) == Error::kIo;
  if (request.poll == nullptr || !status.ok()) return;
  result_.points.calls[point].polled = request.polled->size();
  instance_->withheld.AfterPoll(*request.poll, *request.polled);
}

DiskFault Stage::OnDiskOperation() {
  if (!watching_ || is_abandoned_) return DiskFault::kNone;
  const std::optional<Fault> fault = script_.Advance(Counter::kDisk, [](Fault) { return true; });
  if (!fault) return DiskFault::kNone;
  result_.timeline.push_back({.text = "in the disk", .fault = fault});
  return fault == Fault::kDiskError ? DiskFault::kIoError : DiskFault::kPowerCut;
}

}  // namespace oncelog::harness
