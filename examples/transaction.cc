// Two transactions over two topics: one commits and one aborts.
#include <oncelog/oncelog.h>

#include <iostream>

#include "errors.h"

namespace {

void Print(const oncelog::Log& log, oncelog::Isolation isolation) {
  std::cout << isolation << ":\n";
  oncelog::Records records;
  for (const char* topic : {"orders", "invoices"}) {
    OrExit(log.Read({topic, 0}, 0, records, {.isolation = isolation}).status());
    for (const auto& record : records) {
      std::cout << "  " << topic << '@' << record.offset << ' ' << *record.value << '\n';
    }
  }
}

}  // namespace

int main() {
  const auto log = oncelog::Log::OpenInMemory().value();
  OrExit(log->EnsureTopic("orders"));
  OrExit(log->EnsureTopic("invoices"));
  const auto shop = log->NewProducer({.transactional_id = "shop"}).value();
  OrExit(shop->InitTransactions());

  OrExit(shop->BeginTransaction());
  OrExit(shop->Send("orders", {.value = "a kettle"}));
  OrExit(shop->Send("invoices", {.value = "$30"}));
  OrExit(shop->CommitTransaction());

  OrExit(shop->BeginTransaction());
  OrExit(shop->Send("orders", {.value = "a yacht"}));
  OrExit(shop->Send("invoices", {.value = "$900000"}));
  OrExit(shop->Flush());  // Both are in the log now, and hidden.
  OrExit(shop->AbortTransaction());

  Print(*log, oncelog::Isolation::kReadCommitted);
  Print(*log, oncelog::Isolation::kReadUncommitted);
}
