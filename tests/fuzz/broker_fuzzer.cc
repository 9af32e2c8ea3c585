// What arrives at the test broker: requests that are nearly right, then any batch, then any bytes.
#include <string>

#include "broker/random_client.h"
#include "fuzz/fuzz.h"

namespace oncelog::fuzz {

void Fuzz(Input& input) {
  constexpr int kMostBytes = 1 << 20;
  const auto log = Must(Log::OpenInMemory({.background_threads = false}));
  Must(log->CreateTopic("a"));
  const os::Readiness unused;
  broker::Node node(*log, {.max_request_bytes = kMostBytes}, unused);
  broker::RandomClient client(
      node, [&](int bound) { return input.ConsumeIntegralInRange(0, bound - 1); });
  for (int steps = input.ConsumeIntegralInRange(0, 60); steps > 0; --steps) {
    Require(client.Step(), "a whole request got no proper answer");
  }

  const broker::BatchHeader header = {
      .attributes = input.ConsumeIntegralInRange<std::int16_t>(0, 7), .count = 1};
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  broker::ParseBatch(broker::Sealed(header, bytes), kMostBytes).IgnoreError();
  for (const std::string& sent : {bytes, broker::WithSize(bytes)}) {
    const auto connection = node.Connect();
    connection->input = sent;
    node.Advance(os::Now());
  }
  Must(log->Maintain());
}

}  // namespace oncelog::fuzz
