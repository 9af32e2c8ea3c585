#include "crash/history.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/shortage.h"
#include "gtest/gtest.h"

namespace oncelog::crash {
namespace {

// With its reserve spent, a log on a full disk opens first and aborts once there is room.
bool LacksRoomToAbort(Log& log) {
  return log.Stats().value_or(LogStats()).reserve_bytes == 0 &&
         std::ranges::count(log.transactions().ListOpen(), TransactionState::kOpen,
                            &TransactionInfo::state) > 0;
}

}  // namespace

History::History(std::uint64_t seed, Tally& tally)
    : dice_(seed), tally_(tally), rig_(dice_.Next()) {
  rig_.options.producer_expiry = kExpiry;
  rig_.options.transactional_id_expiry = kExpiry;
  rig_.options.group_expiry = kExpiry;
}

std::string History::Run() {
  for (int lives = 2 + dice_.Below(24); failure_.empty(); --lives) {
    Recover();
    if (lives == 0 || !failure_.empty()) break;
    Live();
    if (failure_.empty()) Stop();
  }
  tally_["power cuts"] += rig_.disk->power_cuts();
  tally_["faults"] += rig_.disk->faults();
  return failure_.empty() ? "" : absl::StrJoin(trace_, "\n") + "\nFAILED: " + failure_;
}

void History::Live() {
  const int steps = dice_.Below(dice_.Percent(85) ? 30 : 150);
  for (int step = 0; step < steps && !finished_ && failure_.empty(); ++step) {
    if (dice_.Percent(steps < 30 ? 8 : 1)) ArmFault(dice_.Percent(50) ? 8 : 60);
    Step();
    finished_ |= rig_.disk->dead();
  }
}

void History::ArmFault(int within_operations) {
  constexpr std::array kFaults = {
      DiskFault::kPowerCut, DiskFault::kPowerCut, DiskFault::kKill,        DiskFault::kIoError,
      DiskFault::kIoError,  DiskFault::kNoSpace,  DiskFault::kNoDescriptor};
  const DiskFault fault = kFaults[dice_.Below(kFaults.size())];
  if (dice_.Percent(50)) {
    rig_.disk->FailAfter(dice_.Below(within_operations), fault);
  } else {
    // Aiming at one kind finds the rare operations among all the reads.
    const int kind = dice_.Below(static_cast<int>(DiskOperation::kSyncDirectory) + 1);
    rig_.disk->FailAfter(dice_.Below(3), fault, static_cast<DiskOperation>(kind));
  }
}

void History::Stop() {
  if (!rig_.disk->dead() && dice_.Percent(12)) {
    Settle("Close", log().Close(), Error::kNone, finished_ ? Promise::kNothing : Promise::kSynced);
  }
  const bool cut = !rig_.disk->dead() && dice_.Percent(75);
  trace_.emplace_back(cut ? "-- power cut" : "-- kill");
  if (cut) rig_.disk->PowerCut();
  rig_.Kill();
}

void History::ChooseOptions() {
  LogOptions& options = rig_.options;
  if (dice_.Percent(30)) {
    options.durability = dice_.Percent(50) ? Durability::kPowerLoss : Durability::kProcessKill;
  }
  options.use_mmap = dice_.Percent(80);
  rig_.compaction_keys = dice_.Percent(50) ? 1 + dice_.Below(4) : 1000;
  rig_.small_state = dice_.Percent(50) ? 0 : SIZE_MAX;
  options.max_bytes.reset();
  if (dice_.Percent(8)) options.max_bytes = (64 + dice_.Below(200)) << 10;
  rig_.disk->AllowWritableMappings(dice_.Percent(85));
}

bool History::Reopen() {
  while (failure_.empty()) {
    rig_.disk->CancelFaults();
    if (dice_.Percent(35)) ArmFault(dice_.Percent(50) ? 30 : 120);
    ChooseOptions();
    Starve(dice_.Percent(8));
    faults_at_open_ = rig_.disk->faults() - opens_failed_;
    const absl::Status status = rig_.Open();
    trace_.push_back(absl::StrFormat("%4d Open %s%s: %s", EventCount(),
                                     testing::PrintToString(rig_.options.durability),
                                     troubled() ? ", struck" : "", status.ToString()));
    if (status.ok() && !starved_ && !(limited_ && LacksRoomToAbort(log())) && !troubled()) {
      return true;
    }
    ++tally_["faults in recovery"];
    Require(status.ok() || IsExcused(status), "the log does not open");
    if (limited_ && !troubled()) ChangeCapacity();
    if (dice_.Percent(50)) rig_.disk->PowerCut();
    rig_.Kill();
  }
  return false;
}

void History::Recover() {
  if (!Reopen()) return;
  rig_.disk->CancelFaults();
  finished_ = false;
  const std::optional<View> view = Look(log());
  if (!view) return Require(false, "the recovered log cannot be read");
  const bool cut = rig_.disk->power_cuts() > power_cuts_at_open_;
  const auto events = Explain(*view, cut ? synced_ : written_, /*recovered=*/true);
  if (events) Adopt(*events, *view, cut);
}

// Under kProcessKill what a kill left is not synced yet, so a power cut may still take it.
void History::Adopt(std::int64_t events, const View& view, bool cut) {
  const Age now = model_.now;
  // Setting an offset to the value that it had leaves no trace, so that may have been lost.
  const auto certain = After(cut ? synced_ : written_).groups;
  model_ = After(events);
  events_.resize(events - first_event_);
  std::map<TopicPartition, Offset> starts;
  for (const auto& [name, partition] : view.partitions) starts[name] = partition.marks.start;
  Happen([=](Model& model) {
    model.now = now;
    model.AbortUnprepared();
    for (auto& [name, group] : model.groups) {
      if (certain.contains(name)) group.used = std::min(group.used, certain.at(name).used);
    }
    for (const auto& [name, start] : starts) model.At(name).start = start;
  });
  opened_at_ = written_ = EventCount();
  if (cut) synced_ = events;
  Keep(Promise::kDurable, EventCount());
  settled_ = After(synced_);
  events_.erase(events_.begin(), events_.begin() + (synced_ - first_event_));
  first_event_ = synced_;
  power_cuts_at_open_ = rig_.disk->power_cuts();
  owners_.clear();
  fenced_.clear();
  NoticeTimeoutsAndExpiry();
}

std::optional<View> History::Look(Log& log) {
  absl::StatusOr<View> view = View::Of(log, issued_, dice_.Percent(80) ? 500 : 1 + dice_.Below(5));
  if (view.ok() && !rig_.disk->dead()) return *std::move(view);
  Require(view.ok() ? troubled() : (troubled() || starved_) && IsExcused(view.status()),
          "reading failed: " + view.status().ToString());
  return std::nullopt;
}

Model History::After(std::int64_t events) const {
  if (events == EventCount()) return model_;
  Model model = settled_;
  for (std::int64_t i = 0; i < events - first_event_; ++i) events_[i](model);
  return model;
}

// The most events, and at least `from`, after which the model allows the view.
std::optional<std::int64_t> History::Explain(const View& view, std::int64_t from, bool recovered) {
  std::string differences;
  for (std::int64_t count = EventCount(); count >= from; --count) {
    Model model = After(count);
    model.now = model_.now;
    if (recovered) model.AbortUnprepared();
    const std::string difference = view.DifferenceFrom(model);
    if (difference.empty()) {
      if (recovered && count < EventCount()) ++tally_["recoveries that lost unsynced work"];
      return count;
    }
    absl::StrAppendFormat(&differences, "\n  after %d events: %s", count, difference);
  }
  Require(false, "no allowed prefix of the history explains the log:" + differences);
  return std::nullopt;
}

bool History::IsExcused(const absl::Status& result) {
  const Error error = ErrorOf(result);
  if (error == Error::kDiskFull) return troubled() || limited_;
  if (error == Error::kUnavailable) return (troubled() || starved_) && IsShortage(result);
  // A file that would not open, and not a log that has given up because of it.
  const std::string_view message = MessageOf(result);
  if (starved_ && (message.starts_with("cannot open") || message.starts_with("cannot create"))) {
    return true;
  }
  return troubled() && (error == Error::kIo || error == Error::kOutcomeUnknown);
}

bool History::Settle(const std::string& call, const absl::Status& result, Error expected,
                     Promise promise, Event event) {
  const Error error = ErrorOf(result);
  const bool in_doubt = rig_.disk->dead() || error == Error::kOutcomeUnknown;
  if (event && expected == Error::kNone && (result.ok() || in_doubt)) Happen(std::move(event));
  trace_.push_back(absl::StrFormat("%4d %s: %s%s", EventCount(), call, result.ToString(),
                                   rig_.disk->dead() ? " (died)"
                                   : troubled()      ? " (struck)"
                                                     : ""));
  if (in_doubt) {
    Require(troubled(), "an unknown outcome without a fault");
    ++tally_["calls in doubt"];
    finished_ = true;
    return false;
  }
  if (error == expected) {
    if (result.ok()) Keep(promise, EventCount());
    return result.ok();
  }
  const bool over_quota =
      error == Error::kDiskFull && rig_.options.max_bytes && call.starts_with("Append");
  Require(over_quota || IsExcused(result), "expected " + testing::PrintToString(expected));
  ++tally_[error == Error::kDiskFull      ? "calls refused for space"
           : error == Error::kUnavailable ? "calls refused for a descriptor"
                                          : "calls refused for a fault"];
  finished_ |= error == Error::kIo && troubled() && dice_.Percent(30);
  return false;
}

// Where a write to allocated space finds no room, Init() and DeleteTopic() may be refused after
// they have aborted transactions. Recovery aborts those anyway, so the model can follow from there.
void History::FinishIfHalfDone(const absl::Status& result) {
  finished_ |= ErrorOf(result) == Error::kDiskFull && MessageOf(result).starts_with("cannot write");
}

void History::SettleAsync(const std::string& call, const Event& event,
                          const std::function<void(std::function<void(absl::Status)>)>& start) {
  const auto early = std::make_shared<std::optional<absl::Status>>();
  const std::int64_t events = EventCount() + 1;
  start([this, early, events](const absl::Status& status) {
    if (!early->has_value()) {
      *early = status;
    } else if (!status.ok() || rig_.disk->dead()) {
      Require(troubled() || rig_.disk->dead(), "a callback was given " + status.ToString());
      finished_ = true;
    } else {
      Keep(Promise::kDurable, events);
    }
  });
  const Promise promise = early->has_value() ? Promise::kDurable : Promise::kNothing;
  *early = early->value_or(absl::OkStatus());
  Settle(call, **early, Error::kNone, promise, event);
}

// Retention may follow any event, since an append that finds no room cleans.
void History::Happen(Event event) {
  events_.emplace_back([change = std::move(event)](Model& model) {
    change(model);
    model.AllowRetention();
  });
  events_.back()(model_);
}

void History::Keep(Promise promise, std::int64_t events) {
  const bool power_loss = rig_.options.durability == Durability::kPowerLoss;
  if (promise == Promise::kNothing || (promise == Promise::kWritten && power_loss)) return;
  written_ = std::max(written_, events);
  if (promise == Promise::kSynced || power_loss) synced_ = std::max(synced_, events);
}

// The log does these of its own accord; the model follows if they were due.
void History::NoticeTimeoutsAndExpiry() {
  const std::vector<TransactionInfo> open = log().transactions().ListOpen();
  for (const auto& [id, transaction] : model_.transactions) {
    if (transaction.state != TransactionState::kOpen) continue;
    if (rig_.clock->Now() < transaction.deadline) continue;
    if (std::ranges::count(open, id, &TransactionInfo::id) > 0) continue;
    Happen([late = id](Model& model) { model.End(late, TransactionState::kAborted); });
    ++tally_["timeouts"];
  }
  for (const auto& [id, producer] : std::map(model_.producers)) {
    if (model_.topics.empty()) break;  // There is no way to ask until there is one.
    if (!producer.name.empty() || !model_.MayHaveExpired(producer.used)) continue;
    const auto next = log().NextSequence(issued_.producers.at(id), AnyPartition());
    if (ErrorOf(next.status()) != Error::kUnknownProducer) continue;
    Happen([idle = id](Model& model) { model.producers.erase(idle); });
    ++tally_["expired producers"];
  }
  for (const auto& [name, group] : std::map(model_.groups)) {
    if (!model_.MayHaveExpired(group.used)) continue;
    if (!log().CommittedOffsets(name).value_or(group.offsets).empty()) continue;
    Happen([idle = name](Model& model) { model.groups.erase(idle); });
    ++tally_["expired groups"];
  }
}

void History::Require(bool condition, const std::string& complaint) {
  if (!condition && failure_.empty()) failure_ = complaint;
}

}  // namespace oncelog::crash
