#include "engine/writer.h"

#include <algorithm>
#include <string>

#include "base/checks.h"
#include "base/per_thread.h"
#include "format/codec.h"
#include "format/hash.h"
#include "oncelog/limits.h"
#include "state/rules.h"

namespace oncelog::engine {
namespace {

using Verdict = ProducerStateTable::Verdict;

Request RequestFor(const Batch& batch) {
  return {Request::Kind::kAppend, batch.transaction, batch.topic, batch.partition,
          std::max(batch.records.size(), batch.summary.count)};
}

format::RecordsSummary Summarise(absl::Span<const Record> records) {
  format::RecordsSummary summary;
  for (const Record& record : records) summary.Add(record);
  return summary;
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

// A thread's room for a batch that cannot be encoded in place. Only a small one is kept for reuse.
std::string& ScratchOf(std::size_t which, std::size_t size) {
  struct Scratch {
    std::array<std::string, 2> rooms;
  };
  std::string& room = PerThread<Scratch>().rooms[which];
  if (room.capacity() > (4 << 20) && size < room.capacity() / 4) std::string().swap(room);
  return room;
}

std::string_view EncodedRecords(const Batch& batch) {
  if (batch.records.empty()) return batch.encoded;
  std::string& room = ScratchOf(0, batch.summary.max_bytes);
  if (room.size() < batch.summary.max_bytes) room.resize(batch.summary.max_bytes);
  return {room.data(), EncodeRecords(room.data(), batch.records)};
}

}  // namespace

// A batch's body, if it was made before the lock was taken.
struct Writer::Body {
  void Make(const Batch& batch, Compression wanted) {
    tried = wanted;
    bytes = EncodedRecords(batch);
    raw_size = static_cast<std::uint32_t>(bytes.size());
    hash = fingerprint = format::Hash(bytes);
    codec = Compression::kNone;
    if (wanted == Compression::kNone) return;
    if (std::string& packed = ScratchOf(1, raw_size); format::Compress(wanted, bytes, packed)) {
      codec = wanted;
      bytes = packed;
      hash = format::Hash(packed);
    }
  }

  std::string_view bytes = {};
  std::uint64_t hash = 0;
  std::uint64_t fingerprint = 0;
  std::uint32_t raw_size = 0;
  Compression codec = Compression::kNone;
  Compression tried = Compression::kNone;
};

absl::StatusOr<ProducerIdentity> Writer::InitProducer(std::string_view name) {
  Lock lock;
  RETURN_IF_ERROR(ids_.Enter(lock));
  const auto& named = core_.state->named_producers();
  ProducerIdentity producer = {ProducerId{ids_.next()}};
  if (const auto found = named.find(name); found != named.end()) {
    producer.id = found->second;
  } else {
    RETURN_IF_ERROR(CheckLimit(core_.state->producers().size() + 1, limits::kProducers, "producers",
                               "close those that are no longer used"));
    RETURN_IF_ERROR(core_.Write(
        format::OpenProducer{producer.id, std::string(name), core_.clock().WallTime()}));
  }
  RETURN_IF_ERROR(core_.Acknowledge(lock));
  return producer;
}

absl::Status Writer::CloseProducer(ProducerIdentity producer) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const state::Holder* holder = core_.state->transactions().FindHolder(producer.id);
  if (holder != nullptr && holder->epoch > producer.epoch) return state::FencedProducer(producer);
  if (holder != nullptr ? holder->epoch == producer.epoch : core_.state->IsRegistered(producer)) {
    if (holder != nullptr && holder->open) {
      return Fail(Error::kInvalidState,
                  "producer %d has transaction %d; commit or abort that first",
                  static_cast<std::int64_t>(producer.id), static_cast<std::int64_t>(*holder->open));
    }
    RETURN_IF_ERROR(core_.Write(format::RetireProducers{{producer.id}}));
  }
  return core_.Acknowledge(lock);
}

absl::StatusOr<Sequence> Writer::NextSequence(ProducerIdentity producer,
                                              const TopicPartition& partition) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  ASSIGN_OR_RETURN(const state::PartitionRef found, core_.state->topics().Require(partition));
  const auto decision = core_.state->producers().Check(found->stream, {producer});
  if (decision.verdict == Verdict::kFenced || decision.verdict == Verdict::kUnknownProducer)
    return WhyUnknown(producer);
  RETURN_IF_ERROR(core_.Confirm(lock));
  return decision.expected;
}

absl::StatusOr<Appended> Writer::Append(Batch& batch) {
  Appended appended;
  RETURN_IF_ERROR(core_.Intercept(RequestFor(batch), [&] {
    Lock lock;
    RETURN_IF_ERROR(Place(lock, batch, /*may_wait=*/true, appended));
    return batch.transaction ? absl::OkStatus() : core_.Acknowledge(lock);
  }));
  return appended;
}

absl::StatusOr<Appended> Writer::AppendUnacknowledged(Batch& batch, Position& end) {
  Appended appended;
  RETURN_IF_ERROR(core_.Intercept(RequestFor(batch), [&] {
    Lock lock;
    RETURN_IF_ERROR(Place(lock, batch, /*may_wait=*/true, appended));
    end = core_.end();
    return absl::OkStatus();
  }));
  return appended;
}

void Writer::AppendAsync(Batch& batch, AppendCallback done) {
  if (!done) done = [](const absl::StatusOr<Appended>&) {};
  // An interceptor has to see the whole call, so that it can lose the answer.
  if (core_.environment.interceptor) return done(Append(batch));
  Appended appended;
  Lock lock;
  const absl::Status status = Place(lock, batch, /*may_wait=*/false, appended);
  if (status.ok() && core_.journal->readable() < core_.end()) {
    return completions_.Add(std::move(done), appended);
  }
  if (lock) lock.unlock();
  status.ok() ? done(appended) : done(status);
}

absl::Status Writer::Place(Lock& lock, Batch& batch, bool may_wait, Appended& appended) {
  if (!batch.records.empty()) batch.summary = Summarise(batch.records);
  Body body;
  if (batch.records.empty()) body.Make(batch, batch.codec.value_or(Compression::kNone));
  for (bool cleaned = false;;) {
    state::PartitionRef partition;
    RETURN_IF_ERROR(Admit(lock, batch, may_wait, partition));
    const Compression codec = batch.codec.value_or(partition.options->compression);
    if (codec != body.tried) [[unlikely]] {
      lock.unlock();
      body.Make(batch, codec);
      continue;
    }
    absl::Status status = Store(batch, body, partition, appended);
    if (status.ok() || ErrorOf(status) != Error::kDiskFull) [[likely]]
      return status;
    if (!cleaner_.NotePressure() || !may_wait || std::exchange(cleaned, true)) return status;
    lock.unlock();
    core_.NoteError(cleaner_.Relieve());
  }
}

[[gnu::always_inline]] inline absl::Status Writer::Admit(Lock& lock, const Batch& batch,
                                                         bool may_wait,
                                                         state::PartitionRef& partition) {
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  if (!may_wait) RETURN_IF_ERROR(completions_.CheckRoom());
  while (may_wait && core_.journal->IsCongested()) [[unlikely]] {
    // Nothing of this batch is written yet, so Enter() gives the right error if the sync fails.
    const Position durable = core_.journal->durable();
    (durable < core_.end() ? core_.Sync(lock, durable + 1) : core_.Settle(lock)).IgnoreError();
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  }
  partition = core_.state->topics().Find(batch.topic, batch.partition);
  if (!partition) return core_.state->topics().Unknown(batch.topic, batch.partition);
  if (batch.stream != 0 && batch.stream != partition->stream) {
    return Fail(Error::kUnknownTopic,
                "topic %s was deleted and created anew since these records were sent; send again",
                Quoted(batch.topic));
  }
  if (!state::IsStorable(batch.summary, partition.options->compact)) {
    return state::WhyNotStorable(batch.summary, batch.topic);
  }
  return batch.transaction ? transactions_.CheckWritable(*batch.transaction) : absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Writer::Store(const Batch& batch, const Body& body,
                                                         const state::PartitionRef& partition,
                                                         Appended& appended) {
  const format::RecordsSummary& summary = batch.summary;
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
                            .producer = batch.producer,
                            .transaction = batch.transaction,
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
  const format::FrameBuilder frame = journal.Start(format::FrameType::kBatch);
  char* const begin = head.Put(frame.head());
  const std::string_view bytes(begin, made ? std::copy(body.bytes.begin(), body.bytes.end(), begin)
                                           : EncodeRecords(begin, batch.records));
  if (!made) head.fingerprint = format::Hash(bytes);
  if (!journal.Advance(frame.Finish(bytes, made ? body.hash : head.fingerprint), &head)) {
    return core_.UnknownOutcome();
  }
  core_.visibility.BeforeChange(*partition.partition);
  core_.state->Apply(head, *partition.partition);
  ++core_.counters.appends;
  core_.counters.records_appended += count;
  appended = {head.first};
  return absl::OkStatus();
}

// Only now is the fingerprint needed before the batch is in place.
absl::Status Writer::Deduplicate(const Batch& batch, const Body& body, format::BatchHead& head,
                                 Appended& appended) {
  if (body.bytes.empty()) head.fingerprint = format::Hash(EncodedRecords(batch));
  const ProducerStateTable::Decision decision = core_.state->Judge(head);
  if (head.producer && !core_.state->IsRegistered(*head.producer))
    return WhyUnknown(*head.producer);
  if (decision.verdict != Verdict::kDuplicate) {
    return state::Refusal(decision, state::State::StampOf(head), batch.topic, batch.partition);
  }
  ++core_.counters.duplicates_dropped;
  appended = {decision.original_offset, /*duplicate=*/true};
  return absl::OkStatus();
}

absl::Status Writer::WhyUnknown(ProducerIdentity producer) const {
  if (core_.state->transactions().FindHolder(producer.id) == nullptr)
    return state::UnknownProducer(producer);
  RETURN_IF_ERROR(transactions_.CheckHolder(producer));
  return Fail(Error::kInvalidState,
              "producer %d belongs to a transactional id; append through TransactionManager, or "
              "get an identity from InitProducer()",
              static_cast<std::int64_t>(producer.id));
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
