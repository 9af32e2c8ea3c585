// Whole files, on any os::FileSystem.
#ifndef ONCELOG_TESTS_SUPPORT_FILES_H_
#define ONCELOG_TESTS_SUPPORT_FILES_H_

#include <map>
#include <string>
#include <string_view>

#include "os/file_system.h"
#include "support/status.h"

namespace oncelog::test {

inline std::string ReadFile(os::FileSystem& files, const std::string& path) {
  const auto file = Must(files.Open(path, os::OpenMode::kRead));
  std::string bytes(Must(file->Size()), '\0');
  bytes.resize(Must(file->Read(0, absl::MakeSpan(bytes))));
  return bytes;
}

// Durably, name and all.
inline void WriteFile(os::FileSystem& files, const std::string& path, std::string_view bytes) {
  const auto file = Must(files.Open(path, os::OpenMode::kCreate));
  ASSERT_OK(file->Write(0, bytes));
  ASSERT_OK(file->Sync());
  ASSERT_OK(files.SyncDirectory(path.substr(0, path.rfind('/'))));
}

// Each file's bytes, by name.
using Snapshot = std::map<std::string, std::string>;

inline Snapshot ReadDirectory(os::FileSystem& files, const std::string& directory) {
  Snapshot snapshot;
  const std::string prefix = directory + "/";
  for (const std::string& name : Must(files.List(directory))) {
    snapshot[name] = ReadFile(files, prefix + name);
  }
  return snapshot;
}

inline void WriteDirectory(os::FileSystem& files, const std::string& directory,
                           const Snapshot& snapshot) {
  ASSERT_OK(files.CreateDirectory(directory));
  const std::string prefix = directory + "/";
  for (const auto& [name, bytes] : snapshot) WriteFile(files, prefix + name, bytes);
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_FILES_H_
