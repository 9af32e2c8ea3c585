#include "storage/journal/witness.h"

#include <cstring>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {
namespace {

constexpr std::size_t kWitnessedPositionAt = 16;

}  // namespace

WitnessBell::WitnessBell(os::File& witness)
    : mapping_(witness.Map(sizeof(format::WitnessBytes), /*writable=*/false).value_or(nullptr)) {}

WitnessBell::WitnessBell(const Directory& directory) {
  const auto witness = directory.Open(kWitnessName, os::OpenMode::kRead);
  if (witness.ok()) *this = WitnessBell(**witness);
}

os::Bell WitnessBell::bell() const {
  return is_silent() ? os::Bell() : os::Bell(mapping_->data() + kWitnessedPositionAt);
}

std::uint32_t WitnessBell::WordFor(Position position) {
  const format::WitnessBytes bytes = format::EncodeWitness(0, position);
  std::uint32_t word = 0;
  std::memcpy(&word, &bytes[kWitnessedPositionAt], sizeof word);
  return word;
}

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
    if (!file_->Write(0, {bytes.data(), bytes.size()}).ok()) return;
    unwritten_.reset();
    if (use_mmap_ && !mapped_) bell_ = mapped_.emplace(*file_).bell();
    Ring();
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
  bell_ = os::Bell();
  mapped_.reset();
  file_.reset();
  unwritten_.reset();
  unsynced_ = false;
}

}  // namespace oncelog::storage
