// Short ways to write and read through any Backend.
#ifndef ONCELOG_TESTS_CONFORMANCE_HELPERS_H_
#define ONCELOG_TESTS_CONFORMANCE_HELPERS_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "oncelog/backend.h"
#include "support/eventually.h"
#include "support/status.h"

namespace oncelog::test {

// For a timeout that must not strike, however slow the machine. Brokers allow up to 15 minutes.
inline constexpr std::chrono::minutes kOutlastsTheTest(15);

// A name that no other test uses, even on a cluster that outlives this run.
inline std::string Unique(const std::string& stem) {
  static const auto run = std::chrono::system_clock::now().time_since_epoch().count();
  static int count = 0;
  return absl::StrFormat("%s-%x-%d", stem, run, ++count);
}

inline std::string Spelled(std::optional<std::string_view> bytes) {
  return bytes ? "'" + absl::CHexEscape(std::string(*bytes)) + "'" : "null";
}

// All that a record keeps when it is copied.
inline std::string Spelled(const Record& record) {
  std::string text = absl::StrFormat("%s=%s at %d", Spelled(record.key), Spelled(record.value),
                                     record.timestamp->time_since_epoch().count());
  for (const Header& header : record.headers) {
    text += " " + Spelled(header.name) + ":" + Spelled(header.value);
  }
  return text;
}

using Visit = std::function<void(const StoredRecord&)>;

// Polls until `done`.
inline void PollUntil(Consumer& consumer, const Visit& visit, const std::function<bool()>& done) {
  Records records;
  absl::Status status;
  EXPECT_TRUE(Eventually([&] {
    do {
      status = consumer.Poll(Duration(5), records);
      for (const StoredRecord& record : records) visit(record);
    } while (!records.empty());
    return !status.ok() || done();
  }));
  EXPECT_OK(status);
}

inline void PollToEnd(Consumer& consumer, const Visit& visit) {
  PollUntil(consumer, visit, [&] { return Must(consumer.AtEnd()); });
}

inline Visit AppendValuesTo(std::string& words) {
  return [&words](const StoredRecord& record) {
    if (!words.empty()) words += ' ';
    words += record.value.value_or("null");
  };
}

// The values up to the end, with spaces between them.
inline std::string Drain(Consumer& consumer) {
  std::string words;
  PollToEnd(consumer, AppendValuesTo(words));
  return words;
}

// The values of the first poll that has any.
inline std::string PollSome(Consumer& consumer) {
  Records records;
  EXPECT_OK(consumer.Poll(std::chrono::seconds(60), records));
  std::string words;
  for (const StoredRecord& record : records) AppendValuesTo(words)(record);
  return words;
}

// The first error that polling meets.
inline absl::Status PollForError(Consumer& consumer) {
  Records records;
  absl::Status status;
  Eventually([&] { return !(status = consumer.Poll(Duration(5), records)).ok(); });
  return status;
}

inline std::unique_ptr<Consumer> Assigned(Backend& backend, std::vector<TopicPartition> partitions,
                                          ConsumerOptions options = {}) {
  auto consumer = Must(backend.NewConsumer(std::move(options)));
  EXPECT_OK(consumer->Assign(std::move(partitions)));
  return consumer;
}

// Sends each word as a record's value, and flushes.
inline void Put(Producer& producer, const TopicPartition& to, const std::string& words) {
  for (const auto word : absl::StrSplit(words, ' ')) {
    ASSERT_OK(producer.Send(to.topic, to.partition, {.value = std::string(word)}));
  }
  ASSERT_OK(producer.Flush());
}

// A producer with an open transaction.
inline std::unique_ptr<Producer> Begun(Backend& backend, ProducerOptions options) {
  auto producer = Must(backend.NewProducer(std::move(options)));
  EXPECT_OK(producer->InitTransactions());
  EXPECT_OK(producer->BeginTransaction());
  return producer;
}

// Repeats `call` while its remedy says so.
inline absl::Status Persist(const std::function<absl::Status()>& call) {
  absl::Status status;
  Eventually([&] { return RemedyFor(status = call()) != Remedy::kRetry; });
  return status;
}

// Commits one record in a new transaction, and follows each error's remedy.
inline absl::Status CommitInTheEnd(Producer& producer, const TopicPartition& to,
                                   const std::string& value) {
  absl::Status status;
  Eventually([&] {
    if (status = producer.BeginTransaction(); !status.ok()) return true;
    // A send that fails dooms the transaction, and so the commit tells.
    producer.Send(to.topic, to.partition, {.value = value}).IgnoreError();
    status = Persist([&] { return producer.CommitTransaction(); });
    if (RemedyFor(status) != Remedy::kAbortTransaction) return true;
    EXPECT_OK(Persist([&] { return producer.AbortTransaction(); }));
    return false;
  });
  return status;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_CONFORMANCE_HELPERS_H_
