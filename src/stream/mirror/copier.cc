#include "stream/mirror/copier.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "base/refusals.h"
#include "base/shortage.h"
#include "base/status.h"
#include "stream/refused_record.h"

namespace oncelog::stream {
namespace {

// Moves `record` on by `count`, and returns how far that has read each partition.
Offsets Pass(Records::Iterator& record, std::size_t count) {
  Offsets positions;
  for (; count > 0; --count, ++record) {
    positions[{std::string(record->topic), record->partition}] = record->offset + 1;
  }
  return positions;
}

}  // namespace

Copier::Copier(const Route& route, MirroredTopics& topics, Runner& runner)
    : options_(route.options),
      topics_(topics),
      runner_(runner),
      effects_(route.to),
      limit_(options_.max_records_per_transaction),
      transactor_(route.to,
                  {.transactional_id = "mirror/" + options_.name,
                   .transaction_timeout = options_.transaction_timeout,
                   .call_timeout = options_.call_timeout,
                   .on_delivery = std::bind_front(&Copier::NoteDelivery, this)},
                  runner) {}

absl::Status Copier::Connect() {
  RETURN_IF_ERROR(Abort());
  return transactor_.Connect();
}

absl::StatusOr<Copier::Copied> Copier::Copy(const Records& records, const Offsets& positions) {
  const std::size_t largest = options_.max_records_per_transaction;
  Records::Iterator next = records.begin();
  for (std::size_t left = records.size();;) {
    const std::size_t size = std::min(limit_, left);
    Records::Iterator after = next;
    ASSIGN_OR_RETURN(const ProgressUpdate update,
                     topics_.UpdateTo(size == left ? positions : Pass(after, size)));
    RETURN_IF_ERROR(Begin());
    const absl::Status sent = Flush(Send(next, size));
    if (size > 0 && RefusesARecord(sent)) {
      RETURN_IF_ERROR(Abort());
      limit_ = (size + 1) / 2;
      if (size > 1) continue;
      ASSIGN_OR_RETURN(std::optional<Stuck> stuck, SetAside(*next, sent));
      if (stuck) return Copied{.stuck = std::move(stuck)};
    } else {
      RETURN_IF_ERROR(sent);
      limit_ = std::min(2 * limit_, largest);
    }
    left -= size;
    RETURN_IF_ERROR(Commit(update));
    if (left == 0 || runner_.stopping()) return Copied{.all = left == 0};
    next = after;
  }
}

absl::Status Copier::Begin() {
  RETURN_IF_ERROR(transactor_.Begin());
  open_since_ = os::Now();
  const os::Lock lock(landings_mutex_);
  landings_.clear();
  last_landing_ = nullptr;
  return absl::OkStatus();
}

absl::Status Copier::Abort() {
  RETURN_IF_ERROR(transactor_.EndTransaction());
  open_since_.reset();
  return absl::OkStatus();
}

absl::Status Copier::Send(Records::Iterator record, std::size_t count) {
  Producer& producer = transactor_.producer();
  for (; count > 0; --count, ++record) {
    RETURN_IF_ERROR(producer.Send(record->topic, record->partition, *record));
  }
  return absl::OkStatus();
}

// So that each record is either refused or known to have landed before the bookmarks are set.
absl::Status Copier::Flush(absl::Status sent) {
  return sent.ok() ? transactor_.producer().Flush() : transactor_.CheckSends(std::move(sent));
}

// Unless the record is stuck, it leaves a transaction open with what on_error has sent.
absl::StatusOr<std::optional<Copier::Stuck>> Copier::SetAside(const StoredRecord& record,
                                                              const absl::Status& why) {
  const auto stuck = [&](const absl::Status& failure, std::string_view advice = "") {
    effects_.Reject();
    return Stuck{{std::string(record.topic), record.partition}, FailureAt(record, failure, advice)};
  };
  if (!options_.on_error) {
    return stuck(why, "; or set MirrorOptions::on_error (--set-aside) to go on without it");
  }
  effects_.Reject();  // An earlier attempt may have failed with sends still held.
  const absl::Status handled =
      options_.on_error(record, why, effects_.Begin(nullptr, std::nullopt));
  if (!handled.ok()) return stuck(handled);
  RETURN_IF_ERROR(Begin());
  const absl::Status sent = Flush(effects_.Accept(transactor_.producer()));
  if (sent.ok()) return std::nullopt;
  if (!IsRefusal(sent)) return sent;
  RETURN_IF_ERROR(Abort());
  return stuck(sent, " (for what on_error sent)");
}

absl::Status Copier::Commit(const ProgressUpdate& update) {
  const Landings landings = [&] {
    const os::Lock lock(landings_mutex_);
    return landings_;
  }();
  RETURN_IF_ERROR(topics_.SetBookmarks(transactor_.producer(), update, landings));
  RETURN_IF_ERROR(transactor_.Commit());
  open_since_.reset();
  return topics_.NoteCommitted();
}

void Copier::NoteDelivery(const TopicPartition& partition, const absl::StatusOr<Offset>& offset) {
  if (offset.value_or(-1) < 0) return;  // Kafka may not know a repeated batch's offsets.
  const os::Lock lock(landings_mutex_);
  if (last_landing_ == nullptr || last_landing_->first != partition) {
    // Without memory it goes unnoted, which only makes the next check of the destination weaker.
    const auto add = [&] {
      landings_mutex_.AssertHeld();
      last_landing_ = &*landings_.try_emplace(partition, Landing{*offset}).first;
    };
    if (!HadMemoryFor(add)) return;
  }
  last_landing_->second.end = *offset + 1;
}

absl::Status Copier::Recover(const absl::Status& failure) {
  const bool fenced = ErrorOf(failure) == Error::kFenced;
  if (fenced && open_since_ && os::Now() - *open_since_ >= options_.transaction_timeout) {
    // Kafka fences a producer whose transaction timed out, as in a long outage, just as if another
    // had taken over. Only progress that is not ours tells the two apart.
    ASSIGN_OR_RETURN(const bool overtaken, topics_.Overtaken());
    if (overtaken) return failure;
    transactor_.Disconnect();
    open_since_.reset();
    return Fail(Error::kTransactionAborted, "the transaction timed out: %s", failure.message());
  }
  if (transactor_.EndTransaction().ok() || fenced) open_since_.reset();
  return failure;
}

}  // namespace oncelog::stream
