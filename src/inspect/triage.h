// Follows a journal that may have holes, and decides what a copy can keep and what is lost. A
// transaction stays all or nothing: one that may have lost a part is aborted. Only in a
// compacted topic, once cleaning has dropped its markers, may a lost batch go untraced. It knows no
// file.
#ifndef ONCELOG_INSPECT_TRIAGE_H_
#define ONCELOG_INSPECT_TRIAGE_H_

#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "inspect/mended_state.h"
#include "inspect/offset_gaps.h"
#include "inspect/walk.h"

namespace oncelog::inspect {

// Where the batches and markers that are kept go. By default, nowhere.
class FrameSink {
 public:
  virtual ~FrameSink() = default;
  virtual absl::Status Keep(const format::BatchHead& /*batch*/, const format::Frame& /*frame*/) {
    return absl::OkStatus();
  }
  virtual absl::Status Keep(const format::End& /*end*/) { return absl::OkStatus(); }
};

class Triage final : public Visitor {
 public:
  // `start` is the checkpoint, or an empty state. `sink` must outlive this.
  Triage(std::unique_ptr<state::State> start, FrameSink& sink)
      : state_(std::move(start)), sink_(sink) {}

  // Says that frames other than batches and markers are missing from the start.
  void BeginWithoutState() { state_lost_ = true; }

  absl::Status OnBatch(const format::BatchHead& batch, const LocatedFrame& at) override;
  absl::Status OnEvent(const format::Event& event, const LocatedFrame& at) override;
  void OnHole(const Hole& hole) override;
  absl::Status OnCleanedAway() override;

  // Aborts the transactions that remain, except for whole prepared ones. Call it once, at the end.
  absl::StatusOr<std::vector<Loss>> Finish();

  const state::State& state() const { return *state_; }
  bool missed_a_segment() const { return cleaned_away_; }
  // The first frame that cannot follow those before it, though none of them is missing.
  const std::optional<Damage>& contradiction() const { return contradiction_; }
  // As in the journal that was read, not in the copy. Call it after Finish().
  TransactionState OutcomeOf(TransactionId id) const;

 private:
  // A transaction's batches in one partition.
  struct Part {
    Offset first = 0;
    Offset end = 0;
    Sequence next = 0;
  };
  // A transaction that has batches, until its end is met or known to be missing.
  struct Pending {
    std::map<StreamId, Part> parts = {};
    std::size_t holes_before = 0;  // So many precede its last batch.
    bool broken = false;           // A batch between two of these is lost.
    bool exposed = false;          // It was taking records during a hole that the state lacks.
    bool ended = false;            // The checkpoint or a later frame shows that it has.
    bool covered = false;          // It is the checkpoint that does.
    bool needs_marker = false;     // Otherwise cleaning drops its marker once it has committed.
  };
  struct ToAbort {
    TransactionId id;
    std::map<StreamId, Part> parts;
    std::string_view loss;  // Why, if the journal had it otherwise, or may have.
  };

  void Check(bool applied, const LocatedFrame& at);
  void Track(const format::BatchHead& batch, const LocatedFrame& at, const TopicOptions& topic);
  absl::Status OnEnd(format::End end, const LocatedFrame& at);
  bool IsWhole(const Pending& pending, const format::End& end) const;
  void ResolveEndedBefore(StreamId stream, Offset stable);
  TransactionState InferOutcome(TransactionId id, const Pending& pending) const;
  void ResolveWithoutEnd(TransactionId id, const Pending& pending);
  void Forget(TransactionId id);
  absl::Status Abort(const ToAbort& transaction, std::vector<Loss>& losses);
  void ListStateLosses(std::vector<Loss>& losses) const;

  MendedState state_;
  FrameSink& sink_;
  OffsetGaps gaps_;
  std::map<TransactionId, Pending> pending_;
  std::map<std::pair<StreamId, Offset>, TransactionId> by_first_offset_;
  std::vector<ToAbort> to_abort_;
  HashMap<TransactionId, TransactionState, internal::IdHash> uncommitted_;
  std::vector<format::PutTopic> unplaced_topics_;
  std::optional<Damage> contradiction_;
  Timestamp latest_ = {};
  bool state_lost_ = false;
  bool cleaned_away_ = false;
};

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_TRIAGE_H_
