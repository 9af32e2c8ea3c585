// Goes through one partition's batches and markers in the order of their offsets.
#ifndef ONCELOG_STORAGE_SEGMENTS_SCANNER_H_
#define ONCELOG_STORAGE_SEGMENTS_SCANNER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "format/batch.h"
#include "format/events.h"
#include "os/cpu.h"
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

// The segment that `location` is in. None if it is nowhere, or out of date.
std::optional<std::size_t> OrdinalOf(const View& view, Location location);

struct PinnedBytes {
  std::string_view bytes = {};
  Pin pin = {};
};

// A batch's records after decompression. Errors: kCorrupt; kUnsupported.
absl::StatusOr<PinnedBytes> Unpack(const format::BatchHead& batch, std::string_view body,
                                   const Directory& directory, const SegmentInfo& segment,
                                   std::uint64_t position);

// The large ends of transactions that were parsed last. One frame holds the markers of all its
// partitions, and with this their scanners need not each check and parse it.
struct ParsedEnds {
  std::map<Location, std::shared_ptr<const format::End>> at = {};
  std::size_t markers = 0;
};

// What the user of a scanner can tell it beforehand, to spare it work.
struct ScanPlan {
  Offset limit = format::kOffsetLimit;  // Entries from here on may be left out.
  Offset likely = 1;                    // How many offsets to load at a time.
  bool needs_markers = true;            // Otherwise those may be left out.
  ParsedEnds* ends = nullptr;           // For the same view.
};

// Every frame that it passes is checked against its checksum. The view must outlive it.
class Scanner {
 public:
  // Starts with the first entry that ends after `from`. None of them may lie before `hint`.
  Scanner(const View& view, StreamId stream, Offset from, Location hint = {}, ScanPlan plan = {});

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
  const format::End& end() const { return shared_end_ ? *shared_end_ : end_; }
  const format::Marker& marker() const { return *marker_; }
  Offset first_offset() const { return at_batch() ? batch_.first : marker_->offset; }
  Offset end_offset() const { return at_batch() ? batch_.end : marker_->offset + 1; }
  // The entry's share of its frame.
  std::size_t bytes() const { return frame_.size / (at_batch() ? 1 : end().markers.size()); }
  std::size_t ordinal() const { return ordinal_; }
  Location location() const { return {info_.base, position_ - frame_.size, info_.salt}; }
  Location location_after() const { return {info_.base, position_, info_.salt}; }

  // Once for a batch: decompresses its records, if need be. They are valid until the next Next(),
  // or as long as pin() is kept. False on an error: check status().
  bool Open() { return batch_.codec == Compression::kNone || OpenCompressed(); }
  internal::Slice slice() const { return batch_.Open(frame_.body); }
  const Pin& pin() const { return batch_.codec == Compression::kNone ? pin_ : unpacked_; }

  // Whether the batch is an aborted transaction's. It must lie below the last stable offset.
  // Also true on an error, so that nothing is wrongly delivered: check status().
  bool IsAborted() { return batch_.transaction && IsAborted(*batch_.transaction); }

  // The short way through small batches, which Next() would make several times as dear. It goes on
  // through the plain batches that are loaded, for as long as `wants(batch)`, and calls
  // `take(batch)` on each once it is checked. The records last as long as loaded_pin().
  // Anything else, damage too, is left for Next(). Then only location_after() is meaningful.
  template <typename Wants, typename Take>
  void TakePlainBatches(bool hide_aborted, const Wants& wants, const Take& take);
  const Pin& loaded_pin() const { return pin_; }

 private:
  // How many pieces ahead of the scanner the processor is told to fetch.
  static constexpr std::size_t kPiecesAhead = 8;

  void EnterPiece();
  void Prefetch(std::size_t piece) const;
  bool LoadPieces();
  bool FindPieces(const format::Index& index);
  bool TakeFrame();
  bool FindMarker();
  bool OpenCompressed();
  bool IsAborted(TransactionId transaction);
  bool Failed(absl::Status status);

  const View& view_;
  const StreamId stream_;
  const Offset from_;
  Location hint_;
  ScanPlan plan_;
  absl::Status status_;

  // The pieces of a few runs, copied out of the index since a growing one is locked.
  std::size_t ordinal_ = 0;
  SegmentInfo info_;
  std::vector<ByteRange> pieces_;
  Spacing spacing_ = Spacing::kScattered;
  Offset found_to_;  // Where those runs end.
  bool segment_is_done_ = false;
  std::vector<const char*> starts_;  // Of the pieces, in memory.
  Pin pin_;
  std::size_t next_piece_ = 0;

  std::string_view rest_;  // Of the piece.
  std::uint64_t position_ = 0;
  format::Frame frame_;
  format::BatchHead batch_;
  format::End end_;
  std::shared_ptr<const format::End> shared_end_;
  const format::Marker* marker_ = nullptr;
  Pin unpacked_;
  std::pair<TransactionId, bool> last_verdict_ = {};  // IsAborted(), for the last one asked.
};

template <typename Wants, typename Take>
[[gnu::always_inline]] inline void Scanner::TakePlainBatches(bool hide_aborted, const Wants& wants,
                                                             const Take& take) {
  constexpr std::size_t kBytesAhead = 2048;
  for (format::PlainBatch batch; !rest_.empty() || next_piece_ < starts_.size();) {
    if (rest_.empty()) EnterPiece();
    if (rest_.size() > kBytesAhead) os::PrefetchLines<3>(rest_.data(), kBytesAhead);
    if (!batch.Parse(rest_) || batch.stream != stream_ || !wants(batch) ||
        (batch.has_transaction && hide_aborted && IsAborted(batch.transaction)) ||
        !format::IsWhole(rest_.data(), batch.records, format::Hash(batch.records),
                         {info_.salt, position_})) [[unlikely]] {
      return;
    }
    rest_.remove_prefix(batch.size);
    position_ += batch.size;
    take(batch);
  }
}

inline void Scanner::EnterPiece() {
  Prefetch(next_piece_ + kPiecesAhead);
  position_ = pieces_[next_piece_].begin;
  rest_ = {starts_[next_piece_], pieces_[next_piece_].size()};
  ++next_piece_;
}

// The processor cannot guess where a piece starts. Within a long one it finds the way by itself.
inline void Scanner::Prefetch(std::size_t piece) const {
  if (piece >= starts_.size()) return;
  const std::size_t size = std::min(pieces_[piece].size(), 8 * os::kCacheLine);
  for (std::size_t at = 0; at < size; at += os::kCacheLine) os::Prefetch(starts_[piece], at);
  os::Prefetch(starts_[piece], size - 1);
}

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SCANNER_H_
