// A host that uses only the core: it stores a record twice, and reads it back once.
#include <iostream>

#include "oncelog/oncelog.h"

int main() {
  const auto log = oncelog::Log::Open("log").value();
  if (!log->CreateTopic("payments").ok()) return 1;
  const oncelog::ProducerIdentity producer = log->InitProducer().value();
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (!log->Append(producer, {"payments", 0}, 0, {{.value = "paid"}}).ok()) return 1;
  }
  oncelog::Records records;
  if (!log->Read({"payments", 0}, 0, records).ok()) return 1;
  for (const oncelog::StoredRecord& record : records) std::cout << *record.value << ", ";
  std::cout << oncelog::ErrorOf(oncelog::Log::Open("log").status()) << '\n';
}
