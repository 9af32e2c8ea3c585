// The other candidate for oncelog::disk_state. It syncs each commit, since without that a power cut
// can damage an LMDB file, and LMDB has no checksums to tell.
#include "state/state.h"

#ifdef ONCELOG_HAVE_LMDB
#include <lmdb.h>

#include "../../src/stream/keyed/storage.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// For one thread. It stays open until the process ends.
class LmdbDatabase final : public stream::Database {
 public:
  explicit LmdbDatabase(const std::filesystem::path& directory) {
    create_directories(directory);
    Expect(mdb_env_create(&env_));
    Expect(mdb_env_set_mapsize(env_, 100 * kGB));
    Expect(
        mdb_env_open(env_, directory.c_str(), MDB_NOLOCK | MDB_NOMETASYNC | MDB_NORDAHEAD, 0644));
    Expect(mdb_txn_begin(env_, nullptr, 0, &transaction_));
    Expect(mdb_dbi_open(transaction_, nullptr, 0, &table_));
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    MDB_val name = Bytes(key);
    MDB_val value;
    if (!Expect(mdb_get(transaction_, table_, &name, &value))) return std::nullopt;
    return std::string(View(value));
  }

  absl::Status Range(std::string_view prefix, std::string_view from, Visit visit) const override {
    MDB_cursor* cursor = nullptr;
    Expect(mdb_cursor_open(transaction_, table_, &cursor));
    MDB_val key = Bytes(from);
    MDB_val value;
    for (MDB_cursor_op step = MDB_SET_RANGE; Expect(mdb_cursor_get(cursor, &key, &value, step));
         step = MDB_NEXT) {
      if (!View(key).starts_with(prefix) || !visit(View(key), View(value))) break;
    }
    mdb_cursor_close(cursor);
    return absl::OkStatus();
  }

  void Stage(std::string_view key, std::optional<std::string_view> value) override {
    MDB_val name = Bytes(key);
    MDB_val bytes = Bytes(value.value_or(""));
    Expect(value ? mdb_put(transaction_, table_, &name, &bytes, 0)
                 : mdb_del(transaction_, table_, &name, nullptr));
  }

  absl::Status Commit() override {
    Expect(mdb_txn_commit(transaction_));
    Expect(mdb_txn_begin(env_, nullptr, 0, &transaction_));
    return absl::OkStatus();
  }

  absl::Status Clear() override {
    Expect(mdb_drop(transaction_, table_, 0));
    return Commit();
  }

 private:
  // False for a key that is not there.
  static bool Expect(int code) {
    if (code != 0 && code != MDB_NOTFOUND) Abandon(mdb_strerror(code));
    return code == 0;
  }
  static MDB_val Bytes(std::string_view bytes) {
    return {bytes.size(), const_cast<char*>(bytes.data())};
  }
  static std::string_view View(const MDB_val& bytes) {
    return {static_cast<const char*>(bytes.mv_data), bytes.mv_size};
  }

  MDB_env* env_ = nullptr;
  MDB_txn* transaction_ = nullptr;
  MDB_dbi table_ = 0;
};

class LmdbStorage final : public StateStorage {
 public:
  explicit LmdbStorage(std::filesystem::path directory) : directory_(std::move(directory)) {}
  absl::StatusOr<std::unique_ptr<stream::Database>> Open(const std::string& name) override {
    return std::make_unique<LmdbDatabase>(directory_ / name);
  }

 private:
  const std::filesystem::path directory_;
};

}  // namespace

std::shared_ptr<StateStorage> LmdbState(const std::filesystem::path& directory) {
  return std::make_shared<LmdbStorage>(directory);
}

}  // namespace oncelog::bench
#endif
