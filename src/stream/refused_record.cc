#include "stream/refused_record.h"

#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"
#include "base/formatted.h"
#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::stream {

absl::Status Reworded(const absl::Status& failure, const std::string& message) {
  absl::Status reworded(failure.code(), message);
  failure.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    reworded.SetPayload(type, payload);
  });
  return reworded;
}

absl::Status FailureAt(const StoredRecord& record, const absl::Status& failure,
                       std::string_view advice) {
  return Reworded(failure,
                  Formatted("at offset %d of %s partition %d: %s%s", record.offset,
                            Quoted(record.topic), record.partition, failure.message(), advice));
}

bool IsRecordsFault(const absl::Status& failure) {
  return RefusesARecord(failure) || ErrorOf(failure) == Error::kOther;
}

bool IsRefusal(const absl::Status& status) {
  return RefusesARecord(status) || ErrorOf(status) == Error::kUnknownTopic;
}

}  // namespace oncelog::stream
