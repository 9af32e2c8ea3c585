// Settles three transfers on a log in memory, and prints the balances.
#include <iostream>

#include "audit.h"
#include "settlement.h"

namespace {

absl::StatusOr<settlement::Findings> SettleAndAudit(oncelog::Backend& backend) {
  const std::vector<settlement::Transfer> transfers = {
      {"alice", "bob", 1000}, {"bob", "carol", 250}, {"carol", "alice", 75}};
  if (absl::Status loaded = settlement::Load(backend, transfers); !loaded.ok()) return loaded;

  auto worker = oncelog::Processor::Create(backend, settlement::WorkerOptions("worker-1"),
                                           settlement::Settle);
  if (!worker.ok()) return worker.status();
  if (absl::Status ran = (*worker)->RunUntilIdle(); !ran.ok()) return ran;
  return settlement::Audit(backend, transfers);
}

}  // namespace

int main() {
  auto log = oncelog::Log::OpenInMemory();
  const auto findings = log.ok() ? SettleAndAudit(**log) : log.status();
  if (!findings.ok()) {
    std::cerr << findings.status() << '\n';
    return 1;
  }
  for (const auto& [account, balance] : findings->balances) {
    std::cout << account << ' ' << balance << '\n';
  }
  return findings->clean() ? 0 : 1;
}
