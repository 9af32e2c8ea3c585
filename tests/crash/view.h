// All that a log shows through its public calls, and whether a Model allows it.
#ifndef ONCELOG_TESTS_CRASH_VIEW_H_
#define ONCELOG_TESTS_CRASH_VIEW_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "crash/model.h"
#include "oncelog/log.h"

namespace oncelog::crash {

inline constexpr std::array<const char*, 2> kBookmarkNames = {"mark0", "mark1"};

// The ids that the log has handed out, whether or not a crash undid that.
struct Issued {
  std::map<ProducerId, ProducerIdentity> producers;
  std::vector<TransactionId> transactions;
  std::set<ProducerId> named;  // Always asked for: a name comes back, however old its id is.
};

struct View {
  struct Seen {
    Offset offset = 0;
    std::uint64_t digest = 0;
    bool operator==(const Seen&) const = default;
  };

  struct Partition {
    Watermarks marks;
    std::map<Isolation, std::vector<Seen>> records;
    std::map<ProducerId, Sequence> next_sequences;  // Of the producers that the log knows.
    bool operator==(const Partition&) const = default;
  };

  // Reads at most `max_records` at a time, and asks about the recently issued ids.
  static absl::StatusOr<View> Of(Log& log, const Issued& issued, int max_records);

  // Empty if the model allows all of it; otherwise the first thing that it does not.
  std::string DifferenceFrom(const Model& model) const;
  bool operator==(const View&) const = default;

  std::map<std::string, TopicOptions> topics;
  std::map<TopicPartition, Partition> partitions;
  std::vector<ProducerId> asked_producers;
  std::map<TransactionId, TransactionState> undecided;
  std::map<TransactionId, TransactionState> states;
  std::map<std::string, Offsets> groups;
  std::map<std::string, std::string> bookmarks;
};

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_VIEW_H_
