// The bytes on the admin socket, without a socket.
#include "admin/protocol.h"

#include <random>
#include <string>

#include "admin/samples.h"
#include "embedded/repairs.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using namespace std::string_literals;

std::string Framed(const std::string& body) {
  return "oncelogA"s + static_cast<char>(body.size()) + std::string(7, '\0') + body;
}

TEST(Protocol, ARequestArrivesWholeAndNotBefore) {
  for (const auto& [request, words] : SampleRequests()) {
    const std::string bytes = Must(admin::EncodeRequest(request));
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_FALSE(Must(admin::ParseRequest(bytes.substr(0, size))).has_value());
    }
    EXPECT_EQ(admin::InWords(Must(admin::ParseRequest(bytes)).value_or(admin::Request())), words);
    EXPECT_ERROR(admin::ParseRequest(bytes + 'x'), kInvalidArgument, "garbled");
  }
}

// A tool and a host of different releases must understand each other.
TEST(Protocol, EachRequestKeepsItsBytes) {
  std::string bodies;
  for (const auto& [request, words] : SampleRequests()) {
    for (const char byte : Must(admin::EncodeRequest(request)).substr(Framed("").size())) {
      bodies += std::to_string(static_cast<unsigned char>(byte)) + ' ';
    }
    bodies.back() = '\n';
  }
  EXPECT_EQ(bodies,
            "0\n"
            "1 3 110 101 119 2 0 0 0 0 128 184 153 41\n"
            "2 1 116 1 3 0 1 1 5 1 0 1 0 1 7\n"
            "3 1 116\n"
            "4 1 103 1 116 1 0 1 1 0\n"
            "4 1 103 0 0 1 254 255 255 255 255 255 255 255 255 1 0\n"
            "4 1 103 0 0 0 1 9\n"
            "5 3 103 10 27\n"
            "6 12 1\n"
            "6 12 0\n"
            "6 12 2\n"
            "7\n");
}

TEST(Protocol, WhatStartsNoRequestIsRefusedAtOnce) {
  EXPECT_ERROR(admin::ParseRequest("G"), kInvalidArgument, "only the oncelog tool");
  EXPECT_ERROR(admin::ParseRequest("oncelogA" + std::string(8, '\xff')), kTooLarge);
  EXPECT_ERROR(admin::ParseRequest(Framed("\x7f")), kUnsupported, "upgrade");
  EXPECT_ERROR(admin::ParseRequest(Framed("\x03\x7f")), kInvalidArgument);  // A name cut short.
  EXPECT_ERROR(admin::ParseRequest(Framed("")), kInvalidArgument);
  EXPECT_ERROR(admin::EncodeRequest(admin::DeleteGroup{std::string(40'000, 'g')}), kTooLarge);
}

admin::Reply Carried(const admin::Reply& reply) {
  return Must(admin::ParseReply(admin::EncodeReply(reply))).value_or(absl::UnknownError("cut"));
}

TEST(Protocol, AReplyKeepsItsErrorOrItsCounters) {
  for (const absl::Status& error : {MakeError(Error::kFenced, "why"), absl::NotFoundError("who")}) {
    EXPECT_EQ(Carried(error).status(), error);
  }
  EXPECT_ERROR(Carried(MakeError(Error::kIo, std::string(1 << 20, 'x'))), kIo, "xxx");
  LogStats stats;
  stats.commits = 3;
  stats.syncs.longest = std::chrono::microseconds(17);
  stats.last_background_error = "disk";
  const LogStats arrived = Must(Carried(stats));
  EXPECT_TRUE(admin::CountersOf(arrived) == admin::CountersOf(stats));
}

TEST(Protocol, AReplyMayHaveALaterReleasesFields) {
  const std::string body = admin::EncodeReply(LogStats()).substr(Framed("").size());
  EXPECT_OK(Must(admin::ParseReply(Framed(body + "more"))).value_or(absl::UnknownError("cut")));
}

// tests/fuzz/admin_fuzzer.cc does this for as long as it is given.
TEST(Protocol, ADamagedRequestIsRefusedOrElseAnsweredByASoundLog) {
  std::mt19937_64 random(Seed());
  const auto samples = SampleRequests();
  int understood = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = Must(admin::EncodeRequest(samples[random() % samples.size()].first));
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const auto request = admin::ParseRequest(bytes).value_or(std::nullopt);
    if (!request) continue;
    ++understood;
    const auto log = Must(Log::OpenInMemory({.background_threads = false}));
    ASSERT_OK(log->CreateTopic("t"));
    const admin::Reply reply = embedded::CarryOut(*log, *request);
    ASSERT_EQ(Carried(reply).status(), reply.status()) << admin::InWords(*request);
    ASSERT_OK(log->Close());
  }
  EXPECT_GT(understood, 50);
}

}  // namespace
}  // namespace oncelog::test
