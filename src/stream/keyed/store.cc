#include "stream/keyed/store.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/status.h"

namespace oncelog::stream {
namespace {

// The database's keys, and their values:
//   "d" DUE KEY   nothing; the index by due time
//   "k" KEY       the value, and then 0, or DUE and 1
//   "s"           the stamp
constexpr std::string_view kDues = "d";
constexpr std::string_view kKeys = "k";
constexpr std::string_view kStampKey = "s";

std::string SavedKey(Order order, const SortKey& place) {
  std::string key(order == Order::kByKey ? kKeys : kDues);
  if (order == Order::kByDue) AppendRank(key, place.first);
  return key.append(place.second);
}

std::string SavedValue(const Entry& entry) {
  std::string value(*entry.value);
  if (entry.due) AppendRank(value, RankOf(*entry.due));
  return value += entry.due ? '\1' : '\0';
}

Entry ParseSaved(std::string_view key, std::string_view saved) {
  const bool has_due = saved.size() > sizeof(Rank) && saved.back() != '\0';
  Entry entry = {key, saved.substr(0, saved.size() - 1 - (has_due ? sizeof(Rank) : 0))};
  if (has_due) entry.due = DueOf(RankOf(saved.substr(entry.value->size())));
  return entry;
}

Entry Outline(std::string_view key, const Entry& entry) {
  return {key, entry.value ? MaybeBytes("") : std::nullopt, entry.due};
}

}  // namespace

// In memory, the first expiry would otherwise have to sort a day's keys.
Store::Store(std::unique_ptr<Database> database) : database_(std::move(database)) {
  if (!on_disk()) table_.KeepSorted(Order::kByDue);
}

absl::StatusOr<const PackedEntry*> Store::Find(const HashedKey& key, Scratch& scratch) const {
  const PackedEntry* const found = table_.Find(key);
  if (found != nullptr || !on_disk()) return found;
  ASSIGN_OR_RETURN(scratch, ReadSaved(key.bytes));
  return &*scratch;
}

absl::StatusOr<const PackedEntry*> Store::FindToChange(const HashedKey& key, Scratch& scratch) {
  absl::StatusOr<const PackedEntry*> found = Find(key, scratch);
  if (scratch && found.ok() && *found == &*scratch) NoteSeen(**scratch);
  return found;
}

absl::StatusOr<PackedEntry> Store::ReadSaved(std::string_view key) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> saved,
                   database_->Get(std::string(kKeys).append(key)));
  return PackedEntry(saved ? ParseSaved(key, *saved) : Entry{key});
}

void Store::NoteSeen(const Entry& saved) {
  constexpr std::size_t kMostKeys = 40'000;
  constexpr std::size_t kLongestKey = 128;
  if (saved.key.size() > kLongestKey) return;
  if (seen_.size() == kMostKeys) seen_.Clear();
  PackedEntry outline(Outline(saved.key, saved));
  if (!HadMemoryFor([&] { seen_.Put(std::move(outline)); })) seen_.Clear();
}

absl::StatusOr<Entry> Store::OutlineOfSaved(std::string_view key) {
  if (const PackedEntry* seen = seen_.Find(key)) return **seen;
  ASSIGN_OR_RETURN(const PackedEntry saved, ReadSaved(key));
  return Outline(key, *saved);
}

absl::StatusOr<bool> Store::Contains(std::string_view key) {
  if (const PackedEntry* found = table_.Find(key)) return (**found).value.has_value();
  if (!on_disk()) return false;
  ASSIGN_OR_RETURN(const Entry saved, OutlineOfSaved(key));
  return saved.value.has_value();
}

absl::StatusOr<Page> Store::Read(const Range& range) {
  Page page;
  if (on_disk()) RETURN_IF_ERROR(ReadSaved(range, page));
  table_.LayOver(range, page);
  return page;
}

absl::Status Store::ReadSaved(const Range& range, Page& page) {
  const bool by_key = range.order == Order::kByKey;
  if (!by_key && !has_saved_dues_) return absl::OkStatus();
  const auto add = [&](std::string_view key, std::string_view value) {
    key.remove_prefix(1);
    const Entry entry =
        by_key ? ParseSaved(key, value) : Entry{key.substr(sizeof(Rank)), "", DueOf(RankOf(key))};
    if (page.entries.size() < range.limit) {
      page.entries.emplace_back(entry);
      if (!by_key) NoteSeen(entry);
    } else {
      page.next = Position::At(SortKeyOf(range.order, entry));
    }
    return !page.next;
  };
  return database_->Range(std::string(by_key ? kKeys : kDues).append(range.prefix),
                          SavedKey(range.order, range.from.sort_key()), add);
}

absl::Status Store::Clear() {
  table_.Clear();
  seen_.Clear();
  has_saved_dues_ = false;
  if (on_disk()) return database_->Clear();
  table_.KeepSorted(Order::kByDue);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Store::LoadStamp() {
  RETURN_IF_ERROR(database_->Range(kDues, kDues, [&](std::string_view, std::string_view) {
    has_saved_dues_ = true;
    return false;
  }));
  ASSIGN_OR_RETURN(const std::optional<std::string> stamp, database_->Get(kStampKey));
  return stamp.value_or("");
}

// In the order of the keys, in which a database finds and takes them fastest.
absl::Status Store::Save(std::string_view stamp) {
  std::vector<std::pair<SortKey, const PackedEntry*>> changes;
  changes.reserve(table_.size());
  for (const PackedEntry& entry : table_.entries()) {
    changes.emplace_back(SortKeyOf(Order::kByKey, *entry), &entry);
  }
  std::ranges::sort(changes);

  std::vector<std::pair<SortKey, MaybeBytes>> dues;
  std::string scratch;
  for (const auto& [place, packed] : changes) {
    const Entry entry = **packed;
    std::optional<Timestamp> old_due;
    if (has_saved_dues_) {
      ASSIGN_OR_RETURN(const Entry old, OutlineOfSaved(entry.key));
      old_due = old.due;
    }
    if (old_due && old_due != entry.due) dues.push_back({{RankOf(*old_due), entry.key}, {}});
    if (entry.due && old_due != entry.due) dues.emplace_back(SortKeyOf(Order::kByDue, entry), "");
    database_->Stage(SavedKey(Order::kByKey, place),
                     entry.value ? MaybeBytes(scratch = SavedValue(entry)) : std::nullopt);
  }
  std::ranges::sort(dues);
  for (const auto& [place, value] : dues) database_->Stage(SavedKey(Order::kByDue, place), value);
  has_saved_dues_ |= !dues.empty();
  seen_.Clear();
  database_->Stage(kStampKey, stamp);
  return database_->Commit();
}

}  // namespace oncelog::stream
