// All of a history that outlives one opening of its log.
#ifndef ONCELOG_TESTS_THREADS_WORLD_H_
#define ONCELOG_TESTS_THREADS_WORLD_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/dice.h"
#include "harness/sim_disk.h"
#include "harness/threads/scheduled_clock.h"
#include "oncelog/error.h"
#include "threads/contents.h"
#include "threads/ledger.h"
#include "threads/timeline.h"

namespace oncelog::threads {

// How often the histories have reached each thing of note. The keys are literals.
using Tally = std::map<std::string_view, std::int64_t>;

// One line of what a failing history prints.
struct Event {
  Tick tick = 0;
  std::string thread;
  std::string_view what;
  std::string_view outcome = {};
  Error error = Error::kNone;
};

// The batches that one named producer sends to one partition, in every opening.
struct BatchSeries {
  std::string producer;
  TopicPartition partition;
  int sender = 0;
  std::vector<Unit*> batches = {};
  std::vector<Sequence> sequences = {0};  // Each batch's first, and then the next one's.
};

struct World {
  World(std::uint64_t seed, Tally& counts, std::vector<Event>& record)
      : dice(seed), tally(counts), events(record) {}

  template <typename T, std::size_t kCount>
  T OneOf(const T (&choices)[kCount]) {
    return choices[dice.Below(kCount)];
  }
  TopicPartition AnyPartitionOf(const char* topic) { return {topic, dice.Below(kPartitions)}; }
  TopicPartition AnyPartition() { return AnyPartitionOf(OneOf({input, input, kOrders, kSpool})); }

  Entry& NewEntry(Unit& unit, const TopicPartition& partition, int sender) {
    const bool large = has_large_records && dice.Percent(20);
    return ledger.NewEntry(unit, partition, sender, dice.Below(large ? 30'000U : 40U));
  }

  void Count(std::string_view what, bool happened) { tally[what] += happened ? 1 : 0; }

  harness::Dice dice;
  Tally& tally;
  std::vector<Event>& events;
  Timeline timeline;
  Ledger ledger{timeline};
  const std::shared_ptr<harness::SimDisk> disk = std::make_shared<harness::SimDisk>(dice.Next());
  const std::shared_ptr<harness::SimDisk> backups = std::make_shared<harness::SimDisk>();
  const std::shared_ptr<os::Clock> clock = std::make_shared<harness::ScheduledClock>(dice.Next());

  const char* const input = OneOf({kEvents, kEvents, kOrders});  // Of the pipelines.
  const bool has_large_records = dice.Percent(25);               // They fill segments.
  const bool has_static_members = dice.Percent(35);
  std::vector<BatchSeries> series;
  std::set<TransactionId> transaction_ids;  // All that were issued.
  std::vector<Tick> static_joins;           // When each Subscribe() with an instance id returned.
  int names = 0;                            // Makes names that differ.
};

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_WORLD_H_
