// Sends events to the ingest service while killing it, then checks that each is stored once.
#include <oncelog/oncelog.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "service.h"

namespace {

constexpr int kEventCount = 1000;
constexpr int kWindow = 20;  // Events sent ahead of their answers.
constexpr int kAnswersPerLife = 150;

// The service runs in a child process, which opens the log for itself.
pid_t StartService(const std::filesystem::path& directory, int listener) {
  const pid_t child = fork();
  if (child != 0) return child;
  const auto log = oncelog::Log::Open(directory).value();
  if (log->EnsureTopic(ingest::kEvents.topic).ok()) ingest::Serve(*log, listener);
  std::_Exit(1);
}

// Sends from `next` on, and hangs up with answers outstanding. Returns the first unanswered
// sequence, or -1 after a failure.
int SendSome(const sockaddr_un& address, int next, int& duplicates) {
  const int service = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  const timeval patience = {.tv_sec = 60, .tv_usec = 0};
  setsockopt(service, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (connect(service, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) return -1;
  const auto say = [&](const std::string& packet) {
    send(service, packet.data(), packet.size(), MSG_NOSIGNAL);
  };
  const auto hear = [&] {
    std::array<char, 1024> buffer = {};
    recv(service, buffer.data(), buffer.size() - 1, 0);
    return std::string(buffer.data());
  };
  say("sensor-1");
  // It could skip to the expected sequence. It sends all that is unanswered, to show the dedup.
  if (const std::string greeting = hear();
      !greeting.ends_with(" expected") || std::stoi(greeting) < next) {
    std::cerr << "with " << next << " events stored came the greeting '" << greeting << "'\n";
    return -1;
  }
  const int last = std::min(next + kAnswersPerLife, kEventCount);
  for (int sent = next; next < last;) {
    for (; sent < std::min(next + kWindow, kEventCount); ++sent) {
      say(std::to_string(sent) + " event " + std::to_string(sent));
    }
    const std::string answer = hear();
    if (answer.ends_with(" duplicate")) {
      ++duplicates;
    } else if (!answer.ends_with(" stored")) {
      std::cerr << "after event " << next << " came the answer '" << answer << "'\n";
      return -1;
    }
    next = std::max(next, std::stoi(answer) + 1);
  }
  close(service);
  return next;
}

bool HoldsEachEventOnce(const std::filesystem::path& directory) {
  const auto log = oncelog::Log::Open(directory).value();
  oncelog::Records records;
  if (!log->Read(ingest::kEvents, 0, records, {.max_records = 2 * kEventCount}).ok()) return false;
  int count = 0;
  for (const oncelog::StoredRecord& record : records) {
    if (record.value != "event " + std::to_string(count++)) return false;
  }
  return count == kEventCount;
}

}  // namespace

int main() {
  std::string directory = std::filesystem::temp_directory_path() / "oncelog-ingest-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return 1;
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  (directory + "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) return 1;
  if (listen(listener, 16) < 0) return 1;

  int kills = 0;
  int duplicates = 0;
  for (int next = 0; next >= 0 && next < kEventCount; ++kills) {
    const pid_t service = StartService(directory + "/log", listener);
    if (service < 0) return 1;
    next = SendSome(address, next, duplicates);
    kill(service, SIGKILL);
    waitpid(service, nullptr, 0);
  }
  const bool right = HoldsEachEventOnce(directory + "/log");
  std::filesystem::remove_all(directory);
  std::cout << kEventCount << " events, " << kills << " kills, " << duplicates
            << " retries dropped: " << (right ? "each is stored once" : "WRONG") << '\n';
  return right ? 0 : 1;
}
