#include "cli/io/console.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "cli/text/escape.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

// Replaces the progress line, if one is showing, with `text`.
void Overwrite(const std::string& text, bool is_progress) {
  static std::atomic<bool> showing = false;
  const std::string line = (showing.exchange(is_progress) ? "\r\x1b[K" : "") + text;
  std::fputs(line.c_str(), stderr);
}

}  // namespace

Output::Output() : is_terminal_(isatty(STDOUT_FILENO) == 1) {}

void Output::Write(std::string_view bytes) {
  buffer_.append(bytes);
  if (buffer_.size() >= std::size_t{64} << 10) Flush().IgnoreError();
}

void Output::WriteValue(std::string_view bytes) {
  Write(is_terminal_ ? Printable(bytes, "\t") : bytes);
}

absl::Status Output::Flush() {
  if (is_terminal_) buffer_ = Printable(buffer_, "\t\n");
  for (std::string_view rest = buffer_; !rest.empty() && status_.ok();) {
    if (const ssize_t written = write(STDOUT_FILENO, rest.data(), rest.size()); written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN) {  // The parent left the descriptor non-blocking.
      pollfd wanted = {STDOUT_FILENO, POLLOUT, 0};
      poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      FailWith(errno);
    }
  }
  buffer_.clear();
  return status_;
}

absl::Status Output::CheckReader() {
  pollfd wanted = {STDOUT_FILENO, 0, 0};
  if (poll(&wanted, 1, 0) == 1 && (wanted.revents & (POLLERR | POLLHUP)) != 0) FailWith(EPIPE);
  return status_;
}

void Output::FailWith(int error) {
  reader_left_ = error == EPIPE;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  status_ = Fail(full ? Error::kDiskFull : Error::kIo,
                 "cannot write to standard output: %s; the output is incomplete",
                 std::generic_category().message(error));
}

void PrintMessage(std::string_view message) {
  const auto print = [&] { Overwrite("oncelog: " + Printable(message) + "\n", false); };
  if (!HadMemoryFor(print)) std::fputs("oncelog: out of memory\n", stderr);
}

Progress::Progress(std::string label, Unit unit, std::function<std::int64_t()> probe)
    : label_(std::move(label)), unit_(unit), probe_(std::move(probe)) {
  if (isatty(STDERR_FILENO) != 1) return;
  // The work goes on unshown if there is no thread or memory to spare.
  HadMemoryFor([this] {
    const auto run = [this] { HadMemoryFor([this] { Run(); }); };
    thread_ = os::Thread::Start("progress", run).value_or(nullptr);
  });
}

Progress::~Progress() {
  if (!thread_) return;
  stop_.Notify();
  thread_.reset();
  Overwrite("", false);
}

void Progress::Run() {
  while (!stop_.Wait(os::Now() + std::chrono::milliseconds(250))) {
    const std::int64_t done = probe_ ? probe_() : done_.load();
    std::string line = label_ + " ";
    line += unit_ == Unit::kBytes ? FormatBytes(done)
                                  : Counted(done, unit_ == Unit::kRecords ? "record" : "point");
    if (const std::int64_t total = total_; total > 0) {
      line += Formatted(" (%d%%)", std::min(done, total) * 100 / total);
    }
    Overwrite(line, true);
  }
}

}  // namespace oncelog::cli
