// The names of a file system that lives in memory.
#ifndef ONCELOG_OS_DIRECTORY_TREE_H_
#define ONCELOG_OS_DIRECTORY_TREE_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "os/errors.h"
#include "os/file_system.h"

namespace oncelog::os {

// What comes before the last slash; empty for the root and for a bare name.
inline std::string ParentOf(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string::npos ? 0 : slash);
}

// Paths are compared as they are spelled. The calls are FileSystem's. Not thread-safe.
template <typename Node>
class DirectoryTree {
 public:
  using Files = std::map<std::string, std::shared_ptr<Node>>;

  // By path.
  Files& files() { return files_; }

  absl::Status CheckDirectory(const std::string& directory) const {
    return directory.empty() || directories_.contains(directory) ? absl::OkStatus()
                                                                 : MissingError(directory);
  }

  absl::StatusOr<std::shared_ptr<Node>> Find(const std::string& path) const {
    const auto found = files_.find(path);
    if (found == files_.end()) return MissingError(path);
    return found->second;
  }

  absl::StatusOr<std::shared_ptr<Node>> FindOrCreate(const std::string& path) {
    RETURN_IF_ERROR(CheckDirectory(ParentOf(path)));
    std::shared_ptr<Node>& node = files_[path];
    if (node == nullptr) node = std::make_shared<Node>();
    return node;
  }

  absl::Status Remove(const std::string& path) {
    return files_.erase(path) != 0 ? absl::OkStatus() : MissingError(path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) {
    ASSIGN_OR_RETURN(std::shared_ptr<Node> node, Find(from));
    files_.erase(from);
    files_[to] = std::move(node);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) const {
    RETURN_IF_ERROR(CheckDirectory(directory));
    std::set<std::string> names;
    const auto offer = [&](const std::string& path) {
      if (ParentOf(path) == directory) names.insert(path.substr(path.rfind('/') + 1));
    };
    for (const auto& file : files_) offer(file.first);
    for (const std::string& other : directories_) offer(other);
    return std::vector<std::string>(names.begin(), names.end());
  }

  void CreateDirectory(std::string directory) {
    for (; !directory.empty(); directory = ParentOf(directory)) directories_.insert(directory);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& directory) {
    RETURN_IF_ERROR(CheckDirectory(directory));
    std::weak_ptr<bool>& holder = locks_[directory];
    if (!holder.expired()) return LockedError(directory);
    auto lock = std::make_unique<Held>();
    holder = lock->token;
    return lock;
  }

  void BreakLocks() { locks_.clear(); }

 private:
  struct Held final : FileLock {
    std::shared_ptr<bool> token = std::make_shared<bool>();
  };

  Files files_;
  std::set<std::string> directories_;
  std::map<std::string, std::weak_ptr<bool>> locks_;
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_DIRECTORY_TREE_H_
