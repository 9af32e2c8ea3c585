// Checks a settled ledger against the transfers that went in. It trusts none of the worker's
// offsets or state, and works out every balance for itself.
#ifndef ONCELOG_EXAMPLES_SETTLEMENT_AUDIT_H_
#define ONCELOG_EXAMPLES_SETTLEMENT_AUDIT_H_

#include <oncelog/oncelog.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "settlement.h"

namespace settlement {

struct Findings {
  std::int64_t in = 0;
  std::int64_t out = 0;         // Transfers whose debit and credit are both in the ledger.
  std::int64_t duplicates = 0;  // Debits and credits that were booked again.
  std::int64_t missing = 0;     // Transfers that lack either.
  std::int64_t strays = 0;      // Entries that match no transfer.
  std::int64_t accounts = 0;
  std::int64_t balances_right = 0;
  std::map<std::string, std::int64_t, std::less<>> balances = {};  // The ledger's last word.

  bool clean() const {
    return duplicates == 0 && missing == 0 && strays == 0 && balances_right == accounts;
  }
};

class Auditor {
 public:
  // `transfers` must outlive the auditor.
  explicit Auditor(const std::vector<Transfer>& transfers)
      : transfers_(transfers), booked_(transfers.size()) {}

  // Takes the ledger's entries, each account's in order.
  void Add(std::string_view account, std::string_view entry) {
    const auto id = TakeNumber(entry);
    const auto change = TakeNumber(entry);
    const auto balance = TakeNumber(entry);
    if (!id || !change || !balance || *id < 0 || *id >= std::ssize(transfers_)) {
      ++found_.strays;
      return;
    }
    found_.balances[std::string(account)] = *balance;
    const Transfer& transfer = transfers_[*id];
    Booked& booked = booked_[*id];
    const bool is_debit = account == transfer.from && *change == -transfer.amount;
    const bool is_credit = account == transfer.to && *change == transfer.amount;
    if (is_debit && !booked.debit) {
      booked.debit = true;
    } else if (is_credit && !booked.credit) {
      booked.credit = true;
    } else {
      ++(is_debit || is_credit ? found_.duplicates : found_.strays);
    }
  }

  Findings Finish() const {
    Findings findings = found_;
    findings.in = std::ssize(transfers_);
    findings.out = std::ranges::count_if(booked_, [](Booked b) { return b.debit && b.credit; });
    findings.missing = findings.in - findings.out;
    std::map<std::string_view, std::int64_t> expected;
    for (const Transfer& transfer : transfers_) {
      expected[transfer.from] -= transfer.amount;
      expected[transfer.to] += transfer.amount;
    }
    findings.accounts = std::ssize(expected);
    for (const auto& [account, balance] : expected) {
      const auto it = findings.balances.find(account);
      if (it != findings.balances.end() && it->second == balance) ++findings.balances_right;
    }
    return findings;
  }

 private:
  struct Booked {
    bool debit = false;
    bool credit = false;
  };
  const std::vector<Transfer>& transfers_;
  std::vector<Booked> booked_;
  Findings found_;
};

// Reads the committed ledger to its end, waiting for any open transaction.
inline absl::StatusOr<Findings> Audit(oncelog::Backend& backend,
                                      const std::vector<Transfer>& transfers) {
  auto topics = backend.ListTopics();
  if (!topics.ok()) return topics.status();
  std::vector<oncelog::TopicPartition> partitions((*topics)[kLedger].partitions);
  for (int i = 0; i < std::ssize(partitions); ++i) partitions[i] = {kLedger, i};
  auto consumer = backend.NewConsumer({.max_poll_records = 10'000});
  if (!consumer.ok()) return consumer.status();

  Auditor auditor(transfers);
  oncelog::Records records;
  absl::Status status = (*consumer)->Assign(partitions);
  while (status.ok()) {
    status = (*consumer)->Poll(std::chrono::milliseconds(20), records);
    for (const auto& entry : records) auditor.Add(entry.key.value_or(""), entry.value.value_or(""));
    if (!status.ok() || !records.empty()) continue;
    const absl::StatusOr<bool> at_end = (*consumer)->AtEnd();
    if (at_end.ok() && *at_end) return auditor.Finish();
    status = at_end.status();
  }
  return status;
}

// The same transfers for the same arguments, on every platform.
inline std::vector<Transfer> MakeTransfers(std::size_t count, std::uint64_t accounts = 1000,
                                           std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<Transfer> transfers(count);
  for (Transfer& transfer : transfers) {
    transfer.from = absl::StrFormat("account-%d", random() % accounts);
    transfer.to = absl::StrFormat("account-%d", random() % accounts);
    transfer.amount = static_cast<std::int64_t>(1 + random() % 100'000);
  }
  return transfers;
}

}  // namespace settlement

#endif  // ONCELOG_EXAMPLES_SETTLEMENT_AUDIT_H_
