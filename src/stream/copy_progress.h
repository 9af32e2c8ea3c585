// How far a mirror has copied one topic, and the rules for going on from there.
#ifndef ONCELOG_STREAM_COPY_PROGRESS_H_
#define ONCELOG_STREAM_COPY_PROGRESS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oncelog/backend.h"
#include "oncelog/types.h"

namespace oncelog::stream {

struct CopyProgress {
  struct Partition {
    Offset next = 0;
    // The source's tombstone horizon, when it was last known to have cost the copy nothing.
    Offset horizon = 0;
    // Whether nothing was read yet, so that no removed tombstone can matter.
    bool untouched = true;
    bool operator==(const Partition&) const = default;
  };

  std::string identity = {};  // Of the source topic.
  std::vector<Partition> partitions = {};
  bool operator==(const CopyProgress&) const = default;
};

// The bookmark's value: "v1 'IDENTITY'" in base64, then " NEXT:HORIZON:UNTOUCHED" a partition.
std::string ToBookmark(const CopyProgress& progress);
std::optional<CopyProgress> FromBookmark(std::string_view bookmark);

// What the source has lost of the records that `copied` has yet to reach, in words, if anything.
std::optional<std::string> GapBetween(const CopyProgress::Partition& copied,
                                      const Watermarks& source);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_COPY_PROGRESS_H_
