// What happened in a run, line by line.
#ifndef ONCELOG_HARNESS_FINDINGS_TIMELINE_H_
#define ONCELOG_HARNESS_FINDINGS_TIMELINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/interceptor.h"
#include "oncelog/export.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

struct Event {
  enum class Kind : std::uint8_t {
    kAct,    // Of the app or the disk.
    kScene,  // An instance starts or wakes up, or the world acts.
    kEnd,    // Of an instance.
  };
  struct Stored {
    TopicPartition partition = {};
    Offset first = 0;
    Offset end = 0;
  };

  Kind kind = Kind::kAct;
  std::string text = {};
  std::string fault = {};  // The name and story of one that strikes here.
  int number = 0;          // Of a call.
  std::optional<Stored> stored = {};
  int instance = 0;  // From 1; 0 for the world and the disk.
  int task = 0;
};
using Timeline = std::vector<Event>;

// The words for an event. A request's come in parts, as it is made and as it is answered.
std::string Describe(std::optional<Fault> fault);
ONCELOG_API std::string Describe(const Offsets& offsets);
std::string Describe(const engine::Request& request);
ONCELOG_API std::string Describe(const Records& polled);
std::string Describe(const Event::Stored& stored);
std::string Describe(const char* call, const engine::Detail& detail);
std::string DescribeEnd(const absl::Status& status);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_TIMELINE_H_
