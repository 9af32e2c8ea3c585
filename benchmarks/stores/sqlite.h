// A connection to SQLite, set up for speed. Include it only under ONCELOG_HAVE_SQLITE3.
#ifndef ONCELOG_BENCHMARKS_STORES_SQLITE_H_
#define ONCELOG_BENCHMARKS_STORES_SQLITE_H_

#include <sqlite3.h>

#include <filesystem>
#include <string>

#include "suite/measure.h"

namespace oncelog::bench {

// For one thread at a time. It stays open until the process ends.
class SqliteConnection {
 public:
  SqliteConnection(const std::filesystem::path& directory, bool durable) {
    constexpr int kFlags = SQLITE_OPEN_CREATE | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    Expect(SQLITE_OK, sqlite3_open_v2((directory / "db").c_str(), &db_, kFlags, nullptr));
    for (const char* pragma :
         {"locking_mode = EXCLUSIVE", "journal_mode = WAL", "cache_size = -65536",
          "mmap_size = 2000000000", durable ? "synchronous = FULL" : "synchronous = OFF"}) {
      Execute(std::string("PRAGMA ") + pragma);
    }
  }

  void Expect(int wanted, int code) {
    if (code != wanted) Abandon(sqlite3_errmsg(db_));
  }
  void Execute(const std::string& sql) {
    Expect(SQLITE_OK, sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr));
  }
  sqlite3_stmt* Compile(const std::string& sql) {
    sqlite3_stmt* compiled = nullptr;
    Expect(SQLITE_OK, sqlite3_prepare_v2(db_, sql.c_str(), -1, &compiled, nullptr));
    return compiled;
  }
  // For a statement that gives no row.
  void Run(sqlite3_stmt* statement) {
    Expect(SQLITE_DONE, sqlite3_step(statement));
    sqlite3_reset(statement);
  }

 private:
  sqlite3* db_ = nullptr;
};

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_SQLITE_H_
