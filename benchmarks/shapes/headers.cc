// Records with a timestamp and headers of their own, against bare ones.
#include <array>

#include "shapes/shapes.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// A batch of 100 of kPayload's records. Dressed, each takes 200 bytes in the journal, and not 119.
class SampleBatch {
 public:
  static constexpr int kRecords = 100;

  explicit SampleBatch(bool dressed) {
    const Timestamp start(Duration(1'800'000'000'000));
    for (int i = 0; i < kRecords; ++i) {
      records_[i] = kPayload.Batch(i, 1)[0];
      if (!dressed) continue;
      headers_[i] = {Header{"traceparent", kPayload.Packed(i + 1, 1).substr(0, 55)},
                     Header{"type", i % 3 == 0 ? "refund" : "order"}};
      records_[i].headers = headers_[i];
      records_[i].timestamp = start + Duration(3 * i);
    }
  }
  SampleBatch(const SampleBatch&) = delete;
  SampleBatch& operator=(const SampleBatch&) = delete;

  absl::Span<const Record> records() const { return records_; }

 private:
  std::array<std::array<Header, 2>, kRecords> headers_;
  std::array<Record, kRecords> records_;
};

// Looks at both ends of the value and, if there are headers, at each of them and at the time.
void LookAt(std::string_view value, absl::Span<const Header> headers, Timestamp time,
            Digest& digest) {
  digest.AddValue(value);
  if (headers.empty()) return;
  digest.sum += time.time_since_epoch().count();
  for (const Header& header : headers) {
    digest.sum += header.name.front() + header.value->front() + header.value->back();
  }
}

Digest LookAtPartition(Log& log, const TopicPartition& partition) {
  Digest digest;
  Records records;
  Offset next = 0;
  do {
    next = Must(log.Read(partition, next, records));
    for (const StoredRecord& record : records) {
      LookAt(*record.value, record.headers, record.timestamp, digest);
    }
  } while (!records.empty());
  return digest;
}

Figures MeasureHeaders(const Setting& setting, bool dressed) {
  const SampleBatch batch(dressed);
  const std::int64_t calls = setting.Size(kGB) / SampleBatch::kRecords / (dressed ? 200 : 119);
  WarmMemory(setting.Size(kGB + kGB / 4));
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  const TopicPartition partition{"t", 0};
  Must(log.CreateTopic(partition.topic));
  const ProducerIdentity producer = Must(log.InitProducer());

  const double start = Now();
  for (std::int64_t call = 0; call < calls; ++call) {
    Must(log.Append(producer, partition, call * SampleBatch::kRecords, batch.records()).status());
  }
  const double appended = Now();
  const Digest read = LookAtPartition(log, partition);
  const double finished = Now();

  Digest one;
  for (const Record& record : batch.records()) {
    LookAt(*record.value, record.headers, record.timestamp.value_or(Timestamp()), one);
  }
  RequireReadBack(read, {calls * one.records, calls * one.sum});
  const std::int64_t bytes = Must(log.Stats()).journal_bytes;
  return {{"append", PerSecond(bytes, appended - start) / kMB},
          {"read", PerSecond(bytes, finished - appended) / kMB},
          {"size", Ratio(bytes, read.records)}};
}

}  // namespace

void AddHeaders(Section& section) {
  const auto add = [&](const char* name, bool dressed) {
    return section.Add({name, [=](const Setting& s) { return MeasureHeaders(s, dressed); }},
                       "Bare records");
  };
  const Source dressed = add("headers/two", true);
  const Source bare = add("headers/none", false);
  for (const auto& [title, figure] :
       {std::pair{"Append 100 records with a timestamp and two headers", "append"},
        {"Read them", "read"}}) {
    section.rows.push_back({title,
                            "MB/s",
                            Figure(dressed, figure),
                            {Figure(bare, figure)},
                            {Target::kRatioAtLeast, 0.7}});
  }
}

}  // namespace oncelog::bench
