// What one call of a handler does through its Context, held until the call has succeeded.
#ifndef ONCELOG_STREAM_KEYED_EFFECTS_H_
#define ONCELOG_STREAM_KEYED_EFFECTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "oncelog/backend.h"
#include "oncelog/processor.h"
#include "oncelog/producer.h"
#include "oncelog/record.h"
#include "stream/arena.h"
#include "stream/keyed/state.h"

namespace oncelog::stream {

// For a use of state in a processor that has no state topic.
absl::Status NoState();

// For one thread.
class Effects {
 public:
  // `backend` supplies the wall clock, and must outlive it. `no_timers` is the answer to a handler
  // that sets a timer which nothing would fire.
  explicit Effects(Backend& backend, absl::Status no_timers = {})
      : backend_(backend), no_timers_(std::move(no_timers)) {}

  // Starts a call on `state`, which is null if the app keeps none. Without a `time`, the call's is
  // that of the wall clock when it first asks.
  Context& Begin(State* state, std::optional<Timestamp> time) {
    state_ = state;
    time_ = time;
    misuse_ = nullptr;
    set_overdue_ = Timestamp::min();
    return context_;
  }

  // A change of the library's own, which is accepted or rejected with the call's.
  absl::Status Change(Kind kind, std::string_view name, MaybeBytes value,
                      std::optional<Timestamp> due = {});
  // As State::Find(), with the call's changes.
  const PackedEntry* Find(Kind kind, std::string_view name);
  Timestamp Now();

  // The latest time of a timer that the call set for its own Now() or earlier.
  Timestamp set_overdue() const { return set_overdue_; }

  // Not OK if the call asked for state or a timer that the app's options do not provide.
  absl::Status misuse() const { return misuse_ != nullptr ? *misuse_ : absl::OkStatus(); }

  // Ends the call: sends its output and gives its changes to the state, or forgets both. After an
  // error from Accept(), the transaction must abort.
  absl::Status Accept(Producer& producer) {
    return sends_.empty() && changes_.empty() ? absl::OkStatus() : Release(producer);
  }
  void Reject();  // It needs no memory.

 private:
  friend class oncelog::Context;

  struct HeldSend {
    std::string_view topic;
    std::optional<int> partition;
    Record record;  // Without its headers, which are the next `header_count` of `headers_`.
    std::size_t header_count;
  };

  void Hold(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status Release(Producer& producer);
  HashedKey KeyOf(Kind kind, std::string_view name);
  bool IsLive(const Entry& entry) {
    return entry.due ? entry.IsLiveAt(Now()) : entry.value.has_value();
  }

  Backend& backend_;
  const absl::Status no_state_ = NoState();
  const absl::Status no_timers_;
  Context context_{*this};

  State* state_ = nullptr;
  std::optional<Timestamp> time_;
  const absl::Status* misuse_ = nullptr;
  Timestamp set_overdue_ = Timestamp::min();
  Table changes_;
  std::vector<HeldSend> sends_;
  std::vector<Header> headers_;
  Arena send_bytes_;
  std::string key_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_EFFECTS_H_
