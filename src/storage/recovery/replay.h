// Reads the journal from a checkpoint on, finds where it ends, and judges what lies beyond.
#ifndef ONCELOG_STORAGE_RECOVERY_REPLAY_H_
#define ONCELOG_STORAGE_RECOVERY_REPLAY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "format/batch.h"
#include "format/events.h"
#include "storage/journal/journal.h"
#include "storage/segments/catalog.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {

// It fills a catalog, and needs that catalog's lock. Only TakeOver() changes any file.
class Replay {
 public:
  // Given each frame in turn. False: it cannot follow those before it.
  struct Sink {
    std::function<bool(const format::BatchHead&)> on_batch;
    std::function<bool(const format::Event&)> on_event;
  };

  // Frames before `from` are in the sink's state already.
  Replay(Catalog& catalog, format::Manifest manifest, Position from, Sink sink);

  const format::Manifest& manifest() const { return manifest_; }
  Position end() const { return end_; }
  std::uint64_t bytes_dropped() const { return bytes_dropped_; }

  // Reads to the end; a read-only opener only as far as a live writer's own readers would.
  // Errors: kCorrupt if anything that was durable is damaged or missing; kIo; kUnsupported.
  absl::Status Run();

  // For a read-only opener: reads what the writer has added since. Errors: as for Run().
  absl::Status CatchUp();

  // For a read-only opener: reads on as far as an earlier replay has shown the journal to go.
  absl::Status Reach(Position position) { return ReadUpTo(position); }

  // For a writer: removes the torn tail and all unlisted files. It hands over at most `most_open`
  // segments as open files, and syncs those before them, for which it may spend the reserve.
  absl::StatusOr<RecoveredTail> TakeOver(std::size_t most_open);

 private:
  absl::Status ReadListed();
  absl::Status ReadOn();
  absl::Status CheckEnd();
  absl::Status ReadUpTo(Position limit);
  absl::Status ReadTail(Position limit);
  absl::Status Take(const SegmentInfo& segment, const FrameWalker& at, format::IndexBuilder* index);
  absl::StatusOr<std::optional<SegmentFile>> OpenUnlisted(Position base) const;
  void StartTail(SegmentFile file);
  absl::StatusOr<Position> ReadLimit();
  absl::Status LookBeyond();
  absl::Status Search(const SegmentFile& segment, std::uint64_t begin);
  absl::Status RemoveStrays();

  Catalog& catalog_;
  Directory& directory_;
  const format::Manifest manifest_;
  const Position from_;
  const Sink sink_;

  Position end_;
  Position proven_ = 0;  // The journal is known to have been durable up to here.
  std::optional<SegmentFile> tail_;
  std::vector<format::SegmentHeader> unlisted_;  // Of the catalog's last segments.
  std::uint64_t bytes_dropped_ = 0;
  format::Event event_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_RECOVERY_REPLAY_H_
