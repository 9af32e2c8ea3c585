// Finds every whole frame of a segment file, past garbage and past sectors that cannot be read.
#ifndef ONCELOG_INSPECT_TOLERANT_WALKER_H_
#define ONCELOG_INSPECT_TOLERANT_WALKER_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "storage/segments/segment_file.h"

namespace oncelog::inspect {

inline constexpr std::uint64_t kFirstFrameAt = format::SegmentHeader::kBytes;

class TolerantWalker {
 public:
  // Looks at the bytes before `end`.
  TolerantWalker(os::File& file, std::uint64_t salt, std::uint64_t end)
      : file_(file), salt_(salt), end_(std::min<std::uint64_t>(end, UINT32_MAX)) {
    Restart(kFirstFrameAt);
  }

  // Null at the end. Valid until the next call.
  const storage::FrameWalker* Next() {
    while (!walker_->Find()) {
      used_ = used();
      if (walker_->status().ok()) return nullptr;
      // The failed read may have been for bytes far ahead; a new walker's first is short.
      const std::uint64_t from =
          taken_ > started_ ? taken_ : (started_ / kSectorBytes + 1) * kSectorBytes;
      if (from >= end_) return nullptr;
      Restart(from);
    }
    taken_ = walker_->next();
    return &*walker_;
  }

  // The end of the last bytes seen that are not zeros.
  std::uint64_t used() const { return std::max(used_, walker_->used()); }

 private:
  static constexpr std::uint64_t kSectorBytes = 4096;

  void Restart(std::uint64_t from) {
    started_ = from;
    walker_.emplace(file_, salt_, from, end_);
  }

  os::File& file_;
  const std::uint64_t salt_;
  const std::uint64_t end_;
  std::optional<storage::FrameWalker> walker_;
  std::uint64_t started_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t used_ = 0;
};

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_TOLERANT_WALKER_H_
