// The tool's standard output and standard error.
#ifndef ONCELOG_CLI_IO_CONSOLE_H_
#define ONCELOG_CLI_IO_CONSOLE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "os/sync.h"

namespace oncelog::cli {

// Standard output, buffered. Pipes and files get exact bytes; a terminal gets no control character
// but the tab and the newline. After a write has failed, the rest is dropped.
class Output {
 public:
  Output();
  void Write(std::string_view bytes);
  // For one record's bytes: on a terminal, a newline inside it cannot pass for the next record.
  void WriteValue(std::string_view bytes);
  // Writes out the buffer. Returns the first failure of any write so far.
  absl::Status Flush();
  const absl::Status& status() const { return status_; }
  // Fails at once if nobody reads the pipe any more, rather than at the next write.
  absl::Status CheckReader();

  bool is_terminal() const { return is_terminal_; }
  bool reader_left() const { return reader_left_; }

 private:
  void FailWith(int error);

  bool is_terminal_;
  bool reader_left_ = false;
  std::string buffer_;
  absl::Status status_;
};

// Writes a line for people to standard error, with control characters escaped. Thread-safe.
void PrintMessage(std::string_view message);

// A line on standard error that shows how long work is going, while this object lives. It appears
// only on a terminal, and only once the work has taken a moment.
class Progress {
 public:
  enum class Unit : std::uint8_t { kBytes, kRecords, kPoints };

  // `probe`, if any, is called on another thread to learn how much is done.
  Progress(std::string label, Unit unit, std::function<std::int64_t()> probe = {});
  ~Progress();

  // `total` is 0 if unknown.
  void Set(std::int64_t done, std::int64_t total) {
    done_ = done;
    total_ = total;
  }

 private:
  void Run();

  const std::string label_;
  const Unit unit_;
  const std::function<std::int64_t()> probe_;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<std::int64_t> total_ = 0;
  os::Signal stop_;
  std::unique_ptr<os::Thread> thread_;
};

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_IO_CONSOLE_H_
