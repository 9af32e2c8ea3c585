// One logical job, which oncelog and each peer do in their own way: check the writer's sequence,
// then store its records and its new sequence, all or none.
#ifndef ONCELOG_BENCHMARKS_STORES_STORE_H_
#define ONCELOG_BENCHMARKS_STORES_STORE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "stores/payload.h"
#include "suite/section.h"

namespace oncelog::bench {

inline constexpr int kPartitions = 8;
inline constexpr std::int64_t kReadRecords = 1'000'000;

struct Workload {
  int records = 1;  // In each call, for each partition that it writes.
  bool durable = false;
  int writers = 1;  // Each is a thread and a producer.
  // A call writes every partition and a consumer offset. Otherwise it writes one partition.
  bool transaction = false;
  // A burst also ends once it has written so much for each second that it may last. This bounds
  // what must be prepared for it, and is more than the limit reaches.
  std::int64_t bytes_per_second = 2'500 * kMB;

  int PartitionsPerCall() const { return transaction ? kPartitions : 1; }
  int FirstPartition(int writer) const { return transaction ? 0 : writer % kPartitions; }
  std::int64_t CallBytes() const {
    return std::int64_t{records} * PartitionsPerCall() * kRecordBytes;
  }
  std::int64_t BurstBytes(const Setting& setting) const {
    return static_cast<std::int64_t>(setting.seconds * static_cast<double>(bytes_per_second));
  }
};

// WarmMemory() for what a burst may put in the page cache.
void WarmMemoryFor(const Setting& setting, const Workload& workload);

class Store {
 public:
  virtual ~Store() = default;

  // A writer's call number `call` stores kPayload's records from `call * records` on.
  virtual void Write(int writer, std::int64_t call) = 0;

  // Waits for what Write() left under way. It counts as writing.
  virtual void Finish() {}

  // Moves what was written to where it would lie in the long run.
  virtual void Settle() {}

  virtual Digest ReadAll() = 0;
};

// Its last argument is the most payload that will be written.
using StoreFactory =
    std::function<std::unique_ptr<Store>(const Setting&, const Workload&, std::int64_t)>;

// These give "rate": records a second, or transactions a second if the workload has them.
// A burst of writes:
Trial WriteTrial(std::string name, Workload workload, StoreFactory factory);
// So many bytes, however long they take:
Trial SustainedTrial(std::string name, Workload workload, StoreFactory factory, std::int64_t bytes);
// Reading kReadRecords from the page cache, again and again. They were appended `batch` at a time,
// or else 100:
Trial ReadBatchesTrial(std::string name, int batch, StoreFactory factory);
Trial ReadTrial(std::string name, StoreFactory factory);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_STORE_H_
