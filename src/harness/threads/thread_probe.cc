#include "harness/threads/thread_probe.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace oncelog::harness {

void ThreadProbe::Attach() {
  id_ = gettid();
  pthread_getcpuclockid(pthread_self(), &processor_clock_);
}

std::string ThreadProbe::Read(const char* file) const {
  std::string text;
  std::getline(std::ifstream(absl::StrCat("/proc/self/task/", id_, "/", file)), text, '\0');
  return text;
}

// The line has the number of the system call, and then its arguments. A futex's fourth is the
// limit.
bool ThreadProbe::WaitsForAnother() const {
  const std::vector<std::string> words = absl::StrSplit(Read("syscall"), ' ');
  return words.size() > 4 && words[0] == absl::StrCat(SYS_futex) && words[4] == "0x0";
}

bool ThreadProbe::Waits() {
  // The line is "id (name) state ...", and the name may hold any character.
  const std::string line = Read("stat");
  const std::size_t name_end = line.rfind(')');
  if (name_end != std::string::npos && line.compare(name_end, 3, ") S") == 0) return true;

  constexpr std::chrono::milliseconds kSpinning(2);
  timespec time = {};
  clock_gettime(processor_clock_, &time);
  const auto used = std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  if (!busy_from_) busy_from_ = used;
  return used - *busy_from_ > kSpinning;
}

}  // namespace oncelog::harness
