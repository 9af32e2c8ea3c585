// The job on other engines: what each must do itself, and what an application puts in front of it.
#ifndef ONCELOG_BENCHMARKS_STORES_PEER_H_
#define ONCELOG_BENCHMARKS_STORES_PEER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stores/store.h"

namespace oncelog::bench {

// What one atomic commit stores.
struct Change {
  struct Entry {
    int partition;
    std::uint64_t offset;  // Ascends in each partition, unless commits are concurrent.
    std::string_view bytes;
  };
  struct Counter {  // A producer's sequence or a consumer's offset.
    std::uint64_t id;
    std::uint64_t value;
  };
  std::vector<Entry> entries;
  std::vector<Counter> counters;
};

class Peer {
 public:
  virtual ~Peer() = default;
  virtual void Commit(const Change& change) = 0;
  virtual void Settle() {}
  virtual Digest ReadAll() = 0;
};

struct PeerOptions {
  std::filesystem::path directory;
  bool durable;
  std::int64_t bytes;            // The most that its entries will hold.
  int partitions = kPartitions;  // Only LMDB takes another number.
};

template <typename Engine>
std::unique_ptr<Peer> OpenPeer(const PeerOptions& options) {
  return std::make_unique<Engine>(options);
}

struct PeerKind {
  std::string name = {};
  std::string label = {};
  std::string version = {};
  std::unique_ptr<Peer> (*open)(const PeerOptions&) = nullptr;  // Null if it was not built in.
  bool thread_safe = false;
};

PeerKind RocksDb();
PeerKind Sqlite();
PeerKind Lmdb();
inline std::vector<PeerKind> Databases() { return {RocksDb(), Sqlite(), Lmdb()}; }

// Keys and values alone, by the fastest system calls known: no framing, checksum, index or dedup.
PeerKind SystemCalls();

struct Front {
  bool group_commit = false;  // Concurrent calls share one commit.
  bool one_value = false;     // A call's records are one entry.
};

StoreFactory OnPeer(const PeerKind& kind, Front front = {});

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_PEER_H_
