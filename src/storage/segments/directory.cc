#include "storage/segments/directory.h"

#include <charconv>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {
namespace {

std::string SegmentStem(const SegmentInfo& segment) {
  if (segment.generation == 0) return Formatted("%020d", segment.base);
  return Formatted("%020d-%d", segment.base, segment.generation);
}

std::optional<NumberedFile> ParseFileName(const std::string& name) {
  NumberedFile file = {name};
  const char* const end = name.data() + name.size();
  const char* const rest = std::from_chars(name.data(), end, file.number).ptr;
  if (rest != end && *rest == '-') std::from_chars(rest + 1, end, file.generation);
  const SegmentInfo segment = {file.number, file.generation};
  if (name == IndexName(segment)) {
    file.kind = format::FileKind::kIndex;
  } else if (name == CheckpointName(file.number)) {
    file.kind = format::FileKind::kCheckpoint;
  } else if (name != SegmentName(segment)) {
    return std::nullopt;
  }
  return file;
}

}  // namespace

std::string SegmentName(const SegmentInfo& segment) { return SegmentStem(segment) + ".segment"; }
std::string IndexName(const SegmentInfo& segment) { return SegmentStem(segment) + ".index"; }
std::string CheckpointName(std::uint64_t number) { return Formatted("%020d.checkpoint", number); }

bool IsLost(const absl::Status& failure) {
  return os::IsMissing(failure) || ErrorOf(failure) == Error::kCorrupt;
}

bool IsNoDamage(const absl::Status& failure) {
  return ErrorOf(failure) == Error::kUnsupported || IsShortage(failure);
}

std::string Directory::PathOf(std::string_view name) const {
  return std::string(path_).append("/").append(name);
}

std::string Directory::PathOfNew(std::string_view name) const {
  std::string path = PathOf(name);
  const os::Lock lock(mutex_);
  if (new_paths_) new_paths_->push_back(path);
  return path;
}

absl::StatusOr<std::shared_ptr<os::FileSystem>> Directory::Pinned() const {
  const os::Lock lock(mutex_);
  if (closed_) return MakeError(Error::kClosed, "the log is closed; open it again");
  if (pinned_ == nullptr) {
    ASSIGN_OR_RETURN(pinned_, files_->Pin(path_));
    if (pinned_ == nullptr) pinned_ = files_;
  }
  return pinned_;
}

absl::Status Directory::Make() const {
  const os::Lock lock(mutex_);
  return (pinned_ != nullptr ? pinned_ : files_)->CreateDirectory(path_);
}

absl::StatusOr<std::unique_ptr<os::FileLock>> Directory::Lock() const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->Lock(path_);
}

absl::StatusOr<std::shared_ptr<os::LocalListener>> Directory::Listen(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->Listen(path_, name);
}

void Directory::RemoveSocket(std::string_view name) const {
  if (const auto files = Pinned(); files.ok()) (*files)->RemoveSocket(PathOf(name));
}

void Directory::Close() {
  const os::Lock lock(mutex_);
  closed_ = true;
  pinned_.reset();
}

absl::StatusOr<std::vector<std::string>> Directory::Names() const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->List(path_);
}

absl::StatusOr<std::vector<NumberedFile>> Directory::List() const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, Names());
  std::vector<NumberedFile> numbered;
  for (const std::string& name : names) {
    if (auto file = ParseFileName(name)) numbered.push_back(*std::move(file));
  }
  return numbered;
}

absl::StatusOr<std::unique_ptr<os::File>> Directory::Open(std::string_view name,
                                                          os::OpenMode mode) const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->Open(mode == os::OpenMode::kCreate ? PathOfNew(name) : PathOf(name), mode);
}

absl::StatusOr<std::uint64_t> Directory::SizeOf(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->SizeOf(PathOf(name));
}

absl::StatusOr<std::uint64_t> Directory::FreeBytes() const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->FreeBytes(path_);
}

absl::StatusOr<std::string> Directory::Read(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto file, Open(name, os::OpenMode::kRead));
  ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  std::string bytes(size, '\0');
  ASSIGN_OR_RETURN(const std::size_t got, file->Read(0, absl::MakeSpan(bytes)));
  bytes.resize(got);
  return bytes;
}

absl::Status Directory::Write(std::string_view name, std::string_view bytes, bool sync) const {
  ASSIGN_OR_RETURN(const auto file, Open(name, os::OpenMode::kCreate));
  absl::Status status = sync ? WriteBulk(*file, 0, bytes) : file->Write(0, bytes);
  if (status.ok() && sync) status = file->Sync();
  if (!status.ok()) Remove(name).IgnoreError();
  return status;
}

absl::Status Directory::WriteBulk(os::File& file, std::uint64_t position,
                                  std::string_view bytes) const {
  constexpr std::size_t kPiece = 128 << 10;
  for (; paced_ && bytes.size() > kPiece; bytes.remove_prefix(kPiece), position += kPiece) {
    RETURN_IF_ERROR(file.Write(position, bytes.substr(0, kPiece)));
    RETURN_IF_ERROR(file.WriteBack());
  }
  return file.Write(position, bytes);
}

absl::Status Directory::Rename(std::string_view from, std::string_view to) const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  return files->Rename(PathOf(from), PathOfNew(to));
}

absl::Status Directory::Remove(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  const absl::Status status = OrOutOfMemory([&] { return files->Remove(PathOf(name)); });
  return os::IsMissing(status) ? absl::OkStatus() : status;
}

void Directory::NoteNewFiles() {
  const os::Lock lock(mutex_);
  new_paths_.emplace();
}

void Directory::RemoveNewFiles() {
  const os::Lock lock(mutex_);
  if (pinned_ == nullptr || !new_paths_) return;
  os::FileSystem& files = *pinned_;
  for (; !new_paths_->empty(); new_paths_->pop_back()) {
    const std::string& path = new_paths_->back();
    HadMemoryFor([&] { files.Remove(path).IgnoreError(); });  // Only a failure's message needs it.
  }
}

absl::Status Directory::Sync() {
  ASSIGN_OR_RETURN(const auto files, Pinned());
  const os::Lock lock(syncing_);
  if (sync_failed_) {
    return Fail(Error::kIo, "an earlier sync of %s failed; check the disk, then reopen the log",
                Quoted(path_));
  }
  const absl::Status status = files->SyncDirectory(path_);
  if (status.ok()) return status;
  sync_failed_ = true;
  return MakeError(Error::kIo, MessageOf(status));
}

absl::Status Directory::WriteCheckpoint(const format::CheckpointInfo& checkpoint,
                                        std::string_view state) const {
  return Write(CheckpointName(checkpoint.number),
               format::Wrap(format::FileKind::kCheckpoint, state, checkpoint.salt), /*sync=*/true);
}

absl::StatusOr<std::string> Directory::ReadCheckpoint(
    const format::CheckpointInfo& checkpoint) const {
  const std::string name = CheckpointName(checkpoint.number);
  const absl::StatusOr<std::string> bytes = Read(name);
  RETURN_IF_ERROR(Required(bytes.status(), name));
  ASSIGN_OR_RETURN(
      const std::string_view payload,
      format::Unwrap(format::FileKind::kCheckpoint, *bytes, PathOf(name), checkpoint.salt));
  return std::string(payload);
}

absl::Status Directory::Required(const absl::Status& status, std::string_view name) const {
  return os::IsMissing(status) ? format::Corrupt(PathOf(name), 0, "the file is missing") : status;
}

}  // namespace oncelog::storage
