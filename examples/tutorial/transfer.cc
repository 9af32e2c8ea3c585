// Step 2 of docs/tutorial.md: Ada pays Bob 30, in one transaction. With any argument, the program
// dies halfway.
#include <oncelog/oncelog.h>

#include <cstdlib>

#include "../errors.h"
#include "print.h"

int main(int argc, char** /*argv*/) {
  const bool crash = argc > 1;
  const auto log = oncelog::Log::Open("bank").value();
  OrExit(log->EnsureTopic("entries"));
  OrExit(log->EnsureTopic("receipts"));

  const auto producer = log->NewProducer({.transactional_id = "transfers"}).value();
  OrExit(producer->InitTransactions());

  if (log->Bookmark("rent").value() != "paid") {
    OrExit(producer->BeginTransaction());
    OrExit(producer->Send("entries", {.key = "ada", .value = "-30"}));
    if (crash) {
      OrExit(producer->Flush());  // Ada's entry is on the disk now, and Bob's is not.
      std::_Exit(1);
    }
    OrExit(producer->Send("entries", {.key = "bob", .value = "30"}));
    OrExit(producer->Send("receipts", {.key = "ada", .value = "rent"}));
    OrExit(producer->SetBookmark("rent", "paid"));
    OrExit(producer->CommitTransaction());
  }
  Print(*log, "entries");
  Print(*log, "receipts");
}
