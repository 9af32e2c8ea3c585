// The host's logger runs in the middle of the log's own work, and must not harm it.
#include <string>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(HostCode, LogFixture, kFastestMode);

// A compressed batch waits outside the journal while the cleaner makes room, and tells the logger.
TEST_P(HostCode, LoggerThatAppendsToAnotherLogLeavesTheBatchUnderWayWhole) {
  const auto diary = Must(Open(options_, "diary"));
  ASSERT_OK(diary->CreateTopic("t", {.compression = Compression::kLz4}));
  int entries = 0;
  options_.max_bytes = 128 << 10;
  options_.logger = [&](Severity, std::string_view) {
    ++entries;
    EXPECT_OK(diary->Append(kT0, Batch(std::string(900, 'd'))));
  };
  Reopen();
  ASSERT_OK(log_->AlterTopic("t", {.partitions = 2, .compression = Compression::kLz4}));
  while (log_->Append(kU0, Batch(std::string(1000, 'f'))).ok()) {
  }
  ASSERT_OK(log_->DeleteBefore(kU0, Marks(kU0).end));

  entries = 0;
  const std::string payment(1000, 'p');
  ASSERT_OK(log_->Append(kT0, Batch(payment)));
  ASSERT_GT(entries, 0) << "the append did not have to clean";
  AcrossRestarts([&] { EXPECT_EQ(Read(kT0), payment); });
  log_.reset();
}

}  // namespace
}  // namespace oncelog::test
