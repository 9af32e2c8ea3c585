#include "harness/sim_disk_file.h"

#include <algorithm>
#include <array>

namespace oncelog::harness {
namespace {

constexpr std::uint64_t kSectorBytes = 512;
constexpr std::uint64_t kChunkBytes = 4096;

// How many bytes from `position` on share its sector, at most `limit`.
std::uint64_t RestOfSector(std::uint64_t position, std::uint64_t limit) {
  return std::min(limit, kSectorBytes - position % kSectorBytes);
}

}  // namespace

void SimFile::Record(std::uint64_t position, std::string_view bytes) {
  if (noticed_) noticed_->Write(position, bytes);
  unsynced_.push_back(
      {position, bytes.size(), std::string(os::IsAllZeros(bytes) ? "" : bytes), cache_.size()});
}

void SimFile::Write(std::uint64_t position, std::string_view bytes) {
  if (bytes.empty()) return;
  cache_.Write(position, bytes);
  Record(position, bytes);
}

void SimFile::Resize(std::uint64_t size) {
  const std::uint64_t old_size = cache_.size();
  if (size == old_size) return;
  if (size < old_size) NoticeStores();
  cache_.Resize(size);
  if (noticed_) noticed_->Resize(size);
  unsynced_.push_back({size, size < old_size ? old_size - size : 0, "", size});
}

std::shared_ptr<char> SimFile::Map(std::size_t size, bool writable) {
  if (writable && !noticed_) noticed_ = cache_.Copy();
  mapped_ = true;
  return cache_.Map(size, writable);
}

void SimFile::NoticeStores() {
  if (!noticed_) return;
  std::array<char, kChunkBytes> now;
  std::array<char, kChunkBytes> before;
  for (std::uint64_t position = 0; position < cache_.size(); position += kChunkBytes) {
    const std::string_view chunk(now.data(), cache_.Read(position, absl::MakeSpan(now)));
    const std::string_view old(before.data(), noticed_->Read(position, absl::MakeSpan(before)));
    if (chunk == old) continue;
    for (std::size_t at = 0; at < chunk.size(); at += kSectorBytes) {
      const std::string_view sector = chunk.substr(at, kSectorBytes);
      if (sector != old.substr(at, kSectorBytes)) Record(position + at, sector);
    }
  }
}

void SimFile::Persist(const Change& change, std::uint64_t begin, std::uint64_t end) {
  if (!change.bytes.empty()) {
    platter_.Write(change.position + begin,
                   std::string_view(change.bytes).substr(begin, end - begin));
    return;
  }
  static constexpr std::array<char, kChunkBytes> kZeros = {};
  for (; begin < end && change.position + begin < platter_.size(); begin += kChunkBytes) {
    platter_.Write(change.position + begin, {kZeros.data(), std::min(kChunkBytes, end - begin)});
  }
}

void SimFile::PersistByChance(const Change& change, Dice& dice, int percent_kept) {
  for (std::uint64_t begin = 0, count = 0; begin < change.length; begin += count) {
    if (change.bytes.empty() && change.position + begin >= platter_.size()) return;
    count = RestOfSector(change.position + begin, change.length - begin);
    if (!dice.Percent(percent_kept)) continue;
    const bool torn = percent_kept < 100 && dice.Percent(10);
    const std::uint64_t cut = torn ? dice.Below(count) : count;
    if (torn && dice.Percent(50)) {
      Persist(change, begin + cut, begin + count);
    } else {
      Persist(change, begin, begin + cut);
    }
  }
}

// Blocks that were given to the file before its bytes reached them.
void SimFile::Scramble(const Change& change, std::uint64_t from, Dice& dice) {
  const std::uint64_t begin = std::max(change.position, from);
  const std::uint64_t end = change.position + change.bytes.size();
  if (begin >= end) return;
  std::string garbage(end - begin, '\0');
  for (char& byte : garbage) byte = static_cast<char>(dice.Next());
  platter_.Write(begin, garbage);
}

std::uint64_t SimFile::BeginSync() {
  NoticeStores();
  return earlier_changes_ + unsynced_.size();
}

void SimFile::EndSync(std::uint64_t covered) {
  auto change = unsynced_.begin();
  for (; earlier_changes_ < covered; ++earlier_changes_, ++change) {
    Persist(*change, 0, change->length);
    synced_size_ = change->size_after;
    platter_.Resize(synced_size_);
  }
  unsynced_.erase(unsynced_.begin(), change);
}

void SimFile::GiveUp(Dice& dice, int percent_kept) {
  NoticeStores();
  for (Change& change : unsynced_) {
    PersistByChance(change, dice, percent_kept);
    // Its size still may arrive: that is the file system's own record, not a dirty page.
    if (change.position < change.size_after) change = {.size_after = change.size_after};
  }
  differs_ = true;
}

void SimFile::DetachMappings() {
  if (!mapped_) return;
  NoticeStores();
  cache_ = noticed_ ? *std::move(noticed_) : cache_.Copy();
  noticed_.reset();
  mapped_ = false;
}

void SimFile::LosePower(Dice& dice, int percent_kept) {
  if (unsynced_.empty() && !differs_) return;
  std::uint64_t size = synced_size_;
  if (percent_kept > 0) {
    if (dice.Percent(25)) {
      for (const Change& change : unsynced_) Scramble(change, synced_size_, dice);
    }
    for (const Change& change : unsynced_) {
      PersistByChance(change, dice, percent_kept);
      if (dice.Percent(percent_kept)) size = change.size_after;
    }
    // A file may stop growing anywhere.
    if (size > synced_size_ && dice.Percent(10)) size -= dice.Below(size - synced_size_);
  }
  platter_.Resize(size);
  synced_size_ = size;
  cache_ = platter_.Copy();
  unsynced_.clear();
  differs_ = false;
}

}  // namespace oncelog::harness
