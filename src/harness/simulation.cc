#include <algorithm>
#include <cassert>
#include <iterator>
#include <utility>
#include <vector>

#include "harness/machine.h"
#include "harness/names.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

class Simulation::Impl final : public Machine::Director {
 public:
  explicit Impl(std::uint64_t seed) : machine(seed, *this) {}

  absl::Status Around(const engine::Request& request, Perform perform) override {
    const auto due = std::ranges::find(pending, CallOf(request), &std::pair<Call, Fault>::first);
    if (due == pending.end() || machine.dead()) return machine.Pass(request, perform);
    const Fault fault = due->second;
    pending.erase(due);
    return machine.Strike(fault, request, perform);
  }

  std::vector<std::pair<Call, Fault>> pending;
  LogOptions options = Machine::DefaultOptions();
  Machine machine;
};

Simulation::Simulation(std::uint64_t seed) : impl_(std::make_unique<Impl>(seed)) {
  [[maybe_unused]] const absl::Status opened = Restart();
  assert(opened.ok() && "an empty disk that has no faults always opens");
}

Simulation::~Simulation() = default;

Log& Simulation::log() { return impl_->machine.log(); }
void Simulation::Advance(Duration time) { impl_->machine.Advance(time); }
void Simulation::StepWallClock(Duration by) { impl_->machine.clock().StepWallClock(by); }
Timestamp Simulation::WallTime() const { return impl_->machine.clock().WallTime(); }

void Simulation::FailNext(Call call, Fault fault) { impl_->pending.emplace_back(call, fault); }
int Simulation::PendingFaults() const { return static_cast<int>(impl_->pending.size()); }

void Simulation::FailNext(DiskCall call) {
  impl_->machine.disk().FailNext(call == DiskCall::kRead    ? DiskOperation::kRead
                                 : call == DiskCall::kWrite ? DiskOperation::kWrite
                                                            : DiskOperation::kSync);
}

void Simulation::SetFreeSpace(std::optional<std::uint64_t> bytes) {
  SimDisk& disk = impl_->machine.disk();
  const std::uint64_t used = disk.UsedBytes();
  disk.SetCapacity(bytes ? std::optional(used + std::min(*bytes, ~used)) : std::nullopt);
}

void Simulation::Kill() { impl_->machine.Kill(); }
void Simulation::PowerCut() { impl_->machine.PowerCut(); }
absl::Status Simulation::Restart() { return impl_->machine.Boot(impl_->options); }

absl::Status Simulation::Restart(const LogOptions& options) {
  absl::Status opened = impl_->machine.Boot(options);
  if (opened.ok()) impl_->options = options;
  return opened;
}

}  // namespace oncelog::harness
