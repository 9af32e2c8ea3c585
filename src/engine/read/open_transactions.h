// Where the batches lie of the transactions that a reader has passed in one partition, and has not
// seen end. With it, a commit costs kCommitOrder the same however many others were open beside it.
#ifndef ONCELOG_ENGINE_READ_OPEN_TRANSACTIONS_H_
#define ONCELOG_ENGINE_READ_OPEN_TRANSACTIONS_H_

#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "storage/segments/scanner.h"

namespace oncelog::engine {

class OpenTransactions {
 public:
  // Offsets that start and end with batches of one transaction, and hold few of others.
  struct Stretch {
    Offset first = 0;
    Offset end = 0;
    storage::Location location = {};
  };

  explicit OpenTransactions(Offset since) : since_(since) {}

  // It knows of the batches that end after this offset.
  Offset since() const { return since_; }

  // Takes note of the entry that `scanner` has found, which follows all that it knows.
  void Note(const storage::Scanner& scanner);
  // Takes over what `earlier` knows, which ends where this one starts.
  void Prepend(const OpenTransactions& earlier);

  // Stretches that hold all the batches of the transaction, which it then forgets.
  std::vector<Stretch> Take(TransactionId id, const format::Marker& marker);

 private:
  HashMap<TransactionId, std::vector<Stretch>, internal::IdHash> stretches_;
  Offset since_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_OPEN_TRANSACTIONS_H_
