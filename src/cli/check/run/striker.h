// A run's Director: it tells the trace and the pacer of each request, and strikes the plan's fault.

#ifndef ONCELOG_CLI_CHECK_RUN_STRIKER_H_
#define ONCELOG_CLI_CHECK_RUN_STRIKER_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "broker/director.h"
#include "cli/check/run/pacer.h"
#include "cli/check/run/trace.h"

namespace oncelog::cli::check {

// One life of the program, as the broker knows it.
struct Instance {
  void Close() const;
  void Hold(bool is_held) const;

  int number = 0;  // From 1.
  std::vector<std::weak_ptr<broker::Connection>> connections = {};
};

class Striker final : public broker::Director {
 public:
  explicit Striker(std::optional<Injection> injection) : injection_(std::move(injection)) {}

  // These must be there before the first request.
  void Attach(Trace& trace, Pacer& pacer) {
    trace_ = &trace;
    pacer_ = &pacer;
  }

  // Only one instance runs at a time, so each new connection is its. With none, the clients are
  // those of --reset or --verify, which are left alone.
  void Follow(Instance* instance);

  bool has_struck() const { return has_struck_; }
  // A kill or a stall that has cut the instance off. The caller must do the same to its processes
  // before any answer is sent.
  std::optional<Fault> TakeBlow() { return std::exchange(blow_, std::nullopt); }

  void Greet(const std::shared_ptr<broker::Connection>& connection) override;
  void Asks(const broker::FetchRequest& request) override;
  Offset LimitOf(const TopicPartition& partition) const override;
  broker::Effects Before(const broker::Connection& from, const broker::Sighting& sighting) override;
  void After(const broker::Sighting& sighting) override;

 private:
  broker::Effects Strike(Fault fault);

  const std::optional<Injection> injection_;
  Trace* trace_ = nullptr;
  Pacer* pacer_ = nullptr;
  Instance* instance_ = nullptr;
  bool has_struck_ = false;
  int zombie_ = 0;  // Its number.
  std::optional<Fault> blow_;
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_STRIKER_H_
