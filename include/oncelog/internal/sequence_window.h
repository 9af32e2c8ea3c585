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
  std::size_t size() const { return others_.size() + (first_.size != 0 ? 1 : 0); }

  const SequenceWindow* Find(std::uint64_t stream) const {
    if (first_.stream == stream && first_.size != 0) [[likely]]
      return &first_;
    const std::size_t at = PlaceOf(stream);
    return at < others_.size() && others_[at].stream == stream ? &others_[at] : nullptr;
  }

  SequenceWindow& FindOrAdd(std::uint64_t stream) {
    return first_.stream == stream && first_.size != 0 ? first_ : FindOrAddSlowly(stream);
  }

  // The next window to be added then needs no memory.
  void MakeRoom() {
    if (first_.size == 0 || others_.size() < others_.capacity()) return;
    others_.reserve(std::max<std::size_t>(1, 2 * others_.size()));
  }

  template <typename Predicate>
  void EraseIf(Predicate& gone) {
    if (first_.size != 0 && gone(first_.stream)) first_ = {};
    std::erase_if(others_, [&](const SequenceWindow& window) { return gone(window.stream); });
  }

  // In the order of their streams, wherever they lie.
  void Write(WireWriter& out) const {
    const std::size_t first_at = first_.size != 0 ? PlaceOf(first_.stream) : others_.size() + 1;
    out.Number(size());
    for (std::size_t at = 0; at <= others_.size(); ++at) {
      if (at == first_at) Write(first_, out);
      if (at < others_.size()) Write(others_[at], out);
    }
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

  std::size_t PlaceOf(std::uint64_t stream) const {
    const auto before = [&](const SequenceWindow& window) { return window.stream < stream; };
    return static_cast<std::size_t>(std::partition_point(others_.begin(), others_.end(), before) -
                                    others_.begin());
  }

  [[gnu::noinline]] SequenceWindow& FindOrAddSlowly(std::uint64_t stream) {
    const auto at = others_.begin() + static_cast<std::ptrdiff_t>(PlaceOf(stream));
    if (at != others_.end() && at->stream == stream) return *at;
    if (first_.size == 0) return first_ = {.stream = stream};
    return *others_.insert(at, {.stream = stream});
  }

  SequenceWindow first_;
  std::vector<SequenceWindow> others_;  // Sorted by stream.
};

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_SEQUENCE_WINDOW_H_
