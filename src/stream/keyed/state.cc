#include "stream/keyed/state.h"

#include <vector>

#include "base/status.h"

namespace oncelog::stream {
namespace {

constexpr char kClockByte = static_cast<char>(Kind::kClock);
constexpr std::string_view kClockKey(&kClockByte, 1);

}  // namespace

absl::Status State::NoteFailure(absl::Status status) const {
  if (status.ok()) return status;
  const os::Lock lock(mutex_);
  ready_ = false;
  failure_.Update(status);
  return status;
}

absl::Status State::failure() const {
  if (ready_) return absl::OkStatus();
  const os::Lock lock(mutex_);
  return failure_;
}

const PackedEntry* State::FindCommitted(const HashedKey& key) {
  const absl::StatusOr<const PackedEntry*> found = store_.FindToChange(key, scratch_);
  if (found.ok()) return *found;
  NoteFailure(found.status()).IgnoreError();
  return nullptr;
}

Page State::Read(const Range& range) {
  absl::StatusOr<Page> page = store_.Read(range);
  if (!NoteFailure(page.status()).ok()) return {};
  changes_.LayOver(range, *page);
  return *std::move(page);
}

void State::Put(PackedEntry packed) {
  if (const Entry entry = *packed; entry.due) {
    const SortKey place = SortKeyOf(Order::kByDue, entry);
    if (place < floor_.sort_key()) floor_ = Position::At(place);
  }
  changes_.Put(std::move(packed));
}

void State::WalkDue(Timestamp now, absl::FunctionRef<bool(const Entry&)> visit) {
  if (soonest() > now) return;
  for (Range range = {Order::kByDue, floor_};;) {
    Page page = Read(range);
    for (const PackedEntry& packed : page.entries) {
      const Entry entry = *packed;
      if (*entry.due <= now && visit(entry)) continue;
      floor_ = Position::At(SortKeyOf(Order::kByDue, entry));
      return;
    }
    floor_ = page.next.value_or(Position{RankOf(Timestamp::max())});
    if (!page.next || soonest() > now) return;
    Continue(range, *std::move(page.next));
  }
}

bool State::AnyDue(Timestamp now) {
  bool any = false;
  WalkDue(now, [&](const Entry& /*entry*/) { return !(any = true); });
  return any;
}

std::optional<PackedEntry> State::ExpireUpToTimer(Timestamp now, std::size_t& budget) {
  std::optional<PackedEntry> timer;
  WalkDue(now, [&](const Entry& entry) {
    if (entry.kind() == Kind::kTimer) timer.emplace(entry);
    if (timer || budget == 0) return false;
    --budget;
    changes_.Put(PackedEntry({entry.key}));
    return true;
  });
  return timer;
}

absl::Status State::ForEachChange(absl::FunctionRef<absl::Status(const Entry&)> sink) {
  if (clock_ != committed_clock_) {
    changes_.Put(PackedEntry({kClockKey, std::to_string(clock_.time_since_epoch().count())}));
  }
  std::vector<std::string_view> never_stored;  // They need no tombstone, here or in the topic.
  for (const PackedEntry& packed : changes_.entries()) {
    const Entry entry = *packed;
    const absl::StatusOr<bool> matters = entry.value ? true : store_.Contains(entry.key);
    if (!NoteFailure(matters.status()).ok()) break;
    if (*matters) RETURN_IF_ERROR(sink(entry));
    if (!*matters) never_stored.push_back(entry.key);
  }
  for (const std::string_view key : never_stored) changes_.Remove(key);
  return absl::OkStatus();
}

// The entries are committed already, so a lack of memory is the state's failure and not theirs.
void State::Apply(absl::Span<PackedEntry> entries) {
  if (HadMemoryFor([&] { store_.Apply(entries); })) return;
  ready_ = false;
  failure_.Update(OutOfMemory());
}

void State::Commit() {
  const os::Lock lock(mutex_);
  changes_.Drain([&](absl::Span<PackedEntry> entries) {
    mutex_.AssertHeld();
    Apply(entries);
  });
  committed_clock_ = clock_;
  committed_floor_ = floor_.rank;
}

void State::RollBack() {
  changes_.Clear();
  clock_ = committed_clock_;
  floor_ = {committed_floor_};
}

void State::Restore(absl::Span<PackedEntry> entries) {
  const os::Lock lock(mutex_);
  Apply(entries);
}

absl::Status State::MarkReady() {
  const MaybeBytes stored = EntryAt(FindCommitted(kClockKey)).value;
  const std::optional<Timestamp> clock = stored ? ParseTime(*stored) : Timestamp::min();
  if (!clock) {
    return Fail(Error::kInvalidState,
                "the state topic has %s for the record time, which is no number; erase that key",
                Quoted(*stored));
  }
  const os::Lock lock(mutex_);
  committed_clock_ = *clock;
  committed_floor_ = 0;
  RollBack();
  ready_ = failure_.ok();
  return failure_;
}

absl::Status State::Clear() {
  {
    const os::Lock lock(mutex_);
    ready_ = false;  // From here on, no other thread looks at the store.
    failure_ = absl::OkStatus();
  }
  return NoteFailure(OrOutOfMemory([&] { return store_.Clear(); }));
}

absl::Status State::Save(std::string_view stamp) {
  RETURN_IF_ERROR(failure());
  RETURN_IF_ERROR(NoteFailure(OrOutOfMemory([&] { return store_.Save(stamp); })));
  const os::Lock lock(mutex_);
  store_.DropSaved();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> State::GetCommitted(std::string_view name,
                                                               std::optional<Timestamp> now) const {
  const std::string key = static_cast<char>(Kind::kValue) + std::string(name);
  Store::Scratch scratch;
  const os::Lock lock(mutex_);
  if (ready_) {
    const absl::StatusOr<const PackedEntry*> found = store_.Find({key}, scratch);
    if (found.ok()) {
      const Entry entry = EntryAt(*found);
      if (!entry.IsLiveAt(now.value_or(committed_clock_))) return std::nullopt;
      return std::string(*entry.value);
    }
    ready_ = false;
    failure_.Update(found.status());
  }
  return Fail(Error::kUnavailable, "the state is being restored; try again in a moment");
}

}  // namespace oncelog::stream
