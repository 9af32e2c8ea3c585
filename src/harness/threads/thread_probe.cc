#include "harness/threads/thread_probe.h"

#include <pthread.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace oncelog::harness {

void ThreadProbe::Attach() {
  id_ = gettid();
  pthread_getcpuclockid(pthread_self(), &processor_clock_);
}

bool ThreadProbe::Waits() {
  // The line is "id (name) state ...", and the name may hold any character.
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(id_) + "/stat"), line, '\0');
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
