#include "engine/writer.h"

#include <algorithm>
#include <memory>
#include <string>

#include "base/per_thread.h"
#include "base/shortage.h"
#include "format/codec.h"
#include "format/hash.h"
#include "os/cpu.h"
#include "state/rules.h"

namespace oncelog::engine {
namespace {

using Verdict = ProducerStateTable::Verdict;

template <typename T>
std::optional<T> Optional(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

// As Core::Intercept(), but it describes the request only if there is somebody to ask.
template <typename Perform>
absl::Status Intercept(const Core& core, const Batch& batch, const Perform& perform) {
  if (core.environment.interceptor == nullptr) [[likely]]
    return perform();
  return core.Intercept(
      {Request::Kind::kAppend, Optional(batch.transaction), batch.to.topic, batch.to.partition,
       batch.encoded != nullptr ? batch.encoded->summary.count : batch.records.size()},
      perform);
}

char* EncodeRecords(char* out, absl::Span<const Record> records) {
  constexpr std::size_t kAhead = 2048;  // The journal's next pages are not in any cache.
  format::RecordEncoder encoder;
  for (const Record& record : records) {
    os::PrefetchToWrite(out, kAhead);
    os::PrefetchToWrite(out, kAhead + 64);
    out = encoder.Put(out, record);
  }
  return out;
}

// Room for a batch that cannot be encoded in place. It takes its buffers from the thread at first
// use, and gives them back when it goes. An append may call the host's logger, and that may append
// to another log on the same thread: it then finds the buffers taken, and makes its own.
class Scratch {
 public:
  Scratch() = default;
  [[gnu::always_inline]] ~Scratch() {
    if (buffers_ != nullptr) GiveBack();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string& ForEncoded(std::size_t size) { return Fit(Take().encoded, size); }
  std::string& ForCompressed(std::size_t size) { return Fit(Take().compressed, size); }

 private:
  struct Buffers {
    std::string encoded;
    std::string compressed;
  };
  static std::unique_ptr<Buffers>& Spare() { return PerThread<std::unique_ptr<Buffers>>(); }

  Buffers& Take() {
    if (buffers_ == nullptr) buffers_ = Spare() ? std::move(Spare()) : std::make_unique<Buffers>();
    return *buffers_;
  }
  [[gnu::noinline]] void GiveBack() { Spare() = std::move(buffers_); }

  // A large buffer is kept only while batches are large.
  static std::string& Fit(std::string& buffer, std::size_t size) {
    if (buffer.capacity() > (4 << 20) && size < buffer.capacity() / 4) std::string().swap(buffer);
    return buffer;
  }

  std::unique_ptr<Buffers> buffers_;
};

std::string_view EncodedRecords(const Batch& batch, const format::RecordsSummary& summary,
                                Scratch& scratch) {
  if (batch.encoded != nullptr) return batch.encoded->bytes;
  std::string& room = scratch.ForEncoded(summary.max_bytes);
  if (room.size() < summary.max_bytes) room.resize(summary.max_bytes);
  return {room.data(), EncodeRecords(room.data(), batch.records)};
}

}  // namespace

// What is known of a batch's records before the lock is taken. `bytes` stays empty if they are to
// be encoded in place.
struct Writer::Body {
  [[gnu::always_inline]] explicit Body(const Batch& batch) {
    for (const Record& record : batch.records) summary.Add(record);
    if (batch.encoded == nullptr) return;
    summary = batch.encoded->summary;
    wanted = batch.encoded->codec;
    Make(batch, wanted.value_or(Compression::kNone));
  }

  void Make(const Batch& batch, Compression with) {
    tried = with;
    bytes = EncodedRecords(batch, summary, scratch);
    raw_size = static_cast<std::uint32_t>(bytes.size());
    hash = fingerprint = format::Hash(bytes);
    codec = Compression::kNone;
    if (with == Compression::kNone) return;
    if (std::string& packed = scratch.ForCompressed(raw_size);
        format::Compress(with, bytes, packed)) {
      codec = with;
      bytes = packed;
      hash = format::Hash(packed);
    }
  }

  format::RecordsSummary summary = {};
  std::optional<Compression> wanted = {};
  std::string_view bytes = {};
  std::uint64_t hash = 0;
  std::uint64_t fingerprint = 0;
  std::uint32_t raw_size = 0;
  Compression codec = Compression::kNone;
  Compression tried = Compression::kNone;
  Scratch scratch;
};

absl::StatusOr<Appended> Writer::Append(const Batch& batch) {
  Appended appended;
  RETURN_IF_ERROR(Intercept(core_, batch, [&] {
    Lock lock;
    RETURN_IF_ERROR(Submit(lock, batch, /*may_wait=*/true, appended));
    return batch.transaction != nullptr ? absl::OkStatus() : core_.Acknowledge(lock);
  }));
  return appended;
}

absl::StatusOr<Appended> Writer::AppendUnacknowledged(const Batch& batch, Position& end) {
  Appended appended;
  RETURN_IF_ERROR(Intercept(core_, batch, [&] {
    Lock lock;
    RETURN_IF_ERROR(Submit(lock, batch, /*may_wait=*/true, appended));
    end = core_.end();
    return absl::OkStatus();
  }));
  return appended;
}

void Writer::AppendAsync(const Batch& batch, Callback<Appended> done) {
  if (!done) done = [](const absl::StatusOr<Appended>&) {};
  // An interceptor has to see the whole call, so that it can lose the answer.
  if (core_.environment.interceptor) return done(OrOutOfMemory([&] { return Append(batch); }));
  Appended appended;
  Lock lock;
  const absl::Status status =
      OrOutOfMemory([&] { return Submit(lock, batch, /*may_wait=*/false, appended); });
  if (status.ok() && !core_.IsAcknowledged()) return completions_.Add(std::move(done), appended);
  if (lock) lock.unlock();
  status.ok() ? done(appended) : done(status);
}

absl::Status Writer::Submit(Lock& lock, const Batch& batch, bool may_wait, Appended& appended) {
  Body body(batch);
  for (bool cleaned = false;;) {
    state::PartitionRef partition;
    RETURN_IF_ERROR(EnterFor(lock, batch, body, may_wait, partition));
    const Compression codec = body.wanted.value_or(partition.options->compression);
    if (codec != body.tried) [[unlikely]] {
      lock.unlock();
      body.Make(batch, codec);
      continue;
    }
    absl::Status status = Store(batch, body, partition, appended);
    if (status.ok()) [[likely]]
      return status;
    // Each sealed segment holds a descriptor and a buffer until it is synced.
    const storage::Journal& journal = *core_.journal;
    if (may_wait && IsShortage(status) && journal.flushed_seal() < journal.sealed_end()) {
      core_.Settle(lock).IgnoreError();  // Entering again gives the right error.
      continue;
    }
    if (ErrorOf(status) != Error::kDiskFull) return status;
    if (!cleaner_.NotePressure() || !may_wait || std::exchange(cleaned, true)) return status;
    lock.unlock();
    core_.NoteError(cleaner_.Relieve());
  }
}

[[gnu::always_inline]] inline absl::Status Writer::EnterFor(Lock& lock, const Batch& batch,
                                                            const Body& body, bool may_wait,
                                                            state::PartitionRef& partition) {
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  if (!may_wait) RETURN_IF_ERROR(completions_.CheckRoom());
  while (may_wait && core_.journal->IsCongested()) [[unlikely]] {
    // Nothing of this batch is written yet, so Enter() gives the right error if the sync fails.
    const Position durable = core_.journal->durable();
    (durable < core_.end() ? core_.Sync(lock, durable + 1) : core_.Settle(lock)).IgnoreError();
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  }
  if (batch.producer != nullptr) core_.state->producers().Prefetch(batch.producer->id);
  partition = core_.state->topics().Find(batch.to.topic, batch.to.partition);
  if (!partition) return core_.state->topics().Unknown(batch.to.topic, batch.to.partition);
  if (batch.encoded != nullptr && batch.encoded->stream != partition->stream) {
    return Fail(Error::kUnknownTopic,
                "topic %s was deleted and created anew since these records were sent; send again",
                Quoted(batch.to.topic));
  }
  if (!state::IsStorable(body.summary, partition.options->compact)) {
    return state::WhyNotStorable(body.summary, batch.to.topic);
  }
  return batch.transaction != nullptr ? transactions_.CheckWritable(*batch.transaction)
                                      : absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Writer::Store(const Batch& batch, const Body& body,
                                                         const state::PartitionRef& partition,
                                                         Appended& appended) {
  const format::RecordsSummary& summary = body.summary;
  const Timestamp now = core_.clock().WallTime();
  const auto count = static_cast<int>(summary.count);
  format::BatchHead head = {.stream = partition->stream,
                            .first = partition->end,
                            .end = partition->end + count,
                            .count = count,
                            .stable = partition->stable(),
                            .append_time = now,
                            .max_time = std::max({partition->max_time, summary.latest,
                                                  summary.any_untimed ? now : Timestamp::min()}),
                            .producer = Optional(batch.producer),
                            .transaction = Optional(batch.transaction),
                            .sequence = batch.sequence,
                            .has_headers = summary.most_headers > 0,
                            .codec = body.codec,
                            .raw_size = body.raw_size,
                            .fingerprint = body.fingerprint};
  if ((head.producer || head.transaction) && core_.state->Judge(head).verdict != Verdict::kAppend) {
    return Deduplicate(batch, body, head, appended);
  }

  storage::Journal& journal = *core_.journal;
  const bool made = !body.bytes.empty();
  const std::size_t size =
      format::Frame::kMaxOverhead + (made ? body.bytes.size() : summary.max_bytes);
  if (!journal.HasRoom(size) || journal.size() >= max_bytes_ || core_.disk->reserve.size() == 0) {
    RETURN_IF_ERROR(MakeRoomForBatch(size));
  }
  core_.state->MakeRoomFor(head);
  journal.MakeRoomToIndex(head);
  core_.visibility.BeforeChange(*partition.partition);
  const format::FrameBuilder frame = journal.Start(format::FrameType::kBatch);
  char* const begin = head.Put(frame.head());
  const std::string_view bytes(begin, made ? std::copy(body.bytes.begin(), body.bytes.end(), begin)
                                           : EncodeRecords(begin, batch.records));
  if (!made) head.fingerprint = format::Hash(bytes);
  const std::uint32_t frame_size = frame.Finish(bytes, made ? body.hash : head.fingerprint);
  RETURN_IF_ERROR(core_.Indivisibly([&]() __attribute__((always_inline)) {
    if (!journal.Advance(frame_size, &head)) return core_.OnFailedWrite();
    core_.state->Apply(head, *partition.partition);
    return absl::OkStatus();
  }));
  ++core_.counters.appends;
  core_.counters.records_appended += count;
  appended = {head.first};
  return absl::OkStatus();
}

// Only now is the fingerprint needed before the batch is in place.
absl::Status Writer::Deduplicate(const Batch& batch, const Body& body, format::BatchHead& head,
                                 Appended& appended) {
  if (Scratch scratch; body.bytes.empty()) {
    head.fingerprint = format::Hash(EncodedRecords(batch, body.summary, scratch));
  }
  const ProducerStateTable::Decision decision = core_.state->Judge(head);
  if (head.producer && !core_.state->IsRegistered(*head.producer))
    return producers_.WhyUnknown(*head.producer);
  if (decision.verdict != Verdict::kDuplicate) {
    return state::Refusal(decision, state::State::StampOf(head), batch.to.topic,
                          batch.to.partition);
  }
  ++core_.counters.duplicates_dropped;
  appended = {decision.original_offset, /*duplicate=*/true};
  return absl::OkStatus();
}

absl::Status Writer::MakeRoomForBatch(std::size_t size) {
  if (core_.journal->size() >= max_bytes_) {
    return Fail(Error::kDiskFull,
                "the log holds %d bytes, and max_bytes is %d; delete records or raise the limit, "
                "then retry",
                core_.journal->size(), max_bytes_);
  }
  return core_.MakeRoom(size, storage::Journal::Need::kBatch);
}

}  // namespace oncelog::engine
