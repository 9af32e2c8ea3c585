// `oncelog produce`: lines in, records out, and, with --name, each line exactly once.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/lookup.h"
#include "cli/commands/topic_writer.h"
#include "cli/io/line_reader.h"
#include "cli/text/line_decoder.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

// How long a line from a slow pipe may wait for others before it is stored.
constexpr auto kLinger = std::chrono::milliseconds(50);

absl::Status WithMessage(const absl::Status& cause, std::string_view message) {
  return IsShortage(cause) ? Shortage(message) : MakeError(ErrorOf(cause), message);
}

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
    if (decoder_.returns_kept() > 0) {
      PrintMessage(Formatted("the first line ends in LF, so the CR that ends %s was kept as data",
                             Counted(decoder_.returns_kept(), "later line")));
    }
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
