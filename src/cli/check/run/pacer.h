// Follows how far a program has got in its input, and opens the gates ahead of it.

#ifndef ONCELOG_CLI_CHECK_RUN_PACER_H_
#define ONCELOG_CLI_CHECK_RUN_PACER_H_

#include <map>
#include <set>
#include <string>

#include "cli/check/plan/setup.h"
#include "cli/check/run/gate.h"
#include "oncelog/log.h"

namespace oncelog::cli::check {

class Pacer {
 public:
  Pacer(Log& log, const Setup& setup, const Plan& plan);

  // As broker::Director::LimitOf().
  Offset LimitOf(const TopicPartition& partition) const;

  // Forgets what the last instance did. `instance` is the one that runs from now on, or 0.
  void Follow(int instance);
  void NotePosition(const TopicPartition& partition, Offset from) { positions_[partition] = from; }
  // `instance` may also be a zombie, whose last Fetch was still waiting when it was stopped.
  void NoteDelivery(int instance, const TopicPartition& partition, Offset end);
  void NoteCommit(const TopicPartition& partition) { in_hand_.erase(partition); }
  bool has_positions() const { return !positions_.empty(); }
  // Whether it has fetched from a partition since it last committed that one's offset. Tables do
  // not count, whether input or compacted.
  bool has_records_in_hand() const { return !in_hand_.empty(); }

  // Releases a topic's next portion once the last is committed, or else once the program seems to
  // wait for more. Nothing has happened for `quiet`, and `has_answered` if it has stored something
  // since it last fetched, and has no transaction open.
  void Pace(Duration quiet, bool has_answered);

  void Bar();
  void Unbar();

  // Both are about the input that has been released. The first also wants each group to be at the
  // end of the program's own topics.
  bool HasCommittedAll() const;
  bool HasFetchedAll() const;

  // For each partition, the highest offset that any group has committed.
  Offsets Committed() const;
  // How far each partition has been given to any instance.
  const Offsets& delivered() const { return delivered_; }
  // Whether `offsets` are at the end of all the input but the tables, released or not.
  bool IsAtEnd(const Offsets& offsets) const;
  // The partitions of the input that have not been delivered whole.
  std::set<TopicPartition> Unread() const;

 private:
  bool HasFetched(const std::string& topic) const;

  Log& log_;
  const Setup& setup_;
  std::map<std::string, Gate> gates_;  // Tables have none.
  Offsets input_ends_;
  int instance_ = 0;
  Offsets positions_;
  Offsets delivered_;
  std::set<TopicPartition> in_hand_;
  std::set<std::string> unanswered_;  // Topics whose records the program only takes in.
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_PACER_H_
