// What arrives at either end of the admin socket. A request that parses is carried out.
#include <string>

#include "admin/protocol.h"
#include "admin/samples.h"
#include "embedded/repairs.h"
#include "fuzz/fuzz.h"

namespace oncelog::fuzz {
namespace {

// Most inputs get a true head, or they would seldom reach the body's parser.
std::string MessageFrom(Input& input) {
  const auto samples = test::SampleRequests();
  const auto choice = input.ConsumeIntegralInRange<std::size_t>(0, samples.size() + 1);
  const auto kept = input.ConsumeIntegral<std::uint8_t>();
  std::string body = input.ConsumeRemainingBytesAsString();
  if (choice > samples.size()) return body;
  constexpr std::size_t kHeadBytes = 16;
  if (choice < samples.size()) {
    body.insert(0, Must(admin::EncodeRequest(samples[choice].first)).substr(kHeadBytes, kept));
  }
  std::string message = "oncelogA";
  for (int shift = 0; shift < 64; shift += 8) message += static_cast<char>(body.size() >> shift);
  return message + body;
}

void CarryOut(const admin::Request& request) {
  const auto log = Must(Log::OpenInMemory({.background_threads = false}));
  Must(log->CreateTopic("t"));
  Must(log->Append({"t", 0}, {{.value = "a"}}));
  Must(log->ResetOffsets("g", {{{"t", 0}, 0}}));
  Must(log->transactions().Begin(Must(log->transactions().Init("p"))));
  const admin::Reply reply = embedded::CarryOut(*log, request);
  const auto carried = Must(admin::ParseReply(admin::EncodeReply(reply)));
  Require(carried && carried->status().code() == reply.status().code(), "a reply changes");
  Must(log->Maintain());
  Must(log->Close());
}

}  // namespace

void Fuzz(Input& input) {
  const std::string message = MessageFrom(input);
  admin::ParseReply(message).IgnoreError();
  const auto request = admin::ParseRequest(message).value_or(std::nullopt);
  if (!request) return;
  const auto again = Must(admin::ParseRequest(Must(admin::EncodeRequest(*request))));
  Require(again && admin::InWords(*again) == admin::InWords(*request), "a request changes");
  CarryOut(*request);
}

}  // namespace oncelog::fuzz
