#include <oncelog/oncelog.h>

#include <iostream>

int main() {
  auto log = oncelog::Log::Open("data").value();
  if (!log->EnsureTopic("payments").ok()) return 1;
  auto till = log->InitProducer("till-7").value();
  // Sequence 0 is stored once, however often it is sent and whatever crashes in between.
  for (int attempt = 0; attempt < 3; ++attempt)
    if (!log->Append(till, {"payments", 0}, 0, {{.key = "ada", .value = "$20"}}).ok()) return 1;
  oncelog::Records records;
  if (!log->Read({"payments", 0}, 0, records).ok()) return 1;
  for (const auto& record : records) std::cout << *record.key << " paid " << *record.value << '\n';
}
