// The bytes of frames, records, files and indexes.
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "format/batch.h"
#include "format/files.h"
#include "format/hash.h"
#include "format/index_builder.h"
#include "format/records.h"
#include "gmock/gmock.h"
#include "support/status.h"

namespace oncelog::format {
namespace {

constexpr Place kPlace = {.salt = 0x1234, .position = 56};

std::string Encoded(const std::vector<Record>& records) {
  RecordsSummary summary;
  for (const Record& record : records) summary.Add(record);
  std::string bytes(summary.max_bytes, '\0');
  char* end = bytes.data();
  RecordEncoder encoder;
  for (const Record& record : records) end = encoder.Put(end, record);
  EXPECT_LE(end, bytes.data() + bytes.size());
  return {bytes.data(), end};
}

std::string FrameOf(const BatchHead& head, std::string_view body) {
  std::string bytes(Frame::kMaxOverhead + body.size(), '\0');
  const FrameBuilder frame(bytes.data(), kPlace, FrameType::kBatch, 56);
  char* const at = head.Put(frame.head());
  bytes.resize(frame.Finish({at, body.copy(at, body.size())}, Hash(body)));
  return bytes;
}

std::string ExampleFrame() {
  const Timestamp time(Duration(1000));
  return FrameOf({.stream = 1,
                  .first = 7,
                  .end = 8,
                  .count = 1,
                  .stable = 7,
                  .append_time = time,
                  .max_time = time,
                  .producer = ProducerIdentity{ProducerId{3}},
                  .sequence = 2},
                 Encoded({{.key = "k", .value = "hi"}}));
}

TEST(Frame, IsAsTheManualShowsIt) {
  EXPECT_EQ(absl::BytesToHexString(ExampleFrame()),
            "1e0000009ab229dd2173253f010a3801010701e8070300020002036b6869");
}

TEST(Frame, FailsWithAnyBitFlippedOrAnyByteMissing) {
  const std::string bytes = ExampleFrame();
  Frame frame;
  ASSERT_TRUE(ParseFrame(bytes, kPlace, frame));
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes + std::string(300, '\0');
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    EXPECT_FALSE(ParseFrame(damaged, kPlace, frame)) << bit;
    EXPECT_FALSE(ParseFrame(bytes.substr(0, bit / 8), kPlace, frame)) << bit;
  }
}

TEST(Frame, PassesNowhereButInItsPlace) {
  const std::string bytes = ExampleFrame();
  Frame frame;
  for (std::uint64_t shift = 1; shift < 200'000; ++shift) {
    ASSERT_FALSE(ParseFrame(bytes, {kPlace.salt + shift, kPlace.position}, frame));
    ASSERT_FALSE(ParseFrame(bytes, {kPlace.salt, kPlace.position + shift}, frame));
  }
}

TEST(BatchHead, LargestFitsAndComesBack) {
  constexpr std::int64_t kTop = std::numeric_limits<std::int64_t>::max();
  const BatchHead head = {.stream = UINT64_MAX,
                          .first = kOffsetLimit - 1,
                          .end = kOffsetLimit + INT32_MAX,
                          .count = 1 << 25,
                          .append_time = Timestamp::min(),
                          .max_time = Timestamp(),
                          .producer = ProducerIdentity{ProducerId{kTop}, Epoch{kTop}},
                          .sequence = kTop,
                          .codec = Compression::kZstd,
                          .raw_size = 1 << 27,
                          .fingerprint = UINT64_MAX};
  const std::string bytes = FrameOf(head, "packed");
  EXPECT_LE(bytes.size() + internal::kMaxVarintBytes, Frame::kMaxOverhead);
  Frame frame;
  BatchHead parsed;
  ASSERT_TRUE(ParseFrame(bytes, kPlace, frame) && parsed.Parse(frame));
  EXPECT_EQ(FrameOf(parsed, "packed"), bytes);
  EXPECT_EQ(parsed.end, head.end);
  EXPECT_EQ(parsed.max_time, head.max_time);
}

TEST(Records, EveryShapeComesBackFromBytesAndFromACopy) {
  const std::vector<Header> headers = {{"", ""}, {"null", std::nullopt}};
  std::vector<std::string> values;
  for (const int size : {0, 126, 127, 128, 16'382, 16'383, 16'384}) values.emplace_back(size, 'v');
  std::vector<Record> records = {{.key = "", .value = std::nullopt},
                                 {.headers = headers, .timestamp = Timestamp::min()},
                                 {.timestamp = Timestamp::max()}};
  for (const std::string& value : values) records.push_back({.key = value, .value = value});

  const std::string bytes = Encoded(records);
  internal::Slice slice = BatchHead{.first = 10, .append_time = Timestamp(Duration(5))}.Open(bytes);
  Records copies;
  std::vector<Header> decoded;
  for (DecodedRecord at; decoded.clear(), TakeRecord(slice, at, &decoded);) {
    copies.Add({"t", 1, at.offset, at.timestamp, at.key, at.value, decoded});
  }
  const Records moved = std::move(copies);
  ASSERT_EQ(moved.size(), records.size());
  Offset offset = 10;
  for (const StoredRecord& got : moved) {
    const Record& want = records[offset - 10];
    EXPECT_EQ(got.offset, offset++);
    EXPECT_TRUE(got.key == want.key && got.value == want.value && got.headers == want.headers);
    EXPECT_EQ(got.timestamp, want.timestamp.value_or(Timestamp(Duration(5))));
  }
  EXPECT_EQ(offset, 10 + std::ssize(records));
}

TEST(Files, NewerVersionIsToldFromDamage) {
  std::string bytes = Wrap(FileKind::kManifest, "payload", 9);
  EXPECT_EQ(test::Must(Unwrap(FileKind::kManifest, bytes, "f", 9)), "payload");
  EXPECT_ERROR(Unwrap(FileKind::kManifest, bytes, "f", 8), kCorrupt, "f is damaged");
  EXPECT_ERROR(Unwrap(FileKind::kIndex, bytes, "f", 9), kCorrupt);
  bytes[8] = 2;
  EXPECT_ERROR(Unwrap(FileKind::kManifest, bytes, "f", 9), kCorrupt);
  bytes[12] = ~2;
  EXPECT_ERROR(Unwrap(FileKind::kManifest, bytes, "f", 9), kUnsupported, "upgrade");
}

TEST(Files, WitnessBelongsToOneLog) {
  const WitnessBytes bytes = EncodeWitness(1, 4711);
  EXPECT_EQ(ParseWitness(1, {bytes.data(), bytes.size()}).value_or(0), 4711U);
  EXPECT_EQ(ErrorOf(ParseWitness(2, {bytes.data(), bytes.size()}).status()), Error::kCorrupt);
}

TEST(Index, ShowsEachFrameAtOnceAmongManyPartitions) {
  constexpr StreamId kStreams = 1000;
  IndexBuilder builder;
  for (std::uint32_t frame = 0; frame < 5 * kStreams; ++frame) {
    const StreamId stream = 1 + frame % kStreams;
    const Offset offset = frame / kStreams;
    builder.Add(BatchHead{.stream = stream, .first = offset, .end = offset + 1}, 100 * frame, 100);
    if (frame % 97 == 0) {
      ASSERT_EQ(builder.RunsOf(stream).back().end, 100 * frame + 100);
    }
  }
  for (const StreamId stream : builder.streams()) {
    ASSERT_EQ(builder.PiecesOf(stream, builder.RunsOf(stream))->size(), 5U);
  }
  EXPECT_EQ(builder.streams().size(), kStreams);
}

TEST(Index, OfQueuedFramesCoversWhatThatOfSingleOnesDoes) {
  IndexBuilder singly;
  IndexQueue queue;
  std::array<Offset, 2> ends = {};
  std::uint32_t position = 56;
  for (int frame = 0; frame < 300; ++frame, position += 100) {
    const StreamId stream = frame % 70 == 69 ? 1 : 0;
    const Offset first = std::exchange(ends[stream], ends[stream] + 1 + frame % 3);
    BatchHead batch = {stream, first, ends[stream]};
    batch.max_time = Timestamp(Duration(frame));
    if (frame % 101 == 100) batch.transaction = TransactionId{7};
    if (frame % 130 == 129) position += 20;  // A frame that is not indexed.
    singly.Add(batch, position, 100);
    queue.Add(batch, position, 100);
  }
  EXPECT_LT(queue.size(), 30U);
  IndexBuilder queued;
  queued.Add(queue);
  EXPECT_TRUE(queued.Encode({.length = position}) == singly.Encode({.length = position}));
}

TEST(Index, OfRelease1HasNoPiecesAndAForgedOrderOfStreamsIsRefused) {
  const auto file_with = [](std::initializer_list<StreamId> streams) {
    std::string payload;
    internal::WireWriter out(payload);
    for (const std::uint64_t word : {256, 0, 0, 0, 2}) out.Word(word);
    for (const StreamId stream : streams) {
      out.Word(stream);
      out.Word(std::uint64_t{1} << 32);  // Its one run is the first.
    }
    out.Word(1);
    const format::Run run = {.begin = 56, .end = 256, .bytes = 100, .offsets = 1};
    out.Bytes({reinterpret_cast<const char*>(&run), sizeof run});
    return Wrap(FileKind::kIndexOfRuns, payload);
  };
  const std::string file = file_with({1, 2});
  const auto index = ParseIndex(file, {.length = 256});
  ASSERT_NE(index, nullptr);
  EXPECT_EQ(index->RunsOf(2).back().end, 256U);
  EXPECT_TRUE(index->PiecesOf(2, index->RunsOf(2))->empty());
  EXPECT_EQ(ParseIndex(file_with({3, 2}), {.length = 256}), nullptr);
}

TEST(Index, PiecesJoinBatchesKeepMarkersApartAndAreCheckedWhenAskedFor) {
  IndexBuilder builder;
  builder.Add(BatchHead{.stream = 1, .first = 0, .end = 1}, 100, 10);
  builder.Add(BatchHead{.stream = 1, .first = 1, .end = 2}, 110, 10);
  builder.Add(End{TransactionId{9}, Outcome::kCommitted, {}, {{1, 2}}}, 120, 10);
  builder.Add(BatchHead{.stream = 1, .first = 3, .end = 4}, 130, 10);
  builder.Add(BatchHead{.stream = 2, .first = 0, .end = 1}, 140, 10);
  const SegmentInfo segment = {.length = 150};
  std::string file = builder.Encode(segment);
  file.back() ^= 1;  // In the piece of stream 2.
  EXPECT_EQ(ParseIndex(file, segment), nullptr);

  std::uint64_t loaded_to = 0;
  const auto index = ParseIndex(file, segment, {}, [&](ByteRange part) {
    loaded_to = std::max(loaded_to, part.end);
    return true;
  });
  ASSERT_NE(index, nullptr);
  EXPECT_EQ(loaded_to, file.size() - 4 * sizeof(Piece));
  const absl::Span<const Piece> pieces = *index->PiecesOf(1, index->RunsOf(1));
  ASSERT_EQ(pieces.size(), 3U);
  EXPECT_TRUE(pieces[0].range() == (ByteRange{100, 120}) && !pieces[0].is_marker());
  EXPECT_TRUE(pieces[1].range() == (ByteRange{120, 130}) && pieces[1].is_marker());
  EXPECT_FALSE(index->PiecesOf(2, index->RunsOf(2)).has_value());
}

TEST(Index, IsSparseAndBelongsToOneSegment) {
  IndexBuilder builder;
  std::uint32_t position = 56;
  for (Offset offset = 0; offset < 10'000; ++offset) {
    builder.Add(BatchHead{.stream = 1, .first = offset, .end = offset + 1}, position, 100);
    position += 100;
    if (offset != 5'000) continue;
    builder.Add(BatchHead{.stream = 2, .end = 1}, position, 100);
    position += 100;
  }
  builder.Add(End{TransactionId{9}, Outcome::kAborted, {}, {{1, 10'000}}}, position, 30);
  SegmentInfo segment = {.salt = 5};
  segment.length = position + 30;
  builder.NoteAborts(segment);
  const std::string bytes = builder.Encode(segment);
  EXPECT_LT(bytes.size(), position / 500);

  const auto index = ParseIndex(bytes, segment);
  ASSERT_NE(index, nullptr);
  EXPECT_THAT(index->streams(), testing::ElementsAre(1, 2));
  EXPECT_EQ(index->RunsOf(1).back().end_offset(), 10'001);
  EXPECT_TRUE(index->Aborts(TransactionId{9}) && !index->Aborts(TransactionId{8}));
  EXPECT_EQ(ParseIndex(bytes, {.salt = 6, .length = segment.length}), nullptr);
  EXPECT_EQ(ParseIndex(bytes, {.salt = 5, .length = segment.length + 1}), nullptr);
}

}  // namespace
}  // namespace oncelog::format
