#include "harness/check/stage.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "embedded/log_access.h"

namespace oncelog::harness {

Stage::Stage(const TrialTerms& terms, TrialResult& result)
    : terms_(terms),
      result_(result),
      turns_({terms.plan.order, terms.plan.handover}, *this,
             /*seeks_overlaps=*/terms.clean == nullptr),
      machine_(terms.options.seed, *this) {}

void Stage::Aside(absl::FunctionRef<void()> work) {
  const absl::Cleanup restore = [this, call = call_, instance = instance_, watching = watching_] {
    call_ = call;
    instance_ = instance;
    watching_ = watching;
  };
  work();
}

absl::Status Stage::RunUnfaulted(const std::function<absl::Status(Log&)>& function) {
  absl::Status status;
  Aside([&] {
    const auto run = [&] { status = function(machine_.log()); };
    if (const auto thrown = turns_.RunProcess(nullptr, run)) std::rethrow_exception(thrown);
  });
  return status;
}

std::size_t Stage::Note(Event event) {
  if (instance_ != nullptr) event.instance = instance_->number;
  if (event.kind == Event::Kind::kAct && turns_.task() != nullptr)
    event.task = turns_.task()->number;
  result_.timeline.push_back(std::move(event));
  return result_.timeline.size() - 1;
}

// ---- The world.

// A power cut must not undo it, since it does not come again.
absl::Status Stage::RunStep(Log& log, std::size_t step) const {
  RETURN_IF_ERROR(terms_.scenario.meanwhile[step](log));
  return log.Sync();
}

std::size_t Stage::StartStep() {
  is_step_running_ = true;
  if (pace_)
    result_.timeline.push_back(
        {Event::Kind::kScene, absl::StrCat("meanwhile: step ", steps_done_ + 1)});
  return steps_done_++;
}

void Stage::EndStep(absl::Status status) {
  step_failure_ = std::move(status);
  if (!step_failure_.ok()) steps_done_ = terms_.scenario.meanwhile.size();
  is_step_running_ = false;
  work_may_wait_ = true;
}

void Stage::RunNextStep() {
  EndStep(RunUnfaulted([this, step = StartStep()](Log& log) { return RunStep(log, step); }));
}

void Stage::FollowCues() {
  const std::vector<int>& cues = terms_.plan.cues;
  while (cues_done_ < cues.size() && cues[cues_done_] <= script_.now()[Counter::kMoments]) {
    ++cues_done_;
    TryNextStep();
  }
}

// It has to wait for a log that can take it.
bool Stage::TryNextStep() {
  if (steps_to_come() == 0 || is_step_running_ || is_app_dead() || !machine_.IsWritable())
    return false;
  const auto status = std::make_shared<absl::Status>();
  RunBeside(
      nullptr, [this, status, step = StartStep()] { *status = RunStep(machine_.log(), step); },
      [this, status](const std::exception_ptr& thrown) {
        if (thrown) abandoned_for_ = thrown;
        EndStep(*status);
      });
  NoteWork();
  return true;
}

void Stage::RunBeside(Instance* instance, std::function<void()> body,
                      std::function<void(std::exception_ptr)> after) {
  Aside([&] { turns_.RunBeside(instance, std::move(body), std::move(after)); });
  if (abandoned_for_) std::rethrow_exception(abandoned_for_);
}

// ---- The app's lives.

void Stage::Open() {
  machine_.disk().SetSaboteur([this](auto&&...) { return OnDiskOperation(); });
  pace_.emplace(machine_, terms_.clean != nullptr && terms_.clean->points.time_stood_still,
                terms_.app_time == AppTime::kFrozenByFaults);
  watching_ = true;
}

void Stage::Close() {
  watching_ = false;
  result_.strikes = script_.strikes();
  result_.points.disk_operations = script_.now()[Counter::kDisk];
  result_.points.choices = turns_.order().choices();
  result_.points.time_stood_still = pace_->stood_still();
}

Life Stage::Live() {
  using End = Life::End;
  work_may_wait_ = false;
  pace_->FollowTransactions();
  Instance& instance = StartInstance(/*is_second=*/false, "starts");
  Aside([&] { EndInstance(instance, turns_.RunProcess(&instance, [&] { RunApp(instance); })); });
  if (abandoned_for_) std::rethrow_exception(abandoned_for_);
  const absl::Status& status = instance.status;
  work_may_wait_ |= pace_->Thaw();
  if (looped_) return {End::kLooped, status};
  if (instance.is_killed) return {End::kKilled, status};
  if (!status.ok()) return {End::kFailed, status};
  // Reads go on after a disk error, so an instance that had nothing to write has not heard of it.
  const bool log_failed = machine_.disk().faults() > 0 && !machine_.IsWritable();
  if (!work_may_wait_ && !log_failed && !pace_->has_orphans()) return {End::kIdle};
  if (pace_->has_orphans()) Note({Event::Kind::kEnd, "a dead instance's transaction times out"});
  pace_->TimeOutOrphans();
  return {End::kUnfinished};
}

Instance& Stage::StartInstance(bool is_second, const char* story) {
  const int number = static_cast<int>(instances_.size()) + 1;
  Instance& instance = instances_.emplace_back(Instance{number, is_second});
  result_.timeline.push_back({.kind = Event::Kind::kScene, .text = story, .instance = number});
  if (terms_.app_time != AppTime::kRuns) instance.stalled_elapsed = pace_->ExchangeElapsed({});
  NoteWork();
  return instance;
}

void Stage::EndInstance(Instance& instance, const std::exception_ptr& thrown) {
  instance_ = &instance;
  watching_ = true;
  absl::Status& status = instance.status;
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Unwind&) {  // NOLINT(bugprone-empty-catch): it is dead, which is seen below.
  } catch (const std::exception& error) {
    status = absl::UnknownError(std::string("the app threw: ") + error.what());
  } catch (...) {
    abandoned_for_ = thrown;
  }
  if (terms_.app_time != AppTime::kRuns && instance.is_second)
    pace_->ExchangeElapsed(instance.stalled_elapsed);
  // Whatever it returned, a dead process has not finished.
  if (is_app_dead()) status = MakeError(Error::kClosed, "the process died");
  if (!looped_) Note({Event::Kind::kEnd, DescribeEnd(status)});
  if (instance.is_killed) internal::LogAccess::WakeJobs(machine_.log());
  // After a slow start, the instance that goes on has all its work before it.
  if (held_init_ == nullptr) work_may_wait_ |= !status.ok() || instance.withheld.any();
}

void Stage::RunSecondInstance(const char* story) {
  pace_->NoteFault();
  internal::LogAccess::EvictMembers(machine_.log());
  Instance& second = StartInstance(/*is_second=*/true, story);
  RunBeside(
      &second, [this, &second] { RunApp(second); },
      [this, &second](const std::exception_ptr& thrown) { EndInstance(second, thrown); });
  Note({Event::Kind::kScene, "wakes up"});
}

void Stage::KillApp() {
  pace_->NoteDeath(instance_->transactions);
  internal::LogAccess::EvictMembers(machine_.log());
  instance_->is_killed = true;
}

// ---- Apps that never end.

void Stage::NoteWork() {
  idle_calls_ = 0;
  idle_since_ = machine_.clock().Now();
}

void Stage::CountStep() {
  if (is_app_dead()) return;
  ++result_.steps;
  instance_->calls_since_step = 0;
  // Room to redo the work many times over, and to wait out a dead instance's transaction.
  const std::int64_t most = terms_.clean == nullptr
                                ? terms_.options.max_calls
                                : std::int64_t{20} * terms_.clean->steps + 20'000;
  if (++instance_->steps > most) GiveUp();
}

// The limits are not round, so that an app that gives up after a round number of tries is not
// unwound in the destructors that follow.
bool Stage::IsHopeless() {
  constexpr int kCallsWhileDead = 4'507;
  constexpr int kCallsBetweenSteps = 1'300'021;
  const bool dead = is_app_dead();
  // A callback that tries again from within itself would use up the stack first.
  constexpr int kCallbacksInEachOther = 251;
  const Task* task = turns_.task();
  if (dead && task != nullptr && task->interrupted_calls == kCallbacksInEachOther) return true;
  int& calls = dead ? instance_->calls_while_dead : instance_->calls_since_step;
  if (++calls < (dead ? kCallsWhileDead : kCallsBetweenSteps)) return false;
  calls = 0;
  if (!dead) GiveUp();
  return true;
}

// What an app waits for may never come once the log's writes have stopped. Unless a call has told
// it so, it is restarted, as an operator would.
void Stage::GiveUp() {
  looped_ |= machine_.IsWritable() || instance_->heard_of_disk_failure;
  machine_.Kill();
}

}  // namespace oncelog::harness
