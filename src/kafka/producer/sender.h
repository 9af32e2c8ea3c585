// The part of a producer that hands records to librdkafka and learns what became of them.
#ifndef ONCELOG_KAFKA_PRODUCER_SENDER_H_
#define ONCELOG_KAFKA_PRODUCER_SENDER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/client.h"
#include "kafka/cluster/cluster.h"
#include "oncelog/producer.h"

namespace oncelog::kafka {

// Thread-safe. It holds no lock while on_delivery runs, or while it waits for that.
class Sender {
 public:
  // `cluster` and `options` must outlive it.
  static absl::StatusOr<std::unique_ptr<Sender>> Create(Cluster& cluster,
                                                        const ProducerOptions& options);

  const Client& client() const { return *client_; }

  // As in Producer. Without a partition, the key decides.
  absl::Status Send(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status Flush(Deadline deadline);

  // Drops the records that are still unsent, and returns once on_delivery has been told. Call it
  // before destruction.
  void PurgeAll();

  // Whether any record has failed since ForgetFailure(), reported by Flush() or not.
  bool LostARecord() const { return lost_a_record_; }

  // Forgets the failures of a transaction that was aborted.
  void ForgetFailure();

  // When an abort drops records, librdkafka gives their sequence numbers to the next ones, even if
  // the broker stored them and only its answer was lost. The broker would acknowledge the new
  // records as duplicates, and a commit would lack them. So those numbers and one more are used up
  // on records that are never sent. The broker then refuses the gap, which aborts one transaction
  // and renews the epoch. Call it in a transaction of its own, and abort that.
  bool MustSkipSequences();
  absl::Status SkipSequences(Deadline deadline);

  // kInvalidState inside on_delivery, where a call that waits for deliveries would wait for itself.
  absl::Status CheckMayWait() const;

 private:
  struct CachedTopic {
    TopicHandle handle;
    int partitions = 0;
    std::uint64_t topic_changes = 0;
    std::optional<bool> compact = {};  // Asked only once a record lacks a key.
  };

  Sender(Cluster& cluster, const ProducerOptions& options) : cluster_(cluster), options_(options) {}

  // The topic's handle, which lives as long as this object, if the record may go there. It asks the
  // cluster only if what it knows may be out of date, or if told to `look_up`.
  // Errors: kUnknownTopic; kInvalidArgument for a null key in a compacted topic; kUnavailable.
  absl::StatusOr<rd_kafka_topic_t*> HandleFor(std::string_view topic, std::optional<int> partition,
                                              const Record& record, bool look_up);
  // Waits for room in the queue, and for a topic that has just been created.
  absl::Status EnqueueWhenPossible(std::string_view topic, std::optional<int> partition,
                                   const Record& record);
  absl::StatusOr<Code> Enqueue(rd_kafka_topic_t* topic, std::optional<int> partition,
                               const Record& record);
  absl::Status SkipSequences(const TopicPartition& partition, std::int64_t count,
                             Deadline deadline);
  void Purge(int flags);
  void OnDeliveries(rd_kafka_event_t& event);
  absl::Status FailureOf(const rd_kafka_message_t& message) const;
  absl::Status NoteFailure(const rd_kafka_message_t& message, const TopicPartition& partition);
  absl::Status LoseTrack();
  void Release(std::uintptr_t round, std::int64_t count);

  Cluster& cluster_;
  const ProducerOptions& options_;
  std::atomic<bool> lost_a_record_ = false;
  std::atomic<bool> before_1970_ = false;  // Whether an undelivered record may be from then.
  TopicPartition delivering_to_;  // For OnDeliveries() alone. It has room for any topic's name.

  std::mutex mutex_;
  // Each Flush() starts a round and waits for the earlier ones, so other threads cannot starve it.
  std::uintptr_t round_ = 0;
  std::map<std::uintptr_t, std::int64_t> undelivered_;
  absl::Status first_failure_;                      // The first since the last Flush().
  absl::Status lasting_failure_;                    // No Flush() or abort clears it.
  std::map<TopicPartition, std::int64_t> dropped_;  // By aborts, and not yet skipped.

  std::unique_ptr<Client> client_;
  std::mutex topics_mutex_;  // Held while the cluster is asked about a topic.
  // After the client, which must outlive the handles.
  std::map<std::string, CachedTopic, std::less<>> topics_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_SENDER_H_
