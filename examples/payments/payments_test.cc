// Unit tests for a service, with no broker, disk, thread or sleep.
#include "payments.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

namespace payments {
namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)
using oncelog::Answer;

TEST(Payments, RetryAfterAPowerCutGetsTheFirstAnswer) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  auto inbox = Open(log).value();
  EXPECT_THAT(Pay(*inbox, "k1", {"ada", "bob", 20}), SucceedsWith(Answer{"declined"}));
  EXPECT_THAT(Pay(*inbox, "k2", {"bank", "ada", 50}), Succeeds());

  simulation.PowerCut();
  ASSERT_THAT(simulation.Restart(), Succeeds());
  inbox = Open(log).value();
  EXPECT_THAT(Pay(*inbox, "k1", {"ada", "bob", 20}), SucceedsWith(Answer{"declined", true}));
  EXPECT_THAT(Pay(*inbox, "k2", {"bank", "ada", 60}), FailsWith(oncelog::Error::kKeyReused));
  EXPECT_THAT(inbox->Get("ada"), SucceedsWith("50"));
}

// The clients send everything again after each restart, and must hear the same each time.
TEST(Payments, IsExactlyOnce) {
  const auto app = [](oncelog::Log& log) -> absl::Status {
    const auto inbox = Open(log);
    TRY(inbox.status());
    const auto expect = [&](const char* key, const Transfer& transfer, const char* wanted) {
      const absl::StatusOr<Answer> answer = Pay(**inbox, key, transfer);
      if (answer.ok()) EXPECT_EQ(answer->value, wanted);
      return answer.status();
    };
    TRY(expect("k1", {"ada", "bob", 20}, "declined"));
    TRY(expect("k2", {"bank", "ada", 50}, "paid, -50 left"));
    TRY(expect("k3", {"ada", "bob", 20}, "paid, 30 left"));
    TRY(expect("k1", {"ada", "bob", 20}, "declined"));
    return expect("k3", {"ada", "bob", 20}, "paid, 30 left");
  };
  EXPECT_THAT(CheckExactlyOnce({.app = app}), IsExactlyOnce());
}

}  // namespace
}  // namespace payments
