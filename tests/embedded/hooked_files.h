// A file system that lets a test act in the middle of a read or a sync.
#ifndef ONCELOG_TESTS_EMBEDDED_HOOKED_FILES_H_
#define ONCELOG_TESTS_EMBEDDED_HOOKED_FILES_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "os/file_system.h"

namespace oncelog::test {

class HookedFiles final : public os::FileSystem {
 public:
  explicit HookedFiles(std::shared_ptr<os::FileSystem> files) : files_(std::move(files)) {}
  absl::StatusOr<std::unique_ptr<os::File>> Open(const std::string& path,
                                                 os::OpenMode mode) override {
    if (hook_ && mode == os::OpenMode::kRead && path.ends_with(suffix_)) {
      RETURN_IF_ERROR(std::exchange(hook_, nullptr)());
    }
    ASSIGN_OR_RETURN(std::unique_ptr<os::File> file, files_->Open(path, mode));
    if ((!before_sync_ && !before_write_) || !path.ends_with(".segment")) return file;
    return std::make_unique<HookedFile>(std::move(file), before_sync_, before_write_);
  }
  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
    if (before_measure_) before_measure_(path);
    return files_->SizeOf(path);
  }
  absl::Status Remove(const std::string& path) override { return files_->Remove(path); }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return files_->Rename(from, to);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return files_->List(path);
  }
  absl::Status CreateDirectory(const std::string& path) override {
    return files_->CreateDirectory(path);
  }
  absl::Status SyncDirectory(const std::string& path) override {
    return files_->SyncDirectory(path);
  }
  absl::StatusOr<std::unique_ptr<os::FileLock>> Lock(const std::string& path) override {
    return files_->Lock(path);
  }

  // Runs `hook` once, before a file whose name ends in `suffix` is opened for reading. Its error
  // becomes that of the opening.
  void Before(std::string suffix, std::function<absl::Status()> hook) {
    suffix_ = std::move(suffix);
    hook_ = std::move(hook);
  }
  bool has_run() const { return !hook_; }

  // Runs `hook` before each sync of a segment that is opened from now on, on the syncing thread.
  void BeforeEachSync(std::function<void()> hook) { before_sync_ = std::move(hook); }

  // The same for each write. Its error becomes that of the write, which then stores nothing.
  void BeforeEachWrite(std::function<absl::Status()> hook) { before_write_ = std::move(hook); }

  // Runs `hook` before each SizeOf().
  void BeforeEachMeasure(std::function<void(const std::string& path)> hook) {
    before_measure_ = std::move(hook);
  }

 private:
  class HookedFile final : public os::File {
   public:
    HookedFile(std::unique_ptr<os::File> file, std::function<void()> before_sync,
               std::function<absl::Status()> before_write)
        : file_(std::move(file)),
          before_sync_(std::move(before_sync)),
          before_write_(std::move(before_write)) {}
    absl::StatusOr<std::uint64_t> Size() override { return file_->Size(); }
    absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) override {
      return file_->Read(position, into);
    }
    absl::Status Write(std::uint64_t position, std::string_view bytes) override {
      if (before_write_) RETURN_IF_ERROR(before_write_());
      return file_->Write(position, bytes);
    }
    absl::Status Allocate(std::uint64_t size) override { return file_->Allocate(size); }
    absl::Status Truncate(std::uint64_t size) override { return file_->Truncate(size); }
    absl::Status Sync() override {
      if (before_sync_) before_sync_();
      return file_->Sync();
    }
    absl::StatusOr<std::shared_ptr<os::Mapping>> Map(std::size_t size, bool writable) override {
      return file_->Map(size, writable);
    }

   private:
    const std::unique_ptr<os::File> file_;
    const std::function<void()> before_sync_;
    const std::function<absl::Status()> before_write_;
  };

  std::function<void()> before_sync_;
  std::function<absl::Status()> before_write_;
  std::function<void(const std::string&)> before_measure_;
  std::string suffix_;
  std::function<absl::Status()> hook_;
  const std::shared_ptr<os::FileSystem> files_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_EMBEDDED_HOOKED_FILES_H_
