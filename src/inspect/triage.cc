#include "inspect/triage.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/status.h"
#include "format/fields.h"

namespace oncelog::inspect {
namespace {

constexpr std::string_view kPartLost = "may have lost records";
constexpr std::string_view kOutcomeLost = "may have lost its outcome";

Loss StateLoss(std::string description) {
  return {.kind = Loss::Kind::kState, .description = std::move(description)};
}

}  // namespace

void Triage::OnHole(const Hole& hole) {
  gaps_.Add(hole);
  if (hole.covered) return;
  state_lost_ = true;
  for (const auto& [id, open] : state_->transactions().open()) {
    pending_[id].exposed |= !open.prepared;
  }
}

absl::Status Triage::OnCleanedAway() {
  cleaned_away_ = true;
  return absl::OkStatus();
}

void Triage::Check(bool applied, const LocatedFrame& at) {
  if (applied || state_lost_ || cleaned_away_) return;
  state_lost_ = true;
  contradiction_ = {storage::SegmentName(at.segment), at.position, at.frame.size,
                    "a frame contradicts those before it"};
}

absl::Status Triage::OnBatch(const format::BatchHead& batch, const LocatedFrame& at) {
  ResolveEndedBefore(batch.stream, batch.stable);
  if (!at.covered) Check(state_.Apply(batch), at);
  const state::PartitionRef partition = state_->topics().Find(batch.stream);
  if (!partition || batch.end > partition->end ||
      !gaps_.Pass(*partition.partition, batch.first, batch.end)) {
    return absl::OkStatus();
  }
  latest_ = std::max(latest_, batch.append_time);
  if (batch.transaction) Track(batch, at, *partition.options);
  return sink_.Keep(batch, at.frame);
}

void Triage::Track(const format::BatchHead& batch, const LocatedFrame& at,
                   const TopicOptions& topic) {
  const TransactionId id = *batch.transaction;
  Pending& pending = pending_[id];
  const auto [found, added] = pending.parts.try_emplace(batch.stream, Part{batch.first});
  Part& part = found->second;
  if (added) by_first_offset_[{batch.stream, batch.first}] = id;
  // The sequences tell whether offsets that were lost in between were this transaction's.
  pending.broken |= batch.sequence != part.next &&
                    gaps_.AnyLost(batch.stream, added ? batch.stable : part.end, batch.first);
  part.end = batch.end;
  part.next = format::WrappingSum(batch.sequence, batch.end - batch.first);
  pending.holes_before = gaps_.holes().size();
  pending.covered = at.covered && state_->transactions().FindOpen(id) == nullptr;
  pending.ended = pending.covered;
  pending.needs_marker |= !topic.compact || at.segment.generation == 0;
}

absl::Status Triage::OnEvent(const format::Event& event, const LocatedFrame& at) {
  if (const auto* end = std::get_if<format::End>(&event)) return OnEnd(*end, at);
  if (at.covered) return absl::OkStatus();
  const bool applied = state_.Apply(event);
  Check(applied, at);
  const auto* put = std::get_if<format::PutTopic>(&event);
  if (!applied && put != nullptr) unplaced_topics_.push_back(*put);
  return absl::OkStatus();
}

absl::Status Triage::OnEnd(format::End end, const LocatedFrame& at) {
  const TransactionId id = end.transaction;
  latest_ = std::max(latest_, end.time);
  const std::vector<format::Marker> markers = end.markers;
  std::erase_if(end.markers, [&](const format::Marker& marker) {
    const state::PartitionRef partition =
        at.covered ? state_->topics().Find(marker.stream) : state_.FindOrStandIn(marker.stream);
    return !partition || (at.covered && marker.offset >= partition->end) ||
           !gaps_.Pass(*partition.partition, marker.offset, marker.offset + 1);
  });
  const auto found = pending_.find(id);
  const Pending none;
  const Pending& pending = found != pending_.end() ? found->second : none;
  const bool withheld = end.committed() && !IsWhole(pending, end);
  if (!end.committed()) uncommitted_[id] = TransactionState::kAborted;
  if (withheld) to_abort_.push_back({id, pending.parts, kPartLost});
  Forget(id);
  if (!at.covered) {
    const format::Outcome outcome = withheld ? format::Outcome::kRestarted : end.outcome;
    Check(state_.Apply(format::End{id, outcome, end.time, markers}), at);
  }
  return withheld || end.markers.empty() ? absl::OkStatus() : sink_.Keep(end);
}

bool Triage::IsWhole(const Pending& pending, const format::End& end) const {
  return !pending.broken && std::ranges::none_of(end.markers, [&](const format::Marker& marker) {
    const auto part = pending.parts.find(marker.stream);
    const Offset unseen = part != pending.parts.end() ? part->second.end : marker.first();
    return gaps_.AnyLost(marker.stream, unseen, marker.offset);
  });
}

// A transaction that began before a partition's last stable offset has ended.
void Triage::ResolveEndedBefore(StreamId stream, Offset stable) {
  while (!by_first_offset_.empty()) {
    const auto oldest = by_first_offset_.lower_bound({stream, 0});
    if (oldest == by_first_offset_.end() || oldest->first >= std::pair(stream, stable)) return;
    const TransactionId id = oldest->second;
    Pending& pending = pending_[id];
    pending.ended = true;
    ResolveWithoutEnd(id, pending);
    Forget(id);
  }
}

// What the journal would have said of a transaction whose end was not met.
TransactionState Triage::InferOutcome(TransactionId id, const Pending& pending) const {
  const std::optional<format::Outcome> last = state_->transactions().OutcomeOf(id);
  if (last && last != format::Outcome::kCommitted && !state_lost_) {
    return TransactionState::kAborted;
  }
  bool in_doubt = false;  // A hole may have held its end.
  for (const Hole& hole : gaps_.holes().subspan(pending.holes_before)) {
    if (pending.covered && !hole.begins_covered) break;
    const auto held = [&](const auto& part) { return hole.Reach(part.first).has_value(); };
    if (std::ranges::none_of(pending.parts, held)) continue;
    const std::optional<bool> aborted = hole.Aborted(id);
    if (aborted == true) return TransactionState::kAborted;
    in_doubt |= (pending.ended || !hole.covered) && (pending.needs_marker || !aborted.has_value());
  }
  if (!pending.ended) {
    const state::Transaction* open = state_->transactions().FindOpen(id);
    if (open != nullptr && open->prepared) return TransactionState::kPrepared;
    return in_doubt || open == nullptr ? TransactionState::kForgotten : TransactionState::kOpen;
  }
  // Cleaning drops a marker before the start, and a commit's in a compacted topic.
  for (const auto& [stream, part] : pending.parts) {
    const state::PartitionRef partition = state_->topics().Find(stream);
    in_doubt |= partition && !partition.options->compact && part.end > partition->start;
  }
  return in_doubt ? TransactionState::kForgotten : TransactionState::kCommitted;
}

void Triage::ResolveWithoutEnd(TransactionId id, const Pending& pending) {
  const TransactionState outcome = InferOutcome(id, pending);
  if (outcome != TransactionState::kCommitted) uncommitted_[id] = outcome;
  if (outcome == TransactionState::kCommitted) {
    if (pending.broken) to_abort_.push_back({id, pending.parts, kPartLost});
  } else if (outcome == TransactionState::kPrepared) {
    const auto cut_short = [&](const auto& part) {
      return gaps_.AnyLost(part.first, part.second.end, format::kOffsetLimit);
    };
    if (pending.broken || pending.exposed || std::ranges::any_of(pending.parts, cut_short)) {
      to_abort_.push_back({id, pending.parts, kPartLost});
    }
  } else {
    to_abort_.push_back(
        {id, pending.parts, outcome == TransactionState::kForgotten ? kOutcomeLost : ""});
  }
}

void Triage::Forget(TransactionId id) {
  const auto forgotten = pending_.extract(id);
  if (!forgotten) return;
  for (const auto& [stream, part] : forgotten.mapped().parts) {
    by_first_offset_.erase({stream, part.first});
  }
}

// Its markers go at the partitions' ends, since the places of its own may be lost.
absl::Status Triage::Abort(const ToAbort& transaction, std::vector<Loss>& losses) {
  state_.Close(transaction.id, format::Outcome::kRestarted, latest_);
  format::End end = {transaction.id, format::Outcome::kRestarted, latest_};
  for (const auto& [stream, part] : transaction.parts) {
    const state::PartitionRef partition = state_->topics().Find(stream);
    if (!partition || part.end <= partition->start) continue;
    const Offset offset = partition->end++;
    end.markers.push_back({stream, offset, offset - part.first,
                           offset - std::min(part.first, partition->stable()),
                           format::ZigzagDelta(latest_.time_since_epoch().count(),
                                               partition->max_time.time_since_epoch().count())});
    if (transaction.loss.empty()) continue;
    losses.push_back(
        {Loss::Kind::kTransaction, partition.id(), part.first, part.end, transaction.id,
         Formatted("%s/%d: transaction %d %s, so its records within offsets %d to %d are "
                   "aborted",
                   *partition.name, partition.number, static_cast<std::int64_t>(transaction.id),
                   transaction.loss, part.first, part.end - 1)});
  }
  return end.markers.empty() ? absl::OkStatus() : sink_.Keep(end);
}

void Triage::ListStateLosses(std::vector<Loss>& losses) const {
  if (!state_lost_) return;
  losses.push_back(
      StateLoss("changes that no checkpoint has: check topics, groups' offsets and bookmarks, and "
                "expect producers to be unknown or behind"));
  for (const std::string& name : state_.stand_ins()) {
    losses.push_back(StateLoss("a partition's name: its records are in the topic " + name));
  }
  for (const format::PutTopic& put : unplaced_topics_) {
    losses.push_back(StateLoss(Formatted(
        "the topic %s, of %d partitions: those added last are in the topics from salvaged-%d on",
        Quoted(put.name), put.options.partitions, put.first_stream)));
  }
}

absl::StatusOr<std::vector<Loss>> Triage::Finish() {
  state_.Finish();
  std::vector<Loss> losses = gaps_.Finish(*state_);
  // The state also knows of open transactions' parts that have no batch left.
  for (const auto& [id, open] : state_->transactions().open()) {
    Pending& pending = pending_[id];
    for (const auto& [stream, first] : open.first_offsets) {
      pending.broken |= pending.parts.try_emplace(stream, Part{first, first + 1}).second;
    }
  }
  for (const auto& [id, pending] : pending_) ResolveWithoutEnd(id, pending);
  for (const ToAbort& transaction : to_abort_) RETURN_IF_ERROR(Abort(transaction, losses));

  ListStateLosses(losses);
  return losses;
}

TransactionState Triage::OutcomeOf(TransactionId id) const {
  const auto found = uncommitted_.find(id);
  return found != uncommitted_.end() ? found->second : TransactionState::kCommitted;
}

}  // namespace oncelog::inspect
