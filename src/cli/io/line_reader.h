// Lines from a file or a pipe, in bounded memory.
#ifndef ONCELOG_CLI_IO_LINE_READER_H_
#define ONCELOG_CLI_IO_LINE_READER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace oncelog::cli {

class LineReader {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;
  enum class Event : std::uint8_t { kLine, kDeadline, kEnd };

  // Standard input if `path` is empty or "-".
  static absl::StatusOr<std::unique_ptr<LineReader>> Open(const std::string& path,
                                                          std::size_t longest_line);
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  // Moves to the next line, waiting for input no later than `deadline`. Errors: kTooLarge; kIo.
  absl::StatusOr<Event> Next(Deadline deadline = {});

  // With its "\n", which only the last line can lack. Valid until Next().
  std::string_view line() const { return std::string_view(buffer_).substr(begin_, end_ - begin_); }
  // The line and whatever has been read after it.
  std::string_view ahead() const { return std::string_view(buffer_).substr(begin_); }

  const std::string& name() const { return name_; }  // For messages.
  std::int64_t size() const { return size_; }        // 0 unless it is a regular file.

 private:
  LineReader() = default;
  bool WaitForInput(Deadline deadline) const;
  absl::Status Fill();

  int descriptor_ = 0;
  std::string name_ = "standard input";
  std::int64_t size_ = 0;
  std::size_t longest_line_ = 0;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t searched_ = 0;  // There is no "\n" from end_ up to here.
  bool exhausted_ = false;
};

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_IO_LINE_READER_H_
