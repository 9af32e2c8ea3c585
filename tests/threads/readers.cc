// Clients that read: with Log::Read(), through a read-only opener, and with a Consumer.
#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

// What one reader has got of one partition.
class Progress {
 public:
  Progress(World& world, TopicPartition partition, Isolation isolation, Source source)
      : world_(world), partition_(std::move(partition)), isolation_(isolation), source_(source) {}

  void SkipTo(Offset start) { start_ = start; }

  void Take(const StoredRecord& record) {
    const Entry& entry = world_.ledger.Saw(record, source_);
    Require(seen_.insert(entry.number).second, "record %d was read twice", entry.number);
  }

  // From when a record has been there to read, that this reader has not read.
  Moment OldestUnread() const {
    Moment oldest;
    for (const Entry& entry : world_.ledger.entries()) {
      const Moment readable =
          isolation_ == Isolation::kCommitOrder ? entry.unit->acknowledged : entry.stable;
      if (readable.tick < oldest.tick && entry.partition == partition_ &&
          entry.offset.value_or(start_) >= start_ && !seen_.contains(entry.number)) {
        oldest = readable;
      }
    }
    return oldest;
  }

 private:
  World& world_;
  const TopicPartition partition_;
  const Isolation isolation_;
  const Source source_;
  Offset start_ = 0;
  std::set<int> seen_;
};

Isolation AnyIsolation(World& world) {
  return world.OneOf({Isolation::kReadCommitted, Isolation::kCommitOrder});
}

// A read of committed records from `from` to `next` gave `count` of them.
void PromiseRange(Ledger& ledger, const TopicPartition& partition, Offset from, Offset next,
                  std::size_t count) {
  ledger.Promise(
      absl::StrFormat("%s has %d records from %d to %d", NameOf(partition), count, from, next),
      [=](const Contents& contents) {
        const Contents::Partition& held = contents[partition];
        const bool same = held.CountBefore(next) - held.CountBefore(from) == count;
        return held.marks.end >= next && (same || held.marks.start > from);
      });
}

absl::Status Read(Opening& opening, Log& log, Source source, int steps) {
  World& world = opening.world;
  const TopicPartition partition = world.AnyPartition();
  const ReadOptions options = {AnyIsolation(world), world.OneOf({2, 500, 500})};
  Progress progress(world, partition, options.isolation, source);
  Records records;
  Offset from = 0;
  for (int step = 0; step < 2 * steps; ++step) {
    const Tick began = world.timeline.Next();
    const auto next =
        CALL_OR({Error::kOffsetOutOfRange}, log.Read(partition, from, records, options));
    if (ErrorOf(next.status()) == Error::kOffsetOutOfRange) {
      Require(from < world.ledger.deleted_before(partition), "%s", next.status().ToString());
      ASSIGN_OR_RETURN(const Watermarks marks, CALL(log.WatermarksOf(partition)));
      from = marks.start;
      progress.SkipTo(from);
      continue;
    }
    RETURN_IF_ERROR(next.status());
    for (const StoredRecord& record : records) progress.Take(record);
    if (options.isolation == Isolation::kReadCommitted && *next > from) {
      PromiseRange(world.ledger, partition, from, *next, records.size());
    }
    const Tick unread = progress.OldestUnread().tick;
    const bool may_lag = source == Source::kReadOnly && opening.MayHideFromReadOnly(unread);
    Require(!records.empty() || unread > began || may_lag,
            "a read of %s found nothing, though there was something to read", NameOf(partition));
    from = *next;
    opening.Pause();
    if (records.empty()) test::SleepFor(Duration(world.dice.Below(2)));
  }
  return absl::OkStatus();
}

// A read-only log has to catch up before it can tell that a position is sound.
absl::Status SeekToNewRecord(Opening& opening, Log& read_only) {
  const TopicPartition partition = opening.world.AnyPartitionOf(kEvents);
  ASSIGN_OR_RETURN(const auto consumer, CALL(read_only.NewConsumer()));
  RETURN_IF_ERROR(CALL(consumer->Assign({partition})));
  RETURN_IF_ERROR(AppendOneBatch(opening, partition));
  ASSIGN_OR_RETURN(const Watermarks marks, CALL(opening.log->WatermarksOf(partition)));
  RETURN_IF_ERROR(CALL(consumer->Seek(partition, marks.end - 1)));
  Records records;
  RETURN_IF_ERROR(CALL(consumer->Poll(Duration(0), records)));
  const bool arrived = !records.empty() && records.begin()->offset == marks.end - 1;
  Require(arrived || opening.MayHideFromReadOnly(0), "a poll does not start where Seek() put it");
  for (const StoredRecord& record : records) opening.world.ledger.Saw(record, Source::kReadOnly);
  return absl::OkStatus();
}

absl::Status CommitPositions(Opening& opening, Consumer& consumer, const std::string& group) {
  ASSIGN_OR_RETURN(const Offsets positions, CALL(consumer.Positions()));
  RETURN_IF_ERROR(CALL(consumer.Commit()));
  opening.world.ledger.Promise(group + " has committed", [=](const Contents& contents) {
    return std::ranges::all_of(positions, [&](const auto& position) {
      return contents.CommittedOffset(group, position.first) >= position.second;
    });
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckWatermarks(Opening& opening, const TopicPartition& partition) {
  Ledger& ledger = opening.world.ledger;
  Offset least_end = 0;
  for (const Entry& entry : ledger.entries()) {
    if (entry.unit->acknowledged.tick != kNotYet && entry.partition == partition) {
      least_end = std::max(least_end, entry.offset.value_or(-1) + 1);
    }
  }
  ASSIGN_OR_RETURN(const Watermarks marks, CALL(opening.log->WatermarksOf(partition)));
  Require(marks.end >= least_end, "%s ends at %d, but offset %d was acknowledged",
          NameOf(partition), marks.end, least_end - 1);
  ledger.SawStable(partition, marks.last_stable);
  ledger.Promise(absl::StrFormat("%s is from %d to %d", NameOf(partition), marks.start, marks.end),
                 [=](const Contents& contents) {
                   const Watermarks& later = contents[partition].marks;
                   return later.start >= marks.start && later.end >= marks.end;
                 });
  return absl::OkStatus();
}

absl::Status PollPromptly(Opening& opening, Consumer& consumer, Duration timeout, Errors expected,
                          Records& records) {
  const os::Instant deadline = os::Now() + timeout;
  const IdleTime idle_deadline = opening.world.timeline.idle() + timeout;
  absl::Status status = WAIT_OR(expected, consumer.Poll(timeout, records));
  const bool slept_it_out = timeout > Duration(0) && os::Now() == deadline &&
                            opening.world.timeline.idle() == idle_deadline;
  const bool has_news = !status.ok() || !records.empty();
  Require(
      !slept_it_out || !has_news || !test::Scheduler().IsAloneAtThisInstant() || opening.crashed(),
      "lost wake-up: a poll found its answer only when its time was up");
  return status;
}

absl::Status ReadAlong(Opening& opening, int steps) {
  RETURN_IF_ERROR(Read(opening, *opening.log, Source::kWriter, steps));
  return CheckWatermarks(opening, opening.world.AnyPartition());
}

absl::Status ReadAlongReadOnly(Opening& opening, int steps) {
  ASSIGN_OR_RETURN(const auto log, CALL(opening.OpenAnother(opening.world.disk, "log", true)));
  ++opening.world.tally["read-only openers"];
  if (opening.world.dice.Percent(30)) RETURN_IF_ERROR(SeekToNewRecord(opening, *log));
  return Read(opening, *log, Source::kReadOnly, steps);
}

absl::Status PollAlong(Opening& opening, int steps) {
  World& world = opening.world;
  const ConsumerOptions options = {.group = absl::StrCat("poller-", ++world.names),
                                   .isolation = AnyIsolation(world)};
  const char* topic = world.OneOf({world.input, kOrders});
  std::map<int, Progress> progress;
  for (int index = 0; index < kPartitions; ++index) {
    progress.try_emplace(index, world, TopicPartition{topic, index}, options.isolation,
                         Source::kWriter);
  }
  ASSIGN_OR_RETURN(const auto consumer, CALL(opening.log->NewConsumer(options)));
  RETURN_IF_ERROR(CALL(consumer->Assign({{topic, 0}, {topic, 1}})));
  const auto readable_since = [&] {
    IdleTime since = IdleTime::max();
    for (const auto& [index, read] : progress) since = std::min(since, read.OldestUnread().idle);
    return since;
  };
  Records records;
  for (int step = 0; step < 2 * steps; ++step) {
    // The other writers seldom wait until the poll sleeps.
    std::optional<test::Client> feeder;
    if (readable_since() == IdleTime::max() && world.dice.Percent(70)) {
      feeder.emplace("feeder", [&] {
        test::SleepFor(Duration(world.dice.Below(3)));
        AppendOneBatch(opening, world.AnyPartitionOf(topic)).IgnoreError();
      });
    }
    const IdleTime began = world.timeline.idle();
    const absl::Status status = PollPromptly(opening, *consumer, Duration(20), {}, records);
    const IdleTime due = std::min(opening.closed_at(), readable_since());
    Require(opening.disk_failed() || world.timeline.idle() <= std::max(due, began),
            "lost wake-up: a poll slept on, though it had records to read or the log was closed");
    RETURN_IF_ERROR(status);
    world.Count("polls woken", world.timeline.idle() > began && !records.empty());
    for (const StoredRecord& record : records) progress.at(record.partition).Take(record);
    if (world.dice.Percent(20)) RETURN_IF_ERROR(CommitPositions(opening, *consumer, options.group));
  }
  return absl::OkStatus();
}

}  // namespace oncelog::threads
