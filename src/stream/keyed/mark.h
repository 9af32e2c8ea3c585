// How much of its topic a state holds, and the rules for whether that is still true. No I/O.
#ifndef ONCELOG_STREAM_KEYED_MARK_H_
#define ONCELOG_STREAM_KEYED_MARK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "oncelog/backend.h"
#include "oncelog/record.h"

namespace oncelog::stream {

// A record to find again where it was. Where the backend keeps no history, that is the evidence
// that the topic was not replaced and has not gone back.
struct Landmark {
  Offset offset = 0;
  std::uint64_t hash = 0;
  bool operator==(const Landmark&) const = default;
};

// Of a record that has a timestamp.
std::uint64_t LandmarkHash(const Record& record);

struct Mark {
  std::string identity = {};              // Of the topic.
  Offset start = 0;                       // Of the partition.
  Offset next = 0;                        // The state holds the records before it.
  std::optional<Landmark> landmark = {};  // It holds none after this one.
  Timestamp time = {};                    // Whatever it lacks was written later than this.
};

// Whether a state at `mark` becomes the topic's by reading on from there, as far as these show.
// `tombstones_kept_since` is for a backend that does not tell which tombstones it has removed.
bool CanReadOn(const Mark& mark, std::string_view identity, const Watermarks& marks,
               std::optional<Timestamp> tombstones_kept_since);

// What a store on disk keeps beside its entries.
struct Stamp {
  std::string owner = {};  // Whose state it is.
  Mark mark = {};
  Offset history_at = 0;  // Past the commit of every record that it holds.
  std::string history = {};
};

std::string Serialize(const Stamp& stamp);
// None for anything but a stamp of this release.
std::optional<Stamp> ParseStamp(std::string_view bytes);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_MARK_H_
