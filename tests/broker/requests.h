// A client's side of the wire: it frames requests and batches, and reads the answers.
#ifndef ONCELOG_TESTS_BROKER_REQUESTS_H_
#define ONCELOG_TESTS_BROKER_REQUESTS_H_

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_split.h"
#include "broker/node.h"
#include "broker/wire/record_batch.h"

namespace oncelog::broker {

inline constexpr std::int32_t kCorrelationId = 7;

inline std::string WithSize(const std::string& body) {
  std::string bytes;
  Encoder(bytes).Fixed(static_cast<std::int32_t>(body.size()));
  return bytes + body;
}

template <typename Request>
std::string Framed(Request request, int version = Request::kApi.newest) {
  std::string body;
  RequestHeader header = {Request::kApi.key, static_cast<std::int16_t>(version), kCorrelationId,
                          "test"};
  Encoder(body).Visit(header);
  Encoder out(body, Request::kApi.At(version));
  out.NoTags();
  out(request);
  return WithSize(body);
}

// Takes the first answer out of `output`. None unless it is there, and is exactly a response.
template <typename Request>
std::optional<typename Request::Response> TakeAnswer(std::string& output,
                                                     int version = Request::kApi.newest) {
  Decoder all(output);
  Decoder in(all.Take(all.Fixed<std::int32_t>()), Request::kApi.At(version));
  const bool is_ours = in.Fixed<std::int32_t>() == kCorrelationId;
  if (!std::is_same_v<Request, ApiVersionsRequest>) in.SkipTags();
  typename Request::Response response;
  in(response);
  if (!is_ours || !in.ok() || !in.rest().empty()) return std::nullopt;
  output.erase(0, output.size() - all.rest().size());
  return response;
}

// Each word as a record's value, encoded as in a batch.
inline std::string EncodedWords(const std::string& words, BatchHeader& header) {
  BatchWriter writer(/*log_append_time=*/false);
  for (const std::string& word : std::vector<std::string>(absl::StrSplit(words, ' '))) {
    writer.Add({.offset = header.count++, .key = "key", .value = word}, SIZE_MAX);
  }
  header.last_offset_delta = header.count - 1;
  return std::move(writer).Finish().substr(BatchHeader::kBytes);
}

inline std::string Sealed(const BatchHeader& header, std::string_view records) {
  std::string bytes;
  AppendBatch(header, records, bytes);
  return bytes;
}

inline std::string BatchOf(const std::string& words,
                           BatchHeader header = {.base_timestamp = 1000}) {
  const std::string records = EncodedWords(words, header);
  return Sealed(header, records);
}

}  // namespace oncelog::broker

#endif  // ONCELOG_TESTS_BROKER_REQUESTS_H_
