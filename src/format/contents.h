// What a frame of any type holds.
#ifndef ONCELOG_FORMAT_CONTENTS_H_
#define ONCELOG_FORMAT_CONTENTS_H_

#include <optional>

#include "format/batch.h"
#include "format/events.h"

namespace oncelog::format {

struct Contents {
  std::optional<BatchHead> batch = {};
  Event event = {};  // Unless it is a batch.

  // False if the frame is malformed.
  [[nodiscard]] bool Parse(const Frame& frame) {
    if (frame.type == FrameType::kBatch) return batch.emplace().Parse(frame);
    batch.reset();
    return ParseEvent(frame, event);
  }
};

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_CONTENTS_H_
