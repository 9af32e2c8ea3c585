// Records on their way in and out. Keys, values and headers are any bytes; null is not empty.
#ifndef ONCELOG_RECORD_H_
#define ONCELOG_RECORD_H_

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog {

struct Header {
  std::string_view name = {};
  std::optional<std::string_view> value = {};
  bool operator==(const Header&) const = default;
};

// Views of the caller's bytes. No call keeps them. A temporary string lasts only to the end of its
// statement: make the Record inside the call, or add it to a RecordBatch there.
struct Record {
  std::optional<std::string_view> key = {};
  std::optional<std::string_view> value = "";  // std::nullopt is a tombstone.
  absl::Span<const Header> headers = {};
  std::optional<Timestamp> timestamp = {};  // None: the time of the append.
};

// Owns copies of records, for those built from temporaries. Not thread-safe.
class ONCELOG_API RecordBatch {
 public:
  void Add(const Record& record);
  void Clear();
  std::size_t size() const { return records_.size(); }
  bool empty() const { return records_.empty(); }

  // Valid until the batch is changed or destroyed.
  operator absl::Span<const Record>() const { return records_; }  // NOLINT(*-explicit-*)

 private:
  struct Copy;
  std::vector<Record> records_;
  std::vector<std::shared_ptr<const Copy>> copies_;
};

// Views into the Records that it came from, and valid as long as they are.
struct StoredRecord {
  std::string_view topic = {};
  int partition = 0;
  Offset offset = 0;
  Timestamp timestamp = {};
  std::optional<std::string_view> key = {};
  std::optional<std::string_view> value = {};
  absl::Span<const Header> headers = {};
  std::optional<TransactionId> transaction = {};  // Kafka does not tell: none there.

  operator Record() const { return {key, value, headers, timestamp}; }  // NOLINT(*-explicit-*)
};

// These escape control bytes and shorten long values.
ONCELOG_API std::ostream& operator<<(std::ostream& out, const Header& header);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const Record& record);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const StoredRecord& record);

}  // namespace oncelog

#endif  // ONCELOG_RECORD_H_
