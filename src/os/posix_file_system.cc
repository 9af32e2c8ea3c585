#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/status.h"
#include "os/errors.h"
#include "os/file_system.h"
#include "os/local_socket.h"
#include "os/posix.h"

namespace oncelog::os {
namespace {

class PosixFiles final : public FileSystem {
 public:
  explicit PosixFiles(std::shared_ptr<const Anchor> anchor) : anchor_(std::move(anchor)) {}

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    return OpenPosixFile(anchor_, path, mode);
  }

  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
    struct stat facts = {};
    const Anchor::Place place = anchor_->Locate(path);
    RETURN_IF_ERROR(
        anchor_->Check(fstatat(place.directory, place.name, &facts, 0), "measure", path));
    return static_cast<std::uint64_t>(facts.st_size);
  }

  absl::Status Remove(const std::string& path) override {
    const Anchor::Place place = anchor_->Locate(path);
    return anchor_->Check(unlinkat(place.directory, place.name, 0), "remove", path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const Anchor::Place source = anchor_->Locate(from);
    const Anchor::Place target = anchor_->Locate(to);
    return anchor_->Check(renameat(source.directory, source.name, target.directory, target.name),
                          "rename", from);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    ASSIGN_OR_RETURN(Descriptor descriptor, anchor_->Open(directory, O_RDONLY | O_DIRECTORY));
    const auto close_stream = [](DIR* opened) { closedir(opened); };
    const std::unique_ptr<DIR, decltype(close_stream)> stream(fdopendir(descriptor.number()));
    if (stream == nullptr) return FileError("list", directory, errno);
    descriptor.Release();
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());  // NOLINT(*-mt-unsafe): our own stream.
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    if (errno != 0) return FileError("list", directory, errno);
    if (names.empty()) RETURN_IF_ERROR(anchor_->CheckNotDeleted());
    std::sort(names.begin(), names.end());
    return names;
  }

  absl::Status CreateDirectory(const std::string& directory) override {
    if (anchor_->Held(directory)) return anchor_->CheckNotDeleted();
    std::filesystem::path path;
    for (const std::filesystem::path& part : std::filesystem::path(directory)) {
      const std::string parent = path.empty() ? "." : path.string();
      path /= part;
      const Anchor::Place place = anchor_->Locate(path.native());
      if (faccessat(place.directory, place.name, F_OK, 0) == 0) continue;
      if (mkdirat(place.directory, place.name, 0777) != 0 && errno != EEXIST) {
        return FileError("create the directory", path, errno);
      }
      RETURN_IF_ERROR(SyncDirectory(parent));
    }
    RETURN_IF_ERROR(anchor_->Open(directory, O_PATH | O_DIRECTORY).status());
    // Whoever made it may not have synced its name. A parent that we may not read is not ours.
    const std::string parent = path / "..";
    return access(parent.c_str(), R_OK | W_OK) == 0 ? SyncDirectory(parent) : absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    if (const std::optional<int> held = anchor_->Held(directory)) return Sync(*held, directory);
    ASSIGN_OR_RETURN(const Descriptor opened, anchor_->Open(directory, O_RDONLY | O_DIRECTORY));
    return Sync(opened.number(), directory);
  }

  absl::StatusOr<std::uint64_t> FreeBytes(const std::string& directory) override {
    ASSIGN_OR_RETURN(const Descriptor opened, anchor_->Open(directory, O_PATH | O_DIRECTORY));
    struct statvfs facts = {};
    RETURN_IF_ERROR(CheckCall(fstatvfs(opened.number(), &facts), "measure", directory));
    return std::uint64_t{facts.f_bavail} * facts.f_frsize;
  }

  std::uint64_t DescriptorLimit() override {
    rlimit limit = {};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& directory) override {
    return LockDirectory(*anchor_, directory);
  }

  absl::StatusOr<std::shared_ptr<LocalListener>> Listen(const std::string& directory,
                                                        std::string_view name) override {
    return LocalListener::Open(*anchor_, directory, name);
  }

  void RemoveSocket(const std::string& path) override {
    const auto [directory, name] = anchor_->Locate(path);
    struct stat facts = {};
    if (fstatat(directory, name, &facts, 0) != 0 || !S_ISSOCK(facts.st_mode)) return;
    unlinkat(directory, name, 0);
  }

  absl::StatusOr<std::shared_ptr<FileSystem>> Pin(const std::string& directory) override {
    ASSIGN_OR_RETURN(Descriptor opened, anchor_->Open(directory, O_RDONLY | O_DIRECTORY));
    return std::make_shared<PosixFiles>(std::make_shared<Anchor>(std::move(opened), directory));
  }

 private:
  static absl::Status Sync(int descriptor, const std::string& directory) {
    const int result = Uninterrupted([&] { return fsync(descriptor); });
    // Some remote file systems change directories at once, and refuse to sync them.
    return result != 0 && errno == EINVAL ? absl::OkStatus() : CheckCall(result, "sync", directory);
  }

  const std::shared_ptr<const Anchor> anchor_;
};

}  // namespace

std::shared_ptr<FileSystem> PosixFileSystem() {
  return std::make_shared<PosixFiles>(std::make_shared<Anchor>());
}

}  // namespace oncelog::os
