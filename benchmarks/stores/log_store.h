// The job on oncelog, through its public API and with its default settings.
#ifndef ONCELOG_BENCHMARKS_STORES_LOG_STORE_H_
#define ONCELOG_BENCHMARKS_STORES_LOG_STORE_H_

#include "oncelog/log.h"
#include "stores/store.h"

namespace oncelog::bench {

// The defaults, but for the durability; a smoke run has small segments.
LogOptions OptionsFor(const Setting& setting, bool durable);

// Opens the trial's log, which stays open until its process ends.
Log& OpenLog(const Setting& setting, const LogOptions& options);

// Reads from the partition's start to its end.
Digest ReadPartition(Log& log, const TopicPartition& partition,
                     Isolation isolation = Isolation::kReadCommitted);

enum class Api {
  kLog,                // Log::Append() or TransactionManager, and Log::Read().
  kAsync,              // Log::AppendAsync().
  kConsumer,           // As kLog, but reads with Consumer::Poll().
  kSend,               // Producer::Send() to a given partition.
  kSendByKey,          // Producer::Send(), placed by key.
  kSendAndFlush,       // As kSend, with a Flush() in each call.
  kSendInTransaction,  // As kSend, with a transaction for each call.
};

StoreFactory OnLog(Api api = Api::kLog);

// Of the committed records in the topic's first partition.
Digest ConsumeAll(Backend& backend, const std::string& topic);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_LOG_STORE_H_
