// `oncelog produce`: lines in, records out, and, with --name, each line exactly once.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "admin/lookup.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/opening.h"
#include "cli/io/line_reader.h"
#include "cli/text/line_decoder.h"
#include "cli/text/units.h"
#include "oncelog/limits.h"

namespace oncelog::cli {
namespace {

// How long a line from a slow pipe may wait for others before it is stored.
constexpr auto kLinger = std::chrono::milliseconds(50);

absl::Status WithMessage(const absl::Status& cause, std::string_view message) {
  return IsShortage(cause) ? Shortage(message) : MakeError(ErrorOf(cause), message);
}

// How much of the input is stored. The hash shows a later run whether those bytes have changed.
struct InputPrefix {
  std::int64_t bytes = 0;
  std::uint64_t hash = 0;
};

// The part of a topic's identity that a backup keeps, and a topic that is created again does not.
// That is enough, since a bookmark is never in any log but the one that wrote it, or a copy.
std::string_view WithinLog(std::string_view identity) {
  return identity.substr(identity.rfind('-') + 1);
}

// For the topic, if this load has to create it.
TopicOptions NewTopicOptions(const Arguments& arguments) {
  return arguments.changes.AppliedTo({.partitions = arguments.partition.value_or(0) + 1});
}

// Stores records in a topic a chunk at a time, each chunk all or none. With --name the same
// transaction sets a bookmark that says how much of the input is now stored. The bookmark is
// "1 BYTES HASH TOPIC_IDENTITY", where 1 is its version. Later releases must go on reading it.
class TopicWriter {
 public:
  // Both must outlive the writer.
  TopicWriter(Log& log, const Arguments& arguments) : log_(log), arguments_(arguments) {}

  // Creates the topic if it is missing. Returns what earlier runs under this name have loaded.
  absl::StatusOr<InputPrefix> Start() {
    if (ErrorOf(admin::OptionsOf(log_, arguments_.topic).status()) == Error::kUnknownTopic) {
      RETURN_IF_ERROR(log_.CreateTopic(arguments_.topic, NewTopicOptions(arguments_)));
      may_grow_ = !arguments_.changes.partitions;
    }
    ASSIGN_OR_RETURN(options_, admin::OptionsOf(log_, arguments_.topic));
    RETURN_IF_ERROR(admin::PartitionsOf(log_, arguments_.topic, arguments_.partition).status());
    ASSIGN_OR_RETURN(identity_, log_.IdentityOf(arguments_.topic));
    if (arguments_.name.empty()) return InputPrefix();

    // The log's lock keeps out every other load, and opening it has aborted what they left open.
    ASSIGN_OR_RETURN(const auto saved, log_.Bookmark(bookmark_name_));
    if (!saved) return InputPrefix();
    std::istringstream in(*saved);
    int version = 0;
    InputPrefix loaded;
    in >> version >> loaded.bytes >> loaded.hash;
    if (version != 1 || in.get() != ' ') {
      return Fail(Error::kUnsupported,
                  "this release cannot read the bookmark %s; use another --name",
                  Quoted(bookmark_name_));
    }
    if (WithinLog(saved->substr(in.tellg())) == WithinLog(identity_)) return loaded;
    PrintMessage("the topic was deleted since this name last loaded it, so the load starts again");
    return InputPrefix();
  }

  // Copies the record into the chunk. A refusal leaves the chunk as it was.
  absl::Status Add(const DecodedLine& line) {
    const Record& record = line.record;
    std::size_t bytes = record.key.value_or("").size() + record.value.value_or("").size();
    for (const Header& header : record.headers) {
      bytes += header.name.size() + header.value.value_or("").size();
    }
    if (bytes > limits::kRecordBytes) {
      return Fail(Error::kTooLarge,
                  "the line is too long: its record has %d bytes, and the limit is %d", bytes,
                  limits::kRecordBytes);
    }
    if (options_.compact && !record.key) {
      return Fail(Error::kInvalidArgument,
                  "it has no key, which a compacted topic needs; use --key-separator or --json");
    }
    ASSIGN_OR_RETURN(const int partition, PartitionOf(line));
    RecordBatch& batch = chunk_[partition];
    if (!HadMemoryFor([&] { batch.Add(record); })) {
      if (batch.empty()) chunk_.erase(partition);  // The lines before it are still to be stored.
      return OutOfMemory();
    }
    ++pending_;
    pending_bytes_ += bytes + record.headers.size() * sizeof(Header);
    return absl::OkStatus();
  }

  bool empty() const { return pending_ == 0; }
  bool full() const { return pending_ >= 16'384 || pending_bytes_ >= std::size_t{1} << 20; }

  // Stores the chunk, which brings the load up to `loaded`. Returns the number of its records.
  absl::StatusOr<std::int64_t> Store(const InputPrefix& loaded) {
    absl::Status stored;
    if (arguments_.name.empty() && chunk_.size() == 1) {
      const auto& [partition, batch] = *chunk_.begin();
      stored = log_.Append({arguments_.topic, partition}, batch).status();
    } else if (!chunk_.empty()) {
      stored = StoreInTransaction(loaded);
    }
    chunk_.clear();
    keyless_partition_ = (keyless_partition_ + 1) % options_.partitions;
    pending_bytes_ = 0;
    const std::int64_t records = std::exchange(pending_, 0);
    RETURN_IF_ERROR(stored);
    return records;
  }

 private:
  absl::StatusOr<int> PartitionOf(const DecodedLine& line) {
    if (arguments_.partition) return *arguments_.partition;
    if (!line.partition || arguments_.repartition) {
      const std::optional<std::string_view> key = line.record.key;
      return key ? PartitionFor(*key, options_.partitions) : keyless_partition_;
    }
    if (*line.partition < options_.partitions) return *line.partition;
    if (!may_grow_) {
      return Fail(Error::kUnknownTopic,
                  "it names partition %d, but the topic has %s; add more with `oncelog topics "
                  "alter`, or place records by key with --repartition",
                  *line.partition, Counted(options_.partitions, "partition"));
    }
    options_.partitions = *line.partition + 1;
    RETURN_IF_ERROR(log_.AlterTopic(arguments_.topic, options_));
    return *line.partition;
  }

  // The transaction is open only while the chunk is written, so slow input cannot time it out.
  absl::Status StoreInTransaction(const InputPrefix& loaded) {
    TransactionManager& transactions = log_.transactions();
    if (!producer_) {
      ASSIGN_OR_RETURN(producer_, transactions.Init("oncelog-produce", {std::chrono::hours(24)}));
    }
    ASSIGN_OR_RETURN(const TransactionId id, transactions.Begin(*producer_));
    absl::Status status;
    for (const auto& [partition, batch] : chunk_) {
      status = transactions.Append(id, {arguments_.topic, partition}, 0, batch).status();
      if (!status.ok()) break;
    }
    if (status.ok() && !arguments_.name.empty()) {
      const std::string bookmark = Formatted("1 %d %d %s", loaded.bytes, loaded.hash, identity_);
      status = transactions.SetBookmark(id, bookmark_name_, bookmark);
    }
    if (status.ok()) return transactions.Commit(id);
    transactions.Abort(id).IgnoreError();
    return status;
  }

  Log& log_;
  const Arguments& arguments_;
  const std::string bookmark_name_ = "oncelog-produce/" + arguments_.topic + "/" + arguments_.name;
  TopicOptions options_;
  std::string identity_;
  bool may_grow_ = false;  // It is new, and gets the partitions that the input names.
  std::optional<ProducerIdentity> producer_;
  int keyless_partition_ = 0;
  std::map<int, RecordBatch> chunk_;
  std::int64_t pending_ = 0;
  std::size_t pending_bytes_ = 0;
};

// Moves lines from the input to the writer, and counts and hashes the bytes that it has dealt with.
class Loader {
 public:
  Loader(const Arguments& arguments, LineReader& input, LineDecoder& decoder, TopicWriter& writer)
      : arguments_(arguments), input_(input), decoder_(decoder), writer_(writer) {
    XXH3_64bits_reset(&hash_);
  }

  // Reads past what earlier runs stored, and refuses input that does not begin with exactly that.
  absl::Status Resume(const InputPrefix& loaded) {
    std::string_view grown;
    while (bytes_ < loaded.bytes) {
      const absl::StatusOr<LineReader::Event> event = Next();
      if (!event.ok()) return WithAdvice(AtNextLine(event.status()));
      if (*event == LineReader::Event::kEnd) return InputChanged("it is shorter now");
      const std::string_view line = input_.line();
      const std::size_t known = std::min<std::size_t>(line.size(), loaded.bytes - bytes_);
      Advance(line.substr(0, known));
      grown = line.substr(known);
      lines_stored_ = lines_resumed_ = ++lines_;
    }
    if (loaded.bytes > 0 && Prefix().hash != loaded.hash) return InputChanged("they differ now");
    if (grown.empty()) return absl::OkStatus();

    // The last line was stored before it had an ending, and has more bytes now.
    if (arguments_.raw) {
      RETURN_IF_ERROR(writer_.Add({{.value = grown}}));
    } else if (grown != "\n" && grown != "\r\n") {
      return InputChanged(
          Formatted("line %d, stored as the last, has grown since (--whole-lines leaves a "
                    "line until it ends)",
                    lines_));
    }
    Advance(grown);
    return absl::OkStatus();
  }

  // Stores every line up to the end of the input, or up to the first that is refused.
  absl::Status Run() {
    absl::Status refusal;
    for (bool more = true; more;) {
      const absl::StatusOr<bool> filled = OrOutOfMemory([&] { return FillChunk(); });
      more = filled.ok() && *filled;
      if (!filled.ok()) refusal = AtNextLine(filled.status());
      const absl::StatusOr<std::int64_t> stored = writer_.Store(Prefix());
      if (!stored.ok()) return WithAdvice(stored.status());
      records_ += *stored;
      lines_stored_ = lines_;
    }
    if (!refusal.ok()) return WithAdvice(refusal);
    PrintSummary();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<LineReader::Event> Next(LineReader::Deadline deadline = {}) {
    ASSIGN_OR_RETURN(const LineReader::Event event, input_.Next(deadline));
    if (event == LineReader::Event::kLine && lines_ == 0) {
      RETURN_IF_ERROR(decoder_.Start(input_.ahead()));
    }
    return event;
  }

  // Adds lines until the chunk is full or has lingered enough. False at the end of the input.
  absl::StatusOr<bool> FillChunk() {
    LineReader::Deadline deadline;
    while (!writer_.full()) {
      if (!deadline && !writer_.empty()) deadline = std::chrono::steady_clock::now() + kLinger;
      ASSIGN_OR_RETURN(const LineReader::Event event, Next(deadline));
      if (event != LineReader::Event::kLine) return event == LineReader::Event::kDeadline;
      const std::string_view line = input_.line();
      if (arguments_.whole_lines && !line.ends_with('\n')) {
        PrintMessage(Formatted("line %d has no ending yet, and was not stored", lines_ + 1));
        return false;
      }
      ASSIGN_OR_RETURN(const auto decoded, decoder_.Decode(line, lines_ == 0));
      if (decoded) RETURN_IF_ERROR(writer_.Add(*decoded));
      Advance(line);
      ++lines_;
    }
    return true;
  }

  void Advance(std::string_view bytes) {
    if (!arguments_.name.empty()) XXH3_64bits_update(&hash_, bytes.data(), bytes.size());
    bytes_ += std::ssize(bytes);
    progress_.Set(bytes_, input_.size());
  }

  InputPrefix Prefix() const { return {bytes_, XXH3_64bits_digest(&hash_)}; }

  absl::Status InputChanged(std::string_view how) const {
    return Fail(Error::kInvalidArgument,
                "%s has changed in the lines that %s has already loaded: %s. Nothing was stored; "
                "restore the input, or load all of it again under another --name",
                input_.name(), Quoted(arguments_.name), how);
  }

  absl::Status AtNextLine(const absl::Status& cause) const {
    return WithMessage(cause,
                       Formatted("%s, line %d: %s", input_.name(), lines_ + 1, MessageOf(cause)));
  }

  // Adds to the error what was stored, and how to go on.
  absl::Status WithAdvice(const absl::Status& cause) const {
    std::string stored = "Nothing was stored";
    if (lines_stored_ > 0) {
      stored = Formatted("Stored: everything up to line %d (%s in this run)", lines_stored_,
                         Counted(records_, "record"));
    }
    if (ErrorOf(cause) == Error::kOutcomeUnknown) {
      stored += Formatted(" for certain, and perhaps up to line %d", lines_);
    }
    if (!arguments_.name.empty()) {
      stored += "; the same command goes on from there";
    } else if (lines_stored_ > 0) {
      stored += "; without --name, another run stores those again";
    }
    return WithMessage(cause, Formatted("%s. %s", MessageOf(cause), stored));
  }

  void PrintSummary() const {
    if (const std::string remark = decoder_.Remark(); !remark.empty()) PrintMessage(remark);
    std::string result = "stored " + Counted(records_, "record") + " in " + arguments_.topic;
    if (lines_resumed_ > 0) {
      result += ", after " + Counted(lines_resumed_, "line") + " loaded before";
    }
    PrintMessage(result);
  }

  XXH3_state_t hash_ = {};  // Of the input's first `bytes_` bytes.
  const Arguments& arguments_;
  LineReader& input_;
  LineDecoder& decoder_;
  TopicWriter& writer_;
  std::int64_t bytes_ = 0;
  std::int64_t lines_ = 0;
  std::int64_t lines_resumed_ = 0;
  std::int64_t lines_stored_ = 0;
  std::int64_t records_ = 0;
  Progress progress_{"loading", Progress::Unit::kBytes};
};

}  // namespace

absl::Status Produce(const Arguments& arguments, Output& /*out*/) {
  LineDecoder decoder({arguments.json, arguments.raw, arguments.key_separator});
  ASSIGN_OR_RETURN(const auto input, LineReader::Open(arguments.file, decoder.longest_line()));
  RETURN_IF_ERROR(CheckNewTopic(arguments.topic, NewTopicOptions(arguments)));
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kCreate));
  TopicWriter writer(*log, arguments);
  ASSIGN_OR_RETURN(const InputPrefix loaded, writer.Start());

  Loader loader(arguments, *input, decoder, writer);
  RETURN_IF_ERROR(loader.Resume(loaded));
  RETURN_IF_ERROR(loader.Run());
  return log->Close();
}

}  // namespace oncelog::cli
