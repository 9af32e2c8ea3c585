#include "cli/check/run/pacer.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace oncelog::cli::check {
namespace {

Offset OffsetIn(const auto& offsets, const auto& partition) {
  const auto found = offsets.find(partition);
  return found != offsets.end() ? found->second : 0;
}

bool IsPast(const Offsets& offsets, const std::string& topic, const Gate& gate) {
  return std::ranges::all_of(gate.ends(), [&](const auto& end) {
    return OffsetIn(offsets, TopicPartition{topic, end.first}) >= end.second;
  });
}

std::vector<Offsets> OffsetsOfEachGroup(Log& log) {
  std::vector<Offsets> all;
  for (const std::string& group : log.ListGroups().value_or(std::vector<std::string>())) {
    all.push_back(log.CommittedOffsets(group).value_or(Offsets()));
  }
  return all;
}

}  // namespace

Pacer::Pacer(Log& log, const Setup& setup, const Plan& plan) : log_(log), setup_(setup) {
  for (const auto& [topic, records] : setup.input) {
    if (!plan.tables.contains(topic)) gates_.try_emplace(topic, records, plan.portions);
    for (const harness::Message& record : records) ++input_ends_[{topic, *record.partition}];
  }
}

Offset Pacer::LimitOf(const TopicPartition& partition) const {
  const auto gate = gates_.find(partition.topic);
  if (gate == gates_.end() || gate->second.is_open()) return INT64_MAX;
  return OffsetIn(gate->second.ends(), partition.partition);
}

void Pacer::Follow(int instance) {
  instance_ = instance;
  positions_.clear();
  in_hand_.clear();
}

void Pacer::NoteDelivery(int instance, const TopicPartition& partition, Offset end) {
  delivered_[partition] = std::max(delivered_[partition], end);
  if (instance != instance_) return;
  positions_[partition] = end;  // It may never ask again.
  const bool is_table = setup_.input.contains(partition.topic)
                            ? !gates_.contains(partition.topic)
                            : log_.OptionsOf(partition.topic).value_or(TopicOptions()).compact;
  if (!is_table) in_hand_.insert(partition);
}

// A client may take a second or two over its first portion, as it connects and looks topics up.
void Pacer::Pace(Duration quiet, bool has_answered) {
  const Duration patience = setup_.options.patience;
  const Offsets committed = Committed();
  for (auto& [topic, gate] : gates_) {
    if (!gate.can_release()) continue;
    const bool has_fetched = HasFetched(topic);
    if (has_fetched && quiet >= patience / 2) unanswered_.insert(topic);
    const bool waits =
        has_fetched && quiet >= patience / 20 && (has_answered || unanswered_.contains(topic));
    if (waits || IsPast(committed, topic, gate)) gate.Release();
  }
}

void Pacer::Bar() {
  for (auto& [topic, gate] : gates_) gate.Bar();
}

void Pacer::Unbar() {
  for (auto& [topic, gate] : gates_) gate.Unbar();
}

// A partition that the program never asks for holds nothing up.
bool Pacer::HasFetched(const std::string& topic) const {
  bool asks = false;
  for (const auto& [partition, from] : positions_) {
    if (partition.topic != topic) continue;
    if (from < OffsetIn(gates_.at(topic).ends(), partition.partition)) return false;
    asks = true;
  }
  return asks;
}

bool Pacer::HasFetchedAll() const {
  return std::ranges::all_of(gates_, [&](const auto& entry) { return HasFetched(entry.first); });
}

// Markers take offsets too, so a group that has read all may stand before the end.
bool Pacer::HasCommittedAll() const {
  for (const Offsets& offsets : OffsetsOfEachGroup(log_)) {
    for (const auto& [partition, offset] : offsets) {
      Records rest;
      log_.Read(partition, offset, rest, {.max_records = 1}).IgnoreError();
      if (!rest.empty() && offset < LimitOf(partition)) return false;
    }
  }
  const Offsets committed = Committed();
  return std::ranges::all_of(
      gates_, [&](const auto& entry) { return IsPast(committed, entry.first, entry.second); });
}

Offsets Pacer::Committed() const {
  Offsets highest;
  for (const Offsets& offsets : OffsetsOfEachGroup(log_)) {
    for (const auto& [partition, offset] : offsets) {
      highest[partition] = std::max(highest[partition], offset);
    }
  }
  return highest;
}

bool Pacer::IsAtEnd(const Offsets& offsets) const {
  return std::ranges::all_of(input_ends_, [&](const auto& end) {
    return !gates_.contains(end.first.topic) || OffsetIn(offsets, end.first) >= end.second;
  });
}

std::set<TopicPartition> Pacer::Unread() const {
  std::set<TopicPartition> partitions;
  for (const auto& [partition, end] : input_ends_) {
    if (OffsetIn(delivered_, partition) < end) partitions.insert(partition);
  }
  return partitions;
}

}  // namespace oncelog::cli::check
