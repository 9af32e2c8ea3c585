#include "storage/segments/reserve.h"

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

absl::Status Reserve::Hold(std::uint64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  const os::Lock lock(mutex_);
  if (size_ >= bytes) return absl::OkStatus();
  if (spenders_ > 0) {
    return Fail(Error::kDiskFull, "the disk of %s is full; free some space, then retry",
                Quoted(directory_.path()));
  }
  const bool fresh = size_ == 0;
  ASSIGN_OR_RETURN(const auto file, directory_.Open(kReserveName, fresh ? os::OpenMode::kCreate
                                                                        : os::OpenMode::kWrite));
  RETURN_IF_ERROR(file->Allocate(bytes));
  size_ = bytes;
  return fresh ? file->Write(0, format::Wrap(format::FileKind::kReserve, "")) : absl::OkStatus();
}

absl::Status Reserve::SpendOn(absl::FunctionRef<absl::Status()> work) {
  absl::Status status = work();
  return status.ok() || ErrorOf(status) != Error::kDiskFull ? status : Spend(status, work);
}

absl::Status Reserve::Spend(const absl::Status& disk_full, absl::FunctionRef<absl::Status()> work) {
  const os::Lock lock(mutex_);
  if (!OrOutOfMemory([&] { return directory_.Remove(kReserveName); }).ok()) return disk_full;
  size_ = 0;
  ++spenders_;
  absl::Status status = os::Without(mutex_, [&] { return OrOutOfMemory(work); });
  --spenders_;
  return status;
}

}  // namespace oncelog::storage
