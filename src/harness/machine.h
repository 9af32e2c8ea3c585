// A simulated computer with a log on it, and what each fault does to it.
#ifndef ONCELOG_HARNESS_MACHINE_H_
#define ONCELOG_HARNESS_MACHINE_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/environment.h"
#include "harness/sim_clock.h"
#include "harness/sim_disk.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

using Perform = absl::FunctionRef<absl::Status()>;

class Machine {
 public:
  // Decides what befalls the log's calls, also once it is dead.
  class Director : public engine::Interceptor {
   public:
    // Takes the place of Around() for InitTransactions(), which is no Call.
    virtual absl::Status AroundInit(const engine::Request& /*request*/, Perform perform) {
      return perform();
    }
    // A call of the log has waited for a while. The engine's lock is not held.
    virtual void Waited() {}
  };

  // `director` must outlive the machine. It has no log until Boot() succeeds.
  Machine(std::uint64_t seed, Director& director);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  static LogOptions DefaultOptions();

  // Kills the log, if there is one, and opens it again behind the same object.
  absl::Status Boot(LogOptions options);
  void Kill();
  void PowerCut();
  bool dead() const { return disk_->dead(); }

  // Lets time pass, and does what falls due.
  void Advance(Duration time);
  // A long wait takes ever longer strides. This makes it start over with a short one.
  void ShortenNextWait();

  // Carries a call out, as it is or under a fault.
  absl::Status Pass(const engine::Request& request, Perform perform);
  absl::Status Strike(Fault fault, const engine::Request& request, Perform perform);

  // As another producer: appends copies of the partitions' committed records, and aborts them.
  absl::Status AbortCopies(const std::set<TopicPartition>& partitions);

  // None while it is dead.
  std::vector<TransactionInfo> OpenTransactions();
  // As the transaction's timeout would.
  void Abort(TransactionId transaction);
  bool IsWritable();

  Log& log() { return *log_; }
  SimDisk& disk() { return *disk_; }
  SimClock& clock() { return *clock_; }

 private:
  class Socket;

  void Maintain();
  void Fence(const engine::Request& request, Perform perform);
  void TakeAllIds();
  void TakeId(const std::string& transactional_id);

  Director& director_;
  const std::shared_ptr<SimDisk> disk_;
  const std::shared_ptr<SimClock> clock_;
  std::shared_ptr<Socket> socket_;  // Of the log's present life.
  std::unique_ptr<Log> log_;
  std::set<std::string> transactional_ids_;
  bool maintaining_ = false;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_MACHINE_H_
