#include "cli/io/line_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/status.h"
#include "cli/text/units.h"

namespace oncelog::cli {

absl::StatusOr<std::unique_ptr<LineReader>> LineReader::Open(const std::string& path,
                                                             std::size_t longest_line) {
  std::unique_ptr<LineReader> reader(new LineReader());
  reader->longest_line_ = longest_line;
  if (!path.empty() && path != "-") {
    reader->name_ = "'" + path + "'";
    reader->descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  struct stat about = {};
  const bool opened = reader->descriptor_ >= 0 && fstat(reader->descriptor_, &about) == 0;
  if (!opened || S_ISDIR(about.st_mode)) {
    const int error = opened ? EISDIR : errno;
    return Fail(Error::kInvalidArgument, "cannot read %s: %s; check the path", reader->name_,
                std::generic_category().message(error));
  }
  if (S_ISREG(about.st_mode)) reader->size_ = about.st_size;
  return reader;
}

LineReader::~LineReader() {
  if (descriptor_ > STDIN_FILENO) close(descriptor_);
}

absl::StatusOr<LineReader::Event> LineReader::Next(Deadline deadline) {
  begin_ = end_;
  while (true) {
    const std::size_t newline = buffer_.find('\n', searched_);
    searched_ = newline == std::string::npos ? buffer_.size() : newline + 1;
    if (searched_ - begin_ > longest_line_) {
      return Fail(Error::kTooLarge, "the line is too long: the limit is %s",
                  FormatBytes(static_cast<std::int64_t>(longest_line_)));
    }
    if (newline != std::string::npos || exhausted_) {
      end_ = searched_;
      return end_ > begin_ ? Event::kLine : Event::kEnd;
    }
    if (!WaitForInput(deadline)) return Event::kDeadline;
    RETURN_IF_ERROR(Fill());
  }
}

bool LineReader::WaitForInput(Deadline deadline) const {
  if (size_ > 0) return true;
  int wait = -1;
  if (deadline) {
    const auto left = *deadline - std::chrono::steady_clock::now();
    wait = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
    if (wait <= 0) return false;
  }
  pollfd wanted = {descriptor_, POLLIN, 0};
  return poll(&wanted, 1, wait) != 0;
}

absl::Status LineReader::Fill() {
  constexpr std::size_t kReadBytes = 64 << 10;
  buffer_.erase(0, begin_);
  begin_ = end_ = 0;
  searched_ = buffer_.size();
  buffer_.resize(searched_ + kReadBytes);
  const ssize_t got = read(descriptor_, buffer_.data() + searched_, kReadBytes);
  const int error = got < 0 ? errno : 0;
  buffer_.resize(searched_ + (got > 0 ? got : 0));
  exhausted_ = got == 0;
  if (error == 0 || error == EINTR || error == EAGAIN) return absl::OkStatus();
  return Fail(Error::kIo, "cannot read it: %s", std::generic_category().message(error));
}

}  // namespace oncelog::cli
