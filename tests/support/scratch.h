// Directories and seeds for tests.
#ifndef ONCELOG_TESTS_SUPPORT_SCRATCH_H_
#define ONCELOG_TESTS_SUPPORT_SCRATCH_H_

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

namespace oncelog::test {

// A new directory, removed with all in it.
class TempDir {
 public:
  TempDir() : TempDir(std::filesystem::temp_directory_path()) {}
  explicit TempDir(const std::filesystem::path& parent) {
    std::string pattern = parent / "oncelog-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) std::abort();
    path_ = pattern;
  }
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// The seed of a randomised test, printed: ONCELOG_SEED, else 1.
inline std::uint64_t Seed() {
  const char* text = std::getenv("ONCELOG_SEED");
  const std::uint64_t seed = text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
  std::cout << "ONCELOG_SEED=" << seed << '\n';
  return seed;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_SCRATCH_H_
