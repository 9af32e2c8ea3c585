#include "stream/refused_record.h"

#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"
#include "base/formatted.h"
#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::stream {

absl::Status FailureAt(const StoredRecord& record, const absl::Status& failure,
                       std::string_view advice) {
  absl::Status located(
      failure.code(), Formatted("at offset %d of %s partition %d: %s%s", record.offset,
                                Quoted(record.topic), record.partition, failure.message(), advice));
  failure.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    located.SetPayload(type, payload);
  });
  return located;
}

bool IsRecordsFault(const absl::Status& failure) {
  return RefusesARecord(failure) || ErrorOf(failure) == Error::kOther;
}

bool IsRefusal(const absl::Status& status) {
  return RefusesARecord(status) || ErrorOf(status) == Error::kUnknownTopic;
}

}  // namespace oncelog::stream
