#include "engine/read/stats.h"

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

std::optional<Duration> AgeOfOldestTransaction(const ReadAccess& log) {
  const auto& open = log.state().transactions().open();
  if (open.empty()) return std::nullopt;
  os::Clock& clock = log.context().clock();
  const Deadlines::Lifetime* lifetime = log.deadlines().Find(open.begin()->first);
  if (lifetime != nullptr && lifetime->begun != Deadlines::kRecovered) {
    return std::chrono::duration_cast<Duration>(clock.Now() - lifetime->begun);
  }
  const Timestamp now = std::max(clock.WallTime(), Timestamp());
  return now - std::clamp(open.begin()->second.started, Timestamp(), now);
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

absl::StatusOr<LogStats> GatherStats(Store& store) {
  LogStats stats;
  storage::View view;
  RETURN_IF_ERROR(store.CatchUp());
  RETURN_IF_ERROR(store.Peek([&](ReadAccess& log) {
    stats = log.counters();
    if (const WriteAccess* writer = log.writable()) {
      stats.bytes_written = static_cast<std::int64_t>(writer->journal().bytes_written());
    }
    CountState(log.state(), stats);
    stats.oldest_open_transaction = AgeOfOldestTransaction(log);
    view = log.Snapshot(log.end());
  }));
  stats.segments = static_cast<std::int64_t>(view.size());
  for (std::size_t ordinal = 0; ordinal < view.size(); ++ordinal) {
    stats.journal_bytes += static_cast<std::int64_t>(view.InfoOf(ordinal).length);
  }
  RETURN_IF_ERROR(CountFiles(store.context().files.directory, stats));
  return stats;
}

}  // namespace oncelog::engine
