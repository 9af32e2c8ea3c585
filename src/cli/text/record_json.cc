#include "cli/text/record_json.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/text/escape.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

enum class Field : std::uint8_t {
  kKey,
  kValue,
  kName,
  kHeaders,
  kTimestamp,
  kPartition,
  kTopic,  // From here on, they tell where a record came from, and are not stored.
  kOffset,
};

struct FieldRule {
  std::string_view name;
  std::string_view takes;
};

// In the order of Field.
constexpr auto kFields = std::to_array<FieldRule>({
    {"key", "a string or null"},
    {"value", "a string or null; to store other JSON, put it in a string"},
    {"name", "a string"},
    {"headers", R"(an array such as [{"name":"a","value":"b"}])"},
    {"timestamp", "milliseconds since 1970, or an RFC 3339 time"},
    {"partition", "a partition's number"},
    {"topic", "a string"},
    {"offset", "a whole number"},
});

// Builds the record as the parser goes, so that no input can make a large or deep tree.
class RecordBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  absl::StatusOr<JsonRecord> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(record_);
  }

  bool key(std::string& spelled) override {
    std::string name = absl::AsciiStrToLower(spelled);
    constexpr std::string_view kBase64 = "_base64";
    base64_ = name.ends_with(kBase64);
    if (base64_) name.resize(name.size() - kBase64.size());
    const auto index = std::ranges::find(kFields, name, &FieldRule::name) - kFields.begin();
    field_ = static_cast<Field>(index);
    const bool known = depth_ == kInHeader ? field_ == Field::kName || field_ == Field::kValue
                                           : index < std::ssize(kFields) && field_ != Field::kName;
    if (!known || (base64_ && field_ > Field::kName)) {
      return Refuse(
          "unknown field %s; a record has key, value, headers (each with name and "
          "value), timestamp and partition. To store each line as it is, leave out --json",
          Quoted(spelled));
    }
    if (Seen(field_)) return Refuse("'%s' is given twice", name);
    seen_[depth_] |= 1U << index;
    return true;
  }

  bool string(std::string& text) override {
    if (!InObject()) return WrongType();
    if (std::string* bytes = BytesField()) {
      if (base64_) {
        return absl::Base64Unescape(text, bytes) || Refuse("%s is not base64", Quoted(text));
      }
      *bytes = std::move(text);
      return true;
    }
    if (field_ != Field::kTimestamp) return field_ == Field::kTopic || WrongType();
    const absl::StatusOr<Timestamp> time = ParseTime(text);
    if (time.ok()) record_.timestamp = *time;
    status_ = time.status();
    return time.ok();
  }

  bool number_integer(std::int64_t number) override {
    if (depth_ != kInRecord) return WrongType();
    if (field_ == Field::kTimestamp) {
      record_.timestamp = Timestamp(Duration(number));
    } else if (field_ == Field::kPartition && number >= 0 &&
               std::cmp_less(number, limits::kPartitionsPerTopic)) {
      record_.partition = static_cast<int>(number);
    } else if (field_ != Field::kOffset) {
      return WrongType();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (!std::in_range<std::int64_t>(number)) return WrongType();
    return number_integer(static_cast<std::int64_t>(number));
  }

  // Data frames write whole numbers as 7.0.
  bool number_float(double /*number*/, const std::string& text) override {
    const std::size_t point = text.find('.');
    std::int64_t whole = 0;
    if (point == std::string::npos || text.find_first_not_of('0', point + 1) != std::string::npos ||
        !absl::SimpleAtoi(text.substr(0, point), &whole)) {
      return WrongType();
    }
    return number_integer(whole);
  }

  bool start_object(std::size_t /*size*/) override {
    if (InObject()) return WrongType();
    if (depth_ == kInHeaders) {
      if (record_.headers.size() == limits::kHeadersPerRecord) {
        return Refuse("a record can have at most %d headers", limits::kHeadersPerRecord);
      }
      record_.headers.emplace_back();
    }
    seen_[++depth_] = 0;
    return true;
  }

  bool end_object() override {
    if (!Seen(Field::kValue)) return Refuse("there is no 'value'; for none, write \"value\":null");
    if (depth_ == kInHeader && !Seen(Field::kName)) return Refuse("a header has no name");
    --depth_;
    field_ = Field::kHeaders;
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ != kInRecord || field_ != Field::kHeaders) return WrongType();
    ++depth_;
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool null() override { return (InObject() && field_ != Field::kName) || WrongType(); }
  bool boolean(bool /*value*/) override { return WrongType(); }
  bool binary(binary_t& /*bytes*/) override { return WrongType(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // Its text is "[id] where - cause; last read: token", and the token can be huge.
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read")).substr(0, 300);
    if (const auto dash = cause.find(" - "); dash != std::string_view::npos) {
      cause.remove_prefix(dash + 3);
    }
    return Refuse("broken JSON at column %d: %s; each record must be one object on one line",
                  position, cause);
  }

 private:
  static constexpr int kInRecord = 1;
  static constexpr int kInHeaders = 2;
  static constexpr int kInHeader = 3;

  bool InObject() const { return depth_ == kInRecord || depth_ == kInHeader; }
  bool Seen(Field field) const { return (seen_[depth_] >> static_cast<int>(field) & 1U) != 0; }

  std::string* BytesField() {
    if (field_ == Field::kName) return &record_.headers.back().name;
    if (depth_ == kInHeader) return &record_.headers.back().value.emplace();
    if (field_ == Field::kKey) return &record_.key.emplace();
    return field_ == Field::kValue ? &record_.value.emplace() : nullptr;
  }

  template <typename... Args>
  bool Refuse(const absl::FormatSpec<Args...>& format, const Args&... args) {
    status_ = Fail(Error::kInvalidArgument, format, args...);
    return false;
  }

  bool WrongType() {
    if (depth_ == 0) return Refuse(R"(a line must be one JSON object, such as {"value":"a"})");
    const FieldRule& rule = kFields[static_cast<std::size_t>(field_)];
    return Refuse("'%s' must be %s", rule.name, rule.takes);
  }

  JsonRecord record_;
  absl::Status status_;
  int depth_ = 0;
  std::array<unsigned, kInHeader + 1> seen_ = {};  // At each depth, a bit for each Field.
  Field field_ = Field::kValue;
  bool base64_ = false;
};

}  // namespace

void AppendRecordJson(std::string& out, const StoredRecord& record) {
  out.push_back('{');
  AppendJsonField(out, "topic", record.topic);
  absl::StrAppend(&out, ",\"partition\":", record.partition, ",\"offset\":", record.offset,
                  ",\"timestamp\":", record.timestamp.time_since_epoch().count(), ",");
  AppendJsonField(out, "key", record.key);
  out.push_back(',');
  AppendJsonField(out, "value", record.value);
  out.append(",\"headers\":[");
  for (const Header& header : record.headers) {
    out.append(&header == record.headers.data() ? "{" : ",{");
    AppendJsonField(out, "name", header.name);
    out.push_back(',');
    AppendJsonField(out, "value", header.value);
    out.push_back('}');
  }
  out.append("]}\n");
}

absl::StatusOr<JsonRecord> ParseRecordJson(std::string_view line) {
  // The parser would take it for the end of the input.
  if (const std::size_t nul = line.find('\0'); nul != std::string_view::npos) {
    return Fail(Error::kInvalidArgument, "broken JSON at column %d: a NUL byte", nul + 1);
  }
  RecordBuilder builder;
  nlohmann::json::sax_parse(line.begin(), line.end(), &builder);
  return std::move(builder).Finish();
}

}  // namespace oncelog::cli
