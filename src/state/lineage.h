// Which opening of the log wrote which offsets. A log that goes back, because a copy was put in its
// place or a power cut took its tail, uses offsets again; but another opening then writes them.
#ifndef ONCELOG_STATE_LINEAGE_H_
#define ONCELOG_STATE_LINEAGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "state/topics.h"
#include "state/transactions.h"

namespace oncelog::state {

// Names one opening of one log. It is random and odd, but for these two.
using OpeningId = std::uint64_t;
inline constexpr OpeningId kForgottenOpenings = 0;
// All the openings before the first that left its mark, as those of release 1.0 did not.
inline OpeningId UnmarkedOpenings(std::uint64_t log_id) { return (log_id | 2) & ~OpeningId{1}; }
inline bool IsOneOpening(OpeningId id) { return id % 2 == 1; }

// The offsets of one partition that one opening wrote: from the end of the span before, to `end`.
struct Span {
  OpeningId opening = kForgottenOpenings;
  Offset end = 0;
  // Where the oldest transaction that it left undecided starts, and the oldest prepared one.
  std::optional<Offset> open = {};
  std::optional<Offset> prepared = {};
  static auto Fields(auto& self) {
    return std::tie(self.opening, self.end, self.open, self.prepared);
  }
};

// Never empty. The first is that of the opening that made the partition, even if it wrote nothing.
using Spans = std::vector<Span>;

// Whether they could be a partition's.
bool IsSound(const Spans& spans);

// Drops the last if its opening wrote nothing here.
void DropEmptyLatest(Spans& spans);

// Keeps the first and the `newest` last, and merges those between into one that is forgotten.
void ForgetOld(Spans& spans, std::size_t newest);

class Lineage {
 public:
  // It is stored as the bookmark with this name, which no caller can use.
  static constexpr std::string_view kBookmark = "";

  // Bytes that are no lineage give that of a log in which no opening has left its mark.
  static Lineage Parse(std::string_view bytes);

  // Up to the partition's end. The last is that of the latest opening, and may be empty.
  Spans SpansOf(const Partition& partition, std::uint64_t log_id) const;

  // The lineage once a new opening, named after `random`, goes on from here.
  Lineage ContinuedBy(std::uint64_t random, std::uint64_t log_id, const Topics& topics,
                      const Transactions& transactions) const;

  static auto Fields(auto& self) { return std::tie(self.latest_, self.earlier_); }

 private:
  OpeningId latest_ = kForgottenOpenings;
  std::map<StreamId, Spans> earlier_;  // None for a partition that the latest opening made.
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_LINEAGE_H_
