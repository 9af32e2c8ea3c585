// The partitions that a consumer holds, and which offsets it may commit for them.
#ifndef ONCELOG_CLIENT_CONSUMER_PLACES_H_
#define ONCELOG_CLIENT_CONSUMER_PLACES_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/checks.h"
#include "base/status.h"
#include "client/place.h"
#include "oncelog/types.h"

namespace oncelog::client {

using Leases = std::map<TopicPartition, Lease>;

// For a partition that has neither a position nor a committed offset, under OffsetReset::kFail.
inline absl::Status NoCommittedOffset(const TopicPartition& partition) {
  return Fail(Error::kOffsetOutOfRange,
              "there is no committed offset for %s/%d, and the reset policy is kFail; Seek() to "
              "where reading should start",
              partition.topic, partition.partition);
}

// `P` is a Place, or a backend's extension of one. The backend finds the positions and fetches the
// records. Where a method takes `const Offsets*`, null stands for all the positions.
// Not thread-safe.
template <typename P>
class ConsumerPlaces {
 public:
  // Sorted by partition. Pointers to them last until the next Reassign().
  absl::Span<P> all() { return absl::MakeSpan(places_); }
  absl::Span<const P> all() const { return places_; }

  // Null unless the partition is held.
  P* Find(const TopicPartition& partition) {
    const auto found = std::partition_point(places_.begin(), places_.end(),
                                            [&](const P& place) { return place.id < partition; });
    return found != places_.end() && found->id == partition ? &*found : nullptr;
  }

  std::vector<TopicPartition> Partitions() const {
    std::vector<TopicPartition> partitions;
    partitions.reserve(places_.size());
    for (const P& place : places_) partitions.push_back(place.id);
    return partitions;
  }

  Offsets Positions() const {
    Offsets positions;
    for (const P& place : places_) {
      if (place.cursor) positions.emplace_hint(positions.end(), place.id, place.cursor->next);
    }
    return positions;
  }

  bool AllPositioned() const {
    return std::ranges::all_of(places_, [](const P& place) { return place.cursor.has_value(); });
  }

  // Holds exactly these partitions. One with a new lease has no position yet. Returns whether
  // anything changed. If memory runs out, the places are as they were, and it may be repeated.
  bool Reassign(Leases leases) {
    const auto is_lost = [&](const P& place) {
      const auto found = leases.find(place.id);
      return found == leases.end() || found->second != place.lease;
    };
    for (const P& place : places_) {
      if (is_lost(place)) NoteLoss(place);
    }
    places_.reserve(leases.size());

    const bool lost_any = std::erase_if(places_, is_lost) > 0;
    for (const P& kept : places_) leases.erase(kept.id);
    if (leases.empty()) return lost_any;
    while (!leases.empty()) {
      auto gained = leases.extract(leases.begin());
      Gain(std::move(gained.key()), gained.mapped());
    }
    std::sort(places_.begin(), places_.end(), [](const P& a, const P& b) { return a.id < b.id; });
    return true;
  }

  // A partition that the group takes away and gives back starts again where it first did, unless it
  // has a committed offset. This forgets that origin wherever `is_stale(incarnation)`.
  template <typename Predicate>
  void ForgetLostOrigins(const Predicate& is_stale) {
    std::erase_if(lost_origins_,
                  [&](const auto& entry) { return is_stale(entry.second.incarnation); });
  }

  // The caller is polling, and so learns of the present assignment.
  void NotePoll() { losses_.clear(); }

  absl::Status Seek(const TopicPartition& partition, Offset offset) {
    RETURN_IF_ERROR(CheckOffset(offset));
    P* place = Find(partition);
    if (place == nullptr) return NotHeld(partition, "seek");
    place->Seek(offset);
    return absl::OkStatus();
  }

  // Changes all of them or none, and returns whether any was otherwise before.
  absl::StatusOr<bool> SetPaused(absl::Span<const TopicPartition> partitions, bool paused) {
    for (const TopicPartition& partition : partitions) {
      if (Find(partition) != nullptr || paused_.contains(partition)) continue;
      return NotHeld(partition, paused ? "pause" : "resume");
    }
    const std::size_t before = paused_.size();
    if (paused) {
      paused_.merge(std::set<TopicPartition>(partitions.begin(), partitions.end()));
    } else {
      for (const TopicPartition& partition : partitions) paused_.erase(partition);
    }
    return paused_.size() != before;
  }
  bool IsPaused(const P& place) const { return paused_.contains(place.id); }
  bool AnyPaused() const { return !paused_.empty(); }

  // For Assign(), and when the user is about to hear of an assignment. Only then does a pause end
  // with its partition, since Kafka takes all away in each rebalance and gives most of them back.
  void EndLostPauses() {
    std::erase_if(paused_, [&](const TopicPartition& one) { return Find(one) == nullptr; });
  }

  // Drops every position, for the backend to find again, and every reason to refuse a commit.
  void Rewind() {
    for (P& place : places_) {
      if (place.cursor) place.rewinds.NoteRewind(place.cursor->next);
      place.cursor.reset();
      place.uncommitted.reset();
    }
    lost_uncommitted_ = false;
    losses_.clear();
  }

  // Errors: kTransactionAborted if committing could lose or repeat records, and kInvalidArgument
  // for a negative offset. `group` is for the message.
  absl::Status CheckCommit(std::string_view group, const Offsets* offsets) {
    if (lost_uncommitted_) {
      return Fail(
          Error::kTransactionAborted,
          "a rebalance of group %s took a partition whose polled records were not committed, "
          "and its new owner reads them again; abort any transaction, and call Rewind()",
          Quoted(group));
    }
    if (offsets == nullptr) return absl::OkStatus();
    for (const auto& [partition, offset] : *offsets) {
      RETURN_IF_ERROR(CheckOffset(offset));
      const P* place = Find(partition);
      if (place == nullptr) {
        return Fail(Error::kTransactionAborted,
                    "this consumer does not hold %s/%d, so it cannot commit for it; abort the "
                    "transaction, and call Rewind()",
                    Quoted(partition.topic), partition.partition);
      }
      if (WasRegained(*place)) {
        return Fail(
            Error::kTransactionAborted,
            "since the last poll, a rebalance of group %s took %s/%d or its topic was replaced, "
            "so the offset may be out of date; abort the transaction, and call Rewind()",
            Quoted(group), Quoted(partition.topic), partition.partition);
      }
    }
    return absl::OkStatus();
  }

  // Lets commits go on without a Rewind() after a partition with uncommitted records was lost.
  // Outside a transaction that is only a repetition, which at-least-once reading allows.
  void AcceptLoss() { lost_uncommitted_ = false; }

  // Calls `visit(place, offset)` for each of `offsets`, which have passed CheckCommit().
  template <typename Visit>
  void ForEachOffset(const Offsets* offsets, const Visit& visit) {
    if (offsets != nullptr) {
      for (const auto& [partition, offset] : *offsets) visit(*Find(partition), offset);
      return;
    }
    for (P& place : places_) {
      if (place.cursor) visit(place, place.cursor->next);
    }
  }

  // They were committed, or put into a transaction. If that aborts, the caller rewinds.
  void NoteCommitted(const Offsets* offsets) {
    ForEachOffset(offsets, [&](P& place, Offset offset) {
      if (offsets == nullptr) return place.NotePositionCommitted();
      place.rewinds.NoteOffered(offset);
      if (offset >= place.uncommitted) place.uncommitted.reset();
    });
  }

 private:
  struct Loss {
    std::uint64_t incarnation = 0;
    bool outdates_offsets = false;  // Even if the same incarnation comes back.
  };
  struct Origin {
    std::uint64_t incarnation = 0;
    Offset offset = 0;
  };

  static absl::Status NotHeld(const TopicPartition& partition, const char* verb) {
    return Fail(Error::kInvalidState,
                "this consumer does not hold %s/%d; Assign() it, or %s from on_assignment",
                Quoted(partition.topic), partition.partition, verb);
  }

  void NoteLoss(const P& place) {
    lost_uncommitted_ |= place.uncommitted.has_value();
    const bool outdates_offsets = place.lease.from_group() || WasRegained(place);
    losses_[place.id] = {place.lease.incarnation, outdates_offsets};
    // An origin that was a committed offset holds only as long as the group keeps that.
    if (place.lease.from_group() && place.origin && !place.origin_was_committed) {
      lost_origins_[place.id] = {place.lease.incarnation, *place.origin};
    }
  }

  void Gain(TopicPartition partition, Lease lease) {
    P& place = places_.emplace_back();
    place.id = std::move(partition);
    place.lease = lease;
    const auto origin = lost_origins_.extract(place.id);
    if (origin && lease.from_group() && origin.mapped().incarnation == lease.incarnation) {
      place.origin = origin.mapped().offset;
    }
  }

  // Whether, since the last poll or Rewind(), other members may have had the partition, or its
  // topic was replaced. An offset that the caller worked out before that may be behind what they
  // have committed, or past records of the new topic.
  bool WasRegained(const P& place) const {
    const auto loss = losses_.find(place.id);
    return loss != losses_.end() &&
           (loss->second.outdates_offsets || loss->second.incarnation != place.lease.incarnation);
  }

  std::vector<P> places_;
  std::set<TopicPartition> paused_;
  std::map<TopicPartition, Loss> losses_;  // Since the last poll or Rewind().
  std::map<TopicPartition, Origin> lost_origins_;
  // It lost a partition with delivered records that no commit covers. The new owner reads them too.
  bool lost_uncommitted_ = false;
};

}  // namespace oncelog::client

#endif  // ONCELOG_CLIENT_CONSUMER_PLACES_H_
