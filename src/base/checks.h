// Checks of what callers supply, in the same words on every backend.
#ifndef ONCELOG_BASE_CHECKS_H_
#define ONCELOG_BASE_CHECKS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"

namespace oncelog {

// kTooLarge if `amount` of `what` is past `limit`.
ONCELOG_API absl::Status CheckLimit(std::size_t amount, std::size_t limit, std::string_view what,
                                    std::string_view cure);

// kInvalidArgument unless `time`, which `what` names, is above 0.
ONCELOG_API absl::Status CheckPositive(Duration time, std::string_view what);

// For the name of a producer, transactional id, group or bookmark: `kind` says which.
ONCELOG_API absl::Status CheckName(std::string_view name, std::string_view kind);
ONCELOG_API absl::Status CheckTopicName(std::string_view name);

// For an offset that is to be stored or sought.
ONCELOG_API absl::Status CheckOffset(Offset offset);

// Whether a codec is there is left to the backend.
ONCELOG_API absl::Status CheckTopicOptions(const TopicOptions& options);
ONCELOG_API absl::Status CheckProducerOptions(const ProducerOptions& options);
ONCELOG_API absl::Status CheckConsumerOptions(const ConsumerOptions& options);
ONCELOG_API absl::Status CheckReadOptions(Isolation isolation, int max_records);

// Whether the offsets of a consumer with these options may go into a transaction.
ONCELOG_API absl::Status CheckTransactable(const ConsumerOptions& options);

}  // namespace oncelog

#endif  // ONCELOG_BASE_CHECKS_H_
