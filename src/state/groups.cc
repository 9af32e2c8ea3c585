#include "state/groups.h"

namespace oncelog::state {
namespace {

bool IsUnused(const Group& group) { return group.committed.empty() && group.pending.empty(); }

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
  Group& group = groups_[event.group];
  group.last_used = event.time;
  if (event.offsets.empty()) return;
  OffsetsByStream& offsets =
      event.transaction ? group.pending[*event.transaction] : group.committed;
  for (const auto& [stream, offset] : event.offsets) {
    offsets[stream] = {offset, event.order, next_serial_, ++commits_};
  }
  ++next_serial_;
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
  }
  if (IsUnused(group)) groups_.erase(found);
}

void Groups::ForgetStreams(const std::function<bool(format::StreamId)>& gone) {
  const auto is_gone = [&](const auto& entry) { return gone(entry.first); };
  for (auto& [name, group] : groups_) {
    std::erase_if(group.committed, is_gone);
    for (auto& [transaction, offsets] : group.pending) std::erase_if(offsets, is_gone);
    std::erase_if(group.pending, [](const auto& entry) { return entry.second.empty(); });
  }
  std::erase_if(groups_, [](const auto& entry) { return IsUnused(entry.second); });
}

}  // namespace oncelog::state
