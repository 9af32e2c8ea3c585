#include "storage/recovery/replay.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/status.h"
#include "storage/segments/reserve.h"

namespace oncelog::storage {

Replay::Replay(Catalog& catalog, format::Manifest manifest, Position from)
    : catalog_(catalog),
      directory_(catalog.files().directory),
      manifest_(std::move(manifest)),
      from_(from),
      end_(from),
      evidence_(manifest_),
      group_(format::IndexQueue::kGroup) {}

inline bool Replay::Deliver(const format::Contents& frame, Position end, const Sink& sink) const {
  if (end <= from_) return true;
  return frame.batch ? sink.on_batch(*frame.batch, end) : sink.on_event(frame.event, end);
}

absl::Status Replay::Run(const Sink& sink) {
  RETURN_IF_ERROR(ReadListed(sink));
  RETURN_IF_ERROR(ReadWitness());
  RETURN_IF_ERROR(ReadNewer(sink));
  RETURN_IF_ERROR(SearchPastEnd());
  return CheckEnd(sink);
}

// Nearly always the writer is still in the same segment, and the directory need not be listed.
absl::Status Replay::CatchUp(const Sink& sink) {
  RETURN_IF_ERROR(ReadWitness());
  if (tail_) {
    RETURN_IF_ERROR(ReadTail(tail_->header.awaits_sync ? evidence_.durable() : UINT64_MAX, sink));
  }
  ASSIGN_OR_RETURN(const bool has_successor, HasSuccessor());
  if (has_successor) RETURN_IF_ERROR(ReadNewer(sink));
  return CheckEnd(sink);
}

// Whether a file is named after the place where the tail's frames end, the unsynced ones included.
absl::StatusOr<bool> Replay::HasSuccessor() {
  written_ = std::max(written_, end_);
  if (tail_ && tail_->header.awaits_sync) {
    const format::SegmentHeader& header = tail_->header;
    ASSIGN_OR_RETURN(const std::uint64_t size, tail_->file->Size());
    FrameWalker walker(*tail_->file, header.salt, written_ - header.base, size);
    while (walker.Next()) continue;
    RETURN_IF_ERROR(walker.status());
    written_ = header.base + walker.next();
  }
  ASSIGN_OR_RETURN(const bool found, HasSegmentAt(written_));
  // A writer that recovers may drop unsynced frames, and go on from an earlier place.
  return found || written_ == end_ ? found : HasSegmentAt(end_);
}

absl::StatusOr<bool> Replay::HasSegmentAt(Position base) const {
  const absl::Status found = directory_.SizeOf(SegmentName({base})).status();
  if (os::IsMissing(found)) return false;
  RETURN_IF_ERROR(found);
  return true;
}

// Judges the place where the frames stop.
absl::Status Replay::CheckEnd(const Sink& sink) {
  // A live writer may have filled the gap since it was read.
  if (evidence_.IsDamage(end_) && catalog_.files().read_only) {
    RETURN_IF_ERROR(ReadUpTo(evidence_.durable(), sink));
  }
  if (!evidence_.IsDamage(end_)) return absl::OkStatus();
  const SegmentInfo next = {end_};
  if (!tail_ || directory_.SizeOf(SegmentName(next)).ok()) return DamagedFrame(directory_, next, 0);
  return DamagedFrame(directory_, {tail_->header.base}, end_ - tail_->header.base);
}

absl::Status Replay::ReadWitness() {
  ASSIGN_OR_RETURN(witnessed_, Witness::Read(directory_, manifest_.log_id));
  evidence_.AddWitness(witnessed_);
  return absl::OkStatus();
}

absl::Status Replay::ReadNewer(const Sink& sink) {
  ASSIGN_OR_RETURN(const Position limit, ReadLimit());
  return ReadUpTo(limit, sink);
}

absl::Status Replay::ReadListed(const Sink& sink) {
  absl::Span<const SegmentInfo> sealed = manifest_.segments;
  if (!sealed.empty() && !sealed.back().sealed()) sealed.remove_suffix(1);
  catalog_.AddSealed(sealed);
  bool moved_on = false;
  format::Contents frame;
  for (const SegmentInfo& segment : manifest_.segments) {
    const std::string name = SegmentName(segment);
    const absl::StatusOr<std::uint64_t> size = directory_.SizeOf(name);
    const Position end = segment.base + segment.length;
    const bool replayed = segment.generation == 0 && (!segment.sealed() || end > from_);
    // A live writer may have cleaned the file away. A follower can load without it, since its
    // checkpoint covers it; a read that needs it later reloads the manifest.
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
    } else if (replayed) {
      RETURN_IF_ERROR(WalkSegment(directory_, segment, [&](const FrameWalker& at) {
        const bool fits = frame.Parse(at.frame()) && Deliver(frame, segment.base + at.next(), sink);
        return fits ? absl::OkStatus() : MalformedFrame(directory_, segment, at.position());
      }));
      end_ = end;
    } else if (&segment == &manifest_.segments.back()) {
      // Even after a clean close, for a first sign of a failing disk.
      RETURN_IF_ERROR(SampleSegment(directory_, segment));
    }
  }
  if (sealed.empty() || sealed.back().base < end_) return absl::OkStatus();
  return format::Corrupt(directory_.PathOf(kManifestName), 0,
                         "no checkpoint covers a cleaned file");
}

// A writer reads all there is. A read-only opener stops where the writer's own readers would: at
// the durable point in what was written under kPowerLoss.
absl::StatusOr<Position> Replay::ReadLimit() {
  if (!catalog_.files().read_only) return UINT64_MAX;
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, directory_.List());
  // What was written without awaiting a sync stays readable when the next opening awaits them.
  Position next = UINT64_MAX;
  for (auto file = files.rbegin(); file != files.rend() && next > evidence_.durable(); ++file) {
    if (!file->in_journal()) continue;
    ASSIGN_OR_RETURN(const auto segment, OpenUnlisted(file->number));
    if (!segment) continue;
    if (!segment->header.awaits_sync) {
      ASSIGN_OR_RETURN(const std::uint64_t size, segment->file->Size());
      return std::max(evidence_.durable(), std::min(next, file->number + size));
    }
    next = file->number;
  }
  return evidence_.durable();
}

// A segment that the manifest lacks is found by its name, which is where the one before it ends.
absl::Status Replay::ReadUpTo(Position limit, const Sink& sink) {
  while (true) {
    if (tail_) RETURN_IF_ERROR(ReadTail(limit, sink));
    if (end_ + kFirstFrameAt > limit) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::optional<SegmentFile> next, OpenUnlisted(end_));
    if (!next) return absl::OkStatus();
    if (tail_) catalog_.SealSegment(end_ - tail_->header.base);
    StartTail(*std::move(next));
  }
}

// Frames are taken in groups, so that the catalog is locked once for many.
absl::Status Replay::ReadTail(Position limit, const Sink& sink) {
  if (limit <= end_) return absl::OkStatus();
  const SegmentInfo segment = tail_->header.info();
  ASSIGN_OR_RETURN(const std::uint64_t size, tail_->file->Size());
  FrameWalker walker(*tail_->file, segment.salt, end_ - segment.base,
                     std::min(size, limit - segment.base));
  for (std::size_t count = group_.size(); count == group_.size();) {
    for (count = 0; count < group_.size() && walker.Next(); ++count) {
      auto& [frame, end] = group_[count];
      if (!frame.Parse(walker.frame()))
        return MalformedFrame(directory_, segment, walker.position());
      end = segment.base + walker.next();
      unindexed_.Add(frame, walker.position(), walker.frame().size);
      evidence_.AddFrame(segment.base + walker.position(), walker.frame());
    }
    catalog_.AddToIndex(unindexed_);
    for (const auto& [frame, end] : absl::MakeSpan(group_.data(), count)) {
      if (!Deliver(frame, end, sink))
        return MalformedFrame(directory_, segment, end_ - segment.base);
      end_ = end;
    }
  }
  return walker.status();
}

absl::StatusOr<std::optional<SegmentFile>> Replay::OpenUnlisted(Position base) const {
  absl::StatusOr<SegmentFile> file = SegmentFile::Open(directory_, {base});
  if (IsLost(file.status())) return std::nullopt;
  RETURN_IF_ERROR(file.status());
  return *std::move(file);
}

void Replay::StartTail(SegmentFile file) {
  catalog_.StartSegment(file.header.info());
  unlisted_.push_back(file.header);
  written_ = end_ = file.header.base + kFirstFrameAt;
  tail_ = std::move(file);
}

// Whole frames past the end may prove that the bytes at the end were once durable.
absl::Status Replay::SearchPastEnd() {
  ASSIGN_OR_RETURN(std::vector<SegmentInfo> rest, ListNewerSegments(directory_, manifest_));
  std::erase_if(rest, [&](const SegmentInfo& segment) { return segment.base < end_; });
  if (tail_) rest.insert(rest.begin(), tail_->header.info());
  ASSIGN_OR_RETURN(const std::vector<SearchedSegment> searched,
                   GatherEvidence(directory_, rest, end_, BadSectors::kFail, evidence_));
  for (const auto& [segment, used] : searched) {
    const Position begin = std::max(end_, segment.base + kFirstFrameAt);
    bytes_dropped_ += std::max(segment.base + used, begin) - begin;
  }
  return absl::OkStatus();
}

absl::StatusOr<RecoveredTail> Replay::TakeOver(std::size_t most_open) {
  if (tail_) catalog_.SealSegment(end_ - tail_->header.base);
  tail_.reset();
  RETURN_IF_ERROR(RemoveStrays());
  RecoveredTail recovered = {end_, evidence_.durable()};
  const std::vector<CatalogEntry> segments = catalog_.segments();
  auto listed = segments.end() - std::ssize(unlisted_);
  for (const format::SegmentHeader& header : unlisted_) {
    const SegmentInfo& info = (listed++)->info;
    ASSIGN_OR_RETURN(auto file, JournalFile::Reopen(directory_, header, info.length,
                                                    evidence_.DurableBytesOf(header.info())));
    if (unlisted_.size() - recovered.unlisted.size() > most_open) {
      // A second try writes it all again, so its sync does not rest on the one that failed.
      RETURN_IF_ERROR(Reserve(directory_).SpendOn([&] {
        RETURN_IF_ERROR(file->Finish(info.length));
        return file->file().Sync();
      }));
      file = nullptr;
    }
    recovered.unlisted.push_back({std::move(file), info});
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
