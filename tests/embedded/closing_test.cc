// What becomes of the records that producers hold while they, or their log, close.
#include <utility>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

// Runs a hook once, between an append and its answer.
class AfterAppend final : public engine::Interceptor {
 public:
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override {
    absl::Status status = perform();
    if (hook && request.kind == Request::Kind::kAppend) std::exchange(hook, nullptr)();
    return status;
  }
  std::function<void()> hook;
};

ONCELOG_SUITE(Closing, LogFixture, kSyncedMode);

TEST_P(Closing, BusyProducerDoesNotCostAnotherItsBatch) {
  std::unique_ptr<Producer> busy;
  int left = 1;
  busy = Must(log_->NewProducer({.on_delivery = [&](const auto&, const auto&) {
    if (left-- > 0) busy->Send("t", 0, {.value = "next"}).IgnoreError();
  }}));
  const auto quiet = Must(log_->NewProducer({.linger = seconds(1)}));
  ASSERT_OK(quiet->Send("u", {.value = "payment"}));
  ASSERT_OK(busy->Send("t", 0, {.value = "first"}));
  ASSERT_OK(log_->Close());
  Reopen();
  EXPECT_EQ(Read(kU0), "payment");
}

TEST_P(Closing, SendDuringCloseIsStoredOrRefused) {
  std::unique_ptr<Producer> producer;
  std::optional<absl::Status> sent;
  producer = Must(log_->NewProducer({.on_delivery = [&](const auto&, const auto&) {
    if (!sent) sent = producer->Send("u", {.value = "late"});
  }}));
  ASSERT_OK(producer->Send("u", {.value = "first"}));
  Reopen();
  ASSERT_TRUE(sent);
  EXPECT_EQ(Read(kU0), sent->ok() ? "first late" : "first");
}

TEST_P(Closing, SendDuringDestructionIsStoredOrRefused) {
  Producer* self = nullptr;
  std::optional<absl::Status> sent;
  int callbacks = 0;
  auto producer = Must(log_->NewProducer({.on_delivery = [&](const auto&, const auto&) {
    if (++callbacks == 1) sent = self->Send("u", {.value = "late"});
  }}));
  self = producer.get();
  ASSERT_OK(producer->Send("u", {.value = "first"}));
  producer.reset();
  Reopen();
  ASSERT_TRUE(sent);
  EXPECT_EQ(callbacks, sent->ok() ? 2 : 1);
  EXPECT_EQ(Read(kU0), sent->ok() ? "first late" : "first");
}

TEST_P(Closing, BatchAppendedJustBeforeTheLogStopsGetsItsCallback) {
  const auto between = std::make_shared<AfterAppend>();
  log_.reset();
  log_ = Must(LogAccess::Open({files_, clock_, between}, PathOf("log"), options_));
  int callbacks = 0;
  const auto producer = Must(log_->NewProducer(
      {.linger = Duration(0), .on_delivery = [&](const auto&, const auto&) { ++callbacks; }}));
  between->hook = [&] {
    EXPECT_OK(log_->Sync());
    LogAccess::Kill(*log_);
  };
  ASSERT_OK(producer->Send("u", {.value = "stored"}));
  producer->Flush().IgnoreError();
  EXPECT_EQ(callbacks, 1);
  Reopen();
  EXPECT_EQ(Read(kU0), "stored");
}

TEST_P(Closing, ReportsDroppedRecordsThatNoFlushHas) {
  options_.max_bytes = 64 << 10;
  for (const bool flushed : {false, true}) {
    Reopen();
    while (log_->Append(kT0, Batch(std::string(9000, 'x'))).ok()) continue;
    const auto producer = Must(log_->NewProducer());
    ASSERT_OK(producer->Send("u", {.value = "payment"}));
    Advance(seconds(1));
    if (flushed) EXPECT_ERROR(producer->Flush(), kDiskFull);
    EXPECT_EQ(ErrorOf(log_->Close()), flushed ? Error::kNone : Error::kDiskFull);
    log_.reset();
  }
}

TEST_P(Closing, CommitFailsOnceCloseHasDroppedOneOfItsRecords) {
  std::unique_ptr<Producer> producer;
  absl::Status committed;
  const auto commit_if_dropped = [&](const auto&, const absl::StatusOr<Offset>& offset) {
    if (!offset.ok()) committed = producer->CommitTransaction();
  };
  producer = Transactional(
      {.transactional_id = "p", .linger = hours(1), .on_delivery = commit_if_dropped});
  ASSERT_OK(producer->Send("t", 0, {.value = "debit"}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(producer->Send("t", 1, {.value = "credit"}));
  Reopen();
  EXPECT_ERROR(committed, kClosed);
  EXPECT_EQ(Read(kT0), "");
}

}  // namespace
}  // namespace oncelog::test
