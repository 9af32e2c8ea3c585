#include "storage/journal/witness.h"

#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

absl::StatusOr<Position> Witness::Read(const Directory& directory, std::uint64_t log_id) {
  const absl::StatusOr<std::string> bytes = directory.Read(kWitnessName);
  if (os::IsMissing(bytes.status())) return 0;
  RETURN_IF_ERROR(bytes.status());
  return format::ParseWitness(log_id, *bytes);
}

void Witness::Write(Position durable) {
  const std::lock_guard lock(mutex_);
  unwritten_ = durable;
  HadMemoryFor([&] { TryToWrite(); });
}

void Witness::TryToWrite() {
  const format::WitnessBytes bytes = format::EncodeWitness(log_id_, *unwritten_);
  if (file_ == nullptr) {
    auto opened = directory_.Open(kWitnessName, os::OpenMode::kWrite);
    if (os::IsMissing(opened.status())) {
      opened = directory_.Open(kWitnessName, os::OpenMode::kCreate);
    }
    if (!opened.ok() || !(*opened)->Truncate(bytes.size()).ok()) return;
    file_ = *std::move(opened);
  }
  unsynced_ = true;
  if (file_->Write(0, {bytes.data(), bytes.size()}).ok()) unwritten_.reset();
}

void Witness::Sync() {
  std::unique_lock lock(mutex_);
  if (unwritten_) HadMemoryFor([&] { TryToWrite(); });
  if (!std::exchange(unsynced_, false)) return;
  const std::shared_ptr<os::File> file = file_;
  lock.unlock();
  HadMemoryFor([&] { file->Sync().IgnoreError(); });
}

void Witness::Close() {
  const std::lock_guard lock(mutex_);
  file_.reset();
  unwritten_.reset();
  unsynced_ = false;
}

}  // namespace oncelog::storage
