#include "storage/journal/growth.h"

#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

void Growth::Run() {
  status_ = OrOutOfMemory([&] {
    RETURN_IF_ERROR(reserve_->Hold(least_reserve_));
    const auto tightly = [&] { return GrowTo(tight_); };
    if (!status_.ok()) return reserve_->Spend(status_, tightly);
    absl::Status status = GrowTo(ample_);
    if (ErrorOf(status) != Error::kDiskFull) return status;
    return need_ == Need::kBatch ? tightly() : reserve_->SpendOn(tightly);
  });
  if (!roll_) file_ = nullptr;
}

// It waits for no sync, and writes no frame.
absl::Status Growth::GrowTo(const Sizes& sizes) {
  RETURN_IF_ERROR(reserve_->Hold(sizes.reserve));
  if (!roll_) return file_ ? file_->Allocate(sizes.file) : absl::OkStatus();
  const std::string name = SegmentName({roll_->header.base});
  roll_->file_exists = true;
  auto created = OrOutOfMemory([&] {
    return JournalFile::Create(*directory_, roll_->header, sizes.file, roll_->capacity, roll_->map);
  });
  if (!created.ok()) {
    roll_->file_exists = !directory_->Remove(name).ok();
    return created.status();
  }
  file_ = *std::move(created);
  return absl::OkStatus();
}

absl::Status Preparation::Run(Reserve& reserve) const {
  if (!reserve.Hold(reserve_bytes).ok()) return absl::OkStatus();
  if (file->mapping() == nullptr) return file->Zero(size);
  file->Prefault(position, size);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
