#include "storage/journal/journal.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {
namespace {

constexpr std::uint64_t kHeaderBytes = format::SegmentHeader::kBytes;

// A file grows by as much as this opening has written, within these bounds; on a disk that is
// nearly full, by the last.
constexpr std::uint64_t kFirstGrowth = 64 << 10;
constexpr std::uint64_t kLargestGrowth = 8 << 20;
constexpr std::uint64_t kTightGrowth = 8 << 10;

// MakeRoom() is called at least this often, so that its caller can wake background work.
constexpr std::uint64_t kStride = 256 << 10;

// Zeroing doubles what the disk writes, and pays only while syncs are small.
constexpr std::uint64_t kSmallSync = 256 << 10;
constexpr int kSmallSyncsToZero = 32;
constexpr std::uint64_t kZeroAhead = 4 << 20;

constexpr std::uint64_t kLongFlush = 64 << 20;
constexpr std::size_t kLargestBufferKept = 8 << 20;

// The kernel caches a file in huge pages only where they lie wholly within it.
std::uint64_t GrownSize(std::uint64_t needed, std::uint64_t extra, std::uint64_t capacity) {
  const std::uint64_t size = needed + extra;
  return std::min(extra >= os::kHugePageBytes ? size - size % os::kHugePageBytes : size, capacity);
}

}  // namespace

absl::Status Preparation::Run(Reserve& reserve) const {
  if (!reserve.Hold(reserve_bytes).ok()) return absl::OkStatus();
  if (zero) return file->Zero(size);
  file->Prefault(position, size);
  return absl::OkStatus();
}

Journal::Journal(Catalog& catalog, Reserve& reserve, os::Clock& clock, Options options,
                 RecoveredTail recovered)
    : end_(recovered.end),
      durable_(recovered.durable),
      sealed_end_(recovered.end),
      catalog_(catalog),
      reserve_(reserve),
      clock_(clock),
      options_(options),
      opened_at_(recovered.end),
      sealed_(std::move(recovered.unlisted)),
      flushed_seal_(sealed_.empty() ? end_ : sealed_.front().info.base) {
  // A flush that fails is final, so it should need no memory.
  flush_.parts.reserve(sealed_.size() + most_queued_segments() + 2);
}

void Journal::Fail(const absl::Status& cause) {
  room_ = 0;
  if (!failure_.ok()) return;
  failure_ = oncelog::Fail(Error::kIo, "the log takes no more writes until it is reopened: %s",
                           MessageOf(cause));
}

void Journal::Abandon() {
  Fail(MakeError(Error::kClosed, "it was closed"));
  growing_.reset();
  successor_.reset();
  sealed_.clear();
}

absl::Status Journal::MakeRoom(std::size_t size, Need need) {
  RETURN_IF_ERROR(failure_);
  if (need == Need::kBatch && reserve_.size() == 0) RETURN_IF_ERROR(reserve_.Hold(ReserveFor(0)));
  if (MustRoll() || end_ - sealed_end_ + size > growing_->allocated()) {
    const std::uint64_t ample =
        WantsZeros() ? kFirstGrowth : std::clamp(bytes_written(), kFirstGrowth, kLargestGrowth);
    absl::Status status = Grow(size, ample, need);
    if (ErrorOf(status) == Error::kDiskFull) {
      const auto tightly = [&] { return Grow(size, kTightGrowth, need); };
      status = need == Need::kBatch ? tightly() : reserve_.SpendOn(tightly);
    }
    RETURN_IF_ERROR(status);
  }
  const std::uint64_t position = end_ - sealed_end_;
  const std::uint64_t room =
      std::min(growing_->allocated() - position, std::max<std::uint64_t>(size, kStride));
  if (growing_->mapping() != nullptr) {
    room_ = room;
    next_ = growing_->mapping()->data() + position;
    return absl::OkStatus();
  }
  const std::size_t buffered = writes_through_ ? 0 : end_ - buffered_from_;
  if (buffer_.size() < buffered + size) buffer_.resize(std::max(buffered * 2, buffered + size));
  room_ = std::min(room, buffer_.size() - buffered);
  next_ = buffer_.data() + buffered;
  return absl::OkStatus();
}

bool Journal::WantsZeros() const {
  return options_.awaits_sync && small_syncs_ >= kSmallSyncsToZero;
}

// Room to rewrite one segment, to save checkpoints, and for the frames of aborts and deletions.
std::uint64_t Journal::ReserveFor(std::uint64_t growth) const {
  return (128 << 10) + 3 * checkpoint_bytes_ + std::min(options_.segment_bytes, size() + growth);
}

absl::Status Journal::Grow(std::size_t size, std::uint64_t extra, Need need) {
  if (need == Need::kBatch) RETURN_IF_ERROR(reserve_.Hold(ReserveFor(size + extra)));
  if (successor_ != nullptr) RETURN_IF_ERROR(StartSuccessor());
  const std::uint64_t needed = end_ - sealed_end_ + size;
  if (MustRoll() || needed > growing_->capacity()) return Roll(size, extra);
  return growing_->Allocate(GrownSize(needed, extra, growing_->capacity()));
}

// It waits for no sync, and writes no frame.
absl::Status Journal::Roll(std::size_t size, std::uint64_t extra) {
  const format::SegmentHeader header = {
      .base = end_, .salt = clock_.Random(), .awaits_sync = options_.awaits_sync};
  const std::uint64_t capacity = std::max(options_.segment_bytes, kHeaderBytes + size);
  const std::string name = SegmentName({header.base});
  const bool map = catalog_.files().use_mmap && !options_.awaits_sync;
  Directory& directory = catalog_.files().directory;
  room_ = 0;
  end_is_named_ = true;
  auto file = OrOutOfMemory([&] {
    return JournalFile::Create(directory, header, GrownSize(kHeaderBytes + size, extra, capacity),
                               capacity, map);
  });
  if (!file.ok()) {
    end_is_named_ = !directory.Remove(name).ok();
    return file.status();
  }
  successor_ = *std::move(file);
  return StartSuccessor();
}

// Without memory for this the file is kept for the next try, since a follower may have moved to it.
absl::Status Journal::StartSuccessor() {
  Segment* segment = nullptr;
  const bool started = HadMemoryFor([&] {
    Seal();
    segment = &catalog_.StartSegment(successor_->info());
  });
  if (!started) return OutOfMemory();
  growing_ = std::exchange(successor_, nullptr);
  end_is_named_ = false;
  growing_listed_ = false;
  if (growing_->mapping() != nullptr) {
    segment->ShareMapping(growing_->mapping(), growing_->capacity());
  }
  writes_through_ = !options_.awaits_sync && growing_->mapping() == nullptr;
  salt_ = growing_->info().salt;
  end_ += kHeaderBytes;
  buffered_from_ = end_;
  return absl::OkStatus();
}

bool Journal::WriteThrough(std::uint32_t size, Need need) {
  const std::uint64_t position = end_ - sealed_end_;
  const std::string_view frame(next_, size);
  const auto write = [&] { return growing_->file().Write(position, frame); };
  const absl::Status status = need == Need::kBatch ? write() : reserve_.SpendOn(write);
  if (status.ok()) return true;
  const absl::StatusOr<JournalFile::Left> left =
      ErrorOf(status) == Error::kDiskFull ? growing_->LeftOf(position, frame) : status;
  if (!left.ok()) {
    Fail(left.status());
    return false;
  }
  if (*left == JournalFile::Left::kAll) return true;
  // If later frames went over a part of this one, a power cut could piece it together from both.
  if (*left == JournalFile::Left::kPart) Seal();
  refusal_ = status;
  room_ = 0;  // The next frame has to ask for room again.
  return false;
}

Unwritten Journal::TakeUnwritten() {
  if (!options_.awaits_sync || buffered_from_ == end_) return {};
  room_ = 0;
  const Position from = std::exchange(buffered_from_, end_);
  return {std::exchange(buffer_, std::exchange(spare_buffer_, {})), end_ - from,
          from - sealed_end_};
}

void Journal::Seal() {
  if (growing_ == nullptr) return;
  // Both of the steps that need memory come first, so that a lack of it changes nothing.
  sealed_.emplace_back();
  absl::Cleanup undo = [&] { sealed_.pop_back(); };
  const SegmentInfo info = catalog_.SealSegment(end_ - sealed_end_);
  std::move(undo).Cancel();
  sealed_.back() = {std::exchange(growing_, nullptr), info, TakeUnwritten(), /*to_list=*/true};
  sealed_end_ = end_;
  room_ = 0;
  if (buffer_.size() > kLargestBufferKept) buffer_ = std::vector<char>();
}

Flush& Journal::BeginFlush() {
  flush_.end = durable_;
  // Under kPowerLoss each flush takes all there is, which Visibility relies on.
  const auto enough = [&] { return !options_.awaits_sync && flush_.end - durable_ >= kLongFlush; };
  for (; !sealed_.empty() && !enough(); sealed_.pop_front()) {
    flush_.parts.push_back(std::move(sealed_.front()));
    // After a full disk, recovery may hand over unlisted segments that are durable already.
    const SegmentInfo& info = flush_.parts.back().info;
    flush_.end = std::max(durable_, info.base + info.length);
  }
  if (growing_ != nullptr && !enough()) {
    const bool to_list = !std::exchange(growing_listed_, true);
    flush_.parts.push_back({growing_, growing_->info(), TakeUnwritten(), to_list});
    flush_.end = end_;
  }
  flush_.frames = frames_;
  if (flush_.end != end_) {  // Its share of them is close enough.
    const double left =
        static_cast<double>(end_ - flush_.end) / static_cast<double>(end_ - durable_);
    flush_.frames -=
        static_cast<std::uint64_t>(left * static_cast<double>(frames_ - durable_frames_));
  }
  return flush_;
}

void Journal::EndFlush(const absl::Status& status) {
  if (!status.ok()) Fail(status);
  if (failure_.ok()) {
    small_syncs_ += flush_.end - durable_ <= kSmallSync ? 1 : -4;
    small_syncs_ = std::clamp(small_syncs_, 0, 2 * kSmallSyncsToZero);
    ++paced_flushes_;
    durable_ = flush_.end;
    durable_frames_ = flush_.frames;
    for (Flush::Part& part : flush_.parts) {
      if (part.info.sealed()) flushed_seal_ = part.info.base + part.info.length;
      std::vector<char>& room = part.bytes.room;
      if (!room.empty() && room.size() <= kLargestBufferKept) spare_buffer_ = std::move(room);
    }
  }
  flush_.parts.clear();
}

std::optional<Preparation> Journal::NextPreparation() const {
  const bool zero = WantsZeros();
  if (growing_ == nullptr || !failure_.ok() || reserve_.size() == 0) return std::nullopt;
  if (!zero && (growing_->mapping() == nullptr || bytes_written() < 4 * kStride)) {
    return std::nullopt;
  }
  const std::uint64_t ahead = zero ? std::clamp(bytes_written(), kStride, kZeroAhead)
                                   : std::min(bytes_written(), kLargestGrowth);
  const std::uint64_t position = end_ - sealed_end_;
  if (growing_->allocated() >= std::min(position + ahead, growing_->capacity()))
    return std::nullopt;
  const std::uint64_t size = GrownSize(position, 2 * ahead, growing_->capacity());
  return Preparation{growing_, position, size, ReserveFor(size - position), zero};
}

std::optional<Trickle> Journal::NextTrickle() {
  const std::uint64_t written = end_ - std::exchange(paced_from_, end_);
  const std::uint64_t flushes = std::exchange(paced_flushes_, 0);
  if (growing_ == nullptr || growing_->mapping() == nullptr || !failure_.ok()) return std::nullopt;
  if (written > flushes * kSmallSync) return std::nullopt;
  const std::uint64_t position = end_ - sealed_end_;
  return Trickle{growing_, position, position + std::clamp(2 * written, kStride, kLargestGrowth)};
}

}  // namespace oncelog::storage
