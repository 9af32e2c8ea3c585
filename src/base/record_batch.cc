#include <string>

#include "oncelog/record.h"

namespace oncelog {

// Never changed once made, so copies of a batch can share it.
struct RecordBatch::Copy {
  std::string bytes;
  std::vector<Header> headers;
};

void RecordBatch::Add(const Record& record) {
  std::size_t size = record.key.value_or("").size() + record.value.value_or("").size();
  for (const Header& header : record.headers) {
    size += header.name.size() + header.value.value_or("").size();
  }
  auto copy = std::make_shared<Copy>();
  copy->bytes.reserve(size);
  const auto keep = [&](std::string_view bytes) {
    copy->bytes.append(bytes);
    return std::string_view(copy->bytes).substr(copy->bytes.size() - bytes.size());
  };
  const auto keep_if_set = [&](std::optional<std::string_view> bytes) {
    return bytes ? std::optional(keep(*bytes)) : std::nullopt;
  };
  for (const Header& header : record.headers) {
    copy->headers.push_back({keep(header.name), keep_if_set(header.value)});
  }
  copies_.push_back(copy);  // First, so that no failure leaves a record without its bytes.
  records_.push_back(
      {keep_if_set(record.key), keep_if_set(record.value), copy->headers, record.timestamp});
}

void RecordBatch::Clear() {
  records_.clear();
  copies_.clear();
}

}  // namespace oncelog
