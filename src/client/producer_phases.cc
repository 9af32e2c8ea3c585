#include "client/producer_phases.h"

#include <array>
#include <cstddef>
#include <string_view>

#include "base/status.h"

namespace oncelog::client {
namespace {

absl::Status OutOfPlace(Call call, std::string_view why) {
  constexpr std::array kNames = {"Send",
                                 "Flush",
                                 "InitTransactions",
                                 "BeginTransaction",
                                 "SendOffsetsToTransaction",
                                 "SetBookmark",
                                 "CommitTransaction",
                                 "AbortTransaction"};
  return Fail(Error::kInvalidState, "%s() is out of place: %s",
              kNames[static_cast<std::size_t>(call)], why);
}

}  // namespace

absl::Status ProducerPhases::Refusal(Call call) const {
  if (phase_ == Phase::kStopped) return cause_;
  if (phase_ == Phase::kPlain) {
    return OutOfPlace(
        call, "this producer has no transactional id; set ProducerOptions::transactional_id");
  }
  if (phase_ == Phase::kUninitialized) return OutOfPlace(call, "call InitTransactions() first");
  if (call == Call::kInit) {
    return OutOfPlace(call, "it was called already, and is needed only once");
  }
  if (phase_ == Phase::kReady) {
    return OutOfPlace(call, "no transaction is open; call BeginTransaction() first");
  }
  if (phase_ == Phase::kInDoubt) {
    return OutOfPlace(call, "the outcome of a commit is unknown; call CommitTransaction() again");
  }
  if (call == Call::kBegin) {
    return OutOfPlace(call, "a transaction is open; commit or abort it first");
  }
  return Fail(Error::kTransactionAborted,
              "an earlier failure doomed the transaction; abort it and do its work again (%s)",
              MessageOf(cause_));
}

}  // namespace oncelog::client
