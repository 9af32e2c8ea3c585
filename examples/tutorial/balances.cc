// Step 3 of docs/tutorial.md: books the entries that are new since the last run.
#include "balances.h"

#include "print.h"

int main() {
  const auto log = oncelog::Log::Open("bank").value();
  OrExit(BookAll(*log, Book));
  Print(*log, "balances");
}
