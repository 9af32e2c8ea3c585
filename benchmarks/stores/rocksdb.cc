// RocksDB: records under (partition, offset), and the counters in a column family of their own.
#include "stores/peer.h"
#include "suite/measure.h"

#ifdef ONCELOG_HAVE_ROCKSDB
#include <endian.h>
#include <rocksdb/db.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>
#endif

namespace oncelog::bench {

#ifdef ONCELOG_HAVE_ROCKSDB
namespace {

class RocksDbPeer final : public Peer {
 public:
  explicit RocksDbPeer(const PeerOptions& options) {
    Ok(rocksdb::DB::Open(Tuned(), options.directory, &db_));
    rocksdb::ColumnFamilyOptions overwritten;
    overwritten.inplace_update_support = true;
    Ok(db_->CreateColumnFamily(overwritten, "counters", &counters_));
    write_options_.sync = options.durable;
  }

  void Commit(const Change& change) override {
    thread_local rocksdb::WriteBatch batch;
    for (const auto& [partition, offset, bytes] : change.entries) {
      const std::uint64_t key = htobe64((static_cast<std::uint64_t>(partition) << 56) + offset);
      Ok(batch.Put(View(key), {bytes.data(), bytes.size()}));
    }
    for (const auto& [id, value] : change.counters) Ok(batch.Put(counters_, View(id), View(value)));
    Ok(db_->Write(write_options_, &batch));
    batch.Clear();
  }

  void Settle() override { Ok(db_->CompactRange({}, nullptr, nullptr)); }

  Digest ReadAll() override {
    rocksdb::ReadOptions uncached;
    uncached.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(uncached));
    Digest digest;
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next()) {
      const rocksdb::Slice value = cursor->value();
      digest.AddPacked({value.data(), value.size()});
    }
    Ok(cursor->status());
    return digest;
  }

 private:
  static rocksdb::Options Tuned() {
    rocksdb::BlockBasedTableOptions large_blocks;
    large_blocks.block_size = 65'536;
    rocksdb::Options tuned;
    tuned.create_if_missing = true;
    tuned.table_factory.reset(rocksdb::NewBlockBasedTableFactory(large_blocks));
    tuned.allow_mmap_reads = true;
    tuned.compression = rocksdb::kNoCompression;
    tuned.max_write_buffer_number = 4;
    tuned.write_buffer_size = 128 << 20;
    // An insertion hint for each partition, which needs a single writer of the memtable.
    tuned.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
    tuned.allow_concurrent_memtable_write = false;
    return tuned;
  }
  static void Ok(const rocksdb::Status& status) {
    if (!status.ok()) Abandon(status.ToString());
  }
  static rocksdb::Slice View(const std::uint64_t& number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
  }

  rocksdb::DB* db_ = nullptr;
  rocksdb::ColumnFamilyHandle* counters_ = nullptr;
  rocksdb::WriteOptions write_options_;
};

}  // namespace
#endif

PeerKind RocksDb() {
  PeerKind kind{.name = "rocksdb", .label = "RocksDB", .thread_safe = true};
#ifdef ONCELOG_HAVE_ROCKSDB
  kind.version = rocksdb::GetRocksVersionAsString();
  kind.open = OpenPeer<RocksDbPeer>;
#endif
  return kind;
}

}  // namespace oncelog::bench
