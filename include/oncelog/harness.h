// Testing an application's exactly-once behaviour in a unit test. Link to oncelog::harness.
#ifndef ONCELOG_HARNESS_H_
#define ONCELOG_HARNESS_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "oncelog/oncelog.h"

namespace oncelog::harness {

// ---- Feeding a topic and reading it back, on any backend.

// A record that owns its bytes: "value", {"key", "value"} or {"key", "value", time}.
struct Message {
  Message() = default;
  // NOLINTBEGIN(*-explicit-*)
  Message(const char* only_value) : value(only_value) {}
  Message(std::string only_value) : value(std::move(only_value)) {}
  // NOLINTEND(*-explicit-*)
  Message(std::optional<std::string> its_key, std::optional<std::string> its_value)
      : key(std::move(its_key)), value(std::move(its_value)) {}
  Message(std::optional<std::string> its_key, std::optional<std::string> its_value, Timestamp at)
      : key(std::move(its_key)), value(std::move(its_value)), timestamp(at) {}

  std::optional<std::string> key = {};
  std::optional<std::string> value = {};
  std::vector<std::pair<std::string, std::optional<std::string>>> headers = {};
  // ReadAll() sets these, Feed() obeys the first two if they are set, and == ignores them.
  std::optional<int> partition = {};
  std::optional<Timestamp> timestamp = {};
  Offset offset = 0;

  bool operator==(const Message& other) const {
    return key == other.key && value == other.value && headers == other.headers;
  }
};

// These three are as thread-safe as the backend, and pass on its errors. In a Simulation their
// appends and polls meet FailNext()'s faults, like any others.

// Stores the messages, placed as by Producer::Send(), and returns once they can be read. A missing
// topic is created with `options`. It uses no transaction, so an error may leave some stored.
ONCELOG_API absl::Status Feed(Backend& backend, std::string_view topic,
                              const std::vector<Message>& messages,
                              const TopicOptions& options = {});

// The committed records up to each partition's oldest open transaction, partition by partition.
// Errors: kUnknownTopic.
ONCELOG_API absl::StatusOr<std::vector<Message>> ReadAll(Backend& backend, std::string_view topic);

// Each key's last value in ReadAll(), leaving out deleted keys and records without one.
// Errors: kUnknownTopic.
ONCELOG_API absl::StatusOr<std::map<std::string, std::string>> ReadTable(Backend& backend,
                                                                         std::string_view topic);

// ---- A log that fails on cue.

// Where a fault can strike, whether the call comes from a Producer, a Consumer, the Log or its
// TransactionManager. A Producer appends when it sends a batch, not at each Send().
enum class Call {
  kAppend,
  kCommitTransaction,
  kAbortTransaction,
  kCommitOffsets,  // Inside a transaction or not.
  kPoll,           // Log::Read() too.
  kBeginTransaction,
  kPrepareTransaction,
};

enum class Fault {
  // The call gives kOutcomeUnknown, without and with having taken effect. A Producer repeats a lost
  // append by itself. A poll never takes effect.
  kLoseRequest,
  kLoseAck,
  kTimeOut,    // Just before the call, every open transaction times out.
  kFence,      // Just before the call, another instance takes its transactional id.
  kDiskFull,   // The call gives kDiskFull.
  kKill,       // Just before the call, Simulation::Kill().
  kPowerCut,   // Just before the call, Simulation::PowerCut().
  kKillAfter,  // The call takes effect, and the process dies before it hears so.
  kRebalance,  // Just before the call, every group member loses its partitions.
  // The instance stalls just before the call and loses its partitions, another runs to its end, and
  // the first wakes up. In FailNext(), where there is no other instance: kRebalance and kFence.
  kZombie,
  // The instance stalls just before InitTransactions(), and an older one works up to and including
  // the call: what the first has read by then is stale. In FailNext(): kFence just after the call.
  kSlowStart,
  // Just before the call, another producer adds copies of the input's records and aborts them. In
  // FailNext(), every partition is input.
  kAbortedInput,
  // These strike one operation of the disk; in FailNext(), the first from the call on.
  kDiskError,
  kPowerCutInDisk,
  // As kZombie, but just after a call returns, so the instance wakes up with a stale answer. In
  // FailNext(): kRebalance and kFence just after the call.
  kStall,
  // As on Kafka, Consumer::Poll() gives one record although more wait; or none, in a check up to
  // ten times in a row. AtEnd() and WatermarksOf() stay true, and Log::Read() is spared.
  kShortPoll,
  kEmptyPoll,
  // The app dies just before a call, and the log lives on as a broker would. What its producers
  // held has been sent, and its transaction stays open until it times out or its id is taken. In
  // FailNext(), where app and log are one: kKill.
  kKillApp,
  // kKill and kZombie, at a CrashPoint(). In FailNext() they are just those.
  kKillAtCrashPoint,
  kStallAtCrashPoint,
};

enum class DiskCall { kRead, kWrite, kSync };

// The real engine on a simulated disk and clock: no threads, no sleeps, and the same run for the
// same seed. Time starts at 2030-01-01, and passes only in Advance() and while a call waits. It
// and its log are for one thread. Producers and consumers may outlive it.
class ONCELOG_API Simulation {
 public:
  // Starts with an empty log that has the default options, but small segments. The log's identity
  // follows from the seed, so give the two sides of a Mirror different ones.
  explicit Simulation(std::uint64_t seed = 0);
  ~Simulation();
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  // Lives as long as the simulation. It is the same object after a restart, but earlier producers
  // and consumers stay dead.
  Log& log();

  // Lets time pass, and does what falls due: linger, timeouts, syncs, expiry and cleaning.
  void Advance(Duration time);

  // Sets the time of day forward or back, as an operator would; no time passes.
  void StepWallClock(Duration by);
  Timestamp WallTime() const;

  // Strikes the next such call, once. Several faults for one kind of call strike in turn.
  void FailNext(Call call, Fault fault);

  // The disk's next such operation fails. A failed write may be partly done, and a failed sync
  // drops dirty pages: they stay readable until the next power cut.
  void FailNext(DiskCall call);

  // How many of the faults that FailNext(Call, Fault) asked for have yet to strike.
  int PendingFaults() const;

  // The disk fills up after so many more bytes; none: never. The log allocates its space ahead, so
  // appends fail only once they have used that.
  void SetFreeSpace(std::optional<std::uint64_t> bytes);

  void Kill();      // Calls give kClosed from here until Restart().
  void PowerCut();  // A kill that also loses, tears and reorders unsynced writes.

  // Kills the log if it is alive, and opens it again. `options` also hold for later restarts, but
  // no thread is started. Not from inside a call of the log.
  // Errors: as Log::Open(); the log then stays dead.
  absl::Status Restart();
  absl::Status Restart(const LogOptions& options);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// ---- Checking an application.

// Each function is called many times, and must do the same for the same log. One thread at a time
// may use the log, except in RunTogether(). What the app keeps outside the log, `setup` must reset.
struct Scenario {
  std::function<absl::Status(Log&)> setup = {};  // Creates topics and input; never faulted.
  // One life of the process: runs until idle. It is started again after an error or a crash, and
  // when it has returned while there may be more to do. For a fault with a second instance, it is
  // entered again, on another thread, while the first waits inside a call of the log or a
  // CrashPoint().
  std::function<absl::Status(Log&)> app = {};
  std::function<absl::Status(Log&)> verify = {};  // Optional: the app's own invariants.
  // What the world does while the app runs, such as sending more input or committing a database's
  // rows. Each step runs once, in order and unfaulted, at points that the check varies; the app is
  // run until idle after the last. In the clean run they all come before the app starts.
  std::vector<std::function<absl::Status(Log&)>> meanwhile = {};
};

struct CheckOptions {
  std::uint64_t seed = 0;
  int combinations = 100;  // Runs with two to five faults, after those with one.
  // Faults that the app does not claim to survive. kZombie also skips kStall and
  // kStallAtCrashPoint, and kKill also kKillApp and kKillAtCrashPoint.
  std::vector<Fault> skip = {};
  // Topics that may legally differ, say because their values depend on how inputs interleave.
  std::vector<std::string> ignore_topics = {};
  bool ignore_order = false;
  // A clean run that makes more calls, or waits more often, is stuck.
  int max_calls = 100'000;
  std::optional<LogOptions> log = {};  // None: as in a new Simulation.
  // Makes only the clean runs and this one, as a report's explanation spells it.
  std::string replay = {};
  std::vector<std::string> ignore_headers = {};  // By name: those that differ, as trace ids do.
  // Async calls return first. They call back from another thread, as late as they can: in Sync() or
  // Maintain(), in a poll that finds nothing, or once the app blocks or spins. Callbacks that are
  // still owed when the app returns are dropped. On a thread that the app started by other means
  // than RunTogether(), they are not late.
  bool late_callbacks = false;
  // Past it, the check tries a seeded sample of all kinds of fault and all points. Confirming and
  // shrinking a finding may take more.
  std::optional<int> max_runs = {};
};

enum class Finding {
  kNone,
  kDuplicate,     // Records are extra, and none is missing.
  kLost,          // Records are missing, and none is extra.
  kDiffers,       // Both; or one input partition's records are out of order.
  kVerifyFailed,  // `verify` gave an error, in any run.
  kStuck,         // The app never finishes: it loops, or fails each time it is restarted.
  // The setup or the clean run failed, used the log for nothing, or is not repeatable; two threads
  // used the log at once; or the options are wrong.
  kBadScenario,
};

struct Report {
  Finding finding = Finding::kNone;
  int runs = 0;
  // For a person: the calls, the fault, the records at fault, and how to replay that run. Without
  // a finding: what was tried, and whether there was anything to compare.
  std::string explanation = {};
  std::string replay = {};  // For CheckOptions::replay.
};

// Runs the app clean, then with each kind of fault at each possible point, then with a second
// fault in the recovery from the first, then with seeded combinations, and compares what it commits
// with the clean run. It stops at the first finding. The time grows with the square of the app's
// calls, so keep the input small, or set max_runs.
//
// These differences are legal: offsets, times, the boundaries of transactions, the partition of a
// record without a key, the interleaving of different input partitions, and a compacted topic's
// history. The time that the app reads, from Log::WallTime() or Context::Now(), leaves out the
// waits that faults cause, so lifetimes, timers and times in its records come out as in the clean
// run.
//
// It sees bookmarks, groups' offsets, effects outside the log and a result that is wrong in the
// clean run too only through `verify`, and finds only what this input brings out. docs/testing.md
// lists what else it cannot show.
//
// It cannot fail: a mistake in the scenario or the options is Finding::kBadScenario. Checks share
// nothing, so several may run on different threads. The Log that a scenario's function is given
// lasts for that call.
//
// This is the one place where oncelog throws. No error stops an app that repeats a call which can
// only fail, so after thousands of tries that call throws a private type, which the check catches.
// The app must let it pass: catch (...) must throw it again, and such a loop must not be in a
// destructor or a noexcept function, or be built with -fno-exceptions. Nothing is thrown on a
// thread that the app started by other means than RunTogether(). A std::exception from `app`
// counts as its error; any other exception of the scenario's own goes to the caller.
ONCELOG_API Report CheckExactlyOnce(const Scenario& scenario, const CheckOptions& options = {});

// Runs the tasks as threads of the app, waits for all, and returns the first error. Outside a check
// they are ordinary threads. In a check, call it on the thread that `app` is given, or in a task.
// They then take turns, in orders that the check chooses and can replay: another may go on before
// and after each call of the log, at each CrashPoint(), and when one blocks on a mutex or condition
// variable of the app's. Tasks that sleep, spin, or wake together and race work too, but a replay
// may then take another course.
//
// No task is stopped from outside, so one that fails must wake those that wait for it. An exception
// of a task goes to the caller.
// Errors, with no task run: kInvalidArgument for an empty one; kUnavailable for lack of threads.
ONCELOG_API absl::Status RunTogether(std::vector<std::function<absl::Status()>> tasks);

ONCELOG_API std::ostream& operator<<(std::ostream& out, const Message& message);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Call call);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Fault fault);
ONCELOG_API std::ostream& operator<<(std::ostream& out, DiskCall call);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Finding finding);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const Report& report);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_H_
