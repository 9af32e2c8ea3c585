// A bounded disk spool in front of Kafka. Each reading reaches the cluster exactly once, however
// often this process is killed and however long the cluster is down.
//
//   example_spool DIRECTORY HOST:PORT COUNT
#include <absl/strings/numbers.h>
#include <oncelog/kafka.h>
#include <oncelog/mirror.h>
#include <oncelog/oncelog.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

namespace {

using namespace std::chrono_literals;

// Whatever went wrong, the next run goes on from where this one got to.
void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::_Exit(1);
}

template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Appends the readings that earlier runs have not. It never waits for the network.
void Measure(oncelog::Log& spool, std::int64_t count) {
  const oncelog::TopicPartition readings = {"readings", 0};
  const oncelog::ProducerIdentity sensor = Check(spool.InitProducer("sensor"));
  oncelog::RecordBatch batch;
  for (oncelog::Sequence next = Check(spool.NextSequence(sensor, readings)); next < count;) {
    batch.Clear();
    for (std::int64_t i = next; i < std::min(next + 1000, count); ++i) {
      batch.Add({.key = "sensor", .value = "reading " + std::to_string(i)});
    }
    const absl::Status stored = spool.Append(sensor, readings, next, batch).status();
    if (oncelog::ErrorOf(stored) == oncelog::Error::kDiskFull) {
      std::this_thread::sleep_for(10ms);  // A full spool refuses; it drops nothing.
      continue;
    }
    Check(stored);
    next += std::ssize(batch);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::int64_t count = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[3], &count)) {
    std::cerr << "usage: example_spool DIRECTORY HOST:PORT COUNT\n";
    return 2;
  }
  const auto spool =
      Check(oncelog::Log::Open(argv[1], {.segment_bytes = 1 << 20, .max_bytes = 8 << 20}));
  Check(spool->EnsureTopic("readings"));
  const auto cluster = Check(oncelog::kafka::Connect({{"bootstrap.servers", argv[2]}}));
  const auto mirror = Check(oncelog::Mirror::Create(
      *spool, *cluster,
      {.name = "spool",
       .delete_after_copy = true,
       .on_retry = [](const absl::Status& why) { std::cerr << "retrying: " << why << '\n'; },
       .call_timeout = 5s}));

  std::thread sending([&] { Check(mirror->Run()); });
  Measure(*spool, count);
  mirror->Stop();
  sending.join();
  Check(mirror->RunUntilIdle());
}
