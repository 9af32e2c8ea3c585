// A payment is stored, the acknowledgement is lost, and the producer sends it again.
#include <oncelog/harness.h>

#include <iostream>

#include "errors.h"

int main() {
  using oncelog::harness::Call;
  using oncelog::harness::Fault;
  for (const bool idempotent : {false, true}) {
    oncelog::harness::Simulation simulation;
    oncelog::Log& log = simulation.log();
    OrExit(log.EnsureTopic("payments"));
    const auto producer = log.NewProducer({.idempotent = idempotent}).value();

    simulation.FailNext(Call::kAppend, Fault::kLoseAck);
    OrExit(producer->Send("payments", {.key = "ada", .value = "$20"}));
    OrExit(producer->Flush());

    std::cout << (idempotent ? "With" : "Without") << " idempotence:\n";
    const auto payments = oncelog::harness::ReadAll(log, "payments").value();
    for (const auto& paid : payments) {
      std::cout << "  " << *paid.key << " paid " << *paid.value << '\n';
    }
  }
}
