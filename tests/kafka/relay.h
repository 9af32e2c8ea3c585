// A TCP relay on loopback that can be frozen, like a network that loses every packet.
#ifndef ONCELOG_TESTS_KAFKA_RELAY_H_
#define ONCELOG_TESTS_KAFKA_RELAY_H_

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace oncelog::test {

class Relay {
 public:
  // `target` gives the port to pass each new connection on to.
  explicit Relay(std::function<int()> target) : target_(std::move(target)) {
    sockaddr_in address = Loopback(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    EXPECT_EQ(listen(listener_, 100), 0);
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this] { Run(); });
  }
  ~Relay() {
    stop_ = true;
    thread_.join();
    for (const auto& [near, far] : links_) Close(near, far);
    close(listener_);
  }

  int port() const { return port_; }
  void Freeze(bool frozen) { frozen_ = frozen; }

 private:
  static int NewSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

  static sockaddr_in Loopback(int port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    return address;
  }

  static void Close(int near, int far) {
    close(near);
    close(far);
  }

  // Passes on what is waiting. False once either side has gone.
  static bool Pass(int from, int to) {
    std::array<char, 1 << 16> bytes{};
    const ssize_t size = recv(from, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size < 0) return errno == EAGAIN;
    return size > 0 && send(to, bytes.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL) == size;
  }

  void Accept() {
    const int near = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    const int far = NewSocket();
    const sockaddr_in address = Loopback(target_());
    if (connect(far, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      links_.emplace_back(near, far);
    } else {
      Close(near, far);
    }
  }

  void Run() {
    while (!stop_) {
      std::vector<pollfd> watched = {{listener_, POLLIN, 0}};
      for (const auto& [near, far] : links_) {
        watched.insert(watched.end(), {{near, POLLIN, 0}, {far, POLLIN, 0}});
      }
      poll(watched.data(), watched.size(), 50);
      if (frozen_) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        continue;
      }
      std::erase_if(links_, [](const std::pair<int, int>& link) {
        const bool open = Pass(link.first, link.second) && Pass(link.second, link.first);
        if (!open) Close(link.first, link.second);
        return !open;
      });
      if (watched[0].revents != 0) Accept();
    }
  }

  const std::function<int()> target_;
  const int listener_ = NewSocket();
  int port_ = 0;
  std::vector<std::pair<int, int>> links_;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_KAFKA_RELAY_H_
