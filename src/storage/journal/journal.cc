#include "storage/journal/journal.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {
namespace {

// The kernel caches a file in huge pages only where they lie wholly within it.
std::uint64_t GrownSize(std::uint64_t needed, std::uint64_t extra, std::uint64_t capacity) {
  const std::uint64_t size = needed + extra;
  return std::min(extra >= os::kHugePageBytes ? size - size % os::kHugePageBytes : size, capacity);
}

}  // namespace

Journal::Journal(Catalog& catalog, Reserve& reserve, os::Clock& clock, Options options,
                 RecoveredTail recovered)
    : at_{.end = recovered.end, .durable = recovered.durable, .sealed_end = recovered.end},
      path_(BufferedPath(recovered.end)),
      catalog_(catalog),
      reserve_(reserve),
      clock_(clock),
      options_(options),
      opened_at_(recovered.end),
      sealed_(std::move(recovered.unlisted)),
      flushed_seal_(sealed_.empty() ? at_.end : sealed_.front().info.base) {
  ONCELOG_INVARIANT(at_.durable <= at_.end);
  if (options.durability == Durability::kProcessKill) path_.emplace<DirectPath>(at_.end);
  unindexed_.Reserve(format::IndexQueue::kGroup);
  // A flush that fails is final, so it should need no memory.
  flush_.parts.reserve(sealed_.size() +
                       BufferedPath::kQueuedSegments * options.most_unsynced_segments + 2);
}

void Journal::Fail(const absl::Status& cause) {
  room_ = 0;
  if (!failure_.ok()) return;
  failure_ = oncelog::Fail(Error::kIo, "the log takes no more writes until it is reopened: %s",
                           MessageOf(cause));
}

Journal::OpenFiles Journal::Abandon() {
  Fail(MakeError(Error::kClosed, "it was closed"));
  return {std::exchange(sealed_, {}), std::move(growing_), std::move(successor_)};
}

// Room to rewrite one segment, to save checkpoints, and for the frames of aborts and deletions.
std::uint64_t Journal::ReserveFor(std::uint64_t growth) const {
  return (128 << 10) + 3 * checkpoint_bytes_ + std::min(options_.segment_bytes, size() + growth);
}

bool Journal::IsAllocated(std::size_t size) const {
  return !MustRoll() && at_.in_file() + size <= growing_->allocated();
}

bool Journal::FindRoom(std::size_t size, Need need) {
  if (!failure_.ok() || !IsAllocated(size)) return false;
  if (need == Need::kBatch ? reserve_.size() == 0 : must_spend_reserve_) return false;
  const absl::Span<char> space =
      std::visit([&](auto& path) { return path.SpaceFor(size, *growing_, at_); }, path_);
  next_ = space.data();
  room_ = std::min<std::uint64_t>({space.size(), growing_->allocated() - at_.in_file(),
                                   std::max<std::uint64_t>(size, kStride)});
  return true;
}

Growth Journal::BeginGrowth(std::size_t size, Need need) {
  ONCELOG_INVARIANT(!is_growing_);
  is_growing_ = true;
  Growth growth = {catalog_.files().directory, reserve_, need};
  if (!failure_.ok()) return growth;
  if (need == Need::kBatch && reserve_.size() == 0) growth.least_reserve = ReserveFor(0);
  if (need == Need::kEssential && std::exchange(must_spend_reserve_, false)) {
    growth.status = refusal_;
  }
  if (successor_ == nullptr && !IsAllocated(size)) PlanFile(size, growth);
  return growth;
}

void Journal::PlanFile(std::size_t size, Growth& growth) {
  std::uint64_t needed = at_.in_file() + size;
  if (MustRoll() || needed > growing_->capacity()) {
    const bool buffered = options_.durability == Durability::kPowerLoss;
    needed = kFirstFrameAt + size;
    growth.roll = {.header = {.base = at_.end, .salt = clock_.Random(), .awaits_sync = buffered},
                   .capacity = std::max(options_.segment_bytes, needed),
                   .map = catalog_.files().use_mmap && !buffered,
                   .file_exists = std::exchange(end_is_named_, true)};
    room_ = 0;
  } else {
    growth.file = growing_;
  }
  const std::uint64_t capacity = growth.roll ? growth.roll->capacity : growing_->capacity();
  const auto sizes_with = [&](std::uint64_t extra) {
    return Growth::Sizes{GrownSize(needed, extra, capacity),
                         growth.need == Need::kBatch ? ReserveFor(size + extra) : 0};
  };
  // A file grows by as much as this opening has written. Space that is allocated here gets no
  // zeros, so it grows by little while those are wanted.
  constexpr std::uint64_t kLeast = 64 << 10;
  const bool zeros = OnPath([](const auto& path) { return path.WantsZeros(); });
  growth.ample = sizes_with(zeros ? kLeast : std::clamp(bytes_written(), kLeast, kLargestGrowth));
  growth.tight = sizes_with(8 << 10);
}

absl::Status Journal::EndGrowth(Growth& growth) {
  ONCELOG_INVARIANT(is_growing_);
  is_growing_ = false;
  if (growth.roll) {
    ONCELOG_INVARIANT(growth.roll->header.base == at_.end);
    end_is_named_ = growth.roll->file_exists;
    successor_ = std::move(growth.file);
  }
  RETURN_IF_ERROR(failure_);
  RETURN_IF_ERROR(growth.status);
  // Without memory the file is kept for the next try, since a follower may have moved on to it.
  if (successor_ != nullptr && !HadMemoryFor([&] { StartSuccessor(); })) return OutOfMemory();
  return absl::OkStatus();
}

void Journal::StartSuccessor() {
  Seal();
  Segment& segment = catalog_.StartSegment(successor_->info());
  growing_ = std::exchange(successor_, nullptr);
  end_is_named_ = false;
  salt_ = growing_->info().salt;
  at_.end += kFirstFrameAt;
  const std::shared_ptr<os::Mapping>& mapping = growing_->mapping();
  if (mapping != nullptr) segment.ShareMapping(mapping, growing_->capacity());
  // Each file decides anew, since a mapping may be refused at any time.
  writes_through_ = mapping == nullptr && options_.durability == Durability::kProcessKill;
}

// A write that found no room is read back at once, since a follower may already see a whole frame.
bool Journal::WriteThrough(std::uint32_t size, Need need) {
  const std::string_view frame(next_, size);
  const absl::Status status = growing_->file().Write(at_.in_file(), frame);
  if (status.ok()) {
    must_spend_reserve_ = false;
    return true;
  }
  const absl::StatusOr<JournalFile::Stored> stored =
      ErrorOf(status) == Error::kDiskFull ? growing_->ReadBack(at_.in_file(), frame) : status;
  if (!stored.ok()) {
    Fail(stored.status());
    return false;
  }
  if (*stored == JournalFile::Stored::kAll) return true;
  // If later frames went over a part of this one, a power cut could piece it together from both.
  if (*stored == JournalFile::Stored::kPart) Seal();
  refusal_ = status;
  refusal_is_final_ = need == Need::kBatch || reserve_.size() == 0;
  must_spend_reserve_ |= !refusal_is_final_;
  room_ = 0;
  return false;
}

Flush::Part Journal::TakePart(const SegmentInfo& info) {
  room_ = 0;
  const auto take_buffer = [&](auto& path) { return path.TakeBuffer(at_); };
  return {growing_, info, std::visit(take_buffer, path_), at_.frames};
}

void Journal::Seal() {
  if (growing_ == nullptr) return;
  // The steps that need memory come first, so that a lack of it changes nothing.
  catalog_.AddToIndex(unindexed_);
  std::list<Flush::Part> part(1);
  const SegmentInfo info = catalog_.SealSegment(at_.in_file());
  ONCELOG_INVARIANT(info.base + info.length == at_.end);
  part.front() = TakePart(info);
  growing_ = nullptr;
  sealed_.splice(sealed_.end(), part);
  at_.sealed_end = at_.end;
}

Flush& Journal::BeginFlush() {
  ONCELOG_INVARIANT(!is_flushing_);
  flush_.parts.reserve(sealed_.size() + 1);
  is_flushing_ = true;
  flush_.begin = flush_.end = at_.durable;
  const std::uint64_t longest = OnPath([](const auto& path) { return path.kLongestFlush; });
  const auto enough = [&] { return flush_.end - flush_.begin >= longest; };
  for (; !sealed_.empty() && !enough(); sealed_.pop_front()) {
    const SegmentInfo& info = flush_.parts.emplace_back(std::move(sealed_.front())).info;
    // After a full disk, recovery may hand over unlisted segments that are durable already.
    flush_.end = std::max(at_.durable, info.base + info.length);
  }
  if (growing_ != nullptr && !enough()) {
    flush_.parts.push_back(TakePart(growing_->info()));
    flush_.end = at_.end;
  }
  return flush_;
}

void Journal::EndFlush(const absl::Status& status) {
  ONCELOG_INVARIANT(is_flushing_ && at_.durable <= flush_.end && flush_.end <= at_.end);
  is_flushing_ = false;
  if (!status.ok()) Fail(status);
  if (failure_.ok()) {
    std::visit([&](auto& path) { path.OnSynced(flush_); }, path_);
    at_.durable = flush_.end;
    for (const Flush::Part& part : flush_.parts) {
      at_.durable_frames = part.frames;
      if (part.info.sealed()) flushed_seal_ = part.info.base + part.info.length;
    }
  }
  flush_.parts.clear();
}

std::optional<Preparation> Journal::NextPreparation() const {
  if (growing_ == nullptr || !failure_.ok() || reserve_.size() == 0) return std::nullopt;
  const std::uint64_t ahead =
      OnPath([&](const auto& path) { return path.Lookahead(*growing_, bytes_written()); });
  const std::uint64_t position = at_.in_file();
  const std::uint64_t capacity = growing_->capacity();
  if (growing_->allocated() >= std::min(position + ahead, capacity)) return std::nullopt;
  const std::uint64_t size = GrownSize(position, 2 * ahead, capacity);
  return Preparation{growing_, position, size, ReserveFor(size - position),
                     OnPath([](const auto& path) { return path.ZerosAtOnce(); })};
}

std::optional<PageSplit> Journal::NextPageSplit() {
  auto* direct = std::get_if<DirectPath>(&path_);
  const std::uint64_t ahead = direct == nullptr ? 0 : direct->SmallPagesAhead(at_);
  if (ahead == 0 || growing_ == nullptr || writes_through_ || !failure_.ok()) return std::nullopt;
  return PageSplit{growing_, at_.in_file(), at_.in_file() + ahead};
}

}  // namespace oncelog::storage
