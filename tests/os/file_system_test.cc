// The contract of os::FileSystem, which the real one and both imitations must keep alike.
#include "os/file_system.h"

#include <cstring>
#include <string>

#include "gmock/gmock.h"
#include "harness/dice.h"
#include "harness/sim_clock.h"
#include "harness/sim_disk.h"
#include "support/files.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::os {
namespace {

using test::Must;
using test::ReadFile;

class FileSystemTest : public testing::TestWithParam<std::string> {
 protected:
  FileSystemTest() {
    if (GetParam() == "Memory") files_ = NewMemoryFileSystem();
    if (GetParam() == "Simulated") files_ = std::make_shared<harness::SimDisk>();
    EXPECT_OK(files_->CreateDirectory(directory_));
  }

  std::unique_ptr<File> Create() { return Must(files_->Open(path_, OpenMode::kCreate)); }

  test::TempDir scratch_;
  std::shared_ptr<FileSystem> files_ = PosixFileSystem();
  const std::string directory_ = scratch_ / "with/parents";
  const std::string path_ = directory_ + "/file";
};

TEST_P(FileSystemTest, RandomEditsMatchAStringThroughReadsAndMappings) {
  harness::Dice dice(test::Seed());
  const auto file = Create();
  std::shared_ptr<Mapping> mapping;
  std::size_t mapped = 0;
  std::string model;
  for (int step = 0; step < 400; ++step) {
    const std::size_t at = dice.Below(dice.Percent(20) ? 900'000U : model.size() + 100);
    const std::string bytes(1 + dice.Below(5000U), static_cast<char>(dice.Below(3)));
    switch (dice.Below(6)) {
      case 0:
        ASSERT_OK(file->Truncate(at));
        model.resize(std::min(at, model.size()));
        break;
      case 1:
        ASSERT_OK(file->Allocate(at));
        model.resize(std::max(at, model.size()));
        break;
      case 2:
        mapping = nullptr;
        mapped = at + 1;
        mapping = Must(file->Map(mapped, /*writable=*/false));
        ASSERT_NE(mapping, nullptr);
        break;
      default:
        ASSERT_OK(file->Write(at, bytes));
        model.resize(std::max(at + bytes.size(), model.size()));
        model.replace(at, bytes.size(), bytes);
    }
    ASSERT_TRUE(ReadFile(*files_, path_) == model) << "step " << step;
    if (mapping == nullptr) continue;
    const std::size_t shown = std::min(mapped, model.size());
    ASSERT_OK(mapping->Load(0, shown));
    ASSERT_EQ(std::memcmp(mapping->data(), model.data(), shown), 0) << "step " << step;
  }
}

TEST_P(FileSystemTest, HugeMappingsOfASmallFileAgreeAndOutliveIt) {
  auto file = Create();
  ASSERT_OK(file->Allocate(8192));
  const auto writer = Must(file->Map(1 << 30, /*writable=*/true));
  const auto reader = Must(Must(files_->Open(path_, OpenMode::kRead))->Map(1 << 30, false));
  if (writer != nullptr) {
    writer->PrepareToWrite(5000, 1 << 20);
    std::memcpy(writer->data() + 5000, "seen", 4);
  } else {
    ASSERT_EQ(GetParam(), "Posix") << "only a real file system may copy on write";
    ASSERT_OK(file->Write(5000, "seen"));
  }
  EXPECT_OK(file->Sync());
  EXPECT_EQ(ReadFile(*files_, path_).substr(5000, 4), "seen");
  file = nullptr;
  ASSERT_OK(files_->Remove(path_));
  EXPECT_OK(reader->Load(5000, 4));
  EXPECT_EQ(std::string(reader->data() + 5000, 4), "seen");
  EXPECT_ERROR(reader->Load(1 << 30, 1), kIo, path_);
}

TEST_P(FileSystemTest, ReadsStopAtTheEndAndReadersCannotWrite) {
  ASSERT_OK(Create()->Write(0, "abc"));
  const auto file = Must(files_->Open(path_, OpenMode::kRead));
  std::string buffer(8, '-');
  EXPECT_EQ(Must(file->Read(1, absl::MakeSpan(buffer))), 2U);
  EXPECT_EQ(Must(file->Read(9, absl::MakeSpan(buffer))), 0U);
  EXPECT_EQ(buffer, "bc------");
  EXPECT_ERROR(file->Write(0, "x"), kIo, path_);
  EXPECT_EQ(Must(file->Map(4096, /*writable=*/true)), nullptr);
  EXPECT_EQ(Must(Create()->Size()), 0U);
}

TEST_P(FileSystemTest, SyncedBytesAreReadFromTheDiskAtAnyPosition) {
  std::string bytes(200'003, 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  const auto written = Create();
  ASSERT_OK(written->Write(0, bytes));
  ASSERT_OK(written->Sync());
  const auto file = Must(files_->Open(path_, OpenMode::kReadFromDisk));
  for (const std::size_t position : {0, 1, 65'535, 65'536, 199'999, 200'003, 200'004, 300'000}) {
    std::string got(70'000, '-');
    got.resize(Must(file->Read(position, absl::MakeSpan(got))));
    EXPECT_TRUE(got == bytes.substr(std::min(position, bytes.size()), 70'000)) << position;
  }
  EXPECT_ERROR(file->Write(0, "x"), kIo, path_);
}

TEST_P(FileSystemTest, NamesAreListedRenamedAndRemoved) {
  test::WriteFile(*files_, directory_ + "/b", "new");
  test::WriteFile(*files_, path_, "older");
  ASSERT_OK(files_->CreateDirectory(directory_ + "/a"));
  ASSERT_OK(files_->CreateDirectory(directory_ + "/a"));
  test::WriteFile(*files_, directory_ + "/a/inner", "");
  EXPECT_THAT(Must(files_->List(directory_)), testing::ElementsAre("a", "b", "file"));
  ASSERT_OK(files_->Rename(directory_ + "/b", path_));
  EXPECT_EQ(Must(files_->SizeOf(path_)), 3U);
  ASSERT_OK(files_->Remove(path_));
  EXPECT_THAT(Must(files_->List(directory_)), testing::ElementsAre("a"));
}

TEST_P(FileSystemTest, WhatIsMissingIsNamed) {
  for (const absl::Status& status :
       {files_->Open(path_, OpenMode::kWrite).status(), files_->SizeOf(path_).status(),
        files_->Open(path_ + "/x", OpenMode::kCreate).status(), files_->Remove(path_),
        files_->Rename(path_, path_ + "2"), files_->List(path_).status(),
        files_->SyncDirectory(path_), files_->Lock(path_).status()}) {
    EXPECT_ERROR(status, kIo, path_);
    EXPECT_TRUE(IsMissing(status)) << status;
  }
}

TEST_P(FileSystemTest, ALockHasOneHolder) {
  auto lock = Must(files_->Lock(directory_));
  EXPECT_ERROR(files_->Lock(directory_), kLocked, directory_);
  EXPECT_FALSE(IsMissing(files_->Lock(directory_).status()));
  lock = nullptr;
  EXPECT_OK(files_->Lock(directory_));
}

INSTANTIATE_TEST_SUITE_P(All, FileSystemTest, testing::Values("Posix", "Memory", "Simulated"),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace oncelog::os
