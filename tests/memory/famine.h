// Makes operator new throw on cue, in the whole test program.
#ifndef ONCELOG_TESTS_MEMORY_FAMINE_H_
#define ONCELOG_TESTS_MEMORY_FAMINE_H_

#include <cstddef>
#include <cstdint>

namespace oncelog::test {

// Allocations fail while one of these lives. Only one may at a time.
class Famine {
 public:
  struct Terms {
    std::int64_t after = 0;       // So many succeed first.
    bool once = false;            // Only the next fails, and not all from there on.
    std::size_t least_bytes = 0;  // Smaller ones succeed, and do not count.
    bool other_threads = false;   // It strikes all threads but this one, and not just this one.
  };
  explicit Famine(const Terms& terms);
  ~Famine();
  Famine(const Famine&) = delete;
  Famine& operator=(const Famine&) = delete;

  // How many allocations the latest one has refused.
  static std::int64_t refused();
};

// While one of these lives no thread can start, since its stack would not fit the address space.
class NoRoomForThreads {
 public:
  NoRoomForThreads() { SetStackBytes(std::size_t{1} << 60); }
  ~NoRoomForThreads() { SetStackBytes(8 << 20); }
  NoRoomForThreads(const NoRoomForThreads&) = delete;
  NoRoomForThreads& operator=(const NoRoomForThreads&) = delete;

 private:
  static void SetStackBytes(std::size_t bytes);
};

// While one of these lives, this thread's allocations are the test's own, and succeed.
class Spared {
 public:
  Spared();
  ~Spared();
  Spared(const Spared&) = delete;
  Spared& operator=(const Spared&) = delete;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_MEMORY_FAMINE_H_
