#include "os/readiness.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "base/formatted.h"
#include "base/shortage.h"
#include "os/posix.h"

namespace oncelog::os {

// The host gets `either`, an epoll set of the other two. A timer alone would not do: one that is
// set to now becomes readable only a moment later.
struct Readiness::Descriptors {
  Descriptor flag = Descriptor::Adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  Descriptor timer = Descriptor::Adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  Descriptor either = Descriptor::Adopt(epoll_create1(EPOLL_CLOEXEC));

  // False, with errno set, if any is missing.
  bool Join() const {
    epoll_event event = {.events = EPOLLIN, .data = {}};
    return std::min({flag.number(), timer.number(), either.number()}) >= 0 &&
           epoll_ctl(either.number(), EPOLL_CTL_ADD, flag.number(), &event) == 0 &&
           epoll_ctl(either.number(), EPOLL_CTL_ADD, timer.number(), &event) == 0;
  }
};

Readiness::Readiness() = default;
Readiness::~Readiness() = default;

absl::StatusOr<int> Readiness::Open() {
  if (descriptors_ == nullptr) {
    auto made = std::make_unique<Descriptors>();
    if (!made->Join()) {
      return Shortage(Formatted(
          "cannot make a descriptor to wait on: %s; close some files, or raise the limit on them "
          "(ulimit -n), then retry",
          std::generic_category().message(errno)));
    }
    descriptors_ = std::move(made);
    published_ = descriptors_.get();
  }
  return descriptors_->either.number();
}

void Readiness::Raise() const {
  if (const Descriptors* open = published_) eventfd_write(open->flag.number(), 1);
}

void Readiness::Lower(Duration at_most) const {
  if (descriptors_ == nullptr) return;
  // Setting the timer also clears it. A time of 0 would turn it off.
  const auto wait = std::clamp<Duration>(at_most, Duration(1), std::chrono::years(10)).count();
  const itimerspec once = {.it_interval = {}, .it_value = {wait / 1000, wait % 1000 * 1'000'000}};
  timerfd_settime(descriptors_->timer.number(), 0, &once, nullptr);
  eventfd_t raises = 0;
  eventfd_read(descriptors_->flag.number(), &raises);
  if (woken_ || at_most <= Duration::zero()) Raise();
}

}  // namespace oncelog::os
