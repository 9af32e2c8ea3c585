// Looking at a descriptor as an event loop would.
#ifndef ONCELOG_TESTS_SUPPORT_READABLE_H_
#define ONCELOG_TESTS_SUPPORT_READABLE_H_

#include <poll.h>

#include <chrono>

namespace oncelog::test {

// Whether it is readable now, or becomes so within `wait`.
inline bool IsReadable(int descriptor, std::chrono::milliseconds wait = {}) {
  pollfd one = {.fd = descriptor, .events = POLLIN, .revents = 0};
  return poll(&one, 1, static_cast<int>(wait.count())) == 1 && one.revents == POLLIN;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_READABLE_H_
