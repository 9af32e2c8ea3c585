#include "format/events.h"

#include "format/fields.h"

namespace oncelog::format {
namespace {

constexpr auto kFirstEventType = static_cast<std::size_t>(FrameType::kEnd);
static_assert(kFirstEventType + std::variant_size_v<Event> - 1 ==
              static_cast<std::size_t>(FrameType::kCompacted));

template <std::size_t Index = 1>
bool ParseOtherEvent(const Frame& frame, Event& event) {
  if constexpr (Index == std::variant_size_v<Event>) {
    return false;
  } else if (static_cast<std::size_t>(frame.type) == kFirstEventType + Index) {
    return Decode(frame.body, event.emplace<Index>());
  } else {
    return ParseOtherEvent<Index + 1>(frame, event);
  }
}

}  // namespace

FrameType TypeOf(const Event& event) {
  return static_cast<FrameType>(kFirstEventType + event.index());
}

void EncodeEvent(const Event& event, std::string& body) {
  body.clear();
  WireWriter out(body);
  std::visit([&](const auto& alternative) { Put(out, alternative); }, event);
}

bool ParseEvent(const Frame& frame, Event& event) {
  if (frame.type == FrameType::kEnd) return ParseEnd(frame, event.emplace<End>());
  return ParseOtherEvent(frame, event);
}

bool ParseEnd(const Frame& frame, End& end) {
  if (frame.type != FrameType::kEnd || !Decode(frame.body, end)) return false;
  for (const Marker& marker : end.markers) {
    if (marker.offset >= kOffsetLimit || marker.since_first < 0 ||
        marker.since_first > marker.since_stable || marker.since_stable > marker.offset) {
      return false;
    }
  }
  return end.outcome <= Outcome::kTopicDeleted;
}

Timestamp MaxTimeOf(const End& end, const Marker& marker) {
  return Timestamp(Duration(AddZigzag(end.time.time_since_epoch().count(), marker.max_time)));
}

}  // namespace oncelog::format
