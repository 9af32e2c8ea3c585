// Framing, batches and codecs, and what bad bytes do.
#include <lz4frame.h>
#include <zstd.h>

#include <random>

#include "broker/fixture.h"
#include "broker/random_client.h"
#include "broker/wire/compression.h"
#include "broker/wire/crc32c.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::broker {
namespace {

using testing::HasSubstr;
using Wire = NodeTest;

// The first is every CRC catalogue's check value, and the others are from RFC 3720.
TEST_F(Wire, Crc32cHasThePublishedValues) {
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(Crc32c(std::string(32, '\0')), 0x8a9136aa);
  EXPECT_EQ(Crc32c(std::string(32, '\xff')), 0x62a8ab43);
}

TEST_F(Wire, RequestsMayComeByteByByteOrSeveralAtOnce) {
  const auto connection = node_->Connect();
  for (const char byte : Framed(Producing(BatchOf("a")))) {
    EXPECT_EQ(connection->output, "");
    connection->input += byte;
    Pass({});
  }
  connection->input = Framed(Producing(BatchOf("b"))) + Framed(Producing(BatchOf("c")));
  Pass({});
  for (const Offset offset : {0, 1, 2}) {
    EXPECT_EQ(Only(TakeAnswer<ProduceRequest>(connection->output).value()).base_offset, offset);
  }
}

TEST_F(Wire, RequestBehindOneThatWaitsIsServedAfterIt) {
  const auto connection =
      SendBytes(Framed(Fetching(0, true, 500)) + Framed(Producing(BatchOf("a"))));
  EXPECT_EQ(Stored(), "");
  Pass(Duration(500));
  EXPECT_TRUE(TakeAnswer<FetchRequest>(connection->output));
  EXPECT_TRUE(TakeAnswer<ProduceRequest>(connection->output));
}

TEST_F(Wire, ClientThatReadsNoAnswersIsServedNoFurther) {
  Put(std::string(600'000, 'x'));
  std::string requests;
  for (int i = 0; i < 10; ++i) requests += Framed(Fetching(0));
  const auto connection = SendBytes(requests);
  EXPECT_LT(connection->output.size(), 2'000'000U);
  int answers = 0;
  for (; TakeAnswer<FetchRequest>(connection->output); Pass({})) ++answers;
  EXPECT_EQ(answers, 10);
}

TEST_F(Wire, RequestCutShortAnywhereClosesOnlyItsConnectionAndStoresNothing) {
  const auto bystander = Send(Fetching(0, true, 500));
  const std::string whole = Framed(Producing(BatchOf("a")));
  for (std::size_t size = 0; size < whole.size() - 4; ++size) {
    const auto connection = SendBytes(WithSize(whole.substr(4, size)) + whole);
    EXPECT_TRUE(connection->is_closed && connection->output.empty()) << size;
  }
  EXPECT_THAT(told_, HasSubstr("a Produce request is malformed"));
  EXPECT_EQ(Stored(), "");
  Put("b");
  Pass({});
  EXPECT_EQ(Shown(Only(bystander.answer())), "0:b");
}

TEST_F(Wire, OversizedRequestIsRefusedByItsSizeAlone) {
  const std::string request = Framed(Producing(BatchOf("a")));
  Restart({.max_request_bytes = static_cast<int>(request.size()) - 4});
  EXPECT_FALSE(SendBytes(request)->is_closed);
  EXPECT_TRUE(SendBytes(Framed(Producing(BatchOf("ab"))).substr(0, 4))->is_closed);
  EXPECT_TRUE(SendBytes("\xff\xff\xff\xff")->is_closed);
  EXPECT_TRUE(SendBytes("GET / HTTP/1.1\r\n")->is_closed);
  EXPECT_THAT(told_, HasSubstr("must speak Kafka's protocol"));
}

TEST_F(Wire, RequestWithTooManyElementsIsRefused) {
  EXPECT_TRUE(Send(MetadataRequest{std::vector<std::string>(Decoder::kMostElements + 1)})
                  .connection->is_closed);
}

// Otherwise a small request could ask for gigabytes.
TEST_F(Wire, WhatIsNamedManyTimesIsDescribedOnce) {
  EXPECT_EQ(Ask(MetadataRequest{{{"t", "t"}}}).topics.size(), 1U);
  EXPECT_EQ(Ask(DescribeGroupsRequest{{"g", "g"}}).groups.size(), 1U);
  EXPECT_EQ(Ask(DescribeConfigsRequest{{{.name = "t"}, {.name = "t"}}}).results.size(), 1U);
  EXPECT_EQ(Ask(OffsetFetchRequest{"g", {{{"t", {0, 0}}}}}).topics.at(0).partitions.size(), 1U);
  const ByTopic<std::int32_t> long_name = {{std::string(30'000, 't'), {0}}};
  EXPECT_EQ(PartitionsOf(long_name).at(0).topic.size(), limits::kTopicNameBytes + 1);
}

TEST_F(Wire, UnknownVersionClosesTheConnectionExceptForApiVersions) {
  EXPECT_TRUE(Send(Fetching(0), 12).connection->is_closed);
  EXPECT_THAT(told_, HasSubstr("lacks version 12 of API 1"));
  const auto refusal =
      TakeAnswer<ApiVersionsRequest>(Send(ApiVersionsRequest(), 4).connection->output, 0);
  EXPECT_EQ(refusal.value().error, Code::kUnsupportedVersion);
  EXPECT_EQ(refusal.value().apis.size(), Ask(ApiVersionsRequest()).apis.size());
}

TEST_F(Wire, BadBatchIsRefusedWithKafkasCode) {
  const auto code_for = [&](const std::string& batch) { return Only(Ask(Producing(batch))).error; };
  const std::string good = BatchOf("a b");
  BatchHeader header;
  const std::string records = EncodedWords("a b", header);
  EXPECT_EQ(code_for(good.substr(0, good.size() - 1) + "x"), Code::kCorruptMessage);
  EXPECT_EQ(code_for(good.substr(0, good.size() - 1)), Code::kCorruptMessage);
  EXPECT_EQ(code_for(""), Code::kCorruptMessage);
  EXPECT_EQ(code_for(Sealed(header, records + "x")), Code::kCorruptMessage);
  EXPECT_EQ(code_for(Sealed({.last_offset_delta = 2, .count = 3}, records)), Code::kCorruptMessage);
  EXPECT_EQ(code_for(good + good), Code::kInvalidRecord);
  EXPECT_EQ(code_for(BatchOf("a", {.format = 1})), Code::kInvalidRecord);
  EXPECT_EQ(code_for(BatchOf("a", {.attributes = BatchHeader::kControl})), Code::kInvalidRecord);
  EXPECT_EQ(code_for(Sealed({.last_offset_delta = 5, .count = 2}, records)), Code::kInvalidRecord);
  EXPECT_EQ(code_for(BatchOf("a", {.attributes = 7})), Code::kUnsupportedCompressionType);
  EXPECT_EQ(code_for(BatchOf("a", {.attributes = static_cast<int>(Codec::kLz4)})),
            Code::kCorruptMessage);
  EXPECT_EQ(code_for(BatchOf(std::string(1'048'588, 'x'))), Code::kMessageTooLarge);
  EXPECT_EQ(Stored(Isolation::kReadUncommitted), "");
}

// Real clients send every codec in tests/clients. These two libraries are always there.
TEST_F(Wire, DecompressionStopsAtTheLimitAndAtACut) {
  const std::string plain(1 << 20, 'x');
  std::string lz4(LZ4F_compressFrameBound(plain.size(), nullptr), '\0');
  lz4.resize(LZ4F_compressFrame(lz4.data(), lz4.size(), plain.data(), plain.size(), nullptr));
  std::string zstd(plain.size(), '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), plain.data(), plain.size(), 1));
  for (const auto& [codec, packed] : {std::pair(Codec::kLz4, lz4), {Codec::kZstd, zstd}}) {
    EXPECT_TRUE(Must(Decompress(codec, packed, plain.size())) == plain);
    EXPECT_ERROR(Decompress(codec, packed, plain.size() - 1), kTooLarge);
    EXPECT_ERROR(Decompress(codec, packed.substr(0, packed.size() - 1), plain.size()), kCorrupt);
    EXPECT_ERROR(Decompress(codec, "", plain.size()), kCorrupt);
  }
}

TEST_F(Wire, RandomRequestsHarmNothing) {
  Put("kept");
  std::mt19937_64 random(test::Seed());
  RandomClient client(*node_, [&](int bound) { return static_cast<int>(random() % bound); });
  for (int step = 0; step < test::Scaled(30'000); ++step) ASSERT_TRUE(client.Step()) << step;
  EXPECT_GT(client.closed(), 0);
  EXPECT_GT(Must(log_->Stats()).commits, 0);
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "0:kept");
}

}  // namespace
}  // namespace oncelog::broker
