// A payments service. Its clients send an idempotency key, and may repeat a request at will.
#ifndef ONCELOG_EXAMPLES_PAYMENTS_PAYMENTS_H_
#define ONCELOG_EXAMPLES_PAYMENTS_PAYMENTS_H_

#include <oncelog/oncelog.h>

#include <string>

#include "../errors.h"

namespace payments {

struct Transfer {
  std::string from;  // "bank" may go below zero.
  std::string to;
  int cents = 0;
};

inline absl::StatusOr<std::string> Move(const Transfer& transfer, oncelog::Context& context) {
  const auto& [from, to, cents] = transfer;
  const auto balance = [&](const auto& name) {
    return std::stoll(context.Get(name).value_or("0"));
  };
  if (cents <= 0 || (from != "bank" && balance(from) < cents)) return "declined";
  TRY(context.Put(from, std::to_string(balance(from) - cents)));
  TRY(context.Put(to, std::to_string(balance(to) + cents)));
  TRY(context.Send("debits", {.key = from, .value = std::to_string(cents)}));
  TRY(context.Send("credits", {.key = to, .value = std::to_string(cents)}));
  return "paid, " + std::to_string(balance(from)) + " left";
}

inline absl::StatusOr<std::unique_ptr<oncelog::Inbox>> Open(
    oncelog::Backend& backend, std::shared_ptr<oncelog::StateStorage> storage = {}) {
  TRY(backend.EnsureTopic("debits"));
  TRY(backend.EnsureTopic("credits"));
  return oncelog::Inbox::Open(backend, {.name = "payments", .storage = std::move(storage)});
}

// From any thread. A retry gets the first answer.
inline absl::StatusOr<oncelog::Answer> Pay(oncelog::Inbox& inbox, std::string_view key,
                                           const Transfer& transfer) {
  const std::string request =
      transfer.from + '\0' + transfer.to + '\0' + std::to_string(transfer.cents);
  return inbox.Handle(key, request, [&](auto& context) { return Move(transfer, context); });
}

}  // namespace payments

#endif  // ONCELOG_EXAMPLES_PAYMENTS_PAYMENTS_H_
