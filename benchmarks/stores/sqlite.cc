// SQLite: a write-ahead log, and a table for each partition whose rowid is the offset.
#include "stores/peer.h"
#include "suite/measure.h"

#ifdef ONCELOG_HAVE_SQLITE3
#include "stores/sqlite.h"
#endif

namespace oncelog::bench {

#ifdef ONCELOG_HAVE_SQLITE3
namespace {

class SqlitePeer final : public Peer, private SqliteConnection {
 public:
  explicit SqlitePeer(const PeerOptions& options)
      : SqliteConnection(options.directory, options.durable) {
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
