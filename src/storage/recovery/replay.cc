#include "storage/recovery/replay.h"

#include <algorithm>
#include <set>
#include <string>

#include "base/status.h"
#include "storage/segments/reserve.h"

namespace oncelog::storage {
namespace {

constexpr std::uint64_t kFirstFrame = format::SegmentHeader::kBytes;
constexpr Position kNoLimit = UINT64_MAX;

// How far the journal was durable when the frame was written.
Position WitnessOf(Position base, const FrameWalker& at) {
  const Position position = base + at.position();
  return position - std::min(position, at.frame().unsynced);
}

}  // namespace

Replay::Replay(Catalog& catalog, format::Manifest manifest, Position from)
    : catalog_(catalog),
      directory_(catalog.files().directory),
      manifest_(std::move(manifest)),
      from_(from),
      end_(from),
      group_(format::IndexQueue::kGroup) {
  for (const format::CheckpointInfo& checkpoint : manifest_.checkpoints) {
    proven_ = std::max(proven_, checkpoint.position);
  }
}

absl::Status Replay::Run(const Sink& sink) {
  RETURN_IF_ERROR(ReadListed(sink));
  RETURN_IF_ERROR(ReadOn(sink));
  RETURN_IF_ERROR(LookBeyond());
  return CheckEnd(sink);
}

absl::Status Replay::CatchUp(const Sink& sink) {
  RETURN_IF_ERROR(ReadOn(sink));
  return CheckEnd(sink);
}

// Frames must reach as far as the journal is proven to have been durable.
absl::Status Replay::CheckEnd(const Sink& sink) {
  // A live writer may have filled the gap since it was read.
  if (proven_ > end_ && catalog_.files().read_only) RETURN_IF_ERROR(ReadUpTo(proven_, sink));
  if (proven_ <= end_) return absl::OkStatus();
  const SegmentInfo next = {end_};
  if (!tail_ || directory_.SizeOf(SegmentName(next)).ok()) return DamagedFrame(directory_, next, 0);
  return DamagedFrame(directory_, {tail_->header.base}, end_ - tail_->header.base);
}

absl::Status Replay::ReadOn(const Sink& sink) {
  ASSIGN_OR_RETURN(const Position witnessed, Witness::Read(directory_, manifest_.log_id));
  proven_ = std::max(proven_, witnessed);
  ASSIGN_OR_RETURN(const Position limit, ReadLimit());
  return ReadUpTo(limit, sink);
}

absl::Status Replay::ReadListed(const Sink& sink) {
  absl::Span<const SegmentInfo> sealed = manifest_.segments;
  if (!sealed.empty() && !sealed.back().sealed()) sealed.remove_suffix(1);
  catalog_.AddSealed(sealed);
  bool moved_on = false;
  for (const SegmentInfo& segment : manifest_.segments) {
    const std::string name = SegmentName(segment);
    const absl::StatusOr<std::uint64_t> size = directory_.SizeOf(name);
    const Position end = segment.base + segment.length;
    const bool replayed = segment.generation == 0 && (!segment.sealed() || end > from_);
    // A writer may clean faster than a follower loads. That needs no file from before its
    // checkpoint until a read gets there, which then looks again.
    if (!replayed && os::IsMissing(size.status()) && catalog_.files().read_only) {
      moved_on = moved_on || HasMovedOn(directory_, manifest_);
      if (moved_on) continue;
    }
    RETURN_IF_ERROR(directory_.Required(size.status(), name));
    if (*size < segment.length) {
      return format::Corrupt(directory_.PathOf(name), *size, "the file ends too soon");
    }
    if (replayed && segment.base > end_) return DamagedFrame(directory_, {end_}, 0);
    if (!segment.sealed()) {
      ASSIGN_OR_RETURN(SegmentFile file, SegmentFile::OpenListed(directory_, segment));
      StartTail(std::move(file));
    } else if (replayed || &segment == &manifest_.segments.back()) {
      // The last one is checked even after a clean close, as a first sign of a failing disk.
      RETURN_IF_ERROR(WalkSegment(directory_, segment, [&](const FrameWalker& at) {
        if (!replayed) return absl::OkStatus();
        if (!group_.front().From(at)) return MalformedFrame(directory_, segment, at.position());
        return Deliver(segment, group_.front(), sink);
      }));
      if (replayed) end_ = end;
      proven_ = std::max(proven_, end_);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Position> Replay::ReadLimit() {
  if (!catalog_.files().read_only) return kNoLimit;
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, directory_.List());
  // What was written without awaiting a sync stays readable when the next opening awaits them.
  Position next = kNoLimit;
  for (auto file = files.rbegin(); file != files.rend() && next > proven_; ++file) {
    if (!file->in_journal()) continue;
    ASSIGN_OR_RETURN(const auto segment, OpenUnlisted(file->number));
    if (!segment) continue;
    if (!segment->header.awaits_sync) {
      ASSIGN_OR_RETURN(const std::uint64_t size, segment->file->Size());
      return std::max(proven_, std::min(next, file->number + size));
    }
    next = file->number;
  }
  return proven_;
}

// A segment that the manifest lacks is found by its name, which is where the one before it ends.
absl::Status Replay::ReadUpTo(Position limit, const Sink& sink) {
  while (true) {
    if (tail_) RETURN_IF_ERROR(ReadTail(limit, sink));
    if (end_ + kFirstFrame > limit) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::optional<SegmentFile> next, OpenUnlisted(end_));
    if (!next) return absl::OkStatus();
    if (tail_) catalog_.SealSegment(end_ - tail_->header.base);
    StartTail(*std::move(next));
  }
}

absl::Status Replay::ReadTail(Position limit, const Sink& sink) {
  if (limit <= end_) return absl::OkStatus();
  const SegmentInfo segment = {.base = tail_->header.base, .salt = tail_->header.salt};
  ASSIGN_OR_RETURN(const std::uint64_t size, tail_->file->Size());
  FrameWalker walker(*tail_->file, segment.salt, end_ - segment.base,
                     std::min({size, limit - segment.base, std::uint64_t{UINT32_MAX}}));
  for (std::size_t count = group_.size(); count == group_.size();) {
    for (count = 0; count < group_.size() && walker.Next(); ++count) {
      Parsed& frame = group_[count];
      if (!frame.From(walker)) return MalformedFrame(directory_, segment, frame.begin);
      if (frame.batch) {
        unindexed_.Add(*frame.batch, frame.begin, frame.size);
      } else if (const auto* ending = std::get_if<format::End>(&frame.event)) {
        unindexed_.Add(*ending, frame.begin, frame.size);
      }
      proven_ = std::max(proven_, WitnessOf(segment.base, walker));
    }
    catalog_.AddToIndex(unindexed_);
    for (const Parsed& frame : absl::MakeSpan(group_.data(), count)) {
      RETURN_IF_ERROR(Deliver(segment, frame, sink));
      end_ += frame.size;
    }
  }
  return walker.status();
}

bool Replay::Parsed::From(const FrameWalker& at) {
  begin = at.position();
  size = at.frame().size;
  if (at.frame().type == format::FrameType::kBatch) return batch.emplace().Parse(at.frame());
  batch.reset();
  return format::ParseEvent(at.frame(), event);
}

absl::Status Replay::Deliver(const SegmentInfo& segment, const Parsed& frame,
                             const Sink& sink) const {
  if (segment.base + frame.begin < from_) return absl::OkStatus();
  const Position end = segment.base + frame.begin + frame.size;
  const bool fits =
      frame.batch ? sink.on_batch(*frame.batch, end) : sink.on_event(frame.event, end);
  return fits ? absl::OkStatus() : MalformedFrame(directory_, segment, frame.begin);
}

absl::StatusOr<std::optional<SegmentFile>> Replay::OpenUnlisted(Position base) const {
  absl::StatusOr<SegmentFile> file = SegmentFile::Open(directory_, {base});
  if (os::IsMissing(file.status()) || ErrorOf(file.status()) == Error::kCorrupt)
    return std::nullopt;
  RETURN_IF_ERROR(file.status());
  return *std::move(file);
}

void Replay::StartTail(SegmentFile file) {
  catalog_.StartSegment({.base = file.header.base, .salt = file.header.salt});
  unlisted_.push_back(file.header);
  end_ = file.header.base + kFirstFrame;
  tail_ = std::move(file);
}

// Whole frames past the end may prove that the bytes at the end were once durable.
absl::Status Replay::LookBeyond() {
  if (tail_) RETURN_IF_ERROR(Search(*tail_, end_ - tail_->header.base));
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, directory_.List());
  for (const NumberedFile& file : files) {
    if (!file.in_journal() || file.number < end_) continue;
    ASSIGN_OR_RETURN(const auto later, OpenUnlisted(file.number));
    if (later) RETURN_IF_ERROR(Search(*later, kFirstFrame));
  }
  return absl::OkStatus();
}

absl::Status Replay::Search(const SegmentFile& segment, std::uint64_t begin) {
  ASSIGN_OR_RETURN(const std::uint64_t size, segment.file->Size());
  FrameWalker walker(*segment.file, segment.header.salt, begin, size);
  while (walker.Find()) proven_ = std::max(proven_, WitnessOf(segment.header.base, walker));
  bytes_dropped_ += std::max(walker.used(), begin) - begin;
  return walker.status();
}

absl::StatusOr<RecoveredTail> Replay::TakeOver(std::size_t most_open) {
  if (tail_) catalog_.SealSegment(end_ - tail_->header.base);
  tail_.reset();
  RETURN_IF_ERROR(RemoveStrays());
  RecoveredTail recovered = {end_, proven_};
  const std::vector<CatalogEntry> segments = catalog_.segments();
  auto listed = segments.end() - std::ssize(unlisted_);
  for (const format::SegmentHeader& header : unlisted_) {
    const SegmentInfo& info = (listed++)->info;
    ASSIGN_OR_RETURN(auto file, JournalFile::Inherit(directory_, header, info.length,
                                                     proven_ - std::min(proven_, info.base)));
    if (unlisted_.size() - recovered.unlisted.size() > most_open) {
      // A second try writes it all again, so its sync does not rest on the one that failed.
      RETURN_IF_ERROR(Reserve(directory_).SpendOn([&] {
        RETURN_IF_ERROR(file->Finish(info.length));
        return file->file().Sync();
      }));
      file = nullptr;
    }
    recovered.unlisted.push_back({.file = std::move(file), .info = info, .to_list = true});
  }
  return recovered;
}

absl::Status Replay::RemoveStrays() {
  std::set<std::string> kept;
  for (const CatalogEntry& listed : catalog_.segments()) {
    kept.insert({SegmentName(listed.info), IndexName(listed.info)});
  }
  for (const auto& checkpoint : manifest_.checkpoints)
    kept.insert(CheckpointName(checkpoint.number));
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, directory_.List());
  // After a kill, the manifest that no longer lists a file may not be durable yet; nor may the
  // removal of a segment whose name the journal is about to reach again.
  RETURN_IF_ERROR(directory_.Sync());
  bool removed = false;
  for (const NumberedFile& file : files) {
    if (kept.contains(file.name)) continue;
    RETURN_IF_ERROR(directory_.Remove(file.name));
    removed = true;
  }
  return removed ? directory_.Sync() : absl::OkStatus();
}

}  // namespace oncelog::storage
