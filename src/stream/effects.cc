#include "stream/effects.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog {
namespace stream {

absl::Status NoState() {
  return Fail(Error::kInvalidState,
              "this processor keeps no state; set ProcessorOptions::state_topic");
}

void Arena::Grow(std::size_t room) {
  constexpr std::size_t kLargestDoubled = std::size_t{1} << 20;
  const std::size_t size = std::max(room, std::min(2 * block_.size(), kLargestDoubled));
  full_.push_back(std::exchange(block_, std::vector<char>(size)));
  used_ = 0;
}

void Effects::UndoLog::Undo() {
  for (std::size_t i = steps.size(); i-- > 0;) {
    const UndoStep& step = steps[i];
    step.entry->value = step.before;
    if (step.created) step.state->entries.Erase(step.entry->key);
  }
  Clear();
}

void Effects::UndoLog::Clear() {
  steps.clear();
  bytes.Clear();
}

void Effects::Hold(std::string_view topic, std::optional<int> partition, const Record& record) {
  for (const Header& header : record.headers) {
    headers_.push_back({send_bytes_.Keep(header.name), send_bytes_.KeepIfSet(header.value)});
  }
  const Record copy = {.key = send_bytes_.KeepIfSet(record.key),
                       .value = send_bytes_.KeepIfSet(record.value),
                       .timestamp = record.timestamp};
  sends_.push_back({send_bytes_.Keep(topic), partition, copy, record.headers.size()});
}

absl::Status Effects::Change(std::string_view key, MaybeBytes value) {
  if (state_ == nullptr) {
    lacked_state_ = true;
    return NoState();
  }
  Entry* entry = state_->entries.Find(key);
  const bool created = entry == nullptr;
  if (created && !value) return absl::OkStatus();
  if (created) entry = &state_->entries.Add(key);
  record_.steps.push_back({state_, entry, record_.bytes.KeepIfSet(entry->value), created});
  entry->value = value;
  return absl::OkStatus();
}

absl::Status Effects::Release(Producer& producer) {
  for (UndoStep& step : record_.steps) {
    if (std::exchange(step.entry->changed, true)) continue;
    step.before = transaction_.bytes.KeepIfSet(step.before);
    transaction_.steps.push_back(step);
  }
  record_.Clear();

  const Header* headers = headers_.data();
  for (HeldSend& send : sends_) {
    send.record.headers = {headers, send.header_count};
    headers += send.header_count;
    RETURN_IF_ERROR(send.partition ? producer.Send(send.topic, *send.partition, send.record)
                                   : producer.Send(send.topic, send.record));
  }
  DropSends();
  return absl::OkStatus();
}

void Effects::Reject() {
  record_.Undo();
  DropSends();
}

void Effects::DropSends() {
  sends_.clear();
  headers_.clear();
  send_bytes_.Clear();
}

absl::Status Effects::ForEachChange(ChangeSink sink) const {
  for (const UndoStep& step : transaction_.steps) {
    const Entry& entry = *step.entry;
    if (step.created && !entry.value) continue;  // It came and went.
    RETURN_IF_ERROR(sink(*step.state, entry.key, entry.value));
  }
  return absl::OkStatus();
}

void Effects::Commit() {
  for (const UndoStep& step : transaction_.steps) {
    step.entry->changed = false;
    if (!step.entry->value) step.state->entries.Erase(step.entry->key);
  }
  transaction_.Clear();
}

void Effects::RollBack() {
  Reject();
  for (const UndoStep& step : transaction_.steps) step.entry->changed = false;
  transaction_.Undo();
}

void Effects::Forget() {
  record_.Clear();
  transaction_.Clear();
  DropSends();
}

}  // namespace stream

absl::Status Context::Send(std::string_view topic, const Record& record) {
  effects_.Hold(topic, std::nullopt, record);
  return absl::OkStatus();
}

absl::Status Context::Send(std::string_view topic, int partition, const Record& record) {
  effects_.Hold(topic, partition, record);
  return absl::OkStatus();
}

std::optional<std::string> Context::Get(std::string_view key) const {
  if (effects_.state_ == nullptr) return std::nullopt;
  const stream::Entry* entry = effects_.state_->entries.Find(key);
  return entry != nullptr ? entry->value : std::nullopt;
}

absl::Status Context::Put(std::string_view key, std::string_view value) {
  return effects_.Change(key, value);
}

absl::Status Context::Erase(std::string_view key) { return effects_.Change(key, std::nullopt); }

}  // namespace oncelog
