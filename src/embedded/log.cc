#include "oncelog/log.h"

#include <system_error>
#include <utility>

#include "base/checks.h"
#include "base/shortage.h"
#include "embedded/consumer.h"
#include "embedded/log_access.h"
#include "embedded/producer.h"
#include "engine/admin.h"
#include "engine/backup.h"
#include "engine/engine.h"
#include "engine/history.h"
#include "engine/reader.h"
#include "engine/stats.h"
#include "engine/trimming.h"

namespace oncelog {
namespace {

// The host may change its working directory while the log is open.
absl::StatusOr<std::string> AbsolutePath(const std::filesystem::path& directory) {
  if (directory.empty() || directory.native().find('\0') != std::string::npos) {
    return Fail(Error::kInvalidArgument, "%s is no path; name a directory",
                Quoted(directory.native()));
  }
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(directory, error);
  if (!error) return absolute.string();
  return Fail(Error::kIo, "cannot find the working directory: %s; give an absolute path",
              error.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Log>> Log::Open(const std::filesystem::path& directory,
                                               const LogOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Log>> {
    ASSIGN_OR_RETURN(const std::string path, AbsolutePath(directory));
    return internal::LogAccess::Open({os::PosixFileSystem(), os::SystemClock()}, path, options);
  });
}

absl::StatusOr<std::unique_ptr<Log>> Log::OpenInMemory(const LogOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Log>> {
    const engine::Environment environment = {.files = os::NewMemoryFileSystem(),
                                             .clock = os::SystemClock(),
                                             .backup_files = os::PosixFileSystem()};
    return internal::LogAccess::Open(environment, "memory", options);
  });
}

Log::Log(std::shared_ptr<engine::Engine> engine)
    : engine_(std::move(engine)), transactions_(engine_) {}

Log::~Log() { Close().IgnoreError(); }

absl::StatusOr<ProducerIdentity> Log::InitProducer() {
  return OrOutOfMemory([&] { return engine_->producers.Init(""); });
}

absl::StatusOr<ProducerIdentity> Log::InitProducer(std::string_view name) {
  return OrOutOfMemory([&]() -> absl::StatusOr<ProducerIdentity> {
    RETURN_IF_ERROR(CheckName(name, "producer's name"));
    return engine_->producers.Init(name);
  });
}

void Log::InitProducerAsync(std::string_view name,
                            absl::AnyInvocable<void(absl::StatusOr<ProducerIdentity>)> done) {
  if (!done) done = [](const auto&) {};
  absl::Status status = OrOutOfMemory([&] { return CheckName(name, "producer's name"); });
  if (!status.ok()) return done(std::move(status));
  engine_->producers.InitAsync(name, std::move(done));
}

absl::Status Log::CloseProducer(ProducerIdentity producer) {
  return OrOutOfMemory([&] { return engine_->producers.Close(producer); });
}

absl::StatusOr<Sequence> Log::NextSequence(ProducerIdentity producer,
                                           const TopicPartition& partition) const {
  return OrOutOfMemory([&] { return engine_->producers.NextSequence(producer, partition); });
}

void Log::NextSequenceAsync(ProducerIdentity producer, const TopicPartition& partition,
                            absl::AnyInvocable<void(absl::StatusOr<Sequence>)> done) const {
  if (done) engine_->producers.NextSequenceAsync(producer, partition, std::move(done));
}

absl::StatusOr<Appended> Log::Append(ProducerIdentity producer, const TopicPartition& partition,
                                     Sequence first_sequence, absl::Span<const Record> records) {
  return OrOutOfMemory([&] {
    return engine_->writer.Append({partition, &producer, nullptr, first_sequence, records});
  });
}

void Log::AppendAsync(ProducerIdentity producer, const TopicPartition& partition,
                      Sequence first_sequence, absl::Span<const Record> records,
                      absl::AnyInvocable<void(absl::StatusOr<Appended>)> done) {
  engine_->writer.AppendAsync({partition, &producer, nullptr, first_sequence, records},
                              std::move(done));
}

absl::StatusOr<Appended> Log::Append(const TopicPartition& partition,
                                     absl::Span<const Record> records) {
  return OrOutOfMemory(
      [&] { return engine_->writer.Append({partition, nullptr, nullptr, 0, records}); });
}

absl::StatusOr<Offset> Log::Read(const TopicPartition& partition, Offset from, Records& records,
                                 const ReadOptions& options) const {
  return OrOutOfMemory(
      [&] { return engine::Read(engine_->core, partition, from, records, options); });
}

absl::Status Log::DeleteBookmark(std::string_view name) {
  return OrOutOfMemory([&] { return engine::DeleteBookmark(engine_->core, name); });
}

absl::Status Log::Sync() { return engine_->Sync(); }

absl::StatusOr<Duration> Log::Maintain() {
  return OrOutOfMemory([&] { return engine_->maintenance.Tick(); });
}

absl::Status Log::Clean() {
  return OrOutOfMemory([&]() -> absl::Status {
    RETURN_IF_ERROR(engine_->core.CheckOpen());
    return engine_->cleaner.CleanAll();
  });
}

absl::Status Log::Backup(const std::filesystem::path& directory) {
  return OrOutOfMemory([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::string path, AbsolutePath(directory));
    return engine::Backup(engine_->core, engine_->cleaner, path);
  });
}

absl::StatusOr<LogStats> Log::Stats() const {
  return OrOutOfMemory([&] { return engine::GatherStats(engine_->core, engine_->transactions); });
}

absl::Status Log::Close() { return engine_ ? engine_->Close() : absl::OkStatus(); }

absl::StatusOr<std::unique_ptr<Producer>> Log::NewProducer(ProducerOptions options) {
  return OrOutOfMemory([&] { return embedded::NewProducer(engine_, options); });
}

absl::StatusOr<std::unique_ptr<Consumer>> Log::NewConsumer(ConsumerOptions options) {
  return OrOutOfMemory([&] { return embedded::NewConsumer(engine_, std::move(options)); });
}

absl::Status Log::CreateTopic(std::string_view name, const TopicOptions& options) {
  return OrOutOfMemory([&] { return engine::CreateTopic(engine_->core, name, options); });
}

absl::Status Log::AlterTopic(std::string_view name, const TopicOptions& options) {
  return OrOutOfMemory([&] { return engine::AlterTopic(engine_->core, name, options); });
}

absl::Status Log::DeleteTopic(std::string_view name) {
  return OrOutOfMemory(
      [&] { return engine::DeleteTopic(engine_->core, engine_->transactions, name); });
}

absl::StatusOr<std::map<std::string, TopicOptions>> Log::ListTopics() {
  return OrOutOfMemory([&] { return engine::ListTopics(engine_->core); });
}

absl::StatusOr<TopicOptions> Log::OptionsOf(std::string_view topic) {
  return OrOutOfMemory([&] { return engine::OptionsOf(engine_->core, topic); });
}

absl::StatusOr<Watermarks> Log::WatermarksOf(const TopicPartition& partition) {
  return OrOutOfMemory([&] { return engine::WatermarksOf(engine_->core, partition); });
}

absl::StatusOr<Offset> Log::OffsetForTime(const TopicPartition& partition, Timestamp at) {
  return OrOutOfMemory([&] { return engine::OffsetForTime(engine_->core, partition, at); });
}

absl::Status Log::DeleteBefore(const TopicPartition& partition, Offset offset) {
  return OrOutOfMemory([&] { return engine::DeleteBefore(engine_->core, partition, offset); });
}

absl::StatusOr<std::vector<std::string>> Log::ListGroups() {
  return OrOutOfMemory([&] { return engine_->offsets.List(); });
}

absl::StatusOr<Offsets> Log::CommittedOffsets(std::string_view group) {
  return OrOutOfMemory([&] { return engine_->offsets.Committed(group, /*must_be_stable=*/false); });
}

absl::Status Log::ResetOffsets(std::string_view group, const Offsets& offsets) {
  return OrOutOfMemory([&] { return engine_->offsets.Reset(group, offsets); });
}

absl::StatusOr<std::optional<std::string>> Log::Bookmark(std::string_view name) {
  return OrOutOfMemory([&] { return engine::Bookmark(engine_->core, name); });
}

absl::Status Log::DeleteGroup(std::string_view group) {
  return OrOutOfMemory([&] { return engine_->offsets.Delete(group); });
}

absl::StatusOr<std::string> Log::IdentityOf(std::string_view topic) {
  return OrOutOfMemory([&] { return engine::IdentityOf(engine_->core, topic); });
}

absl::StatusOr<std::string> Log::HistoryAt(const TopicPartition& partition, Offset offset) {
  return OrOutOfMemory([&] { return engine::HistoryAt(engine_->core, partition, offset); });
}

absl::StatusOr<Continuity> Log::CheckHistory(const TopicPartition& partition, Offset offset,
                                             std::string_view token) {
  return OrOutOfMemory(
      [&] { return engine::CheckHistory(engine_->core, partition, offset, token); });
}

absl::StatusOr<std::optional<Offset>> Log::DivergedAt(const TopicPartition& partition,
                                                      Offset offset, std::string_view token) {
  return OrOutOfMemory([&] { return engine::DivergedAt(engine_->core, partition, offset, token); });
}

absl::Status Log::DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                     std::string_view token) {
  return OrOutOfMemory(
      [&] { return engine::DeleteBeforeIfSame(engine_->core, partition, offset, token); });
}

}  // namespace oncelog
