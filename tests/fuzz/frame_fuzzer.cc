// Each binary parser by itself, on any bytes. Checksums are put right, since they would otherwise
// stop every input at the door.
#include <array>
#include <string>
#include <vector>

#include "format/codec.h"
#include "format/events.h"
#include "format/files.h"
#include "format/hash.h"
#include "format/index.h"
#include "format/records.h"
#include "format/records_storage.h"
#include "fuzz/fuzz.h"
#include "oncelog/producer_state_table.h"
#include "state/state.h"

namespace oncelog::fuzz {
namespace {

// The three decoders of records must agree.
void FuzzRecords(const std::string& bytes) {
  const internal::Slice whole = format::BatchHead().Open(bytes);
  internal::Slice taken = whole;
  std::vector<format::DecodedRecord> decoded;
  for (format::DecodedRecord record; format::TakeRecord(taken, record);) decoded.push_back(record);
  internal::Slice skipped = whole;
  Require(format::SkipRecords(skipped, SIZE_MAX) == decoded.size() && skipped.next == taken.next &&
              skipped.offset == taken.offset,
          "skipping differs from decoding");
  Records records;
  internal::RecordsAccess(records).Add(decoded.size(), /*has_headers=*/true,
                                       [&](internal::Slice& slice) { slice = whole; });
  auto next = decoded.begin();
  for (const StoredRecord& record : records) {
    Require(next != decoded.end() && record.offset == next->offset && record.key == next->key &&
                record.value == next->value && record.headers.size() == next->header_count,
            "iterating differs from decoding");
    ++next;
  }
  Require(next == decoded.end(), "iterating stops early");
}

void FuzzPlainBatch(const std::string& bytes) {
  format::Frame frame;
  format::BatchHead batch;
  format::PlainBatch plain;
  if (!plain.Parse(bytes) || !format::SplitFrame(bytes, frame) || !batch.Parse(frame)) return;
  Require(plain.stream == batch.stream && plain.first == batch.first &&
              plain.first + plain.count == batch.end && batch.codec == Compression::kNone &&
              plain.has_transaction == batch.transaction.has_value(),
          "the two parsers of heads differ");
}

void FuzzBatch(const std::string& bytes) {
  FuzzPlainBatch(bytes);
  const std::size_t head = bytes.empty() ? 0 : static_cast<std::uint8_t>(bytes.back()) % 64;
  const format::Frame frame = {
      .head = std::string_view(bytes).substr(0, head),
      .body = std::string_view(bytes).substr(std::min(head, bytes.size()))};
  format::BatchHead batch;
  if (!batch.Parse(frame) || batch.codec == Compression::kNone) return;
  std::string records;
  if (format::Decompress(batch, frame.body, records).ok()) {
    Require(records.size() == batch.raw_size, "decompressed to another size");
  }
}

void FuzzEvent(const std::string& bytes) {
  if (bytes.empty()) return;
  format::Frame frame = {.type = static_cast<format::FrameType>(bytes[0]),
                         .body = std::string_view(bytes).substr(1)};
  format::Event event;
  if (!format::ParseEvent(frame, event)) return;
  std::string encoded;
  format::EncodeEvent(event, encoded);
  frame.body = encoded;
  Require(format::ParseEvent(frame, event), "an event does not survive encoding");
}

void FuzzEnvelopes(const std::string& bytes) {
  format::Frame frame;
  if (format::ParseFrame(bytes, {}, frame)) Require(frame.size <= bytes.size(), "a frame overruns");
  format::SegmentHeader::Parse(bytes, "").IgnoreError();
  format::SegmentHeader::Parse(format::Wrap(format::FileKind::kSegment, bytes), "").IgnoreError();
  format::ParseWitness(0, format::Wrap(format::FileKind::kWitness, bytes)).IgnoreError();
}

void FuzzManifest(const std::string& bytes) {
  const auto manifest =
      format::Manifest::Parse(format::Wrap(format::FileKind::kManifest, bytes), "");
  if (manifest.ok()) Must(format::Manifest::Parse(manifest->Encode(), ""));
}

void FuzzIndex(const std::string& bytes) {
  constexpr std::uint64_t kLength = 1 << 20;
  const auto check = [](const std::string& file) {
    const auto index = format::ParseIndex(file, {.length = kLength});
    if (index == nullptr) return;
    for (const format::StreamId stream : index->streams()) {
      for (const format::Run& run : index->RunsOf(stream)) {
        Require(run.end <= kLength, "a run lies outside its segment");
        const auto pieces = index->PiecesOf(stream, {&run, 1});
        for (const format::Piece& piece : *pieces) {
          Require(piece.begin >= run.begin && piece.range().end <= run.end, "a piece strays");
        }
      }
    }
  };
  // The last byte says how many words are pieces.
  const std::size_t words = bytes.size() / 8;
  const std::size_t tables =
      words == 0 ? 0 : 8 * (words - static_cast<std::uint8_t>(bytes.back()) % words);
  std::string start;
  internal::WireWriter out(start);
  out.Word(format::kEnvelopeBytes + 16 + tables);
  out.Word(kLength);
  check(format::Wrap(format::FileKind::kIndexOfRuns, start.substr(8) + bytes));
  check(format::Wrap(format::FileKind::kIndex, start + bytes.substr(0, tables)) +
        bytes.substr(tables, 8 * words - tables));
}

void FuzzState(const std::string& bytes) {
  if (const auto state = state::State::Parse(bytes)) {
    Require(state::State::Parse(state->Serialize()) != nullptr, "a state does not survive saving");
  }
}

void FuzzProducerStateTable(const std::string& bytes) {
  std::string whole = "oncelogP\1" + bytes;
  internal::WireWriter(whole).Word(internal::WireChecksum(whole));
  auto table = ProducerStateTable::Parse(whole);
  if (!table.ok()) return;
  for (const ProducerId id : table->IdleSince(Timestamp::max())) {
    for (Sequence sequence = 0; sequence < 4; ++sequence) table->Admit(0, {{id}, sequence}, 0);
  }
  const std::string saved = table->Serialize();
  Require(Must(ProducerStateTable::Parse(saved)).Serialize() == saved, "a table changes on saving");
}

}  // namespace

void Fuzz(Input& input) {
  const auto parser =
      input.PickValueInArray({FuzzRecords, FuzzBatch, FuzzEvent, FuzzEnvelopes, FuzzManifest,
                              FuzzIndex, FuzzState, FuzzProducerStateTable});
  parser(input.ConsumeRemainingBytesAsString());
}

}  // namespace oncelog::fuzz
