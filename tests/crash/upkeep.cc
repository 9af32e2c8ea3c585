// What time, the disk and an operator do to a History's log, and the looks at it while it lives.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "crash/history.h"
#include "gtest/gtest.h"

namespace oncelog::crash {

void History::PassTime() {
  const Duration step(dice_.Below(dice_.Percent(70)   ? 2000
                                  : dice_.Percent(70) ? 90'000
                                                      : 60'000'000));
  const int roll = dice_.Below(10);
  if (roll > 1) rig_.clock->Advance(step);
  if (roll <= 1) rig_.clock->StepWallClock(roll == 0 ? -step : step);
  Happen([now = model_.now + (roll == 0 ? Duration() : step)](Model& model) { model.now = now; });
  const char* what = roll > 1 ? "after " : roll == 0 ? "clock back " : "clock forward ";
  Maintain(absl::StrFormat("%s%d ms", what, step.count()));
}

void History::Maintain(const std::string& when) {
  const bool done =
      Settle("Maintain, " + when, log().Maintain().status(), Error::kNone, Promise::kNothing);
  if (finished_) return;
  NoticeTimeoutsAndExpiry();
  for (const auto& [id, transaction] : model_.transactions) {
    if (transaction.state != TransactionState::kOpen) continue;
    if (rig_.clock->Now() <= transaction.deadline) continue;
    Require(!done || troubled(),
            "transaction " + testing::PrintToString(id) + " outlives its timeout");
    finished_ = true;
  }
}

void History::Clean() {
  const bool done = Settle("Clean", log().Clean(), Error::kNone, Promise::kNothing);
  if (finished_) return;
  NoticeTimeoutsAndExpiry();
  if (!done || hampered() || dice_.Percent(50)) return;
  Sync();
  const std::optional<View> view = troubled() ? std::nullopt : Look(log());
  if (view && Explain(*view, EventCount(), /*recovered=*/false)) RequireClean(*view);
}

// The model lets cleaning remove things; this demands that it did.
void History::RequireClean(const View& view) {
  for (const auto& [name, partition] : view.partitions) {
    const std::vector<View::Seen>& seen = partition.records.at(Isolation::kReadUncommitted);
    std::set<std::string> keys;
    for (const Model::Entry& entry : model_.At(name).entries) {
      if (entry.decided_at >= partition.marks.last_stable) continue;
      if (!std::ranges::binary_search(seen, entry.offset, {}, &View::Seen::offset)) {
        ++tally_[entry.offset < partition.marks.start        ? "records deleted"
                 : entry.state == TransactionState::kAborted ? "aborted records removed"
                 : entry.tombstone                           ? "tombstones removed"
                                                             : "records compacted"];
        continue;
      }
      const bool superseded = view.topics.at(name.topic).compact && !keys.insert(entry.key).second;
      Require(entry.state != TransactionState::kAborted && !superseded,
              absl::StrFormat("Clean() left garbage in %s, at or before offset %d",
                              testing::PrintToString(name), entry.offset));
    }
  }
}

void History::Sync() { Settle("Sync", log().Sync(), Error::kNone, Promise::kSynced); }

void History::Checkpoint() {
  Settle("Checkpoint", LogAccess::Checkpoint(log()), Error::kNone, Promise::kNothing);
}

void History::ChangeCapacity() {
  limited_ = !limited_ && dice_.Percent(50);
  const std::uint64_t room = dice_.Percent(50) ? 0 : dice_.Below(200'000U);
  rig_.disk->SetCapacity(limited_ ? std::optional(rig_.disk->UsedBytes() + room) : std::nullopt);
  trace_.push_back(limited_ ? absl::StrFormat("-- room for %d bytes", room) : "-- room enough");
}

// While files fail to open no call may end in doubt, and afterwards none may fail.
void History::ChangeDescriptors() {
  Starve(!starved_);
  if (starved_) return;
  // The log catches up with what it had to leave undone.
  const Duration step = std::chrono::seconds(1);
  rig_.clock->Advance(step);
  Happen([now = model_.now + step](Model& model) { model.now = now; });
  Maintain("after a shortage");
  if (!troubled()) ++tally_["shortages that passed"];
}

void History::Starve(bool starved) {
  if (!std::exchange(starved_, starved) && !starved) return;
  rig_.disk->SetDescriptorLimit(std::nullopt);
  rig_.disk->SetSaboteur(nullptr);
  if (!starved) {
    trace_.emplace_back("-- files open again");
  } else if (dice_.Percent(60)) {
    const std::int64_t limit = dice_.Below(rig_.disk->OpenDescriptors() + 3);
    rig_.disk->SetDescriptorLimit(limit);
    trace_.push_back(absl::StrFormat("-- %d descriptors", limit));
  } else {
    rig_.disk->SetSaboteur([this](DiskOperation operation, const std::string& /*path*/) {
      const bool opens = operation == DiskOperation::kOpen || operation == DiskOperation::kCreate;
      if (!opens || dice_.Percent(60)) return DiskFault::kNone;
      ++opens_failed_;
      return dice_.Percent(50) ? DiskFault::kIoError : DiskFault::kNoDescriptor;
    });
    trace_.emplace_back("-- some files fail to open");
  }
}

void History::CheckLive() {
  if (dice_.Percent(50)) {
    // Whatever a reader is shown must be as durable as an acknowledged append.
    const TopicPartition partition = AnyPartition();
    const Offset end = log().WatermarksOf(partition).value_or(Watermarks()).end;
    Require(end <= model_.At(partition).end, "the end is past all that was written");
    Model model = settled_;
    std::int64_t count = first_event_;
    for (const Event& event : events_) {
      if (count >= synced_ && model.EndOf(partition) >= end) break;
      event(model);
      ++count;
    }
    trace_.push_back(absl::StrFormat("     a reader sees %d events", count));
    Keep(Promise::kDurable, count);
    return;
  }
  if (!Settle("Sync", log().Sync(), Error::kNone, Promise::kSynced)) return;
  if (const std::optional<View> view = Look(log()))
    Explain(*view, EventCount(), /*recovered=*/false);
}

void History::CheckReadOnly() {
  // It goes by the witness file, which recovery does not bring up to date and a full disk may lack.
  if (written_ <= opened_at_) Sync();
  if (hampered()) return;
  rig_.disk->SetSaboteur([this](DiskOperation operation, const std::string& path) {
    Require(operation == DiskOperation::kOpen || operation == DiskOperation::kInspect ||
                operation == DiskOperation::kRead || operation == DiskOperation::kMap,
            "a read-only log changed " + path);
    return DiskFault::kNone;
  });
  if (auto reader = rig_.OpenReadOnly();
      Settle("Open read-only", reader.status(), Error::kNone, Promise::kNothing)) {
    if (const std::optional<View> view = Look(**reader)) {
      Explain(*view, written_, /*recovered=*/false);
      ++tally_["read-only opens"];
    }
  }
  rig_.disk->SetSaboteur(nullptr);
}

// The state that a checkpoint and the frames after it give must be the live one, byte for byte.
void History::CheckReplay() {
  Sync();
  if (hampered()) return;
  const auto reader = rig_.OpenReadOnly();
  if (!Settle("Open read-only", reader.status(), Error::kNone, Promise::kNothing)) return;
  Require(troubled() || LogAccess::StateBytes(**reader) == LogAccess::StateBytes(log()),
          "the replayed state is not the live one");
  ++tally_["replays compared"];
}

// A backup opens as after a crash that lost nothing.
void History::CheckBackup() {
  const std::string directory = "/backup" + std::to_string(trace_.size());
  if (!Settle("Backup", log().Backup(directory), Error::kNone, Promise::kNothing)) return;
  const auto copy = LogAccess::Open({rig_.backups, rig_.clock}, directory, rig_.options);
  if (!copy.ok()) return Require(false, "a backup does not open: " + copy.status().ToString());
  if (const std::optional<View> view = Look(**copy)) {
    Explain(*view, EventCount(), /*recovered=*/true);
    ++tally_["backups compared"];
  }
}

}  // namespace oncelog::crash
