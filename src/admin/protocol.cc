#include "admin/protocol.h"

#include <cstdint>
#include <utility>

#include "base/status.h"
#include "format/fields.h"

namespace oncelog::admin {
namespace {

// A message is this, the size of its body as a word, and the body.
constexpr std::string_view kMessageMagic = "oncelogA";
constexpr std::size_t kMessageHeadBytes = kMessageMagic.size() + 8;
constexpr std::size_t kMostBodyBytes = kMostMessageBytes - kMessageHeadBytes;
constexpr std::size_t kMostTextBytes = 8 << 10;

struct ReplyFields {
  absl::StatusCode code = absl::StatusCode::kOk;
  Error error = Error::kNone;
  std::string message = {};
  LogStats stats = {};
  static auto Fields(auto& self) {
    return std::tuple_cat(std::tie(self.code, self.error, self.message), CountersOf(self.stats),
                          std::tie(self.stats.journal_bytes));
  }
};

absl::Status Garbled() {
  return Fail(Error::kInvalidArgument,
              "what came through the admin socket is garbled; only the oncelog tool may use it");
}

absl::Status TooLong() {
  return Fail(Error::kTooLarge, "the admin socket takes at most %d bytes; use shorter names",
              kMostMessageBytes);
}

std::string MessageWith(std::string_view body) {
  std::string message(kMessageMagic);
  format::WireWriter(message).Word(body.size());
  return message.append(body);
}

// None while more is to come.
absl::StatusOr<std::optional<std::string_view>> BodyOf(std::string_view bytes) {
  if (!kMessageMagic.starts_with(bytes.substr(0, kMessageMagic.size()))) return Garbled();
  if (bytes.size() < kMessageHeadBytes) return std::nullopt;
  const std::uint64_t size = format::WireReader(bytes.substr(kMessageMagic.size())).Word();
  if (size > kMostBodyBytes) return TooLong();
  const std::string_view body = bytes.substr(kMessageHeadBytes);
  if (body.size() > size) return Garbled();
  return body.size() == size ? std::optional(body) : std::nullopt;
}

// None for an unknown kind.
template <std::size_t kIndex = 0>
std::optional<Request> EmptyRequest(std::uint64_t kind) {
  if constexpr (kIndex < std::variant_size_v<Request>) {
    return kind == kIndex ? Request(std::in_place_index<kIndex>) : EmptyRequest<kIndex + 1>(kind);
  } else {
    return std::nullopt;
  }
}

}  // namespace

absl::StatusOr<std::string> EncodeRequest(const Request& request) {
  std::string body = format::Encode(request.index());
  std::visit([&](const auto& fields) { body += format::Encode(fields); }, request);
  if (body.size() > kMostBodyBytes) return TooLong();
  return MessageWith(body);
}

std::string EncodeReply(const Reply& reply) {
  ReplyFields fields = {reply.status().code(), ErrorOf(reply.status()),
                        std::string(MessageOf(reply.status()).substr(0, kMostTextBytes))};
  if (reply.ok()) {
    CountersOf(fields.stats) = CountersOf(*reply);
    fields.stats.last_background_error = reply->last_background_error.substr(0, kMostTextBytes);
    fields.stats.journal_bytes = reply->journal_bytes;
  }
  return MessageWith(format::Encode(fields));
}

absl::StatusOr<std::optional<Request>> ParseRequest(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::optional<std::string_view> body, BodyOf(bytes));
  if (!body) return std::nullopt;
  format::WireReader in(*body);
  std::optional<Request> request = EmptyRequest(in.Number());
  if (!request) {
    return Fail(Error::kUnsupported,
                "the host's oncelog is too old for this request; stop the host, or upgrade it");
  }
  std::visit([&](auto& fields) { format::Get(in, fields); }, *request);
  if (!in.done()) return Garbled();
  return request;
}

// A later release may add fields at the end.
absl::StatusOr<std::optional<Reply>> ParseReply(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::optional<std::string_view> body, BodyOf(bytes));
  if (!body) return std::nullopt;
  format::WireReader in(*body);
  ReplyFields fields;
  format::Get(in, fields);
  const bool is_ok = fields.code == absl::StatusCode::kOk;
  if (!in.ok() || is_ok != (fields.error == Error::kNone)) return Garbled();
  if (is_ok) return std::optional<Reply>(std::move(fields.stats));
  return std::optional<Reply>(fields.error == Error::kOther
                                  ? absl::Status(fields.code, fields.message)
                                  : MakeError(fields.error, fields.message));
}

}  // namespace oncelog::admin
