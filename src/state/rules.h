// Why a batch, a producer or a transaction is refused, in words.
#ifndef ONCELOG_STATE_RULES_H_
#define ONCELOG_STATE_RULES_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "format/events.h"
#include "format/records.h"
#include "oncelog/limits.h"
#include "oncelog/producer_state_table.h"

namespace oncelog::state {

inline bool IsStorable(const format::RecordsSummary& records, bool compact) {
  return records.count > 0 && records.largest <= limits::kRecordBytes &&
         records.max_bytes <= limits::kBatchBytes &&
         records.most_headers <= limits::kHeadersPerRecord && !(compact && records.any_null_key);
}

// Why IsStorable() was false.
absl::Status WhyNotStorable(const format::RecordsSummary& records, std::string_view topic);

// The error for any verdict but kAppend and kDuplicate.
absl::Status Refusal(const ProducerStateTable::Decision& decision, const BatchStamp& batch,
                     std::string_view topic, int partition);

absl::Status UnknownProducer(ProducerIdentity producer);
absl::Status FencedProducer(ProducerIdentity producer);

// What a call on a transaction that is no longer open is told. No outcome: it is forgotten.
absl::Status EndedError(TransactionId id, std::optional<format::Outcome> outcome);

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_RULES_H_
