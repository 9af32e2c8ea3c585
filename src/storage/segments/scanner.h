// Goes through one partition's batches and markers in the order of their offsets.
#ifndef ONCELOG_STORAGE_SEGMENTS_SCANNER_H_
#define ONCELOG_STORAGE_SEGMENTS_SCANNER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "format/batch.h"
#include "format/events.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// Where in the journal a frame starts. A reader keeps one to go on without a search. The salt tells
// if cleaning has replaced the segment since, and then the location is ignored.
struct Location {
  Position base = 0;
  std::uint64_t position = 0;  // 0: nowhere.
  std::uint64_t salt = 0;
  auto operator<=>(const Location&) const = default;
};

// A batch's records after decompression. Errors: kCorrupt; kUnsupported.
absl::StatusOr<PinnedBytes> Unpack(const format::BatchHead& batch, std::string_view body,
                                   const Directory& directory, const SegmentInfo& segment,
                                   std::uint64_t position);

// Every frame that it passes is checked against its checksum. The view must outlive it.
class Scanner {
 public:
  // Starts with the first entry that ends after `from`. None of them may lie before `hint`.
  Scanner(const View& view, StreamId stream, Offset from, Location hint = {});

  // An offset no later than the first record whose timestamp is `time` or later, and near it.
  // None if the partition has had no such record.
  static absl::StatusOr<std::optional<Offset>> NearTime(const View& view, StreamId stream,
                                                        Timestamp time);

  // False at the end of the view, or on an error: check status().
  bool Next();
  const absl::Status& status() const { return status_; }

  // The entry that Next() found is a batch, or else a transaction's marker.
  bool at_batch() const { return frame_.type == format::FrameType::kBatch; }
  const format::BatchHead& batch() const { return batch_; }
  const format::End& end() const { return end_; }
  const format::Marker& marker() const { return *marker_; }
  Offset first_offset() const { return at_batch() ? batch_.first : marker_->offset; }
  Offset end_offset() const { return at_batch() ? batch_.end : marker_->offset + 1; }
  // The entry's share of its frame.
  std::size_t bytes() const { return frame_.size / (at_batch() ? 1 : end_.markers.size()); }
  std::size_t ordinal() const { return ordinal_; }
  Location location() const { return {info_.base, position_ - frame_.size, info_.salt}; }
  Location location_after() const { return {info_.base, position_, info_.salt}; }

  // Fills a new `slice` with the batch's records, valid until the next Next() or as long as `pin`
  // is kept. False on an error: check status().
  bool Open(internal::Slice& slice, const Pin*& pin) {
    if (batch_.codec != Compression::kNone) return OpenCompressed(slice, pin);
    batch_.Open(frame_.body, slice);
    pin = &run_.pin;
    return true;
  }

  // Whether the batch is an aborted transaction's. It must lie below the last stable offset.
  // Also true on an error, so that nothing is wrongly delivered: check status().
  bool IsAborted();

 private:
  bool FindRuns();
  bool FetchRun();
  bool FindMarker();
  bool OpenCompressed(internal::Slice& slice, const Pin*& pin);
  bool Failed(absl::Status status);

  const View& view_;
  const StreamId stream_;
  const Offset from_;
  Location hint_;
  absl::Status status_;

  std::size_t ordinal_ = 0;
  SegmentInfo info_;
  std::array<format::Run, 8> runs_;  // Copied a few at a time, since a growing index is locked.
  std::size_t run_count_ = 0;
  std::size_t next_run_ = 0;
  bool last_runs_of_segment_ = false;

  PinnedBytes run_;  // What is left of it.
  std::uint64_t position_ = 0;
  format::Frame frame_;
  format::BatchHead batch_;
  format::End end_;
  const format::Marker* marker_ = nullptr;
  Pin unpacked_;
  std::pair<TransactionId, bool> last_verdict_ = {};  // IsAborted(), for the last one asked.
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SCANNER_H_
