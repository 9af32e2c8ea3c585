// Runs a scenario's functions on a simulated machine, and strikes the app as the plan says.
#ifndef ONCELOG_HARNESS_CHECK_STAGE_H_
#define ONCELOG_HARNESS_CHECK_STAGE_H_

#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/crash_point.h"
#include "harness/check/instance.h"
#include "harness/check/pace.h"
#include "harness/check/script.h"
#include "harness/check/trial.h"
#include "harness/machine.h"
#include "harness/threads/turns.h"

namespace oncelog::harness {

// How one life of the app ended.
struct Life {
  enum class End {
    kIdle,
    kUnfinished,  // It returned as if idle, but there may be work that it could not know of.
    kKilled,      // The log lives on.
    kFailed,      // With an error, or together with the log.
    kLooped,
  };
  End end = End::kIdle;
  absl::Status status = {};  // OK for the first two.
};

// Its state is for the thread that is inside `turns_`. stage.cc has the app's lives and the world's
// steps, and stage_calls.cc what happens at each of the app's calls.
class Stage final : public Machine::Director, public CrashPointHandler {
 public:
  // It writes the timeline, the strikes, the steps and the points of `result`.
  Stage(const TrialTerms& terms, TrialResult& result);

  Machine& machine() { return machine_; }
  bool overlapped() const { return turns_.overlapped(); }

  absl::Status RunUnfaulted(const std::function<absl::Status(Log&)>& function);

  // Scenario::meanwhile. After a step that fails, none is to come.
  std::size_t steps_to_come() const { return terms_.scenario.meanwhile.size() - steps_done_; }
  void RunNextStep();
  const absl::Status& step_failure() const { return step_failure_; }

  // Faults strike between the first and the last of these.
  void Open();
  Life Live();
  void Close();

  void Enter(const engine::HostCall& call) override;
  void Leave() override;
  absl::Status AtCrashPoint(std::string_view name) override;
  absl::Status Around(const engine::Request& request, Perform perform) override;
  absl::Status AroundInit(const engine::Request& request, Perform perform) override;
  void Tell(const engine::Detail& detail) override;
  void BeforeWait() override;
  void Waited() override;
  void CallHost(absl::FunctionRef<void()> callback) override;
  bool CallsBackLate() override;
  void Postpone(absl::AnyInvocable<void()> callback) override;
  bool IsHostDead() override { return is_watching_app() && is_app_dead(); }
  void Polled(const TopicPartition& partition, bool as_member) override;
  Timestamp TimeForApp(Timestamp now) override { return pace_ ? pace_->TimeForApp(now) : now; }

 private:
  // A real kill would end an app that ignores errors. Here only an exception can: a thread or a
  // stack that was abandoned would keep the app's locks and memory, and a child process would lose
  // its effects on the test.
  struct Unwind {};

  // The call of the app's that the thread inside is making.
  struct OpenCall {
    engine::HostCall call = {};
    bool made_request = false;
    bool did_work = false;  // It wrote, or got records.
    bool found_nothing = false;
    bool sends_what_lingers = false;
  };

  // The InitTransactions() of an instance that Fault::kSlowStart holds back.
  struct HeldInit {
    Perform perform;
    std::optional<absl::Status> answer = {};
  };

  bool is_watching_app() const { return watching_ && instance_ != nullptr && !abandoned_for_; }
  bool is_app_dead() const { return machine_.dead() || instance_->is_killed; }
  bool is_beside_stalled() const { return instance_->is_second; }

  // ---- stage.cc

  // Runs `work`, in which other threads may come and go, and then takes up the call again.
  void Aside(absl::FunctionRef<void()> work);
  void RunBeside(Instance* instance, std::function<void()> body,
                 std::function<void(std::exception_ptr)> after);
  absl::Status RunStep(Log& log, std::size_t step) const;
  std::size_t StartStep();
  void EndStep(absl::Status status);
  Instance& StartInstance(bool is_second, const char* story);
  void RunApp(Instance& instance) { instance.status = terms_.scenario.app(machine_.log()); }
  void EndInstance(Instance& instance, const std::exception_ptr& thrown);
  void RunSecondInstance(const char* story);
  void KillApp();
  void NoteWork();
  void CountStep();
  bool IsHopeless();
  void GiveUp();
  void FollowCues();
  bool TryNextStep();
  std::size_t Note(Event event);

  // ---- stage_calls.cc

  void FinishCall(std::optional<std::string_view> crash_point);
  void PassMoment(std::optional<std::string_view> crash_point);
  bool CanStrikeAtMoment(Fault fault, bool is_crash_point) const;
  void PostponeDeliveries();
  void EndLongWait();
  bool CanStrike(Fault fault, const engine::Request& request) const;
  absl::Status Carry(std::optional<Fault> fault, const engine::Request& request, Perform perform);
  absl::Status Record(const engine::Request& request, Perform perform, std::size_t line);
  std::size_t NotePoint(const engine::Request& request);
  void NoteAnswer(const engine::Request& request, const absl::Status& status, std::size_t point);
  DiskFault OnDiskOperation();

  const TrialTerms& terms_;
  TrialResult& result_;
  Script script_{terms_.plan};
  Turns turns_;
  std::optional<Pace> pace_;  // From Open() on.

  bool watching_ = false;  // Calls and disk operations count, and meet faults.
  // An exception is ending the check, but the destructors of a stalled instance are to come.
  std::exception_ptr abandoned_for_;
  Instance* instance_ = nullptr;  // That of the thread inside.
  std::deque<Instance> instances_;
  OpenCall call_;
  int idle_calls_ = 0;  // In a row, that neither wrote nor got records.
  os::Instant idle_since_;
  bool last_call_only_sent_ = false;
  std::string last_crash_point_;
  HeldInit* held_init_ = nullptr;
  bool looped_ = false;
  bool work_may_wait_ = false;  // Since the start of the life that no other is stalled beside.

  std::size_t steps_done_ = 0;
  std::size_t cues_done_ = 0;
  bool is_step_running_ = false;
  absl::Status step_failure_;

  Machine machine_;  // It goes first, while the rest can still hear of that.
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_STAGE_H_
