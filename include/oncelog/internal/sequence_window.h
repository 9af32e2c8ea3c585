// Not public API. What ProducerStateTable keeps for one producer.
#ifndef ONCELOG_INTERNAL_SEQUENCE_WINDOW_H_
#define ONCELOG_INTERNAL_SEQUENCE_WINDOW_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "oncelog/internal/wire.h"
#include "oncelog/types.h"

namespace oncelog::internal {

// One producer's last batches in one stream.
struct SequenceWindow {
  struct Batch {
    std::uint64_t fingerprint = 0;
    Offset first_offset = 0;
    int count = 0;
  };
  static constexpr std::uint32_t kBatches = 5;

  // Age 0 is the newest.
  Batch At(std::size_t age) const {
    const std::size_t at = (newest + kBatches - age) % kBatches;
    return {ring[at].first, ring[at].second, counts[at]};
  }

  void Push(Sequence first_sequence, const Batch& batch) {
    const std::uint32_t at = newest + 1 == kBatches ? 0 : newest + 1;
    // The batches kept must be consecutive.
    size = first_sequence != next ? 1 : size + (size < kBatches ? 1 : 0);
    next = first_sequence + batch.count;
    newest = at;
    counts[at] = batch.count;
    ring[at] = {batch.fingerprint, batch.first_offset};
  }

  std::uint64_t stream = 0;
  Sequence next = 0;
  std::uint32_t newest = 0;
  std::uint32_t size = 0;  // 0: unused.
  std::array<int, kBatches> counts = {};
  std::array<std::pair<std::uint64_t, Offset>, kBatches> ring = {};  // Fingerprint and offset.
};

// A window for each stream. The first lies inline, because many producers never need a second.
class SequenceWindows {
 public:
  std::size_t size() const { return other_count_ + (first_.size != 0 ? 1 : 0); }

  const SequenceWindow* Find(std::uint64_t stream) const {
    return first_.stream == stream && first_.size != 0 ? &first_ : FindInOthers(stream);
  }

  // A batch must be pushed to a new one before the next call.
  SequenceWindow& FindOrAdd(std::uint64_t stream) {
    return first_.stream == stream && first_.size != 0 ? first_ : FindOrAddSlowly(stream);
  }

  // The next window to be added then needs no memory.
  void MakeRoom() {
    constexpr std::size_t kFew = 8;  // So few are searched quickly even in a full table.
    const std::size_t slots = others_.size();
    if (first_.size == 0 || other_count_ < (slots <= kFew ? slots : slots / 4 * 3)) return;
    std::vector<SequenceWindow> windows(std::max<std::size_t>(1, 2 * slots));
    windows.swap(others_);
    for (const SequenceWindow& window : windows) {
      if (window.size != 0) others_[PlaceOf(window.stream)] = window;
    }
  }

  template <typename Visit>
  void ForEach(const Visit& visit) const {
    if (first_.size != 0) visit(first_);
    for (const SequenceWindow& window : others_) {
      if (window.size != 0) visit(window);
    }
  }

  template <typename Predicate>
  void EraseIf(Predicate& gone) {
    if (first_.size != 0 && gone(first_.stream)) first_ = {};
    const std::size_t before = other_count_;
    for (SequenceWindow& window : others_) {
      if (window.size == 0 || !gone(window.stream)) continue;
      window = {};
      --other_count_;
    }
    // Those that a search no longer reaches move into the gaps.
    for (bool may_be_lost = other_count_ != before; std::exchange(may_be_lost, false);) {
      for (SequenceWindow& window : others_) {
        if (window.size == 0 || Find(window.stream) != nullptr) continue;
        std::swap(window, others_[PlaceOf(window.stream)]);
        may_be_lost = true;
      }
    }
  }

  // In the order of their streams, wherever they lie.
  void Write(WireWriter& out) const {
    out.Number(size());
    if (other_count_ == 0 && first_.size != 0) return Write(first_, out);
    std::vector<const SequenceWindow*> windows;
    ForEach([&](const SequenceWindow& window) { windows.push_back(&window); });
    std::sort(windows.begin(), windows.end(),
              [](auto* a, auto* b) { return a->stream < b->stream; });
    for (const SequenceWindow* window : windows) Write(*window, out);
  }

  void Read(WireReader& in) {
    for (auto left = in.Number<std::size_t>(); left > 0 && in.ok(); --left) {
      SequenceWindow& window = FindOrAdd(in.Number());
      const auto next = in.Number<Sequence>();
      const auto kept = in.Number();
      if (kept == 0 || kept > SequenceWindow::kBatches) return in.Fail();
      Sequence first = next;
      for (std::size_t at = 0; at < kept; ++at) {
        window.ring[at] = {in.Word(), in.Number<Offset>()};
        window.counts[at] = in.Number<int>();
        if (window.counts[at] < 1 || window.counts[at] > first) return in.Fail();
        first -= window.counts[at];
      }
      window.next = next;
      window.size = static_cast<std::uint32_t>(kept);
      window.newest = window.size - 1;
    }
  }

 private:
  static void Write(const SequenceWindow& window, WireWriter& out) {
    out.Number(window.stream);
    out.Number(window.next);
    out.Number(window.size);
    for (std::size_t age = window.size; age-- > 0;) {
      out.Word(window.At(age).fingerprint);
      out.Number(window.At(age).first_offset);
      out.Number(window.At(age).count);
    }
  }

  // The stream's slot, or the free one that it would take, or else the end.
  std::size_t PlaceOf(std::uint64_t stream) const {
    const std::size_t slots = others_.size();
    std::size_t at = ((stream * 0x9e3779b97f4a7c15U) >> 32) * slots >> 32;
    for (std::size_t left = slots; left > 0; --left, at = (at + 1) & (slots - 1)) {
      if (others_[at].stream == stream || others_[at].size == 0) return at;
    }
    return slots;
  }

  [[gnu::noinline]] const SequenceWindow* FindInOthers(std::uint64_t stream) const {
    const std::size_t at = PlaceOf(stream);
    return at < others_.size() && others_[at].size != 0 ? &others_[at] : nullptr;
  }

  [[gnu::noinline]] SequenceWindow& FindOrAddSlowly(std::uint64_t stream) {
    const std::size_t at = PlaceOf(stream);
    if (at < others_.size() && others_[at].size != 0) return others_[at];
    if (first_.size == 0) return first_ = {.stream = stream};
    MakeRoom();
    ++other_count_;
    return others_[PlaceOf(stream)] = {.stream = stream};
  }

  SequenceWindow first_;
  std::vector<SequenceWindow> others_;  // A hash table, with linear probing.
  std::size_t other_count_ = 0;
};

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_SEQUENCE_WINDOW_H_
