#include "engine/write/appender.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/per_thread.h"
#include "base/shortage.h"
#include "engine/write/producers.h"
#include "engine/write/transactions.h"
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

Request RequestFor(const Batch& batch) {
  return {Request::Kind::kAppend, Optional(batch.transaction), batch.to.topic, batch.to.partition,
          batch.encoded != nullptr ? batch.encoded->summary.count : batch.records.size()};
}

[[gnu::always_inline]] inline char* EncodeRecords(char* out, absl::Span<const Record> records) {
  constexpr std::size_t kAhead = 2048;  // The journal's next pages are not in any cache.
  format::RecordEncoder encoder;
  for (const Record& record : records) {
    os::PrefetchLines<4>(out, kAhead);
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

// A batch's records, encoded and perhaps compressed before the lock is taken.
struct Made {
  [[gnu::noinline]] Made(const Batch& batch, const format::RecordsSummary& summary,
                         Compression with)
      : bytes(EncodedRecords(batch, summary, scratch)),
        hash(format::Hash(bytes)),
        fingerprint(hash),
        raw_size(static_cast<std::uint32_t>(bytes.size())),
        tried(with) {
    if (with == Compression::kNone) return;
    if (std::string& packed = scratch.ForCompressed(raw_size);
        format::Compress(with, bytes, packed)) {
      codec = with;
      bytes = packed;
      hash = format::Hash(packed);
    }
  }

  Scratch scratch;
  std::string_view bytes;
  std::uint64_t hash;
  std::uint64_t fingerprint;
  std::uint32_t raw_size;
  Compression tried;
  Compression codec = Compression::kNone;
};

// What is known of a batch's records before the lock is taken.
struct Body {
  [[gnu::always_inline]] explicit Body(const Batch& batch) {
    for (const Record& record : batch.records) summary.Add(record);
    if (batch.encoded == nullptr) return;
    summary = batch.encoded->summary;
    made.emplace(batch, summary, batch.encoded->codec.value_or(Compression::kNone));
  }

  format::RecordsSummary summary;
  std::optional<Made> made;  // None if they are to be encoded in place.
};

[[gnu::always_inline]] inline absl::Status CheckBatch(WriteAccess& log, const Batch& batch,
                                                      const Body& body,
                                                      const state::PartitionRef& partition) {
  if (!partition) return log.topics().Unknown(batch.to.topic, batch.to.partition);
  if (batch.encoded != nullptr && batch.encoded->stream != partition->stream) {
    return Fail(Error::kUnknownTopic,
                "topic %s was deleted and created anew since these records were sent; send again",
                Quoted(batch.to.topic));
  }
  if (!state::IsStorable(body.summary, partition.options->compact)) {
    return state::WhyNotStorable(body.summary, batch.to.topic);
  }
  return batch.transaction != nullptr ? CheckWritable(log, *batch.transaction) : absl::OkStatus();
}

[[gnu::always_inline]] inline format::BatchHead HeadOf(const Batch& batch, const Body& body,
                                                       const state::Partition& partition,
                                                       Timestamp now) {
  const format::RecordsSummary& summary = body.summary;
  const auto count = static_cast<int>(summary.count);
  return {.stream = partition.stream,
          .first = partition.end,
          .end = partition.end + count,
          .count = count,
          .stable = partition.stable(),
          .append_time = now,
          .max_time = std::max(
              {partition.max_time, summary.latest, summary.any_untimed ? now : Timestamp::min()}),
          .producer = Optional(batch.producer),
          .transaction = Optional(batch.transaction),
          .sequence = batch.sequence,
          .has_headers = summary.most_headers > 0,
          .codec = body.made ? body.made->codec : Compression::kNone,
          .raw_size = body.made ? body.made->raw_size : 0,
          .fingerprint = body.made ? body.made->fingerprint : 0};
}

// For a batch that is not its producer's next. Only now is the fingerprint needed before the batch
// is in place.
[[gnu::noinline]] absl::StatusOr<Appended> Deduplicate(WriteAccess& log, const Batch& batch,
                                                       const Body& body, format::BatchHead& head) {
  if (Scratch scratch; !body.made) {
    head.fingerprint = format::Hash(EncodedRecords(batch, body.summary, scratch));
  }
  const ProducerStateTable::Decision decision = log.state().Judge(head);
  if (head.producer && !log.state().IsRegistered(*head.producer)) {
    return WhyUnknown(log, *head.producer);
  }
  if (decision.verdict != Verdict::kDuplicate) {
    return state::Refusal(decision, state::State::StampOf(head), batch.to.topic,
                          batch.to.partition);
  }
  ++log.counters().duplicates_dropped;
  return Appended{decision.original_offset, /*duplicate=*/true};
}

[[gnu::always_inline]] inline absl::Status WriteBatch(WriteAccess& log, const Batch& batch,
                                                      const Body& body, format::BatchHead& head,
                                                      state::Partition& partition) {
  const std::optional<Made>& made = body.made;
  const std::size_t size =
      format::Frame::kMaxOverhead + (made ? made->bytes.size() : body.summary.max_bytes);
  const auto build = [&](const format::FrameBuilder& frame) __attribute__((always_inline)) {
    char* const begin = head.Put(frame.head());
    const std::string_view bytes(begin, made ? std::ranges::copy(made->bytes, begin).out
                                             : EncodeRecords(begin, batch.records));
    if (!made) head.fingerprint = format::Hash(bytes);
    return frame.Finish(bytes, made ? made->hash : head.fingerprint);
  };
  return log.Append(head, partition, size, build);
}

}  // namespace

// What lasts from one try of an append to the next.
struct Appender::Attempt {
  [[gnu::always_inline]] explicit Attempt(const Batch& of, bool waits = true)
      : batch(of), may_wait(waits) {}

  const Batch& batch;
  const bool may_wait;  // Otherwise it is refused where it would have to.
  bool has_reclaimed = false;
  Body body{batch};

  // The result of a try. It comes in parts, since a copy of an Appended just made would stall.
  Offset first_offset = 0;
  std::optional<Appended> duplicate;
  Appended appended() const { return duplicate ? *duplicate : Appended{first_offset}; }
};

absl::StatusOr<Appended> Appender::Append(const Batch& batch) {
  Attempt attempt(batch);
  const auto append = [&]() __attribute__((always_inline)) {
    return store_.Change([&](WriteAccess& log) { return Try(log, attempt); }).Await();
  };
  RETURN_IF_ERROR(store_.context().intercepted()
                      ? store_.context().Intercept(RequestFor(batch), append)
                      : append());
  return attempt.appended();
}

void Appender::AppendAsync(const Batch& batch, Callback<absl::StatusOr<Appended>> done) {
  Attempt attempt(batch, /*waits=*/store_.context().intercepted());
  const auto append = [&](WriteAccess& log) -> absl::StatusOr<Appended> {
    RETURN_IF_ERROR(Try(log, attempt));
    return attempt.appended();
  };
  store_.Async<WriteAccess>(append, std::move(done), RequestFor(batch));
}

absl::StatusOr<Appender::Outcome> Appender::Submit(const Batch& batch, Position& readable_at) {
  Attempt attempt(batch);
  return store_.context().Intercept(RequestFor(batch), [&]() -> absl::StatusOr<Outcome> {
    Outcome outcome = store_.Change([&](WriteAccess& log) -> absl::StatusOr<Appended> {
      RETURN_IF_ERROR(Try(log, attempt));
      readable_at = log.unacknowledged_end();
      return attempt.appended();
    });
    if (outcome.accepted()) return outcome;
    return std::move(outcome).Await().status();
  });
}

absl::Status Appender::Try(WriteAccess& log, Attempt& attempt) {
  const Batch& batch = attempt.batch;
  Body& body = attempt.body;
  const storage::Journal& journal = log.journal();
  if (journal.IsCongested()) [[unlikely]] {
    const bool has_unsynced = journal.durable() < journal.end();
    if (attempt.may_wait) {
      return log.RetryAfter(has_unsynced ? Barrier{journal.durable() + 1} : log.everything());
    }
    if (journal.IsOverrun()) return log.RefuseToQueue();
  }
  if (batch.producer != nullptr) log.state().producers().Prefetch(batch.producer->id);
  if (batch.transaction != nullptr) log.MarkProvisional();
  const state::PartitionRef partition = log.topics().Find(batch.to.topic, batch.to.partition);
  RETURN_IF_ERROR(CheckBatch(log, batch, body, partition));
  const bool is_chosen = batch.encoded != nullptr && batch.encoded->codec;
  const Compression codec = partition.options->compression;
  if (!is_chosen && codec != (body.made ? body.made->tried : Compression::kNone)) [[unlikely]] {
    return log.RetryAfter([&attempt, codec] {
      attempt.body.made.emplace(attempt.batch, attempt.body.summary, codec);
      return absl::OkStatus();
    });
  }
  format::BatchHead head =
      HeadOf(batch, body, *partition.partition, log.context().clock().WallTime());
  if ((head.producer || head.transaction) && log.state().Judge(head).verdict != Verdict::kAppend) {
    ASSIGN_OR_RETURN(attempt.duplicate, Deduplicate(log, batch, body, head));
    return absl::OkStatus();
  }
  absl::Status status = WriteBatch(log, batch, body, head, *partition.partition);
  if (!status.ok()) [[unlikely]]
    return OnRefusal(log, attempt, std::move(status));
  attempt.first_offset = head.first;
  return absl::OkStatus();
}

// Asks for another try if waiting could free what the batch lacks.
absl::Status Appender::OnRefusal(WriteAccess& log, Attempt& attempt, absl::Status refusal) {
  // Each sealed segment holds a descriptor and a buffer until it is flushed.
  const storage::Journal& journal = log.journal();
  if (attempt.may_wait && IsShortage(refusal) && journal.flushed_seal() < journal.sealed_end()) {
    return log.RetryAfter(log.everything());
  }
  if (ErrorOf(refusal) != Error::kDiskFull || !log.NoteFullDisk()) return refusal;
  if (!attempt.may_wait || std::exchange(attempt.has_reclaimed, true)) return refusal;
  return log.RetryAfter([this] {
    reclaim_();
    return absl::OkStatus();
  });
}

}  // namespace oncelog::engine
