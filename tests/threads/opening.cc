#include "threads/opening.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "embedded/log_access.h"
#include "threads/require.h"

namespace oncelog::threads {

using harness::DiskOperation;

Opening::Opening(World& shared)
    : world(shared), slow_disk_(world.dice.Percent(50)), earlier_faults_(world.disk->faults()) {
  options_.durability = world.dice.Percent(65) ? Durability::kPowerLoss : Durability::kProcessKill;
  options_.segment_bytes = 64 << 10;
  options_.use_mmap = world.dice.Percent(85);
  options_.logger = [](Severity /*severity*/, std::string_view /*message*/) {
    test::Scheduler().ForbidLocks(os::LockRank::kStore, os::LockRank::kLeaf, "the host's logger");
    os::Interleave();
  };
  const bool buffered = options_.durability == Durability::kPowerLoss;
  const bool mapped = !buffered && options_.use_mmap && world.dice.Percent(70);
  // The disk allows a write under the store's lock only if it has no writable mappings.
  world.disk->AllowWritableMappings(buffered || mapped);
  world.disk->Revive();
  world.disk->SetDelay(
      [this](DiskOperation operation, const std::string& /*path*/) { OnDiskOperation(operation); });
  const char* mode = buffered ? "buffered openings"
                     : mapped ? "mapped openings"
                              : "write-through openings";
  ++world.tally[mode];
  Note("---- one of the", mode);
}

Opening::~Opening() {
  stranded.clear();
  mirror = nullptr;
  log = nullptr;
  world.disk->SetDelay(nullptr);
  world.disk->CancelFaults();
}

bool Opening::Open(bool may_crash) {
  if (may_crash) {
    ending_ = world.OneOf({Ending::kKill, Ending::kPowerCut});
    trigger_ = Trigger::kDiskOperation;
    countdown_ = 1 + world.dice.Below(40);
  }
  const std::size_t small_state = world.dice.Percent(50) ? 0 : SIZE_MAX;
  auto opened = Call("Open()", {}, Pace::kPrompt, [&] {
    return internal::LogAccess::Open({.files = world.disk,
                                      .clock = world.clock,
                                      .backup_files = world.backups,
                                      .small_state = small_state},
                                     "log", options_);
  });
  countdown_ = 0;
  if (opened.ok()) log = *std::move(opened);
  world.Count("crashes in recovery", crashed());
  return !crashed();
}

absl::StatusOr<std::unique_ptr<Log>> Opening::OpenAnother(
    const std::shared_ptr<os::FileSystem>& files, const std::string& directory, bool read_only) {
  LogOptions options = options_;
  options.read_only = read_only;
  options.background_threads = false;
  if (files != world.disk) options.durability = Durability::kPowerLoss;
  return internal::LogAccess::Open({.files = files, .clock = world.clock}, directory, options);
}

void Opening::ChooseEnding(int calls) {
  using enum Ending;
  audited_ = world.timeline.Next();
  ending_ = world.OneOf(
      {kClose, kClose, kClose, kKill, kPowerCut, kPowerCut, kPowerCut, kDiskError, kDiskError});
  trigger_ = world.OneOf(
      {Trigger::kStep, Trigger::kStep, Trigger::kDiskOperation, Trigger::kMiddleOfSync});
  countdown_ = 1 + world.dice.Below(trigger_ == Trigger::kMiddleOfSync ? 1 + calls / 4 : calls);
}

void Opening::Spawn(std::string name, std::function<absl::Status()> client) {
  ++busy_clients_;
  clients_.emplace_back(std::move(name), [this, run = std::move(client)] {
    run().IgnoreError();  // Call() has judged it.
    Step();
    if (--busy_clients_ == 0 && all_spawned_) over_.Open();
  });
}

void Opening::RunToEnd() {
  all_spawned_ = true;
  if (busy_clients_ > 0) over_.Pass();
  if (busy_clients_ == 0 && std::exchange(countdown_, 0) > 0) Strike();
  // A failed disk must not leave a client waiting for ever, even if nobody closes the log.
  if (ending_ != Ending::kClose && world.dice.Percent(ending_ == Ending::kDiskError ? 70 : 10)) {
    clients_.clear();
  }
  world.Count("closes among calls", busy_clients_ > 0 && !disk_failed());
  std::optional<test::Client> rival;
  if (world.dice.Percent(15)) rival.emplace("closer", [this] { Close(); });
  Close();
  rival.reset();
  clients_.clear();
  Require(awaited_callbacks.empty(), "a callback never ran");
  if (closed_cleanly_) {
    for (const auto& check : after_close_) check();
  }
  if (closed_cleanly_ || options_.durability == Durability::kPowerLoss) {
    world.ledger.SyncedBefore(world.timeline.Next());
  }
  if (!crashed() && world.dice.Percent(40)) CutPower();
}

void Opening::Close() {
  closing_ = true;
  const Tick began = world.timeline.Next();
  const absl::Status status =
      Call("Close()", {Error::kUnknownTopic}, Pace::kPrompt, [&] { return log->Close(); });
  Require(status.ok() || disk_failed() || !stranded.empty(), "Close() gave %s", status.ToString());
  Require(!status.ok() || !must_fail_to_close, "Close() gave OK, though something was lost");
  must_fail_to_close |= !status.ok();
  for (const auto& call : awaited_callbacks) {
    Require(call->returned > began, "Close() has returned before a waiting callback ran");
  }
  closed_at_ = std::min(closed_at_, world.timeline.idle());
  if (status.ok()) world.ledger.SyncedBefore(began);
  closed_cleanly_ = status.ok() && !disk_failed();
}

IdleTime Opening::BeginCall(std::string_view what) {
  Step();
  Note(what, "begins");
  test::Scheduler().SetActivity(what);
  return world.timeline.idle();
}

void Opening::EndCall(std::string_view what, Pace pace, IdleTime start) const {
  test::Scheduler().SetActivity({});
  // After a failure, producers and pipelines pause before they try again.
  if (disk_failed()) return;
  const IdleTime now = world.timeline.idle();
  Require(pace == Pace::kMayWait || now == start,
          "lost wake-up: %s slept for %d us while the disk and all threads were idle", what,
          (now - start).count() / 1000);
}

absl::Status Opening::Hear(std::string_view what, Errors expected, const absl::Status& status) {
  const Error error = ErrorOf(status);
  Note(what, crashed() ? "is not heard:" : "gives", error);
  if (crashed()) return MakeError(Error::kOutcomeUnknown, "the process has died");
  if (status.ok()) return status;
  const bool explained =
      std::ranges::find(expected, error) != expected.end() ||
      (closing_ && error == Error::kClosed) ||
      (disk_failed() && (error == Error::kIo || error == Error::kOutcomeUnknown));
  Require(explained, "%s gave %s", what, status.ToString());
  return status;
}

void Opening::Note(std::string_view what, std::string_view outcome, Error error) {
  world.events.push_back(
      {world.timeline.Next(), test::Scheduler().thread_name(), what, outcome, error});
}

void Opening::Pause() {
  using std::chrono::seconds;
  Step();
  const int roll = world.dice.Below(200);
  if (disturbed() || roll >= 30) return;
  if (roll >= 3) return test::SleepFor(Duration(world.OneOf({1, 1, 2, 5})));
  // The periodic jobs wake at this very instant, unless the disk has delayed them.
  if (roll >= 1) return os::SleepUntil(start_ + std::chrono::ceil<seconds>(os::Now() - start_));
  const Tick before = world.timeline.Next();
  test::SleepFor(Duration(1500));
  if (!disturbed()) world.ledger.SyncedBefore(before);  // Either mode syncs each second.
}

void Opening::Step() { CountDown(Trigger::kStep); }

void Opening::OnDiskOperation(DiskOperation operation) {
  const bool syncs =
      operation == DiskOperation::kSync || operation == DiskOperation::kSyncDirectory;
  syncs_under_way_ += syncs ? 1 : 0;
  if (slow_disk_ && !crashed() && (syncs || world.dice.Percent(3))) {
    world.timeline.WaitForDisk(Duration(world.OneOf({1, 1, 2, 3})));
  }
  CountDown(Trigger::kDiskOperation);
  if (!syncs) return;
  CountDown(Trigger::kMiddleOfSync);
  --syncs_under_way_;
  ++syncs_ended_;
}

Opening::Appending::Appending(Opening& opening)
    : opening_(opening), syncs_before_(opening.syncs_ended_) {
  opening.world.Count("appends that overlapped", opening.appends_under_way_++ > 0);
}

Opening::Appending::~Appending() {
  --opening_.appends_under_way_;
  const int sync = opening_.syncs_ended_;
  const bool waited = opening_.options_.durability == Durability::kPowerLoss;
  if (!waited || opening_.disturbed() || sync != syncs_before_ + 1) return;
  opening_.world.Count("appends that shared a sync",
                       std::exchange(opening_.last_sync_of_append_, sync) == sync);
}

void Opening::CountDown(Trigger trigger) {
  if (trigger != trigger_ || countdown_ == 0 || --countdown_ > 0) return;
  Strike();
  over_.Open();
}

void Opening::Strike() {
  if (ending_ == Ending::kPowerCut) CutPower();
  if (ending_ == Ending::kKill) {
    Note("---- the process is killed");
    ++world.tally["kills"];
    world.disk->Kill();
  }
  if (ending_ == Ending::kDiskError) {
    Note("---- the disk is about to fail");
    ++world.tally["disk errors"];
    world.disk->FailNext(world.OneOf({DiskOperation::kSync, DiskOperation::kWrite}));
  }
}

void Opening::CutPower() {
  Note("---- the power is cut");
  ++world.tally["power cuts"];
  world.Count("power cuts in a sync", syncs_under_way_ > 0);
  world.dice.Percent(50) ? world.disk->PowerCutLosingAll() : world.disk->PowerCut();
  world.ledger.NotePowerCut();
}

}  // namespace oncelog::threads
