#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/status.h"
#include "os/directory_tree.h"
#include "os/errors.h"
#include "os/file_image.h"
#include "os/file_system.h"
#include "os/sync.h"

namespace oncelog::os {
namespace {

struct MemoryNode {
  Mutex mutex{LockRank::kLeaf};
  FileImage image ABSL_GUARDED_BY(mutex);
};

// Memory has no bad sectors and raises no SIGBUS: past the file's end it shows zeros.
class MemoryMapping final : public Mapping {
 public:
  MemoryMapping(std::shared_ptr<char> data, std::size_t size, std::string path)
      : data_(std::move(data)), size_(size), path_(std::move(path)) {}

  char* data() const override { return data_.get(); }

  absl::Status Load(std::uint64_t position, std::size_t size) const override {
    const bool within = position <= size_ && size <= size_ - position;
    return within ? absl::OkStatus() : FileError("read", path_, EIO);
  }

 private:
  const std::shared_ptr<char> data_;
  const std::size_t size_;
  const std::string path_;
};

class MemoryFile final : public File {
 public:
  MemoryFile(std::shared_ptr<MemoryNode> node, std::string path, bool writable)
      : node_(std::move(node)), path_(std::move(path)), writable_(writable) {}

  absl::StatusOr<std::uint64_t> Size() override {
    const os::Lock guard(node_->mutex);
    return node_->image.size();
  }

  absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) override {
    const os::Lock guard(node_->mutex);
    return node_->image.Read(position, into);
  }

  absl::Status Write(std::uint64_t position, std::string_view bytes) override {
    return Change([&](FileImage& image) { image.Write(position, bytes); });
  }

  absl::Status Allocate(std::uint64_t size) override {
    return Change([&](FileImage& image) { image.Resize(std::max(size, image.size())); });
  }

  absl::Status Truncate(std::uint64_t size) override {
    return Change([&](FileImage& image) { image.Resize(std::min(size, image.size())); });
  }

  absl::Status Sync() override { return absl::OkStatus(); }

  absl::StatusOr<std::shared_ptr<Mapping>> Map(std::size_t size, bool writable) override {
    const os::Lock guard(node_->mutex);
    std::shared_ptr<char> data =
        writable && !writable_ ? nullptr : node_->image.Map(size, writable);
    if (data == nullptr) return std::shared_ptr<Mapping>();
    return std::make_shared<MemoryMapping>(std::move(data), size, path_);
  }

 private:
  template <typename Edit>
  absl::Status Change(Edit edit) {
    if (!writable_) return FileError("write", path_, EBADF);
    const os::Lock guard(node_->mutex);
    edit(node_->image);
    return absl::OkStatus();
  }

  const std::shared_ptr<MemoryNode> node_;
  const std::string path_;
  const bool writable_;
};

class MemoryFiles final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    const os::Lock guard(mutex_);
    const bool create = mode == OpenMode::kCreate;
    ASSIGN_OR_RETURN(auto node, create ? tree_.FindOrCreate(path) : tree_.Find(path));
    auto file = std::make_unique<MemoryFile>(std::move(node), path, IsForWriting(mode));
    if (create) RETURN_IF_ERROR(file->Truncate(0));
    return file;
  }

  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<File> file, Open(path, OpenMode::kRead));
    return file->Size();
  }

  absl::Status Remove(const std::string& path) override {
    const os::Lock guard(mutex_);
    return tree_.Remove(path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const os::Lock guard(mutex_);
    return tree_.Rename(from, to);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    const os::Lock guard(mutex_);
    return tree_.List(directory);
  }

  absl::Status CreateDirectory(const std::string& directory) override {
    const os::Lock guard(mutex_);
    tree_.CreateDirectory(directory);
    return absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    const os::Lock guard(mutex_);
    return tree_.CheckDirectory(directory);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& directory) override {
    const os::Lock guard(mutex_);
    return tree_.Lock(directory);
  }

 private:
  Mutex mutex_{LockRank::kMemoryFiles};
  DirectoryTree<MemoryNode> tree_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<FileSystem> NewMemoryFileSystem() { return std::make_shared<MemoryFiles>(); }

}  // namespace oncelog::os
