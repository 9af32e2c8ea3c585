// What handlers have done and not yet committed. No I/O: the sinks do the sending.
#ifndef ONCELOG_STREAM_EFFECTS_H_
#define ONCELOG_STREAM_EFFECTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "oncelog/processor.h"
#include "oncelog/producer.h"
#include "oncelog/record.h"
#include "stream/entries.h"

namespace oncelog::stream {

using MaybeBytes = std::optional<std::string_view>;

// Copies of byte strings that stay in place until Clear(), which keeps the memory for the next.
class Arena {
 public:
  std::string_view Keep(std::string_view bytes) {
    if (bytes.size() > block_.size() - used_) Grow(bytes.size());
    char* copy = block_.data() + used_;
    used_ += bytes.copy(copy, bytes.size());
    return {copy, bytes.size()};
  }
  MaybeBytes KeepIfSet(const MaybeBytes& bytes) { return bytes ? Keep(*bytes) : MaybeBytes(); }
  void Clear() {
    used_ = 0;
    full_.clear();
  }

 private:
  void Grow(std::size_t room);

  std::vector<char> block_ = std::vector<char>(1024);
  std::size_t used_ = 0;
  std::vector<std::vector<char>> full_;
};

// One input partition's state.
struct State {
  TopicPartition input;
  Entries entries = {};
};

// For a change of state in a processor that has no state topic.
absl::Status NoState();

// State changes in place, and is undone for a record that fails or a transaction that aborts.
class Effects {
 public:
  using ChangeSink =
      absl::FunctionRef<absl::Status(const State&, std::string_view key, MaybeBytes value)>;

  // Whose state the context works on; null if there is none. It must live until the transaction
  // ends.
  void Select(State* state) { state_ = state; }
  Context& context() { return context_; }

  // Whether any change was ever refused with NoState().
  bool lacked_state() const { return lacked_state_; }

  // Ends one record: sends its output and keeps its changes for the transaction, or forgets both.
  absl::Status Accept(Producer& producer) {
    return sends_.empty() && record_.steps.empty() ? absl::OkStatus() : Release(producer);
  }
  void Reject();

  // Gives each key that the transaction changed, once, in the order of first change.
  absl::Status ForEachChange(ChangeSink sink) const;

  // Ends the transaction.
  void Commit();
  void RollBack();
  // In place of RollBack(), where the state is thrown away too. It needs no memory.
  void Forget();

 private:
  friend class oncelog::Context;

  struct HeldSend {
    std::string_view topic;
    std::optional<int> partition;
    Record record;  // Without its headers, which are the next `header_count` of `headers_`.
    std::size_t header_count;
  };
  struct UndoStep {
    State* state;
    Entry* entry;
    MaybeBytes before;
    bool created;
  };
  struct UndoLog {
    std::vector<UndoStep> steps;
    Arena bytes;
    void Undo();
    void Clear();
  };

  void Hold(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status Change(std::string_view key, MaybeBytes value);
  absl::Status Release(Producer& producer);
  void DropSends();

  Context context_{*this};
  State* state_ = nullptr;
  bool lacked_state_ = false;
  std::vector<HeldSend> sends_;
  std::vector<Header> headers_;
  Arena send_bytes_;
  UndoLog record_;
  UndoLog transaction_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_EFFECTS_H_
