// Partitions that change hands while a Processor is in the middle of a transaction.
#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <random>

#include "stream/counter.h"
#include "support/fake_storage.h"
#include "support/scheduled_test.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using engine::Request;
using std::chrono::hours;
using std::chrono::milliseconds;

// Lets a test act just before each transaction's requests of one kind, on the calling thread.
class Trap final : public engine::Interceptor {
 public:
  void Set(Request::Kind kind, std::function<void()> action) {
    kind_ = kind;
    action_ = std::move(action);
  }
  void Clear() { Set({}, nullptr); }
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override {
    const bool caught =
        request.kind == kind_ && (request.transaction || kind_ == Request::Kind::kBegin);
    if (const std::function<void()> action = caught ? action_ : nullptr) action();
    return perform();
  }

 private:
  Request::Kind kind_ = Request::Kind::kBegin;
  std::function<void()> action_;
};

// Runs a processor on a thread of its own, and takes it out of the group when the run ends.
class Instance {
 public:
  explicit Instance(std::unique_ptr<Processor> processor)
      : processor_(std::move(processor)), thread_("instance", [this] { Run(); }) {}
  ~Instance() { Leave(); }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // Does not wait.
  void Leave() {
    leaving_ = true;
    if (processor_ != nullptr) processor_->Stop();
  }

 private:
  void Run() {
    absl::Status status;
    do {
      status = processor_->Run();
    } while (ErrorOf(status) == Error::kTransactionAborted && !leaving_);
    const Error error = ErrorOf(status);
    if (error != Error::kFenced && error != Error::kTransactionAborted) EXPECT_OK(status);
    processor_.reset();
  }

  bool leaving_ = false;
  std::unique_ptr<Processor> processor_;
  Client thread_;
};

// Checks the output of Count(), if each of `keys` keys was fed `times` times.
void ExpectCountedOnce(Log& log, std::size_t keys, int times) {
  std::map<std::string, int> counts;
  for (const harness::Message& message : Must(harness::ReadAll(log, "out"))) {
    ASSERT_EQ(message.value, *message.key + std::to_string(++counts[*message.key]));
  }
  EXPECT_EQ(counts.size(), keys);
  for (const auto& [key, count] : counts) EXPECT_EQ(count, times) << key;
}

class Rebalance {
 public:
  static constexpr int kSchedules = 100;

 protected:
  static constexpr std::string_view kKeys = "abcdefghijkl";
  static constexpr milliseconds kTimerDelay{12};

  Rebalance() {
    rig_.disk->SetDelay([](harness::DiskOperation operation, const std::string& /*path*/) {
      if (operation == harness::DiskOperation::kSync) SleepFor(milliseconds(2));
    });
    log_ = Must(internal::LogAccess::Open({rig_.disk, rig_.clock, trap_}, "log", rig_.options));
    EXPECT_OK(log_->CreateTopic("in", {.partitions = 4}));
    EXPECT_OK(log_->CreateTopic("out"));
    feeder_ = Must(log_->NewProducer());
  }

  // No timeout strikes.
  std::unique_ptr<Processor> Start(int number) {
    ProcessorOptions options = options_;
    options.transactional_id = std::to_string(number);
    options.transaction_timeout = options.max_poll_interval = hours(1);
    return Must(Processor::Create(*log_, options, handler_));
  }

  void FeedEachKey() {
    const std::string& input = options_.inputs[fed_ % options_.inputs.size()];
    for (std::size_t i = 0; i < kKeys.size(); ++i) {
      EXPECT_OK(feeder_->Send(input, {.key = kKeys.substr(i, 1), .value = kKeys.substr(i, 1)}));
    }
    EXPECT_OK(feeder_->Flush());
    ++fed_;
  }

  // Finishes the work with a new instance, which must be the only one.
  void ExpectEachRecordCountedOnce() {
    for (int life = 0; life < (options_.on_timer ? 2 : 1); ++life, SleepFor(kTimerDelay)) {
      ASSERT_OK(Start(0)->RunUntilIdle());
    }
    ExpectCountedOnce(*log_, kKeys.size(), fed_);
  }

  void ChangeGroupInsideTransactions();

  ScheduledLog rig_;
  ProcessorOptions options_ = CounterOptions();
  absl::Status (*handler_)(const StoredRecord&, Context&) = Count;
  const std::shared_ptr<Trap> trap_ = std::make_shared<Trap>();
  std::unique_ptr<Log> log_;
  std::unique_ptr<Producer> feeder_;
  int fed_ = 0;
};

// An idle instance commits positions too, and these are out of date once the visitor has left.
SCHEDULED_TEST(Rebalance, VisitBeforeAnIdleCommitMovesNoOffsetBack) {
  auto idle = Start(0);
  trap_->Set(Request::Kind::kCommitOffsets, [&] {
    trap_->Clear();
    Client("visitor", [&] {
      FeedEachKey();
      EXPECT_OK(Start(1)->RunUntilIdle());
    }).Join();
    idle->Stop();
  });
  ASSERT_OK(idle->Run());
  idle.reset();
  ExpectEachRecordCountedOnce();
}

SCHEDULED_TEST(Rebalance, InputReplacedBeforeAnIdleCommitIsReadFromItsStart) {
  ASSERT_OK(log_->Append({"in", 0}, {{.value = "old"}}));
  ASSERT_OK(log_->DeleteBefore({"in", 0}, 1));
  auto idle = Start(0);
  trap_->Set(Request::Kind::kCommitOffsets, [&] {
    trap_->Clear();
    Client("operator", [&] {
      EXPECT_OK(log_->DeleteTopic("in"));
      EXPECT_OK(log_->CreateTopic("in", {.partitions = 4}));
      feeder_ = Must(log_->NewProducer());
      FeedEachKey();
    }).Join();
    idle->Stop();
  });
  ASSERT_OK(idle->Run());
  idle.reset();
  ExpectEachRecordCountedOnce();
}

// A member takes one input and leaves the other. Its change to that input's state then lands
// between the first instance's record and marker, where a mark that passed both would miss it.
SCHEDULED_TEST(Rebalance, CommitForOneInputPassesNoRecordOfAnotherThatWasLost) {
  for (const char* topic : {"left", "right"}) ASSERT_OK(log_->CreateTopic(topic));
  options_.inputs = {"left", "right"};
  options_.storage = std::make_shared<FakeStorage>();
  const auto first = Start(0);
  const auto count = [&](const char* topic) {
    ASSERT_OK(log_->Append({topic, 0}, {{.value = topic}}));
    ASSERT_OK(first->RunUntilIdle());
  };
  count("left");
  count("right");
  auto member = Must(log_->NewConsumer({.group = options_.group}));
  const auto change_state = [&] {
    trap_->Clear();
    Client("member", [&] { EXPECT_OK(log_->Append({"state", 0}, {{"right/right", "7"}})); }).Join();
  };
  trap_->Set(Request::Kind::kBegin, [&] {
    Client("member", [&] { EXPECT_OK(member->Subscribe({"right"})); }).Join();
    trap_->Set(Request::Kind::kCommit, change_state);
  });
  count("left");
  member.reset();
  count("right");
  EXPECT_EQ(WordsIn(*log_, "out"), "left1 right1 left2 right8");
}

// In each round the instances are held up inside their transactions while the group changes.
void Rebalance::ChangeGroupInsideTransactions() {
  constexpr int kRounds = 6;
  constexpr int kIds = 3;
  using enum Request::Kind;
  constexpr Request::Kind kPlaces[] = {kBegin, kCommitOffsets, kAppend, kAppend, kAppend, kCommit};
  std::mt19937_64 random(Scheduler().seed());
  Gate gate;
  std::list<Instance> instances;
  std::map<int, Instance*> staying = {{0, &instances.emplace_back(Start(0))}};

  for (int round = 0; round < kRounds && !testing::Test::HasFailure(); ++round) {
    gate.Close();
    trap_->Set(kPlaces[random() % std::size(kPlaces)], [&] { gate.Pass(); });
    FeedEachKey();
    EXPECT_TRUE(Within(std::chrono::minutes(1), [&] { return gate.waiting() > 0; }));
    FeedEachKey();  // For whoever takes over.

    const int id = static_cast<int>(random() % kIds);
    const bool leaves = staying.contains(id) && staying.size() > 1 && random() % 4 != 0;
    if (leaves) {
      staying.extract(id).mapped()->Leave();
    } else {
      staying[id] = &instances.emplace_back(Start(id));  // It fences any that has the id.
    }
    SleepFor(milliseconds(10 + random() % 10));
    trap_->Clear();
    gate.Open();
    SleepFor(milliseconds(random() % 10));
  }
  for (Instance& instance : instances) instance.Leave();
  instances.clear();
  ExpectEachRecordCountedOnce();
}

SCHEDULED_TEST(Rebalance, InstancesThatJoinLeaveAndAreFencedCountEachRecordOnce) {
  ChangeGroupInsideTransactions();
}

// Each record of two inputs sets a timer, and that does the counting.
SCHEDULED_TEST(Rebalance, TimersInSharedStoresFireOnceWhileInstancesChange) {
  ASSERT_OK(log_->CreateTopic("more", {.partitions = 4}));
  options_.inputs = {"in", "more"};
  options_.share_state = true;
  options_.order_by_timestamp = Scheduler().seed() % 2 == 0;
  options_.storage = Scheduler().seed() % 3 == 0 ? nullptr : std::make_shared<FakeStorage>();
  options_.on_timer = [](std::string_view name, Timestamp, Context& context) {
    return Count({.value = name.substr(0, 1)}, context);
  };
  handler_ = [](const StoredRecord& record, Context& context) {
    const std::string place = std::string(record.topic) + std::to_string(record.offset);
    return context.SetTimer(std::string(*record.value) + place, context.Now() + kTimerDelay);
  };
  ChangeGroupInsideTransactions();
}

// One instance runs throughout, and in each round another joins, works until idle and leaves.
void ComeAndGo(Log& log, int rounds) {
  ASSERT_OK(log.CreateTopic("in", {.partitions = 4}));
  ASSERT_OK(log.CreateTopic("out"));
  ProcessorOptions options = CounterOptions();
  options.max_records_per_transaction = 3;
  const auto steady = Must(Processor::Create(log, options, Count));
  auto running = StartThread("steady", [&] { EXPECT_OK(steady->Run()); });
  options.transactional_id = "visitor";
  for (int round = 0; round < rounds; ++round) {
    EXPECT_OK(harness::Feed(log, "in", Words("a b c d e f g h")));
    EXPECT_OK(Must(Processor::Create(log, options, Count))->RunUntilIdle());
  }
  steady->Stop();
  running.reset();
  ASSERT_OK(steady->RunUntilIdle());
  ExpectCountedOnce(log, 8, rounds);
}

SCHEDULED_TEST(Rebalance, InstancesThatComeAndGoCountEachRecordOnce) { ComeAndGo(*log_, 4); }

// For ThreadSanitizer. Each round may abort the steady instance once; it gives up at 50 in a row.
TEST(RebalanceOnRealThreads, InstancesThatComeAndGoCountEachRecordOnce) {
  ComeAndGo(*Must(Log::OpenInMemory()), 40);
}

}  // namespace
}  // namespace oncelog::test
