// Calls that race. Each test runs under the scheduler, which tries many orders and replays one that
// fails, and then on real threads and files, for what no simulation models: ThreadSanitizer's view
// of memory, and the real locks and mappings. They assert outcomes, never speed.
#include <optional>
#include <sstream>

#include "absl/strings/str_format.h"
#include "embedded/fixture.h"
#include "support/scheduled_test.h"

namespace oncelog::test {
namespace {

// Longer than any test runs: a poll that needs its timeout was not woken.
constexpr Duration kForever = hours(1);

class Race {
 public:
  explicit Race(const Mode& mode)
      : options_{
            .durability = mode.durability, .segment_bytes = 64 << 10, .use_mmap = mode.use_mmap} {
    if (IsScheduled()) {
      environment_ = {std::make_shared<harness::SimDisk>(Scheduler().seed()),
                      std::make_shared<harness::ScheduledClock>(Scheduler().seed())};
    } else {
      environment_ = {mode.on_disk ? os::PosixFileSystem() : os::NewMemoryFileSystem(),
                      os::SystemClock()};
      directory_.emplace();
    }
    Reopen();
  }
  ~Race() {
    Join();
    EXPECT_LT(os::Now() - start_, kForever) << "a poll was not woken";
  }

 protected:
  std::string PathOf(const std::string& name) const {
    return directory_ ? std::string(*directory_ / name) : "/" + name;
  }
  void Reopen() {
    log_.reset();
    log_ = Must(LogAccess::Open(environment_, PathOf("log"), options_));
    ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
    ASSERT_OK(log_->CreateTopic("u", {.partitions = 2}));
  }

  void Spawn(std::function<void()> body) {
    threads_.push_back(StartThread("once", std::move(body)));
  }
  // Repeats `step` each millisecond on a thread of its own, until Join() or until it returns false.
  void Repeat(std::function<bool()> step) {
    loops_.push_back(StartThread("repeated", [this, step = std::move(step)] {
      while (!joining_ && step()) SleepFor(Duration(1));
    }));
  }
  void Join() {
    threads_.clear();
    joining_ = true;
    loops_.clear();
    joining_ = false;
  }
  // Simulated time passes only while all threads sleep. So a loop sleeps now and then, to let
  // timers and the steps of Repeat() fall due. All wake together, in a new order.
  static void Pace(int round) {
    if (IsScheduled() && round % 2 == 1) SleepFor(Duration(1));
  }

  // The partition must hold each writer's records once and in order: "writer=0", "writer=1", ...
  void ExpectCounting(Log& log, const TopicPartition& partition, std::optional<int> total) {
    std::map<std::string, int> next;
    int count = 0;
    std::istringstream words(Contents(log, partition));
    for (std::string word; words >> word; ++count) {
      const std::size_t equals = word.find('=');
      ASSERT_EQ(std::stoi(word.substr(equals + 1)), next[word.substr(0, equals)]++) << word;
    }
    EXPECT_EQ(count, total.value_or(count));
  }
  RecordBatch Counting(int writer, Sequence number) const {
    return Batch(absl::StrFormat("%d=%0*d", writer, digits_, number));
  }

  // A schedule has few rounds, so its records are large enough to fill segments all the same.
  const int rounds_ = IsScheduled() ? 16 : Scaled(1000);
  const int digits_ = IsScheduled() ? 2000 : 100;
  const os::Instant start_ = os::Now();
  std::optional<TempDir> directory_;
  engine::Environment environment_;
  LogOptions options_;
  std::unique_ptr<Log> log_;
  std::atomic<bool> joining_ = false;
  std::vector<std::unique_ptr<os::Thread>> threads_;
  std::vector<std::unique_ptr<os::Thread>> loops_;
};

ONCELOG_SUITE(RealThreads, testing::TestWithParam<Mode>, kModes);

// Declares both tests of a body that is a member of Race.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define RACE_TEST(Name)                                                                  \
  struct Name : Race {                                                                   \
    using Race::Race;                                                                    \
    void Run();                                                                          \
  };                                                                                     \
  TEST(ScheduledThreads, Name) {                                                         \
    ForEachSchedule(Scaled(120),                                                         \
                    [] { Name(kModes[Scheduler().seed() % std::size(kModes)]).Run(); }); \
  }                                                                                      \
  TEST_P(RealThreads, Name) { Name(GetParam()).Run(); }                                  \
  void Name::Run()
// NOLINTEND(bugprone-macro-parentheses)

RACE_TEST(RacingRetriesAreStoredOnceAndReadableWhenAnswered) {
  for (const bool background_threads : {true, false}) {
    options_.background_threads = background_threads;
    ASSERT_OK(log_->DeleteTopic("t"));
    Reopen();
    std::atomic<int> originals = 0;
    for (int thread = 0; thread < 6; ++thread) {
      Spawn([&, writer = thread / 2] {
        const ProducerIdentity producer = Must(log_->InitProducer(std::to_string(writer)));
        for (int i = 0; i < rounds_; Pace(i++)) {
          const Appended got = Must(log_->Append(producer, kT0, i, Counting(writer, i)));
          originals += got.duplicate ? 0 : 1;
          ASSERT_LT(got.first_offset, Must(log_->WatermarksOf(kT0)).end);
        }
      });
    }
    Repeat([&] { return log_->Maintain().ok() && log_->Stats().ok(); });
    Join();
    EXPECT_EQ(originals, 3 * rounds_);
    Reopen();
    ExpectCounting(*log_, kT0, 3 * rounds_);
  }
}

RACE_TEST(CallbacksArriveInOrderAndNeverTwoAtOnce) {
  const ProducerIdentity identity = Must(log_->InitProducer());
  Offset appended = 0;  // Neither is atomic: the log must order their callbacks.
  Offset delivered = 0;
  const auto producer = Must(log_->NewProducer({
      .linger = Duration(1),
      .on_delivery = [&](const auto&, const auto& offset) { EXPECT_EQ(Must(offset), delivered++); },
      .batch_bytes = 10 * digits_,
  }));
  Spawn([&] {
    for (int i = 0; i < rounds_; Pace(i++)) {
      log_->AppendAsync(identity, kT0, i, Counting(0, i),
                        [&](const auto& got) { EXPECT_EQ(Must(got).first_offset, appended++); });
    }
  });
  for (int writer = 0; writer < 3; ++writer) {
    Spawn([&, writer] {
      for (int i = 0; i < rounds_; Pace(i++)) {
        ASSERT_OK(producer->Send("t", 1, absl::Span<const Record>(Counting(writer, i))[0]));
      }
    });
  }
  Repeat([&] { return producer->Flush().ok(); });
  Repeat([&] { return log_->Sync().ok(); });
  Join();
  ASSERT_OK(producer->Flush());
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(appended, rounds_);
  EXPECT_EQ(delivered, 3 * rounds_);
  ExpectCounting(*log_, kT1, 3 * rounds_);
}

RACE_TEST(ReadersBesideTheCleanerSeeOnlyWholeCommittedTransactions) {
  TransactionManager& txns = log_->transactions();
  for (int writer = 0; writer < 3; ++writer) {
    Spawn([&, writer] {
      const ProducerIdentity producer = Must(txns.Init(std::to_string(writer)));
      for (int i = 0; i < rounds_; Pace(i++)) {
        const TransactionId id = Must(txns.Begin(producer));
        const RecordBatch batch = i % 2 == 0 ? Counting(writer, i / 2) : Counting(9, -1);
        ASSERT_OK(txns.Append(id, kT0, 0, batch));
        ASSERT_OK(txns.Append(id, kT1, 0, batch));
        ASSERT_OK(i % 2 == 0 ? txns.Commit(id) : txns.Abort(id));
      }
    });
  }
  for (const Isolation isolation : {Isolation::kReadCommitted, Isolation::kCommitOrder}) {
    Spawn([&, isolation] {
      const auto consumer =
          Must(log_->NewConsumer({.isolation = isolation, .max_poll_records = 7}));
      ASSERT_OK(consumer->Assign({kT0, kT1}));
      std::map<std::pair<int, char>, int> next;
      Records records;
      for (std::size_t left = 3 * rounds_; left > 0; left -= records.size()) {
        ASSERT_OK(consumer->Poll(kForever, records));
        ASSERT_TRUE(isolation != Isolation::kCommitOrder || records.size() % 2 == 0);
        for (const StoredRecord& record : records) {
          int& want = next[{record.partition, record.key->front()}];
          ASSERT_EQ(std::stoi(std::string(*record.value)), want++) << record;
        }
      }
    });
  }
  Repeat([&] {
    EXPECT_OK(log_->Clean());
    return true;
  });
  Join();
  EXPECT_EQ(Must(log_->Stats()).last_background_error, "");
}

RACE_TEST(AppendRacingWithAbortNeverLeavesARecordOrAnOpenTransaction) {
  TransactionManager& txns = log_->transactions();
  const ProducerIdentity producer = Must(txns.Init("p"));
  for (int i = 0; i < rounds_ / 5; ++i) {
    const TransactionId first = Must(txns.Begin(producer));
    Spawn([&] { txns.Append(first, kT0, 0, Batch("late")).IgnoreError(); });
    if (i % 2 == 0) os::Yield();
    ASSERT_OK(txns.Abort(first));
    const TransactionId second = Must(txns.Begin(producer));
    Join();
    ASSERT_OK(txns.Commit(second));
  }
  EXPECT_EQ(Contents(*log_, kT0), "");
  EXPECT_EQ(Must(log_->WatermarksOf(kT0)).last_stable, Must(log_->WatermarksOf(kT0)).end);
}

// Copies "t" to "u" for a few transactions, as a member of a group, and leaves.
void CopyAWhile(Log& log, const std::string& id) {
  const auto producer = Must(log.NewProducer({.transactional_id = id}));
  const auto consumer = Must(log.NewConsumer({.group = "g", .max_poll_records = 10}));
  ASSERT_OK(producer->InitTransactions());
  ASSERT_OK(consumer->Subscribe({"t"}));
  Records records;
  for (int i = 0; i < 5; ++i) {
    ASSERT_OK(consumer->Poll(Duration(1), records));
    absl::Status status = producer->BeginTransaction();
    for (const StoredRecord& record : records) {
      status.Update(producer->Send("u", record.partition, record));
    }
    status.Update(producer->SendOffsetsToTransaction(*consumer));
    status.Update(producer->CommitTransaction());
    if (status.ok()) continue;
    ASSERT_TRUE(Is(status, Error::kTransactionAborted));
    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(consumer->Rewind());
  }
}

RACE_TEST(GroupCopiesExactlyOnceThroughConstantRebalances) {
  for (int i = 0; i < rounds_; ++i) ASSERT_OK(log_->Append({"t", i % 2}, Counting(0, i / 2)));
  const Offsets all = {{kT0, rounds_ / 2}, {kT1, rounds_ / 2}};
  for (const char* id : {"a", "b", "c"}) {
    Spawn([&, id] {
      while (!testing::Test::HasFailure() && Must(log_->CommittedOffsets("g")) != all)
        CopyAWhile(*log_, id);
    });
  }
  Join();
  for (const int number : {0, 1}) ExpectCounting(*log_, {"u", number}, rounds_ / 2);
}

RACE_TEST(BackupsAndReadOnlyOpensSeeAPrefixOfABusyLog) {
  int written = 0;
  Repeat([&] {
    for (int i = 0; i < 10; ++i) {
      EXPECT_OK(log_->Append(kT0, Counting(0, written++)));
      EXPECT_OK(log_->Append(kU0, Counting(0, 0)));
    }
    return written < 5 * rounds_;
  });
  Repeat([&] {
    EXPECT_OK(log_->DeleteBefore(kU0, Must(log_->WatermarksOf(kU0)).end));
    EXPECT_OK(log_->Clean());
    return true;
  });
  for (int i = 0; i < 8; Pace(i++)) {
    const Offset before = Must(log_->WatermarksOf(kT0)).end;
    const std::string path = PathOf(std::to_string(i));
    ASSERT_OK(log_->Backup(path));
    const auto copy = Must(LogAccess::Open(environment_, path, options_));
    EXPECT_GE(Must(copy->WatermarksOf(kT0)).end, before);
    ExpectCounting(*copy, kT0, std::nullopt);
    ExpectCounting(*Must(LogAccess::Open(environment_, PathOf("log"), {.read_only = true})), kT0,
                   std::nullopt);
  }
  Join();
}

RACE_TEST(CloseRacesWithEverything) {
  for (int round = 0; round < (IsScheduled() ? 2 : 6); ++round) {
    const ProducerIdentity identity = Must(log_->InitProducer());
    std::atomic<int> acknowledged[2] = {};
    std::atomic<int> unanswered = 0;
    const auto until_closed = [&](std::function<absl::Status(int)> step) {
      Spawn([step = std::move(step)] {
        absl::Status status;
        for (int i = 0; status.ok(); Pace(i++), os::Yield()) status = step(i);
        EXPECT_ERROR(status, kClosed);
      });
    };
    until_closed([&](int i) {
      const auto got = log_->Append(identity, kT0, i, Counting(round, i));
      acknowledged[0] += got.ok() ? 1 : 0;
      return got.status();
    });
    until_closed([&](int i) {
      ++unanswered;
      log_->AppendAsync(identity, kT1, i, Counting(round, i), [&](const auto& got) {
        acknowledged[1] += got.ok() ? 1 : 0;
        --unanswered;
      });
      return log_->ListGroups().status();
    });
    const auto producer = Must(log_->NewProducer({.transactional_id = "p"}));
    ASSERT_OK(producer->InitTransactions());
    until_closed([&](int) {
      absl::Status status = producer->BeginTransaction();
      if (status.ok()) status = producer->Send("u", {});
      return status.ok() ? producer->CommitTransaction() : status;
    });
    const auto consumer = Must(log_->NewConsumer({.group = "g"}));
    ASSERT_OK(consumer->Subscribe({"t"}));
    until_closed([&](int) {
      Records records;
      return consumer->Poll(kForever, records);
    });
    until_closed([&](int) {
      const auto brief = log_->NewProducer();
      return brief.ok() ? (*brief)->Send("u", {}) : brief.status();
    });
    until_closed([&](int) { return log_->Clean(); });
    for (int i = 0; acknowledged[0] < 1 + 10 * round && !testing::Test::HasFailure(); Pace(i++)) {
      os::Yield();
    }
    Spawn([&] { EXPECT_OK(log_->Close()); });
    EXPECT_OK(log_->Close());
    Join();
    EXPECT_EQ(unanswered, 0);
    Reopen();
    EXPECT_EQ(Must(log_->NextSequence(identity, kT0)), acknowledged[0]);
    EXPECT_EQ(Must(log_->NextSequence(identity, kT1)), acknowledged[1]);
  }
  ExpectCounting(*log_, kT0, std::nullopt);
}

// As a static one is at exit: after the thread's own variables. The scheduler's threads outlive a
// test, so this needs a real one.
TEST(RealThread, ProducerCanFlushWhileItsThreadEnds) {
  const auto log = Must(Log::OpenInMemory());
  ASSERT_OK(log->CreateTopic("t"));
  const std::string value(1000, 'v');
  StartThread("ending", [&] {
    thread_local std::unique_ptr<Producer> producer;
    producer = Must(log->NewProducer({.linger = hours(1), .compression = Compression::kZstd}));
    EXPECT_OK(producer->Send("t", 0, {.value = value}));
    EXPECT_OK(producer->Flush());
    EXPECT_OK(producer->Send("t", 0, {.value = value}));
  }).reset();
  EXPECT_EQ(Contents(*log, kT0), value + ' ' + value);
}

}  // namespace
}  // namespace oncelog::test
