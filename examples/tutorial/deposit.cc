// Step 1 of docs/tutorial.md: Ada pays in 100, once, however often this is run.
#include <oncelog/oncelog.h>

#include <iostream>

#include "../errors.h"
#include "print.h"

int main() {
  const auto log = oncelog::Log::Open("bank").value();
  OrExit(log->EnsureTopic("entries"));

  const oncelog::ProducerIdentity teller = log->InitProducer("teller").value();
  const oncelog::Sequence sequence = 0;
  const oncelog::Appended appended =
      log->Append(teller, {"entries", 0}, sequence, {{.key = "ada", .value = "100"}}).value();

  std::cout << (appended.duplicate ? "stored before\n" : "stored\n");
  Print(*log, "entries");
}
