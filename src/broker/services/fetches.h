// Answers Fetch, and keeps one waiting while there is too little to give.
//
// The log leaves out markers, and for read_committed also aborted records. So clients get plain
// batches with gaps in their offsets, and have nothing to filter.
#ifndef ONCELOG_BROKER_SERVICES_FETCHES_H_
#define ONCELOG_BROKER_SERVICES_FETCHES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "broker/services/cluster.h"
#include "broker/services/topic_settings.h"
#include "broker/wire/record_messages.h"
#include "embedded/partition_watch.h"
#include "os/readiness.h"

namespace oncelog::broker {

struct Fetched {
  FetchResponse response = {};
  std::int64_t bytes = 0;
  std::int64_t records = 0;
  bool is_final = false;  // A partition has an error, or more than fits, so waiting would not help.
  bool is_limited = false;  // A partition has more, from its Limit on.
};

class FetchService {
 public:
  // Answers a request, given what there is for it.
  using Done = std::function<void(const FetchRequest&, Fetched)>;
  // The offset from which a partition's records are withheld for now. It may rise at any time.
  using Limit = std::function<Offset(const TopicPartition&)>;

  // `readiness` is raised when Advance() has something to do because the log has changed.
  FetchService(const Cluster& cluster, TopicSettings& settings, const os::Readiness& readiness,
               Limit limit)
      : cluster_(cluster), settings_(settings), readiness_(readiness), limit_(std::move(limit)) {}

  // `done` runs in the next Advance() or a later one, unless `asker` has expired by then.
  void Await(FetchRequest request, os::Instant now, std::weak_ptr<const void> asker, Done done);

  // Answers those that have enough, or have waited long enough. Returns when to call it again.
  os::Instant Advance(os::Instant now);

  // What there is to give just now.
  Fetched Gather(const FetchRequest& request, std::int64_t most_records = INT64_MAX);

 private:
  struct Waiting {
    FetchRequest request;
    os::Instant deadline;
    std::weak_ptr<const void> asker;
    Done done;
    std::unique_ptr<embedded::PartitionWatch> watch;
    bool is_limited = false;
  };

  struct Budget {
    std::int64_t bytes = 0;
    std::int64_t records = 0;
  };

  absl::Status Read(const TopicPartition& partition, Offset from, bool read_committed,
                    Budget budget, Fetched& so_far, FetchResponse::Partition& result);

  const Cluster& cluster_;
  TopicSettings& settings_;
  const os::Readiness& readiness_;
  const Limit limit_;
  std::list<Waiting> waiting_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_FETCHES_H_
