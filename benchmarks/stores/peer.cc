#include "stores/peer.h"

#include <array>
#include <mutex>

#include "stores/group_commit.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

class PeerStore final : public Store {
 public:
  PeerStore(const PeerKind& kind, const PeerOptions& options, const Workload& workload, Front front)
      : peer_(kind.open(options)),
        workload_(workload),
        front_(front),
        needs_lock_(workload.writers > 1 && !kind.thread_safe),
        writers_(workload.writers) {}

  void Write(int writer, std::int64_t call) override {
    Require(call == writers_[writer].next_call, "a gap in a writer's sequence");
    if (front_.group_commit && workload_.writers > 1) {
      group_.Join(writer, [&](absl::Span<const int> members) { CommitFor(members); });
    } else if (needs_lock_) {
      const std::lock_guard turn(committing_);
      CommitFor({&writer, 1});
    } else {
      CommitFor({&writer, 1});
    }
    ++writers_[writer].next_call;
  }

  void Settle() override { peer_->Settle(); }
  Digest ReadAll() override { return peer_->ReadAll(); }

 private:
  struct alignas(64) Writer {
    std::int64_t next_call = 0;
    Change change;  // Reused.
  };

  // Commits each member's next call.
  void CommitFor(absl::Span<const int> members) {
    Change& change = writers_[members.front()].change;
    change.entries.clear();
    change.counters.clear();
    for (const int writer : members) Describe(writer, change);
    peer_->Commit(change);
  }

  void Describe(int writer, Change& change) {
    const std::int64_t first = writers_[writer].next_call * workload_.records;
    const int per_entry = front_.one_value ? workload_.records : 1;
    for (int i = 0; i < workload_.PartitionsPerCall(); ++i) {
      const int partition = workload_.FirstPartition(writer) + i;
      const std::uint64_t offset = ends_[partition].fetch_add(workload_.records);
      for (int record = 0; record < workload_.records; record += per_entry) {
        change.entries.push_back(
            {partition, offset + record, kPayload.Packed(first + record, per_entry)});
      }
    }
    const std::uint64_t id = 2 * static_cast<std::uint64_t>(writer);
    change.counters.push_back({id, static_cast<std::uint64_t>(first)});
    if (workload_.transaction) change.counters.push_back({id + 1, change.counters.back().value});
  }

  const std::unique_ptr<Peer> peer_;
  const Workload workload_;
  const Front front_;
  const bool needs_lock_;
  std::vector<Writer> writers_;
  std::array<std::atomic<std::uint64_t>, kPartitions> ends_ = {};
  std::mutex committing_;
  GroupCommit group_;
};

}  // namespace

StoreFactory OnPeer(const PeerKind& kind, Front front) {
  return [kind, front](const Setting& setting, const Workload& workload, std::int64_t bytes) {
    const PeerOptions options{setting.directory, workload.durable, bytes};
    return std::make_unique<PeerStore>(kind, options, workload, front);
  };
}

}  // namespace oncelog::bench
