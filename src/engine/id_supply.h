// Hands out ids only from blocks whose reservation is safe from a power cut.
#ifndef ONCELOG_ENGINE_ID_SUPPLY_H_
#define ONCELOG_ENGINE_ID_SUPPLY_H_

#include <cstdint>

#include "engine/core.h"

namespace oncelog::engine {

class IdSupply {
 public:
  explicit IdSupply(Core& core) : core_(core) {}

  // As Core::Enter() for a write. Until the lock is released, next() may then go into one frame.
  absl::Status Enter(Lock& lock);

  // With the lock:
  // Enter() without its wait: next() may go into one frame, but not to a caller until IsSafe().
  absl::Status TopUp();
  bool IsSafe(std::int64_t id) const { return id < usable_; }
  std::int64_t next() const { return core_.state->ids().next(); }
  // Whether an earlier opening may have issued `id` and lost all that was done under it.
  bool WasLost(std::int64_t id) const;

 private:
  absl::Status Reserve();

  Core& core_;
  std::int64_t block_ = 0;   // The last one's size; 0 until this opening has reserved.
  std::int64_t usable_ = 0;  // The limit that is known to be durable.
  Position reserved_at_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ID_SUPPLY_H_
