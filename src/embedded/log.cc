#include "oncelog/log.h"

#include <system_error>
#include <utility>

#include "base/shortage.h"
#include "embedded/consumer.h"
#include "embedded/log_access.h"
#include "embedded/producer.h"
#include "embedded/visit.h"
#include "engine/open/engine.h"
#include "engine/read/history.h"
#include "engine/read/listings.h"
#include "engine/read/reader.h"
#include "engine/read/stats.h"
#include "engine/upkeep/backup.h"
#include "engine/write/admin.h"
#include "engine/write/group_offsets.h"
#include "engine/write/producers.h"
#include "engine/write/trimming.h"

namespace oncelog {
namespace {

using embedded::Visit;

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
  const Visit visit(*engine_);
  return engine_->store.Change(engine::InitProducer, std::nullopt).Await();
}

absl::StatusOr<ProducerIdentity> Log::InitProducer(std::string_view name) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::InitProducer, name).Await();
}

void Log::InitProducerAsync(std::string_view name,
                            absl::AnyInvocable<void(absl::StatusOr<ProducerIdentity>)> done) {
  const Visit visit(*engine_);
  const auto init = [&](engine::WriteAccess& log) { return engine::InitProducer(log, name); };
  engine_->store.Async<engine::WriteAccess>(init, std::move(done));
}

absl::Status Log::CloseProducer(ProducerIdentity producer) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::CloseProducer, producer).Await();
}

absl::StatusOr<Sequence> Log::NextSequence(ProducerIdentity producer,
                                           const TopicPartition& partition) const {
  const Visit visit(*engine_);
  return engine_->store.Query(engine::NextSequence, producer, partition).Await();
}

void Log::NextSequenceAsync(ProducerIdentity producer, const TopicPartition& partition,
                            absl::AnyInvocable<void(absl::StatusOr<Sequence>)> done) const {
  const Visit visit(*engine_);
  const auto ask = [&](engine::ReadAccess& log) {
    return engine::NextSequence(log, producer, partition);
  };
  if (done) engine_->store.Async<engine::ReadAccess>(ask, std::move(done));
}

absl::StatusOr<Appended> Log::Append(ProducerIdentity producer, const TopicPartition& partition,
                                     Sequence first_sequence, absl::Span<const Record> records) {
  const Visit visit(*engine_);
  return engine_->appender.Append({partition, &producer, nullptr, first_sequence, records});
}

void Log::AppendAsync(ProducerIdentity producer, const TopicPartition& partition,
                      Sequence first_sequence, absl::Span<const Record> records,
                      absl::AnyInvocable<void(absl::StatusOr<Appended>)> done) {
  const Visit visit(*engine_);
  engine_->appender.AppendAsync({partition, &producer, nullptr, first_sequence, records},
                                std::move(done));
}

absl::StatusOr<Appended> Log::Append(const TopicPartition& partition,
                                     absl::Span<const Record> records) {
  const Visit visit(*engine_);
  return engine_->appender.Append({partition, nullptr, nullptr, 0, records});
}

absl::StatusOr<Offset> Log::Read(const TopicPartition& partition, Offset from, Records& records,
                                 const ReadOptions& options) const {
  const Visit visit(*engine_);
  return OrOutOfMemory(
      [&] { return engine::Read(engine_->store, partition, from, records, options); });
}

absl::StatusOr<std::vector<ProducerInfo>> Log::ListProducers() const {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine::ListProducers(engine_->store); });
}

absl::StatusOr<std::map<std::string, std::string>> Log::ListBookmarks(
    std::string_view prefix) const {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine::ListBookmarks(engine_->store, prefix); });
}

absl::Status Log::DeleteBookmark(std::string_view name) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::DeleteBookmark, name).Await();
}

absl::Status Log::Sync() {
  const Visit visit(*engine_, Visit::Kind::kRunsCallbacks);
  return engine_->Sync();
}

absl::StatusOr<Duration> Log::Maintain() {
  const Visit visit(*engine_, Visit::Kind::kRunsCallbacks);
  return OrOutOfMemory([&] { return engine_->Maintain(); });
}

absl::Status Log::Clean() {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine_->maintenance.cleaner.CleanAll(); });
}

absl::Status Log::Backup(const std::filesystem::path& directory) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::string path, AbsolutePath(directory));
    return engine::Backup(engine_->store, engine_->maintenance.cleaner, path);
  });
}

absl::StatusOr<LogStats> Log::Stats() const {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine::GatherStats(engine_->store); });
}

absl::Status Log::Close() {
  if (engine_ == nullptr) return absl::OkStatus();
  const Visit visit(*engine_, Visit::Kind::kRunsCallbacks);
  return engine_->Close();
}

absl::StatusOr<std::unique_ptr<Producer>> Log::NewProducer(ProducerOptions options) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return embedded::NewProducer(engine_, std::move(options)); });
}

absl::StatusOr<std::unique_ptr<Consumer>> Log::NewConsumer(ConsumerOptions options) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return embedded::NewConsumer(engine_, std::move(options)); });
}

absl::Status Log::CreateTopic(std::string_view name, const TopicOptions& options) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::CreateTopic, name, options).Await();
}

absl::Status Log::AlterTopic(std::string_view name, const TopicOptions& options) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::AlterTopic, name, options).Await();
}

absl::Status Log::DeleteTopic(std::string_view name) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::DeleteTopic, name).Await();
}

absl::StatusOr<std::map<std::string, TopicOptions>> Log::ListTopics() {
  const Visit visit(*engine_);
  return engine_->store.Query(engine::ListTopics).Await();
}

absl::StatusOr<TopicOptions> Log::OptionsOf(std::string_view topic) {
  const Visit visit(*engine_);
  return engine_->store.Query(engine::OptionsOf, topic).Await();
}

Timestamp Log::WallTime() {
  const Visit visit(*engine_, Visit::Kind::kInfallible);
  const engine::Context& context = engine_->context;
  const Timestamp now = context.clock().WallTime();
  return context.intercepted() ? context.environment.interceptor->TimeForApp(now) : now;
}

bool Log::RunWithoutThread(std::function<bool()> step) {
  const Visit visit(*engine_, Visit::Kind::kInfallible);
  const engine::Context& context = engine_->context;
  if (context.options.background_threads) return false;
  const auto finish = [](const std::function<bool()>& steps) {
    while (steps()) continue;
  };
  if (context.intercepted()) {
    context.CallBack(std::bind_front(finish, std::move(step)));
  } else if (context.forked() || !engine_->maintenance.deferred_steps.Add(step)) {
    finish(step);
  }
  return true;
}

absl::StatusOr<Watermarks> Log::WatermarksOf(const TopicPartition& partition) {
  const Visit visit(*engine_);
  absl::StatusOr<Watermarks> marks = engine::WatermarksOf(engine_->store, partition);
  if (marks.ok()) engine_->context.Tell({.partitions = {&partition, 1}, .watermarks = &*marks});
  return marks;
}

absl::StatusOr<Offset> Log::OffsetForTime(const TopicPartition& partition, Timestamp at) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine::OffsetForTime(engine_->store, partition, at); });
}

absl::Status Log::DeleteBefore(const TopicPartition& partition, Offset offset) {
  const Visit visit(*engine_);
  engine_->context.Tell({.partitions = {&partition, 1}, .offset = offset});
  return engine::DeleteBefore(engine_->store, partition, offset);
}

absl::StatusOr<std::vector<std::string>> Log::ListGroups() {
  const Visit visit(*engine_);
  return engine_->store.Query(engine::ListGroups).Await();
}

absl::StatusOr<Offsets> Log::CommittedOffsets(std::string_view group) {
  const Visit visit(*engine_);
  absl::StatusOr<Offsets> offsets = engine_->store.Query(engine::CommittedOffsets, group).Await();
  if (offsets.ok()) engine_->context.Tell({.group = group, .offsets = &*offsets});
  return offsets;
}

absl::Status Log::ResetOffsets(std::string_view group, const Offsets& offsets) {
  const Visit visit(*engine_);
  engine_->context.Tell({.group = group, .offsets = &offsets});
  return engine_->store.Change(engine::ResetOffsets, group, offsets).Await();
}

absl::StatusOr<std::optional<std::string>> Log::Bookmark(std::string_view name) {
  const Visit visit(*engine_);
  auto value = engine_->store.Query(engine::Bookmark, name).Await();
  if (value.ok()) engine_->context.Tell({.bookmark = name, .value = *value});
  return value;
}

absl::Status Log::DeleteGroup(std::string_view group) {
  const Visit visit(*engine_);
  return engine_->store.Change(engine::DeleteGroup, group).Await();
}

absl::StatusOr<std::string> Log::IdentityOf(std::string_view topic) {
  const Visit visit(*engine_);
  return engine_->store.Query(engine::IdentityOf, topic).Await();
}

absl::StatusOr<std::string> Log::HistoryAt(const TopicPartition& partition, Offset offset) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&] { return engine::HistoryAt(engine_->store, partition, offset); });
}

absl::StatusOr<Continuity> Log::CheckHistory(const TopicPartition& partition, Offset offset,
                                             std::string_view token) {
  const Visit visit(*engine_);
  return OrOutOfMemory(
      [&] { return engine::CheckHistory(engine_->store, partition, offset, token); });
}

absl::StatusOr<std::optional<Offset>> Log::DivergedAt(const TopicPartition& partition,
                                                      Offset offset, std::string_view token) {
  const Visit visit(*engine_);
  return OrOutOfMemory(
      [&] { return engine::DivergedAt(engine_->store, partition, offset, token); });
}

absl::Status Log::DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                     std::string_view token) {
  const Visit visit(*engine_);
  return OrOutOfMemory([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto stream,
                     engine::CheckSame(engine_->store, partition, offset, token));
    return engine::DeleteBefore(engine_->store, partition, offset, stream);
  });
}

}  // namespace oncelog
