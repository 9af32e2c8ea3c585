// Walking a segment file, and searching one that is damaged.
#include "storage/segments/frame_walker.h"

#include <string>
#include <vector>

#include "format/hash.h"
#include "gmock/gmock.h"
#include "storage/segments/directory.h"
#include "support/status.h"

namespace oncelog::storage {
namespace {

constexpr std::uint64_t kSalt = 42;

void AddFrame(std::string& file, const std::string& body) {
  const std::size_t at = file.size();
  file.resize(at + format::Frame::kMaxOverhead + body.size());
  const format::FrameBuilder frame(&file[at], {kSalt, at}, format::FrameType::kTrim, 0);
  file.resize(
      at + frame.Finish({frame.head(), body.copy(frame.head(), body.size())}, format::Hash(body)));
}

class FrameWalking : public testing::Test {
 protected:
  FrameWalker Walk(const std::string& bytes) {
    EXPECT_OK(directory_.Make());
    EXPECT_OK(directory_.Write("f", bytes, /*sync=*/false));
    file_ = test::Must(directory_.Open("f", os::OpenMode::kRead));
    return {*file_, kSalt, 0, bytes.size()};
  }

  Directory directory_{os::NewMemoryFileSystem(), "d"};
  std::unique_ptr<os::File> file_;
};

TEST_F(FrameWalking, TakesFramesOfAnySizeAcrossItsReads) {
  std::vector<std::string> bodies;
  std::string bytes;
  for (std::size_t size = 0; size < 2'000'000; size = size * 3 / 2 + 1) {
    AddFrame(bytes, bodies.emplace_back(size, 'b'));
  }
  FrameWalker walker = Walk(bytes);
  for (const std::string& body : bodies) ASSERT_TRUE(walker.Next() && walker.frame().body == body);
  EXPECT_FALSE(walker.Next());
  EXPECT_EQ(walker.next(), bytes.size());
}

TEST_F(FrameWalking, FindsFramesBehindHolesAndGarbage) {
  // Its size, 65,536, starts with two zero bytes.
  const std::string round(65'536 - format::Frame::kPrefixBytes - 1, 'r');
  for (const std::size_t hole : {1, 3, 4, 63, 64, 4090, 4096, 300'000}) {
    std::string bytes(hole, '\0');
    AddFrame(bytes, round);
    bytes += "garbage";
    AddFrame(bytes, "last");
    const std::size_t used = (bytes += "torn").size();
    FrameWalker walker = Walk(bytes + std::string(hole, '\0'));
    EXPECT_FALSE(walker.Next());
    EXPECT_TRUE(walker.Find() && walker.position() == hole && walker.frame().size == 65'536);
    EXPECT_TRUE(walker.Find() && walker.frame().body == "last");
    EXPECT_FALSE(walker.Find());
    EXPECT_EQ(walker.used(), used);
  }
}

TEST_F(FrameWalking, FrameInsideAValueIsNoFrame) {
  std::string inner;
  AddFrame(inner, "forged");
  std::string bytes;
  AddFrame(bytes, inner);
  bytes[4] = static_cast<char>(~bytes[4]);
  EXPECT_FALSE(Walk(bytes).Find());
}

}  // namespace
}  // namespace oncelog::storage
