#include "storage/journal/witness.h"

#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

absl::StatusOr<Position> Witness::Check(const Directory& directory, std::uint64_t log_id) {
  const absl::StatusOr<std::string> bytes = directory.Read(kWitnessName);
  if (os::IsMissing(bytes.status()) || (bytes.ok() && bytes->empty())) return 0;
  RETURN_IF_ERROR(bytes.status());
  return format::ParseWitness(log_id, *bytes);
}

absl::StatusOr<Position> Witness::Read(const Directory& directory, std::uint64_t log_id) {
  const absl::StatusOr<Position> position = Check(directory, log_id);
  return ErrorOf(position.status()) == Error::kCorrupt ? 0 : position;
}

void Witness::Write(Position durable) {
  const os::Lock lock(mutex_);
  unwritten_ = durable;
  TryToWrite();
}

void Witness::TryToWrite() {
  HadMemoryFor([&] {
    mutex_.AssertHeld();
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
  });
}

void Witness::Sync() {
  const os::Lock lock(mutex_);
  if (unwritten_) TryToWrite();
  if (!std::exchange(unsynced_, false)) return;
  const std::shared_ptr<os::File> file = file_;
  os::Without(mutex_, [&] { HadMemoryFor([&] { file->Sync().IgnoreError(); }); });
}

void Witness::Close() {
  const os::Lock lock(mutex_);
  file_.reset();
  unwritten_.reset();
  unsynced_ = false;
}

}  // namespace oncelog::storage
