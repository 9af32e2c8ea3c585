// The rule that keeps a reset policy from skipping the records of an aborted transaction.
#ifndef ONCELOG_BASE_REWIND_MEMORY_H_
#define ONCELOG_BASE_REWIND_MEMORY_H_

#include <algorithm>

#include "oncelog/types.h"

namespace oncelog {

// One for each partition that a consumer holds. Rewind() may go back to an offset that has been
// deleted since, and OffsetReset::kLatest alone would then pass all that was polled.
class RewindMemory {
 public:
  void NoteRewind(Offset from) { rewound_from_ = std::max(rewound_from_, from); }

  void NoteSeek(Offset to) {
    rewound_from_ = 0;
    reset_to_ = std::min(reset_to_, to);
  }

  // Where a `position` that is out of range goes: to `by_policy`, which is not before the
  // partition's `start`, or else to the first record that was polled and is still there.
  Offset Reset(Offset position, Offset start, Offset by_policy) {
    const bool rewound = position < start && rewound_from_ >= start;
    return reset_to_ = rewound ? std::clamp(reset_to_, start, by_policy) : by_policy;
  }

 private:
  Offset rewound_from_ = 0;  // The furthest position that Rewind() has left since the last Seek().
  Offset reset_to_ = 0;      // The last result of Reset().
};

}  // namespace oncelog

#endif  // ONCELOG_BASE_REWIND_MEMORY_H_
