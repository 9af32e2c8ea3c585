// Errors that more than one backend gives, so that all give them in the same words.
#ifndef ONCELOG_BASE_REFUSALS_H_
#define ONCELOG_BASE_REFUSALS_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/backend.h"
#include "oncelog/error.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog {

ONCELOG_API absl::Status UnknownTopic(std::string_view topic);
ONCELOG_API absl::Status UnknownPartition(std::string_view topic, int number,
                                          std::size_t partitions);
ONCELOG_API absl::Status TopicExists(std::string_view topic, const TopicOptions& existing);
ONCELOG_API absl::Status KeyNeeded(std::string_view compacted_topic);

// Whether a send failed for what a record holds, so that other records can still be stored.
inline bool RefusesARecord(const absl::Status& failure) {
  return ErrorOf(failure) == Error::kInvalidArgument || ErrorOf(failure) == Error::kTooLarge;
}

// For an offset that is negative, or past the partition's `end`, which the caller may not know.
ONCELOG_API absl::Status NoSuchOffset(const TopicPartition& partition, Offset offset,
                                      std::optional<Offset> end);

// For a consumer that has neither subscribed nor been assigned partitions.
ONCELOG_API absl::Status NothingToRead();
ONCELOG_API absl::Status NoGroup();

// For a producer.
ONCELOG_API absl::Status ForeignConsumer();

// Of Backend::DeleteBeforeIfSame().
ONCELOG_API absl::Status HistoryDiffers(const TopicPartition& partition, Offset offset);

// For a token that Backend::HistoryAt() never gives.
ONCELOG_API absl::Status NotAHistoryToken(std::string_view token);
ONCELOG_API absl::Status TokenOfAnotherOffset(Offset made_for, Offset offset);

}  // namespace oncelog

#endif  // ONCELOG_BASE_REFUSALS_H_
