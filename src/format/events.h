// Every frame but a batch: its head is empty, and its body is one of these (fields.h).
#ifndef ONCELOG_FORMAT_EVENTS_H_
#define ONCELOG_FORMAT_EVENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "format/batch.h"
#include "format/frame.h"
#include "oncelog/backend.h"
#include "oncelog/types.h"

namespace oncelog::format {

// How a transaction ended. All but the first are aborts.
enum class Outcome : std::uint8_t {
  kCommitted,
  kAborted,  // By its owner.
  kTimedOut,
  kFenced,
  kRestarted,
  kTopicDeleted,
};

// The offset that a transaction's end takes in one partition.
struct Marker {
  StreamId stream = 0;
  Offset offset = 0;
  Offset since_first = 0;      // `offset` less that of the transaction's first record there.
  Offset since_stable = 0;     // `offset` less the last stable offset just before.
  std::uint64_t max_time = 0;  // BatchHead::max_time, as a ZigzagDelta from End::time.

  Offset first() const { return offset - since_first; }
  Offset stable() const { return offset - since_stable; }
  static auto Fields(auto& self) {
    return std::tie(self.stream, self.offset, self.since_first, self.since_stable, self.max_time);
  }
};

// Decides a transaction in all its partitions at once.
struct End {
  TransactionId transaction = {};
  Outcome outcome = Outcome::kCommitted;
  Timestamp time = {};
  std::vector<Marker> markers = {};  // By stream. Cleaning drops those no longer needed.

  bool committed() const { return outcome == Outcome::kCommitted; }
  // A bound on its encoding: four numbers, five for each marker, and at most ten bytes to a number.
  static constexpr std::size_t MostBytes(std::size_t markers) { return 10 * (4 + 5 * markers); }
  static auto Fields(auto& self) {
    return std::tie(self.transaction, self.outcome, self.time, self.markers);
  }
};

struct Begin {
  TransactionId transaction = {};
  ProducerId producer = {};
  Timestamp time = {};
  static auto Fields(auto& self) { return std::tie(self.transaction, self.producer, self.time); }
};

struct Prepare {
  TransactionId transaction = {};
  static auto Fields(auto& self) { return std::tie(self.transaction); }
};

// What a stored offset means. A position in one order would lose or repeat records in the other.
enum class ReadOrder : std::uint8_t { kEither, kOffsets, kCommits };

// With no offsets, it only notes that the group is in use.
struct SetOffsets {
  std::optional<TransactionId> transaction = {};
  std::string group = {};
  ReadOrder order = ReadOrder::kEither;
  std::vector<std::pair<StreamId, Offset>> offsets = {};
  Timestamp time = {};
  static auto Fields(auto& self) {
    return std::tie(self.transaction, self.group, self.order, self.offsets, self.time);
  }
};

struct SetBookmark {
  std::optional<TransactionId> transaction = {};
  std::string name = {};
  std::optional<std::string> value = {};  // None deletes it.
  static auto Fields(auto& self) { return std::tie(self.transaction, self.name, self.value); }
};

struct DeleteGroup {
  std::string name = {};
  static auto Fields(auto& self) { return std::tie(self.name); }
};

// Ids below `limit` may be issued once this frame is synced. An opening's first reservation gives
// up what the opening before it had left.
struct ReserveIds {
  std::int64_t limit = 0;
  bool first_of_opening = false;
  static auto Fields(auto& self) { return std::tie(self.limit, self.first_of_opening); }
};

struct OpenProducer {
  ProducerId id = {};
  std::string name = {};  // Empty for an anonymous one.
  Timestamp time = {};
  static auto Fields(auto& self) { return std::tie(self.id, self.name, self.time); }
};

// Gives a transactional id to a new holder.
struct InitHolder {
  std::string transactional_id = {};
  ProducerIdentity producer = {};
  Duration timeout = {};
  Timestamp time = {};
  static auto Fields(auto& self) {
    return std::tie(self.transactional_id, self.producer, self.timeout, self.time);
  }
};

// With their names and transactional ids.
struct RetireProducers {
  std::vector<ProducerId> ids = {};
  static auto Fields(auto& self) { return std::tie(self.ids); }
};

// Creates or alters a topic. Its new partitions take the streams from `first_stream` on.
struct PutTopic {
  std::string name = {};
  TopicOptions options = {};
  StreamId first_stream = 0;
  static auto Fields(auto& self) { return std::tie(self.name, self.options, self.first_stream); }
};

struct DeleteTopic {
  std::string name = {};
  static auto Fields(auto& self) { return std::tie(self.name); }
};

// Raises a partition's start.
struct Trim {
  StreamId stream = 0;
  Offset start = 0;
  static auto Fields(auto& self) { return std::tie(self.stream, self.start); }
};

// Raises how far a partition is compacted, and how far it has lost tombstones.
struct Compacted {
  StreamId stream = 0;
  Offset compacted_to = 0;
  Offset tombstone_horizon = 0;
  static auto Fields(auto& self) {
    return std::tie(self.stream, self.compacted_to, self.tombstone_horizon);
  }
};

// In the order of FrameType, from kEnd on.
using Event =
    std::variant<End, Begin, Prepare, SetOffsets, SetBookmark, DeleteGroup, ReserveIds,
                 OpenProducer, InitHolder, RetireProducers, PutTopic, DeleteTopic, Trim, Compacted>;

FrameType TypeOf(const Event& event);

// Replaces `body` with the event's bytes.
void EncodeEvent(const Event& event, std::string& body);

// False for a malformed frame or one of another type.
[[nodiscard]] bool ParseEvent(const Frame& frame, Event& event);
[[nodiscard]] bool ParseEnd(const Frame& frame, End& end);

// BatchHead::max_time of the marker's partition.
Timestamp MaxTimeOf(const End& end, const Marker& marker);

// What a frame of any type holds.
struct Contents {
  std::optional<BatchHead> batch = {};
  Event event = {};  // Unless it is a batch.

  // False if the frame is malformed.
  [[nodiscard]] bool Parse(const Frame& frame) {
    if (frame.type == FrameType::kBatch) return batch.emplace().Parse(frame);
    batch.reset();
    return ParseEvent(frame, event);
  }
};

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_EVENTS_H_
