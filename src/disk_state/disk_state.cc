#include "oncelog/disk_state.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>
#include <rocksdb/write_buffer_manager.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "disk_state/folder.h"
#include "stream/keyed/storage.h"

namespace oncelog {
namespace disk_state {
namespace {

constexpr std::size_t kCacheBytes = std::size_t{64} << 20;
// A kill loses two of these at most, which a restart reads from the topic again.
constexpr std::size_t kWriteBufferBytes = std::size_t{8} << 20;

rocksdb::Options OptionsOfAll() {
  rocksdb::BlockBasedTableOptions table;
  // Filters and indexes come first in it: the kernel's cache has the data.
  table.block_cache =
      rocksdb::NewLRUCache(kCacheBytes, /*num_shard_bits=*/2, /*strict_capacity_limit=*/false,
                           /*high_pri_pool_ratio=*/0.9);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));  // Most new keys are not there.
  // Indexes and filters grow with the keys, so they too must come and go in small pieces.
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = true;
  options.write_buffer_size = kWriteBufferBytes;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.03;
  options.allow_concurrent_memtable_write = false;  // Sorted keys then go in without a search.
  options.write_buffer_manager = std::make_shared<rocksdb::WriteBufferManager>(kCacheBytes);
  options.max_bytes_for_level_base = 8 * kWriteBufferBytes;
  options.level_compaction_dynamic_level_bytes = true;
  options.compression = rocksdb::kNoCompression;
  options.max_open_files = 64;
  options.table_cache_numshardbits = 0;  // Or each of 64 shards would keep one file open.
  options.info_log_level = rocksdb::InfoLogLevel::ERROR_LEVEL;
  options.keep_log_file_num = 1;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  return options;
}

// It has no write-ahead log, since the state topic is one. What survives a crash is a set of whole
// files that the manifest lists, and each block of those has a checksum.
class RocksDatabase final : public stream::Database {
 public:
  RocksDatabase(std::unique_ptr<Folder> folder, rocksdb::Options options)
      : folder_(std::move(folder)), options_(std::move(options)) {}

  absl::Status Open() {
    rocksdb::DB* opened = nullptr;
    RETURN_IF_ERROR(Check(rocksdb::DB::Open(options_, path_, &opened)));
    db_.reset(opened);
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    std::string value;
    const rocksdb::Status status = db_->Get(reads_, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(Check(status));
    return value;
  }

  absl::Status Range(std::string_view prefix, std::string_view from, Visit visit) const override {
    // Without a bound, it would step over any erased keys that follow the range.
    std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
    if (!end.empty()) ++end.back();
    const rocksdb::Slice bound = end;
    rocksdb::ReadOptions reads;
    if (!end.empty()) reads.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> at(db_->NewIterator(reads));
    at->Seek(from);
    while (at->Valid() && visit(at->key().ToStringView(), at->value().ToStringView())) at->Next();
    return Check(at->status());
  }

  void Stage(std::string_view key, std::optional<std::string_view> value) override {
    const rocksdb::Status status = value ? batch_.Put(key, *value) : batch_.Delete(key);
    if (staged_.ok()) staged_ = status;
  }

  absl::Status Commit() override {
    rocksdb::WriteBatch batch = std::exchange(batch_, rocksdb::WriteBatch());
    RETURN_IF_ERROR(Check(std::exchange(staged_, {})));
    rocksdb::WriteOptions writes;
    writes.disableWAL = true;
    RETURN_IF_ERROR(Check(db_->Write(writes, &batch)));
    // Hot keys alone would never fill the write buffer, and so leave more and more to read again.
    if (++commits_ % kCommitsBetweenFlushes != 0) return absl::OkStatus();
    rocksdb::FlushOptions flush;
    flush.wait = false;
    flush.allow_write_stall = true;
    return Check(db_->Flush(flush));
  }

  absl::Status Clear() override {
    batch_.Clear();
    staged_ = {};
    if (db_ != nullptr && db_->GetLatestSequenceNumber() == 0) return absl::OkStatus();
    db_.reset();
    RETURN_IF_ERROR(Check(rocksdb::DestroyDB(path_, options_)));
    return Open();
  }

 private:
  static constexpr int kCommitsBetweenFlushes = 6;

  absl::Status Check(const rocksdb::Status& status) const {
    if (status.ok()) return absl::OkStatus();
    return Fail(status.IsNoSpace() ? Error::kDiskFull : Error::kIo,
                "the store in %s has failed: %s; see to that disk, or give DiskState() another",
                Quoted(folder_->path().native()), status.ToString());
  }

  const std::unique_ptr<Folder> folder_;
  const std::string path_ = folder_->path() / "db";  // DestroyDB() would take the folder with it.
  const rocksdb::Options options_;
  const rocksdb::ReadOptions reads_;
  std::unique_ptr<rocksdb::DB> db_;  // Null after a Clear() that failed.
  rocksdb::WriteBatch batch_;
  rocksdb::Status staged_;
  std::int64_t commits_ = 0;
};

class RocksStorage final : public StateStorage {
 public:
  explicit RocksStorage(std::filesystem::path directory) : directory_(std::move(directory)) {}

  absl::StatusOr<std::unique_ptr<stream::Database>> Open(const std::string& name) override {
    if (!directory_.is_absolute() || directory_.native().find('\0') != std::string::npos) {
      return Fail(Error::kInvalidArgument, "%s is no path; give DiskState() a directory",
                  Quoted(directory_.native()));
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Folder> folder, Folder::Take(directory_ / name));
    auto database = std::make_unique<RocksDatabase>(std::move(folder), options_);
    if (!database->Open().ok()) RETURN_IF_ERROR(database->Clear());
    return database;
  }

 private:
  const std::filesystem::path directory_;
  const rocksdb::Options options_ = OptionsOfAll();
};

}  // namespace
}  // namespace disk_state

// The host may change its working directory later. A failure here leaves the path empty.
std::shared_ptr<StateStorage> DiskState(std::filesystem::path directory) {
  std::error_code ignored;
  directory = std::filesystem::absolute(directory, ignored);
  return std::make_shared<disk_state::RocksStorage>(std::move(directory));
}

}  // namespace oncelog
