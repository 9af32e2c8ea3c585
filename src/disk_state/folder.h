// The directory of one store, held against all other users.
#ifndef ONCELOG_DISK_STATE_FOLDER_H_
#define ONCELOG_DISK_STATE_FOLDER_H_

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace oncelog::disk_state {

// RocksDB's own lock would refuse a second user, and cannot be held while a store is deleted. But
// the second may be the very instance that has just fenced the first.
class Folder {
 public:
  // Takes the first of `parent`/0, `parent`/1, ... that nobody holds, and creates it if need be.
  static absl::StatusOr<std::unique_ptr<Folder>> Take(const std::filesystem::path& parent);

  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace oncelog::disk_state

#endif  // ONCELOG_DISK_STATE_FOLDER_H_
