// A log whose clock the test moves, and a short notation for its records: "a k=v k=null" is a
// record without a key, one with a key, and a tombstone.
#ifndef ONCELOG_TESTS_EMBEDDED_FIXTURE_H_
#define ONCELOG_TESTS_EMBEDDED_FIXTURE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "embedded/log_access.h"
#include "engine/environment.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "harness/sim_clock.h"
#include "oncelog/limits.h"
#include "oncelog/log.h"
#include "os/clock.h"
#include "support/scale.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {

using engine::Request;
using internal::LogAccess;
using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The partitions of the fixture's topics: "t" has two, "u" one.
inline const TopicPartition kT0{"t", 0};
inline const TopicPartition kT1{"t", 1};
inline const TopicPartition kU0{"u", 0};

RecordBatch Batch(std::string_view notation);
std::string Notation(const Records& records);

// Everything that can be read from the partition's start on.
std::string Contents(Log& log, const TopicPartition& partition,
                     Isolation isolation = Isolation::kReadCommitted);

// One poll that does not wait, and all the polls until one is empty.
std::string PollOnce(Consumer& consumer);
std::string Drain(Consumer& consumer);

// Fails chosen requests, as a network would.
class Faults final : public engine::Interceptor {
 public:
  enum class Loss { kRequest, kAnswer };
  void Lose(Loss loss, Request::Kind kind, int times = 1);
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override;

 private:
  Loss loss_ = Loss::kRequest;
  Request::Kind kind_ = Request::Kind::kAppend;
  int times_ = 0;
};

// One of the log's write and read paths.
struct Mode {
  const char* name;
  Durability durability;
  bool use_mmap;
  bool on_disk;
};
inline std::ostream& operator<<(std::ostream& out, const Mode& mode) { return out << mode.name; }

inline constexpr Mode kModes[] = {
    {"InMemory", Durability::kPowerLoss, true, false},
    {"InMemoryUnmapped", Durability::kProcessKill, false, false},
    {"PowerLoss", Durability::kPowerLoss, false, true},
    {"ProcessKill", Durability::kProcessKill, true, true},
};
inline constexpr Mode kSyncedMode[] = {{"InMemory", Durability::kPowerLoss, false, false}};
inline constexpr Mode kFastestMode[] = {{"InMemory", Durability::kProcessKill, true, false}};

// Declares a suite whose tests run on `fixture` in each of `modes`.
#define ONCELOG_SUITE(suite, fixture, modes)                      \
  using suite = fixture; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(modes), testing::PrintToStringParamName())

// Starts no thread, and has the smallest segments.
class LogFixture : public testing::TestWithParam<Mode> {
 protected:
  void SetUp() override;

  absl::StatusOr<std::unique_ptr<Log>> Open(const LogOptions& options,
                                            const std::string& name = "log");
  std::string PathOf(const std::string& name) const { return directory_ / name; }
  void Reopen();
  void KillAndReopen();
  // Runs `check` now, after a kill and after a clean restart.
  void AcrossRestarts(const std::function<void()>& check);
  // Lets time pass, and the log do what falls due.
  void Advance(Duration time);

  TransactionManager& txns() { return log_->transactions(); }
  TransactionId Begin(std::string_view transactional_id);
  // Begins a transaction under its own transactional id, and appends to it.
  TransactionId BeginWith(const TopicPartition& partition, std::string_view notation);
  void Put(const TopicPartition& partition, std::string_view notation);
  // Appends records of 1,000 bytes, one to a batch.
  void Fill(const TopicPartition& partition, int records);

  std::string Read(const TopicPartition& partition,
                   Isolation isolation = Isolation::kReadCommitted) {
    return Contents(*log_, partition, isolation);
  }
  Watermarks Marks(const TopicPartition& partition) { return Must(log_->WatermarksOf(partition)); }
  LogStats Stats() { return Must(log_->Stats()); }
  TransactionState StateOf(TransactionId id) { return Must(txns().StateOf(id)); }
  Offsets Committed(std::string_view group) { return Must(log_->CommittedOffsets(group)); }

  // Inside its first transaction.
  std::unique_ptr<Producer> Transactional(ProducerOptions options = {.transactional_id = "p"});
  std::unique_ptr<Consumer> Assigned(std::vector<TopicPartition> partitions,
                                     ConsumerOptions options = {});
  // Subscribed to "t".
  std::unique_ptr<Consumer> Member(ConsumerOptions options = {.group = "g"});

  TempDir directory_;
  std::shared_ptr<os::FileSystem> files_;
  std::shared_ptr<harness::SimClock> clock_ = std::make_shared<harness::SimClock>();
  std::shared_ptr<Faults> faults_;  // Set it before Reopen().
  std::string messages_;            // All that the logger was told.
  LogOptions options_ = {.segment_bytes = 64 << 10, .background_threads = false};
  std::unique_ptr<Log> log_;

 private:
  int transactional_ids_ = 0;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_EMBEDDED_FIXTURE_H_
