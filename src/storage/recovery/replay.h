// Reads the journal from a checkpoint on, finds where it ends, and judges what lies beyond.
#ifndef ONCELOG_STORAGE_RECOVERY_REPLAY_H_
#define ONCELOG_STORAGE_RECOVERY_REPLAY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "format/events.h"
#include "storage/journal/journal.h"
#include "storage/recovery/evidence.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// Fills a catalog, of which other threads may take snapshots meanwhile. One caller at a time, and
// none after kCorrupt or a lack of memory. Only TakeOver() changes any file.
class Replay {
 public:
  // Given each frame in turn, and where it ends, once the catalog has it. False: the frame
  // contradicts those before it.
  struct Sink {
    std::function<bool(const format::BatchHead&, Position end)> on_batch;
    std::function<bool(const format::Event&, Position end)> on_event;
  };

  // Frames before `from` are in the sink's state already.
  Replay(Catalog& catalog, format::Manifest manifest, Position from);

  const format::Manifest& manifest() const { return manifest_; }
  Position end() const { return end_; }
  Position witnessed() const { return witnessed_; }  // As last read; 0 if it could not be.
  std::uint64_t bytes_dropped() const { return bytes_dropped_; }

  // Reads to the end; a read-only opener only as far as a live writer's own readers would.
  // Errors: kCorrupt if anything that was durable is damaged or missing; kIo; kUnsupported.
  absl::Status Run(const Sink& sink);

  // For a read-only opener: reads what the writer has added since. Errors: as for Run().
  absl::Status CatchUp(const Sink& sink);

  // Reads on to `limit` at most. A read-only opener may go as far as an earlier replay has.
  absl::Status ReadUpTo(Position limit, const Sink& sink);

  // For a writer: removes the torn tail and all unlisted files. It hands over at most `most_open`
  // segments as open files, and syncs those before them, for which it may spend the reserve.
  absl::StatusOr<RecoveredTail> TakeOver(std::size_t most_open);

 private:
  absl::Status ReadWitness();
  // The segments in the manifest; then all that has been written since.
  absl::Status ReadListed(const Sink& sink);
  absl::Status ReadNewer(const Sink& sink);
  absl::Status CheckEnd(const Sink& sink);
  absl::Status ReadTail(Position limit, const Sink& sink);
  // False if the sink refuses the frame.
  bool Deliver(const format::Contents& frame, Position end, const Sink& sink) const;
  absl::StatusOr<std::optional<SegmentFile>> OpenUnlisted(Position base) const;
  void StartTail(SegmentFile file);
  absl::StatusOr<Position> ReadLimit();
  absl::StatusOr<bool> HasSuccessor();
  absl::StatusOr<bool> HasSegmentAt(Position base) const;
  absl::Status SearchPastEnd();
  absl::Status RemoveStrays();

  Catalog& catalog_;
  Directory& directory_;
  const format::Manifest manifest_;
  const Position from_;

  Position end_;
  Position written_ = 0;  // Whole frames were seen to reach so far, read or not.
  Position witnessed_ = 0;
  Evidence evidence_;
  std::optional<SegmentFile> tail_;  // The segment that is being read, unless it is sealed.
  std::vector<format::SegmentHeader> unlisted_;  // The segments without a listed length.
  std::uint64_t bytes_dropped_ = 0;
  // Frames that are indexed together and then delivered, and where each ends.
  std::vector<std::pair<format::Contents, Position>> group_;
  format::IndexQueue unindexed_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_RECOVERY_REPLAY_H_
