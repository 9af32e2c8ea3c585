// Telling a record's fault from a backend's, and naming the record.
#ifndef ONCELOG_STREAM_REFUSED_RECORD_H_
#define ONCELOG_STREAM_REFUSED_RECORD_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/record.h"

namespace oncelog::stream {

// `failure` with the same code and payloads, and another message.
absl::Status Reworded(const absl::Status& failure, const std::string& message);

// The same, with a message that names the record.
absl::Status FailureAt(const StoredRecord& record, const absl::Status& failure,
                       std::string_view advice = "");

// Whether another record could have fared better. If not, the setup or the backend is at fault, and
// on_error would set good records aside. kOther is a handler's own verdict.
bool IsRecordsFault(const absl::Status& failure);

// Whether a send failed for what or where it sent, so that the records before it can still commit.
bool IsRefusal(const absl::Status& status);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_REFUSED_RECORD_H_
