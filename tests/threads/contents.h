// The topics of the threaded model, and all that a log holds in them.
#ifndef ONCELOG_TESTS_THREADS_CONTENTS_H_
#define ONCELOG_TESTS_THREADS_CONTENTS_H_

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/log.h"

namespace oncelog::threads {

// Clients write to these. Each value starts with a number that no other record has.
inline constexpr const char* kEvents = "events";  // No transaction writes here.
inline constexpr const char* kOrders = "orders";  // Transactions do, and plain appends too.
inline constexpr const char* kSpool = "spool";    // As kEvents, but its oldest records are deleted.

// Pipelines copy one of those into the same partitions of these, under groups of the same names.
inline constexpr const char* kCopies = "copies";
inline constexpr const char* kCounts = "counts";  // The key counts the partition's records from 1.

inline constexpr int kPartitions = 2;  // Of every topic.

// The number at the start of a value, or -1.
int NumberIn(const StoredRecord& record);

struct Contents {
  struct Item {
    Offset offset = 0;
    int number = 0;
    std::string key;
    std::size_t size = 0;  // Of the value.
  };

  struct Partition {
    // How many of the records lie before `offset`.
    std::size_t CountBefore(Offset offset) const;

    Watermarks marks;
    std::vector<Item> records;  // The committed ones.
  };

  // No transaction may be open. It asks only for the bookmarks that are named.
  static absl::StatusOr<Contents> Of(Log& log, const std::vector<std::string>& bookmarks = {});

  // Empty, and 0, for what does not exist.
  const Partition& operator[](const TopicPartition& partition) const;
  Offset CommittedOffset(const std::string& group, const TopicPartition& partition) const;

  std::set<std::string> topics;
  std::map<TopicPartition, Partition> partitions;
  std::map<std::string, Offsets> groups;
  std::set<std::string> bookmarks;
};

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_CONTENTS_H_
