// One random life of a log on a failing disk, checked against a Model.
//
// Every call that changes something is also an event that changes the model. After a crash the log
// must show the model after some prefix of the events, and that prefix must hold all that was
// promised to survive such a crash.
#ifndef ONCELOG_TESTS_CRASH_HISTORY_H_
#define ONCELOG_TESTS_CRASH_HISTORY_H_

#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "crash/model.h"
#include "crash/rig.h"
#include "crash/view.h"
#include "gtest/gtest.h"
#include "harness/dice.h"
#include "harness/sim_clock.h"

namespace oncelog::crash {

// How often each thing of interest happened, so that a test can tell that it did.
using Tally = std::map<std::string, std::int64_t>;

// A call and its arguments, for the trace.
template <typename... Values>
std::string Say(const char* call, const Values&... values) {
  return (call + ... + (" " + testing::PrintToString(values)));
}

constexpr Error ErrorIf(bool condition, Error error) { return condition ? error : Error::kNone; }

class History {
 public:
  History(std::uint64_t seed, Tally& tally);

  // Empty if all was well; otherwise what went wrong, after the steps that led there.
  std::string Run();

 private:
  using Event = std::function<void(Model&)>;

  // What a call's success promises about it and all before it.
  enum class Promise {
    kNothing,
    kWritten,  // Safe from a kill under kProcessKill.
    kDurable,  // As the log's durability says.
    kSynced,
  };

  // history.cc: the lives of the process.
  void Live();
  void Stop();
  void ChooseOptions();
  void ArmFault(int within_operations);
  void Recover();
  bool Reopen();
  void Adopt(std::int64_t events, const View& view, bool cut);
  Model After(std::int64_t events) const;
  std::optional<std::int64_t> Explain(const View& view, std::int64_t from, bool recovered);
  std::optional<View> Look(Log& log);

  // Judges a call's result, and records `event` if it did or may have happened. True if the call
  // succeeded.
  bool Settle(const std::string& call, const absl::Status& result, Error expected, Promise promise,
              Event event = {});
  void FinishIfHalfDone(const absl::Status& result);
  // Settle() for a call whose answer may come later: `start` makes it, with the given callback.
  void SettleAsync(const std::string& call, const Event& event,
                   const std::function<void(std::function<void(absl::Status)>)>& start);
  bool IsExcused(const absl::Status& result);
  void Happen(Event event);
  void Keep(Promise promise, std::int64_t events);
  void NoticeTimeoutsAndExpiry();
  void Require(bool condition, const std::string& complaint);
  std::int64_t EventCount() const { return first_event_ + std::ssize(events_); }
  // Whether a fault has struck that the log need not get over until it is reopened.
  bool troubled() const { return rig_.disk->faults() - opens_failed_ > faults_at_open_; }
  // Whether any call may be refused for now.
  bool hampered() const { return troubled() || limited_ || starved_; }
  Log& log() { return *rig_.log; }

  // steps.cc: what a host does with topics and producers.
  void Step();
  void ChangeTopic();
  void DeleteTopic();
  void DeleteBefore();
  void InitProducer();
  void CloseProducer();
  void Append();
  void AppendAsync();
  void AppendWithoutDedup();
  void Retry();

  // transaction_steps.cc: what it does with transactions and groups.
  void InitTransactions();
  void Begin();
  void AppendInTransaction();
  void AddToTransaction();
  void EndTransaction();
  void CallLate();
  void ChangeGroup();
  void Consume();

  // upkeep.cc: what time, the disk and an operator do, and looks at the living log.
  void PassTime();
  void Maintain(const std::string& when);
  void Clean();
  void RequireClean(const View& view);
  void Sync();
  void Checkpoint();
  void ChangeCapacity();
  void ChangeDescriptors();
  void Starve(bool starved);
  void CheckLive();
  void CheckReadOnly();
  void CheckReplay();
  void CheckBackup();

  TopicPartition AnyPartition();
  Model::Batch NewBatch(const Model::Batches& earlier);
  std::optional<TransactionId> AnyTransaction(bool undecided);
  std::string AnyName(const char* stem, int count) {
    return stem + std::to_string(dice_.Below(count));
  }

  template <typename Map>
  auto* AnyOf(Map& map) {
    return map.empty() ? nullptr : &*std::next(map.begin(), dice_.Below(std::ssize(map)));
  }

  struct Owner {
    ProducerIdentity identity;
    Age used;
  };

  harness::Dice dice_;
  Tally& tally_;
  std::vector<std::string> trace_;
  std::string failure_;

  Model settled_;  // After `first_event_` events, which no crash can undo any more.
  std::vector<Event> events_;
  Model model_;  // After all the events.
  std::int64_t first_event_ = 0;
  // Events are counted over the whole history. So many were before this opening; must survive a
  // power cut; must survive a kill.
  std::int64_t opened_at_ = 0;
  std::int64_t synced_ = 0;
  std::int64_t written_ = 0;

  Issued issued_;
  std::set<std::pair<ProducerId, Epoch>> identities_;
  // Their producers may exist under ids that were never told, so the model could not follow them.
  std::set<std::string> names_in_doubt_;
  std::map<std::string, Owner> owners_;  // The transactional ids initialised in this opening.
  std::vector<Owner> fenced_;
  std::int64_t faults_at_open_ = 0;
  std::int64_t power_cuts_at_open_ = 0;
  bool limited_ = false;  // The disk has a capacity.
  bool starved_ = false;  // Files may fail to open.
  std::int64_t opens_failed_ = 0;
  bool finished_ = false;  // The log must be reopened.

  Rig rig_;  // Last, because closing the log runs callbacks.
};

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_HISTORY_H_
