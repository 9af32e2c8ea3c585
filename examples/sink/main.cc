// usage: example_sink LOG TOPIC DATABASE [--follow]
//
// Copies a topic into the table `records`, beside the log's running host. It may be killed at any
// moment, and started again.
#include <iostream>
#include <memory>
#include <string_view>

#include "sqlite_sink.h"

int main(int argc, char** argv) {
  const bool follow = argc == 5 && std::string_view(argv[4]) == "--follow";
  if (argc != 4 && !follow) {
    std::cerr << "usage: " << argv[0] << " LOG TOPIC DATABASE [--follow]\n";
    return 2;
  }
  const auto log = oncelog::Log::Open(argv[1], {.read_only = true});
  OrExit(log.status());
  sqlite3* db = nullptr;
  sqlite3_open(argv[3], &db);  // If it fails, so does the first statement.
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> owner(db, sqlite3_close);
  sqlite3_busy_timeout(db, 1000);
  const auto copier = sink::NewSink(**log, db, {.topics = {argv[2]}});
  OrExit(copier.status());
  OrExit(follow ? (*copier)->Run() : (*copier)->RunUntilIdle());
}
