#include "cli/commands/lookup.h"

#include <chrono>
#include <thread>

#include "base/status.h"
#include "cli/io/console.h"
#include "cli/text/units.h"

namespace oncelog::cli {

absl::Status NoLogAsNotFound(const absl::Status& status) {
  return ErrorOf(status) == Error::kInvalidArgument ? absl::NotFoundError(status.message())
                                                    : status;
}

absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& directory, Access access) {
  // Only the program that owns the log knows how long its producers and groups may be idle, so the
  // tool expires none.
  constexpr Duration kNeverExpire = std::chrono::years(100);
  const auto print_trouble = [](Severity severity, std::string_view message) {
    if (severity != Severity::kInfo) PrintMessage(message);
  };
  const LogOptions options = {.read_only = access == Access::kRead,
                              .create_if_missing = access == Access::kCreate,
                              .logger = print_trouble,
                              .producer_expiry = kNeverExpire,
                              .transactional_id_expiry = kNeverExpire,
                              .group_expiry = kNeverExpire};
  auto log = Log::Open(directory, options);
  // A writer that has just been killed keeps its lock until the kernel has cleared it away.
  for (int retry = 0; retry < 50 && ErrorOf(log.status()) == Error::kLocked; ++retry) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    log = Log::Open(directory, options);
  }
  if (log.ok() || access == Access::kCreate) return log;
  return NoLogAsNotFound(log.status());
}

absl::Status CheckNewTopic(std::string_view topic, const TopicOptions& options) {
  ASSIGN_OR_RETURN(const auto trial,
                   Log::OpenInMemory({.segment_bytes = 64 << 10, .background_threads = false}));
  return trial->CreateTopic(topic, options);
}

absl::StatusOr<TopicOptions> OptionsOf(Backend& log, const std::string& topic) {
  absl::StatusOr<TopicOptions> options = log.OptionsOf(topic);
  if (ErrorOf(options.status()) != Error::kUnknownTopic) return options;
  return Fail(Error::kUnknownTopic, "there is no topic %s; `oncelog topics` lists them",
              Quoted(topic));
}

absl::StatusOr<std::vector<TopicPartition>> PartitionsOf(Backend& log, const std::string& topic,
                                                         std::optional<int> only) {
  ASSIGN_OR_RETURN(const TopicOptions options, OptionsOf(log, topic));
  if (only && *only >= options.partitions) {
    return Fail(Error::kUnknownTopic, "topic %s has no partition %d; it has %s, numbered from 0",
                Quoted(topic), *only, Counted(options.partitions, "partition"));
  }
  std::vector<TopicPartition> partitions;
  for (int i = 0; i < options.partitions; ++i) {
    if (only.value_or(i) == i) partitions.push_back({topic, i});
  }
  return partitions;
}

absl::StatusOr<Offset> OffsetAt(Backend& log, const TopicPartition& partition, const Place& place) {
  if (place.time) return log.OffsetForTime(partition, *place.time);
  ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(partition));
  const Offset offset = place.offset.value_or(Place::kStart);
  if (offset == Place::kStart) return marks.start;
  if (offset == Place::kEnd) return marks.last_stable;
  if (offset >= marks.start && offset <= marks.end) return offset;
  return Fail(Error::kOffsetOutOfRange, "%s/%d has no offset %d; it starts at %d and ends at %d",
              partition.topic, partition.partition, offset, marks.start, marks.end);
}

}  // namespace oncelog::cli
