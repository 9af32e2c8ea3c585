// One partition of many, read from a log that is not in the page cache.
#include <random>

#include "shapes/shapes.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

struct Scattering {
  int partitions = 1;
  int batch = 1;
  int value_bytes = kValueBytes;

  std::int64_t RecordBytes() const { return kKeyBytes + value_bytes; }
};

// Deals out 1 GB of batches at random, and closes the log. Returns what partition 0 holds.
Digest Scatter(const Setting& setting, const Scattering& shape) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = shape.partitions}));
  const ProducerIdentity producer = Must(log.InitProducer());
  std::vector<Sequence> ends(shape.partitions);
  std::vector<Record> batch(shape.batch);
  std::mt19937 random(1);
  Digest wanted;
  const std::int64_t batches = setting.Size(kGB) / shape.RecordBytes() / shape.batch;
  for (std::int64_t i = 0; i < batches; ++i) {
    // Even a smoke run has something to read.
    const int partition = i == 0 ? 0 : static_cast<int>(random() % shape.partitions);
    const Sequence first = ends[partition];
    for (Record& record : batch) {
      const std::string_view bytes = kPayload.Packed(ends[partition]++, Payload::kLargestBatch);
      record = {bytes.substr(0, kKeyBytes), bytes.substr(kKeyBytes, shape.value_bytes)};
      if (partition == 0) wanted.AddValue(*record.value);
    }
    Must(log.Append(producer, {"t", partition}, first, batch).status());
  }
  Must(log.Clean());
  Must(log.Close());
  return wanted;
}

Figures MeasureColdRead(const Setting& setting, const Scattering& shape) {
  const Digest wanted = Scatter(setting, shape);
  Evict(setting.directory);

  const auto from_disk = [] { return ProcNumber("/proc/self/io", "read_bytes:"); };
  const std::int64_t before = from_disk();
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Figures figures;
  for (const char* pass : {"cold", "warm"}) {
    const double start = Now();
    const Digest read = ReadPartition(log, {"t", 0});
    figures[pass] = PerSecond(read.records, Now() - start);
    RequireReadBack(read, wanted);
  }
  figures["fetched"] = Ratio(from_disk() - before, wanted.records * shape.RecordBytes());
  return figures;
}

}  // namespace

void AddColdReads(Section& section) {
  const auto add = [&](const char* title, Scattering shape, Target target) {
    const auto run = [=](const Setting& setting) { return MeasureColdRead(setting, shape); };
    const Source read = section.Add(
        {"cold" + std::to_string(shape.partitions) + "/oncelog", run, 3}, "From the page cache");
    section.rows.push_back({title, "records/s", Figure(read, "cold"), {Figure(read, "warm")}});
    section.rows.push_back(
        {"Read from disk for each byte of it", "bytes", Figure(read, "fetched"), {}, target});
  };
  add("Cold read of 1 partition in 200, batches of 3", {200, 3, 300}, {Target::kUnder, 8});
  add("Cold read of 1 partition in 1,000, batches of 100", {1000, 100}, {});
}

}  // namespace oncelog::bench
