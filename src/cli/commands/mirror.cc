// `oncelog mirror`.
#include "oncelog/mirror.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/opening.h"
#include "cli/io/line_reader.h"
#include "cli/io/table.h"
#include "cli/text/record_json.h"

#ifdef ONCELOG_HAVE_KAFKA
#include "oncelog/kafka.h"
#endif

namespace oncelog::cli {
namespace {

constexpr std::string_view kKafkaScheme = "kafka://";

bool IsCluster(const std::string& side) {
  return absl::StartsWithIgnoreCase(side, {kKafkaScheme.data(), kKafkaScheme.size()});
}

#ifdef ONCELOG_HAVE_KAFKA
absl::StatusOr<Properties> ReadProperties(const std::string& path) {
  constexpr std::size_t kLargest = std::size_t{16} << 20;
  ASSIGN_OR_RETURN(const auto file, LineReader::Open(path, kLargest));
  std::string text;
  absl::StatusOr<LineReader::Event> event;
  while ((event = file->Next()).ok() && *event == LineReader::Event::kLine) {
    if (text.append(file->line()).size() > kLargest) {
      return Fail(Error::kTooLarge, "%s is too large to be a .properties file", file->name());
    }
  }
  auto properties = event.ok() ? kafka::ParseProperties(text) : event.status();
  if (properties.ok()) return properties;
  return Fail(ErrorOf(properties.status()), "%s: %s", file->name(), MessageOf(properties.status()));
}

absl::StatusOr<std::unique_ptr<Backend>> Connect(std::string servers, const std::string& config) {
  Properties properties;
  if (!config.empty()) {
    ASSIGN_OR_RETURN(properties, ReadProperties(config));
  }
  if (servers.find('@') != std::string::npos) {
    return Fail(Error::kInvalidArgument, "put a cluster's credentials in the --config file");
  }
  if (servers.ends_with('/')) servers.pop_back();
  if (!servers.empty()) properties["bootstrap.servers"] = servers;
  return kafka::Connect(properties);
}
#endif

// A side is FROM or TO.
absl::StatusOr<std::unique_ptr<Backend>> OpenSide(const std::string& side, Access access,
                                                  [[maybe_unused]] const Arguments& arguments) {
  if (IsCluster(side)) {
#ifdef ONCELOG_HAVE_KAFKA
    return Connect(side.substr(kKafkaScheme.size()), arguments.config);
#else
    return Fail(Error::kUnsupported,
                "this oncelog was built without Kafka; install librdkafka's "
                "development files and build it again");
#endif
  }
  if (side.find("://") != std::string::npos) {
    return Fail(Error::kInvalidArgument, "each side must be a directory or kafka://HOST:PORT");
  }
  return OpenLog(side, access);
}

absl::Status CheckSides(const Arguments& arguments) {
  std::error_code missing;
  if (arguments.directory == arguments.destination ||
      std::filesystem::equivalent(arguments.directory, arguments.destination, missing)) {
    return Fail(Error::kInvalidArgument, "FROM and TO are the same; name another destination");
  }
  if (!arguments.config.empty() && !IsCluster(arguments.directory) &&
      !IsCluster(arguments.destination)) {
    return Fail(Error::kInvalidArgument, "--config is for a kafka:// side, and neither is one");
  }
  return absl::OkStatus();
}

// Makes a new file's name durable.
bool SyncDirectoryOf(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path directory = std::filesystem::canonical(path, ignored).parent_path();
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = fsync(descriptor) == 0;
  close(descriptor);
  return synced;
}

// Where --set-aside keeps the records that the destination refuses.
class DeadLetterFile {
 public:
  DeadLetterFile() = default;
  DeadLetterFile(const DeadLetterFile&) = delete;
  DeadLetterFile& operator=(const DeadLetterFile&) = delete;
  ~DeadLetterFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Creates it, or goes on at its end. Errors: kInvalidArgument.
  absl::Status Open(const std::string& path) {
    path_ = path;
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor_ >= 0 && fsync(descriptor_) == 0 && SyncDirectoryOf(path))
      return absl::OkStatus();
    return Fail(Error::kInvalidArgument, "cannot keep records in %s: %s; name a file on a disk",
                Quoted(path), std::generic_category().message(errno));
  }

  // Appends the record as a JSON line, and tells the user why. The line is durable on return, since
  // --delete-after-copy next deletes the record from the source. Errors: kDiskFull; kIo.
  absl::Status Add(const StoredRecord& record, const absl::Status& why) {
    std::string line = EndsInMidLine() ? "\n" : "";
    AppendRecordJson(line, record);
    std::string_view rest = line;
    for (ssize_t written = 0; !rest.empty(); rest.remove_prefix(written)) {
      written = write(descriptor_, rest.data(), rest.size());
      if (written < 0) break;
    }
    if (!rest.empty() || fsync(descriptor_) != 0) {
      const int error = errno;
      return Fail(error == ENOSPC || error == EDQUOT ? Error::kDiskFull : Error::kIo,
                  "cannot set the record aside in %s: %s; the source still has it, so run again",
                  Quoted(path_), std::generic_category().message(error));
    }
    PrintMessage(Formatted("set aside offset %d of %s partition %d: %s", record.offset,
                           Quoted(record.topic), record.partition, MessageOf(why)));
    return absl::OkStatus();
  }

 private:
  // A crash, a full disk or an editor may have left the last line without its newline.
  bool EndsInMidLine() const {
    char last = '\n';
    const off_t size = lseek(descriptor_, 0, SEEK_END);
    return size > 0 && pread(descriptor_, &last, 1, size - 1) == 1 && last != '\n';
  }

  std::string path_;
  int descriptor_ = -1;
};

std::int64_t SumOfPositions(Mirror& mirror) {
  std::int64_t sum = 0;
  for (const auto& [partition, offset] : mirror.Positions().value_or(Offsets())) sum += offset;
  return sum;
}

}  // namespace

// A signal just ends the process: the mirror is exactly-once under any crash.
absl::Status RunMirror(const Arguments& arguments, Output& out) {
  RETURN_IF_ERROR(CheckSides(arguments));
  const Access source = arguments.delete_after_copy ? Access::kWrite : Access::kRead;
  ASSIGN_OR_RETURN(const auto from, OpenSide(arguments.directory, source, arguments));
  ASSIGN_OR_RETURN(const auto to, OpenSide(arguments.destination, Access::kCreate, arguments));
  MirrorOptions options = {.name = arguments.name.empty() ? "oncelog" : arguments.name,
                           .topics = arguments.topics,
                           .delete_after_copy = arguments.delete_after_copy,
                           .skip_gaps = arguments.skip_gaps,
                           .on_retry = [](const absl::Status& why) {
                             PrintMessage("retrying: " + std::string(why.message()));
                           }};
  DeadLetterFile aside;
  if (!arguments.set_aside.empty()) {
    RETURN_IF_ERROR(aside.Open(arguments.set_aside));
    options.on_error = [&](const StoredRecord& record, const absl::Status& why, Context&) {
      return aside.Add(record, why);
    };
  }
  ASSIGN_OR_RETURN(const auto mirror, Mirror::Create(*from, *to, options));
  for (const auto& [topic, offsets] : arguments.realignments) {
    RETURN_IF_ERROR(mirror->Realign(topic, offsets));
  }
  {
    const Progress progress("mirrored about", Progress::Unit::kRecords,
                            [&] { return SumOfPositions(*mirror); });
    RETURN_IF_ERROR(arguments.follow ? mirror->Run() : mirror->RunUntilIdle());
  }
  ASSIGN_OR_RETURN(const Offsets positions, mirror->Positions());
  std::vector<Row> rows;
  for (const auto& [partition, offset] : positions) {
    rows.push_back({Text("topic", partition.topic), Number("partition", partition.partition),
                    Number("offset", offset)});
  }
  PrintRows(out, rows, arguments.json, "there was nothing to copy");
  return absl::OkStatus();
}

}  // namespace oncelog::cli
