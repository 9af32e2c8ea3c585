// The identities that make appends idempotent. These are requests for the Store, and as Log's.
#ifndef ONCELOG_ENGINE_WRITE_PRODUCERS_H_
#define ONCELOG_ENGINE_WRITE_PRODUCERS_H_

#include <optional>
#include <string_view>

#include "engine/write_access.h"

namespace oncelog::engine {

// Without a name, the producer is anonymous.
absl::StatusOr<ProducerIdentity> InitProducer(WriteAccess& log,
                                              std::optional<std::string_view> name);
absl::Status CloseProducer(WriteAccess& log, ProducerIdentity producer);
absl::StatusOr<Sequence> NextSequence(ReadAccess& log, ProducerIdentity producer,
                                      const TopicPartition& partition);

// The error for an identity that the dedup table does not have.
absl::Status WhyUnknown(const ReadAccess& log, ProducerIdentity producer);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_PRODUCERS_H_
