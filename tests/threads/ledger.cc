#include "threads/ledger.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

using Fate = Unit::Fate;

void RequireMayShow(const Unit& unit) {
  Require(unit.fate != Fate::kUncommitted, "unit %d shows, but was never committed", unit.number);
  Require(unit.fate != Fate::kRefused, "unit %d shows, but was refused or aborted", unit.number);
}

void RequireAt(const Entry& entry, Offset offset) {
  Require(entry.offset.value_or(offset) == offset, "record %d was at offset %d, and is now at %d",
          entry.number, entry.offset.value_or(0), offset);
}

bool HoldsInputs(const TopicPartition& partition) {
  return partition.topic != kCopies && partition.topic != kCounts;
}

}  // namespace

std::string Unit::name() const { return absl::StrCat("unit-", number); }

std::vector<Record> Unit::records() const {
  std::vector<Record> all;
  for (const Entry* entry : entries) all.push_back(entry->record());
  return all;
}

Unit& Ledger::NewUnit() {
  return units_.emplace_back(Unit{.number = static_cast<int>(units_.size())});
}

Entry& Ledger::NewEntry(Unit& unit, const TopicPartition& partition, int sender,
                        std::size_t padding) {
  const int number = static_cast<int>(entries_.size());
  entries_.push_back({.number = number,
                      .unit = &unit,
                      .partition = partition,
                      .value = absl::StrCat(number, std::string(padding, '.')),
                      .sender = sender,
                      .made = timeline_.Next()});
  return *unit.entries.emplace_back(&entries_.back());
}

std::vector<std::string> Ledger::BookmarkNames() const {
  std::vector<std::string> names;
  for (const Unit& unit : units_) {
    if (unit.has_bookmark) names.push_back(unit.name());
  }
  return names;
}

void Ledger::Submit(Unit& unit) {
  if (unit.fate != Fate::kUncommitted) return;
  unit.fate = Fate::kInDoubt;
  unit.submitted = timeline_.Next();
}

void Ledger::Stored(Unit& unit, Source source) {
  RequireMayShow(unit);
  const Moment now = timeline_.Now();
  unit.fate = Fate::kStored;
  unit.told = std::min(unit.told, now.tick);
  if (source == Source::kReadOnly || unit.acknowledged.tick != kNotYet) return;
  unit.acknowledged = now;
  for (Entry* entry : unit.entries) {
    entry->placed = std::min(entry->placed, now.tick);
    if (entry->partition.topic != kOrders) entry->stable = now;
  }
}

void Ledger::Refused(Unit& unit) {
  Require(unit.fate != Fate::kStored, "unit %d was refused or aborted, but shows", unit.number);
  unit.fate = Fate::kRefused;
}

void Ledger::Placed(Entry& entry, Offset offset) {
  RequireAt(entry, offset);
  entry.offset = offset;
  entry.placed = std::min(entry.placed, timeline_.Next());
}

const Entry& Ledger::Identify(const TopicPartition& partition, int number, std::size_t size) const {
  const bool known = number >= 0 && number < std::ssize(entries_) &&
                     entries_[number].partition == partition &&
                     entries_[number].value.size() == size;
  Require(known, "%s/%d holds a record %d that nobody sent there", partition.topic,
          partition.partition, number);
  return entries_[number];
}

const Entry& Ledger::Saw(const StoredRecord& record, Source source) {
  const TopicPartition partition = {std::string(record.topic), record.partition};
  const std::size_t size = record.value.value_or("").size();
  Entry& entry = entries_[Identify(partition, NumberIn(record), size).number];
  Require(record.value == entry.value, "record %d has changed", entry.number);
  Placed(entry, record.offset);
  Stored(*entry.unit, source);
  return entry;
}

void Ledger::SawStable(const TopicPartition& partition, Offset offset) {
  for (Entry& entry : entries_) {
    const bool before = entry.offset.value_or(offset) < offset && entry.partition == partition;
    if (before && entry.unit->fate == Fate::kStored && entry.stable.tick == kNotYet) {
      entry.stable = timeline_.Now();
    }
  }
}

void Ledger::Promise(std::string answer, std::function<bool(const Contents&)> holds) {
  promises_.push_back({timeline_.Next(), std::move(answer), std::move(holds)});
}

void Ledger::NotePowerCut() {
  if (power_cut_ == 0) power_cut_ = timeline_.Next();
}

void Ledger::CheckOrder(const TopicPartition& partition, const Contents::Partition& held) const {
  std::map<int, int> last_of_sender;
  const Entry* youngest = nullptr;
  for (const Contents::Item& item : held.records) {
    const Entry& entry = Identify(partition, item.number, item.size);
    int& last = last_of_sender.try_emplace(entry.sender, -1).first->second;
    Require(last != entry.number, "record %d is stored twice", entry.number);
    Require(last < entry.number, "record %d is doubled, or was overtaken by its sender's record %d",
            entry.number, last);
    last = entry.number;
    RequireAt(entry, item.offset);
    if (youngest == nullptr || entry.made > youngest->made) youngest = &entry;
    Require(entry.placed > youngest->made,
            "record %d had its place before record %d was made, but lies behind it", entry.number,
            youngest->number);
  }
}

std::vector<bool> Ledger::FindUnits(const Contents& contents) const {
  std::vector<bool> present(entries_.size());
  for (const auto& [partition, held] : contents.partitions) {
    if (!HoldsInputs(partition)) continue;
    CheckOrder(partition, held);
    for (const Contents::Item& item : held.records) present[item.number] = true;
    const auto asked = deleted_before_.find(partition);
    Require(held.marks.start <= (asked == deleted_before_.end() ? 0 : asked->second),
            "%s starts at %d, but nobody deleted so much", NameOf(partition), held.marks.start);
  }
  std::vector<bool> stored;
  for (const Unit& unit : units_) {
    int parts = 0;
    int found = 0;
    const auto count = [&](bool is_there) {
      ++parts;
      found += is_there ? 1 : 0;
    };
    for (const Entry* entry : unit.entries) {
      const Offset start = contents[entry->partition].marks.start;
      count(present[entry->number] || entry->offset.value_or(start) < start);
    }
    if (unit.has_bookmark) count(contents.bookmarks.contains(unit.name()));
    if (unit.has_offsets) count(contents.groups.contains(unit.name()));
    if (found > 0) RequireMayShow(unit);
    Require(found == 0 || found == parts, "unit %d is torn: %d of its %d parts are stored",
            unit.number, found, parts);
    stored.push_back(found > 0);
  }
  return stored;
}

void Ledger::CheckBackup(const Contents& contents, Tick started) const {
  const std::vector<bool> stored = FindUnits(contents);
  for (const Unit& unit : units_) {
    Require(stored[unit.number] || unit.acknowledged.tick > started,
            "the backup lacks unit %d, which was acknowledged before it began", unit.number);
  }
}

void Ledger::Lost(Unit& unit) {
  Require(unit.fate != Fate::kStored || (MayBeUndone(unit.told) && !unit.outcome_is_synced),
          "unit %d is lost, though a client heard at tick %d that it was stored", unit.number,
          unit.told);
  if (unit.fate != Fate::kRefused) unit.fate = Fate::kUncommitted;
  unit.submitted = unit.told = kNotYet;
  unit.acknowledged = {};
  unit.written = unit.prepared = false;
  for (Entry* entry : unit.entries) {
    entry->placed = kNotYet;
    entry->offset.reset();
    entry->stable = {};
  }
}

int Ledger::Audit(const Contents& contents) {
  const std::vector<bool> stored = FindUnits(contents);
  // A power cut leaves a prefix, so all that was told before a survivor was submitted survives too.
  for (const Unit& unit : units_) {
    if (stored[unit.number] && unit.submitted < power_cut_) SyncedBefore(unit.submitted);
  }
  int undone = 0;
  for (Unit& unit : units_) {
    if (stored[unit.number]) continue;
    undone += unit.fate == Fate::kStored ? 1 : 0;
    Lost(unit);
  }
  undone += static_cast<int>(std::erase_if(promises_, [&](const Promised& promise) {
    if (promise.holds(contents)) return false;
    Require(MayBeUndone(promise.told), "this answer of tick %d is no longer true: %s", promise.told,
            promise.answer);
    return true;
  }));
  // What a power cut has left is on the disk.
  SyncedBefore(std::exchange(power_cut_, 0));

  for (Unit& unit : units_) {
    if (stored[unit.number]) Stored(unit);
  }
  for (const auto& [partition, held] : contents.partitions) {
    if (!HoldsInputs(partition)) continue;
    for (const Contents::Item& item : held.records) Placed(entries_[item.number], item.offset);
    SawStable(partition, held.marks.last_stable);
  }
  return undone;
}

}  // namespace oncelog::threads
