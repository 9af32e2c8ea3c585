#include "storage/segments/directory.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "support/status.h"

namespace oncelog::storage {
namespace {

// Takes writes from front to back, and notes how much each WriteBack() finds.
class PacedFile final : public os::File {
 public:
  absl::Status Write(std::uint64_t position, std::string_view more) override {
    EXPECT_EQ(position, bytes.size());
    bytes += more;
    return absl::OkStatus();
  }
  absl::Status WriteBack() override {
    written_back.push_back(bytes.size());
    return answer;
  }

  std::string bytes;
  std::vector<std::size_t> written_back;
  absl::Status answer;

 private:
  absl::StatusOr<std::uint64_t> Size() override { return 0; }
  absl::StatusOr<std::size_t> Read(std::uint64_t /*position*/, absl::Span<char> /*into*/) override {
    return 0;
  }
  absl::Status Allocate(std::uint64_t /*size*/) override { return answer; }
  absl::Status Truncate(std::uint64_t /*size*/) override { return answer; }
  absl::Status Sync() override { return answer; }
  absl::StatusOr<std::shared_ptr<os::Mapping>> Map(std::size_t /*size*/,
                                                   bool /*writable*/) override {
    return nullptr;
  }
};

TEST(Directory, PacesBulkWritesOnlyWhenAskedAndReportsTheirFailure) {
  Directory directory(os::NewMemoryFileSystem(), "log");
  const std::string bytes = std::string(150'000, 'a') + std::string(150'000, 'b');
  PacedFile at_once;
  ASSERT_OK(directory.WriteBulk(at_once, 0, bytes));
  EXPECT_THAT(at_once.written_back, testing::IsEmpty());

  directory.PaceBulkWrites();
  PacedFile paced;
  ASSERT_OK(directory.WriteBulk(paced, 0, bytes));
  EXPECT_TRUE(paced.bytes == bytes);
  EXPECT_THAT(paced.written_back, testing::ElementsAre(128 << 10, 256 << 10));

  paced.answer = MakeError(Error::kIo, "a bad sector");
  EXPECT_ERROR(directory.WriteBulk(paced, bytes.size(), bytes), kIo);
}

}  // namespace
}  // namespace oncelog::storage
