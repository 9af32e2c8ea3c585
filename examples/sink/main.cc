// usage: example_sink LOG TOPIC DATABASE [--follow]
//
// Copies a topic into the table `records`, beside the log's running host. It may be killed at any
// moment, and started again.
#include <sys/stat.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>

#include "sqlite_sink.h"

namespace {

std::pair<dev_t, ino_t> WhatIsAt(const char* path) {
  struct stat facts = {};
  stat(path, &facts);
  return {facts.st_dev, facts.st_ino};
}

}  // namespace

int main(int argc, char** argv) {
  const bool follow = argc == 5 && std::string_view(argv[4]) == "--follow";
  if (argc != 4 && !follow) {
    std::cerr << "usage: " << argv[0] << " LOG TOPIC DATABASE [--follow]\n";
    return 2;
  }
  const auto opened = WhatIsAt(argv[1]);
  const auto log = oncelog::Log::Open(argv[1], {.read_only = true});
  OrExit(log.status());
  sqlite3* db = nullptr;
  sqlite3_open(argv[3], &db);  // If it fails, so does the first statement.
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> owner(db, sqlite3_close);
  sqlite3_busy_timeout(db, 1000);
  const auto copier = sink::NewSink(**log, db, {.topics = {argv[2]}});
  OrExit(copier.status());

  // A Log stays in its directory when that is moved aside for a restore, where nothing more comes.
  const auto was_replaced = [&] { return WhatIsAt(argv[1]) != opened; };
  std::jthread watch([&](const std::stop_token& done) {
    while (!done.stop_requested() && !was_replaced()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    (*copier)->Stop();
  });
  const absl::Status status = follow ? (*copier)->Run() : (*copier)->RunUntilIdle();
  watch = {};
  OrExit(status);
  if (was_replaced()) OrExit(absl::AbortedError("the log was moved away; start the sink again"));
}
