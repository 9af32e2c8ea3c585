// Sequence dedup. Header-only: it needs Abseil, and no Log. The engine uses this same table.
#ifndef ONCELOG_PRODUCER_STATE_TABLE_H_
#define ONCELOG_PRODUCER_STATE_TABLE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "oncelog/internal/id_map.h"
#include "oncelog/internal/sequence_window.h"
#include "oncelog/internal/wire.h"
#include "oncelog/types.h"

namespace oncelog {
namespace state {
class State;
}

struct BatchStamp {
  ProducerIdentity producer = {};
  Sequence first_sequence = 0;
  int record_count = 1;
  std::uint64_t fingerprint = 0;  // Of what the caller supplied; equal on a true retry.
};

// Remembers, for each producer and stream, the next sequence and the last five batches. A `stream`
// names a partition, or whatever the host numbers its sequences in. Call Check(), store the batch
// if it says kAppend, and only then Apply(). Const calls may run at once; others need a lock.
class ProducerStateTable {
 public:
  enum class Verdict {
    kAppend,
    kDuplicate,        // Stored before: acknowledge it, and store nothing.
    kOutOfOrder,       // A gap, a partial overlap, or numbers that make no batch.
    kReused,           // It starts where one of the last five batches did, with other content.
    kFenced,           // A higher epoch is registered.
    kUnknownProducer,  // This id, or this epoch of it, is not registered.
  };

  struct Decision {
    Verdict verdict = Verdict::kAppend;
    Sequence expected = 0;                       // The next new batch's first sequence.
    std::optional<Offset> original_offset = {};  // For a duplicate of one of the last five batches.
    bool operator==(const Decision&) const = default;
  };

  struct Entry {
    Epoch epoch = {};
    Timestamp last_used = {};
    std::map<std::uint64_t, Sequence> next_sequences = {};  // By stream.
  };

  // A higher epoch fences, and starts again at 0; the same or a lower one changes nothing.
  // `now`, here and below, only feeds IdleSince() and Find().
  void Register(ProducerIdentity producer, Timestamp now = {}) {
    const Producer* known = producers_.Find(producer.id);
    if (known != nullptr && known->epoch >= producer.epoch) return;
    producers_.FindOrAdd(producer.id) = {.epoch = producer.epoch, .last_used = now};
  }

  void Forget(ProducerId producer) { producers_.Erase(producer); }

  // Forgets every producer's sequences in the streams for which `gone(stream)` is true.
  template <typename Predicate>
  void ForgetStreams(Predicate gone) {
    Producers::ForEach(producers_, [&](ProducerId, Producer& one) { one.windows.EraseIf(gone); });
  }

  // Only a hint: the producer is about to be checked, so its entry should come into the cache.
  void Prefetch(ProducerId producer) const { producers_.Prefetch(producer); }

  Decision Check(std::uint64_t stream, const BatchStamp& batch) const {
    const Producer* known = producers_.Find(batch.producer.id);
    if (IsNext(known, stream, batch)) [[likely]]
      return {Verdict::kAppend, batch.first_sequence};
    return Judge(known, stream, batch);
  }

  // Notes a stored batch. Ignored unless its producer and epoch are the registered ones.
  void Apply(std::uint64_t stream, const BatchStamp& batch, Offset first_offset,
             Timestamp now = {}) {
    Producer* known = producers_.Find(batch.producer.id);
    if (known == nullptr || known->epoch != batch.producer.epoch) return;
    if (IsBatch(batch)) Note(*known, stream, batch, first_offset, now);
  }

  // Check() and, on kAppend, Apply() with one lookup: for a host whose store cannot fail.
  Decision Admit(std::uint64_t stream, const BatchStamp& batch, Offset first_offset,
                 Timestamp now = {}) {
    Producer* known = producers_.Find(batch.producer.id);
    if (!IsNext(known, stream, batch)) [[unlikely]]
      return Judge(known, stream, batch);
    Note(*known, stream, batch, first_offset, now);
    return {Verdict::kAppend, batch.first_sequence};
  }

  std::size_t size() const { return producers_.size(); }

  // What it remembers of a producer. None unless that is registered.
  std::optional<Entry> Find(ProducerId producer) const {
    const Producer* known = producers_.Find(producer);
    if (known == nullptr) return std::nullopt;
    Entry entry = {known->epoch, known->last_used};
    known->windows.ForEach([&](const auto& one) { entry.next_sequences[one.stream] = one.next; });
    return entry;
  }

  // The producers last used before `time`, in order.
  std::vector<ProducerId> IdleSince(Timestamp time) const { return IdleSince(time, 0, 1); }

  // Equal tables give equal bytes, which every later release can parse.
  std::string Serialize() const;

  // Errors: kCorrupt for anything but a whole result of Serialize().
  static absl::StatusOr<ProducerStateTable> Parse(std::string_view bytes);

 private:
  friend class state::State;

  struct Producer {
    Epoch epoch = {};
    Timestamp last_used = {};
    internal::SequenceWindows windows = {};
  };

  using Producers = internal::IdMap<ProducerId, Producer>;

  static constexpr std::string_view kMagic = "oncelogP\1";

  static bool IsBatch(const BatchStamp& batch) {
    return batch.first_sequence >= 0 && batch.record_count > 0 &&
           batch.first_sequence <= std::numeric_limits<Sequence>::max() - batch.record_count;
  }

  static bool IsNext(const Producer* known, std::uint64_t stream, const BatchStamp& batch) {
    if (known == nullptr || known->epoch != batch.producer.epoch) return false;
    const internal::SequenceWindow* window = known->windows.Find(stream);
    return batch.first_sequence == (window != nullptr ? window->next : 0) && IsBatch(batch);
  }

  // Takes now the memory that registering the producer, or its first batch in one more stream, will
  // need, so that nothing fails between storing that and noting it here.
  void MakeRoomFor(ProducerId producer) {
    Producer* known = producers_.Find(producer);
    known != nullptr ? known->windows.MakeRoom() : producers_.MakeRoom();
  }

  // How many pairs of a producer and a stream it remembers. It visits every producer.
  std::size_t CountSequences() const {
    std::size_t count = 0;
    Producers::ForEach(producers_,
                       [&](ProducerId, const Producer& one) { count += one.windows.size(); });
    return count;
  }

  // IdleSince() among one of `parts` shares of the producers, counted from 0, so that no lock is
  // held for all of a large table. A producer's share depends only on its id.
  std::vector<ProducerId> IdleSince(Timestamp time, std::size_t part, std::size_t parts) const {
    std::vector<ProducerId> idle;
    producers_.ForEachIn(part, parts, [&](ProducerId id, const Producer& producer) {
      if (producer.last_used < time) idle.push_back(id);
    });
    std::sort(idle.begin(), idle.end());
    return idle;
  }

  // For a batch that is not the next one. It takes a copy, so that the caller's may stay in
  // registers.
  [[gnu::noinline, gnu::cold]] static Decision Judge(const Producer* known, std::uint64_t stream,
                                                     BatchStamp batch) {
    if (known == nullptr || batch.producer.epoch > known->epoch) return {Verdict::kUnknownProducer};
    if (batch.producer.epoch < known->epoch) return {Verdict::kFenced};
    const internal::SequenceWindow* window = known->windows.Find(stream);
    const Sequence next = window != nullptr ? window->next : 0;
    if (!IsBatch(batch) || batch.first_sequence > next) return {Verdict::kOutOfOrder, next};
    return JudgeRepeat(*window, batch);
  }

  static Decision JudgeRepeat(const internal::SequenceWindow& window, const BatchStamp& batch) {
    Sequence first = window.next;
    for (std::size_t age = 0; age < window.size; ++age) {
      const auto stored = window.At(age);
      first -= stored.count;
      if (first != batch.first_sequence) continue;
      if (stored.count != batch.record_count || stored.fingerprint != batch.fingerprint) {
        return {Verdict::kReused, window.next};
      }
      return {Verdict::kDuplicate, window.next, stored.first_offset};
    }
    const bool older = batch.first_sequence + batch.record_count <= first;
    return {older ? Verdict::kDuplicate : Verdict::kOutOfOrder, window.next};
  }

  static void Note(Producer& producer, std::uint64_t stream, const BatchStamp& batch,
                   Offset first_offset, Timestamp now) {
    producer.last_used = now;
    producer.windows.FindOrAdd(stream).Push(batch.first_sequence,
                                            {batch.fingerprint, first_offset, batch.record_count});
  }

  Producers producers_;
};

inline std::string ProducerStateTable::Serialize() const {
  std::vector<std::pair<ProducerId, const Producer*>> sorted;
  sorted.reserve(producers_.size());
  Producers::ForEach(producers_,
                     [&](ProducerId id, const Producer& one) { sorted.emplace_back(id, &one); });
  std::sort(sorted.begin(), sorted.end());
  std::string bytes(kMagic);
  internal::WireWriter out(bytes);
  out.Number(sorted.size());
  for (const auto& [id, producer] : sorted) {
    out.Number(id);
    out.Number(producer->epoch);
    out.Number(producer->last_used.time_since_epoch().count());
    producer->windows.Write(out);
  }
  out.Word(internal::WireChecksum(bytes));
  return bytes;
}

inline absl::StatusOr<ProducerStateTable> ProducerStateTable::Parse(std::string_view bytes) {
  if (bytes.size() > kMagic.size() + 8 && bytes.starts_with(kMagic)) {
    const std::string_view body = bytes.substr(0, bytes.size() - 8);
    internal::WireReader in(body.substr(kMagic.size()));
    if (internal::WireReader(bytes.substr(body.size())).Word() != internal::WireChecksum(body)) {
      in.Fail();
    }
    ProducerStateTable table;
    const auto count = in.Number<std::size_t>();
    // Each takes four bytes at least, so a forged count gets no more room than a true one could.
    if (in.ok() && count <= in.rest().size() / 4) table.producers_.MakeRoom(count);
    for (std::size_t left = count; left > 0 && in.ok(); --left) {
      Producer& producer = table.producers_.FindOrAdd(in.Number<ProducerId>());
      producer.epoch = in.Number<Epoch>();
      producer.last_used = Timestamp(Duration(in.Number<std::int64_t>()));
      producer.windows.Read(in);
    }
    if (in.done()) return table;
  }
  absl::Status damaged = absl::DataLossError(
      "these bytes are not a whole ProducerStateTable; restore them from an undamaged copy");
  damaged.SetPayload("oncelog/error", absl::Cord("kCorrupt"));  // As MakeError() would.
  return damaged;
}

inline std::ostream& operator<<(std::ostream& out, ProducerStateTable::Verdict verdict) {
  using enum ProducerStateTable::Verdict;
  switch (verdict) {
    case kAppend:
      return out << "kAppend";
    case kDuplicate:
      return out << "kDuplicate";
    case kOutOfOrder:
      return out << "kOutOfOrder";
    case kReused:
      return out << "kReused";
    case kFenced:
      return out << "kFenced";
    case kUnknownProducer:
      return out << "kUnknownProducer";
  }
  return out << static_cast<int>(verdict);
}

inline std::ostream& operator<<(std::ostream& out, const ProducerStateTable::Decision& decision) {
  out << '{' << decision.verdict << ", expected " << decision.expected;
  if (decision.original_offset) out << ", originally at " << *decision.original_offset;
  return out << '}';
}

}  // namespace oncelog

#endif  // ONCELOG_PRODUCER_STATE_TABLE_H_
