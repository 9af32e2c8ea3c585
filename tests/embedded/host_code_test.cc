// The host's logger and callbacks run in the middle of the log's own work, and must not harm it.
#include <latch>
#include <string>

#include "embedded/fixture.h"
#include "support/eventually.h"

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

TEST_P(HostCode, SlowDeliveryCallbackDelaysNoTimeout) {
  log_ = Must(LogAccess::Open({files_, os::SystemClock()}, PathOf("threaded"),
                              {.durability = options_.durability}));
  ASSERT_OK(log_->CreateTopic("t"));
  std::latch entered(1);
  std::latch released(1);
  const auto producer =
      Must(log_->NewProducer({.linger = Duration(1), .on_delivery = [&](const auto&, const auto&) {
                                entered.count_down();
                                released.wait();
                              }}));
  ASSERT_OK(producer->Send("t", {.value = "lingers"}));
  entered.wait();

  EXPECT_OK(txns().Begin(Must(txns().Init("hangs", {.timeout = Duration(1)}))));
  EXPECT_TRUE(Eventually([&] { return txns().ListOpen().empty(); }, seconds(30)));
  released.count_down();
}

}  // namespace
}  // namespace oncelog::test
