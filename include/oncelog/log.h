// The log: topics, transactions and consumer offsets in one directory.
#ifndef ONCELOG_LOG_H_
#define ONCELOG_LOG_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/record.h"
#include "oncelog/records.h"
#include "oncelog/stats.h"
#include "oncelog/transaction_manager.h"
#include "oncelog/types.h"

namespace oncelog {
namespace internal {
class LogAccess;
}

// What "durable" means for a log. Readers see only what is durable. It may differ at each opening.
enum class Durability {
  kPowerLoss,    // Acknowledged after fdatasync.
  kProcessKill,  // Acknowledged once the operating system has it; synced every second.
};

enum class Severity { kInfo, kWarning, kError };

struct LogOptions {
  Durability durability = Durability::kPowerLoss;
  // The size of the journal's files: 64 KiB to 1 GiB. A larger batch still fits.
  std::int64_t segment_bytes = 128 << 20;
  // Once the journal has this size, appends give kDiskFull; all else still works. At least 64 KiB.
  std::optional<std::int64_t> max_bytes = {};
  // Takes no lock and changes nothing, so it works beside a live writer, and follows what that
  // writes. Calls that would write give kInvalidState. Only a consumer's ReadyDescriptor() starts a
  // thread.
  bool read_only = false;
  bool create_if_missing = true;
  // False: no thread is started, and the host calls Log::Maintain().
  bool background_threads = true;
  // False: files are read and written by system calls alone, and reads copy.
  bool use_mmap = true;
  // Told of recovery, timeouts, cleaning and background errors, on any thread. It must not call
  // the log.
  std::function<void(Severity, std::string_view)> logger = {};
  // How long each may go unused before it is forgotten. Named producers never are.
  Duration producer_expiry = std::chrono::days(7);
  Duration transactional_id_expiry = std::chrono::days(7);
  // Long, because a group that comes back after it reads its records again.
  Duration group_expiry = std::chrono::days(400);
  // How long Open() waits for another writer to close the log or die. It then opens the log that is
  // at the path by that time, and creates none. Of several that wait, any may be first.
  Duration wait_for_lock = {};
  // Lets the `oncelog` tool change the log and read its counters while this process holds it,
  // through the Unix socket `admin.socket` in its directory. Only this process's user and root get
  // in, and the logger is told of each change. Without background threads, Maintain() answers.
  // It means nothing to a log that is read-only, in memory or simulated.
  bool admin_socket = false;
};

// A producer or a transactional id that the log remembers.
struct ProducerInfo {
  ProducerIdentity identity = {};                 // With the newest epoch.
  std::string name = {};                          // As given to InitProducer(), or empty.
  std::string transactional_id = {};              // Empty unless it holds one.
  std::optional<TransactionId> transaction = {};  // Its open or prepared one.
  // When it was made or last appended. For a transactional id: when it was initialised, or last
  // began or ended a transaction.
  Timestamp last_used = {};
  // Its next sequence in each partition that it has written to. For a transactional id: in
  // `transaction`, since each starts again at 0.
  std::map<TopicPartition, Sequence> next_sequences = {};
  bool operator==(const ProducerInfo&) const = default;
};

struct ReadOptions {
  Isolation isolation = Isolation::kReadCommitted;
  int max_records = 500;  // A read also stops once it holds about 8 MiB.
};

// Thread-safe. Besides its own errors, any call may give:
//   kClosed          after Close(), and in a child of fork(), where the handle harms nothing;
//   kDiskFull        if there is no room for what it writes;
//   kUnavailable     while the process lacks the memory or the descriptors that it needs;
//   kOutcomeUnknown  if the disk failed while it waited, or memory ran out between storing a change
//                    and noting it. Writes then give kIo until the log is reopened, where repeating
//                    the call is safe.
// A call may wait for the disk unless its name ends in Async, so that what it reports is durable.
// Callbacks must not throw.
class ONCELOG_API Log final : public Backend {
 public:
  // Opens or creates the log, and recovers from any crash: it drops a torn tail, and aborts each
  // transaction that was open and not prepared.
  // Errors: kLocked if it is still open for writing after `wait_for_lock`, in any process; kCorrupt
  // or kIo, with nothing changed; kUnsupported for a newer format; kInvalidArgument for bad
  // options, or no log there.
  static absl::StatusOr<std::unique_ptr<Log>> Open(const std::filesystem::path& directory,
                                                   const LogOptions& options = {});

  // The same engine on a file system in memory, which goes with the log.
  static absl::StatusOr<std::unique_ptr<Log>> OpenInMemory(const LogOptions& options = {});

  ~Log() override;  // Closes the log.
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  // A new identity to append with. It outlives restarts, until it is closed or expires.
  // Errors: kTooLarge past limits::kProducers.
  absl::StatusOr<ProducerIdentity> InitProducer();

  // The same identity on every call, so dedup goes on across restarts with nothing else to store.
  // Errors: also kInvalidArgument for an empty name.
  absl::StatusOr<ProducerIdentity> InitProducer(std::string_view name);

  // Retires the identity and frees its name; its sequences are forgotten. Repeatable.
  absl::Status CloseProducer(ProducerIdentity producer);

  // How many of the producer's records the partition has stored: where to resume. It waits until
  // they are durable, which the sequence in a refusal's message may not be.
  // Errors: kUnknownProducer; kUnknownTopic.
  absl::StatusOr<Sequence> NextSequence(ProducerIdentity producer,
                                        const TopicPartition& partition) const;

  // Stores the records, all or none, and returns once they are durable. They take the sequences
  // from `first_sequence` on. A retry writes nothing, and returns the original offset once the
  // original is durable. It must be the same batch: to batch anew, start from NextSequence(). One
  // that is older than the last five batches counts as a retry, whatever it holds.
  // Errors: kOutOfOrderSequence for a gap or a partial overlap; kSequenceReused if one of the last
  // five batches began here with other records, or more or fewer; kUnknownProducer; kUnknownTopic;
  // kTooLarge; kInvalidArgument for no records, a negative sequence or a null key in a compacted
  // topic; kInvalidState for a transactional identity.
  absl::StatusOr<Appended> Append(ProducerIdentity producer, const TopicPartition& partition,
                                  Sequence first_sequence, absl::Span<const Record> records);

  // Append() for event loops: it copies the records, takes its place in the order at once and never
  // waits for a sync.
  // `done` runs exactly once: inside this call if the result is known at once, as with a refusal or
  // kProcessKill; otherwise, in order, on a background thread or inside Maintain(), Sync() or
  // Close(). It may call the log, but must not close or destroy it.
  // A result that is known at once can overtake earlier ones that still wait.
  // Errors: also kUnavailable while the queue is full (limits.h). A refused batch takes no
  // sequences, so those sent behind it give kOutOfOrderSequence: send again from the first.
  void AppendAsync(ProducerIdentity producer, const TopicPartition& partition,
                   Sequence first_sequence, absl::Span<const Record> records,
                   absl::AnyInvocable<void(absl::StatusOr<Appended>)> done);

  // InitProducer() and NextSequence() for event loops. `done` runs as for AppendAsync(); an
  // identity may have to wait for a sync under kProcessKill too.
  void InitProducerAsync(std::string_view name,
                         absl::AnyInvocable<void(absl::StatusOr<ProducerIdentity>)> done);
  void NextSequenceAsync(ProducerIdentity producer, const TopicPartition& partition,
                         absl::AnyInvocable<void(absl::StatusOr<Sequence>)> done) const;

  // Without dedup: a retry is stored again.
  absl::StatusOr<Appended> Append(const TopicPartition& partition,
                                  absl::Span<const Record> records);

  // Fills `records` from offset `from` on, without waiting for more, and returns the offset to read
  // from next. It is empty only if there is nothing to read yet.
  // Errors leave it empty: kOffsetOutOfRange before the start or past the end, and when `records`
  // goes on from its last read but compaction has since removed a tombstone ahead; kUnknownTopic;
  // kCorrupt; kIo, also where a failed write keeps the records ahead from ever being readable.
  absl::StatusOr<Offset> Read(const TopicPartition& partition, Offset from, Records& records,
                              const ReadOptions& options = {}) const;

  TransactionManager& transactions() { return transactions_; }
  const TransactionManager& transactions() const { return transactions_; }

  // The next two let other calls go on while they work through a long list. Each entry is whole and
  // durable, but together they need not be of one instant.

  // All the producers and transactional ids, by id.
  absl::StatusOr<std::vector<ProducerInfo>> ListProducers() const;

  // The committed bookmarks whose names start with `prefix`. Up to 1,000 are of one instant.
  absl::StatusOr<std::map<std::string, std::string>> ListBookmarks(
      std::string_view prefix = {}) const;

  // Forgets a bookmark. Repeatable.
  absl::Status DeleteBookmark(std::string_view name);

  // Makes everything written so far safe from a power cut, in both modes, and runs the callbacks
  // that were waiting for it.
  absl::Status Sync() override;

  // Does what is due: callbacks, linger, timeouts, syncs, checkpoints, expiry, cleaning and the
  // admin socket's requests. Returns how long the host may wait before calling it again; after an
  // asynchronous call or a Send(), call it at once. It waits for the disk, so an event loop should
  // leave it to another thread. Needed only without background threads.
  absl::StatusOr<Duration> Maintain();

  // Retention, compaction and the removal of aborted data now, over everything written so far.
  absl::Status Clean();

  // Copies the log as of one instant into `directory`, which must be missing or empty, while
  // appends go on. The copy opens as after a crash, and its topics have new identities.
  // Errors leave no copy: kInvalidArgument if the directory is not empty; kCorrupt; kIo.
  absl::Status Backup(const std::filesystem::path& directory);

  // It measures the files, so its cost grows with their number.
  absl::StatusOr<LogStats> Stats() const;

  // Sends what producers still hold outside transactions, syncs, runs waiting callbacks, wakes
  // polls and releases the lock. Open transactions are aborted by the next Open(). Other calls
  // may be under way: each either completes or gives kClosed. Repeatable; once it has failed to
  // store or sync something, it never succeeds. It also fails if a producer that still exists has
  // dropped records, and no Flush() has reported them.
  absl::Status Close();

  // As Backend describes them.
  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options = {}) override;
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options = {}) override;
  absl::Status CreateTopic(std::string_view name, const TopicOptions& options = {}) override;
  absl::Status AlterTopic(std::string_view name, const TopicOptions& options) override;
  absl::Status DeleteTopic(std::string_view name) override;
  absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() override;
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) override;
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at) override;
  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) override;
  absl::StatusOr<std::vector<std::string>> ListGroups() override;
  absl::StatusOr<Offsets> CommittedOffsets(std::string_view group) override;
  absl::Status ResetOffsets(std::string_view group, const Offsets& offsets) override;
  absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view name) override;
  absl::Status DeleteGroup(std::string_view group) override;
  absl::StatusOr<std::string> IdentityOf(std::string_view topic) override;
  absl::StatusOr<std::string> HistoryAt(const TopicPartition& partition, Offset offset) override;
  absl::StatusOr<Continuity> CheckHistory(const TopicPartition& partition, Offset offset,
                                          std::string_view token) override;
  bool HistoryCoversRecords() const override { return true; }
  absl::StatusOr<std::optional<Offset>> DivergedAt(const TopicPartition& partition, Offset offset,
                                                   std::string_view token) override;
  absl::Status DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                  std::string_view token) override;
  absl::StatusOr<TopicOptions> OptionsOf(std::string_view topic) override;
  Timestamp WallTime() override;
  bool RunWithoutThread(std::function<bool()> step) override;

 private:
  friend class internal::LogAccess;
  explicit Log(std::shared_ptr<engine::Engine> engine);

  std::shared_ptr<engine::Engine> engine_;
  TransactionManager transactions_;
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, Durability durability);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Severity severity);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const ProducerInfo& info);

}  // namespace oncelog

#endif  // ONCELOG_LOG_H_
