// SQLite: a write-ahead log, and a table for each partition whose rowid is the offset.
#include "stores/peer.h"
#include "suite/measure.h"

#ifdef ONCELOG_HAVE_SQLITE3
#include <sqlite3.h>
#endif

namespace oncelog::bench {

#ifdef ONCELOG_HAVE_SQLITE3
namespace {

class SqlitePeer final : public Peer {
 public:
  explicit SqlitePeer(const PeerOptions& options) {
    constexpr int kFlags = SQLITE_OPEN_CREATE | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    Expect(SQLITE_OK, sqlite3_open_v2((options.directory / "db").c_str(), &db_, kFlags, nullptr));
    for (const char* pragma :
         {"locking_mode = EXCLUSIVE", "journal_mode = WAL", "cache_size = -65536",
          "mmap_size = 2000000000", options.durable ? "synchronous = FULL" : "synchronous = OFF"}) {
      Execute(std::string("PRAGMA ") + pragma);
    }
    Execute("CREATE TABLE counters (id INTEGER PRIMARY KEY, value INTEGER)");
    upsert_ = Compile("REPLACE INTO counters VALUES (?1, ?2)");
    for (int i = 0; i < kPartitions; ++i) {
      const std::string table = "partition" + std::to_string(i);
      Execute("CREATE TABLE " + table + " (position INTEGER PRIMARY KEY, bytes BLOB)");
      inserts_.push_back(Compile("INSERT INTO " + table + " VALUES (?1, ?2)"));
      scans_.push_back(Compile("SELECT bytes FROM " + table + " ORDER BY position"));
    }
    begin_ = Compile("BEGIN");
    commit_ = Compile("COMMIT");
  }

  void Commit(const Change& change) override {
    Run(begin_);
    for (const auto& [partition, offset, bytes] : change.entries) {
      sqlite3_stmt* insert = inserts_[partition];
      sqlite3_bind_int64(insert, 1, static_cast<sqlite3_int64>(offset));
      sqlite3_bind_blob64(insert, 2, bytes.data(), bytes.size(), SQLITE_STATIC);
      Run(insert);
    }
    for (const auto& [id, value] : change.counters) {
      sqlite3_bind_int64(upsert_, 1, static_cast<sqlite3_int64>(id));
      sqlite3_bind_int64(upsert_, 2, static_cast<sqlite3_int64>(value));
      Run(upsert_);
    }
    Run(commit_);
  }

  void Settle() override { Execute("PRAGMA wal_checkpoint(TRUNCATE)"); }

  Digest ReadAll() override {
    Digest digest;
    for (sqlite3_stmt* scan : scans_) {
      while (sqlite3_step(scan) == SQLITE_ROW) {
        digest.AddPacked({static_cast<const char*>(sqlite3_column_blob(scan, 0)), kRecordBytes});
      }
      Expect(SQLITE_OK, sqlite3_reset(scan));
    }
    return digest;
  }

 private:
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
  void Run(sqlite3_stmt* statement) {
    Expect(SQLITE_DONE, sqlite3_step(statement));
    sqlite3_reset(statement);
  }

  sqlite3* db_ = nullptr;
  std::vector<sqlite3_stmt*> inserts_;
  std::vector<sqlite3_stmt*> scans_;
  sqlite3_stmt* upsert_ = nullptr;
  sqlite3_stmt* begin_ = nullptr;
  sqlite3_stmt* commit_ = nullptr;
};

}  // namespace
#endif

PeerKind Sqlite() {
  PeerKind kind{"sqlite", "SQLite"};
#ifdef ONCELOG_HAVE_SQLITE3
  kind.version = sqlite3_libversion();
  kind.open = OpenPeer<SqlitePeer>;
#endif
  return kind;
}

}  // namespace oncelog::bench
