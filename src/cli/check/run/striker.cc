#include "cli/check/run/striker.h"

#include <algorithm>

#include "broker/node.h"

namespace oncelog::cli::check {

void Instance::Close() const {
  for (const auto& each : connections) {
    if (const auto connection = each.lock()) connection->is_closed = true;
  }
}

void Instance::Hold(bool is_held) const {
  for (const auto& each : connections) {
    if (const auto connection = each.lock()) connection->is_held = is_held;
  }
}

void Striker::Follow(Instance* instance) {
  instance_ = instance;
  pacer_->Follow(instance != nullptr ? instance->number : 0);
}

void Striker::Greet(const std::shared_ptr<broker::Connection>& connection) {
  if (instance_ != nullptr) instance_->connections.push_back(connection);
}

void Striker::Asks(const broker::FetchRequest& request) {
  for (const auto& topic : request.topics) {
    for (const auto& each : topic.partitions) {
      pacer_->NotePosition(broker::IdOf(topic, each), each.offset);
    }
  }
}

Offset Striker::LimitOf(const TopicPartition& partition) const {
  return instance_ != nullptr ? pacer_->LimitOf(partition) : INT64_MAX;
}

broker::Effects Striker::Before(const broker::Connection& from, const broker::Sighting& sighting) {
  if (instance_ == nullptr) return {};
  // A zombie's last Fetch may still have been waiting.
  const std::vector<Point> points =
      trace_->Request(from.is_held ? zombie_ : instance_->number, sighting);
  if (has_struck_ || !injection_ || std::ranges::count(points, injection_->point) == 0) return {};
  has_struck_ = true;
  trace_->Strike(injection_->fault);
  return Strike(injection_->fault);
}

broker::Effects Striker::Strike(Fault fault) {
  switch (fault) {
    case Fault::kKillAfter:
      blow_ = Fault::kKill;
      return {.after = {.disconnect_all = true}};
    case Fault::kKill:
      blow_ = Fault::kKill;
      return {.before = {.disconnect_all = true}};
    case Fault::kZombie:
      blow_ = Fault::kZombie;
      zombie_ = instance_->number;
      instance_->Hold(true);
      return {};
    case Fault::kAbort:
      return {.reject = true};
    case Fault::kLoseReply:
      return {.after = {.disconnect = true}};
    case Fault::kLoseRequest:
      return {.before = {.disconnect = true}};
    case Fault::kRebalance:
      return {.before = {.evict = true}};
    case Fault::kTimeout:
      return {.before = {.time_out = true}};
    case Fault::kFence:
      return {.before = {.fence = true}};
  }
  return {};
}

void Striker::After(const broker::Sighting& sighting) {
  if (instance_ != nullptr) trace_->Answer(sighting);
}

}  // namespace oncelog::cli::check
