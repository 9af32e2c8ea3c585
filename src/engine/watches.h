// Tells each consumer which of the things that it follows have changed, so that it need not look at
// the rest. A watch fires once and is then off until its owner has looked, so a change costs
// nothing for consumers that are already behind.
#ifndef ONCELOG_ENGINE_WATCHES_H_
#define ONCELOG_ENGINE_WATCHES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "base/index_set.h"
#include "format/events.h"
#include "os/readiness.h"
#include "os/sync.h"

namespace oncelog::engine {

using format::StreamId;

// A consumer, which may be waiting in a poll or on its descriptor.
struct Watcher {
  os::Signal signal = {};
  bool is_waiting = false;
  const os::Readiness* lowered = nullptr;

  void Wake() {
    if (std::exchange(is_waiting, false)) signal.Notify();
    if (lowered != nullptr) std::exchange(lowered, nullptr)->Raise();
  }
};

// What can be watched. Two may share a number, and a watch then also fires for the other.
class Subject {
 public:
  static constexpr std::size_t kKinds = 8;

  Subject() = default;

  // What readers may see of a partition.
  static Subject Visible(StreamId stream) { return {kVisible, stream}; }
  // A partition's end, also before readers may see it. Visibility::WrittenOf() gives this.
  static Subject Written(StreamId stream) { return {kWritten, stream}; }
  static Subject EndOf(TransactionId id) {
    return {kTransaction, static_cast<std::uint64_t>(NumberOf(id))};
  }
  // Whether a topic exists, and its options.
  static Subject Topic(std::string_view name) { return {kTopic, Hash(name)}; }
  // A group's offset in a partition, committed or pending.
  static Subject OffsetOf(std::string_view group, StreamId stream) {
    return {kOffset, Hash(group) + stream};
  }

  std::size_t kind() const { return number_ % kKinds; }
  std::uint64_t number() const { return number_; }
  bool operator==(const Subject&) const = default;

 private:
  enum Kind : std::uint8_t { kVisible, kWritten, kTransaction, kTopic, kOffset };

  Subject(Kind kind, std::uint64_t id) : number_(id * kKinds + kind) {}
  static std::uint64_t Hash(std::string_view name) { return std::hash<std::string_view>()(name); }

  std::uint64_t number_ = 0;  // No stream is 0.
};

// Numbered watches. It needs the store's lock, and Watches::Drop() before it dies.
class Watchlist {
 public:
  // `watcher`, if any, is woken when one fires.
  explicit Watchlist(Watcher* watcher = nullptr) : watcher_(watcher) {}
  Watchlist(const Watchlist&) = delete;
  Watchlist& operator=(const Watchlist&) = delete;

  // The numbers to look at. A watch that fires adds its own, and the owner adds and erases any.
  IndexSet due;

 private:
  friend class Watches;

  struct Watch {
    Watchlist* list = nullptr;  // Null while it is off.
    Subject subject = {};       // The last that it was set on.
    Watch* previous = nullptr;  // Among those of its subject.
    Watch* next = nullptr;
  };

  Watcher* const watcher_;
  std::vector<Watch> watches_;
  Watchlist* previous_ = nullptr;  // Among all lists.
  Watchlist* next_ = nullptr;
};

// Needs the store's lock. Only Reset() and Set() allocate.
class Watches {
 public:
  // Gives the list `count` watches, all off and due. If memory runs out, it must be repeated.
  void Reset(Watchlist& list, std::size_t count);
  void Drop(Watchlist& list);

  // In place of what that watch was set on.
  void Set(Watchlist& list, std::size_t index, Subject subject);

  void Fire(Subject subject) {
    if (counts_[subject.kind()] != 0) FireEach(subject);
  }
  // Makes everything due, and wakes every watcher.
  void FireAll();

 private:
  using Watch = Watchlist::Watch;

  void FireEach(Subject subject);
  void Clear(Watch& watch);

  // An entry outlasts a firing, since most watches are soon set on the same subject again.
  HashMap<std::uint64_t, Watch*, internal::IdHash> first_by_subject_;
  std::array<std::size_t, Subject::kKinds> counts_ = {};  // Of the watches that are on.
  Watchlist* first_list_ = nullptr;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WATCHES_H_
