#include "state/groups.h"

namespace oncelog::state {
namespace {

bool IsUnused(const Group& group) { return group.committed.empty() && group.pending.empty(); }

template <typename Visit>
void ForEachStream(const Group& group, const Visit& visit) {
  for (const auto& [stream, offset] : group.committed) visit(stream);
  for (const auto& [transaction, offsets] : group.pending) {
    for (const auto& [stream, offset] : offsets) visit(stream);
  }
}

}  // namespace

const GroupOffset* Group::Find(format::StreamId stream) const {
  const auto found = committed.find(stream);
  return found == committed.end() ? nullptr : &found->second;
}

std::optional<TransactionId> Group::PendingIn(format::StreamId stream) const {
  for (const auto& [transaction, offsets] : pending) {
    if (offsets.contains(stream)) return transaction;
  }
  return std::nullopt;
}

const Group* Groups::Find(std::string_view name) const {
  const auto found = groups_.find(name);
  return found == groups_.end() ? nullptr : &found->second;
}

void Groups::Apply(const format::SetOffsets& event) {
  if (event.offsets.empty() && !groups_.contains(event.group)) return;
  auto& [name, group] = *groups_.try_emplace(event.group).first;
  group.last_used = event.time;
  if (event.offsets.empty()) return;
  OffsetsByStream& offsets =
      event.transaction ? group.pending[*event.transaction] : group.committed;
  for (const auto& [stream, offset] : event.offsets) {
    if (group.Find(stream) == nullptr) readers_.emplace(stream, &name);
    offsets[stream] = {offset, event.order, next_serial_, ++commits_};
  }
  ++next_serial_;
}

void Groups::Erase(const std::string& name) {
  const auto found = groups_.find(name);
  if (found == groups_.end()) return;
  ForEachStream(found->second,
                [&](format::StreamId stream) { readers_.erase({stream, &found->first}); });
  groups_.erase(found);
}

void Groups::EndTransaction(const std::string& name, const format::End& end) {
  const auto found = groups_.find(name);
  if (found == groups_.end()) return;
  Group& group = found->second;
  const auto settled = group.pending.extract(end.transaction);
  if (settled && end.committed()) {
    for (const auto& [stream, offset] : settled.mapped()) {
      GroupOffset& stored = group.committed[stream];
      if (stored.serial < offset.serial) {
        stored = offset;
        stored.commit = ++commits_;
      }
    }
    group.last_used = end.time;
  } else if (settled) {
    for (const auto& [stream, offset] : settled.mapped()) {
      if (group.Find(stream) != nullptr || group.IsPending(stream)) continue;
      readers_.erase({stream, &found->first});
    }
  }
  if (IsUnused(group)) groups_.erase(found);
}

void Groups::ForgetStream(format::StreamId stream) {
  auto reader = readers_.lower_bound({stream, nullptr});
  for (; reader != readers_.end() && reader->first == stream; reader = readers_.erase(reader)) {
    const auto found = groups_.find(*reader->second);
    Group& group = found->second;
    group.committed.erase(stream);
    for (auto& [transaction, offsets] : group.pending) offsets.erase(stream);
    std::erase_if(group.pending, [](const auto& entry) { return entry.second.empty(); });
    if (IsUnused(group)) groups_.erase(found);
  }
}

void Groups::Relink(const std::function<bool(format::StreamId)>& gone) {
  const auto is_gone = [&](const auto& entry) { return gone(entry.first); };
  for (auto& entry : groups_) {
    Group& group = entry.second;
    std::erase_if(group.committed, is_gone);
    for (auto& [transaction, offsets] : group.pending) std::erase_if(offsets, is_gone);
    std::erase_if(group.pending, [](const auto& pending) { return pending.second.empty(); });
    ForEachStream(group, [&](format::StreamId stream) { readers_.emplace(stream, &entry.first); });
  }
  std::erase_if(groups_, [](const auto& entry) { return IsUnused(entry.second); });
}

}  // namespace oncelog::state
