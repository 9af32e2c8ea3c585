#include "engine/id_supply.h"

#include <algorithm>

namespace oncelog::engine {

absl::Status IdSupply::Enter(Lock& lock) {
  while (true) {
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
    RETURN_IF_ERROR(TopUp());
    if (IsSafe(next())) return absl::OkStatus();
    RETURN_IF_ERROR(core_.Sync(lock, reserved_at_));
  }
}

absl::Status IdSupply::TopUp() {
  const std::int64_t limit = core_.state->ids().limit();
  if (block_ > 0 && core_.journal->durable() >= reserved_at_) usable_ = limit;
  // The next block is reserved ahead, so that it is usually durable before it is needed.
  return block_ == 0 || limit - next() < block_ / 2 ? Reserve() : absl::OkStatus();
}

absl::Status IdSupply::Reserve() {
  // A block should outlast the second until the next sync, or a Begin() has to wait for the disk.
  const std::int64_t block = std::clamp<std::int64_t>(16 * block_, 1 << 16, 1 << 24);
  RETURN_IF_ERROR(core_.Write(format::ReserveIds{core_.state->ids().limit() + block, block_ == 0}));
  block_ = block;
  reserved_at_ = core_.end();
  return absl::OkStatus();
}

bool IdSupply::WasLost(std::int64_t id) const {
  const state::Ids& ids = core_.state->ids();
  const bool about_to_be = core_.journal && block_ == 0 && id >= ids.next() && id < ids.limit();
  return about_to_be || ids.WasAbandoned(id);
}

}  // namespace oncelog::engine
