#include "harness/trial.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include "base/status.h"
#include "embedded/log_access.h"
#include "harness/app_clock.h"
#include "harness/machine.h"
#include "harness/messages.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

// A real kill would end an app that ignores errors. Here only an exception can: a thread or a stack
// that was abandoned would keep the app's locks and memory, and a child process would lose its
// effects on the test.
struct Unwind {};

// How often an app may touch the log before it is unwound. These are not round, so that an app that
// gives up after a round number of tries is not unwound in the destructors that follow.
constexpr int kTouchesOfDeadLog = 4'507;
constexpr int kTouchesBetweenSteps = 1'300'021;

// Polls that do not wait take no time, so an app that spins would never see a timeout.
constexpr int kPollsBeforeTimePasses = 1000;

class Trial final : public Machine::Director {
 public:
  Trial(const Scenario& scenario, const CheckOptions& options, const Plan& plan,
        const Points& clean, const TrialLimits& limits)
      : scenario_(scenario),
        options_(options),
        log_options_(options.log.value_or(Machine::DefaultOptions())),
        plan_(plan),
        clean_(clean),
        limits_(limits),
        machine_(options.seed, *this) {}

  TrialResult Run() &&;
  absl::Status Around(const engine::Request& request, Perform perform) override;
  absl::Status AroundInit(Perform perform) override;
  void Waited() override;
  void Touched() override;
  void Polled(const TopicPartition& partition, bool as_member) override;
  Timestamp TimeForApp(Timestamp now) override { return app_clock_ ? app_clock_->Read(now) : now; }

 private:
  using Ending = TrialResult::Ending;

  // The InitTransactions() of an instance that Fault::kSlowStart holds back.
  struct HeldInit {
    Perform perform;
    std::optional<absl::Status> answer = {};
  };

  absl::Status SetUp();
  absl::Status RunApp();
  absl::Status Live();
  void RunSecondInstance(Fault why);
  bool CanStrikeNow(Fault fault) const;
  absl::Status Strike(Fault fault, const engine::Request& request, Perform perform);
  absl::Status Collect();
  absl::Status Survey();
  void CountStep();
  void NoteTime();
  void FollowStruckTransactions(bool fault_strikes);
  void NotePoint(const engine::Request& request);
  DiskFault OnDiskOperation();
  std::optional<Fault> Due(int at, bool on_disk) const;
  void Note(Event event);

  const Scenario& scenario_;
  const CheckOptions& options_;
  const LogOptions log_options_;
  const Plan& plan_;
  const Points& clean_;
  const TrialLimits limits_;
  TrialResult result_;

  bool faulting_ = false;  // Neither the setup nor the verdict is watched.
  bool second_instance_ = false;
  bool initialised_ = false;  // This life of the first instance has called InitTransactions().
  HeldInit* held_init_ = nullptr;
  bool looped_ = false;
  int calls_ = 0;
  int disk_operations_ = 0;
  int steps_in_life_ = 0;
  int instances_ = 0;  // Of the app, that are running.
  int touches_ = 0;    // Since the last step.
  int dead_touches_ = 0;
  int polls_in_a_row_ = 0;
  std::set<TopicPartition> written_;
  std::set<TopicPartition> read_;
  std::set<TopicPartition> polled_;
  std::optional<AppClock> app_clock_;  // From the app's start on.
  Timestamp noted_time_ = {};
  Timestamp counted_wait_ = {};
  // Those that were open at a fault, and still are. While there is any, a wait may be for it.
  std::set<TransactionId> struck_;
  Machine machine_;
};

TrialResult Trial::Run() && {
  const auto passes = [&](absl::Status status, Ending otherwise) {
    if (!status.ok()) result_.ending = looped_ ? Ending::kLooped : otherwise;
    result_.error = std::move(status);
    return result_.error.ok();
  };
  if (passes(SetUp(), Ending::kSetupFailed) && passes(RunApp(), Ending::kAppFailed) &&
      passes(Collect(), Ending::kUnreadable) && scenario_.verify) {
    passes(scenario_.verify(machine_.log()), Ending::kVerifyFailed);
  }
  return std::move(result_);
}

absl::Status Trial::SetUp() {
  RETURN_IF_ERROR(machine_.Boot(log_options_));
  Log& log = machine_.log();
  if (scenario_.setup) RETURN_IF_ERROR(scenario_.setup(log));
  RETURN_IF_ERROR(log.Sync());
  if (!plan_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(result_.inputs, machine_.FilledPartitions());
  return absl::OkStatus();
}

absl::Status Trial::RunApp() {
  machine_.disk().SetSaboteur([this](auto&&...) { return OnDiskOperation(); });
  faulting_ = true;
  noted_time_ = machine_.clock().WallTime();
  app_clock_.emplace(noted_time_, !plan_.empty() && clean_.time_stood_still);
  absl::Status status = Live();
  for (int life = 1; !status.ok() && !looped_ && life < limits_.lives; ++life) {
    Note({.kind = Event::Kind::kStart});
    status = machine_.Boot(log_options_);
    if (status.ok()) {
      status = Live();
    } else {
      Note({.kind = Event::Kind::kExit, .result = status});
    }
  }
  faulting_ = false;
  result_.points.disk_operations = disk_operations_;
  result_.points.time_stood_still = app_clock_->stood_still();
  return status;
}

// One life of the app, up to its return or its death.
absl::Status Trial::Live() {
  steps_in_life_ = 0;
  touches_ = dead_touches_ = 0;
  if (++instances_ == 1) initialised_ = false;
  const Duration elapsed = app_clock_->Elapsed(noted_time_);
  if (limits_.same_time_each_life) app_clock_->SetElapsed({}, noted_time_);
  absl::Status status;
  try {
    status = scenario_.app(machine_.log());
  } catch (const Unwind&) {
    looped_ |= !machine_.dead();
    machine_.Kill();
  } catch (const std::exception& thrown) {
    status = absl::UnknownError(std::string("the app threw: ") + thrown.what());
  } catch (...) {
    faulting_ = false;  // The run is over, but the destructors of a stalled instance are to come.
    throw;
  }
  if (--instances_ > 0 && limits_.same_time_each_life) app_clock_->SetElapsed(elapsed, noted_time_);
  // Whatever it returned, a dead process has not finished.
  if (machine_.dead()) status = MakeError(Error::kClosed, "the process died");
  if (!looped_) Note({.kind = Event::Kind::kExit, .result = status});
  return status;
}

void Trial::RunSecondInstance(Fault why) {
  Note({.kind = Event::Kind::kStall, .fault = why});
  FollowStruckTransactions(/*fault_strikes=*/true);
  internal::LogAccess::EvictMembers(machine_.log());
  second_instance_ = true;
  Live().IgnoreError();
  second_instance_ = false;
}

void Trial::CountStep() {
  if (!faulting_ || machine_.dead()) return;
  ++result_.steps;
  touches_ = 0;
  if (++steps_in_life_ > limits_.steps) {
    looped_ = true;
    machine_.Kill();
  }
}

void Trial::NoteTime() {
  const Timestamp before = std::exchange(noted_time_, machine_.clock().WallTime());
  if (app_clock_) app_clock_->NoteWait(noted_time_ - before, !struck_.empty());
}

void Trial::FollowStruckTransactions(bool fault_strikes) {
  if (!fault_strikes && struck_.empty()) return;
  const std::set<TransactionId> before = std::exchange(struck_, {});
  if (machine_.dead()) return;
  for (const TransactionInfo& open : machine_.log().transactions().ListOpen()) {
    if (fault_strikes || before.contains(open.id)) struck_.insert(open.id);
  }
}

// A stalled instance's timers cut each wait of the second short. Its transaction must get to time
// out all the same, and the second's own waits must not use up the steps.
void Trial::Waited() {
  constexpr Duration kStride(100);
  if (second_instance_ && !struck_.empty()) machine_.clock().Advance(kStride);
  NoteTime();
  FollowStruckTransactions(/*fault_strikes=*/false);
  if (second_instance_ && noted_time_ - counted_wait_ < kStride) return;
  counted_wait_ = noted_time_;
  CountStep();
}

void Trial::Touched() {
  if (instances_ == 0) return;
  if (machine_.dead() ? ++dead_touches_ < kTouchesOfDeadLog : ++touches_ < kTouchesBetweenSteps) {
    return;
  }
  touches_ = dead_touches_ = 0;
  throw Unwind();
}

void Trial::Polled(const TopicPartition& partition, bool as_member) {
  if (!faulting_ || !plan_.empty()) return;
  polled_.insert(partition);
  result_.points.has_groups |= as_member;
}

absl::Status Trial::Around(const engine::Request& request, Perform perform) {
  if (!faulting_) return perform();
  CountStep();
  if (machine_.dead()) return machine_.Pass(request, perform);
  const Call call = CallOf(request);
  polls_in_a_row_ = call == Call::kPoll ? polls_in_a_row_ + 1 : 0;
  if (polls_in_a_row_ > kPollsBeforeTimePasses) machine_.Advance(std::chrono::seconds(1));
  NoteTime();
  if (plan_.empty()) NotePoint(request);

  const int number = ++calls_;
  std::optional<Fault> fault = Due(number, false);
  if (fault && !CanStrikeNow(*fault)) fault.reset();
  if (fault == Fault::kZombie) RunSecondInstance(*fault);
  const std::size_t line = result_.events.size();
  Note({.fault = fault,
        .number = number,
        .call = call,
        .transactional = request.transaction.has_value(),
        .target = {std::string(request.name), request.partition},
        .records = request.records});
  absl::Status status = fault ? Strike(*fault, request, perform) : machine_.Pass(request, perform);
  result_.events[line].result = status;
  FollowStruckTransactions(fault.has_value());
  return status;
}

// Both instances share one stack, so the older runs inside the newer's call. That call takes effect
// when the fault is due, which fences the older; but it returns only once the older has ended.
absl::Status Trial::AroundInit(Perform perform) {
  if (!faulting_ || second_instance_ || std::exchange(initialised_, true)) return perform();
  if (plan_.empty()) result_.points.calls_before_init = calls_;
  const auto ahead = [&](const Injection& one) {
    return one.fault == Fault::kSlowStart && one.at > calls_;
  };
  if (machine_.dead() || std::ranges::none_of(plan_, ahead)) return perform();
  HeldInit held = {perform};
  held_init_ = &held;
  RunSecondInstance(Fault::kSlowStart);
  held_init_ = nullptr;
  Note({.kind = Event::Kind::kResume});
  return held.answer ? *held.answer : perform();
}

bool Trial::CanStrikeNow(Fault fault) const {
  if (fault == Fault::kSlowStart) return held_init_ != nullptr && !held_init_->answer;
  return fault != Fault::kZombie || !second_instance_;
}

// The machine knows neither of a second instance nor what the input is.
absl::Status Trial::Strike(Fault fault, const engine::Request& request, Perform perform) {
  switch (fault) {
    case Fault::kZombie:
      return machine_.Pass(request, perform);
    case Fault::kSlowStart: {
      absl::Status status = machine_.Pass(request, perform);
      held_init_->answer = held_init_->perform();
      return status;
    }
    case Fault::kAbortedInput:
      machine_.AbortCopies(clean_.sources).IgnoreError();  // Another fault may strike the disk.
      return machine_.Pass(request, perform);
    default:
      return machine_.Strike(fault, request, perform);
  }
}

void Trial::NotePoint(const engine::Request& request) {
  const Call call = CallOf(request);
  const bool open = !machine_.log().transactions().ListOpen().empty();
  result_.points.calls.push_back({call, open});
  result_.points.has_transactions |= open;
  if (call == Call::kAppend) written_.insert({std::string(request.name), request.partition});
  if (call == Call::kPoll) read_.insert({std::string(request.name), request.partition});
}

DiskFault Trial::OnDiskOperation() {
  if (!faulting_) return DiskFault::kNone;
  const std::optional<Fault> fault = Due(++disk_operations_, true);
  if (!fault) return DiskFault::kNone;
  Note({.kind = Event::Kind::kDiskFault, .fault = fault});
  return fault == Fault::kDiskError ? DiskFault::kIoError : DiskFault::kPowerCut;
}

std::optional<Fault> Trial::Due(int at, bool on_disk) const {
  for (const Injection& injection : plan_) {
    if (injection.at == at && StrikesDisk(injection.fault) == on_disk) return injection.fault;
  }
  return std::nullopt;
}

void Trial::Note(Event event) {
  event.second_instance = second_instance_;
  result_.events.push_back(std::move(event));
}

absl::Status Trial::Collect() {
  Log& log = machine_.log();
  // What the app left open would hide later records until it timed out. After a disk error, only
  // the next opening tells what was stored.
  const bool disk_failed = machine_.disk().faults() > 0;
  if (disk_failed || !log.transactions().ListOpen().empty()) {
    RETURN_IF_ERROR(machine_.Boot(log_options_));
  }
  ASSIGN_OR_RETURN(const auto topics, log.ListTopics());
  for (const auto& [topic, options] : topics) {
    TopicOutput& output = result_.output[topic] = {options};
    if (std::ranges::count(options_.ignore_topics, topic) > 0) continue;
    ASSIGN_OR_RETURN(output.messages, ReadPartitions(log, topic, options.partitions));
  }
  return plan_.empty() ? Survey() : absl::OkStatus();
}

absl::Status Trial::Survey() {
  std::set<TopicPartition>& sources = result_.points.sources;
  std::ranges::set_difference(result_.inputs, written_, std::inserter(sources, sources.end()));
  ASSIGN_OR_RETURN(const auto groups, machine_.log().ListGroups());
  result_.points.has_groups |= !groups.empty();
  // A consumer's poll names its group where a read names its topic.
  for (const std::string& group : groups) read_.erase({group, 0});
  read_.merge(polled_);
  for (const std::string& group : groups) {
    ASSIGN_OR_RETURN(const Offsets offsets, machine_.log().CommittedOffsets(group));
    for (const auto& [partition, offset] : offsets) read_.insert(partition);
  }
  ASSIGN_OR_RETURN(auto topics, machine_.log().ListTopics());
  result_.reads_own_output = std::ranges::any_of(read_, [&](const TopicPartition& read) {
    return written_.contains(read) && !topics[read.topic].compact;
  });
  return absl::OkStatus();
}

}  // namespace

TrialResult RunTrial(const Scenario& scenario, const CheckOptions& options, const Plan& plan,
                     const Points& clean, const TrialLimits& limits) {
  return Trial(scenario, options, plan, clean, limits).Run();
}

}  // namespace oncelog::harness
