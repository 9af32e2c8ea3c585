#include "suite/measure.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <future>
#include <iostream>
#include <latch>
#include <sstream>

namespace oncelog::bench {
namespace {

std::int64_t AnonymousBytes() { return ProcNumber("/proc/self/status", "RssAnon:") * 1024; }

}  // namespace

void Abandon(std::string_view why) {
  std::cerr << "oncelog_bench: " << why << '\n';
  _exit(1);
}

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Figures ParseFigures(const std::string& text) {
  Figures figures;
  std::istringstream in(text);
  for (std::string name; in >> name;) in >> figures[name];
  return figures;
}

Child::Child(const std::function<Figures()>& body) {
  std::array<int, 2> ends = {};
  Require(pipe2(ends.data(), O_CLOEXEC) == 0, "no pipe");
  std::cout.flush();
  process_ = fork();
  Require(process_ >= 0, "cannot fork");
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGTERM, SIG_DFL);
    for (const auto& [name, value] : body()) dprintf(ends[1], "%s %.17g\n", name.c_str(), value);
    std::raise(SIGKILL);
  }
  close(ends[1]);
  output_ = ends[0];
}

Figures Child::Join() const {
  int status = 0;
  Require(waitpid(process_, &status, 0) == process_, "lost a child");
  if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
    std::cerr << "oncelog_bench: the trial ended: " << strsignal(WTERMSIG(status)) << '\n';
  }
  std::string text(4096, '\0');  // Less than a pipe holds, so the child never waits.
  text.resize(std::max<ssize_t>(read(output_, text.data(), text.size()), 0));
  close(output_);
  return ParseFigures(text);
}

Driven RunThreads(int threads, double seconds,
                  const std::function<std::int64_t(int, const std::atomic<bool>&)>& body) {
  std::latch ready(threads + 1);
  std::atomic<bool> stop = false;
  std::vector<std::future<std::int64_t>> results(threads);
  for (int i = 0; i < threads; ++i) {
    results[i] = std::async(std::launch::async, [&, i] {
      ready.arrive_and_wait();
      return body(i, stop);
    });
  }
  const double start = Now();
  ready.count_down();
  for (const auto& result : results) {
    result.wait_for(std::chrono::duration<double>(start + seconds - Now()));
  }
  stop = true;
  Driven driven;
  for (auto& result : results) driven.calls.push_back(result.get());
  driven.seconds = Now() - start;
  return driven;
}

HeapWatch::HeapWatch()
    : sampler_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          peak_ = std::max(peak_.load(), AnonymousBytes());
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
      }) {}

double HeapWatch::PeakMegabytes() { return Ratio(std::max(peak_.load(), AnonymousBytes()), kMB); }

std::int64_t ProcNumber(const char* file, std::string_view field) {
  std::ifstream in(file);
  std::string word;
  while (in >> word && word != field) continue;
  std::int64_t number = 0;
  if (!(in >> number)) Abandon(std::string(file) + " has no " + std::string(field));
  return number;
}

void WarmMemory(std::int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  madvise(memory, bytes, MADV_HUGEPAGE);
  for (std::int64_t at = 0; at < bytes; at += 4096) static_cast<volatile char*>(memory)[at] = 1;
  munmap(memory, bytes);
}

std::int64_t DiskUse(const std::filesystem::path& directory) {
  std::int64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    struct stat facts = {};
    if (stat(entry.path().c_str(), &facts) == 0) bytes += facts.st_blocks * 512;
  }
  return bytes;
}

void Evict(const std::filesystem::path& directory) {
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const int file = open(entry.path().c_str(), O_RDONLY);
    Require(fdatasync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0,
            "cannot drop a file from the page cache");
    close(file);
  }
}

}  // namespace oncelog::bench
