// Writes what Triage keeps as a new log: cleaned segments, and checkpoints of the mended state.
#include <optional>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"
#include "inspect/examine.h"
#include "os/clock.h"
#include "storage/recovery/new_log.h"
#include "storage/segments/segment_file.h"

namespace oncelog::inspect {
namespace {

class LogCopy final : public FrameSink {
 public:
  explicit LogCopy(storage::Directory& target) : target_(target) {}

  absl::Status Keep(const format::BatchHead& batch, const format::Frame& frame) override {
    RETURN_IF_ERROR(MakeRoom());
    return segment_->Add(batch, frame.body, frame.body_hash);
  }

  absl::Status Keep(const format::End& end) override {
    RETURN_IF_ERROR(MakeRoom());
    return segment_->Add(end);
  }

  absl::Status Finish(const state::State& state) {
    RETURN_IF_ERROR(Seal());
    return storage::FinishNewLog(target_, manifest_, end_, state.Serialize(), *clock_);
  }

 private:
  // Small, so that the log can clean one within its reserve whatever its own segments' size.
  static constexpr std::uint64_t kSegmentBytes = 16 << 20;

  absl::Status MakeRoom() {
    if (segment_ && segment_->size() >= kSegmentBytes) RETURN_IF_ERROR(Seal());
    if (!segment_) {
      segment_.emplace(target_, SegmentInfo{end_, manifest_.next_number++, clock_->Random()});
    }
    return absl::OkStatus();
  }

  absl::Status Seal() {
    if (!segment_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const SegmentInfo info, segment_->Finish());
    RETURN_IF_ERROR(
        target_.Write(storage::IndexName(info), segment_->index()->Encode(info), /*sync=*/true));
    segment_.reset();
    manifest_.segments.push_back(info);
    end_ += info.length;
    return absl::OkStatus();
  }

  storage::Directory& target_;
  const std::shared_ptr<os::Clock> clock_ = os::SystemClock();
  format::Manifest manifest_ = {.log_id = clock_->Random(), .cleaned = true};
  std::optional<storage::SegmentWriter> segment_;
  Position end_ = 1;  // A checkpoint at 0 would cover nothing.
};

}  // namespace

absl::StatusOr<Inspection> Salvage(const storage::Directory& source, storage::Directory& target,
                                   const InspectOptions& options) {
  RETURN_IF_ERROR(CheckIsLog(source));
  ASSIGN_OR_RETURN(const auto source_lock, source.Lock());
  Inspection found;
  RETURN_IF_ERROR(storage::FillNewDirectory(target, "salvage", [&]() -> absl::Status {
    LogCopy copy(target);
    ASSIGN_OR_RETURN(Examined examined, Examine(source, copy, options));
    found = std::move(examined.found);
    return copy.Finish(examined.triage->state());
  }));
  return found;
}

}  // namespace oncelog::inspect

namespace oncelog {

absl::StatusOr<Inspection> SalvageLog(const std::filesystem::path& directory,
                                      const std::filesystem::path& target,
                                      const InspectOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<Inspection> {
    const storage::Directory from(os::PosixFileSystem(), directory);
    storage::Directory to(os::PosixFileSystem(), target);
    return inspect::Salvage(from, to, options);
  });
}

}  // namespace oncelog
