// What a run committed, and how two runs differ. No I/O.
#ifndef ONCELOG_HARNESS_FINDINGS_COMPARISON_H_
#define ONCELOG_HARNESS_FINDINGS_COMPARISON_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oncelog/export.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

struct TopicOutput {
  TopicOptions options = {};
  std::vector<Message> messages = {};  // Partition by partition.
};
using Output = std::map<std::string, TopicOutput>;

struct Culprit {
  std::string topic = {};
  Message message = {};
};

struct Difference {
  std::vector<Culprit> extra = {};
  std::vector<Culprit> missing = {};
  bool empty() const { return extra.empty() && missing.empty(); }
};

// Whatever their order. Of a compacted topic only the final values count.
ONCELOG_API Difference Compare(const Output& expected, const Output& actual);

// A record of `expected` that `actual` does not have after those before it in its partition.
// Compacted topics have no order, nor have keyless records that are spread over partitions.
ONCELOG_API std::optional<Culprit> FirstOutOfOrder(const Output& expected, const Output& actual);

// The same, but only records with the same key have an order.
ONCELOG_API std::optional<Culprit> FirstOutOfOrderByKey(const Output& expected,
                                                        const Output& actual);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_COMPARISON_H_
