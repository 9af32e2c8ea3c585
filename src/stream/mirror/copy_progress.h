// How far a mirror has copied one topic, and the rules for going on from there.
#ifndef ONCELOG_STREAM_MIRROR_COPY_PROGRESS_H_
#define ONCELOG_STREAM_MIRROR_COPY_PROGRESS_H_

#include <algorithm>
#include <cstddef>
#include <limits>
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

  Partition Of(int partition) const;  // Untouched, for one that it lacks.
  bool touched() const;               // Whether anything was read.
  bool operator==(const CopyProgress&) const = default;
};

// The bookmark's value: "v1 'IDENTITY'" in base64, then " NEXT:HORIZON:UNTOUCHED" a partition.
std::string ToBookmark(const CopyProgress& progress);
std::optional<CopyProgress> FromBookmark(std::string_view bookmark);

// A history of a source partition that the destination holds.
struct Past {
  Offset offset = 0;
  std::string history = {};  // The source's token at that offset.
  // The source had deleted records before this offset when the mirror came to them. A restored copy
  // may have them again.
  Offset skipped = 0;

  bool operator==(const Past&) const = default;
};

// What ties one partition's progress to the records at both ends.
struct Anchor {
  // As `landed`: records landed before earlier ones had, so the destination has lost those.
  static constexpr Offset kAstray = std::numeric_limits<Offset>::max();
  // As the offset of `source`, which then has no token: the source was seen to end before the
  // progress, and no token would show that once it has grown again.
  static constexpr Offset kFellShort = std::numeric_limits<Offset>::max();

  Past source = {};   // Its offset is the progress, unless release 1.0 has copied since.
  Offset landed = 0;  // Where the copied records end at the destination.
  // The source's other pasts, oldest first. A few are kept, in case one returns. One without a
  // token can never be ruled out.
  static constexpr std::size_t kMostLeftBehind = 4;
  std::vector<Past> left_behind = {};

  bool operator==(const Anchor&) const = default;
};

// They are kept beside the progress, which release 1.0 can thus still read, and in shards, so that
// a wide topic's fit in bookmarks and a commit writes only those that moved.
struct Anchors {
  static constexpr int kInShard = 128;
  static int ShardOf(int partition) { return partition / kInShard; }

  std::string destination = {};         // The destination topic's history before its first offset.
  std::vector<Anchor> partitions = {};  // Also for those that the source no longer has.

  void WidenTo(std::size_t count) { partitions.resize(std::max(partitions.size(), count)); }

  // "v1 'DESTINATION'", then " OFFSET:'HISTORY':SKIPPED:LANDED:'LEFT_BEHIND'" for each partition of
  // the shard. The last is empty, or "v1 ''" and " OFFSET:'HISTORY':SKIPPED" for each past.
  std::string ToBookmark(int shard) const;
  // Fills in, or adds, those of `partitions` that the bookmark has. False if it is malformed.
  [[nodiscard]] bool TakeBookmark(int shard, std::string_view bookmark);
};

// What the source has lost of the records that `copied` has yet to reach, in words, if anything.
std::optional<std::string> GapBetween(const CopyProgress::Partition& copied,
                                      const Watermarks& source);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_COPY_PROGRESS_H_
