#include "broker/services/fetches.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "broker/wire/record_batch.h"
#include "os/clock.h"

namespace oncelog::broker {
namespace {

constexpr std::int64_t kMostFetchBytes = 55 << 20;  // Kafka's fetch.max.bytes.

}  // namespace

void FetchService::Await(FetchRequest request, os::Instant now, std::weak_ptr<const void> asker,
                         Done done) {
  std::vector<TopicPartition> partitions = PartitionsOf(request.topics);
  const os::Instant deadline =
      partitions.empty() ? now : os::After(now, Duration(request.max_wait_ms));
  waiting_.push_back({std::move(request), deadline, std::move(asker), std::move(done),
                      std::make_unique<embedded::PartitionWatch>(
                          cluster_.log, std::move(partitions), readiness_)});
}

os::Instant FetchService::Advance(os::Instant now) {
  os::Instant next = os::kNever;
  waiting_.remove_if([&](Waiting& fetch) {
    if (fetch.asker.expired()) return true;
    const bool is_due = fetch.deadline <= now;
    if (is_due || fetch.watch->TakeChange() || fetch.is_limited) {
      Fetched fetched = Gather(fetch.request);
      fetch.is_limited = fetched.is_limited;
      if (is_due || fetched.is_final || fetched.bytes >= fetch.request.min_bytes) {
        fetch.done(fetch.request, std::move(fetched));
        return true;
      }
    }
    next = std::min(next, fetch.deadline);
    return false;
  });
  return next;
}

Fetched FetchService::Gather(const FetchRequest& request, std::int64_t most_records) {
  const std::int64_t most_bytes = std::min<std::int64_t>(request.max_bytes, kMostFetchBytes);
  Fetched fetched;
  const auto read = [&](const TopicPartition& partition, const FetchRequest::Partition& wanted) {
    const Budget budget = {
        std::clamp<std::int64_t>(most_bytes - fetched.bytes, 0, std::max(wanted.max_bytes, 0)),
        most_records};
    FetchResponse::Partition result;
    const absl::Status status =
        Read(partition, wanted.offset, request.read_committed, budget, fetched, result);
    result.error = cluster_.CodeOf(status, Cluster::Role::kLeader);
    fetched.bytes += std::ssize(result.records.data);
    fetched.is_final |= !status.ok();
    return result;
  };
  fetched.response.topics = AnswerEach(request.topics, read);
  return fetched;
}

absl::Status FetchService::Read(const TopicPartition& partition, Offset from, bool read_committed,
                                Budget budget, Fetched& so_far, FetchResponse::Partition& result) {
  ASSIGN_OR_RETURN(const Watermarks marks, cluster_.log.WatermarksOf(partition));
  result.high_watermark = marks.end;
  result.last_stable_offset = marks.last_stable;
  result.log_start_offset = marks.start;
  if (from < marks.start || from > marks.end) return Undescribed(Error::kOffsetOutOfRange);
  const Offset readable = read_committed ? marks.last_stable : marks.end;
  const Offset limit = std::min(readable, limit_(partition));
  so_far.is_limited |= limit < readable;
  if (from >= limit) return absl::OkStatus();

  ASSIGN_OR_RETURN(const TopicSettings::Settings* settings, settings_.Of(partition.topic));
  BatchWriter writer(settings->log_append_time);
  Offset told = from;  // Where the client will stand, once it has read what is written.
  // False once the budget is spent. The first record may be larger, or it could never be read.
  const auto add = [&](const StoredRecord& record) {
    if (record.offset >= limit || so_far.records >= budget.records) return false;
    if (!writer.Add(record, so_far.records == 0 ? SIZE_MAX : budget.bytes)) {
      so_far.is_final = true;
      return false;
    }
    told = record.offset + 1;
    ++so_far.records;
    return true;
  };
  const ReadOptions options = {read_committed ? Isolation::kReadCommitted
                                              : Isolation::kReadUncommitted};
  for (Records records;;) {
    const absl::StatusOr<Offset> next = cluster_.log.Read(partition, from, records, options);
    if (!next.ok() && writer.empty()) return next.status();
    if (!next.ok() || !std::ranges::all_of(records, add)) break;
    from = std::min(*next, limit);
    if (from < limit && !records.empty()) continue;
    // Without something at the end of a gap, a client would never get past it.
    if (from > told) writer.AddMarker(from - 1);
    break;
  }
  result.records.data = std::move(writer).Finish();
  return absl::OkStatus();
}

}  // namespace oncelog::broker
