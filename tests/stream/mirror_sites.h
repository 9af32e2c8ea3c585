// Logs on disk at the two ends of a mirror.
#ifndef ONCELOG_TESTS_STREAM_MIRROR_SITES_H_
#define ONCELOG_TESTS_STREAM_MIRROR_SITES_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "oncelog/mirror.h"
#include "stream/remote.h"
#include "support/scratch.h"
#include "support/words.h"

namespace oncelog::test {

// A log on disk that can be copied and put back.
class Site {
 public:
  Log& log() { return *log_; }
  void Give(const std::string& words, const std::string& topic = "t") {
    ASSERT_OK(harness::Feed(*log_, topic, Words(words)));
  }
  std::string Has(const std::string& topic = "t") { return WordsIn(*log_, topic); }

  void GiveTo(int partition, std::string_view word) {
    ASSERT_OK(log_->Append({"t", partition}, {{.value = word}}));
  }

  void Reopen() {
    log_.reset();
    log_ = Open();
  }
  void Copy(const std::string& name = "copy") {
    std::filesystem::copy(root_ / "log", root_ / name);
  }
  void TakeFromRelease(const std::string& name) {
    std::filesystem::copy(std::filesystem::path(ONCELOG_FROZEN_V1) / name, root_ / "copy");
    PutBack();
  }
  void Backup(const std::string& name = "copy") { ASSERT_OK(log_->Backup(root_ / name)); }
  // Without a copy, a new log takes its place.
  void PutBack(const std::string& name = "copy") {
    log_.reset();
    std::filesystem::remove_all(root_ / "log");
    if (exists(root_ / name)) std::filesystem::rename(root_ / name, root_ / "log");
    log_ = Open();
  }
  // Has "a b c" when `read` runs, and then only "a".
  void GoBack(const std::function<void()>& take_copy, const std::function<absl::Status()>& read) {
    Give("a");
    take_copy();
    Give("b c");
    ASSERT_OK(read());
    PutBack();
  }

 private:
  std::unique_ptr<Log> Open() {
    return Must(Log::Open(root_ / "log", {.background_threads = false}));
  }

  TempDir root_;
  std::unique_ptr<Log> log_ = Open();
};

class MirrorEnds : public testing::Test {
 protected:
  std::unique_ptr<Mirror> Between(Site& from, Site& to) {
    return Must(Mirror::Create(from.log(), to.log(), options_));
  }
  std::unique_ptr<Mirror> Start() { return Between(from_, to_); }
  absl::Status Copy() { return Start()->RunUntilIdle(); }

  // Leaves "a b c" at the destination, and "a" at the source.
  void GoBack(const std::function<void()>& take_copy) {
    from_.GoBack(take_copy, [&] { return Copy(); });
  }

  Site from_;
  Site to_;
  MirrorOptions options_ = {.name = "m", .delete_after_copy = true};
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_STREAM_MIRROR_SITES_H_
