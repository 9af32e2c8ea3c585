#include "os/fork_detector.h"

#include <pthread.h>

namespace oncelog::os {
namespace {

const std::atomic<std::uint32_t>* ForkCount() {
  static std::atomic<std::uint32_t> forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return &forks;
}

}  // namespace

ForkDetector::ForkDetector() : forks_(ForkCount()), forks_at_birth_(forks_->load()) {}

}  // namespace oncelog::os
