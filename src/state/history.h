// A partition's history before an offset, as Log::HistoryAt() hands it out, and how two compare.
#ifndef ONCELOG_STATE_HISTORY_H_
#define ONCELOG_STATE_HISTORY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "oncelog/backend.h"
#include "state/lineage.h"

namespace oncelog::state {

// What tells the batch or marker at some offset from another. It catches a log that went back
// within one opening, as with the memory of a virtual machine, or under release 1.0.
struct Landmark {
  Offset first = 0;
  Timestamp written = {};
  std::optional<std::uint64_t> fingerprint = {};  // None once compaction has thinned the batch.

  bool Contradicts(const Landmark& other) const;
  static auto Fields(auto& self) { return std::tie(self.first, self.written, self.fingerprint); }
};

struct History {
  StreamId stream = 0;
  Offset offset = 0;  // The one in question.
  // They go on past it, since what came later decided the transactions that were open there.
  Spans spans = {};
  // At the offset before it, unless that is deleted or cleaned away.
  std::optional<Landmark> landmark = {};

  Offset end() const { return spans.back().end; }
  static auto Fields(auto& self) {
    return std::tie(self.stream, self.offset, self.spans, self.landmark);
  }
};

// For a history whose offset is not past its end. All tokens for one partition's offset 0 are
// equal.
std::string TokenOf(History history);
// None for a text that TokenOf() never gives.
std::optional<History> ParseToken(std::string_view token);

// In these, `then` is a token's, and `now` is the whole partition's at the same offset.
Continuity Compare(const History& then, const History& now);

// Where two histories that differ part, if their spans prove it. `latest_is_over`: the last of
// `now`'s openings writes no more, and all that it wrote is in view.
std::optional<Offset> Fork(const History& then, const History& now, bool latest_is_over);

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_HISTORY_H_
