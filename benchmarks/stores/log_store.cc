#include "stores/log_store.h"

#include "suite/measure.h"

namespace oncelog::bench {
namespace {

constexpr const char* kTopic = "events";

class LogStore : public Store {
 public:
  LogStore(const Setting& setting, const Workload& workload)
      : log_(OpenLog(setting, OptionsFor(setting, workload.durable))), workload_(workload) {
    Must(log_.CreateTopic(kTopic, {.partitions = kPartitions}));
    for (int i = 0; i < kPartitions; ++i) partitions_.push_back({kTopic, i});
    for (int i = 0; i < workload.writers; ++i) {
      const std::string name = "writer-" + std::to_string(i);
      writers_.push_back(
          {Must(workload.transaction ? log_.transactions().Init(name) : log_.InitProducer()),
           name,
           {{partitions_[0], 0}}});
    }
  }

  void Write(int writer, std::int64_t call) override {
    const Sequence first = call * workload_.records;
    const absl::Span<const Record> batch = kPayload.Batch(first, workload_.records);
    Writer& self = writers_[writer];
    if (!workload_.transaction) {
      Must(log_.Append(self.identity, PartitionOf(writer), first, batch).status());
      return;
    }
    TransactionManager& transactions = log_.transactions();
    const TransactionId id = Must(transactions.Begin(self.identity));
    for (const TopicPartition& partition : partitions_) {
      Must(transactions.Append(id, partition, 0, batch).status());
    }
    self.offsets.begin()->second = call;
    Must(transactions.AddOffsets(id, self.group, self.offsets));
    Must(transactions.Commit(id));
  }

  void Settle() override { Must(log_.Sync()); }

  Digest ReadAll() override {
    Digest digest;
    for (const TopicPartition& partition : partitions_) digest += ReadPartition(log_, partition);
    return digest;
  }

 protected:
  struct Writer {
    ProducerIdentity identity;
    std::string group;
    Offsets offsets;
  };

  const TopicPartition& PartitionOf(int writer) const {
    return partitions_[workload_.FirstPartition(writer)];
  }

  Log& log_;
  const Workload workload_;
  std::vector<TopicPartition> partitions_;
  std::vector<Writer> writers_;
};

// For one writer.
class AsyncStore final : public LogStore {
 public:
  using LogStore::LogStore;

  void Write(int writer, std::int64_t call) override {
    while (call - answered_.load(std::memory_order_relaxed) >= kWindow) std::this_thread::yield();
    const Sequence first = call * workload_.records;
    log_.AppendAsync(writers_[writer].identity, PartitionOf(writer), first,
                     kPayload.Batch(first, workload_.records),
                     [this](const absl::StatusOr<Appended>& appended) {
                       Must(appended.status());
                       answered_.fetch_add(1, std::memory_order_relaxed);
                     });
    asked_ = call + 1;
  }

  void Finish() override {
    while (answered_ < asked_) std::this_thread::yield();
  }

 private:
  static constexpr std::int64_t kWindow = 4096;  // Unanswered calls.

  std::int64_t asked_ = 0;
  std::atomic<std::int64_t> answered_ = 0;
};

class ConsumerStore final : public LogStore {
 public:
  using LogStore::LogStore;

  Digest ReadAll() override {
    const auto consumer = Must(log_.NewConsumer());
    Must(consumer->Assign(partitions_));
    Digest digest;
    Records records;
    do {
      Must(consumer->Poll(Duration(0), records));
      digest.Add(records);
    } while (!records.empty());
    return digest;
  }
};

// For one writer.
class ProducerStore final : public LogStore {
 public:
  ProducerStore(const Setting& setting, const Workload& workload, Api api)
      : LogStore(setting, workload), api_(api) {
    const bool transactional = api == Api::kSendInTransaction;
    producer_ = Must(log_.NewProducer({.transactional_id = transactional ? "producer" : ""}));
    if (transactional) Must(producer_->InitTransactions());
  }

  void Write(int /*writer*/, std::int64_t call) override {
    if (api_ == Api::kSendInTransaction) Must(producer_->BeginTransaction());
    for (const Record& record : kPayload.Batch(call * workload_.records, workload_.records)) {
      Must(api_ == Api::kSendByKey ? producer_->Send(kTopic, record)
                                   : producer_->Send(kTopic, 0, record));
    }
    if (api_ == Api::kSendInTransaction) Must(producer_->CommitTransaction());
    if (api_ == Api::kSendAndFlush) Must(producer_->Flush());
  }

  void Finish() override { Must(producer_->Flush()); }

 private:
  const Api api_;
  std::unique_ptr<Producer> producer_;
};

}  // namespace

LogOptions OptionsFor(const Setting& setting, bool durable) {
  LogOptions options{.durability = durable ? Durability::kPowerLoss : Durability::kProcessKill};
  options.segment_bytes = setting.Size(options.segment_bytes);
  return options;
}

Log& OpenLog(const Setting& setting, const LogOptions& options) {
  return *Must(Log::Open(setting.directory, options)).release();
}

Digest ReadPartition(Log& log, const TopicPartition& partition, Isolation isolation) {
  Digest digest;
  Records records;
  Offset next = Must(log.WatermarksOf(partition)).start;
  do {
    next = Must(log.Read(partition, next, records, {.isolation = isolation}));
    digest.Add(records);
  } while (!records.empty());
  return digest;
}

StoreFactory OnLog(Api api) {
  return [api](const Setting& setting, const Workload& workload,
               std::int64_t /*bytes*/) -> std::unique_ptr<Store> {
    if (api == Api::kLog) return std::make_unique<LogStore>(setting, workload);
    if (api == Api::kAsync) return std::make_unique<AsyncStore>(setting, workload);
    if (api == Api::kConsumer) return std::make_unique<ConsumerStore>(setting, workload);
    return std::make_unique<ProducerStore>(setting, workload, api);
  };
}

Digest ConsumeAll(Backend& backend, const std::string& topic) {
  const auto consumer = Must(backend.NewConsumer());
  Must(consumer->Assign({{topic, 0}}));
  Digest digest;
  for (Records records; !records.empty() || !Must(consumer->AtEnd()); digest.Add(records)) {
    Must(consumer->Poll(Duration(10), records));
  }
  return digest;
}

}  // namespace oncelog::bench
