// What the clients of a history have sent and been told, and whether a log bears it out.
#ifndef ONCELOG_TESTS_THREADS_LEDGER_H_
#define ONCELOG_TESTS_THREADS_LEDGER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oncelog/record.h"
#include "oncelog/types.h"
#include "threads/contents.h"
#include "threads/timeline.h"

namespace oncelog::threads {

struct Unit;

// One record that a client has made.
struct Entry {
  Record record() const { return {.value = value}; }

  int number = 0;
  Unit* unit = nullptr;
  TopicPartition partition = {};
  std::string value = {};
  int sender = 0;  // One sender's records must keep the order of their numbers in a partition.
  Tick made = 0;
  Tick placed = kNotYet;  // By when it had its offset. All that is made later must come behind it.
  std::optional<Offset> offset = {};
  Moment stable = {};  // From when a reader of committed records must get it.
};

// What is stored all or none: a batch, or a transaction.
struct Unit {
  enum class Fate : std::uint8_t {
    kUncommitted,  // Nobody has asked to commit it, so nobody may see it.
    kInDoubt,
    kStored,
    kRefused,  // It may never show.
  };

  // A transaction's bookmark and group are both called this.
  std::string name() const;
  std::vector<Record> records() const;

  int number = 0;
  Fate fate = Fate::kUncommitted;
  std::vector<Entry*> entries = {};
  Tick submitted = kNotYet;  // It was not stored before this.
  Tick told = kNotYet;       // When anyone first heard that it is stored.
  Moment acknowledged = {};  // When the writer first said so. A read-only opener may be earlier.
  bool written = false;      // An append of it was answered with "no duplicate".

  std::optional<TransactionId> transaction = {};
  bool has_bookmark = false;
  bool has_offsets = false;
  bool prepared = false;
  bool outcome_is_synced = false;  // It was prepared, and a call about it then told how it ended.
  bool abort_asked = false;
};

// Which handle gave an answer.
enum class Source : std::uint8_t { kWriter, kReadOnly };

// There is no sequential model to compare with, since calls overlap. Instead each answer is checked
// against earlier ones as it comes, and kept as a promise that every later opening must honour.
class Ledger {
 public:
  explicit Ledger(Timeline& timeline) : timeline_(timeline) {}

  int NewSender() { return ++senders_; }
  Unit& NewUnit();
  Entry& NewEntry(Unit& unit, const TopicPartition& partition, int sender, std::size_t padding);
  std::deque<Unit>& units() { return units_; }
  const std::deque<Entry>& entries() const { return entries_; }
  std::vector<std::string> BookmarkNames() const;

  // Call before the append or the commit.
  void Submit(Unit& unit);
  void Stored(Unit& unit, Source source = Source::kWriter);
  void Refused(Unit& unit);
  void Placed(Entry& entry, Offset offset);

  // A read of committed records gave `record`.
  const Entry& Saw(const StoredRecord& record, Source source);
  // The writer gave `offset` as the partition's last stable one.
  void SawStable(const TopicPartition& partition, Offset offset);

  // How far clients have asked to delete the partition's records.
  Offset& deleted_before(const TopicPartition& partition) { return deleted_before_[partition]; }

  // Any other answer: `holds` must be true of the log from now on.
  void Promise(std::string answer, std::function<bool(const Contents&)> holds);

  // No power cut may undo what was told before `tick`. One may undo what was told later.
  void SyncedBefore(Tick tick) { synced_before_ = std::max(synced_before_, tick); }
  void NotePowerCut();

  // A log that was just opened does not hold it as stored. It may be submitted again.
  void Lost(Unit& unit);

  // Checks a log that was just opened, and settles all that was in doubt. Returns how many answers
  // a power cut has taken back, as it may under kProcessKill.
  int Audit(const Contents& contents);

  // Checks a backup that began at `started`.
  void CheckBackup(const Contents& contents, Tick started) const;

 private:
  struct Promised {
    Tick told;
    std::string answer;
    std::function<bool(const Contents&)> holds;
  };

  const Entry& Identify(const TopicPartition& partition, int number, std::size_t size) const;
  // Checks each record and the order, and returns by unit whether it is stored.
  std::vector<bool> FindUnits(const Contents& contents) const;
  void CheckOrder(const TopicPartition& partition, const Contents::Partition& held) const;
  bool MayBeUndone(Tick told) const { return told > synced_before_ && told < power_cut_; }

  Timeline& timeline_;
  int senders_ = 0;
  std::deque<Unit> units_;
  std::deque<Entry> entries_;
  std::vector<Promised> promises_;
  std::map<TopicPartition, Offset> deleted_before_;
  Tick synced_before_ = 0;
  Tick power_cut_ = 0;  // The first since the last audit, if any.
};

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_LEDGER_H_
