#include "inspect/walk.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/status.h"
#include "format/codec.h"
#include "format/records.h"

namespace oncelog::inspect {
namespace {

class JournalWalk {
 public:
  JournalWalk(const Survey& survey, Visitor& visitor, const InspectOptions& options, Position limit)
      : survey_(survey), visitor_(visitor), options_(options), limit_(limit) {}

  absl::StatusOr<Walked> Run() {
    const std::vector<SegmentInfo>& segments = survey_.segments;
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const SegmentInfo& segment = segments[i];
      const Position next = i + 1 < segments.size() ? segments[i + 1].base : UINT64_MAX;
      if (segment.generation == 0) {
        NoteMissingBefore(segment.base);
        if (segment.base >= limit_ || segment.base > std::max(end_, survey_.uncleaned)) break;
      }
      RETURN_IF_ERROR(ReadSegment(segment, next));
    }
    NoteMissingBefore(UINT64_MAX);
    if (survey_.written > end_) {
      found_.torn_bytes = static_cast<std::int64_t>(survey_.written - end_);
    }
    return Walked{std::move(found_), end_};
  }

 private:
  // The journal must be unbroken from `uncleaned` to the durable point.
  void NoteMissingBefore(Position position) {
    const Position from = std::max(end_, survey_.uncleaned);
    const Position to = std::min(position, survey_.evidence.durable());
    if (from >= to) return;
    index_ = nullptr;
    if (unsealed_ != nullptr && from == end_) {
      NoteHole(*unsealed_, from - unsealed_->base, to - unsealed_->base,
               "the file ends too soon, or the next one is missing");
    } else {
      NoteHole({from}, 0, to - from, "the file is missing");
    }
    end_ = to;
  }

  absl::Status ReadSegment(const SegmentInfo& segment, Position next) {
    unsealed_ = nullptr;
    const auto file = survey_.directory.Open(storage::SegmentName(segment), os::OpenMode::kRead);
    if (os::IsMissing(file.status()) && survey_.WasCleanedAway(segment)) {
      end_ = std::max(end_, std::min(next, survey_.evidence.durable()));
      return visitor_.OnCleanedAway();
    }
    RETURN_IF_ERROR(LoadIndex(segment));
    // A segment without a listed length ends where the next begins, at the latest.
    const std::uint64_t most = segment.sealed() ? segment.length : next - segment.base;
    std::uint64_t durable = std::min(most, survey_.evidence.DurableBytesOf(segment));
    if (os::IsMissing(file.status())) {
      NoteHole(segment, 0, durable, "the file is missing");
      Reach(segment, durable);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(file.status());
    ASSIGN_OR_RETURN(const std::uint64_t size, (*file)->Size());
    if (!segment.sealed()) {
      durable = std::min(durable, size);  // NoteMissingBefore() reports the rest.
      unsealed_ = &segment;
    }

    const absl::Status header =
        storage::SegmentFile::OpenListed(survey_.directory, segment).status();
    if (storage::IsNoDamage(header)) return header;
    if (!header.ok() && durable == 0) return absl::OkStatus();  // A crash tore it as it was made.
    if (!header.ok() && !survey_.WasCleanedAway(segment)) {
      NoteDamage(storage::SegmentName(segment), 0, kFirstFrameAt,
                 "the header is damaged, or another segment's");
    }
    storage::FrameWalker walker(**file, segment.salt, kFirstFrameAt, std::min(size, most));
    return ReadFrames(segment, walker, durable, size);
  }

  absl::Status ReadFrames(const SegmentInfo& segment, storage::FrameWalker& at,
                          std::uint64_t durable, std::uint64_t size) {
    constexpr std::string_view kUnreadable = "these bytes fail their checksum, or cannot be read";
    std::uint64_t expected = kFirstFrameAt;
    while (at.Find(storage::BadSectors::kSkip)) {
      if (segment.generation == 0 && segment.base + at.position() >= limit_) break;
      if (at.position() > expected) {
        if (expected >= durable) break;  // As in recovery, nothing after a torn write counts.
        NoteHole(segment, expected, at.position(), kUnreadable);
      }
      RETURN_IF_ERROR(
          Take({segment, at.position(), at.frame(), survey_.Covers(segment, at.position())}));
      expected = at.next();
    }
    if (expected < durable) {
      NoteHole(segment, expected, durable, size < durable ? "the file ends too soon" : kUnreadable);
    }
    Reach(segment, std::max(expected, durable));
    return absl::OkStatus();
  }

  absl::Status Take(const LocatedFrame& at) {
    bool sound = contents_.Parse(at.frame);
    const std::optional<format::BatchHead>& batch = contents_.batch;
    if (sound && batch) {
      ASSIGN_OR_RETURN(sound, HoldsItsRecords(*batch, at.frame.body));
    }
    if (!sound) {
      NoteHole(at.segment, at.position, at.position + at.frame.size, "a frame is malformed");
      return absl::OkStatus();
    }
    found_.bytes += at.frame.size;
    if (batch) found_.records += batch->count;
    if (options_.on_progress) options_.on_progress(found_.bytes, survey_.bytes);
    return batch ? visitor_.OnBatch(*batch, at) : visitor_.OnEvent(contents_.event, at);
  }

  absl::StatusOr<bool> HoldsItsRecords(const format::BatchHead& batch, std::string_view records) {
    if (batch.codec != Compression::kNone) {
      const absl::Status unpacked = format::Decompress(batch, records, unpacked_);
      if (ErrorOf(unpacked) == Error::kCorrupt) return false;
      RETURN_IF_ERROR(unpacked);
      records = unpacked_;
    }
    internal::Slice slice = batch.Open(records);
    int count = 0;
    for (format::DecodedRecord record; format::TakeRecord(slice, record);) ++count;
    return count == batch.count && slice.next == slice.end && slice.offset <= batch.end;
  }

  // An index that is missing or empty was not written yet, which is no damage.
  absl::Status LoadIndex(const SegmentInfo& segment) {
    index_ = nullptr;
    if (!segment.sealed()) return absl::OkStatus();
    const std::string name = storage::IndexName(segment);
    absl::Status failure;
    for (int attempt = 0; attempt < 3; ++attempt) {  // A live writer may be half-way through it.
      os::SleepUntil(os::Now() + std::chrono::milliseconds(20) * attempt);
      absl::StatusOr<std::string> bytes = survey_.directory.Read(name);
      if (os::IsMissing(bytes.status()) || (bytes.ok() && bytes->empty())) return absl::OkStatus();
      failure = bytes.ok() ? MakeError(Error::kCorrupt, "") : bytes.status();
      if (!bytes.ok()) break;
      const auto file = std::make_shared<std::string>(*std::move(bytes));
      index_ = format::ParseIndex(*file, segment, file);
      if (index_ != nullptr) return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(found_.damage.emplace_back(),
                     AsDamage(survey_.directory, name, failure, "delete it, and it is rebuilt"));
    return absl::OkStatus();
  }

  void Reach(const SegmentInfo& segment, std::uint64_t position) {
    if (segment.generation == 0) end_ = segment.base + position;
  }

  void NoteDamage(std::string file, std::uint64_t begin, std::uint64_t end, std::string_view what) {
    found_.damage.push_back({std::move(file), static_cast<std::int64_t>(begin),
                             static_cast<std::int64_t>(end - begin), std::string(what)});
  }

  void NoteHole(const SegmentInfo& segment, std::uint64_t begin, std::uint64_t end,
                std::string_view what) {
    NoteDamage(storage::SegmentName(segment), begin, end, what);
    const bool covered = end > 0 && survey_.Covers(segment, end - 1);
    visitor_.OnHole({segment, begin, end, covered, survey_.Covers(segment, begin),
                     survey_.manifest && segment.sealed(), index_});
  }

  const Survey& survey_;
  Visitor& visitor_;
  const InspectOptions& options_;
  const Position limit_;

  Inspection found_;
  Position end_ = 0;
  const SegmentInfo* unsealed_ = nullptr;  // The segment read last, if its length is not listed.
  std::shared_ptr<const format::Index> index_;
  format::Contents contents_;
  std::string unpacked_;
};

}  // namespace

std::optional<Offset> Hole::Reach(StreamId stream) const {
  if (index == nullptr) return 0;
  const auto runs = index->RunsOf(stream);
  const auto* after =
      std::ranges::partition_point(runs, [&](auto& run) { return run.begin < end; });
  if (after == runs.begin() || after[-1].end <= begin) return std::nullopt;
  const auto is_hit = [&](const format::Piece& piece) {
    return piece.begin < end && piece.range().end > begin;
  };
  const absl::Span<const format::Piece> pieces = *index->PiecesOf(stream, {after - 1, 1});
  if (!pieces.empty() && std::ranges::none_of(pieces, is_hit)) return std::nullopt;
  return after[-1].end_offset();
}

std::optional<bool> Hole::Aborted(TransactionId id) const {
  if (index != nullptr) return index->Aborts(id);
  if (listed && (id < segment.first_aborted || id > segment.last_aborted)) return false;
  return std::nullopt;
}

absl::StatusOr<Walked> Walk(const Survey& survey, Visitor& visitor, const InspectOptions& options,
                            Position limit) {
  return JournalWalk(survey, visitor, options, limit).Run();
}

}  // namespace oncelog::inspect
