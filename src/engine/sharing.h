// How one group's partitions are shared among its members.
#ifndef ONCELOG_ENGINE_SHARING_H_
#define ONCELOG_ENGINE_SHARING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <queue>
#include <string>
#include <tuple>
#include <vector>

#include "engine/group_coordinator.h"
#include "state/topics.h"

namespace oncelog::engine {

// It is kept between rebalances, so that a member's coming or going costs only what moves. It is
// made anew from the members' leases when a topic changes, or the first or last reader of a list of
// topics comes or goes.
//
// If memory runs out it must be dropped. No partition is then held twice, though some may be free.
class Sharing {
 public:
  // Takes from the members their leases in topics that are gone, or that they no longer read.
  Sharing(const Members& members, const state::Topics& topics);

  // Whether the topics that it shares have the partitions that it knows.
  bool IsCurrent(const state::Topics& topics) const;

  // False if it has to be made anew instead.
  bool Add(Member& member);
  bool Remove(const Member& member);

  // Evens the shares, and changes the members' leases to match. New ones follow `last_lease`.
  void Settle(std::uint64_t& last_lease);

 private:
  struct Bundle;
  struct Seat;

  struct Topic {
    std::vector<StreamId> streams = {};  // None if it does not exist.
    std::vector<Member*> holders = {};   // Who has each one's lease, if anyone.
  };
  // The partition numbers that one member has of one bundle. It gives up its lowest first.
  struct Share {
    Seat* seat = nullptr;
    Bundle* bundle = nullptr;
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> numbers = {};
  };
  // The size of a share, its member's load, and its member's serial.
  using Burden = std::tuple<std::size_t, std::size_t, std::uint64_t>;
  // Topics that are equally wide and have the same subscribers. One member holds partition N of
  // them all, so that it sees every record with a given key.
  struct Bundle {
    std::vector<Topic*> topics = {};
    std::map<Burden, Share*> shares = {};
    std::vector<Member*> owners = {};     // By number: who is to hold it.
    std::vector<std::size_t> free = {};   // Numbers without an owner, rising.
    std::vector<std::size_t> moved = {};  // Numbers whose owner may not be their holder.
  };
  // The members that read the same list of topics.
  struct Cohort {
    std::size_t size = 0;
    std::vector<Bundle*> bundles = {};
  };
  struct Seat {
    Member* member = nullptr;
    Cohort* cohort = nullptr;
    std::size_t load = 0;            // Its partitions in all.
    std::vector<Share> shares = {};  // One for each of its cohort's bundles.
  };

  void FormBundles(const state::Topics& topics);
  void NoteLeases(Member& member, const state::Topics& topics);
  void AddSeat(Member& member, Cohort& cohort);
  static void KeepHolders(Bundle& bundle);
  static Burden BurdenOf(const Share& share);
  // Runs `change` on the seat's shares, and keeps their bundles in order.
  template <typename Change>
  static void Reweigh(Seat& seat, const Change& change);
  static void Give(Share& share, std::size_t number);
  static bool Balance(Bundle& bundle);
  static void HandOver(Bundle& bundle, std::uint64_t& last_lease);

  std::map<std::string, Topic> topics_;
  std::list<Bundle> bundles_;
  std::map<std::vector<std::string>, Cohort> cohorts_;
  std::map<std::uint64_t, Seat> seats_;  // By their members' serials.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_SHARING_H_
