// A whole log whose frames, checkpoints, indexes and manifest are forged: changed anywhere, with
// their checksums put right. Any call may then fail, but none may crash, hang or allocate much.
#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "embedded/log_access.h"
#include "format/hash.h"
#include "fuzz/fuzz.h"
#include "harness/sim_clock.h"
#include "inspect/examine.h"
#include "storage/segments/directory.h"

namespace oncelog::fuzz {
namespace {

using Files = std::map<std::string, std::string>;

// One log directory in memory, with a clock that makes each run the same.
struct Machine {
  Machine() { Must(files->CreateDirectory("log")); }

  absl::StatusOr<std::unique_ptr<Log>> Open(bool read_only = false) const {
    return internal::LogAccess::Open(
        {files, std::make_shared<harness::SimClock>(1)}, "log",
        {.segment_bytes = 64 << 10, .read_only = read_only, .background_threads = false});
  }

  std::shared_ptr<os::FileSystem> files = os::NewMemoryFileSystem();
  storage::Directory directory{files, "log"};
};

void Work(Log& log) {
  const std::string value(40, 'v');
  const Header header = {"name", "value"};
  const Record record = {.key = "k", .value = value, .headers = {&header, 1}};
  const ProducerIdentity named = Must(log.InitProducer("named"));
  TransactionManager& manager = log.transactions();
  for (const char* topic : {"plain", "table"}) {
    const TopicPartition partition = {topic, 0};
    Must(log.Append(named, partition, Must(log.NextSequence(named, partition)),
                    {record, {.key = "gone"}}));
    const TransactionId id = Must(manager.Begin(Must(manager.Init("owner"))));
    Must(manager.Append(id, partition, 0, {record, record}));
    Must(manager.AddOffsets(id, "group", {{partition, 1}}));
    Must(manager.SetBookmark(id, "mark", "1"));
    Must(partition.topic == "plain" ? manager.Commit(id) : manager.Abort(id));
  }
}

// Cleaned and sealed segments, and a tail that only a replay shows.
Files Specimen() {
  const Machine machine;
  auto log = Must(machine.Open());
  Must(log->CreateTopic("plain", {.retention_bytes = 600}));
  Must(log->CreateTopic("table", {.compact = true}));
  Work(*log);
  Must(log->Clean());
  Work(*log);
  log = nullptr;
  log = Must(machine.Open());
  Work(*log);
  Must(log->DeleteBefore({"plain", 0}, 1));
  const TransactionId id = Must(log->transactions().Begin(Must(log->transactions().Init("owner"))));
  Must(log->transactions().Append(id, {"plain", 0}, 0, {{.value = "prepared"}}));
  Must(log->transactions().Prepare(id));
  internal::LogAccess::Kill(*log);
  Files files;
  for (const std::string& name : Must(machine.files->List("log"))) {
    if (name != storage::kReserveName) files[name] = Must(machine.directory.Read(name));
  }
  return files;
}

void Overwrite(Input& input, std::string& bytes, std::size_t begin, std::size_t end) {
  const auto at = input.ConsumeIntegralInRange<std::size_t>(begin, end - 1);
  input.ConsumeRandomLengthString(end - at).copy(&bytes[at], end - at);
}

void ForgeFrame(Input& input, std::string& bytes) {
  const std::uint64_t salt = Must(format::SegmentHeader::Parse(bytes, "")).salt;
  std::size_t at = format::SegmentHeader::kBytes;
  format::Frame frame;
  for (auto skip = input.ConsumeIntegralInRange(0, 24);; --skip, at += frame.size) {
    if (!format::ParseFrame(std::string_view(bytes).substr(at), {salt, at}, frame)) return;
    if (skip == 0) break;
  }
  const format::FrameBuilder builder(&bytes[at], {salt, at}, frame.type, frame.unsynced);
  Overwrite(input, bytes, at + 12, at + frame.size);
  builder.Finish(frame.body, format::Hash(frame.body));
}

// The checksum is the payload's hash, XORed with a salt that the change must keep.
void ForgeEnvelope(Input& input, std::string& bytes) {
  constexpr std::size_t kPreamble = 16;
  const std::size_t trailer = bytes.size() - 8;
  const std::string_view payload(&bytes[kPreamble], trailer - kPreamble);
  const std::uint64_t salt =
      internal::WireReader({&bytes[trailer], 8}).Word() ^ format::Hash(payload);
  Overwrite(input, bytes, kPreamble, trailer);
  internal::PutWord(&bytes[trailer], format::Hash(payload) ^ salt);
}

void ReadAll(Log& log, const TopicPartition& partition) {
  log.OffsetForTime(partition, Timestamp()).IgnoreError();
  for (const Isolation isolation :
       {Isolation::kReadCommitted, Isolation::kReadUncommitted, Isolation::kCommitOrder}) {
    Records records;
    absl::StatusOr<Offset> next = log.WatermarksOf(partition).value_or(Watermarks()).start;
    for (int reads = 0; next.ok() && reads < 20 && (reads == 0 || !records.empty()); ++reads) {
      next = log.Read(partition, *next, records, {isolation, 3});
      for (const StoredRecord& record : records) {
        format::Hash(record.value.value_or(""));
        for (const Header& header : record.headers) format::Hash(header.name);
      }
    }
  }
}

void Use(Log& log) {
  log.Stats().IgnoreError();
  log.CommittedOffsets("group").IgnoreError();
  for (const TransactionInfo& open : log.transactions().ListOpen()) {
    log.transactions().Commit(open.id).IgnoreError();
  }
  for (const char* topic : {"plain", "table"}) {
    ReadAll(log, {topic, 0});
    log.Append({topic, 0}, {{.key = "k"}}).IgnoreError();
  }
  log.Clean().IgnoreError();
  log.DeleteTopic("table").IgnoreError();
}

}  // namespace

void Fuzz(Input& input) {
  static const Files kSpecimen = Specimen();
  Files files = kSpecimen;
  const bool read_only = input.ConsumeBool();
  const bool forged = input.ConsumeIntegralInRange(0, 3) > 0;  // Otherwise just damaged.
  while (input.remaining_bytes() > 0) {
    auto& [name, bytes] = *std::next(
        files.begin(), input.ConsumeIntegralInRange<std::ptrdiff_t>(0, std::ssize(files) - 1));
    if (!forged) {
      Overwrite(input, bytes, 0, std::min<std::size_t>(bytes.size(), 2048));
    } else if (name.ends_with(".segment")) {
      ForgeFrame(input, bytes);
    } else {
      ForgeEnvelope(input, bytes);
    }
  }
  const Machine machine;
  for (const auto& [name, bytes] : files)
    Must(machine.directory.Write(name, bytes, /*sync=*/false));
  Machine copy;
  if (inspect::Salvage(machine.directory, copy.directory, {}).ok()) {
    const auto salvaged = copy.Open();
    if (!forged) Must(salvaged.status());
  }
  const auto log = machine.Open(read_only);
  Require(log.ok() || files != kSpecimen, "the specimen itself does not open");
  if (log.ok()) Use(**log);
}

}  // namespace oncelog::fuzz
