// Keeps mirrors from copying records back to where they came from, which would never end.
//
// A mirror's first records for a topic commit together with a bookmark at the destination that
// names the source, and all that is upstream of it. A mirror that finds its own destination named
// at its source refuses. It looks after it has polled, so it sees the bookmark of what it polled.
#ifndef ONCELOG_STREAM_MIRROR_LOOP_GUARD_H_
#define ONCELOG_STREAM_MIRROR_LOOP_GUARD_H_

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "os/sync.h"
#include "stream/mirror/origins.h"
#include "stream/mirror/route.h"

namespace oncelog::stream {

// Whether a mirror has brought records into the topic at the source, or had when this one copied
// it.
absl::StatusOr<bool> WasFilledByAMirror(const Route& route, const std::string& topic);

// Not thread-safe.
class LoopGuard {
 public:
  explicit LoopGuard(const Route& route) : route_(route) {}

  // Between a poll and the transaction that copies the topic's records.
  // Errors: kInvalidArgument for a loop.
  absl::Status Check(const std::string& topic);

  // If Check() would refuse, gives this direction the turn with the next commit, and says so.
  absl::StatusOr<bool> TakeTurn(const std::string& topic);
  static absl::Status LoopError(const std::string& topic);

  // Whether Check() let a lost topic be filled. That is to be committed before any record is sent,
  // for after an abort the topic would be lost no more.
  bool has_unsaved_turn() const { return has_unsaved_turn_; }

  // What the next transaction has to set, by name. Ask just before it begins.
  absl::StatusOr<std::map<std::string, std::string>> Bookmarks() const;
  void NoteCommitted();

  // Makes the next Check() of each topic look at the source; and at the destination.
  void LookAgain();
  void Forget();

 private:
  struct Known {
    std::vector<std::string> upstream = {};  // What the destination names, or is about to.
    bool is_relay = false;                   // Whether a mirror fills the source.
    os::Instant due = {};
    os::Instant wary_until = {};
  };

  // Prepares the destination's bookmark, and tells whether copying would be a loop.
  absl::StatusOr<bool> Look(const std::string& topic, bool take_turn);

  const Route route_;
  std::map<std::string, Known> known_;
  std::map<std::string, Origins> unsaved_;  // By topic.
  bool has_unsaved_turn_ = false;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_LOOP_GUARD_H_
