#include <algorithm>
#include <chrono>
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
constexpr std::chrono::seconds kIdleTimeOfApp(2);

absl::Status AppIsDead() {
  return MakeError(Error::kClosed, "the process was killed (simulated); return at once");
}

}  // namespace

// ---- The app's calls of the public API.

void Stage::Enter(const engine::HostCall& call) {
  if (!turns_.Enter()) return;
  call_ = {call};
  instance_ = static_cast<Instance*>(turns_.owner());
  watching_ = instance_ != nullptr;
  if (!is_watching_app() || call.kind == CallKind::kInfallible) return;
  // On a thread that is no task, nobody would catch it.
  if (IsHopeless() && turns_.task() != nullptr) {
    turns_.Leave();
    throw Unwind();
  }
  // Once the call has taken its producer's lock, it is too late for this.
  if (call.kind == CallKind::kOfProducer && !is_app_dead() && script_.IsDueNext(Fault::kKillApp)) {
    call_.sends_what_lingers = true;
    internal::LogAccess::SendLingering(machine_.log());
    call_.sends_what_lingers = false;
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
  ++idle_calls_;
  if (call_.did_work || kind == CallKind::kSend) NoteWork();
  if (is_watching_app() && !is_app_dead()) {
    // Between two calls that only fill a batch, nothing has changed.
    const bool only_sent = kind == CallKind::kSend && !call_.made_request;
    if (!std::exchange(last_call_only_sent_, only_sent) || !only_sent) PassMoment(crash_point);
    if (idle_calls_ >= kIdleCallsOfApp) EndLongWait();
  }
  if (kind == CallKind::kSend && CallsBackLate()) PostponeDeliveries();
  if (kind == CallKind::kRunsCallbacks) Aside([&] { turns_.AwaitCallbacks(); });
  Aside([&] { turns_.Offer(call_.found_nothing || idle_calls_ >= kIdleCallsOfTask); });
}

void Stage::PassMoment(std::optional<std::string_view> crash_point) {
  const std::optional<Fault> fault = script_.Advance(Counter::kMoments, [&](Fault due) {
    return CanStrikeAtMoment(due, crash_point.has_value());
  });
  result_.points.moments.push_back(
      {crash_point.has_value(), steps_to_come(), turns_.order().has_handed_over()});
  if (crash_point) {
    Note({.text = "CrashPoint " + Quoted(*crash_point), .fault = Describe(fault)});
  } else if (fault) {
    Note({.text = absl::StrCat(call_.call.name, "() returns"), .fault = Describe(fault)});
  }
  if (fault == Fault::kKillAtCrashPoint) {
    machine_.disk().Kill();  // The engine would run callbacks, which may need a lock of the app's.
  } else if (fault) {
    RunSecondInstance("starts beside it");
  }
  FollowCues();
}

bool Stage::CanStrikeAtMoment(Fault fault, bool is_crash_point) const {
  if ((fault == Fault::kStall) == is_crash_point) return false;
  if (fault == Fault::kKillAtCrashPoint) return true;
  const bool is_slow_start = !instance_->has_initialised && terms_.clean->points.calls_before_init;
  return !is_beside_stalled() &&
         !(is_slow_start && std::ranges::count(terms_.options.skip, Fault::kSlowStart) > 0);
}

void Stage::EndLongWait() {
  if (is_app_dead()) return;
  if (pace_->NoteSpin(is_beside_stalled())) {
    work_may_wait_ = true;
  } else {
    TryNextStep();
  }
}

void Stage::BeforeWait() {
  Aside([&] { turns_.Offer(/*waits=*/true); });
  if (turns_.IsAnotherBusy()) machine_.ShortenNextWait();
  // An app that waits out a dead instance's transaction is not waiting for the world.
  if (!is_watching_app() || pace_->has_orphans()) return;
  if (machine_.clock().Now() - idle_since_ >= kIdleTimeOfApp) TryNextStep();
}

void Stage::Waited() {
  if (!is_watching_app() || is_app_dead()) return;
  work_may_wait_ |= pace_->has_orphans();
  if (pace_->NoteWait(is_beside_stalled())) CountStep();
}

bool Stage::CallsBackLate() {
  return terms_.options.late_callbacks && is_watching_app() && turns_.task() != nullptr;
}

void Stage::CallHost(absl::FunctionRef<void()> callback) {
  if (!turns_.is_inside()) return callback();
  Aside([&] { turns_.RunOutside(callback); });
}

void Stage::Postpone(absl::AnyInvocable<void()> callback) {
  Aside([&] { turns_.Postpone(std::move(callback)); });
}

// Stands in for the background threads, for an app that waits for on_delivery outside the log.
void Stage::PostponeDeliveries() {
  if (std::exchange(instance_->owes_deliveries, true)) return;
  Postpone([this] {
    Enter({"the background", CallKind::kInfallible});
    const absl::Cleanup leave = [this] { Leave(); };
    instance_->owes_deliveries = false;
    internal::LogAccess::SendLingering(machine_.log());
    watching_ =
        !instance_->is_killed;  // The log answers a dead app too, so that it gets to its end.
    machine_.log().Sync().IgnoreError();
    if (machine_.dead()) machine_.Kill();
  });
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
  if (call_.sends_what_lingers) return Record(request, perform, Note({.text = Describe(request)}));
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
  }
  const std::size_t line =
      Note({.text = Describe(request), .fault = Describe(fault), .number = number});
  absl::Status status = Carry(fault, request, [&] { return Record(request, perform, line); });
  if (!status.ok()) result_.timeline[line].text += ": " + Printed(ErrorOf(status));
  NoteAnswer(request, status, point);
  if (fault) pace_->NoteFault();
  pace_->FollowTransactions();
  return status;
}

// The older instance runs while the newer waits in this call. That call takes effect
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
      Aside([&] {
        watching_ = false;
        machine_.AbortCopies(terms_.clean->survey.sources).IgnoreError();
      });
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
  RETURN_IF_ERROR(perform());
  // The engine may not have noticed that its disk died on the way.
  if (machine_.dead()) return AppIsDead();

  Event& event = result_.timeline[line];
  if (request.kind == Kind::kPoll) {
    // What on_assignment did comes first, since the records depend on it.
    if (line + 1 < result_.timeline.size()) line = Note({.text = "the poll returns"});
    result_.timeline[line].text += Describe(*request.polled);
  } else if (request.kind == Kind::kAppend) {
    event.stored = {{std::string(request.name), request.partition}, first, end()};
    event.text += Describe(*event.stored);
  } else if (request.kind == Kind::kBegin) {
    const std::vector<TransactionInfo> open = machine_.OpenTransactions();
    if (open.empty()) return absl::OkStatus();
    instance_->transactions.insert(open.back().id);
    absl::StrAppend(&event.text, " transaction ", NumberOf(open.back().id), " as ",
                    Quoted(open.back().transactional_id));
  }
  return absl::OkStatus();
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
  if (!watching_ || abandoned_for_) return DiskFault::kNone;
  const std::optional<Fault> fault = script_.Advance(Counter::kDisk, [](Fault) { return true; });
  if (!fault) return DiskFault::kNone;
  result_.timeline.push_back({.text = "in the disk", .fault = Describe(fault)});
  return fault == Fault::kDiskError ? DiskFault::kIoError : DiskFault::kPowerCut;
}

}  // namespace oncelog::harness
