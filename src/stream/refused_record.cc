#include "stream/refused_record.h"

#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"
#include "base/formatted.h"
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
  const Error error = ErrorOf(failure);
  return error == Error::kOther || error == Error::kTooLarge || error == Error::kInvalidArgument;
}

bool IsRefusal(const absl::Status& status) {
  const Error error = ErrorOf(status);
  return error == Error::kTooLarge || error == Error::kUnknownTopic ||
         error == Error::kInvalidArgument;
}

}  // namespace oncelog::stream
