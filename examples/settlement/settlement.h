// Bank settlement, exactly once, on a Log or on a Kafka cluster.
//
//   transfers --split--> postings --book--> ledger
//
// A transfer's two accounts may live in different partitions. So it is first split into a debit and
// a credit, each keyed by its account, and then each is booked against that account's balance.
#ifndef ONCELOG_EXAMPLES_SETTLEMENT_SETTLEMENT_H_
#define ONCELOG_EXAMPLES_SETTLEMENT_SETTLEMENT_H_

#include <oncelog/oncelog.h>

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"

namespace settlement {

struct Transfer {
  std::string from = {};
  std::string to = {};
  std::int64_t amount = 0;  // In the currency's smallest unit.
};

// Each record's key is an account. Its value is, for the transfer numbered ID:
inline constexpr const char* kTransfers = "transfers";  // "ID AMOUNT PAYEE"
inline constexpr const char* kPostings = "postings";    // "ID CHANGE"
inline constexpr const char* kLedger = "ledger";        // "ID CHANGE BALANCE"

// Takes a number, and the space after it, off the front of `text`.
inline std::optional<std::int64_t> TakeNumber(std::string_view& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (text.starts_with(' ')) text.remove_prefix(1);
  return number;
}

// The handler. It has no dedup and no recovery code: its sends, its state and its place in the
// input commit together.
inline absl::Status Settle(const oncelog::StoredRecord& record, oncelog::Context& context) {
  std::string_view text = record.value.value_or("");
  const std::optional<std::int64_t> id = TakeNumber(text);
  const std::optional<std::int64_t> amount = TakeNumber(text);
  if (!record.key || !id || !amount) return absl::InvalidArgumentError("a malformed record");
  const std::string_view account = *record.key;

  if (record.topic == kTransfers) {
    const std::string debit = absl::StrFormat("%d %d", *id, -*amount);
    const std::string credit = absl::StrFormat("%d %d", *id, *amount);
    absl::Status sent = context.Send(kPostings, {.key = account, .value = debit});
    return sent.ok() ? context.Send(kPostings, {.key = text, .value = credit}) : sent;
  }
  const std::int64_t balance = std::stoll(context.Get(account).value_or("0")) + *amount;
  const std::string entry = absl::StrFormat("%d %d %d", *id, *amount, balance);
  absl::Status kept = context.Put(account, std::to_string(balance));
  return kept.ok() ? context.Send(kLedger, {.key = account, .value = entry}) : kept;
}

// Workers with different names share the partitions; one that reuses a name replaces its holder.
inline oncelog::ProcessorOptions WorkerOptions(const std::string& name) {
  return {.group = "settlement",
          .transactional_id = name,
          .inputs = {kTransfers, kPostings},
          .state_topic = "balances"};
}

// Creates the topics, and stores the transfers with their indexes as ids.
inline absl::Status Load(oncelog::Backend& backend, const std::vector<Transfer>& transfers,
                         int partitions = 4) {
  absl::Status status;
  for (const char* topic : {kTransfers, kPostings, kLedger}) {
    status.Update(backend.EnsureTopic(topic, {.partitions = partitions}));
  }
  auto producer = backend.NewProducer();
  status.Update(producer.status());
  for (std::size_t id = 0; id < transfers.size() && status.ok(); ++id) {
    const Transfer& transfer = transfers[id];
    const std::string value = absl::StrFormat("%d %d %s", id, transfer.amount, transfer.to);
    status = (*producer)->Send(kTransfers, {.key = transfer.from, .value = value});
  }
  return status.ok() ? (*producer)->Flush() : status;
}

}  // namespace settlement

#endif  // ONCELOG_EXAMPLES_SETTLEMENT_SETTLEMENT_H_
