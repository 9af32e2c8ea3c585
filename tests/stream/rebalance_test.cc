// Partitions that change hands while a Processor is in the middle of a transaction.
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "embedded/hooked_files.h"
#include "embedded/log_access.h"
#include "stream/counter.h"
#include "support/eventually.h"
#include "support/scratch.h"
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
    const std::lock_guard guard(mutex_);
    kind_ = kind;
    action_ = std::move(action);
  }
  void Clear() { Set({}, nullptr); }
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override {
    if (const std::function<void()> action = ActionFor(request)) action();
    return perform();
  }

 private:
  std::function<void()> ActionFor(const Request& request) {
    const std::lock_guard guard(mutex_);
    const bool caught =
        request.kind == kind_ && (request.transaction || kind_ == Request::Kind::kBegin);
    return caught ? action_ : nullptr;
  }

  std::mutex mutex_;
  Request::Kind kind_ = Request::Kind::kBegin;
  std::function<void()> action_;
};

// Runs a processor on a thread of its own, and takes it out of the group when the run ends.
class Instance {
 public:
  explicit Instance(std::unique_ptr<Processor> processor)
      : processor_(std::move(processor)), thread_([this] { Run(); }) {}
  ~Instance() {
    Leave();
    thread_.join();
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // Does not wait.
  void Leave() {
    const std::lock_guard guard(mutex_);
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
    const std::lock_guard guard(mutex_);
    processor_.reset();
  }

  std::mutex mutex_;
  std::atomic<bool> leaving_ = false;
  std::unique_ptr<Processor> processor_;
  std::thread thread_;
};

class Rebalance : public testing::Test {
 protected:
  static constexpr std::string_view kKeys = "abcdefghijkl";

  void SetUp() override {
    const auto files = std::make_shared<HookedFiles>(os::NewMemoryFileSystem());
    files->BeforeEachSync([] { std::this_thread::sleep_for(milliseconds(2)); });
    log_ = Must(internal::LogAccess::Open({files, os::SystemClock(), trap_}, "log", {}));
    ASSERT_OK(log_->CreateTopic("in", {.partitions = 4}));
    ASSERT_OK(log_->CreateTopic("out"));
    feeder_ = Must(log_->NewProducer());
  }

  // No timeout strikes, however slow the machine is.
  std::unique_ptr<Processor> Start(int number) {
    ProcessorOptions options = CounterOptions();
    options.transactional_id = std::to_string(number);
    options.transaction_timeout = options.max_poll_interval = hours(1);
    return Must(Processor::Create(*log_, options, Count));
  }

  void FeedEachKey() {
    for (std::size_t i = 0; i < kKeys.size(); ++i) {
      EXPECT_OK(feeder_->Send("in", {.key = kKeys.substr(i, 1), .value = kKeys.substr(i, 1)}));
    }
    EXPECT_OK(feeder_->Flush());
    ++fed_;
  }

  // Finishes the work with a new instance, which must be the only one.
  void ExpectEachRecordCountedOnce() {
    ASSERT_OK(Start(0)->RunUntilIdle());
    std::map<std::string, int> counts;
    for (const harness::Message& message : Must(harness::ReadAll(*log_, "out"))) {
      ASSERT_EQ(message.value, *message.key + std::to_string(++counts[*message.key]));
    }
    EXPECT_EQ(counts.size(), kKeys.size());
    for (const auto& [key, count] : counts) EXPECT_EQ(count, fed_) << key;
  }

  const std::shared_ptr<Trap> trap_ = std::make_shared<Trap>();
  std::unique_ptr<Log> log_;
  std::unique_ptr<Producer> feeder_;
  int fed_ = 0;
};

// An idle instance commits positions too, and these are out of date once the visitor has left.
TEST_F(Rebalance, VisitBeforeAnIdleCommitMovesNoOffsetBack) {
  auto idle = Start(0);
  trap_->Set(Request::Kind::kCommitOffsets, [&] {
    trap_->Clear();
    FeedEachKey();
    EXPECT_OK(Start(1)->RunUntilIdle());
    idle->Stop();
  });
  ASSERT_OK(idle->Run());
  idle.reset();
  ExpectEachRecordCountedOnce();
}

TEST_F(Rebalance, InputReplacedBeforeAnIdleCommitIsReadFromItsStart) {
  ASSERT_OK(log_->Append({"in", 0}, {{.value = "old"}}));
  ASSERT_OK(log_->DeleteBefore({"in", 0}, 1));
  auto idle = Start(0);
  trap_->Set(Request::Kind::kCommitOffsets, [&] {
    trap_->Clear();
    EXPECT_OK(log_->DeleteTopic("in"));
    EXPECT_OK(log_->CreateTopic("in", {.partitions = 4}));
    feeder_ = Must(log_->NewProducer());
    FeedEachKey();
    idle->Stop();
  });
  ASSERT_OK(idle->Run());
  idle.reset();
  ExpectEachRecordCountedOnce();
}

// In each round the instances are held up inside their transactions while the group changes.
// The pauses only make the races likely: any timing must give the same counts.
TEST_F(Rebalance, InstancesThatJoinLeaveAndAreFencedCountEachRecordOnce) {
  constexpr int kRounds = 36;
  constexpr int kIds = 3;
  using enum Request::Kind;
  constexpr Request::Kind kPlaces[] = {kBegin, kCommitOffsets, kAppend, kAppend, kAppend, kCommit};
  std::mt19937_64 random(Seed());
  std::array<std::atomic<bool>, kRounds + 1> caught = {};
  std::atomic<int> released = 0;
  std::list<Instance> instances;
  std::map<int, Instance*> staying = {{0, &instances.emplace_back(Start(0))}};

  for (int round = 1; round <= kRounds && !HasFailure(); ++round) {
    trap_->Set(kPlaces[random() % std::size(kPlaces)], [&, round] {
      caught[round] = true;
      while (released < round) std::this_thread::sleep_for(milliseconds(1));
    });
    FeedEachKey();
    EXPECT_TRUE(Eventually([&] { return caught[round].load(); }));
    FeedEachKey();  // For whoever takes over.

    const int id = static_cast<int>(random() % kIds);
    const bool leaves = staying.contains(id) && staying.size() > 1 && random() % 4 != 0;
    if (leaves) {
      staying.extract(id).mapped()->Leave();
    } else {
      staying[id] = &instances.emplace_back(Start(id));  // It fences any that has the id.
    }
    std::this_thread::sleep_for(milliseconds(10 + random() % 10));
    trap_->Clear();
    released = round;
    std::this_thread::sleep_for(milliseconds(random() % 10));
  }
  for (Instance& instance : instances) instance.Leave();
  instances.clear();
  ExpectEachRecordCountedOnce();
}

}  // namespace
}  // namespace oncelog::test
