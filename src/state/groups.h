// Consumer groups' stored offsets. Who is in a group is not stored.
#ifndef ONCELOG_STATE_GROUPS_H_
#define ONCELOG_STATE_GROUPS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/btree_set.h"
#include "format/events.h"

namespace oncelog::state {

struct GroupOffset {
  Offset offset = 0;
  format::ReadOrder order = format::ReadOrder::kEither;
  std::uint64_t serial = 0;  // As in Kafka the one set later wins, whichever commits first.
  std::uint64_t commit = 0;  // Groups::commits() once it was committed. Not stored.
  static auto Fields(auto& self) { return std::tie(self.offset, self.order, self.serial); }
};

using OffsetsByStream = std::map<format::StreamId, GroupOffset>;

struct Group {
  OffsetsByStream committed = {};
  std::map<TransactionId, OffsetsByStream> pending = {};
  Timestamp last_used = {};

  const GroupOffset* Find(format::StreamId stream) const;
  // One of the transactions that have an offset for the stream, if any has.
  std::optional<TransactionId> PendingIn(format::StreamId stream) const;
  bool IsPending(format::StreamId stream) const { return PendingIn(stream).has_value(); }
  static auto Fields(auto& self) { return std::tie(self.committed, self.pending, self.last_used); }
};

// A group exists while it has offsets, committed or pending.
class Groups {
 public:
  using ByName = std::map<std::string, Group, std::less<>>;

  const ByName& all() const { return groups_; }
  const Group* Find(std::string_view name) const;

  void Apply(const format::SetOffsets& event);
  void Erase(const std::string& name);
  void EndTransaction(const std::string& name, const format::End& end);
  void ForgetStream(format::StreamId stream);

  // Rises whenever offsets are committed. It starts anew with each opening.
  std::uint64_t commits() const { return commits_; }

  static auto Fields(auto& self) { return std::tie(self.next_serial_, self.groups_); }
  // After decoding: rebuilds the lookup, and forgets the streams that are `gone`.
  void Relink(const std::function<bool(format::StreamId)>& gone);

 private:
  // Orders by stream, and then by the address of a group's name.
  using Reader = std::pair<format::StreamId, const std::string*>;
  struct ByStream {
    bool operator()(const Reader& a, const Reader& b) const {
      return a.first != b.first ? a.first < b.first : std::less<>()(a.second, b.second);
    }
  };

  std::uint64_t next_serial_ = 1;
  std::uint64_t commits_ = 0;
  ByName groups_;
  // Which groups have an offset in each stream, so that deleting a topic visits no others.
  absl::btree_set<Reader, ByStream> readers_;
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_GROUPS_H_
