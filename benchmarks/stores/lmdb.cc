// LMDB: a database with integer keys for each partition, written at its end.
#include "stores/peer.h"
#include "suite/measure.h"

#ifdef ONCELOG_HAVE_LMDB
#include <lmdb.h>

#include <vector>
#endif

namespace oncelog::bench {

#ifdef ONCELOG_HAVE_LMDB
namespace {

class LmdbPeer final : public Peer {
 public:
  explicit LmdbPeer(const PeerOptions& options) : partitions_(options.partitions) {
    Ok(mdb_env_create(&environment_));
    Ok(mdb_env_set_maxdbs(environment_, options.partitions + 1));
    Ok(mdb_env_set_mapsize(environment_, 2 * options.bytes + kGB));
    const unsigned unsynced = options.durable ? 0 : MDB_NOSYNC | MDB_WRITEMAP;
    Ok(mdb_env_open(environment_, options.directory.c_str(), MDB_NOLOCK | unsynced, 0600));
    InTransaction(0, [&](MDB_txn* transaction) {
      constexpr unsigned kFlags = MDB_CREATE | MDB_INTEGERKEY;
      Ok(mdb_dbi_open(transaction, "counters", kFlags, &counters_));
      for (int i = 0; i < options.partitions; ++i) {
        Ok(mdb_dbi_open(transaction, std::to_string(i).c_str(), kFlags, &partitions_[i]));
      }
    });
  }

  void Commit(const Change& change) override {
    InTransaction(0, [&](MDB_txn* transaction) {
      for (Change::Entry entry : change.entries) {
        MDB_val key = {sizeof entry.offset, &entry.offset};
        MDB_val value = {entry.bytes.size(), const_cast<char*>(entry.bytes.data())};
        Ok(mdb_put(transaction, partitions_[entry.partition], &key, &value, MDB_APPEND));
      }
      for (Change::Counter counter : change.counters) {
        MDB_val key = {sizeof counter.id, &counter.id};
        MDB_val value = {sizeof counter.value, &counter.value};
        Ok(mdb_put(transaction, counters_, &key, &value, 0));
      }
    });
  }

  Digest ReadAll() override {
    Digest digest;
    InTransaction(MDB_RDONLY, [&](MDB_txn* transaction) {
      for (const MDB_dbi partition : partitions_) {
        MDB_cursor* cursor = nullptr;
        Ok(mdb_cursor_open(transaction, partition, &cursor));
        MDB_val key = {};
        MDB_val value = {};
        while (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == MDB_SUCCESS) {
          digest.AddPacked({static_cast<const char*>(value.mv_data), value.mv_size});
        }
        mdb_cursor_close(cursor);
      }
    });
    return digest;
  }

 private:
  static void Ok(int code) {
    if (code != MDB_SUCCESS) Abandon(mdb_strerror(code));
  }

  template <typename Body>
  void InTransaction(unsigned flags, const Body& body) {
    MDB_txn* transaction = nullptr;
    Ok(mdb_txn_begin(environment_, nullptr, flags, &transaction));
    body(transaction);
    Ok(mdb_txn_commit(transaction));
  }

  MDB_env* environment_ = nullptr;
  std::vector<MDB_dbi> partitions_;
  MDB_dbi counters_ = 0;
};

}  // namespace
#endif

PeerKind Lmdb() {
  PeerKind kind{"lmdb", "LMDB"};
#ifdef ONCELOG_HAVE_LMDB
  kind.version = std::to_string(MDB_VERSION_MAJOR) + '.' + std::to_string(MDB_VERSION_MINOR) + '.' +
                 std::to_string(MDB_VERSION_PATCH);
  kind.open = OpenPeer<LmdbPeer>;
#endif
  return kind;
}

}  // namespace oncelog::bench
