// A file system that lets a test act in the middle of a read.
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
    return files_->Open(path, mode);
  }
  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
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

 private:
  std::string suffix_;
  std::function<absl::Status()> hook_;
  const std::shared_ptr<os::FileSystem> files_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_EMBEDDED_HOOKED_FILES_H_
