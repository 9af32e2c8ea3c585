#include "stream/keyed/effects.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog {
namespace stream {

absl::Status NoState() {
  return MakeError(Error::kInvalidState,
                   "this processor keeps no state; set ProcessorOptions::state_topic");
}

void Effects::Hold(std::string_view topic, std::optional<int> partition, const Record& record) {
  for (const Header& header : record.headers) {
    headers_.push_back({send_bytes_.Keep(header.name), send_bytes_.KeepIfSet(header.value)});
  }
  // Field by field: g++ would build a whole one on the stack, and stall on copying it.
  HeldSend& send = sends_.emplace_back();
  send.topic = send_bytes_.Keep(topic);
  send.partition = partition;
  if (record.key) send.record.key.emplace(send_bytes_.Keep(*record.key));
  if (record.value) send.record.value.emplace(send_bytes_.Keep(*record.value));
  if (!record.value) send.record.value.reset();
  if (record.timestamp) send.record.timestamp.emplace(*record.timestamp);
  send.header_count = record.headers.size();
}

HashedKey Effects::KeyOf(Kind kind, std::string_view name) {
  if (key_.size() <= name.size()) key_.resize(name.size() + 1);
  key_.front() = static_cast<char>(kind);
  return {{key_.data(), 1 + name.copy(key_.data() + 1, name.size())}, name};
}

absl::Status Effects::Change(Kind kind, std::string_view name, MaybeBytes value,
                             std::optional<Timestamp> due) {
  if (state_ == nullptr) return *(misuse_ = &no_state_);
  if (kind == Kind::kTimer && value && !no_timers_.ok()) return *(misuse_ = &no_timers_);
  const HashedKey key = KeyOf(kind, name);
  changes_.Put(key.hash, PackedEntry({key.bytes, value, due}));
  return absl::OkStatus();
}

const PackedEntry* Effects::Find(Kind kind, std::string_view name) {
  if (state_ == nullptr) return nullptr;
  const HashedKey key = KeyOf(kind, name);
  const PackedEntry* const changed = changes_.Find(key);
  return changed != nullptr ? changed : state_->Find(key);
}

Timestamp Effects::Now() {
  if (!time_) time_ = backend_.WallTime();
  return *time_;
}

absl::Status Effects::Release(Producer& producer) {
  const Header* headers = headers_.data();
  for (HeldSend& send : sends_) {
    send.record.headers = {headers, send.header_count};
    headers += send.header_count;
    RETURN_IF_ERROR(send.partition ? producer.Send(send.topic, *send.partition, send.record)
                                   : producer.Send(send.topic, send.record));
  }
  if (!changes_.empty()) {
    changes_.Drain([&](absl::Span<PackedEntry> entries) {
      for (PackedEntry& entry : entries) state_->Put(std::move(entry));
    });
  }
  Reject();
  return absl::OkStatus();
}

void Effects::Reject() {
  if (!changes_.empty()) changes_.Clear();
  sends_.clear();
  headers_.clear();
  send_bytes_.Clear();
}

}  // namespace stream

using stream::Kind;

absl::Status Context::Send(std::string_view topic, const Record& record) {
  effects_.Hold(topic, std::nullopt, record);
  return absl::OkStatus();
}

absl::Status Context::Send(std::string_view topic, int partition, const Record& record) {
  effects_.Hold(topic, partition, record);
  return absl::OkStatus();
}

std::optional<std::string> Context::Get(std::string_view key) const {
  const stream::Entry entry = EntryAt(effects_.Find(Kind::kValue, key));
  if (!effects_.IsLive(entry)) return std::nullopt;
  return std::optional<std::string>(std::in_place, *entry.value);
}

[[gnu::flatten]] absl::Status Context::Put(std::string_view key, std::string_view value) {
  return effects_.Change(Kind::kValue, key, value);
}

absl::Status Context::Erase(std::string_view key) {
  return effects_.Change(Kind::kValue, key, std::nullopt);
}

absl::Status Context::PutFor(std::string_view key, std::string_view value, Duration lifetime) {
  if (lifetime <= Duration::zero()) return Erase(key);
  return effects_.Change(Kind::kValue, key, value, stream::Later(Now(), lifetime));
}

absl::Status Context::Scan(
    std::string_view prefix,
    absl::FunctionRef<bool(std::string_view key, std::string_view value)> visit) const {
  if (effects_.state_ == nullptr) return absl::OkStatus();
  const std::string first(effects_.KeyOf(Kind::kValue, prefix).bytes);
  stream::Range range = {stream::Order::kByKey, {stream::RankOf(first), first}, first, 4};
  while (true) {
    stream::Page page = effects_.state_->Read(range);
    RETURN_IF_ERROR(effects_.state_->failure());
    effects_.changes_.LayOver(range, page);
    for (const stream::PackedEntry& listed : page.entries) {
      // `visit` may have changed it since, and may change it while it looks at the value.
      std::optional<stream::PackedEntry> newer;
      if (const auto* changed = effects_.changes_.Find(listed.key())) newer.emplace(**changed);
      const stream::Entry entry = newer ? **newer : *listed;
      if (effects_.IsLive(entry) && !visit(entry.name(), *entry.value)) return absl::OkStatus();
    }
    if (!page.next) return absl::OkStatus();
    Continue(range, *std::move(page.next));
  }
}

absl::Status Context::SetTimer(std::string_view name, Timestamp at) {
  if (at <= Now()) effects_.set_overdue_ = std::max(effects_.set_overdue_, at);
  return effects_.Change(Kind::kTimer, name, "", at);
}

absl::Status Context::CancelTimer(std::string_view name) {
  return effects_.Change(Kind::kTimer, name, std::nullopt);
}

Timestamp Context::Now() const { return effects_.Now(); }

}  // namespace oncelog
