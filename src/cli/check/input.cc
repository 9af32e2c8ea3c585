#include "cli/check/input.h"

#include <algorithm>

#include "base/status.h"
#include "cli/io/console.h"
#include "cli/io/line_reader.h"
#include "cli/text/units.h"
#include "harness/messages.h"
#include "os/clock.h"

namespace oncelog::cli::check {
namespace {

// Every run has a copy in memory, and many go at once.
constexpr std::size_t kMostRecords = 100'000;
constexpr std::size_t kMostBytes = 16 << 20;

}  // namespace

absl::Status AddInput(const std::string& topic, const std::string& file, const LineFormat& format,
                      bool may_widen, Setup& setup) {
  LineDecoder decoder(format);
  ASSIGN_OR_RETURN(const auto reader, LineReader::Open(file, decoder.longest_line()));
  std::vector<harness::Message>& messages = setup.input[topic];
  TopicOptions& options = setup.topics[topic];
  int& partitions = options.partitions;
  const Timestamp now = os::SystemClock()->WallTime();
  const std::size_t earlier = messages.size();
  std::size_t bytes = 0;

  const auto add_line = [&](bool is_first) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const LineReader::Event event, reader->Next());
    if (event == LineReader::Event::kEnd) return false;
    if (is_first) RETURN_IF_ERROR(decoder.Start(reader->ahead()));
    ASSIGN_OR_RETURN(const auto line, decoder.Decode(reader->line(), is_first));
    if (!line) return true;
    bytes += reader->line().size();
    if (messages.size() == kMostRecords || bytes > kMostBytes) {
      return Fail(Error::kTooLarge, "a check takes up to %d records and %s; a dozen will do",
                  kMostRecords, FormatBytes(kMostBytes));
    }
    if (options.compact && !line->record.key) {
      return Fail(Error::kInvalidArgument, "a compacted topic needs keys; give --key-separator");
    }
    if (line->partition >= partitions && !may_widen) {
      return Fail(Error::kInvalidArgument, "it names partition %d, but --topic gives %s",
                  *line->partition, Counted(partitions, "partition"));
    }
    partitions = std::max(partitions, line->partition.value_or(0) + 1);
    harness::Message& message = messages.emplace_back(harness::CopyOf(line->record));
    const int in_turn = static_cast<int>(messages.size() - 1) % partitions;
    message.partition =
        line->partition.value_or(message.key ? PartitionFor(*message.key, partitions) : in_turn);
    message.timestamp = line->record.timestamp.value_or(now);
    return true;
  };
  for (std::int64_t number = 1;; ++number) {
    const absl::StatusOr<bool> more = add_line(number == 1);
    if (!more.ok()) {
      return Fail(ErrorOf(more.status()), "%s, line %d: %s", reader->name(), number,
                  MessageOf(more.status()));
    }
    if (!*more) break;
  }
  if (const std::string remark = decoder.Remark(); !remark.empty()) PrintMessage(remark);
  if (messages.size() > earlier) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "%s has no records; give it a few lines", reader->name());
}

}  // namespace oncelog::cli::check
