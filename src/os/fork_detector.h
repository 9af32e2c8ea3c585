// Noticing fork().
#ifndef ONCELOG_OS_FORK_DETECTOR_H_
#define ONCELOG_OS_FORK_DETECTOR_H_

#include <atomic>
#include <cstdint>

#include "oncelog/export.h"

namespace oncelog::os {

// Tells whether the caller is a forked child of the process that made this object.
class ONCELOG_API ForkDetector {
 public:
  ForkDetector();
  bool forked() const { return forks_->load(std::memory_order_relaxed) != forks_at_birth_; }

 private:
  const std::atomic<std::uint32_t>* forks_;
  std::uint32_t forks_at_birth_;
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_FORK_DETECTOR_H_
