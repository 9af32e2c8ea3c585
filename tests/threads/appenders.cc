// Clients of Log::Append() and Log::AppendAsync().
#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/status.h"
#include "threads/async_calls.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

Unit& NewBatch(World& world, const TopicPartition& partition, int sender) {
  Unit& batch = world.ledger.NewUnit();
  for (int left = 1 + world.dice.Below(3); left > 0; --left)
    world.NewEntry(batch, partition, sender);
  return batch;
}

void NoteAppended(World& world, Unit& batch, const Appended& answer) {
  Require(answer.duplicate || !std::exchange(batch.written, true), "unit %d was written twice",
          batch.number);
  Require(answer.duplicate || answer.first_offset, "a new batch was given no offset");
  world.Count("duplicates dropped", answer.duplicate);
  world.ledger.Stored(batch);
  if (!answer.first_offset) return;
  Offset offset = *answer.first_offset;
  for (Entry* entry : batch.entries) world.ledger.Placed(*entry, offset++);
}

// One client's way through a series of batches, which other clients may be sending as well.
class SeriesSender {
 public:
  explicit SeriesSender(Opening& opening)
      : world_(opening.world), series_(world_.series[world_.dice.Below(world_.series.size())]) {}

  const BatchSeries& series() const { return series_; }

  // The index of the batch to send: mostly the next, and sometimes an earlier one again.
  std::size_t Take() {
    const bool again = next_ > 0 && world_.dice.Percent(25);
    const std::size_t index =
        again ? next_ - 1 - world_.dice.Below(std::min<std::size_t>(next_, 3)) : next_++;
    if (index == series_.batches.size()) {
      Unit& batch = NewBatch(world_, series_.partition, series_.sender);
      series_.batches.push_back(&batch);
      series_.sequences.push_back(series_.sequences.back() + std::ssize(batch.entries));
    }
    world_.ledger.Submit(*series_.batches[index]);
    return index;
  }

  // NextSequence(), asked at `asked`, gave `sequence`.
  void NoteNextSequence(Tick asked, Sequence sequence) {
    const auto found = std::ranges::find(series_.sequences, sequence);
    Require(found != series_.sequences.end(), "sequence %d is inside a batch", sequence);
    const std::size_t stored = found - series_.sequences.begin();
    for (std::size_t index = 0; index < series_.batches.size(); ++index) {
      Unit& batch = *series_.batches[index];
      if (index < stored) world_.ledger.Stored(batch);
      Require(index < stored || batch.acknowledged.tick > asked,
              "the next sequence is %d, which leaves out the stored unit %d", sequence,
              batch.number);
    }
    next_ = std::max(next_, stored);
  }

 private:
  World& world_;
  BatchSeries& series_;
  std::size_t next_ = 0;
};

class AsyncAppender {
 public:
  explicit AsyncAppender(Opening& opening) : opening_(opening), sender_(opening), calls_(opening) {}

  absl::Status Run(int steps) {
    calls_.Make(
        "InitProducerAsync()", {},
        [&](auto done) { log_.InitProducerAsync(series_.producer, done); },
        [this](const absl::StatusOr<ProducerIdentity>& answer) {
          if (Heed(answer.status())) producer_ = *answer;
        });
    calls_.Await();
    AskNextSequence();
    calls_.Await();
    for (int step = 0; step < steps && status_.ok(); ++step) {
      world_.dice.Percent(15) ? AskNextSequence() : Append();
      if (world_.dice.Percent(25)) calls_.Await();
      opening_.Pause();
    }
    calls_.Await();
    return status_;
  }

 private:
  bool Heed(const absl::Status& status) {
    status_.Update(status);
    return status.ok();
  }

  void AskNextSequence() {
    if (!status_.ok()) return;
    calls_.Make(
        "NextSequenceAsync()", {},
        [&](auto done) { log_.NextSequenceAsync(producer_, series_.partition, done); },
        [this, asked = world_.timeline.Next()](const absl::StatusOr<Sequence>& answer) {
          if (Heed(answer.status())) sender_.NoteNextSequence(asked, *answer);
        });
  }

  void Append() {
    const std::size_t index = sender_.Take();
    Unit& batch = *series_.batches[index];
    const auto returned = std::make_shared<Tick>(kNotYet);
    calls_.Make(
        "AppendAsync()", {},
        [&](auto done) {
          log_.AppendAsync(producer_, series_.partition, series_.sequences[index], batch.records(),
                           done);
          *returned = world_.timeline.Next();
        },
        [this, &batch, returned](const absl::StatusOr<Appended>& answer) {
          if (!Heed(answer.status())) return;
          NoteAppended(world_, batch, *answer);
          // It took its place in the order before the call returned.
          for (Entry* entry : batch.entries) entry->placed = std::min(entry->placed, *returned);
          if (world_.dice.Percent(30)) CallBack();
        });
  }

  // A callback may call the log, also in ways that wait for the disk or run other callbacks.
  void CallBack() {
    ++world_.tally["calls from callbacks"];
    switch (world_.dice.Below(4)) {
      case 0:
        return AskNextSequence();
      case 1:
        return CheckWatermarks(opening_, series_.partition).IgnoreError();
      case 2:
        return AppendOneBatch(opening_, world_.AnyPartition()).IgnoreError();
      default:
        return SyncAll(opening_).IgnoreError();
    }
  }

  Opening& opening_;
  World& world_ = opening_.world;
  Log& log_ = *opening_.log;
  SeriesSender sender_;
  const BatchSeries& series_ = sender_.series();
  ProducerIdentity producer_;
  absl::Status status_;
  AsyncCalls calls_;
};

}  // namespace

absl::Status AppendOneBatch(Opening& opening, const TopicPartition& partition) {
  World& world = opening.world;
  Unit& batch = NewBatch(world, partition, world.ledger.NewSender());
  world.ledger.Submit(batch);
  const Opening::Appending appending(opening);
  const auto answer = CALL(opening.log->Append(partition, batch.records()));
  if (answer.ok()) {
    NoteAppended(world, batch, *answer);
  } else if (ErrorOf(answer.status()) != Error::kOutcomeUnknown) {
    world.ledger.Refused(batch);
  }
  return answer.status();
}

absl::Status AppendPlainly(Opening& opening, int steps) {
  for (int step = 0; step < steps; ++step) {
    RETURN_IF_ERROR(AppendOneBatch(opening, opening.world.AnyPartition()));
    opening.Pause();
  }
  return absl::OkStatus();
}

absl::Status AppendWithRetries(Opening& opening, int steps) {
  Log& log = *opening.log;
  SeriesSender sender(opening);
  const BatchSeries& series = sender.series();
  ASSIGN_OR_RETURN(const ProducerIdentity producer, CALL(log.InitProducer(series.producer)));
  for (int step = 0; step < steps; ++step) {
    if (step == 0 || opening.world.dice.Percent(20)) {
      const Tick asked = opening.world.timeline.Next();
      ASSIGN_OR_RETURN(const Sequence next, CALL(log.NextSequence(producer, series.partition)));
      sender.NoteNextSequence(asked, next);
    }
    const std::size_t index = sender.Take();
    const Sequence sequence = series.sequences[index];
    Unit& batch = *series.batches[index];
    ASSIGN_OR_RETURN(const Appended answer,
                     CALL(log.Append(producer, series.partition, sequence, batch.records())));
    NoteAppended(opening.world, batch, answer);
    opening.Pause();
  }
  return absl::OkStatus();
}

absl::Status AppendAsynchronously(Opening& opening, int steps) {
  return AsyncAppender(opening).Run(steps);
}

}  // namespace oncelog::threads
