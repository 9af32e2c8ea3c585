// Who is in each consumer group, and who holds which partition. None of it is stored.
#ifndef ONCELOG_ENGINE_GROUP_COORDINATOR_H_
#define ONCELOG_ENGINE_GROUP_COORDINATOR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/group_start.h"
#include "engine/watches.h"
#include "format/events.h"
#include "os/clock.h"

namespace oncelog::engine {

class ReadAccess;
class Sharing;

// A partition that changes hands, even to come back, gets a new lease number.
using Leases = std::map<format::StreamId, std::uint64_t>;

struct Member {
  enum class Standing : std::uint8_t { kOutside, kActive, kEvicted, kFenced };

  std::string group = {};
  std::string instance_id = {};
  Duration max_poll_interval = {};
  std::vector<std::string> topics = {};  // Sorted.
  Watcher* watcher = nullptr;            // Woken when `version` rises.

  Standing standing = Standing::kOutside;
  os::Instant deadline = os::kNever;  // For its next poll.
  Leases leases = {};
  // Rises when `leases` or `standing` change, and when a Refresh() is owed.
  std::uint64_t version = 0;
  std::uint64_t serial = 0;  // While it is active: those who joined later have higher ones.
  os::Instant check_at = os::kNever;  // When Evict() looks at it. Never after `deadline`.

  void NoteChange() {
    ++version;
    if (watcher != nullptr) watcher->Wake();
  }
};

using Members = std::map<std::uint64_t, Member*>;  // By serial.

// Needs the store's lock. A rebalance takes effect at once, and a member learns of it at its next
// call: the lease that it would commit under is then no longer its own.
class GroupCoordinator {
 public:
  explicit GroupCoordinator(ReadAccess& log);
  ~GroupCoordinator();
  GroupCoordinator(const GroupCoordinator&) = delete;
  GroupCoordinator& operator=(const GroupCoordinator&) = delete;

  // Also for a member whose topics have changed, or who was evicted. It must leave before it dies.
  void Join(Member& member);
  void Leave(Member& member);  // It succeeds even without memory.

  // Rebalances the member's group if its topics have changed, or memory ran out the last time. A
  // member calls it when one of its topics or its version has changed.
  void Refresh(Member& member);
  void NotePoll(Member& member, os::Instant now);

  // Evicts those whose deadline is `now` or earlier, and returns when to look again.
  os::Instant Evict(os::Instant now);

  bool HasMembers(std::string_view group) const { return groups_.contains(group); }
  std::vector<std::string> names() const;

  // An outsider uses the group's offsets under Assign(). The group may be empty.
  void AddOutsider(const std::string& group) { ++outsiders_[group]; }
  void RemoveOutsider(std::string_view group);
  bool HasOutsiders(std::string_view group) const { return outsiders_.contains(group); }

  client::GroupStarts& starts() { return starts_; }

 private:
  struct Group {
    Members members;                   // The active ones.
    std::unique_ptr<Sharing> sharing;  // Null while a rebalance is owed.
  };
  // Finds an instance without a copy of its names, since a member leaves in its destructor.
  struct ByViews {
    using is_transparent = void;
    using Views = std::pair<std::string_view, std::string_view>;
    bool operator()(const Views& a, const Views& b) const { return a < b; }
  };

  Group& Enrol(Member& member);
  void CheckAtDeadline(Member& member);
  void Remove(Member& member, Member::Standing standing);
  bool TryToRebalance(Group& group);
  void Rebalance(Group& group);

  ReadAccess& log_;
  std::map<std::string, Group, std::less<>> groups_;
  std::map<std::string, std::size_t, std::less<>> outsiders_;  // How many, by group.
  // By group and instance id. An evicted member stays, so that its replacement still fences it.
  std::map<std::pair<std::string, std::string>, Member*, ByViews> instances_;
  // The active members, by `check_at` and serial. A poll only puts a deadline off, so it leaves
  // the entry for Evict() to move.
  std::map<std::pair<os::Instant, std::uint64_t>, Member*> checks_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t last_lease_ = 0;
  client::GroupStarts starts_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_GROUP_COORDINATOR_H_
