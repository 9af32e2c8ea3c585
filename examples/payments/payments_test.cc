// Unit tests for a service, with no broker, disk, thread or sleep.
#include "payments.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

namespace payments {
namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)
using oncelog::Answer;

TEST(Payments, AnswersARetryAsTheFirstTime) {
  const auto log = oncelog::Log::OpenInMemory().value();
  OrExit(log->EnsureTopic("orders"));
  const auto inbox = oncelog::Inbox::Open(*log, {.name = "shop"}).value();

  const auto order = [](oncelog::Context& context) -> absl::StatusOr<std::string> {
    const std::string number = std::to_string(std::stoi(context.Get("last").value_or("0")) + 1);
    TRY(context.Put("last", number));
    TRY(context.Send("orders", {.key = number, .value = "a kettle"}));
    return "order " + number;
  };
  const oncelog::Answer first = inbox->Handle("key-1", "POST /orders kettle", order).value();
  const oncelog::Answer retry = inbox->Handle("key-1", "POST /orders kettle", order).value();

  EXPECT_EQ(first, (Answer{"order 1", false}));
  EXPECT_EQ(retry, (Answer{"order 1", true}));
  EXPECT_THAT(ReadAll(*log, "orders"), ValuesAre("a kettle"));
}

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
