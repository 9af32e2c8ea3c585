// A fetch under kCommitOrder. It passes over a transaction's batches until it meets the marker, and
// merges the partitions by their places in the journal.
#ifndef ONCELOG_ENGINE_READ_COMMIT_ORDER_H_
#define ONCELOG_ENGINE_READ_COMMIT_ORDER_H_

#include <memory>
#include <utility>

#include "engine/read/fetch.h"

namespace oncelog::engine {

class CommitOrder {
 public:
  explicit CommitOrder(Fetch& fetch) : fetch_(fetch) {}

  absl::Status From(absl::Span<Source> sources);

 private:
  // A partition's next plain batch or commit. It is looked for only once it could be the next of
  // all, so partitions that a fetch does not reach cost next to nothing.
  struct Head {
    std::pair<storage::Location, format::StreamId> order;  // Until it is found, a lower bound.
    Source* source = nullptr;
    std::unique_ptr<storage::Scanner> scanner = {};
  };

  // False if the partition has no more.
  absl::StatusOr<bool> Advance(Head& head);
  absl::Status AddTransaction(Head& head);
  absl::Status LookBack(const Source& source, Offset to);

  Fetch& fetch_;
  storage::ParsedEnds ends_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_COMMIT_ORDER_H_
