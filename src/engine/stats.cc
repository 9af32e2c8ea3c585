#include "engine/stats.h"

#include <algorithm>

namespace oncelog::engine {
namespace {

void CountState(const state::State& state, LogStats& stats) {
  const state::Transactions& transactions = state.transactions();
  stats.topics = std::ssize(state.topics().all());
  stats.partitions = static_cast<std::int64_t>(state.topics().partition_count());
  stats.transactional_ids = std::ssize(transactions.holders());
  stats.producers = static_cast<std::int64_t>(state.producers().size());
  stats.open_transactions = std::ssize(transactions.open());
  for (const auto& [name, group] : state.groups().all()) {
    for (const auto& [stream, committed] : group.committed) {
      const state::PartitionRef partition = state.topics().Find(stream);
      stats.lag[name][partition.id()] = std::max<Offset>(0, partition->end - committed.offset);
    }
  }
}

// A file that is removed meanwhile counts as nothing.
absl::Status CountFiles(const storage::Directory& directory, LogStats& stats) {
  const auto size_of = [&](std::string_view name) {
    return static_cast<std::int64_t>(directory.SizeOf(name).value_or(0));
  };
  ASSIGN_OR_RETURN(const auto files, directory.List());
  stats.reserve_bytes = size_of(storage::kReserveName);
  stats.disk_bytes =
      stats.reserve_bytes + size_of(storage::kManifestName) + size_of(storage::kWitnessName);
  for (const storage::NumberedFile& file : files) stats.disk_bytes += size_of(file.name);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LogStats> GatherStats(Core& core, const Transactions& transactions) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  LogStats stats = core.counters;
  if (core.journal) stats.bytes_written = static_cast<std::int64_t>(core.journal->bytes_written());
  CountState(*core.state, stats);
  stats.oldest_open_transaction = transactions.OldestAge();
  const storage::View view = core.Snapshot(core.end());
  lock.unlock();
  stats.segments = static_cast<std::int64_t>(view.size());
  for (std::size_t ordinal = 0; ordinal < view.size(); ++ordinal) {
    stats.journal_bytes += static_cast<std::int64_t>(view.InfoOf(ordinal).length);
  }
  RETURN_IF_ERROR(CountFiles(core.files.directory, stats));
  return stats;
}

}  // namespace oncelog::engine
