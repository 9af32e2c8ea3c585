// Single records dealt out to many partitions at random, and read one partition after another.
#include <random>

#include "shapes/shapes.h"
#include "stores/log_store.h"
#include "stores/peer.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

struct Interleaving {
  int partitions = 1;
  std::int64_t mebibytes = 128;  // Of keys and values.

  std::int64_t Bytes(const Setting& setting) const { return setting.Size(mebibytes << 20); }
  std::string Name() const {
    return "interleaved" + std::to_string(partitions) + '-' + std::to_string(mebibytes) + "MiB";
  }
};

struct Dealt {
  std::vector<std::int64_t> ends;  // Of each partition, which holds kPayload's records from 0 on.
  std::int64_t records = 0;
  double rate = 0;
};

// Calls append(partition, offset) for each record. Every store gets the same order.
template <typename Append>
Dealt DealOut(const Setting& setting, const Interleaving& shape, Append append) {
  const std::int64_t bytes = shape.Bytes(setting);
  std::vector<std::uint16_t> order(bytes / kRecordBytes);
  std::mt19937 random(1);
  for (auto& partition : order) partition = static_cast<std::uint16_t>(random() % shape.partitions);
  Dealt dealt{std::vector<std::int64_t>(shape.partitions), std::ssize(order)};
  WarmMemory(bytes + bytes / 2);
  const double start = Now();
  for (const int partition : order) append(partition, dealt.ends[partition]++);
  dealt.rate = PerSecond(dealt.records, Now() - start);
  return dealt;
}

// As a percentage of the segments that they describe. The newest segment may have none yet.
double IndexShare(const std::filesystem::path& directory) {
  std::uintmax_t indexes = 0;
  std::uintmax_t segments = 0;
  for (std::filesystem::path file : std::filesystem::directory_iterator(directory)) {
    if (file.extension() != ".index") continue;
    indexes += file_size(file);
    segments += file_size(file.replace_extension(".segment"));
  }
  Require(segments > 0, "no segment has an index");
  return 100 * static_cast<double>(indexes) / static_cast<double>(segments);
}

Figures InterleaveOnLog(const Setting& setting, const Interleaving& shape) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = shape.partitions}));
  std::vector<TopicPartition> partitions(shape.partitions);
  for (int i = 0; i < shape.partitions; ++i) partitions[i] = {"t", i};
  const ProducerIdentity producer = Must(log.InitProducer());
  const Dealt dealt = DealOut(setting, shape, [&](int partition, Sequence next) {
    Must(log.Append(producer, partitions[partition], next, kPayload.Batch(next, 1)).status());
  });

  std::vector<Digest> read(shape.partitions);
  const double start = Now();
  for (int i = 0; i < shape.partitions; ++i) read[i] = ReadPartition(log, partitions[i]);
  const double rate = PerSecond(dealt.records, Now() - start);
  for (int i = 0; i < shape.partitions; ++i) {
    RequireReadBack(read[i], kPayload.DigestOf(0, dealt.ends[i]));
  }
  Must(log.Clean());  // It writes the indexes that are still owed.
  Must(log.Close());
  return {{"append", dealt.rate}, {"rate", rate}, {"index", IndexShare(setting.directory)}};
}

Figures InterleaveOnLmdb(const Setting& setting, const Interleaving& shape) {
  const auto peer = Lmdb().open({setting.directory, false, shape.Bytes(setting), shape.partitions});
  Change change;
  const Dealt dealt = DealOut(setting, shape, [&](int partition, std::int64_t next) {
    const auto offset = static_cast<std::uint64_t>(next);
    change.entries = {{partition, offset, kPayload.Packed(next, 1)}};
    change.counters = {{static_cast<std::uint64_t>(partition), offset}};
    peer->Commit(change);
  });

  const double start = Now();
  const Digest read = peer->ReadAll();
  const double rate = PerSecond(dealt.records, Now() - start);
  Digest written;
  for (const std::int64_t end : dealt.ends) written += kPayload.DigestOf(0, end);
  RequireReadBack(read, written);
  return {{"append", dealt.rate}, {"rate", rate}};
}

}  // namespace

void AddReads(Section& section) {
  const auto on_log = [&](Interleaving shape, int rounds) {
    const auto run = [=](const Setting& setting) { return InterleaveOnLog(setting, shape); };
    return section.Add({shape.Name() + "/oncelog", run, rounds}, "1 partition");
  };
  const auto on_lmdb = [&](Interleaving shape) {
    const auto run = [=](const Setting& setting) { return InterleaveOnLmdb(setting, shape); };
    const Source source{shape.Name() + "/lmdb", "LMDB"};
    if (Lmdb().open != nullptr) section.Add({source.trial, run, 3});
    return source;
  };
  const Source one = on_log({1}, 5);
  const Source some = on_log({64}, 5);
  const Source many = on_log({1000}, 3);
  const Source one_long = on_log({1, 1280}, 3);
  const Source some_long = on_log({64, 1280}, 3);
  const Source lmdb_some = on_lmdb({64});
  const Source lmdb_many = on_lmdb({1000});

  const auto compare = [&](const char* title, const char* figure, const Source& ours,
                           const Source& other, Target target = {}) {
    section.rows.push_back(
        {title, "records/s", Figure(ours, figure), {Figure(other, figure)}, target});
  };
  const Target half = {Target::kRatioAtLeast, 0.5};
  compare("Read 64 interleaved partitions, 128 MiB", "rate", some, one, half);
  compare("Read 64 interleaved partitions, 1,280 MiB", "rate", some_long, one_long, half);
  compare("Read 1,000 interleaved partitions", "rate", many, one);
  compare("Read 64 interleaved partitions", "rate", some, lmdb_some);
  compare("Read 1,000 interleaved partitions", "rate", many, lmdb_many);
  compare("Append 1 record to any of 64 partitions", "append", some, one);
  compare("Append 1 record to any of 1,000 partitions", "append", many, one);
  compare("Append 1 record to any of 64 partitions", "append", some, lmdb_some);
  compare("Append 1 record to any of 1,000 partitions", "append", many, lmdb_many);
  for (const auto& [title, source] : {std::pair{"Index files, 1 partition", one_long},
                                      {"Index files, 64 interleaved partitions", some_long},
                                      {"Index files, 1,000 interleaved partitions", many}}) {
    section.rows.push_back({title, "% of segments", Figure(source, "index")});
  }
}

}  // namespace oncelog::bench
