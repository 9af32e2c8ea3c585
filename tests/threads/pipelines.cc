// Clients that consume and produce exactly once: members of a group, Processors and Mirrors.
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

// A rival with the same id, a rebalance or a timeout.
const Errors kOusted = {Error::kFenced, Error::kTransactionAborted};

// Two instances may get the same one, and then the later fences the earlier.
std::string AnyInstanceOf(World& world, const char* group) {
  return absl::StrCat(group, "-", world.dice.Below(4));
}

// A member that starts from `offset` relies on all input before it being copied for good.
absl::Status CheckCopiedBefore(Opening& opening, int index, Offset offset) {
  const TopicPartition input = {opening.world.input, index};
  const TopicPartition output = {kCopies, index};
  opening.world.ledger.Promise(absl::StrCat("the group's place in ", NameOf(input), " is ", offset),
                               [=](const Contents& contents) {
                                 // A power cut may take the input too, and its offsets are then
                                 // used again.
                                 return contents[input].marks.end >= offset &&
                                        contents[output].records.size() >=
                                            contents[input].CountBefore(offset);
                               });
  if (opening.world.dice.Percent(50)) return absl::OkStatus();
  std::size_t before = 0;
  for (const Entry& entry : opening.world.ledger.entries()) {
    const bool stored = entry.unit->fate == Unit::Fate::kStored && entry.partition == input;
    before += stored && entry.offset.value_or(offset) < offset ? 1 : 0;
  }
  Records copies;
  const ReadOptions options = {.isolation = Isolation::kCommitOrder};
  RETURN_IF_ERROR(CALL(opening.log->Read(output, 0, copies, options)).status());
  Require(copies.size() >= before,
          "a member starts at offset %d, but cannot read what was committed with that", offset);
  return absl::OkStatus();
}

absl::Status PollForInput(Opening& opening, Consumer& consumer, Duration patience,
                          Records& records) {
  World& world = opening.world;
  RETURN_IF_ERROR(PollPromptly(opening, consumer, patience, kOusted, records));
  Offsets starts;
  for (const StoredRecord& record : records) {
    starts.try_emplace(world.ledger.Saw(record, Source::kWriter).partition, record.offset);
  }
  if (records.empty()) {
    ASSIGN_OR_RETURN(starts, CALL_OR(kOusted, consumer.Positions()));
  }
  for (const auto& [partition, offset] : starts) {
    RETURN_IF_ERROR(CheckCopiedBefore(opening, partition.partition, offset));
  }
  return absl::OkStatus();
}

absl::Status CopyOnce(Opening& opening, Consumer& consumer, Producer& producer, Duration patience) {
  World& world = opening.world;
  Records records;
  RETURN_IF_ERROR(PollForInput(opening, consumer, patience, records));
  if (records.empty()) return absl::OkStatus();

  RETURN_IF_ERROR(CALL_OR(kOusted, producer.BeginTransaction()));
  absl::Status status;
  for (const StoredRecord& record : records) {
    if (status.ok()) status = CALL_OR(kOusted, producer.Send(kCopies, record.partition, record));
  }
  opening.Pause();
  if (status.ok()) status = CALL_OR(kOusted, producer.SendOffsetsToTransaction(consumer));
  // Whoever gets one of its partitions meanwhile has to wait for the offsets.
  if (world.dice.Percent(50)) test::SleepFor(Duration(world.OneOf({1, 4, 7})));
  if (status.ok()) status = CALL_OR(kOusted, producer.CommitTransaction());
  if (ErrorOf(status) != Error::kTransactionAborted) return status;
  ++world.tally["transactions aborted by a rebalance"];
  RETURN_IF_ERROR(CALL_OR(kOusted, producer.AbortTransaction()));
  return CALL_OR(kOusted, consumer.Rewind());
}

// One client's consumers in the copying group, each in place of the last.
class Member {
 public:
  explicit Member(Opening& opening) : opening_(opening) {}

  Consumer& consumer() { return *consumer_; }

  // For a poll. One that a slow on_assignment makes late must not pass for one that overslept.
  Duration AnyPatience() { return Duration(is_slow_ ? 0 : world_.OneOf({0, 5, 20})); }

  absl::Status JoinAnew() {
    Opening& opening = opening_;
    ASSIGN_OR_RETURN(consumer_, CALL(opening.log->NewConsumer(options_)));
    if (options_.instance_id.empty()) return CALL(consumer_->Subscribe({world_.input}));
    join_ = world_.static_joins.size();
    world_.static_joins.push_back(kNotYet);
    join_began_ = world_.timeline.Next();
    absl::Status status = CALL(consumer_->Subscribe({world_.input}));
    world_.static_joins[join_] = world_.timeline.Next();
    return status;
  }

  // Only a consumer that subscribed later, with the same instance id, may have fenced this one.
  void CheckFencing() {
    Opening& opening = opening_;
    if (ErrorOf(CALL_OR(kOusted, consumer_->Positions()).status()) != Error::kFenced) return;
    bool replaced = false;
    for (std::size_t other = 0; other < world_.static_joins.size(); ++other) {
      replaced |= other != join_ && world_.static_joins[other] > join_began_;
    }
    Require(replaced, "a member is fenced, though no newer one has its instance id");
    ++world_.tally["members replaced"];
  }

 private:
  void OnAssignment(std::size_t partitions) {
    RequireNoLocksInCallback();
    Require(++assignments_ < 100, "livelock: a member is given its partitions over and over");
    world_.Count("rebalances", partitions < kPartitions);
    if (is_slow_) test::SleepFor(Duration(4));
  }

  Opening& opening_;
  World& world_ = opening_.world;
  const bool is_slow_ = world_.dice.Percent(15);
  const ConsumerOptions options_ = {
      .group = kCopies,
      .max_poll_records = world_.OneOf({1, 1, 3, 500}),
      .on_assignment = [this](auto partitions) { OnAssignment(partitions.size()); },
      .instance_id = world_.has_static_members && world_.dice.Percent(85) ? "static" : "",
      .max_poll_interval = Duration(world_.OneOf({3, 60'000}))};
  std::unique_ptr<Consumer> consumer_;
  std::size_t join_ = 0;  // Its place in World::static_joins.
  Tick join_began_ = kNotYet;
  int assignments_ = 0;
};

absl::Status Count(const StoredRecord& record, Context& context) {
  RequireNoLocksInCallback();
  const std::string count = absl::StrCat(std::stoi(context.Get("count").value_or("0")) + 1);
  RETURN_IF_ERROR(context.Put("count", count));
  return context.Send(kCounts, record.partition, {.key = count, .value = record.value});
}

// Runs until it is idle, or until another thread stops it.
template <typename Pipeline>
absl::Status RunForAWhile(Opening& opening, Pipeline& pipeline, bool may_find_disk_behind = false) {
  const bool until_idle = opening.world.dice.Percent(70);
  test::Gate returned;
  const test::Client stopper("stopper", [&] {
    // A pipeline rides out a failed disk for ever, so even a run until idle needs an end.
    const Duration patience(until_idle ? 500 : opening.world.OneOf({0, 2, 10}));
    if (!returned.PassBy(os::Now() + patience)) pipeline.Stop();
  });
  const auto run = [&] {
    absl::Status status = until_idle ? pipeline.RunUntilIdle() : pipeline.Run();
    const bool behind = MessageOf(status).starts_with("the disk has not stored");
    return behind && may_find_disk_behind ? absl::OkStatus() : status;
  };
  absl::Status status = WAIT_OR(kOusted, run());
  returned.Open();
  return status;
}

ProcessorOptions CountingOptions(World& world) {
  return {.group = kCounts,
          .transactional_id = AnyInstanceOf(world, kCounts),
          .inputs = {world.input},
          .state_topic = "state",
          .max_records_per_transaction = world.OneOf({2, 500}),
          .call_timeout = Duration(20)};
}

MirrorOptions MirroringOptions(World& world) {
  return {.name = "spare",
          .topics = {world.input},
          .max_records_per_transaction = world.OneOf({3, 10'000}),
          .call_timeout = Duration(20)};
}

// `log` must have as many records in `topic` as the opening's log has input.
absl::Status CheckComplete(Opening& opening, Log& log, const char* topic) {
  ASSIGN_OR_RETURN(const Contents inputs, CALL(Contents::Of(*opening.log)));
  ASSIGN_OR_RETURN(const Contents outputs, CALL(Contents::Of(log)));
  for (int index = 0; index < kPartitions; ++index) {
    Require(outputs[{topic, index}].records.size() ==
                inputs[{opening.world.input, index}].records.size(),
            "a pipeline is idle, but %s/%d is not complete", topic, index);
  }
  return absl::OkStatus();
}

void RequirePrefix(const char* what, const Contents::Partition& output,
                   const Contents::Partition& input) {
  Require(output.records.size() <= input.records.size(), "%s: %d records came of only %d", what,
          output.records.size(), input.records.size());
  for (std::size_t i = 0; i < output.records.size(); ++i) {
    Require(output.records[i].number == input.records[i].number,
            "%s: record %d stands where record %d should", what, output.records[i].number,
            input.records[i].number);
  }
}

}  // namespace

absl::Status CopyAsGroupMember(Opening& opening, int steps) {
  World& world = opening.world;
  const ProducerOptions producing = {.transactional_id = AnyInstanceOf(world, kCopies),
                                     .call_timeout = Duration(20)};
  ASSIGN_OR_RETURN(const auto producer, CALL(opening.log->NewProducer(producing)));
  RETURN_IF_ERROR(CALL(producer->InitTransactions()));
  Member member(opening);
  for (int step = 0; step < steps; ++step) {
    // It starts late, or stalls for long enough to be evicted.
    if (world.dice.Percent(step == 0 ? 50 : 25)) test::SleepFor(Duration(1 + world.dice.Below(8)));
    if (step == 0 || world.dice.Percent(25)) RETURN_IF_ERROR(member.JoinAnew());
    const absl::Status status =
        CopyOnce(opening, member.consumer(), *producer, member.AnyPatience());
    if (ErrorOf(status) == Error::kFenced) member.CheckFencing();
    // A host may start its consumer anew before it gives up on the log.
    if (Records records; !status.ok() && opening.disk_failed() && member.JoinAnew().ok()) {
      PollForInput(opening, member.consumer(), member.AnyPatience(), records).IgnoreError();
    }
    RETURN_IF_ERROR(status);
    opening.Pause();
  }
  return absl::OkStatus();
}

absl::Status CountWithProcessor(Opening& opening, int steps) {
  const ProcessorOptions options = CountingOptions(opening.world);
  for (int step = 0; step < steps; step += 4) {
    opening.Pause();
    ASSIGN_OR_RETURN(const auto processor,
                     CALL_OR(kOusted, Processor::Create(*opening.log, options, Count)));
    RETURN_IF_ERROR(RunForAWhile(opening, *processor));
  }
  return absl::OkStatus();
}

absl::Status RunMirror(Opening& opening, int steps) {
  World& world = opening.world;
  const MirrorOptions options = MirroringOptions(world);
  std::unique_ptr<Log> read_only;
  if (world.dice.Percent(25)) {
    ASSIGN_OR_RETURN(read_only, CALL(opening.OpenAnother(world.disk, "log", true)));
  }
  Log& source = read_only ? *read_only : *opening.log;
  ASSIGN_OR_RETURN(const auto mirror,
                   CALL_OR(kOusted, Mirror::Create(source, *opening.mirror, options)));
  for (int step = 0; step < steps; step += 4) {
    opening.Pause();
    RETURN_IF_ERROR(RunForAWhile(opening, *mirror, read_only && opening.MayLackRecoveredTail()));
  }
  return absl::OkStatus();
}

absl::Status FinishCounting(Opening& opening) {
  const ProcessorOptions options = CountingOptions(opening.world);
  ASSIGN_OR_RETURN(const auto processor, CALL(Processor::Create(*opening.log, options, Count)));
  RETURN_IF_ERROR(WAIT_OR({}, processor->RunUntilIdle()));
  return CheckComplete(opening, *opening.log, kCounts);
}

absl::Status FinishMirroring(Opening& opening) {
  const MirrorOptions options = MirroringOptions(opening.world);
  ASSIGN_OR_RETURN(const auto mirror, CALL(Mirror::Create(*opening.log, *opening.mirror, options)));
  RETURN_IF_ERROR(WAIT_OR({}, mirror->RunUntilIdle()));
  return CheckComplete(opening, *opening.mirror, opening.world.input);
}

void CheckPipelines(const World& world, const Contents& contents, const Contents& mirrored) {
  for (int index = 0; index < kPartitions; ++index) {
    const TopicPartition partition = {world.input, index};
    const Contents::Partition& input = contents[partition];
    RequirePrefix("the mirror", mirrored[partition], input);
    for (const char* group : {kCopies, kCounts}) {
      const Contents::Partition& output = contents[{group, index}];
      RequirePrefix(group, output, input);
      const Offset committed = contents.CommittedOffset(group, partition);
      Require(input.CountBefore(committed) == output.records.size(),
              "%s: offset %d is committed with %d records", group, committed,
              output.records.size());
    }
    int count = 0;
    for (const Contents::Item& item : contents[{kCounts, index}].records) {
      ++count;
      Require(item.key == absl::StrCat(count),
              "the processor's state is wrong: it counts %s for %d", item.key, count);
    }
    world.tally["records copied"] += std::ssize(contents[{kCopies, index}].records);
    world.tally["records counted"] += count;
    world.tally["records mirrored"] += std::ssize(mirrored[partition].records);
  }
}

}  // namespace oncelog::threads
