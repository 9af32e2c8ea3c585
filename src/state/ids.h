// The one counter behind producer ids, epochs and transaction ids.
#ifndef ONCELOG_STATE_IDS_H_
#define ONCELOG_STATE_IDS_H_

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "base/ids.h"
#include "format/batch.h"
#include "format/events.h"

namespace oncelog::state {

class Ids {
 public:
  std::int64_t next() const { return next_; }
  std::int64_t limit() const { return limit_; }

  // Whether a crash or a close left this id unused in the journal. If it was issued all the same,
  // whatever was done under it is lost.
  bool WasAbandoned(std::int64_t id) const {
    return std::any_of(abandoned_.begin(), abandoned_.end(),
                       [&](const auto& range) { return range.first <= id && id < range.second; });
  }

  // Notes that a frame uses `id`. False unless it is reserved and new.
  template <typename Id>
  bool Use(Id id) {
    const auto number = NumberOf(id);
    if (number < next_ || number >= limit_) return false;
    next_ = number + 1;
    return true;
  }

  bool Apply(const format::ReserveIds& event) {
    if (event.limit < limit_ || event.limit >= format::kOffsetLimit) return false;
    if (event.first_of_opening && next_ < limit_) {
      if (abandoned_.size() == kRangesKept) abandoned_.erase(abandoned_.begin());
      abandoned_.emplace_back(next_, limit_);
      next_ = limit_;
    }
    limit_ = event.limit;
    return true;
  }

  bool IsSound() const { return 0 < next_ && next_ <= limit_ && limit_ < format::kOffsetLimit; }
  static auto Fields(auto& self) { return std::tie(self.next_, self.limit_, self.abandoned_); }

 private:
  static constexpr std::size_t kRangesKept = 16;

  std::int64_t next_ = 1;
  std::int64_t limit_ = 1;
  std::vector<std::pair<std::int64_t, std::int64_t>> abandoned_;
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_IDS_H_
