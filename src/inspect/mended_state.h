// A log's state, replayed from frames of which some may be missing. It makes up what the frames
// that remain depend on, so that State accepts them. It knows no file.
#ifndef ONCELOG_INSPECT_MENDED_STATE_H_
#define ONCELOG_INSPECT_MENDED_STATE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "state/state.h"

namespace oncelog::inspect {

class MendedState {
 public:
  explicit MendedState(std::unique_ptr<state::State> start) : state_(std::move(start)) {}

  const state::State& operator*() const { return *state_; }
  const state::State* operator->() const { return state_.get(); }

  // False if something had to be made up or left out, as never happens in a sound journal.
  bool Apply(const format::BatchHead& batch);
  bool Apply(const format::Event& event);

  // False for a partition of a deleted topic.
  state::PartitionRef FindOrStandIn(format::StreamId stream);

  // Ends the transaction if it is open. Its markers take no offsets.
  void Close(TransactionId id, format::Outcome outcome, Timestamp time);

  // Deletes the stand-ins that stayed empty, and passes over any ids that lost frames reserved.
  void Finish();

  // Topics of one partition each, which stand in for partitions whose creation is lost.
  const std::vector<std::string>& stand_ins() const { return stand_ins_; }

 private:
  void Reserve(std::int64_t id);
  bool End(const format::End& end);
  bool MakeWayFor(const format::Event& event);

  std::unique_ptr<state::State> state_;
  std::vector<std::string> stand_ins_;
};

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_MENDED_STATE_H_
